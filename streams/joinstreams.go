package streams

import (
	"fmt"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/serde"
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

// JoinStreams gives a result for each pair of records that have the same key and lie within a window of each other,
// at the later of their times. A left or outer join gives one for a record without a partner once its window has closed.
// If a partner comes after all, their result has the header [RevisionHeader], and an aggregate further on takes the other back.
func JoinStreams[K, L, R, O any](l Stream[K, L], r Stream[K, R], name string, w JoinWindow, j Joiner[L, R, O]) Stream[K, O] {
	t := l.flow.topology()
	j.check(t, "JoinStreams", true)
	bounds := w.bounds(t, name)
	t.claim(name + "-left")
	t.claim(name + "-right")
	keys, lefts, rights := codecFor(t, pairKey(l.flow, r.flow)), codecFor(t, l.value), codecFor(t, r.value)
	left := l.placedBy(t, keys.serde, name+"-left")
	right := left.out // a stream that is joined with itself is repartitioned once
	if r.flow.out != l.flow.out {
		right = r.placedBy(t, keys.serde, name+"-right").out
	}
	t.cannotReplace(left.out, name, "a join of streams")
	t.cannotReplace(right, name, "a join of streams")
	store := t.addStore(&graph.Store{
		Name: name, Kind: pairsKind, Segmented: true, Window: fmt.Sprintf("%v before, %v after", w.Before, w.After),
		Formats: graph.Formats{Key: keys.serde.Format(), Value: lefts.serde.Format() + " with " + rights.serde.Format()},
	})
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
		p := &pairing[K, O]{
			keys: keyer[K]{at: at, codec: keys}, bounds: bounds, keeps: keeps, clock: at.Clock(n), cutoff: openCutoff(at, store, slack, kept, false),
			tracked: alone.tracked, retracts: n.Wanted(), next: fanOut[K, O](next(0)),
		}
		p.open(store)
		const cause = "its partners are no longer kept"
		flipped := func(r Maybe[R], l Maybe[L]) (O, error) { return j.join(l, r) }
		ls := &pairSide[K, L, R, O]{p, layout.LeftSide, lefts, rights, j.join, lateRecords(at, next(1), keys.serde, lefts.serde, cause)}
		rs := &pairSide[K, R, L, O]{p, layout.RightSide, rights, lefts, flipped, lateRecords(at, next(2), keys.serde, rights.serde, cause)}
		p.alone = [2]func(layout.Unmatched) error{ls.alone, rs.alone}
		p.resume = [2]func(rest) error{ls.goOn, rs.goOn}
		return []any{emit[K, L](ls.take), emit[K, R](rs.take)}
	}
	t.add(n)
	l.routeLate(n, 1)
	r.routeLate(n, 2)
	return Stream[K, O]{flow: flow[K, O]{t: t, out: graph.Outlet{Node: n}, key: keys.serde}}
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
func pairKey[K, L, R any](l flow[K, L], r flow[K, R]) serde.Serde[K] {
	if l.moved && !r.moved || l.key.Format() == "" {
		return r.key
	}
	return l.key
}

// placedBy returns the stream's records in the tasks that own the bytes that key gives, repartitioned under name if need be.
func (s Stream[K, V]) placedBy(t *Topology, key serde.Serde[K], name string) flow[K, V] {
	if s.flow.t != t || !s.flow.moved && s.flow.key.Same(key) { // the caller's add refuses a foreign one
		return s.flow
	}
	s.flow.key = key
	return shuffle(s.flow, codecFor(t, s.value), &graph.Shuffle{Name: name})
}
