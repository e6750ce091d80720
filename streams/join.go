package streams

import (
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

const graceKind = "join grace"

// Join gives a result for each record of a stream, from the table's row with the same key. The result has the record's time.
// Updates of the table give none, and a quiet table does not hold back the windows after the join. j is Inner or Left. A record
// that finds no row is counted as missed.
//
// The row is the one that the key had at the record's own time. A table that mirrors a topic is read before the stream, and a
// record from before a key's first row sees that row, so a table that was loaded today joins last year's stream. A replaced row
// is kept until the stream is 24 hours past it, or 10 minutes if the table is an aggregate. A record that needs one that is
// gone is parked.
//
// The record sees the current row instead if the table is windowed, is fed by the stream itself, or is read with
// [ReadOptions.LoadFirst].
//
// If the table has a [StoreOptions.History], also before a Filter or MapTable, a record from before a key's first version sees
// no row. A replaced version expires once the table and every stream that is joined to it are History past its end. A record
// that is older than that and finds no version is parked, also by a left join, since it may have had a row.
//
// With such a table, name may be configured with a [StoreOptions.Grace]. Each record then waits in a store until both sides are
// that far past it, and the records leave in order of time. The results do not depend on the speed of either side, provided
// that each update of the table is less than Grace behind its partition and nothing is more than History behind. A table that
// is rarely updated delays the results until its next update, or until it is idle; see [TimeOptions.IdleAfter].
func Join[K, L, R, O any](l Stream[K, L], r Table[K, R], name string, j Joiner[L, R, O]) Stream[K, O] {
	return Stream[K, O]{flow: join(l.erased(), r.erased(), name, j.joiner, unchosen[O]())}
}

func join(l *flow, r *table, name string, j joiner, results *codec) *flow {
	t := l.topology()
	j.check(t, "Join", false)
	t.claim(name)
	keys, values := codecFor(t, r.flow.key), l.value
	var in *flow
	if windows := r.rows.windows; windows != nil {
		in = placedByInnerKey(l, windows.windowKeys, name, j.keepLeft)
	} else {
		in = l.placedBy(t, keys, name, j.keepLeft)
	}
	n := &graph.Node{Op: "Join", Name: name, Parents: []graph.Outlet{in.out}, Lookups: []graph.Outlet{r.flow.out}, Retractions: graph.Passes}
	var byPast bool
	var buffer *graph.Store
	var buffered *codec
	n.Wire = func(rt graph.Runtime, next func(int) []any) []any {
		at := scopeOf(rt, n)
		e := &enriching{
			keys: keys.keyer(at), find: r.rows.finder(at, byPast), joiner: j, result: results.new(),
			next: fanOut[ref](next(0)), late: lateRecords(at, next(1), keys, values, "the table no longer has the row of its time"),
		}
		if buffer == nil {
			return []any{emit(e.take)}
		}
		return []any{withGrace(e, buffer, buffered.slot())}
	}
	t.add(n)
	out := &flow{t: t, out: graph.Outlet{Node: n}, key: keys, value: results, moved: in.moved}
	if windows := r.rows.windows; windows != nil && r.flow.t == t {
		windows.keepFor(t, name, out.out)
	}
	if r.flow.t == t && l.t == t {
		if byPast = keepPast(r, n); !byPast && r.rows.windows == nil {
			t.looksUpNow(n)
		}
	}
	if h := r.rows.history; h != nil && r.flow.t == t {
		h.keepFor(name, out.out)
	}
	t.whenConfigured(name, n, func(o StoreOptions) {
		if o.Grace <= 0 {
			if o.History > 0 || o.Tasks > 0 {
				t.mistake("join %q has no store without a Grace, so it takes neither History nor Tasks; configure its table", name)
			}
			return
		}
		buffered, n.Retractions = codecFor(t, values), 0
		t.cannotReplace(in.out, name, "a join with a grace")
		buffer = t.addClaimedStore(&graph.Store{Name: name, Kind: graceKind, Formats: formatsOf(keys, buffered), Meaning: meaningOf(keys, buffered)})
		n.Stores, n.Timed, n.Hold = []*graph.Store{buffer}, true, o.Grace.Milliseconds()
		n.Follows = append([]graph.Outlet{in.out}, n.Lookups...)
		t.checks = append(t.checks, func() error {
			if r.rows.history.versioned() {
				return nil
			}
			return n.Mistake("join %q has a Grace, which needs a versioned table; configure the table with a History", name)
		})
	})
	l.routeLate(n, 1)
	return out
}

// enriching is a join of a stream to a table in one task.
type enriching struct {
	keys   keyer
	find   lookUpAsOf
	joiner joiner
	result ref
	next   emit
	late   emit
}

func (e *enriching) take(key, value ref, s stamp) error {
	if b, err := e.keys.needIf(e.joiner.keepLeft, key, s); b == nil {
		return err
	}
	return e.join(key, value, s)
}

func (e *enriching) join(key, value ref, s stamp) error {
	row, expired, err := e.find(key, s.Time)
	switch {
	case err != nil:
		return err
	case expired:
		return e.late(key, value, s)
	case s.Extra().Retraction():
	case row == nil:
		e.keys.at.Count(graph.Missed)
	}
	out, err := e.joiner.apply(e.result, value, row)
	if out == nil {
		return err
	}
	return e.next(key, out, s)
}

// withGrace makes each record wait in a store until the join's time is the node's Hold past it.
func withGrace(e *enriching, buffer *graph.Store, values slot) emit {
	at := &e.keys.at
	store, clock, grace := at.Store(buffer), at.Clock(at.node), at.node.Hold
	queue := layout.NewQueue(store, kv.Plain, nil)
	waiter, redrives := &joinWaiter{form: waitingFormOf(*at, e.keys.codec, values.codec), join: e.join}, at.Redrives()
	at.Waits(at.node, waiter)
	release := func(entry layout.Entry) error {
		if redrives {
			waiter.time, waiter.stored = entry.Time, append(waiter.stored[:0], entry.Value...)
		}
		return at.AttemptWaiting(at.node, func() error {
			at.enter()
			w, err := layout.ParseWaiting(entry.Value)
			if err != nil {
				return err
			}
			key, value, s, err := revive(e.keys.slot, values, entry.Time, w)
			if err != nil {
				return err
			}
			return e.join(key, value, s)
		})
	}
	clock.Advance = func() (bool, error) { return queue.Drain(clock.Time-grace, at.Full, release) }
	var encoded, stored []byte
	return func(key, value ref, s stamp) error {
		b, err := e.keys.needIf(e.joiner.keepLeft, key, s)
		if b == nil {
			return err
		}
		if corrects(&s) {
			return e.late(key, value, s)
		}
		if s.Time <= clock.Time-grace {
			s.PartitionTime = record.NoTime // as if it had waited
			return e.join(key, value, s)
		}
		if encoded, err = values.append(encoded[:0], value); err != nil {
			return err
		}
		arrival, err := layout.NextArrival(store)
		if err != nil {
			return err
		}
		stored = layout.Waiting{Key: b, Value: encoded, From: s.From, Headers: s.Headers()}.Append(stored[:0])
		return queue.Put(s.Time, arrival, stored)
	}
}
