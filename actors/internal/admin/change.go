package admin

import (
	"context"
	"errors"
	"slices"

	"github.com/levada-streams/levada/actors/internal/deploy"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/cut"
)

// change takes a graph.Change through its steps. Each amends the edition before it, so of two attempts only one gets to switch.
//
//  1. begin puts the change in the manifest, which keeps nodes from running, and fences all tasks.
//  2. The caller fills the topics of a new generation. Until the switch the old ones are whole.
//  3. switchTo notes the new offsets in the control topic, and then amends the manifest to name the new topics.
//  4. settle commits those offsets.
//  5. finish deletes the old topics, and takes the change out of the manifest.
type change struct {
	*Operator
	*writer
	current control.Edition
}

var errOvertaken = errors.New("a node or another command has changed the job meanwhile; nothing is lost, so try again")

// open fences first, so that what it then reads cannot be changed by a writer or a task from before. A dry run only reads.
func (o *Operator) open(ctx context.Context) (c *change, err error) {
	if c = (&change{Operator: o}); !o.DryRun {
		if c.writer, err = o.newWriter(ctx, o.Job); err != nil {
			return nil, err
		}
		if err := o.Control.RecordProducer(ctx, c.producer.ID()); err != nil {
			return nil, err
		}
	}
	if err := o.Control.Sync(ctx); err != nil {
		return nil, err
	}
	if c.current, err = o.Control.Manifest(); err != nil || o.DryRun || c.switched() {
		return c, err
	}
	return c, c.fenceTasks(ctx)
}

func (c *change) fenceTasks(ctx context.Context) error {
	return errors.Join(c.FenceAll(ctx, c.current.Manifest.Producers()), c.FenceAll(ctx, c.current.Manifest.Unfenced))
}

// state returns the change that is in the manifest, or nil.
func (c *change) state() *graph.Change { return c.current.Manifest.Change }

func (c *change) switched() bool { return c.state() != nil && c.state().Switched }

// nextGeneration is that which begin would give.
func (c *change) nextGeneration() int { return c.current.Number + 1 }

// skipTakenGenerations amends the manifest until the next generation does not have the name of another job, whose topics it would delete.
func (c *change) skipTakenGenerations(ctx context.Context, kind string) error {
	for !c.DryRun {
		theirs, err := partitionsOf(ctx, c.Client, control.TopicOf(graph.GenerationID(c.ID, c.nextGeneration())))
		if len(theirs) == 0 || err != nil {
			return err
		}
		state := c.state()
		if state == nil && kind == graph.Restore { // or a node would take the empty manifest for a job's
			state = &graph.Change{Kind: kind}
		}
		if err := c.amend(ctx, c.current.Manifest, state); err != nil {
			return err
		}
	}
	return nil
}

func (c *change) amend(ctx context.Context, m graph.Manifest, state *graph.Change) error {
	m.Change = state
	won, err := c.Control.Amend(ctx, c.current, m)
	if err != nil {
		return err
	}
	latest, err := c.Control.Manifest()
	if err == nil && (!won || latest.Number != c.current.Number+1) {
		return errOvertaken
	}
	c.current = latest
	return err
}

// begin takes the place of any change that has not switched, and deletes what that has made.
func (c *change) begin(ctx context.Context, state graph.Change) error {
	var earlier graph.Change
	if c.state() != nil {
		earlier = *c.state()
	}
	state.Generation = c.nextGeneration()
	state.Topics, state.Groups = slices.Concat(state.Topics, earlier.Topics), slices.Concat(state.Groups, earlier.Groups)
	if err := c.amend(ctx, c.current.Manifest, &state); err != nil {
		return err
	}
	if err := c.fenceTasks(ctx); err != nil {
		return err
	}
	return discard(ctx, c.Job, &earlier)
}

// giveUp undoes a change that has not switched.
func (c *change) giveUp(ctx context.Context) error {
	if err := c.begin(ctx, graph.Change{Kind: c.state().Kind, Switched: true}); err != nil {
		return err
	}
	return c.finish(ctx)
}

// switchTo takes a manifest whose topics have been filled, and the offsets that go with them.
func (c *change) switchTo(ctx context.Context, m graph.Manifest, offsets cut.Offsets) error {
	state := *c.state()
	if err := c.Control.WritePending(ctx, state.Generation, offsets.Encoded()); err != nil {
		return err
	}
	state.Topics = slices.DeleteFunc(slices.Concat(state.Topics, m.Replaces(c.ID, c.current.Manifest)), func(topic string) bool { return m.IDs[topic] != "" })
	state.Switched = true
	return c.amend(ctx, m, &state)
}

func (c *change) settle(ctx context.Context) error {
	offsets, err := c.Control.Pending(c.state().Generation)
	if err == nil {
		err = c.setOffsets(ctx, offsets)
	}
	if err != nil {
		return err
	}
	return c.Control.ForgetPending(ctx, c.state().Generation)
}

func (c *change) finish(ctx context.Context) error {
	if err := c.settle(ctx); err != nil {
		return err
	}
	if err := discard(ctx, c.Job, c.state()); err != nil {
		return err
	}
	return c.amend(ctx, c.current.Manifest, nil)
}

// finishEarlier finishes a rescale or a restore that was interrupted after its switch, and reports whether there was one.
func (c *change) finishEarlier(ctx context.Context) (found bool, err error) {
	switch {
	case !c.switched():
		return false, nil
	case c.state().Request != nil:
		return true, errors.New("a rebuild of this job was interrupted after its switch; start a node, which finishes it")
	case c.DryRun:
		c.say("a %s was interrupted after its switch, and has only to be finished", c.state().Kind)
		return true, nil
	}
	c.say("finishing a %s that was interrupted", c.state().Kind)
	return true, c.finish(ctx)
}

// discard deletes the topics and the offsets that a change has no more use for. It takes nil.
func discard(ctx context.Context, j *deploy.Job, c *graph.Change) error {
	if c == nil {
		return nil
	}
	for _, group := range c.Groups {
		offsets, err := j.Client.GroupOffsets(ctx, group)
		var ours []record.Partition
		for p, offset := range offsets {
			if deploy.IsOurs(offset) {
				ours = append(ours, p)
			}
		}
		if err := errors.Join(err, j.Client.DeleteOffsets(ctx, group, ours...)); err != nil {
			return err
		}
	}
	return j.Client.DeleteTopics(ctx, c.Topics...)
}
