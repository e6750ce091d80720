package streams

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

// With no grace stated, what is kept by time lasts for so many of its steps, within these bounds in milliseconds.
const (
	keptSteps           = 100
	leastKept, mostKept = 10 * 60_000, 7 * 24 * 3600_000
)

// usualSlack returns how far behind a record may be if nobody has chosen a cut-off.
func usualSlack(step int64) int64 { return min(max(keptSteps*step, leastKept), mostKept) }

// cutoff decides, in one task, which records are too late for an operator. It goes by each record's own source
// partition, so the answer does not depend on how fast the others are read or whether they are idle.
type cutoff struct {
	clock *graph.Clock
	// slack is how far behind a record may be, and reach how far any may be, be it a dead letter that is fed back.
	slack, reach int64
	// floor is where the cut-off stood when it was last changed. What had been dropped by then does not come back.
	floor int64
	// wasFinal is the Final of the last task to run.
	wasFinal bool
}

// cutoffKey holds a task's storedCutoff, once that differs from what its store was made with.
var cutoffKey = []byte("cutoff")

type storedCutoff struct {
	Reach, Floor int64
	Final        bool
}

// openCutoff is for a Timed operator, which keeps its state for kept after it would be closed with no grace.
func openCutoff(at scope, s *graph.Store, slack, kept int64, final bool) *cutoff {
	c := &cutoff{clock: at.Clock(at.node), slack: slack, reach: slack, floor: record.NoTime}
	if at.Redrives() {
		c.reach = kept
	}
	at.OnStart(func() error { return c.takeOver(at.Store(s), at.Layout(s), final) })
	return c
}

func (c *cutoff) takeOver(store kv.Store, first graph.Layout, final bool) error {
	was := storedCutoff{first.Slack, record.NoTime, first.Final}
	stored, err := store.Get(kv.Metadata, cutoffKey)
	if stored != nil {
		_, err = binary.Decode(stored, binary.BigEndian, &was)
	}
	c.floor, c.wasFinal = was.Floor, was.Final
	if err != nil || was.Reach == c.reach && was.Final == final {
		return err
	}
	c.floor = max(c.floor, c.clock.Safe-was.Reach)
	was.Reach, was.Floor, was.Final = c.reach, c.floor, final
	stored, _ = binary.Append(nil, binary.BigEndian, was) // its size is fixed
	return store.Put(kv.Metadata, cutoffKey, stored)
}

// of returns the time by which a record is judged: it is late if it would be so then, with no grace.
func (c *cutoff) of(s *stamp) int64 {
	if s.PartitionTime == graph.Redriven {
		return c.settled()
	}
	return max(timeFor(s, c.clock)-c.slack, c.floor)
}

// settled returns the earliest time by which any record can still be judged.
func (c *cutoff) settled() int64 { return max(c.clock.Safe-c.reach, c.floor) }

// timeFor returns how far time has come for a record. One that an operator made up has no partition of its own.
func timeFor(s *stamp, c *graph.Clock) int64 { return max(s.PartitionTime, c.Safe) }

// retainOf returns the slack that a dedupe or a join of streams has if it keeps each record for a time beyond the span that it must.
func (t *Topology) retainOf(name string, span, otherwise int64) int64 {
	retain := t.configured[name].Retain
	if retain == 0 {
		return otherwise
	}
	return max(retain.Milliseconds()-span, 0)
}

// checkRetain refuses a Retain that is shorter than the span for which the operator of that name needs a record.
func (t *Topology) checkRetain(name string, span int64) {
	t.checks = append(t.checks, func() error {
		if o := t.configured[name]; o.Retain > 0 && o.Retain.Milliseconds() < span {
			return fmt.Errorf("%s: %q cannot keep its records for only %v: it needs each for %v", o.where, name, o.Retain, time.Duration(span)*time.Millisecond)
		}
		return nil
	})
}
