package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/step"
)

// layout is a plan, the manifest that it follows, and what Kafka says of its topics.
type layout struct {
	*graph.Plan
	manifest graph.Manifest
	edition  int
	topics   map[string]kafka.TopicInfo
	logs     map[string]step.Log
}

// layOut fits the topology to Kafka and to what the job has stored. It refuses before it writes.
// last is the node's previous layout, if it has had one.
func (r *run) layOut(ctx context.Context, last *layout) (*layout, error) {
	for {
		sources, err := r.awaitSources(ctx)
		if err != nil {
			return nil, err
		}
		current, err := r.awaitTurn(ctx, last)
		if err != nil {
			return nil, err
		}
		l, err := r.propose(ctx, current, sources)
		if err != nil {
			return nil, err
		}
		if err := r.awaitPeers(ctx, l.manifest, current); err != nil {
			return nil, err
		}
		if err := r.inspect(ctx, l, current); err != nil {
			return nil, err
		}
		if inForce, err := r.enact(ctx, l, current); err != nil {
			return nil, err
		} else if inForce {
			r.logForwarding(l.manifest)
			if last == nil && len(r.graph.Kept) > 0 {
				r.config.Logger.Warn("keeping state whatever has changed; leave that out from the next start on", "names", r.graph.Kept)
			}
			return l, errors.Join(r.describeLogs(ctx, l), r.findEnds(ctx, l), r.tidyFolder())
		}
	}
}

// edition returns the manifest in force.
func (r *run) edition() (control.Edition, error) {
	if r.control.Resetting() {
		return control.Edition{}, errors.New("a reset of this job has begun and not ended; if it was interrupted, run it again")
	}
	return r.control.Manifest()
}

func (r *run) findSources(ctx context.Context) (topics map[string]kafka.TopicInfo, missing string, err error) {
	names := r.graph.Sources()
	topics, err = r.client.Topics(ctx, names...)
	if i := slices.IndexFunc(names, func(name string) bool { return topics[name].Partitions == 0 }); err == nil && i >= 0 {
		missing = fmt.Sprintf("source topic %q does not exist%s", names[i], r.client.OrHidden(names[i]))
	}
	return topics, missing, err
}

