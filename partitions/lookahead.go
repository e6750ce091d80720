package partitions

import (
	"fmt"

	"github.com/levada-streams/levada/internal/model/deadletter"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// callsAhead is how many records are lined up for each slot, so that one slow call or one busy key does not idle the rest.
const callsAhead = 8

// line holds the records that an input has given ahead of their turn, so that their calls can be made.
type line struct {
	caller  *caller
	waiting []*waiting
	bytes   int
}

// waiting is a copy of a record, with its call and all that follows from processing it.
type waiting struct {
	head
	call  call
	size  int
	taken step.Taken
	edge  edge
}

func (l *line) earliestOffset(offset int64) int64 {
	for _, w := range l.waiting {
		offset = min(offset, w.raw.Offset)
	}
	return offset
}

// hasRoom is false behind a record that could not be decoded: that may be an outage, and its key is not to be overtaken.
func (l *line) hasRoom(t *Task) bool {
	n := len(l.waiting)
	return n == 0 || n < l.caller.InFlight*callsAhead && l.bytes < t.windowAmong(1) && !l.waiting[n-1].call.undecoded
}

// add copies a record to the end of the line.
func (l *line) add(h *head) *waiting {
	var own record.Batch
	own.Append(new(h.reread()))
	w := &waiting{head: head{ready: true, at: own.Cursor()}, call: call{by: l.caller, offset: h.raw.Offset}, size: own.Size()}
	w.raw = w.reread()
	l.waiting, l.bytes = append(l.waiting, w), l.bytes+w.size
	return w
}

// prepare puts the call for a record in line for a slot. If there is an error, the record fails in its turn.
func (w *waiting) prepare(r *record.Record, err error) {
	c := &w.call
	if err == nil {
		err = guard(func() (err error) {
			c.run, err = c.by.Prepare(r)
			return err
		})
	}
	if err != nil {
		c.ended, c.undecoded, c.err = true, true, err
	} else {
		c.headers = r.Headers
		c.by.enqueue(c, r.Key)
	}
}

func (l *line) pop() *waiting {
	w := l.waiting[0]
	l.waiting[0], l.waiting, l.bytes = nil, l.waiting[1:], l.bytes-w.size
	return w
}

// lineUp adds as many records to the line as there is room for, in the order in which they are to be taken.
func (in *input) lineUp(t *Task) (err error) {
	for more := true; more && err == nil && in.line.hasRoom(t); {
		if in.senders == nil {
			more = in.lineUpDeadLetter(t)
		} else {
			more, err = in.lineUpRecord(t)
		}
	}
	t.fillSlots(in.line.caller)
	if in.first = nil; len(in.line.waiting) > 0 {
		in.first = &in.line.waiting[0].head
	}
	return err
}

func (in *input) lineUpDeadLetter(t *Task) bool {
	if !in.advance(t, &in.head) {
		return false
	}
	w := in.line.add(&in.head)
	l, err := deadletter.Parse(&w.raw)
	w.prepare(&l.Input, err)
	in.next++
	return true
}

func (in *input) lineUpRecord(t *Task) (more bool, err error) {
	h, err := in.nextOfRepartition(t)
	if h == nil {
		return false, err
	}
	if in.sorter != nil && !in.overdue() {
		if i := t.awaitedSender(in, in, h); i >= 0 {
			return t.overcome(obstacle{in, i})
		}
	}
	in.followSenders(t)
	w := in.line.add(h)
	if _ = w.unwrap(); w.envelope.flags&timeOnly != 0 { // it has been unwrapped before
		w.call.ended = true
	} else {
		w.prepare(&w.raw, nil)
	}
	w.taken, err = in.leave(t, h)
	w.edge = in.senders.edge()
	return true, err
}

// awaitsCall reports whether an input's next record has to wait for its call. If not, the step gets that call's outcome.
func (t *Task) awaitsCall(in *input) bool {
	if t.calls.answer = &in.line.waiting[0].call; t.calls.answer.ended {
		return false
	}
	if in.edge.idle { // or time could move on by the wall clock, past the record
		in.edge.idle, in.edge.dormant, t.operators.timeMoved = false, false, true
	}
	return true
}

// awaitedCall describes the call that holds the task up, if one does.
func (t *Task) awaitedCall() string {
	for _, in := range t.inputs {
		if in.line == nil || len(in.line.waiting) == 0 || in.line.waiting[0].call.ended {
			continue
		}
		c := &in.line.waiting[0].call
		what := fmt.Sprintf("step %q waits for its call for offset %d of %v", c.by.step, c.offset, in.partition)
		if c.err != nil {
			what += fmt.Sprintf("; attempt %d failed: %s", c.failures, deadletter.Clip(c.err.Error()))
		}
		return what
	}
	return ""
}

func (s services) Answer() (any, error) { return s.t.calls.answer.result, s.t.calls.answer.err }
