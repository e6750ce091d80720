package partitions

import (
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// driftStep is how often, in milliseconds, time moves on when it follows the wall clock.
const driftStep = 1000

// edge is the time that an input or an operator passes on.
type edge struct {
	// time is the watermark, by which results are emitted. It does not wait for an idle partition.
	time int64
	// safe is the time by which state is dropped. It does wait, so that a partition which comes back finds its windows.
	safe int64
	// An idle edge holds back nobody's watermark, and a dormant one nobody's safe time either.
	idle, dormant bool
}

var noTime = edge{time: record.NoTime, safe: record.NoTime}

// meet is the time of several edges together.
type meet struct {
	busy, quiet, awake             int // how many edges are not idle, idle, and not dormant
	leastBusy, least, latest, safe int64
}

func (m *meet) add(e edge) {
	if m.busy+m.quiet == 0 {
		m.leastBusy, m.least, m.latest, m.safe = record.EndOfTime, record.EndOfTime, record.NoTime, record.EndOfTime
	}
	if m.least = min(m.least, e.time); !e.dormant {
		m.awake, m.safe = m.awake+1, min(m.safe, e.safe)
	}
	if e.idle && e.time != record.EndOfTime {
		m.quiet, m.latest = m.quiet+1, max(m.latest, e.time)
	} else {
		m.busy, m.leastBusy = m.busy+1, min(m.leastBusy, e.time)
	}
}

// edge has the least watermark among those that are not idle. If all are, it has the latest, so that the order in
// which they fell idle does not matter. Time ends only when it has ended everywhere.
func (m *meet) edge() edge {
	e := edge{time: m.leastBusy, dormant: m.awake == 0}
	switch {
	case m.busy+m.quiet == 0: // this task has no partition of any of them
		return edge{record.EndOfTime, record.EndOfTime, true, true}
	case m.busy == 0:
		e.time, e.idle = m.latest, true
	case m.leastBusy == record.EndOfTime:
		e.time, e.idle = m.least, m.quiet > 0
	}
	e.safe = min(m.safe, e.time)
	return e
}

// clock is the time of an operator, or of the writer of a repartition.
type clock struct {
	graph.Clock
	node          *graph.Node
	upstream      []*edge
	inputs        []*input // those that its time comes from
	out           edge
	idle, dormant bool
	committed     [2]int64 // Time and Safe, as last sealed
	// behind says that Advance has yet to finish for Time.
	behind bool
	// driftedAt is the wall-clock time up to which an idle clock has been moved on, or 0.
	driftedAt int64
}

// makeClocks gives a clock to each node that needs one, parents first.
func (t *Task) makeClocks() {
	for _, n := range t.setup.Stage.Nodes {
		forwards := t.setup.Stage.Forward != nil
		if !forwards && !t.setup.Stage.Timed(n) && (n.Output == nil || n.Output.Shuffle == nil) {
			continue
		}
		c := &clock{Clock: graph.Clock{Time: record.NoTime, Safe: record.NoTime}, node: n, out: noTime, behind: true}
		c.Shuffled, c.Tied, c.Reached = t.setup.Stage.Shuffled(n), c.tied, c.reached
		if c.stored() {
			c.Time, c.Safe = t.opening.times.Clock(n.Name)
		}
		c.committed = [2]int64{c.Time, c.Safe}
		if forwards {
			t.connect(c, n)
		}
		for _, parent := range n.TimeParents() {
			t.connect(c, parent.Node)
		}
		t.clocks = append(t.clocks, c)
	}
	t.operators.timeMoved = true
}

// stored reports whether the clock outlasts a restart. That of a repartition's writer only repeats its inputs'.
func (c *clock) stored() bool {
	return c.node.Name != "" && c.node.Output == nil && c.node.Input == nil
}

func (c *clock) tied() bool {
	busy := 0
	count := func(e edge, partitions int) {
		if !e.idle && e.time != record.EndOfTime {
			busy += partitions
		}
	}
	for _, in := range c.inputs {
		if in.senders == nil {
			count(in.edge, 1)
			continue
		}
		partitions := 2 // or more, for all that is known here
		if feeds := in.feed.Channel.From.Feeds; len(feeds) == 1 && feeds[0].Channel == nil {
			partitions = 1
		}
		for _, from := range in.senders.all[:in.senders.live] {
			count(from.edge, partitions)
		}
	}
	return busy > 1
}

func (c *clock) reached() (time int64) {
	for _, in := range c.inputs {
		if in.senders != nil {
			for _, from := range in.senders.all {
				time = max(time, from.position.Time, from.last.outlet.Furthest)
			}
		}
	}
	return time
}

// connect makes c follow the nearest clocks and inputs at or above n.
func (t *Task) connect(c *clock, n *graph.Node) {
	if above := t.clockOf(n); above != nil {
		c.upstream, c.inputs = append(c.upstream, &above.out), append(c.inputs, above.inputs...)
		return
	}
	for _, in := range t.merged {
		if in.feed.Node == n && (in.senders == nil || !in.feed.Channel.Timeless) && !slices.Contains(c.upstream, &in.edge) {
			c.upstream, c.inputs = append(c.upstream, &in.edge), append(c.inputs, in)
		}
	}
	for _, parent := range n.TimeParents() {
		t.connect(c, parent.Node)
	}
}

func (t *Task) clockOf(n *graph.Node) *clock {
	for _, c := range t.clocks {
		if c.node == n {
			return c
		}
	}
	return nil
}

// advanceClocks passes time down the stage. An operator emits what is due before those after it hear of
// the time, so what it emits is never late. If one stops short, timeMoved stays set.
func (t *Task) advanceClocks() error {
	for _, c := range t.clocks {
		var m meet
		for _, e := range c.upstream {
			m.add(*e)
		}
		in := m.edge()
		if len(c.upstream) == 0 && (t.setup.Run == nil || !t.setup.Run.EndTime) {
			in.time, in.safe = record.NoTime, record.NoTime
		}
		if in.time > c.Time {
			c.Time, c.behind = in.time, true
		}
		wasIdle := c.idle
		if t.drift(c, in.idle); in.dormant {
			in.safe = c.Time
		}
		c.behind = c.behind || c.idle && !wasIdle // what was tied no longer is
		if c.dormant = in.dormant && c.idle && !c.node.NeverDormant; in.safe > c.Safe {
			c.Safe, c.behind = in.safe, true
		}
		if c.behind && c.Advance != nil {
			if done, err := t.advance(c); !done || err != nil {
				return err
			}
		}
		if c.Release != nil && c.Time >= c.ReleaseAt {
			t.operators.current.Node = c.node.ID
			if err := t.outsideUnits(c.Release); err != nil {
				return err
			}
		}
		if c.behind = false; c.Flush == nil {
			c.passOn()
		}
	}
	t.operators.timeMoved = false
	return nil
}

func (t *Task) advance(c *clock) (done bool, err error) {
	t.operators.current.Node = c.node.ID
	err = t.outsideUnits(func() (err error) {
		done, err = c.Advance()
		return err
	})
	return done, err
}

func (c *clock) passOn() { c.out = c.toPassOn() }

func (c *clock) toPassOn() edge {
	e := edge{c.Time, c.Safe, c.idle, c.dormant}
	if e.time != record.NoTime && e.time != record.EndOfTime {
		if e.time -= c.node.Hold; c.Earliest != nil {
			e.time = c.Earliest(c.Time, false)
		}
	}
	if e.safe != record.NoTime && e.safe != record.EndOfTime {
		if e.safe -= c.node.Hold; c.Earliest != nil {
			e.safe = c.Earliest(c.Safe, true)
		}
	}
	e.safe = min(e.safe, e.time)
	return e
}

// drift moves an operator whose inputs are all idle on at the wall clock's pace, if the job asks for that.
// Its time is then moving, so downstream it does not count as idle.
func (t *Task) drift(c *clock, idle bool) {
	drifts := idle && c.Advance != nil && t.setup.Plan.Graph.Time.AdvanceWhenIdle && t.setup.Plan.Refill == nil &&
		c.Time > record.NoTime && c.Time < record.EndOfTime &&
		!slices.ContainsFunc(c.inputs, func(in *input) bool { return in.unheard(t) })
	switch c.idle = idle && !drifts; {
	case !drifts:
		c.driftedAt = 0
	case c.driftedAt == 0:
		c.driftedAt = t.now
	case t.now >= c.driftedAt+driftStep:
		c.Time, c.driftedAt, c.behind = c.Time+t.now-c.driftedAt, t.now, true
	}
}

// followWallClock applies what has become true of time merely because the wall clock moved.
func (t *Task) followWallClock() {
	for _, c := range t.clocks {
		if c.driftedAt != 0 && t.now >= c.driftedAt+driftStep {
			t.operators.timeMoved = true
		}
	}
}

func (t *Task) wallClockDeadline() int64 {
	at := record.EndOfTime
	for _, c := range t.clocks {
		if c.driftedAt != 0 {
			at = min(at, c.driftedAt+driftStep)
		}
	}
	return at
}

// flushOperators empties the operators that hold records or writes until a commit, and lets time past them.
func (t *Task) flushOperators() error {
	for _, c := range t.clocks {
		t.operators.current.Node = c.node.ID
		for _, empty := range [...]func() error{c.Settle, c.Release} {
			if empty == nil {
				continue
			}
			if err := t.outsideUnits(empty); err != nil {
				return err
			}
		}
		if c.Flush == nil {
			continue
		}
		if err := t.outsideUnits(c.Flush); err != nil {
			return err
		}
		if before := c.out; !t.operators.timeMoved {
			if c.passOn(); c.out != before {
				t.operators.timeMoved = true
				if err := t.advanceClocks(); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// times returns those to commit.
func (t *Task) times() step.Times {
	times := step.Times{Outlets: t.outlets()}
	for _, c := range t.clocks {
		if c.committed = [2]int64{c.Time, c.Safe}; c.stored() {
			times.SetClock(c.node.Name, c.Time, c.Safe)
		}
	}
	return times
}
