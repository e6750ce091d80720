package deploy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/partitions/supervisor"
)

// topicPoll is how often the node looks for topics that have grown or gone.
const topicPoll = 5 * time.Second

// WatchTopics returns once the layout no longer fits Kafka or the manifest, or ctx ends.
func (j *Job) WatchTopics(ctx context.Context, l *Layout) supervisor.Outcome {
	poll := time.NewTicker(topicPoll)
	defer poll.Stop()
	for seen := l.Edition; ; {
		changed, err := j.Control.Changed()
		if err != nil {
			return supervisor.Outcome{Err: err}
		}
		current, err := j.Edition()
		switch {
		case err != nil:
			return supervisor.Outcome{Err: err}
		case current.Number == seen:
		case j.describes(current.Manifest, l):
			return supervisor.Outcome{Replan: "another node has changed the manifest"}
		case l.obstacle(current.Manifest) != "":
			return supervisor.Outcome{Replan: l.obstacle(current.Manifest)}
		default:
			seen = current.Number
			j.Logger.Warn(carryingOn, "added", current.Manifest.Added(l.Manifest), "removed", l.Manifest.Added(current.Manifest))
			j.Registry.Wait(carryingOn)
			j.Member.Send(membership.LaidOut{Edition: l.Edition, Stages: membership.StagesOf(l.Plan), Run: j.Ends, Superseded: true})
		}
		select {
		case <-ctx.Done():
			return supervisor.Outcome{}
		case <-changed:
		case <-poll.C:
			for topic := range j.Refusals.Limits() { // someone may have raised them
				j.readLimits(ctx, topic)
			}
			topics, err := j.Client.Topics(ctx, slices.Collect(maps.Keys(l.topics))...)
			if err != nil {
				return supervisor.Outcome{Err: err}
			}
			for name, was := range l.topics {
				if is := topics[name]; is != was {
					return supervisor.Outcome{Replan: fmt.Sprintf("topic %q has changed, from %d partitions to %d", name, was.Partitions, is.Partitions)}
				}
			}
		}
	}
}

// WatchMembership returns once the node is no member any more, or ctx ends.
func (j *Job) WatchMembership(ctx context.Context, _ *Layout) supervisor.Outcome {
	select {
	case <-j.Member.Ended():
	case <-ctx.Done():
	}
	return supervisor.Outcome{Err: errNoMember}
}
