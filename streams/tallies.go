package streams

import (
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
)

// maxTalliedHops bounds the rows that storing all tallies writes at once, with no regard to the memory budget.
const maxTalliedHops = 64

// mayTally reports whether a final aggregate may put off its writes. A tally cannot be undone, so in a record's
// unit nothing that can fail may follow that of a count. Any other is for a job that never skips a record.
func mayTally(at scope, store *graph.Store, w Windows) bool {
	n := at.node
	if w.shape == hopping && w.advance > 0 && w.size/w.advance > maxTalliedHops {
		return false
	}
	if w.shape == sessions && slices.ContainsFunc(n.Children, func(c graph.Inlet) bool { return c.Node.Parents[c.Parent].Port != 0 }) {
		return false // a record that turns out late may have had them settled
	}
	return (n.Op == "CountWindows" || n.Absorb != nil && !at.Skips()) && w.onlyLast && w.shape != sliding && store.Logging != graph.LogEvery && readsAlone(n)
}

// tallying wraps add so that a key's records in one pane of hopping windows, or in one session, cost one write.
func (o *windowing) tallying(add adder, inputs *codec) adder {
	at := o.keys.at
	store := func(t *layout.Tally) error {
		_, err := add(&arrival{key: o.keys.zero, bytes: t.Key, value: t.Sum, stamp: stamp{Time: t.Last}, since: t.First, closed: t.End - 1})
		return err
	}
	absorb := at.node.Absorb
	if absorb == nil {
		store = o.storingCounts(store)
	}
	o.tallies = &layout.Tallies{Size: o.size, Advance: o.advance, Calendar: o.calendar, Store: store}
	o.clock.Settle = o.tallies.Settle
	areSessions := o.advance == 0 && o.calendar == nil
	return func(r *arrival) (late bool, err error) {
		if absorb != nil {
			at.Irreversible()
		}
		switch t := o.tallies.Take(r.bytes, r.stamp.Time, max(r.closed, o.emitted)); {
		case t == nil:
		case absorb == nil:
			return false, nil
		case t.Count > 1:
			return false, absorb(t.Sum, r.value)
		default:
			if t.Sum == nil {
				t.Sum = inputs.new()
			}
			inputs.copy(t.Sum, r.value)
			return false, nil
		}
		if areSessions && o.tallies.Owed(r.closed) { // a session that seems closed may have grown
			if err := o.tallies.Settle(); err != nil {
				return false, err
			}
		}
		if late, err := add(r); late || err != nil {
			return late, err
		}
		if areSessions && r.stamp.Time-o.size <= r.closed { // it may have passed over a session that a slower partition's record links
			return false, nil
		}
		return false, o.tallies.Begin(r.bytes, r.stamp.Time)
	}
}

// storingCounts has the fold add a tally's whole count while store runs.
func (o *windowing) storingCounts(store func(*layout.Tally) error) func(*layout.Tally) error {
	var count int64
	one := o.sums.fold
	o.sums.fold = func(into, key, sum, value ref) error {
		if count == 0 {
			return one(into, key, sum, value)
		}
		o.began = sum == nil
		*into.(*int64) = maybeOf[int64](sum).Value + count
		return nil
	}
	return func(t *layout.Tally) error {
		count = t.Count
		defer func() { count = 0 }()
		return store(t)
	}
}
