package partitions

import (
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// channel is the writing end of a repartition. Each record carries the task's watermark and position.
// A reader that gets no records finds those in the metadata of the task's committed offsets.
type channel struct {
	plan  *graph.Channel
	topic *outTopic
	clock *clock
	// position is the latest among the records that the task has taken. It never goes back, restarts included.
	position  step.Position
	committed step.Outlet

	buf, extra []byte
	out        record.Record
}

func (t *Task) channelTo(plan *graph.Channel, c *clock) *channel {
	ch := &channel{plan: plan, topic: t.topic(plan.Topic), clock: c, committed: outletIn(t.opening.times.Outlets, plan)}
	ch.position = ch.committed.Position
	t.outbox.channels = append(t.outbox.channels, ch)
	for _, in := range t.merged {
		if slices.Contains(plan.Paced, in.feed) {
			in.channels = append(in.channels, ch)
		}
	}
	return ch
}

func (c *channel) send(t *Task, r *record.Record, s *graph.Stamp) error {
	e := envelope{sender: t.setup.Partition, partitionTime: s.PartitionTime, senderTime: record.NoTime, position: c.position}
	if out := &c.clock.out; c.plan.Timed {
		if e.senderTime = out.time; out.safe == out.time {
			e.flags |= safe
		}
	}
	if c.plan.Ordered {
		e.flags, e.origin = e.flags|hasPosition, t.operators.current.Origin
	}
	if s.Extra() != nil && !s.Extra().Last {
		c.extra = s.Extra().Append(c.extra[:0])
		e.extra = c.extra
	}
	c.buf = e.appendTo(c.buf[:0], r.Time, r.Value)
	c.out = record.Record{Time: r.Time, Key: r.Key, Value: c.buf, Headers: r.Headers}
	return c.topic.Write(-1, &c.out)
}

// outlet returns what the channel's readers need to know of the task now.
func (c *channel) outlet() step.Outlet {
	o := step.Outlet{Time: record.NoTime, Position: c.position, Furthest: c.committed.Furthest}
	if e := c.clock.out; c.plan.Timed {
		o.Time, o.Lag, o.Idle, o.Dormant = e.time, e.time-e.safe, e.idle, e.dormant
	}
	return o
}

// outletIn finds a channel's among a task's outlets. A task that has committed none has not got anywhere.
func outletIn(outlets map[string]step.Outlet, c *graph.Channel) step.Outlet {
	if o, ok := outlets[c.Name]; ok {
		return o
	}
	return step.Outlet{Time: record.NoTime}
}

func edgeOf(o step.Outlet) edge {
	return edge{time: o.Time, safe: o.Time - o.Lag, idle: o.Idle, dormant: o.Dormant}
}

// outlets returns those to commit.
func (t *Task) outlets() map[string]step.Outlet {
	outlets := map[string]step.Outlet{}
	for _, c := range t.outbox.channels {
		if c.committed = c.outlet(); c.plan.Timed || c.plan.Ordered {
			outlets[c.plan.Name] = c.committed
		}
	}
	return outlets
}
