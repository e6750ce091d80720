package partitions

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/outage"
	"github.com/levada-streams/levada/internal/model/step"
)

// memoryCheck is how many records may be processed between two looks at the stores' memory.
const memoryCheck = 32

// run processes what has been fetched, committing whenever that is due, until it has to wait.
func (t *Task) run() error {
	for {
		if !t.stopping {
			if err := t.process(); err != nil {
				if !t.operators.intact {
					return err
				}
				t.stopping, t.failure = true, err // commit the records before the one that failed
			}
		}
		if began, err := t.commitIfDue(); err != nil {
			return err
		} else if !began {
			break
		}
	}
	if t.surveyForTime(); t.stopping && t.commits.inFlight == nil {
		t.unfollowAll()
		t.purge()
		t.phase = closing
		t.writeMarks(true)
	}
	return nil
}

// process feeds records to the operators in time order, until the input is spent or the task is full.
func (t *Task) process() error {
	t.measure()
	t.followWallClock()
	t.startCalls()
	for n := 0; !t.full(); n++ {
		if t.operators.timeMoved {
			if err := t.advanceClocks(); err != nil || t.operators.timeMoved {
				return err
			}
		}
		if n == 0 {
			if err := t.ringAlarms(); err != nil {
				return err
			}
		}
		if len(t.inputs) > len(t.merged) {
			if found, err := t.redriveNext(); found {
				continue
			} else if err != nil || t.awaitsRedrive() {
				return err
			}
		}
		in, h, err := t.earliest()
		if err != nil {
			return err
		}
		if t.operators.timeMoved { // by what a survey found
			continue
		}
		if in == nil {
			if !t.endInputs() {
				return nil
			}
			continue
		}
		if t.leadsToTimers && t.approach(h) {
			continue
		}
		if in.line != nil && t.awaitsCall(in) {
			if t.operators.timeMoved {
				continue
			}
			return nil
		}
		if err := t.take(in, h); err != nil {
			return err
		}
		if n%memoryCheck == 0 {
			t.measure()
		}
	}
	return nil
}

// take processes an input's next record as one unit, and then lets it move time.
func (t *Task) take(in *input, h *head) error {
	for _, c := range in.channels {
		if h.envelope.position.Compare(c.position) > 0 {
			c.position = h.envelope.position
		}
	}
	processed := false
	if h.envelope.flags&timeOnly == 0 {
		t.operators.current = graph.Current{Node: in.feed.Node.ID, Input: &in.partition, Offset: h.raw.Offset, Origin: h.envelope.origin}
		t.operators.current.Overslept = h.time < in.wokeAt
		err := in.emit(t, h)
		if processed = err == nil; processed {
			t.keep()
			t.counters[graph.Processed]++
		} else if err := t.undo(err, in); err != nil {
			return err
		}
	}
	if in.first = nil; in.senders != nil {
		return in.tookFromRepartition(t, h)
	}
	if processed && !h.timeless {
		in.time.take(h.time, h.key, t.wallClock())
		if watermark := max(h.watermark, in.time.Agreed); watermark > in.edge.time || in.time.settled() > in.edge.safe {
			in.edge.time, in.edge.safe, t.operators.timeMoved = max(watermark, in.edge.time), max(in.time.settled(), in.edge.safe), len(t.clocks) > 0
		}
	}
	h.ready, in.next, in.gave = false, h.raw.Offset+1, in.gave || processed
	return nil
}

func (in *input) tookFromRepartition(t *Task, h *head) (err error) {
	var done step.Taken
	if in.line == nil {
		done, err = in.leave(t, h)
		in.followSenders(t)
	} else {
		w := in.line.pop()
		if done = w.taken; w.edge != in.edge && in.feed.Channel.Timed {
			in.edge, t.operators.timeMoved = w.edge, true
		}
	}
	if in.sorter != nil {
		in.taken.add(done)
	}
	return err
}

func (in *input) emit(t *Task, h *head) (err error) {
	defer recovered(&err)
	var extra *graph.Extra
	s := graph.Stamp{PartitionTime: h.envelope.partitionTime}
	if in.senders == nil {
		s.PartitionTime, s.From, err = in.time.before(h.time, t.wallClock()), in.partition.Index, h.err
	} else if extra, err = graph.ParseExtra(h.envelope.extra); err == nil {
		s.From, err = in.feed.Channel.From.Sender(h.envelope.sender), in.decode(t, h)
	}
	if err != nil {
		return err
	}
	s.Time = h.time
	s = s.With(h.raw.Headers, extra, h.key == nil)
	if forward := t.operators.forward; forward != nil {
		t.counters[graph.Forwarded]++
		out := h.raw
		if out.Key, out.Time = h.key, s.Time; in.feed.Node.Input.Unwraps {
			if out.Value, err = in.source.(graph.Unwrapper).Unwrapped(); err != nil {
				return err
			}
		}
		return forward.send(t, &out, &s)
	}
	return in.source.Emit(s)
}

// checkTime refuses an event time that would wreck the windows of the records around it.
func (t *Task) checkTime(at int64) error {
	if at < 0 {
		return fmt.Errorf("the record has no timestamp, or one before 1970 (%d)", at)
	}
	if limit := t.setup.Plan.Graph.Time.MaxFuture; limit > 0 && at > t.now+millis(limit) || at > lastMillisecond {
		return fmt.Errorf("the event time %s is more than %v ahead of the clock; correct it, or raise the limit on future times",
			time.UnixMilli(at).UTC().Format(time.RFC3339Nano), limit)
	}
	return nil
}

// lastMillisecond ends the year 9999.
const lastMillisecond = 253402300799999

// keep accepts what the current unit did.
func (t *Task) keep() {
	t.setup.Stores.Keep()
	t.outbox.keep()
	t.units++
	t.commits.worked = true
}

// undo takes back a failed unit, and returns nil if the job goes on without it. in has its record, if it had one.
func (t *Task) undo(cause error, in *input) error {
	t.outbox.undo()
	t.units++
	undone := t.setup.Stores.Undo() && t.operators.irreversible != t.units
	if err := t.stateFailure(); err != nil {
		return err // not the record's fault
	}
	err := t.dispose(cause, in)
	var blamed *graph.BlamedError
	t.operators.intact = err != nil && undone && t.operators.current.Input != nil && !errors.As(cause, &blamed)
	t.commits.worked = true
	return err
}

func (t *Task) stateFailure() error {
	if err := t.setup.Stores.Err(); err != nil {
		return err
	}
	return t.operators.failure
}

// guard turns a panic in user code into an error.
func guard(f func() error) (err error) {
	defer recovered(&err)
	return f()
}

func recovered(err *error) {
	p := recover()
	if p == nil {
		return
	}
	var pcs [16]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs[:])])
	frame, more := frames.Next()
	for more && (strings.HasPrefix(frame.Function, "runtime.") || strings.HasPrefix(frame.Function, "internal/runtime/")) {
		frame, more = frames.Next()
	}
	*err = fmt.Errorf("panic at %s:%d: %v", frame.File, frame.Line, p)
}

// fatal makes an error that only the operators can have caused end the job.
func (t *Task) fatal(err error) error {
	if err == nil || errors.As(err, new(step.FatalError)) || outage.Is(err) || t.setup.Context.Err() != nil {
		return err
	}
	if blamed := (*graph.BlamedError)(nil); errors.As(err, &blamed) {
		if err := t.decide(err); err != nil {
			return err
		}
	}
	return fatalf("step %q: %w", t.setup.Plan.Graph.Nodes[t.operators.current.Node].Step, err)
}
