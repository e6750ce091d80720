package partitions

import (
	"context"
	"fmt"

	"github.com/levada-streams/levada/internal/model/deadletter"
	"github.com/levada-streams/levada/internal/model/graph"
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
	// log is that of its records' places, and moved the header that has their former ones.
	log, moved string
	batches    *batches // nil if each record has a call of its own
}

// waiting is a copy of a record, with its call and all that follows from processing it.
type waiting struct {
	head
	call   call
	parcel graph.Parcel // if it is for a batch
	size   int
	taken  step.Taken
	edge   edge
}

func (l *line) earliestOffset(offset int64) int64 {
	if l.batches != nil { // whose records are in order
		if offset = min(offset, l.batches.settled); len(l.waiting) > 0 {
			offset = min(offset, l.waiting[0].raw.Offset)
		}
		return offset
	}
	for _, w := range l.waiting {
		offset = min(offset, w.raw.Offset)
	}
	return offset
}

// hasRoom is false behind a record that could not be decoded: that may be an outage, and its key is not to be overtaken.
func (l *line) hasRoom(t *Task) bool {
	n, most := len(l.waiting), l.caller.InFlight*callsAhead
	if l.batches != nil {
		most = mostInBatch
	}
	return n == 0 || n < most && l.bytes < t.windowAmong(1) && !l.waiting[n-1].call.undecoded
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

// prepare puts the call for a record in line for a slot, or leaves the record for the next batch. If there is an error,
// the record fails in its turn.
func (in *input) prepare(w *waiting, r *record.Record, err error) {
	c, former := &w.call, cutFormer(r, in.line.moved)
	if in.feed.Twin != nil { // it was not delivered from those places, and is to be now
		former = nil
	}
	if err == nil && in.line.batches != nil {
		w.parcel = graph.Parcel{Offset: c.offset, Value: r.Value, Former: former}
		return
	}
	if err == nil {
		err = guard(func() (err error) {
			c.run, err = c.by.Prepare(r)
			return err
		})
	}
	if err != nil {
		c.ended, c.undecoded, c.err = true, true, err
		return
	}
	if c.by.Delivers {
		run, d := c.run, in.deliveryOf(c.offset, former)
		c.run = func(ctx context.Context) (any, error) { return run(context.WithValue(ctx, graph.DeliveryKey{}, d)) }
	}
	c.headers = r.Headers
	c.by.enqueue(c, r.Key)
}

// deliveryOf gives a record that has been moved its first place. How far the others from there have come is not known.
func (in *input) deliveryOf(offset int64, former []graph.Place) graph.Delivery {
	if len(former) > 0 {
		return graph.Delivery{Place: former[0]}
	}
	return graph.Delivery{Place: graph.Place{Log: in.line.log, Partition: in.partition.Index, Offset: offset}, Done: in.committed.Next}
}

func (l *line) pop() *waiting {
	w := l.waiting[0]
	l.waiting[0], l.waiting, l.bytes = nil, l.waiting[1:], l.bytes-w.size
	return w
}

// lineUp adds as many records to the line as there is room for, in the order in which they are to be taken.
func (in *input) lineUp(t *Task) (err error) {
	l := in.line
	if l.log == "" {
		if l.log, l.moved = logOf(t.setup.Plan, in.partition.Topic), movedHeader(in.feed.Node.Name); l.caller.Open != nil {
			l.batches, err = in.openBatches(t)
		}
	}
	if l.batches != nil {
		err = l.batches.settle(t, in)
	}
	for more := true; more && err == nil && l.hasRoom(t); {
		if in.senders == nil {
			more = in.lineUpDeadLetter(t)
		} else {
			more, err = in.lineUpRecord(t)
		}
	}
	if l.batches != nil && err == nil {
		l.batches.send(t, in)
	}
	t.fillSlots(l.caller)
	if in.first = nil; len(l.waiting) > 0 {
		in.first = &l.waiting[0].head
	}
	return err
}

func (in *input) lineUpDeadLetter(t *Task) bool {
	if !in.advance(t, &in.head) {
		return false
	}
	w := in.line.add(&in.head)
	if l, err := deadletter.Parse(&w.raw); l.WaitedIn == "" {
		in.prepare(w, &l.Input, err)
	} else {
		w.call.ended = true // its call was made before it waited
	}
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
	if _ = w.unwrap(); w.envelope.flags&timeOnly == 0 { // it has been unwrapped before
		in.prepare(w, &w.raw, nil)
	} else if b := in.line.batches; b != nil {
		b.follows = stretchesIn(w.raw.Value)
	} else {
		w.call.ended = true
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

// awaited returns the call that has to end before the line moves, or nil. l may be nil.
func (l *line) awaited() *call {
	switch {
	case l != nil && l.batches != nil:
		return l.batches.call
	case l == nil || len(l.waiting) == 0:
		return nil
	}
	return &l.waiting[0].call
}

// awaitedCall describes the call that holds the task up, if one does.
func (t *Task) awaitedCall() string {
	for _, in := range t.inputs {
		c := in.line.awaited()
		if c == nil || c.ended {
			continue
		}
		what := fmt.Sprintf("step %q waits for its call for offset %d of %v", c.by.step, c.offset, in.partition)
		if c.err != nil {
			what += fmt.Sprintf("; attempt %d failed: %s", c.failures, deadletter.Clip(c.err.Error()))
		}
		return what
	}
	return ""
}

func (s services) Answer() (any, error) { return s.t.calls.answer.result, s.t.calls.answer.err }
