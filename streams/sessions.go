package streams

import (
	"cmp"

	"github.com/levada-streams/levada/internal/model/layout"
)

// sessioner adds records to sessions. It never looks at one that is closed to the record, so a stated grace is a
// cut-off whatever the retention.
type sessioner struct {
	*windowing
	merge merge

	linked []layout.Window
}

func (o *sessioner) add(r *arrival) (late bool, err error) {
	if err := o.findLinked(r); err != nil {
		return false, err
	}
	whole := layout.Window{Start: r.since, End: r.stamp.Time}
	for _, w := range o.linked {
		whole = layout.Window{Start: min(whole.Start, w.Start), End: max(whole.End, w.End)}
	}
	if whole.End <= r.closed {
		return true, nil
	}
	var sum ref
	var was *row
	now := o.sums.blank(whole.End)
	for _, w := range o.linked {
		if sum, was, err = o.absorb(r, sum, w, now); err != nil {
			return false, err
		}
		if err := o.moveCollection(r.bytes, w, whole); err != nil {
			return false, err
		}
		// As in Kafka Streams, a session is deleted first even if its bounds stay, unless it is a single instant.
		if whole.Start != whole.End && (whole != w || !o.final) {
			if err := o.replace(r, w, nil, was, w.End); err != nil {
				return false, err
			}
			was = nil
		}
	}
	o.keys.at.enter()
	if err := o.sums.fold(now.value, r.key, sum, r.value); err != nil {
		return false, err
	}
	if err := cmp.Or(o.collect(o.layout, r, whole), o.layout.RecordSession(o.sums.Store, whole)); err != nil {
		return false, err
	}
	return false, o.replace(r, whole, now, was, whole.End)
}

// findLinked lists the sessions within a gap of the record that are open to it. They overlap only where one was closed to
// a record from a partition that is further on.
func (o *sessioner) findLinked(r *arrival) error {
	o.linked = o.linked[:0]
	longest, err := o.layout.Longest(o.sums)
	if err != nil {
		return err
	}
	firstEnd, lastStart := max(r.since-o.size, r.closed+1), r.stamp.Time+o.size
	return o.layout.Scan(o.sums, r.bytes, firstEnd, max(firstEnd, lastStart+longest), func(w layout.Window, _ layout.Row) bool {
		if w.Start <= lastStart {
			o.linked = append(o.linked, w)
		}
		return true
	})
}

// absorb merges a session's aggregate into sum, and its count of corrections into the row that replaces it.
// If its old value is needed, it also returns its row as it was.
func (o *sessioner) absorb(r *arrival, sum ref, w layout.Window, into *row) (merged ref, was *row, err error) {
	o.keys.at.enter()
	segment, stored := o.locate(o.layout, r.bytes, w)
	emitted := o.hadTurn(r.bytes, w)
	if o.sums.needOld || emitted {
		if was, err = o.sums.get(segment, stored); err != nil {
			return merged, was, err
		}
	}
	_, taken, err := o.sums.take(segment, stored)
	if err != nil {
		return merged, was, err
	}
	if into.from = max(into.from, taken.from); emitted {
		into.from = max(into.from, taken.from+1)
	}
	if sum == nil {
		into.before = taken.before
		return taken.value, was, nil
	}
	return into.value, was, o.merge(into.value, sum, taken.value)
}
