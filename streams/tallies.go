package streams

import (
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

const (
	// maxTalliedHops bounds the rows that one tally is owed to.
	maxTalliedHops = 64
	// talliedRow is about how many bytes of memory a window takes once it is stored, with its place among those to be closed.
	talliedRow = 256
)

// mayTally reports whether a final aggregate may put off its writes. A tally cannot be undone, so in a record's
// unit nothing that can fail may follow that of a count. Any other is for a job that never skips a record.
func mayTally(at scope, store *graph.Store, w Windows) bool {
	n := at.node
	if w.shape == hopping && w.advance > 0 && w.size/w.advance > maxTalliedHops {
		return false
	}
	return (n.Op == "CountWindows" || n.Absorb != nil && !at.Skips()) && w.onlyLast && w.shape != sliding && store.Logging != graph.LogEvery && readsAlone(n)
}

// tallying wraps add so that a key's records in one pane of hopping windows, or in one session, cost one write.
// sessions is nil for other windows.
func (o *windowing) tallying(add adder, sessions *sessioner, inputs *codec) adder {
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
	cost := talliedRow
	if o.advance > 0 {
		cost *= max(int(o.size/o.advance), 1)
	}
	o.tallies.Affords = func(n int) bool { return n*cost <= at.Spare() } // a commit stores them all at once
	o.clock.Settle = o.tallies.Settle
	return func(r *arrival) (late bool, err error) {
		if absorb != nil {
			at.Irreversible()
		}
		closed := max(r.closed, o.emitted, o.closing.EndBefore(r.bytes)) // a correction is emitted at once
		t := o.tallies.Take(r.bytes, r.stamp.Time, closed)
		if t == nil && sessions != nil {
			t, err = sessions.beginTally(r, closed)
		} else if t == nil {
			t, err = o.tallies.Begin(r.bytes, r.stamp.Time, 0, closed)
		}
		switch {
		case err != nil:
		case t == nil:
			if sessions != nil && absorb == nil {
				at.Keep() // the key's tally has just been stored, and what this record sets off may fail
			}
			return add(r)
		case absorb != nil:
			if t.Count == 1 {
				t.Sum = inputs.new()
			}
			err = absorb(t.Sum, r.value)
		}
		return false, err
	}
}

// beginTally returns nil if the record must be stored at once. Either way its key's sessions are then up to date.
func (o *sessioner) beginTally(r *arrival, closed int64) (*layout.Tally, error) {
	if err := o.tallies.End(r.bytes); err != nil {
		return nil, err
	}
	if r.stamp.Time-o.size <= r.closed { // it may pass over a session that a slower partition's record links
		return nil, nil
	}
	stored := record.EndOfTime
	err := o.layout.Scan(o.sums, r.bytes, r.stamp.Time-o.size, record.EndOfTime, func(w layout.Window, _ layout.Row) bool {
		stored = w.End
		return false
	})
	if err != nil {
		return nil, err
	}
	return o.tallies.Begin(r.bytes, r.stamp.Time, stored, closed)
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
