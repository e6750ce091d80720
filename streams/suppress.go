package streams

import (
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// Suppress holds a key's update until event time is wait past it, and then passes on the key's latest. Updates that
// come meanwhile do not make the wait longer. They are kept in a store of that name, and so may exceed memory.
//
// A join with the result sees what has been passed on. A query sees the rows of t, which are never held back.
// If t comes from Coalesce, the join may see a row that is still held. Ending time releases all that is held.
func (t Table[K, V]) Suppress(name string, wait time.Duration) Table[K, V] {
	return Table[K, V]{table: t.erased().suppress(name, wait)}
}

func (t *table) suppress(name string, wait time.Duration) *table {
	top := t.flow.topology()
	if wait < 0 || wait%time.Millisecond != 0 {
		top.mistake("%q cannot wait for %v; give a whole number of milliseconds that is not negative", name, wait)
	}
	keys, values := codecFor(top, t.flow.key), codecFor(top, t.flow.value)
	store := top.addStore(&graph.Store{Name: name, Kind: "suppress", Formats: formatsOf(keys, values), Meaning: meaningOf(keys, values)})
	store.Move = moveBy(moveHeld(keys, t.rows.windows))
	open := func(at scope, next emitChange) *heldUpdates {
		return &heldUpdates{keys: keys.keyer(at), values: values.slot(), olds: values.slot(), store: at.Store(store), next: next}
	}

	t.rows.askForOld()
	n := &graph.Node{Op: "Suppress", Name: name, Stores: []*graph.Store{store}, Timed: true, Hold: wait.Milliseconds()}
	out := *t
	out.flow = then(t.flow, n, func(at scope, next emitChange) emitChange {
		s := &suppressor{
			at: at, held: open(at, next), due: layout.NewQueue(at.Store(store), kv.Plain, []byte{heldDue}), clock: at.Clock(n),
		}
		s.clock.Advance = s.advance
		return s.update
	})

	out.rows.history, out.rows.asOf = nil, nil // its versions would show what is held
	out.rows.lookup = func(at scope) lookUp { return open(at, nil).before(t.rows.lookup(at)) }
	return &out
}

// before returns a look-up that does not see the held updates. The time of a replaced value is not kept.
func (h *heldUpdates) before(current lookUp) lookUp {
	return func(key ref) (ref, int64, error) {
		b, err := h.keys.encode(&h.keys.buf, key)
		if b == nil {
			return nil, 0, err
		}
		if free, err := h.free(b); err != nil {
			return nil, 0, err
		} else if free {
			return current(key)
		}
		old, err := h.old(b)
		return old, 0, err
	}
}

// heldDue starts the keys of a suppressor's queue.
const heldDue = 'q'

type suppressor struct {
	at    scope
	held  *heldUpdates
	due   *layout.Queue // of the held keys, by the time of their first update
	clock *graph.Clock
}

func (p *suppressor) update(key ref, c change, s stamp) error {
	b, err := p.held.keys.bytes(key, s)
	if b == nil {
		return err
	}
	if first, err := p.held.hold(b, c, s); !first || err != nil {
		return err
	}
	if s.Time <= p.horizon() {
		p.at.Recall(p.at.node)
	}
	return p.due.Put(s.Time, b, nil)
}

// horizon is the time up to which updates have waited long enough.
func (p *suppressor) horizon() int64 {
	if p.clock.Time == record.EndOfTime {
		return record.EndOfTime
	}
	return p.clock.Time - p.at.node.Hold
}

func (p *suppressor) advance() (bool, error) {
	return p.due.Drain(p.horizon(), p.at.Full, func(e layout.Entry) error { return p.held.release(e.ID) })
}
