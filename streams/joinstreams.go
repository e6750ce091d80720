package streams

import (
	"fmt"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/move"
)

// JoinWindow says how close in time two records must be to join: the right one from Before the left one
// until After it, both ends included. Either bound may be negative, so long as the window is not empty.
type JoinWindow struct {
	Before, After time.Duration
	// Grace is how long a record's window stays open past its end, and is a cut-off: a record that is further behind its
	// partition is late. With none, such a record still finds its partners for as long as those are kept; see [StoreOptions.Retain].
	Grace time.Duration
	// Strict makes a Grace of zero a cut-off too.
	Strict bool
}

func (w JoinWindow) bounds(t *Topology, name string) layout.JoinBounds {
	before, after := t.millis(name, "Before", w.Before), t.millis(name, "After", w.After)
	if before+after < 0 {
		t.mistake("a join window from %v before until %v after is empty", w.Before, w.After)
	}
	if w.Grace < 0 {
		t.mistake("a join's Grace cannot be negative (%v)", w.Grace)
	}
	return layout.JoinBounds{Ahead: [2]int64{after, before}, Grace: t.millis(name, "Grace", w.Grace)}
}

// JoinStreams gives a result for each pair of records that have the same key and lie within a window of each other. The result
// comes at once, with the later of their times and the headers of the record that came second. A stream may be joined with
// itself, and each record then also pairs with itself.
//
// A record's window closes when both streams have passed the last time at which it could have a partner, plus the grace. Only
// then does a left or outer join give a result for a record without one. If a partner comes after all, their result has the
// header [RevisionHeader], and an aggregate further on takes the earlier result back.
//
// Both sides are kept in one store of that name, for as long as [StoreOptions.Retain] says. If one stream races ahead, its
// records stay until the other catches up. Before and After cannot change between runs.
func JoinStreams[K, L, R, O any](l Stream[K, L], r Stream[K, R], name string, w JoinWindow, j Joiner[L, R, O]) Stream[K, O] {
	return Stream[K, O]{flow: joinStreams(l.erased(), r.erased(), name, w, j.joiner, unchosen[O]())}
}

func joinStreams(l, r *flow, name string, w JoinWindow, j joiner, results *codec) *flow {
	t := l.topology()
	j.check(t, "JoinStreams", true)
	bounds := w.bounds(t, name)
	t.claim(name + "-left")
	t.claim(name + "-right")
	keys, lefts, rights := codecFor(t, pairKey(l, r)), codecFor(t, l.value), codecFor(t, r.value)
	left := l.placedBy(t, keys, name+"-left", j.keepLeft)
	right := left.out // a stream that is joined with itself is repartitioned once
	if r.out != l.out {
		right = r.placedBy(t, keys, name+"-right", j.keepRight).out
	}
	t.cannotReplace(left.out, name, "a join of streams")
	t.cannotReplace(right, name, "a join of streams")
	store := t.addStore(&graph.Store{
		Name: name, Kind: pairsKind, Segmented: true, Window: fmt.Sprintf("%v before, %v after", w.Before, w.After),
		Formats: graph.Formats{Key: keys.format, Value: lefts.format + " with " + rights.format},
	})
	store.Move = func(stored graph.Layout) move.Rule {
		return withMetadata(layout.MovePairs(layout.JoinBounds{Ahead: bounds.Ahead, Grace: stored.Grace}, stored.Segments))
	}
	store.Meaning = graph.Meaning{}
	keys.describeKey(store.Meaning, "key")
	lefts.describe(store.Meaning, "left value")
	rights.describe(store.Meaning, "right value")
	keeps := [2]bool{j.keepLeft, j.keepRight}
	n := &graph.Node{
		Op: "JoinStreams", Name: name, Parents: []graph.Outlet{left.out, right}, Stores: []*graph.Store{store},
		Timed: true, Hold: bounds.Grace, Leap: graph.UsualLeap,
	}
	for side, kept := range keeps {
		if kept {
			n.Hold = max(n.Hold, bounds.Open(layout.Side(side)))
		}
	}
	if w.stated() {
		n.Leap = graph.LeapOver(bounds.Span() + bounds.Grace)
	}
	alone := new(maker)
	if j.keepLeft {
		alone = t.addMaker(n, &maker{askForOld: func() {}})
	}
	var slack, kept int64
	settle := func(StoreOptions) {
		slack, kept = w.slack(t, name, bounds)
		store.Layout = graph.Layout{Segments: int64(layout.SegmentsFor(bounds.Span() + kept)), Grace: bounds.Grace, Slack: slack}
	}
	settle(StoreOptions{})
	t.whenConfigured(name, n, settle)
	t.checkRetain(name, bounds.Span()+bounds.Grace)
	n.Wire = func(rt graph.Runtime, next func(int) []any) []any {
		at := scopeOf(rt, n)
		p := &pairing{
			keys: keys.keyer(at), bounds: bounds, keeps: keeps, clock: at.Clock(n), cutoff: openCutoff(at, store, slack, kept, false),
			tracked: alone.tracked, retracts: n.Wanted(), result: results.new(), next: fanOut[ref](next(0)),
		}
		p.open(store)
		p.pairs.Once = j.once
		const cause = "its partners are no longer kept"
		flipped := func(into, r, l ref) error { return j.join(into, l, r) }
		ls := p.newSide(layout.LeftSide, lefts.slot(), rights.slot(), j.join, lateRecords(at, next(1), keys, lefts, cause))
		rs := p.newSide(layout.RightSide, rights.slot(), lefts.slot(), flipped, lateRecords(at, next(2), keys, rights, cause))
		if j.test != nil {
			p.pairs.Accepts = func(stored layout.Side, value []byte) bool {
				if stored == layout.RightSide {
					return ls.accepts(j.test, value)
				}
				return rs.accepts(j.test, value)
			}
		}
		return []any{emit(ls.take), emit(rs.take)}
	}
	t.add(n)
	l.routeLate(n, 1)
	r.routeLate(n, 2)
	return &flow{t: t, out: graph.Outlet{Node: n}, key: keys, value: results}
}

const pairsKind = "stream join"

func (w JoinWindow) stated() bool { return w.Grace > 0 || w.Strict }

// slack returns the arguments of openCutoff.
func (w JoinWindow) slack(t *Topology, name string, b layout.JoinBounds) (slack, kept int64) {
	if w.stated() {
		return b.Grace, t.retainOf(name, b.Span(), b.Grace)
	}
	kept = t.retainOf(name, b.Span(), usualSlack(b.Span()))
	return kept, kept
}

// pairKey chooses the key serde of a join, so that a side that is already in place stays there.
func pairKey(l, r *flow) *codec {
	if l.moved && !r.moved || !l.key.chosen() {
		return r.key
	}
	return l.key
}

// placedBy returns the stream's records in the tasks that own the bytes that key gives, repartitioned under name if need be.
func (f *flow) placedBy(t *Topology, key *codec, name string, needsKeys bool) *flow {
	if f.t != t || !f.moved && f.key.same(key) { // the caller's add refuses a foreign one
		return f
	}
	rekeyed := *f
	rekeyed.key = key
	return shuffle(&rekeyed, codecFor(t, f.value), &graph.Shuffle{Name: name, NeedsKeys: needsKeys})
}
