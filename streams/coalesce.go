package streams

import (
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/state"
)

// Coalesce passes on only the last update of each key in each commit. That costs no latency, since output
// is not visible before its commit, but which updates are left out depends on when commits happen.
//
// It never changes a result: it passes everything on where a later operator would notice, such as an aggregate of the
// updates or a table with a TTL, and it keeps a row's last value before it expires.
//
// The updates wait in the task's memory, and the task commits when that is full. A query or a join sees the current row. So
// with a Filter between Coalesce and a join of tables, the filter may delete a row that it never emitted, since the join may
// have seen that.
func (t Table[K, V]) Coalesce() Table[K, V] {
	return Table[K, V]{table: t.erased().coalesce()}
}

func (t *table) coalesce() *table {
	top := t.flow.topology()
	keys, values := codecFor(top, t.flow.key), codecFor(top, t.flow.value)
	// The updates wait in the metadata segment of the table's own store. There they are undone with a skipped record and
	// count against memory, and since they come and go within a commit, the changelog never sees them.
	store := t.rows.store
	n := &graph.Node{Op: "Coalesce", Timed: true}
	out := *t
	out.flow = then(t.flow, n, func(at scope, next emitChange) emitChange {
		if n.Downstream(func(later *graph.Node) bool { return top.needsEveryUpdate(later, t.rows.windows != nil) }) {
			return next
		}
		c := &coalescer{expires: n.Upstream(hasTTL), held: heldUpdates{
			keys: keys.keyer(at), values: values.slot(), olds: values.slot(), next: next,
			store: at.Store(store), segment: kv.Metadata, prefix: fmt.Appendf(nil, "coalesce %d ", n.ID),
			deferred: isSmall(values.rtype) && !at.Skips(),
		}}
		at.Clock(n).Flush = c.flush
		return c.update
	})
	if store != nil {
		top.whenConfigured(store.Name, n, func(o StoreOptions) {
			if o.Changelog == LogEveryChange { // which would log them all the same
				name := fmt.Sprintf("%s:coalesce-%d", store.Name, n.ID)
				store = &graph.Store{Name: name, Kind: "scratch", Scratch: true, Logging: graph.LogNothing, Engine: state.Opener(state.Memory)}
				n.Stores = []*graph.Store{store}
			}
		})
	}
	if out.rows.needAll == nil {
		out.rows.needAll = new(bool)
	}
	return &out
}

// needsEveryUpdate reports whether what an operator ends up with depends on the updates that a key had on the way.
func (t *Topology) needsEveryUpdate(n *graph.Node, ofWindows bool) bool {
	if hasTTL(n) || slices.ContainsFunc(n.Stores, func(s *graph.Store) bool { return t.pasts[s] != nil }) {
		return true
	}
	onTables := []string{"Coalesce", "Suppress", "Copy", "AggregateTable", "JoinTables", "JoinForeignKey", "Subscriptions", "Rank", "Top", graph.OnChanges}
	return len(n.Stores) > 0 && !slices.Contains(onTables, n.Op) && (!ofWindows || n.Retractions != graph.Applies)
}

func hasTTL(n *graph.Node) bool {
	return slices.ContainsFunc(n.Stores, func(s *graph.Store) bool { return s.TTL > 0 })
}

type coalescer struct {
	held    heldUpdates
	expires bool // a deletion may be an expiry, and then the values on either side of it are results of their own
	// order has the keys as they first came. It may also have some whose update was undone.
	order []string
}

func (c *coalescer) update(key ref, update change, s stamp) error {
	b, err := c.held.keys.bytes(key, s)
	if b == nil {
		return err
	}
	if c.expires {
		if err := c.held.passIfOther(b, update.now != nil); err != nil {
			return err
		}
	}
	first, err := c.held.hold(b, update, s)
	if first {
		c.order = append(c.order, string(b))
	}
	return err
}

func (c *coalescer) flush() error {
	order := c.order
	c.order = nil
	for _, key := range order {
		if err := c.held.release([]byte(key)); err != nil {
			return err
		}
	}
	return nil
}
