package deploy

import (
	"context"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/partitions"
	"github.com/levada-streams/levada/partitions/supervisor"
)

const (
	endPoll = 20 * time.Millisecond
	// sharedPolls is how many of those pass between two looks at a run that several nodes share.
	sharedPolls = 10
)

// findEnds fixes the end of a run, once.
func (j *Job) findEnds(ctx context.Context, l *Layout) error {
	if !j.UntilEnd || j.Ends != nil {
		return nil
	}
	sources, _ := l.inputs()
	ends, err := j.highWatermarks(ctx, sources)
	j.Ends = &step.Run{Ends: ends, EndTime: j.CloseWindows}
	return err
}

// inputs lists the partitions that the job's tasks commit offsets on: of users' topics, and of repartition and redrive topics.
func (l *Layout) inputs() (sources, channels []record.Partition) {
	for _, stage := range l.Stages {
		for _, f := range stage.Feeds {
			if partitions := kafka.PartitionsOf(f.Topic, l.Partitions[f.Topic]); f.Channel != nil {
				channels = append(channels, partitions...)
			} else if stage.Global == nil {
				sources = append(sources, partitions...)
			}
		}
		for _, f := range stage.Redrives {
			channels = append(channels, kafka.PartitionsOf(f.Topic, min(l.Partitions[f.Topic], stage.Tasks))...)
		}
	}
	return sources, channels
}

func (j *Job) highWatermarks(ctx context.Context, partitions []record.Partition) (map[record.Partition]int64, error) {
	ends := map[record.Partition]int64{}
	if len(partitions) == 0 {
		return ends, nil
	}
	spans, err := j.Client.Spans(ctx, partitions...)
	for p, span := range spans {
		ends[p] = span.End
	}
	return ends, err
}

// AwaitEnd returns once a run has reached its end, or ctx ends.
func (j *Job) AwaitEnd(ctx context.Context, l *Layout) supervisor.Outcome {
	sources, channels := l.inputs()
	shared := false
	for polls := 0; sleep(ctx, endPoll); polls++ {
		view := j.Member.View()
		shared = shared || len(view.Peers) > 1
		// In a cluster this node's tasks say little: it may have none, or be restoring those of a node that has finished.
		if view.Run == nil || shared && polls%sharedPolls != 0 || !shared && !j.Registry.Drained() {
			continue
		}
		offsets, err := j.Client.Committed(ctx, j.ID, slices.Concat(sources, channels)...)
		if err != nil {
			return supervisor.Outcome{Err: err}
		}
		// Read after the offsets: whatever those commits wrote is then below these marks.
		ends, err := j.highWatermarks(ctx, channels)
		if err != nil {
			return supervisor.Outcome{Err: err}
		}
		for _, p := range sources {
			ends[p] = view.Run.Ends[p]
		}
		if partitions.Reached(l.Plan, view.Run, offsets, ends) {
			if j.reachedEnd.Store(true); j.AtEnd != nil {
				j.AtEnd(ctx)
			}
			j.Member.Send(membership.Leave{}) // so that a node which starts now begins a new run
			break
		}
	}
	return supervisor.Outcome{}
}
