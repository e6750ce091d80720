package deploy

import (
	"context"
	"errors"
	"slices"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/supervisor"
)

// Check returns the topics that LayOut would create, or the error with which it would refuse. It writes nothing.
func (j *Job) Check(ctx context.Context) (create []string, err error) {
	sources, err := j.Sources(ctx)
	if err != nil {
		return nil, err
	}
	current, err := j.Edition()
	if err != nil {
		return nil, err
	}
	l, err := j.propose(ctx, current, sources, nil)
	if err != nil {
		return nil, err
	}
	if err := j.checkPeers(ctx, l.Manifest, current); err != nil {
		return nil, err
	}
	if err := errors.Join(j.inspect(ctx, l, current), j.describeLogs(ctx, l), j.checkChangelogs(ctx, l)); err != nil {
		return nil, err
	}
	filled, err := j.filledSinks(ctx, l, current)
	if err != nil {
		return nil, err
	}
	j.logShortfalls(current.Manifest)
	j.logFilled(filled)
	if !j.Control.Exists() {
		create = append(create, control.TopicOf(j.ID))
	}
	for _, t := range l.missing() {
		create = append(create, t.Name)
	}
	slices.Sort(create)
	return create, nil
}

func (j *Job) checkPeers(ctx context.Context, m graph.Manifest, current control.Edition) error {
	if len(m.Clashes(current.Manifest))+len(m.Added(current.Manifest)) == 0 && !m.OtherSinks(current.Manifest) {
		return nil
	}
	nodes, err := j.Control.Alive(ctx)
	for i := 0; i < len(nodes) && err == nil; i++ {
		err = refuseBeside(nodes[i], m, current)
	}
	return err
}

func (j *Job) checkChangelogs(ctx context.Context, l *Layout) error {
	var logs []record.Partition
	for _, s := range j.Graph.Stores {
		if topic := l.Changelog(s); s.Logging != graph.LogSource {
			logs = append(logs, kafka.PartitionsOf(topic, l.topics[topic].Partitions)...)
		}
	}
	if len(logs) == 0 || j.SkipLostHistory {
		return nil
	}
	_, err := supervisor.CheckLogs(logs).Run(j.Server(ctx, l))
	return err
}
