package partitions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/deadletter"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// maxBackoff caps the doubling of the wait before a retry, in milliseconds.
const maxBackoff = 10_000

// calls is the state of a task's slow calls. None of it is stored: the next task calls again for all that is not committed.
type calls struct {
	callers []*caller
	running map[int]*call
	// answer is the call of the record being processed.
	answer *call
}

// caller makes the calls of one step.
type caller struct {
	*graph.Async
	step string
	// used counts the slots. A call keeps its slot between attempts, so that a failing service gets fewer requests.
	used     int
	ready    []*call          // awaiting a slot, oldest first
	retrying []*call          // with a slot, awaiting retryAt
	latest   map[string]*call // each key's last call that has not ended, if they are serial
	retried  int64
}

// call is the work for one record, or for a batch.
type call struct {
	by      *caller
	offset  int64
	run     graph.Call
	headers []record.Header
	key     string
	next    *call // the key's next, which takes over the slot

	failures         int
	retryAt          int64
	ended, undecoded bool
	result           any
	err              error // of the last attempt
}

// callerFor returns a step's caller, which an input shares with its redrive topic.
func (t *Task) callerFor(f *graph.Feed) *caller {
	for _, c := range t.calls.callers {
		if c.Async == f.Async() {
			return c
		}
	}
	c := &caller{Async: f.Async(), step: f.Node.Step, latest: map[string]*call{}}
	t.calls.callers, t.calls.running = append(t.calls.callers, c), map[int]*call{}
	return c
}

// enqueue puts a call in line for a slot, or behind the last of its key. Null keys have no order.
func (by *caller) enqueue(c *call, key []byte) {
	if by.Serial && key != nil {
		c.key = string(key)
		last := by.latest[c.key]
		if by.latest[c.key] = c; last != nil {
			last.next = c
			return
		}
	}
	by.ready = append(by.ready, c)
}

// startCalls makes the attempts that are due.
func (t *Task) startCalls() {
	for _, by := range t.calls.callers {
		by.retrying = slices.DeleteFunc(by.retrying, func(c *call) bool {
			due := c.retryAt <= t.now
			if due {
				t.attempt(c)
			}
			return due
		})
		t.fillSlots(by)
	}
}

func (t *Task) fillSlots(by *caller) {
	for ; by.used < by.InFlight && len(by.ready) > 0; by.used++ {
		t.attempt(by.ready[0])
		by.ready[0], by.ready = nil, by.ready[1:]
	}
}

func (t *Task) attempt(c *call) {
	t.lastID++
	t.calls.running[t.lastID] = c
	run, timeout := c.run, c.by.Timeout
	t.do(step.Call{ID: t.lastID, Step: c.by.step, Headers: c.headers, Run: func(parent context.Context) (result any, err error) {
		ctx, cancel := context.WithTimeout(parent, timeout)
		defer cancel()
		defer recovered(&err)
		if result, err = run(ctx); err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = fmt.Errorf("no answer within %v: %w", timeout, err)
		}
		return result, err
	}})
}

// called takes in the outcome of an attempt.
func (t *Task) called(e step.Called) {
	c := t.calls.running[e.ID]
	delete(t.calls.running, e.ID)
	by := c.by
	if c.result, c.err = e.Result, e.Err; c.err != nil {
		hopeless := by.Open != nil && errors.As(c.err, new(step.FatalError))
		if c.failures++; !hopeless && (by.Retries < 0 || c.failures <= by.Retries) {
			t.retry(c)
			return
		}
		if c.failures > 1 {
			c.err = fmt.Errorf("after %d attempts: %w", c.failures, c.err)
		}
	}
	c.ended, c.run = true, nil
	if by.latest[c.key] == c {
		delete(by.latest, c.key)
	}
	if c.next != nil { // with the slot, so that later records cannot starve an earlier one
		by.retrying = append(by.retrying, c.next)
	} else {
		by.used--
	}
}

// retry waits for between half and all of a back-off that doubles. The offset spreads calls that failed together.
func (t *Task) retry(c *call) {
	first := millis(c.by.Backoff)
	wait := max(first, min(min(first, maxBackoff)<<min(c.failures-1, 20), maxBackoff))
	wait -= c.offset * 7919 % (wait/2 + 1)
	c.retryAt, c.by.retrying = t.now+wait, append(c.by.retrying, c)
	if c.by.retried++; c.by.retried&(c.by.retried-1) == 0 { // the 1st, 2nd, 4th, 8th…
		t.setup.Logger.Warn("a call failed; trying it again", "step", c.by.step, "offset", c.offset,
			"error", deadletter.Clip(c.err.Error()), "after", time.Duration(wait)*time.Millisecond, "retries", c.by.retried)
	}
}

func (t *Task) retryDeadline() int64 {
	at := record.EndOfTime
	for _, by := range t.calls.callers {
		for _, c := range by.retrying {
			at = min(at, c.retryAt)
		}
	}
	return at
}
