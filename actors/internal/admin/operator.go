package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/levada-streams/levada/actors/internal/deploy"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/cut"
)

// progressEvery is how often long work says how far it has got.
const progressEvery = 2 * time.Second

// Options say how to rescale, back up or restore a job.
type Options struct {
	// DryRun only checks, and says what would be done.
	DryRun bool
	// Progress is told in sentences what is going to be done, and then how far that has got. Nil means the job's logger.
	Progress func(line string)
}

// Operator works on a job that no node runs.
type Operator struct {
	*deploy.Job
	Options
	// Memory is the budget, in bytes.
	Memory int64
	// SoleWriter lets a rebuild take every row in a sink for the job's own.
	SoleWriter bool

	reported time.Time
}

func (o *Operator) say(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	if o.reported = time.Now(); o.Progress != nil {
		o.Progress(line)
	} else {
		o.Logger.Info(line)
	}
}

// report is say for what is worth hearing only now and then.
func (o *Operator) report(format string, args ...any) {
	if time.Since(o.reported) >= progressEvery {
		o.say(format, args...)
	}
}

// alone calls do once no node and no other operator is alive. A dry run goes ahead regardless, and writes nothing.
func (o *Operator) alone(ctx context.Context, work string, do func(context.Context) error) error {
	switch {
	case o.Control.Resetting():
		return deploy.ErrResetting
	case o.DryRun:
		return do(ctx)
	}
	return o.Control.Operate(ctx, work, func(ctx context.Context) error {
		if err := refuseNodes(ctx, o.Job, work); err != nil {
			return err
		}
		return do(ctx)
	})
}

var errRunning = errors.New("is running the job")

func refuseNodes(ctx context.Context, j *deploy.Job, work string) error {
	nodes, err := j.Control.Alive(ctx)
	if len(nodes) > 0 {
		return fmt.Errorf("node %s %w; stop every node before a %s", nodes[0].Node, errRunning, work)
	}
	return err
}

func (o *Operator) refuseNew() error {
	if current, err := o.Control.Manifest(); err != nil || current.Number > 0 {
		return err
	}
	return fmt.Errorf("the job %q has stored nothing on these brokers", o.ID)
}

func (o *Operator) scratchRoom() (cut.Room, error) {
	return cut.Room{Dir: o.Dir, Memory: o.Memory}, os.MkdirAll(o.Dir, 0o700)
}

// partitionsOf lists those of the topics that exist.
func partitionsOf(ctx context.Context, c *kafka.Client, topics ...string) (all []record.Partition, _ error) {
	if len(topics) == 0 {
		return nil, nil
	}
	found, err := c.Topics(ctx, topics...)
	for _, name := range slices.Sorted(maps.Keys(found)) {
		all = append(all, kafka.PartitionsOf(name, found[name].Partitions)...)
	}
	return all, err
}

func spansOf(ctx context.Context, c *kafka.Client, topics ...string) (map[record.Partition]record.Span, error) {
	all, err := partitionsOf(ctx, c, topics...)
	if len(all) == 0 || err != nil {
		return nil, err
	}
	return c.Spans(ctx, all...)
}

// offsetsOf returns where a job would go on in some topics, once no open transaction can change that.
func offsetsOf(ctx context.Context, j *deploy.Job, topics ...string) (cut.Offsets, error) {
	all, err := partitionsOf(ctx, j.Client, topics...)
	if err != nil {
		return nil, err
	}
	offsets, err := j.Client.Committed(ctx, j.ID, all...)
	marks, unread := j.Control.Marks(all)
	if err := cmp.Or(err, unread); err != nil {
		return nil, err
	}
	for p, mark := range marks {
		switch _, committed := offsets[p]; {
		case committed:
		case mark.Closed != nil:
			offsets[p] = *mark.Closed
		default:
			return nil, fmt.Errorf("the job has read %v before, but Kafka no longer has its offset there and it did not close cleanly; "+
				"set the offset of group %q with Kafka's consumer-group tool", p, j.ID)
		}
	}
	return cut.ParseOffsets(offsets)
}

// inputsOf lists the topics on which a layout's tasks commit offsets, but for those that bring dead letters back.
func inputsOf(l *deploy.Layout) (topics []string) {
	for _, stage := range l.Stages {
		for _, f := range stage.Feeds {
			if stage.Global == nil {
				topics = append(topics, f.Topic)
			}
		}
	}
	return topics
}

// cutOf returns all that is stored in a layout.
func (o *Operator) cutOf(ctx context.Context, l *deploy.Layout) (c *cut.Cut, err error) {
	c = &cut.Cut{Plan: l.Plan, Now: time.Now().UnixMilli()}
	if c.Offsets, err = offsetsOf(ctx, o.Job, inputsOf(l)...); err != nil {
		return nil, err
	}
	spans, err := spansOf(ctx, o.Client, ownTopics(l)...)
	if err != nil {
		return nil, err
	}
	c.Read = func(p record.Partition, from int64, visit func(*record.Record) error) error {
		span := spans[p]
		if from >= 0 && from < span.Start && !o.SkipLostHistory {
			return fmt.Errorf("offsets %d to %d of %v were deleted before the job read them", from, span.Start-1, p)
		}
		return o.read(ctx, p, max(from, span.Start), span.End, visit)
	}
	c.Room, err = o.scratchRoom()
	return c, err
}

// read is kafka.Client.Read, with reports.
func (o *Operator) read(ctx context.Context, p record.Partition, from, to int64, visit func(*record.Record) error) error {
	count := 0
	return o.Client.Read(ctx, p, from, to, func(r *record.Record) error {
		if count++; count%1024 == 1 {
			o.report("reading %v: %d%%", p, 100*(r.Offset-from)/(to-from))
		}
		return visit(r)
	})
}

func ownTopics(l *deploy.Layout) (names []string) {
	for _, t := range l.Topics {
		if t.Internal {
			names = append(names, t.Name)
		}
	}
	return names
}

// refuseRedrives refuses to go on while dead letters are on their way back.
func (o *Operator) refuseRedrives(ctx context.Context, l *deploy.Layout) error {
	drained, err := o.Drained(ctx, l.Manifest.RedriveTopics()...)
	if !drained && err == nil {
		err = errors.New("dead letters have been fed back and not yet processed; first run the job to the end (--until-end, UntilEnd)")
	}
	return err
}
