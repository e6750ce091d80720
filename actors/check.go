package actors

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// Check returns the topics that Run would create, or the error with which it would refuse the job's stored state, or to
// join the nodes that run now. It writes nothing, to Kafka or to disk. A missing source topic is an error.
//
// Unlike Run it gives up on an outage: after 30 seconds, or 10 if every connection fails from the start.
func (a *App) Check(ctx context.Context) (create []string, err error) {
	r, leave, err := a.visit(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	sources, missing, err := r.findSources(ctx)
	if err != nil {
		return nil, err
	} else if missing != "" {
		return nil, errors.New(missing)
	}
	current, err := r.edition()
	if err != nil {
		return nil, err
	}
	l, err := r.propose(ctx, current, sources)
	if err != nil {
		return nil, err
	}
	if err := r.checkPeers(ctx, l.manifest, current); err != nil {
		return nil, err
	}
	if err := errors.Join(r.inspect(ctx, l, current), r.describeLogs(ctx, l), r.checkChangelogs(ctx, l)); err != nil {
		return nil, err
	}
	if !r.control.Exists() {
		create = append(create, control.TopicOf(a.config.ID))
	}
	for _, t := range l.missing() {
		create = append(create, t.Name)
	}
	slices.Sort(create)
	return create, nil
}

// visit connects to the job and reads its control topic, without becoming a node or writing anything.
func (a *App) visit(ctx context.Context) (r *run, leave func(), err error) {
	r = &run{App: a, dir: filepath.Join(a.config.Dir, a.config.ID), misplaced: map[string]bool{}}
	config := a.kafkaConfig()
	config.Impatient = true
	if r.client, err = kafka.New(config); err != nil {
		return nil, nil, err
	}
	if r.control, err = control.Find(ctx, r.client, a.config.ID); err != nil {
		r.client.Close()
		return nil, nil, err
	}
	return r, func() {
		r.control.Close()
		r.client.Close()
	}, nil
}

func (r *run) checkPeers(ctx context.Context, m graph.Manifest, current control.Edition) error {
	if len(m.Clashes(current.Manifest))+len(m.Added(current.Manifest)) == 0 && !m.OtherSinks(current.Manifest) {
		return nil
	}
	nodes, err := r.control.Alive(ctx)
	for i := 0; i < len(nodes) && err == nil; i++ {
		err = refuseBeside(nodes[i], m, current)
	}
	return err
}

func (r *run) checkChangelogs(ctx context.Context, l *layout) error {
	var logs []record.Partition
	for _, s := range r.graph.Stores {
		if topic := l.Changelog(s); s.Logging != graph.LogSource {
			logs = append(logs, kafka.PartitionsOf(topic, l.topics[topic].Partitions)...)
		}
	}
	if len(logs) == 0 || r.config.SkipLostHistory {
		return nil
	}
	spans, err := r.client.Spans(ctx, logs...)
	for i := 0; i < len(logs) && err == nil; i++ {
		if start := spans[logs[i]].Start; start > 0 {
			err = r.refuseCut(ctx, l, logs[i], start)
		}
	}
	return err
}