func (r *run) awaitSources(ctx context.Context) (map[string]kafka.TopicInfo, error) {
	for logged := ""; ; {
		topics, reason, err := r.findSources(ctx)
		if reason == "" {
			r.board.wait("")
			return topics, err
		}
		if r.config.UntilEnd {
			return nil, errors.New(reason)
		}
		if reason != logged {
			r.config.Logger.Warn("waiting: " + reason)
			r.board.wait(reason)
			logged = reason
		}
		if !sleep(ctx, 250*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
}

// propose returns the layout that would follow an edition. It writes nothing.
func (r *run) propose(ctx context.Context, current control.Edition, sources map[string]kafka.TopicInfo) (*layout, error) {
	manifest, facts, err := r.reconcile(ctx, current.Manifest, sources)
	if err != nil {
		return nil, err
	}
	l := &layout{Plan: r.graph.Plan(r.config.ID, manifest, facts), manifest: manifest, edition: current.Number, topics: sources}
	return l, r.identify(ctx, l, current.Manifest)
}

func factsOf(topics map[string]kafka.TopicInfo) graph.Facts {
	facts := graph.Facts{Partitions: map[string]int{}}
	for name, info := range topics {
		facts.Partitions[name] = info.Partitions
	}
	return facts
}

// reconcile makes the manifest. A topic that would be read directly for the first time is sampled first.
func (r *run) reconcile(ctx context.Context, old graph.Manifest, sources map[string]kafka.TopicInfo) (graph.Manifest, graph.Facts, error) {
	facts := factsOf(sources)
	facts.Misplaced = r.misplaced
	_, refused := r.graph.Reconcile(old, facts)
	var err error
	if facts.Empty, err = r.findEmpty(ctx, old, changed(refused)); err != nil {
		return graph.Manifest{}, facts, err
	}
	m, err := r.graph.Reconcile(old, facts)
	if err = cmp.Or(r.graph.RefuseOtherJob(r.config.ID, old, m), err); err != nil {
		return m, facts, err
	}
	for _, stage := range r.graph.Plan(r.config.ID, m, facts).Stages {
		for _, f := range stage.Feeds {
			if _, known := old.Sources[f.Topic]; f.Placed && !known {
				if r.misplaced[f.Topic], err = r.sampleMisplaced(ctx, f, stage.Tasks); err != nil {
					return m, facts, err
				}
			}
		}
	}
	m, err = r.graph.Reconcile(old, facts)
	return m, facts, err
}

// depended lists the topics that the job's data depends on.
func depended(p *graph.Plan, m graph.Manifest) []string {
	names := slices.Collect(maps.Keys(m.Sources))
	for _, t := range p.Topics {
		if t.Internal {
			names = append(names, t.Name)
		}
	}
	return names
}

// identify looks the layout's topics up, and notes their ids in its manifest.
func (r *run) identify(ctx context.Context, l *layout, old graph.Manifest) error {
	var names []string
	for _, t := range l.Topics {
		names = append(names, t.Name)
	}
	if len(names) > 0 {
		found, err := r.client.Topics(ctx, names...)
		if err != nil {
			return err
		}
		maps.Copy(l.topics, found)
	}
	for _, name := range depended(l.Plan, l.manifest) {
		info, exists := l.topics[name]
		if err := l.manifest.Identify(old, name, info.ID, exists); err != nil {
			return err
		}
	}
	return nil
}

// missing lists the topics that have yet to be created.
func (l *layout) missing() []graph.Topic {
	return slices.DeleteFunc(slices.Clone(l.Topics), func(t graph.Topic) bool { return l.topics[t.Name].Partitions > 0 })
}

// enact creates the missing topics and amends the manifest. It reports whether the layout can now be run.
func (r *run) enact(ctx context.Context, l *layout, current control.Edition) (bool, error) {
	old := current.Manifest
	if err := r.createTopics(ctx, l, old); err != nil {
		return false, err
	}
	if err := r.fenceAll(ctx, old.Unfenced); err != nil {
		return false, err
	}
	l.manifest.Retired = l.manifest.RetiredSince(old)
	// A node that was only frozen may still commit under the old stages. They are fenced once it can see the new
	// manifest and before anyone runs that, by whichever node gets there.
	if len(l.manifest.Clashes(old)) > 0 || current.Number > 0 && old.Format == 0 {
		l.manifest.Unfenced = old.Producers()
	}
	if reflect.DeepEqual(l.manifest, old) {
		return true, nil
	}
	l.edition++
	won, err := r.control.Amend(ctx, current, l.manifest)
	return won && l.manifest.Unfenced == nil, err
}

// fenceAll ends the transactions of a manifest's Producers, and keeps them from beginning others.
func (r *run) fenceAll(ctx context.Context, stages map[string]int) error {
	fences, ctx := errgroup.WithContext(ctx)
	fences.SetLimit(16)
	for stage, tasks := range stages {
		for i := range int32(tasks) {
			fences.Go(func() error {
				_, err := changelog.Fence(ctx, r.client, fmt.Sprintf("%s-%s-%d", r.config.ID, stage, i), r.config.ID)
				return err
			})
		}
	}
	return fences.Wait()
}

func (r *run) createTopics(ctx context.Context, l *layout, old graph.Manifest) error {
	creations, creating := errgroup.WithContext(ctx)
	for _, t := range l.missing() {
		creations.Go(func() error { return r.create(creating, l, t) })
	}
	for _, t := range l.Topics {
		if n := l.topics[t.Name].Partitions; t.Grows && n > 0 && n < t.Partitions {
			creations.Go(func() error { return r.client.AddPartitions(creating, t.Name, t.Partitions) })
		}
	}
	if err := creations.Wait(); err != nil {
		return err
	}
	if err := r.identify(ctx, l, old); err != nil {
		return err
	}
	for _, t := range l.Topics {
		l.Partitions[t.Name] = l.topics[t.Name].Partitions
		t.Grows = t.Grows && l.Partitions[t.Name] >= t.Partitions // by now it must have grown
		if err := checkPartitions(t, l.Partitions[t.Name]); err != nil {
			return err
		}
	}
	return nil
}

// describeLogs finds out how long each topic that stores are restored from keeps its tombstones.
func (r *run) describeLogs(ctx context.Context, l *layout) error {
	l.logs = map[string]step.Log{}
	for _, s := range r.graph.Stores {
		topic := l.Changelog(s)
		if l.topics[topic].Partitions == 0 {
			continue
		}
		config, err := r.client.TopicConfig(ctx, topic)
		if err != nil {
			return err
		}
		ms, err := strconv.ParseInt(config["delete.retention.ms"], 10, 64)
		if err != nil {
			ms = (24 * time.Hour).Milliseconds() // Kafka's default
		}
		const century = 100 * 365 * 24 * 3600_000
		l.logs[topic] = step.Log{ID: l.topics[topic].ID, Tombstones: time.Duration(min(max(ms, 1), century)) * time.Millisecond}
		if _, stage := l.StageOf(s.Name); s.Logging == graph.LogSource && stage.Global == nil && config["cleanup.policy"] != "compact" {
			return fmt.Errorf("%s: table %q cannot be restored from topic %q, whose cleanup.policy is %q; make it \"compact\", "+
				"or give the table a changelog", s.Where, s.Name, topic, config["cleanup.policy"])
		}
	}
	return nil
}

func (r *run) logForwarding(m graph.Manifest) {
	for topic, e := range m.Sources {
		if e.Forwarded {
			r.config.Logger.Info("forwarding a topic's records to the tasks that own their keys; to avoid this extra hop, "+
				"write it with Java's partitioner (murmur2) and as many partitions as there are tasks",
				"topic", topic, "partitions", e.Partitions, "tasks", e.Tasks)
		}
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
