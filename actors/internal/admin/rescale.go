package admin

import (
	"context"
	"errors"
	"strings"

	"github.com/levada-streams/levada/actors/internal/deploy"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/partitions/cut"
)

// Rescale is actors.App.Rescale.
func (o *Operator) Rescale(ctx context.Context) error {
	if err := o.refuseNew(); err != nil {
		return err
	}
	return o.alone(ctx, graph.Rescale, func(ctx context.Context) error {
		c, err := o.open(ctx)
		if err != nil {
			return err
		}
		if found, err := c.finishEarlier(ctx); err != nil || found && o.DryRun {
			return err
		}
		if c.state() != nil && c.state().Kind == graph.Restore {
			return errRestoring
		}
		return c.rescale(ctx)
	})
}

func (c *change) rescale(ctx context.Context) error {
	if err := c.skipTakenGenerations(ctx, graph.Rescale); err != nil {
		return err
	}
	generation := c.nextGeneration()
	was, next, err := c.planRescale(ctx, generation)
	if err != nil {
		return err
	}
	if !c.sayRescale(was, next) || c.DryRun {
		return nil
	}
	if err := c.begin(ctx, graph.Change{Kind: graph.Rescale, Topics: next.Manifest.TopicsOf(c.ID, generation)}); err != nil {
		return err
	}
	if err := c.moveState(ctx, generation); err != nil {
		if ctx.Err() == nil && !c.switched() {
			_ = c.giveUp(ctx) // or else the next node to start does
		}
		return err
	}
	if err := c.finish(ctx); err != nil {
		return err
	}
	c.say("rescaled: %d records were moved", c.written)
	return nil
}

// planRescale returns the layouts before and after.
func (c *change) planRescale(ctx context.Context, generation int) (was, next *deploy.Layout, err error) {
	was, facts, err := c.Stored(ctx, c.current)
	if err != nil {
		return nil, nil, err
	}
	facts.Empty = map[string]bool{}
	for source := range was.Manifest.Sources {
		role := graph.ForwardRole(source)
		if facts.Empty[role], err = c.Drained(ctx, source, was.Topic(role)); err != nil {
			return nil, nil, err
		}
	}
	next, err = c.Prepare(ctx, c.current, c.Graph.Rescaled(was.Manifest, facts, generation), nil)
	return was, next, errors.Join(err, c.refuseRedrives(ctx, was))
}

// sayRescale reports whether there is anything to do.
func (c *change) sayRescale(was, next *deploy.Layout) (needed bool) {
	for _, is := range next.Stages {
		old := was.Stage(is.Name)
		if old == nil || old.Era == is.Era {
			continue
		}
		var parts []string
		for _, s := range is.Stores {
			if !s.Scratch {
				parts = append(parts, s.Name)
			}
		}
		if needed = true; parts == nil {
			parts = []string{is.Name}
		}
		c.say("to move from %d tasks to %d: %s", old.Tasks, is.Tasks, strings.Join(parts, ", "))
		for _, f := range is.Feeds {
			if source := f.Node.Input.Topic; source != "" && f.Channel != nil {
				c.say("the records of %s, which has %d partitions, will be forwarded to those tasks", source, next.Partitions[source])
			}
		}
	}
	if !needed {
		c.say("nothing to move: the job's state has the tasks that it asks for")
	}
	return needed
}

// moveState plans again, since only now can no task commit.
func (c *change) moveState(ctx context.Context, generation int) error {
	was, next, err := c.planRescale(ctx, generation)
	if err == nil {
		err = c.Create(ctx, next)
	}
	if err != nil {
		return err
	}
	old, err := c.cutOf(ctx, was)
	if err != nil {
		return err
	}
	if err := c.startDirectReads(ctx, next, old.Offsets); err != nil {
		return err
	}
	var offsets cut.Offsets
	err = c.fill(ctx, func(write cut.Write) (err error) {
		offsets, err = old.MoveTo(next.Plan, write)
		return err
	})
	if err != nil {
		return err
	}
	return c.switchTo(ctx, next.Manifest, offsets)
}

// startDirectReads gives an offset to each partition that is new to a task which will read it directly, and keep its times there.
func (c *change) startDirectReads(ctx context.Context, next *deploy.Layout, offsets cut.Offsets) error {
	for source, e := range next.Manifest.Sources {
		if e.Forwarded || e.Partitions == c.current.Manifest.Sources[source].Partitions || e.Tasks == 0 {
			continue
		}
		spans, err := spansOf(ctx, c.Client, source)
		if err != nil {
			return err
		}
		for p, span := range spans {
			if _, begun := offsets[p]; !begun {
				offsets[p] = cut.Offset{Next: span.Start}
			}
		}
	}
	return nil
}
