package streams

import (
	"fmt"
	"slices"
	"time"
)

// Frame says which of a key's earlier records an operator looks at, for those that take records in order of event time: [Over],
// [Lag], [Absent] and [Sequence]. Records with one time go by topic, partition and offset. A frame counts at most 1,000,000,000
// rows. It is part of the stored state: to change it, give the operator a new name.
//
// A record waits until the watermark has reached it. One that is behind is put in its place, and the results that it changes
// are emitted again with [RevisionHeader]. Over and Lag emit the new result, so keep the last. Absent and Sequence emit the old
// one with Withdrawn set, and then the right one if there is any. [StoreOptions.Retain] says for how long that can be done.
//
// With no grace, a record that is even further behind is still taken if it is the latest of its key, unless the records that it
// needs are gone. A task remembers the last 10,000 keys whose records it has dropped. Once it has had more, such a record for a
// key that it does not know may be late, and whether it is can depend on the number of tasks. To have them all taken, set
// Retain to cover them.
type Frame struct {
	kind        frameKind
	rows        []int
	span, grace time.Duration
	graceIsSet  bool
}

type frameKind string

const (
	lastRows frameKind = "Rows"
	allRows  frameKind = "AllRows"
	rowsBack frameKind = "RowsBack"
	timeSpan frameKind = "Within"
)

// maxRows is the most rows that a frame may count.
const maxRows = 1_000_000_000

// rowSlack is how far behind a record may be, in milliseconds, if a frame has no length of time to go by.
const rowSlack = 3600_000

// Rows is a record and the n-1 before it, for [Over].
func Rows(n int) Frame { return Frame{kind: lastRows, rows: []int{n}} }

// AllRows is a record and all before it, for [Over].
func AllRows() Frame { return Frame{kind: allRows} }

// RowsBack picks the records that are so many before a record, for [Lag]. The previous one is 1.
func RowsBack(n ...int) Frame { return Frame{kind: rowsBack, rows: slices.Clone(n)} }

// Within is the records that are at most d apart, for [Over], [Absent] and [Sequence]. Both ends are included.
func Within(d time.Duration) Frame { return Frame{kind: timeSpan, span: d} }

// Grace has each record wait for that much longer, and is a cut-off, even at zero: a record that is further behind its partition is late.
func (f Frame) Grace(d time.Duration) Frame {
	f.grace, f.graceIsSet = d, true
	return f
}

// check notes the mistakes in a frame that was given to op, which takes those of the given kinds.
func (f Frame) check(t *Topology, op, name string, takes ...frameKind) {
	t.millis(name, "duration", f.span)
	switch outOfRange := func(n int) bool { return n < 1 || n > maxRows }; {
	case !slices.Contains(takes, f.kind):
		t.mistake("%q has the wrong kind of frame; %s takes one of %v", name, op, takes)
	case f.kind == timeSpan && f.span <= 0:
		t.mistake("%q cannot look within %v; give a positive length of time", name, f.span)
	case f.kind == rowsBack && len(f.rows) == 0:
		t.mistake("%q looks at no earlier record; RowsBack(1) is the previous one", name)
	case slices.ContainsFunc(f.rows, outOfRange):
		t.mistake("%q cannot count %d rows; give 1 to %d", name, f.rows[slices.IndexFunc(f.rows, outOfRange)], maxRows)
	case t.millis(name, "grace", f.grace) < 0:
		t.mistake("%q cannot have a negative grace (%v)", name, f.grace)
	}
}

// stored is what must not change once there is state.
func (f Frame) stored() string {
	switch f.kind {
	case timeSpan:
		return fmt.Sprintf("within %d ms", f.span.Milliseconds())
	case allRows:
		return "all rows"
	}
	return fmt.Sprintf("rows %v", f.rows)
}

// slack returns the arguments of openCutoff.
func (f Frame) slack(t *Topology, name string) (slack, kept int64) {
	span, usual := f.span.Milliseconds(), int64(rowSlack)
	if f.graceIsSet {
		return f.grace.Milliseconds(), t.retainOf(name, span, f.grace.Milliseconds())
	}
	if f.kind == timeSpan {
		usual = usualSlack(span)
	}
	kept = t.retainOf(name, span, usual)
	return kept, kept
}
