package partitions

import (
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// Intervals, in milliseconds.
const (
	// relaxedInterval is for a task that is far behind, or has only positions and time to commit.
	relaxedInterval = 1000
	// clockGap is how often, among all of a stage's tasks, one commits a time that no other task waits for.
	clockGap = 1000
	// recommitEvery keeps Kafka from expiring a quiet partition's offset, which a broker may do after one minute.
	// A stage whose tasks would so make more than one commit in recommitGap spreads them out, up to an hour.
	recommitEvery, recommitGap = 40_000, 50
)

// farBehind is the lag, in offsets, past which nobody is waiting for a task's next result. Its interval grows in step up to there.
const farBehind = 50_000

// nextCommit says when the open interval should be committed. It is urgent if the task cannot go on otherwise.
func (t *Task) nextCommit() (_ step.AwaitTurn, urgent bool) {
	c, tasks := &t.commits, int64(t.setup.Stage.Tasks)
	wrote := c.worked || t.outbox.size > 0 || t.flushes.usage.Uncommitted > 0
	moved := wrote || t.moved()
	changed := moved || t.clocksMoved()
	interval := min(max(recommitEvery, recommitGap*tasks), 3600_000)
	behind := relaxedInterval * min(t.lag()+t.surveys.upstreamLag, farBehind) / farBehind
	switch {
	case t.stopping && !changed && !c.inLane:
		return step.AwaitTurn{Number: c.number, From: record.EndOfTime, Due: record.EndOfTime}, false
	case t.stopping, changed && (t.intervalFull() || t.drained() || t.setup.Eager && t.setup.CommitInterval == 0):
		interval, urgent = 0, true
	case !changed:
	case !moved && !t.setup.Eager:
		interval = max(min(interval, clockGap*tasks), millis(t.setup.CommitInterval))
	case t.setup.CommitInterval > 0:
		interval = millis(t.setup.CommitInterval)
	case behind > step.LeastInterval && t.counters[graph.Commits] > 0: // it goes along with a task whose memory is full
		return step.AwaitTurn{Number: c.number, From: c.last + behind/4, Due: c.last + behind}, false
	case !wrote && !t.awaitedDownstream():
		interval = relaxedInterval
	default:
		interval = step.LeastInterval
	}
	return step.AwaitTurn{Number: c.number, From: c.last + interval*3/4, Due: c.last + interval, Closing: moved && t.closing()}, urgent
}

// closing reports whether the task's watermark is near one at which a window closes, here or after a repartition.
func (t *Task) closing() bool {
	near := func(c *clock, n *graph.Node) bool {
		return c.Time != record.NoTime && c.Time != record.EndOfTime && n.Closes.Near(c.Time, step.NearClose)
	}
	return slices.ContainsFunc(t.clocks, func(c *clock) bool { return near(c, c.node) }) ||
		slices.ContainsFunc(t.outbox.channels, func(c *channel) bool {
			return slices.ContainsFunc(c.plan.To.Nodes, func(n *graph.Node) bool { return near(c.clock, n) })
		})
}

// commitIfDue reports whether it has begun a commit. If not, it has asked for a turn.
func (t *Task) commitIfDue() (bool, error) {
	c := &t.commits
	next, urgent := t.nextCommit()
	if c.inFlight == nil && (urgent || c.turn != nil || !t.setup.Turns && t.now >= next.Due) {
		return true, t.commit(urgent)
	}
	if t.setup.Turns && c.turn == nil && next != c.awaited {
		c.awaited = next
		t.do(next)
	}
	return false, nil
}

func (t *Task) commitDeadline() int64 {
	if t.setup.Turns || t.commits.inFlight != nil {
		return record.EndOfTime
	}
	next, _ := t.nextCommit()
	return next.Due
}

// awaitedDownstream reports whether other tasks may be holding records until this one has committed its offsets.
func (t *Task) awaitedDownstream() bool {
	return slices.ContainsFunc(t.outbox.channels, func(c *channel) bool { return c.plan.Ordered }) &&
		(t.commits.busy || slices.ContainsFunc(t.merged, func(in *input) bool { return in.resumeAt() != in.committed.Next }))
}

// moved reports whether an offset, or anything that the tasks downstream go by, differs from what is committed.
func (t *Task) moved() bool {
	for _, in := range t.inputs {
		if in.resumeAt() != in.committed.Next || in.ended && (in.committedRun != t.runID || in.edge.idle != in.committedEdge.idle) {
			return true
		}
	}
	for _, c := range t.clocks {
		if c.Flush != nil && !t.operators.timeMoved && c.out != c.toPassOn() { // only a commit lets time, or idleness, past it
			return true
		}
	}
	return t.commits.busy != t.operators.timeMoved ||
		slices.ContainsFunc(t.outbox.channels, func(c *channel) bool { return c.outlet() != c.committed })
}

// clocksMoved reports whether one of the task's own times differs from the one committed.
func (t *Task) clocksMoved() bool {
	return slices.ContainsFunc(t.inputs, func(in *input) bool {
		return in.edge.time > in.committedEdge.time || in.edge.idle != in.committedEdge.idle && len(t.clocks) > 0
	}) || slices.ContainsFunc(t.clocks, func(c *clock) bool { return c.stored() && c.committed != [2]int64{c.Time, c.Safe} })
}
