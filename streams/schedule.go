package streams

import (
	"fmt"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// Clock is a kind of time that timers follow.
type Clock int

const (
	// EventTime is the processor's own time: the least of its inputs'. It moves after the record that moved it, but see [Timers].
	EventTime Clock = iota
	// WallClock is the time of day.
	WallClock
)

func (c Clock) known() bool { return c == EventTime || c == WallClock }

// Every calls f again and again, until cancel is called or the task stops. Call it from the start function.
//
// On the wall clock, f is first called after d. On event time it is called when the processor first has a time,
// whenever that reaches a new multiple of d, and once more if time is ended; a restart changes none of this.
// Calls that a leap of the clock has missed are not made up. What f does is committed as a record's work is.
func (e *Env) Every(d time.Duration, c Clock, f func(now time.Time) error) (cancel func()) {
	if d <= 0 || d%time.Millisecond != 0 || !c.known() || f == nil {
		_ = e.fail(fmt.Errorf(
			"a repeating timer needs a function, EventTime or WallClock, and at least 1 ms in whole milliseconds; it was given %v", d))
		return func() {}
	}
	s, r := &e.schedule, &repeat{every: d.Milliseconds(), f: f}
	switch {
	case c == WallClock:
		r.next = e.at.Now() + r.every
		s.alarm.At = min(s.alarm.At, r.next)
	case e.clock.Time == record.NoTime:
		r.next = record.NoTime + 1
	default:
		r.next = e.clock.Time - e.clock.Time%r.every + r.every
	}
	s.repeats[c] = append(s.repeats[c], r)
	return func() {
		r.cancelled = true
		// A copy, because the list may be being walked.
		s.repeats[c] = slices.DeleteFunc(slices.Clone(s.repeats[c]), func(other *repeat) bool { return other == r })
	}
}

// repeat is one call of Every. On event time, next follows from the clock, which is durable.
type repeat struct {
	every, next int64
	f           func(time.Time) error
	cancelled   bool
}

// schedule is all that time sets off in one processor of one task. Its arrays are indexed by Clock.
type schedule struct {
	env     *Env
	repeats [2][]*repeat
	timers  [2]*timerQueue
	// expiries each remove from a store what is too old, and may stop short as a Clock's Advance does.
	expiries []func() (done bool, err error)
	alarm    graph.Alarm
}

func (s *schedule) open(e *Env) {
	s.env, s.alarm = e, graph.Alarm{At: record.EndOfTime, Ring: s.ring}
	e.clock.Advance = s.advance
	e.at.Alarm(&s.alarm)
}

// advance runs the repeats first: they keep no progress, so nothing may cut in between the clock's move and them.
func (s *schedule) advance() (done bool, err error) {
	now := s.env.clock.Time
	for _, r := range s.repeats[EventTime] {
		if r.cancelled || r.next > now {
			continue
		}
		due, at := r.next, now
		if now == record.EndOfTime {
			at = due
		}
		if r.next = now - now%r.every + r.every; at < 0 {
			continue // time ended before it began
		}
		if err := s.env.fire(EventTime, due, at, func() error { return r.f(timeOf(at)) }); err != nil {
			return false, err
		}
	}
	if q := s.timers[EventTime]; q != nil {
		if done, err := q.fireUntil(now); !done || err != nil {
			return false, err
		}
	}
	for _, expire := range s.expiries {
		if done, err := expire(); !done || err != nil {
			return false, err
		}
	}
	return true, nil
}

func (s *schedule) ring() error {
	now := s.env.at.Now()
	for _, r := range s.repeats[WallClock] {
		if r.cancelled || r.next > now {
			continue
		}
		r.next = now - (now-r.next)%r.every + r.every
		if err := s.env.fire(WallClock, now, now, func() error { return r.f(timeOf(now)) }); err != nil {
			return err
		}
	}
	s.alarm.At = record.EndOfTime
	if q := s.timers[WallClock]; q != nil {
		if _, err := q.fireUntil(now); err != nil {
			return err
		}
		s.alarm.At = min(s.alarm.At, q.queue.Earliest())
	}
	for _, r := range s.repeats[WallClock] {
		s.alarm.At = min(s.alarm.At, r.next)
	}
	return nil
}
