package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/levada-streams/levada/actors/internal/backup"
	"github.com/levada-streams/levada/actors/internal/deploy"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/cut"
)

var errRestoring = errors.New("a restore of this job was interrupted; run it again, or reset the job")

// Restore is actors.App.Restore.
func (o *Operator) Restore(ctx context.Context, path string) error {
	path = o.backupIn(path)
	b, err := backup.Open(path)
	if err != nil {
		return err
	}
	defer b.Close()
	if b.App != o.ID {
		return fmt.Errorf("%s is a backup of the job %q, and this is %q", path, b.App, o.ID)
	}
	current, err := o.Control.Manifest()
	if err != nil {
		return err
	}
	sources, err := o.locate(ctx, b)
	if err != nil {
		return fmt.Errorf("%s does not fit the input: %w", path, err)
	}
	if len(current.Manifest.Sources) > 0 {
		return o.restoreAgain(ctx, b, current.Manifest, sources)
	}
	if _, err := o.planRestore(ctx, b, current); err != nil {
		return fmt.Errorf("%s cannot be restored; the job has to be as it was when that was taken: %w", path, err)
	}
	o.say("to restore from %s, taken at %s: %d records, with the state of %s", path, b.Taken.Format(time.RFC3339), b.Records,
		listOr(slices.Sorted(maps.Keys(b.Manifest.Stores)), "no store"))
	if o.DryRun {
		return nil
	}
	o.Control.Close()
	log, err := control.Open(ctx, o.Client, o.ID, o.TopicSettings)
	if err != nil {
		return err
	}
	defer log.Close()
	o.Control = log
	return o.alone(ctx, graph.Restore, func(ctx context.Context) error { return o.restore(ctx, b, sources) })
}

// restoreAgain succeeds if the job has this very backup and has not run since, as when a restore was interrupted after its switch.
func (o *Operator) restoreAgain(ctx context.Context, b *backup.Backup, m graph.Manifest, sources cut.Offsets) error {
	refusal := errors.New("the job has state on these brokers, which a restore does not replace; reset it first")
	if m.Restored != b.Sum {
		return refusal
	}
	return o.alone(ctx, graph.Restore, func(ctx context.Context) error {
		c, err := o.open(ctx)
		if err != nil {
			return err
		}
		if found, err := c.finishEarlier(ctx); found || err != nil {
			return err
		}
		now, err := offsetsOf(ctx, o.Job, slices.Collect(maps.Keys(m.Sources))...)
		if err != nil {
			return err
		}
		if !maps.EqualFunc(now, sources, func(a, b cut.Offset) bool { return a.Next == b.Next }) {
			return refusal
		}
		o.say("nothing to do: this backup has been restored, and the job has read nothing since")
		return nil
	})
}

// planRestore also refuses a job that has no place for some of the backup.
func (o *Operator) planRestore(ctx context.Context, b *backup.Backup, current control.Edition) (*deploy.Layout, error) {
	l, err := o.Prepare(ctx, current, b.Manifest.Renewed(current.Number+1), nil)
	if err != nil {
		return nil, err
	}
	if gone := b.Manifest.Added(l.Manifest); len(gone) > 0 {
		return nil, fmt.Errorf("it has %s", strings.Join(gone, ", "))
	}
	return l, nil
}

// locate returns where the job goes on in its sources, which may be mirrors.
func (o *Operator) locate(ctx context.Context, b *backup.Backup) (cut.Offsets, error) {
	topics, err := o.Sources(ctx)
	if err != nil {
		return nil, err
	}
	offsets := cut.Offsets{}
	for _, in := range b.Inputs {
		info, read := topics[in.Name]
		if in.Anchor == nil || !read {
			continue
		}
		p, offset := record.Partition{Topic: in.Name, Index: in.Partition}, in.Offset
		if int(p.Index) >= info.Partitions {
			return nil, fmt.Errorf("topic %q has %d partitions, but the job has read %d", p.Topic, info.Partitions, b.Manifest.Sources[p.Topic].Partitions)
		}
		source, err := o.source(ctx, p)
		if err == nil && graph.IDText(info.ID) != in.Anchor.TopicID {
			o.report("finding the cut in the mirror of %v", p)
			offset.Next, err = source.Find(ctx, in.Anchor, b.Taken)
			offset.Shift, offset.Began = offset.Shift+in.Offset.Next-offset.Next, new(int64(-1))
		}
		if err != nil {
			return nil, err
		}
		if offset.Next < source.Span.Start && !o.skipsLost(p.Topic) {
			return nil, fmt.Errorf("offsets %d to %d of %v, which follow the cut, have been deleted; "+
				"to go on without them, set SkipLost (skip_lost) on the source", offset.Next, source.Span.Start-1, p)
		}
		offset.Run = 0
		offsets[p] = offset
	}
	return offsets, nil
}

func (o *Operator) skipsLost(topic string) bool {
	return slices.ContainsFunc(o.Graph.Nodes, func(n *graph.Node) bool { return n.Input != nil && n.Input.Topic == topic && n.Input.SkipLost })
}

func (o *Operator) restore(ctx context.Context, b *backup.Backup, offsets cut.Offsets) error {
	c, err := o.open(ctx)
	if err != nil {
		return err
	} else if len(c.current.Manifest.Sources) > 0 {
		return errOvertaken
	}
	if err := c.skipTakenGenerations(ctx, graph.Restore); err != nil {
		return err
	}
	l, err := o.planRestore(ctx, b, c.current)
	if err != nil {
		return err
	}
	if err := c.begin(ctx, graph.Change{Kind: graph.Restore, Topics: l.Manifest.TopicsOf(o.ID, c.nextGeneration())}); err != nil {
		return err
	}
	if err := o.Create(ctx, l); err != nil {
		return err
	}
	prefix := graph.GenerationID(o.ID, c.state().Generation) + "-"
	err = c.fill(ctx, func(write cut.Write) error {
		return b.Each(func(role string, partition int32, r *record.Record) error {
			if c.written%1024 == 0 {
				o.report("restoring: %d%%", 100*c.written/b.Records)
			}
			return write(record.Partition{Topic: prefix + role, Index: partition}, r)
		})
	})
	if err != nil {
		return err
	}
	for _, in := range b.Inputs {
		if in.Anchor == nil {
			offsets[record.Partition{Topic: prefix + in.Name, Index: in.Partition}] = in.Offset
		}
	}
	l.Manifest.Restored = b.Sum
	if err := c.switchTo(ctx, l.Manifest, offsets); err != nil {
		return err
	}
	if err := c.finish(ctx); err != nil {
		return err
	}
	o.say("restored; the job goes on from the cut")
	return nil
}
