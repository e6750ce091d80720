package partitions

import (
	"fmt"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// Status returns the task's account of itself.
func (t *Task) Status() step.Status {
	s := step.Status{Phase: step.Restoring, Lag: -1, Time: record.NoTime, Waiting: t.waiting(), Counters: t.counters}
	s.Settled = t.phase >= closing && t.commits.inFlight == nil && !t.commits.marking
	if t.flushes.failure != nil {
		s.DiskFailure = t.flushes.failure.Error()
	}
	if t.phase >= replaying {
		s.Restored = t.restored()
	} else if c := t.copies.transfer; c != nil {
		s.Restored = float64(c.Rows) / float64(max(c.Of, 1))
	}
	switch {
	case t.phase == done:
		s.Phase = step.Stopped
	case t.opening.began:
		s.Phase, s.Lag, s.Drained = step.Running, t.lag(), t.drained() && !t.moved() && t.commits.inFlight == nil
		var m meet
		for _, in := range t.merged {
			m.add(in.edge)
		}
		s.Time = m.edge().time
	case t.standing() && t.outOfTouch():
	case t.phase >= copying && t.phase <= enrolling:
		s.Lag = 0
		for _, r := range t.replays {
			s.Lag += r.lag()
		}
		if t.setup.Stage.Global != nil && t.phase != copying && t.replayed() {
			s.Phase = step.Running
		}
	}
	if s.Phase == step.Restoring && !t.owner && t.setup.Stage.Global == nil {
		s.Phase = step.Standby
	}
	return s
}

// restored returns how much of its logs the task has replayed, of what it had to. A task that closes early may not know.
func (t *Task) restored() float64 {
	var read, left int64
	for _, r := range t.replays {
		if r.next == nil {
			return 0
		}
		read, left = read+r.read, left+r.lag()
	}
	if left == 0 {
		return 1
	}
	return float64(read) / float64(read+left)
}

func (t *Task) lag() int64 {
	var lag int64
	for _, in := range t.inputs {
		lag += max(min(in.span.Stable, in.limit)-in.resumeAt(), 0)
	}
	return lag
}

// waiting says what keeps the task, or its windows, from going on.
func (t *Task) waiting() string {
	switch {
	case t.flushes.failure != nil:
		return "state cannot be written to disk: " + t.flushes.failure.Error()
	case t.phase == fencing:
		return "the last owner's transaction is being settled"
	case t.phase == locating && t.opening.retryAt != 0:
		return "its partition has not been handed over yet"
	case t.phase == copying:
		return t.copies.transfer.describe()
	case t.phase != running && t.phase != replaying:
		return ""
	case t.phase == running && t.diskBehind():
		return "its memory is full until state has been written to disk"
	}
	for p, b := range t.blockages {
		return b.describe(p)
	}
	if t.phase != running {
		return ""
	}
	if t.awaited.in != nil {
		return t.awaited.describe()
	}
	if call := t.awaitedCall(); call != "" {
		return call
	}
	for _, in := range t.merged {
		if in.senders == nil && t.setup.Run != nil && in.next >= in.span.Stable && in.next < in.limit {
			return blockage{offset: in.span.Stable}.describe(in.partition)
		}
	}
	return t.slowestInput()
}

// slowestInput names the partition that keeps the task's windows behind another, when it has nothing else to do.
func (t *Task) slowestInput() string {
	var slowest *input
	for _, c := range t.clocks {
		if c.Advance == nil {
			continue
		}
		latest := latestOf(c.inputs)
		for _, in := range c.inputs {
			if !in.edge.idle && in.edge.time < latest && (slowest == nil || in.edge.time < slowest.edge.time) {
				slowest = in
			}
		}
	}
	if slowest == nil || t.lag() > 0 {
		return ""
	}
	if slowest.senders == nil {
		return fmt.Sprintf("event time waits for %v", slowest.partition)
	}
	for i, s := range slowest.senders.all[:slowest.senders.live] {
		if s.edge.time == slowest.edge.time && !s.edge.idle {
			return "event time waits for " + slowest.senderName(i)
		}
	}
	return ""
}

// latestOf returns the time of whichever input, or writer to one, is furthest ahead.
func latestOf(inputs []*input) int64 {
	latest := record.NoTime
	for _, in := range inputs {
		latest = max(latest, in.edge.time)
		if in.senders != nil {
			for _, s := range in.senders.all {
				latest = max(latest, s.edge.time)
			}
		}
	}
	return latest
}
