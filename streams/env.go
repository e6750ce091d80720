package streams

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// Env is one processor in one task. Use it, and the stores through it, only within the
// processor's start function, handler and timers, on the goroutine that calls those.
type Env struct {
	at    scope
	ports func(port int) []any
	clock *graph.Clock
	// parts holds the task's side of each attachment, under the handle's own pointer.
	parts    map[any]any
	schedule schedule

	doing      activity
	stamp      stamp // of the record or timer being handled
	wallTimer  bool  // the stamp's time is the wall clock's
	due        int64 // when the event-time timer being handled fell due, or record.EndOfTime
	handledKey ref   // of the record being handled
	late       bool  // the record being handled has made a write that had expired
	// failure is the first that the current call met and may not swallow, and blamed the operator that caused it.
	failure error
	blamed  int
}

// activity is which of the user's functions is running.
type activity int

const (
	onNothing activity = iota
	onStart
	onRecord
	onTimer
)

func newEnv(at scope, ports func(int) []any) *Env {
	e := &Env{at: at, ports: ports, clock: at.Clock(at.node), parts: map[any]any{}}
	e.schedule.open(e)
	return e
}

// Position says where a processor is.
type Position struct {
	Task int32
	// Topic, Partition and Offset are those of the record that the task is processing, which
	// may be from a repartition topic. Topic is empty if no record set the work off.
	Topic     string
	Partition int32
	Offset    int64
}

// Position returns the task, and the input record that it is working on.
func (e *Env) Position() Position {
	p := Position{Task: e.at.Partition()}
	if in := e.at.current.Input; in != nil && e.doing == onRecord {
		p.Topic, p.Partition, p.Offset = in.Topic, in.Index, e.at.current.Offset
	}
	return p
}

// Now returns the wall clock, as the task last read it. In package streamtest it is the driver's.
func (e *Env) Now() time.Time { return timeOf(e.at.Now()) }

// Context ends when the task is stopped. Pass it to whatever may block.
func (e *Env) Context() context.Context { return e.at.Context() }

// Logger returns the task's logger, with the processor's name.
func (e *Env) Logger() *slog.Logger { return e.at.Logger().With("step", e.at.node.Step) }

// OnClose has f called when the task stops, for whatever reason. f can neither emit nor use stores.
func (e *Env) OnClose(f func()) {
	e.at.OnClose(func() {
		e.doing = onNothing // a panic may have left it otherwise
		f()
	})
}

func (e *Env) start(f func() error) error {
	e.begin(onStart, e.madeUp(e.at.Now()))
	return e.end(f())
}

// fire runs a timer's function as a unit of work.
func (e *Env) fire(c Clock, due, at int64, f func() error) error {
	return e.at.Attempt(func() error {
		e.begin(onTimer, e.madeUp(at))
		if e.wallTimer = c == WallClock; !e.wallTimer {
			e.due = due
		}
		return e.end(f())
	})
}

// wroteLate counts a write that had expired. A record is counted once, and parked when its handler returns.
func (e *Env) wroteLate() {
	if e.doing == onRecord {
		e.late = true
	} else {
		e.at.Count(graph.Late)
	}
}

// eventTime returns that of the record or timer being handled, or else the processor's, or else record.NoTime.
func (e *Env) eventTime() int64 {
	switch {
	case e.doing != onStart && !e.wallTimer:
		return e.stamp.Time
	case e.clock.Time == record.EndOfTime:
		return record.NoTime
	}
	return e.clock.Time
}

// rowTime returns the time of a row that is stored now.
func (e *Env) rowTime() int64 {
	if at := e.eventTime(); at != record.NoTime {
		return at
	}
	return e.at.Now()
}

func (e *Env) madeUp(at int64) stamp {
	return stamp{Time: at, PartitionTime: record.NoTime, From: e.at.Sender()}
}

func (e *Env) begin(a activity, s stamp) {
	e.at.enter()
	e.doing, e.stamp, e.wallTimer, e.due, e.late, e.failure = a, s, false, record.EndOfTime, false, nil
}

// end returns the outcome of a call of user code that returned err.
func (e *Env) end(err error) error {
	e.doing = onNothing
	if e.failure == nil {
		return err
	}
	e.at.current.Node = e.blamed
	if errors.Is(err, e.failure) {
		return err
	}
	return e.failure
}

// fail makes err, if there is one, fail the current call whatever that returns.
func (e *Env) fail(err error) error {
	if err != nil && e.failure == nil {
		e.failure, e.blamed = err, e.at.node.ID
	}
	return err
}

// stampFor returns the stamp of a record to emit.
func (e *Env) stampFor(at time.Time, headers []Header) (s stamp, err error) {
	if e.doing != onRecord && e.doing != onTimer {
		return s, errors.New("a processor can emit only from its handler or a timer")
	}
	if e.failure != nil {
		return s, e.failure
	}
	s = stamp{Time: e.stamp.Time, PartitionTime: e.stamp.PartitionTime, From: e.stamp.From}.WithHeaders(headers)
	if !at.IsZero() {
		s.Time, err = eventTime(at)
	}
	if s.Time != e.stamp.Time { // its source partition's time says nothing about this one
		s.PartitionTime = record.NoTime
	}
	return s, err
}

// partOf returns the task's side of an attachment.
func partOf[P any](e *Env, handle any) (part P, err error) {
	found, err := e.part(handle)
	part, _ = found.(P)
	return part, err
}

func (e *Env) part(handle any) (any, error) {
	if e == nil || e.doing == onNothing {
		return nil, errors.New("a store, timers or output can be used only within a processor's start function, handler or timers")
	}
	part := e.parts[handle]
	if part == nil {
		return nil, e.fail(errors.New("the processor uses a store, timers or output that it was not given; add it to the call of Process"))
	}
	return part, nil
}
