package actors

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/partitions"
)

const (
	// topicPoll is how often the node looks for topics that have grown or gone.
	topicPoll = 5 * time.Second
	endPoll   = 20 * time.Millisecond
	// sharedPolls is how many of those pass between two looks at a run that several nodes share.
	sharedPolls = 10
)

// watchTopics returns once the layout no longer fits Kafka or the manifest, or ctx ends.
func (r *run) watchTopics(ctx context.Context, l *layout) outcome {
	poll := time.NewTicker(topicPoll)
	defer poll.Stop()
	for seen := l.edition; ; {
		changed, err := r.control.Changed()
		if err != nil {
			return outcome{err: err}
		}
		current, err := r.edition()
		switch {
		case err != nil:
			return outcome{err: err}
		case current.Number == seen:
		case r.describes(current.Manifest, l):
			return outcome{replan: "another node has changed the manifest"}
		case l.obstacle(current.Manifest) != "":
			return outcome{replan: l.obstacle(current.Manifest)}
		default:
			seen = current.Number
			r.config.Logger.Warn(carryingOn, "added", current.Manifest.Added(l.manifest), "removed", l.manifest.Added(current.Manifest))
			r.board.wait(carryingOn)
			r.member.Send(membership.LaidOut{Edition: l.edition, Stages: membership.StagesOf(l.Plan), Run: r.ends, Superseded: true})
		}
		select {
		case <-ctx.Done():
			return outcome{}
		case <-changed:
		case <-poll.C:
			for topic := range r.refusals.Limits() { // someone may have raised them
				r.readLimits(ctx, topic)
			}
			topics, err := r.client.Topics(ctx, slices.Collect(maps.Keys(l.topics))...)
			if err != nil {
				return outcome{err: err}
			}
			for name, was := range l.topics {
				if is := topics[name]; is != was {
					return outcome{replan: fmt.Sprintf("topic %q has changed, from %d partitions to %d", name, was.Partitions, is.Partitions)}
				}
			}
		}
	}
}

// findEnds fixes the end of a run, once.
func (r *run) findEnds(ctx context.Context, l *layout) error {
	if !r.config.UntilEnd || r.ends != nil {
		return nil
	}
	sources, _ := l.inputs()
	ends, err := r.highWatermarks(ctx, sources)
	r.ends = &step.Run{Ends: ends, EndTime: r.config.CloseWindows}
	return err
}

// inputs lists the partitions that the job's tasks commit offsets on: of users' topics, and of repartition and redrive topics.
func (l *layout) inputs() (sources, channels []record.Partition) {
	for _, stage := range l.Stages {
		for _, f := range stage.Feeds {
			if partitions := kafka.PartitionsOf(f.Topic, l.Partitions[f.Topic]); f.Channel != nil {
				channels = append(channels, partitions...)
			} else if stage.Global == nil {
				sources = append(sources, partitions...)
			}
		}
		for _, f := range stage.Redrives {
			channels = append(channels, kafka.PartitionsOf(f.Topic, l.Partitions[f.Topic])...)
		}
	}
	return sources, channels
}

func (r *run) highWatermarks(ctx context.Context, partitions []record.Partition) (map[record.Partition]int64, error) {
	ends := map[record.Partition]int64{}
	if len(partitions) == 0 {
		return ends, nil
	}
	spans, err := r.client.Spans(ctx, partitions...)
	for p, span := range spans {
		ends[p] = span.End
	}
	return ends, err
}

// awaitEnd returns once a run has reached its end, or ctx ends.
func (r *run) awaitEnd(ctx context.Context, l *layout) outcome {
	sources, channels := l.inputs()
	shared := false
	for polls := 0; sleep(ctx, endPoll); polls++ {
		view := r.member.View()
		shared = shared || len(view.Peers) > 1
		// In a cluster this node's tasks say little: it may have none, or be restoring those of a node that has finished.
		if view.Run == nil || shared && polls%sharedPolls != 0 || !shared && !r.board.drained() {
			continue
		}
		offsets, err := r.client.Committed(ctx, r.config.ID, slices.Concat(sources, channels)...)
		if err != nil {
			return outcome{err: err}
		}
		// Read after the offsets: whatever those commits wrote is then below these marks.
		ends, err := r.highWatermarks(ctx, channels)
		if err != nil {
			return outcome{err: err}
		}
		for _, p := range sources {
			ends[p] = view.Run.Ends[p]
		}
		if partitions.Reached(l.Plan, view.Run, offsets, ends) {
			if r.reachedEnd.Store(true); r.config.AtEnd != nil {
				r.config.AtEnd(ctx)
			}
			r.member.Send(membership.Leave{}) // so that a node which starts now begins a new run
			break
		}
	}
	return outcome{}
}
