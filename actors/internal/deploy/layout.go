package deploy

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

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// LayOut fits the topology to Kafka and to what the job has stored. It refuses before it writes.
// last is the node's previous layout, if it has had one.
func (j *Job) LayOut(ctx context.Context, last *Layout) (*Layout, error) {
	for {
		sources, err := j.awaitSources(ctx)
		if err != nil {
			return nil, err
		}
		current, err := j.awaitTurn(ctx, last)
		if err != nil {
			return nil, err
		}
		l, err := j.propose(ctx, current, sources, nil)
		if err != nil {
			return nil, err
		}
		if err := j.awaitPeers(ctx, l, current); err != nil {
			return nil, err
		}
		if err := j.inspect(ctx, l, current); err != nil {
			return nil, err
		}
		filled, err := j.filledSinks(ctx, l, current) // once the manifest is in force, a peer may write them
		if err != nil {
			return nil, err
		}
		if inForce, err := j.enact(ctx, l, current); err != nil {
			return nil, err
		} else if inForce {
			j.logForwarding(l.Manifest)
			j.logShortfalls(current.Manifest)
			j.logFilled(filled)
			if last == nil && j.Refill == nil && len(j.Graph.Kept) > 0 {
				j.Logger.Warn("keeping state whatever has changed; leave that out from the next start on", "names", j.Graph.Kept)
			}
			return l, errors.Join(j.describeLogs(ctx, l), j.findEnds(ctx, l), j.tidyFolder(l), j.noteRun(ctx, l.Edition))
		}
	}
}

// ErrResetting refuses to do anything else with a job in the middle of a reset.
var ErrResetting = errors.New("a reset of this job has begun and not ended; if it was interrupted, run it again")

// Edition returns the manifest in force, unless that is in the middle of a change.
func (j *Job) Edition() (control.Edition, error) {
	if j.Control.Resetting() {
		return control.Edition{}, ErrResetting
	}
	current, err := j.Control.Manifest()
	return current, cmp.Or(err, j.refuseDuring(current.Manifest.Change))
}

func (j *Job) findSources(ctx context.Context) (topics map[string]kafka.TopicInfo, missing string, err error) {
	names := j.Graph.Sources()
	topics, err = j.Client.Topics(ctx, names...)
	if i := slices.IndexFunc(names, func(name string) bool { return topics[name].Partitions == 0 }); err == nil && i >= 0 {
		missing = fmt.Sprintf("source topic %q does not exist%s", names[i], j.Client.OrHidden(names[i]))
	}
	return topics, missing, err
}

func (j *Job) awaitSources(ctx context.Context) (map[string]kafka.TopicInfo, error) {
	for logged := ""; ; {
		topics, reason, err := j.findSources(ctx)
		if reason == "" {
			j.Registry.Wait("")
			return topics, err
		}
		if j.UntilEnd {
			return nil, errors.New(reason)
		}
		if reason != logged {
			j.Logger.Warn("waiting: " + reason)
			j.Registry.Wait(reason)
			logged = reason
		}
		if !sleep(ctx, 250*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
}

// propose returns the layout that would follow an edition. It writes nothing.
func (j *Job) propose(ctx context.Context, current control.Edition, sources map[string]kafka.TopicInfo, anew *graph.Extent) (*Layout, error) {
	facts := j.factsOf(sources)
	facts.Anew = anew
	manifest, facts, err := j.reconcile(ctx, current.Manifest, facts)
	if err := cmp.Or(j.refuseOutdated(current.Manifest, anew), err); err != nil {
		return nil, err
	}
	if j.Rebuilt != nil && current.Number == 0 {
		manifest = manifest.WithDone(*j.Rebuilt)
	}
	l := &Layout{Layout: step.Layout{Plan: j.Graph.Plan(j.ID, manifest, facts), Manifest: manifest, Edition: current.Number}, topics: sources}
	return l, j.identify(ctx, l, current.Manifest)
}

func (j *Job) factsOf(topics map[string]kafka.TopicInfo) graph.Facts {
	facts := graph.Facts{Partitions: map[string]int{}, Refill: j.Refill}
	for name, info := range topics {
		facts.Partitions[name] = info.Partitions
	}
	return facts
}

// reconcile makes the manifest. A topic that would be read directly for the first time is sampled first.
func (j *Job) reconcile(ctx context.Context, old graph.Manifest, facts graph.Facts) (graph.Manifest, graph.Facts, error) {
	facts.Misplaced = map[string]bool{}
	maps.Copy(facts.Misplaced, j.misplaced)
	_, refused := j.Graph.Reconcile(old, facts)
	var err error
	if facts.Empty, err = j.findEmpty(ctx, old, changed(refused)); err != nil {
		return graph.Manifest{}, facts, err
	}
	m, err := j.Graph.Reconcile(old, facts)
	if err = cmp.Or(j.Graph.RefuseOtherJob(j.ID, old, m), err); err != nil {
		return m, facts, err
	}
	for _, stage := range j.Graph.Plan(j.ID, m, facts).Stages {
		for _, f := range stage.Feeds {
			if _, known := old.Sources[f.Topic]; f.Placed && !known {
				if facts.Misplaced[f.Topic], err = j.sampleMisplaced(ctx, f, stage.Tasks); err != nil {
					return m, facts, err
				}
			}
		}
	}
	m, err = j.Graph.Reconcile(old, facts)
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

// identify looks the layout's topics up, and puts their ids in its manifest.
func (j *Job) identify(ctx context.Context, l *Layout, old graph.Manifest) error {
	var names []string
	for _, t := range l.Topics {
		names = append(names, t.Name)
	}
	if len(names) > 0 {
		found, err := j.Client.Topics(ctx, names...)
		if err != nil {
			return err
		}
		maps.Copy(l.topics, found)
	}
	for _, name := range depended(l.Plan, l.Manifest) {
		info, exists := l.topics[name]
		if err := l.Manifest.Identify(old, name, info.ID, exists); err != nil {
			return err
		}
	}
	return nil
}

// missing lists the topics that have yet to be created.
func (l *Layout) missing() []graph.Topic {
	return slices.DeleteFunc(slices.Clone(l.Topics), func(t graph.Topic) bool { return l.topics[t.Name].Partitions > 0 })
}

// enact creates the missing topics and amends the manifest. It reports whether the layout can now be run.
func (j *Job) enact(ctx context.Context, l *Layout, current control.Edition) (bool, error) {
	old := current.Manifest
	if err := j.createTopics(ctx, l, old); err != nil {
		return false, err
	}
	if err := j.FenceAll(ctx, old.Unfenced); err != nil {
		return false, err
	}
	l.Manifest.Retired = l.Manifest.RetiredSince(old)
	// A node that was only frozen may still commit under the old stages. They are fenced once it can see the new
	// manifest and before anyone runs that, by whichever node gets there.
	if len(l.Manifest.Clashes(old)) > 0 || current.Number > 0 && old.Format == 0 {
		l.Manifest.Unfenced = old.Producers()
	}
	if reflect.DeepEqual(l.Manifest, old) {
		return true, nil
	}
	l.Edition++
	won, err := j.Control.Amend(ctx, current, l.Manifest)
	return won && l.Manifest.Unfenced == nil, err
}

func (j *Job) createTopics(ctx context.Context, l *Layout, old graph.Manifest) error {
	creations, creating := errgroup.WithContext(ctx)
	for _, t := range l.missing() {
		creations.Go(func() error { return j.create(creating, l, t) })
	}
	for _, t := range l.Topics {
		if n := l.topics[t.Name].Partitions; t.Grows && n > 0 && n < t.Partitions {
			creations.Go(func() error { return j.Client.AddPartitions(creating, t.Name, t.Partitions) })
		}
	}
	if err := creations.Wait(); err != nil {
		return err
	}
	if err := j.identify(ctx, l, old); err != nil {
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
func (j *Job) describeLogs(ctx context.Context, l *Layout) error {
	l.Logs = map[string]step.Log{}
	for _, s := range j.Graph.Stores {
		topic := l.Changelog(s)
		if l.topics[topic].Partitions == 0 {
			continue
		}
		config, err := j.Client.TopicConfig(ctx, topic)
		if err != nil {
			return err
		}
		ms, err := strconv.ParseInt(config["delete.retention.ms"], 10, 64)
		if err != nil {
			ms = (24 * time.Hour).Milliseconds() // Kafka's default
		}
		const century = 100 * 365 * 24 * 3600_000
		l.Logs[topic] = step.Log{ID: l.topics[topic].ID, Tombstones: time.Duration(min(max(ms, 1), century)) * time.Millisecond}
		if _, stage := l.StageOf(s.Name); s.Logging == graph.LogSource && stage.Global == nil && config["cleanup.policy"] != "compact" {
			return fmt.Errorf("%s: table %q cannot be restored from topic %q, whose cleanup.policy is %q; make it \"compact\", "+
				"or give the table a changelog", s.Where, s.Name, topic, config["cleanup.policy"])
		}
	}
	return nil
}

func (j *Job) logForwarding(m graph.Manifest) {
	for topic, e := range m.Sources {
		if e.Forwarded {
			j.Logger.Info("forwarding a topic's records to the tasks that own their keys; to avoid this extra hop, "+
				"write it with Java's partitioner (murmur2) and as many partitions as there are tasks",
				"topic", topic, "partitions", e.Partitions, "tasks", e.Tasks)
		}
	}
}

func (j *Job) logShortfalls(old graph.Manifest) {
	for _, line := range j.Graph.Shortfalls(old) {
		j.Logger.Warn(line)
	}
}

// filledSinks lists the sinks of a new job that already hold records. It may be an old one that has got another name by mistake.
func (j *Job) filledSinks(ctx context.Context, l *Layout, current control.Edition) (filled []string, _ error) {
	if current.Number > 0 || j.Refill != nil {
		return nil, nil
	}
	for _, topic := range l.Manifest.Sinks {
		spans, err := j.Client.Spans(ctx, kafka.PartitionsOf(topic, l.topics[topic].Partitions)...)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(slices.Collect(maps.Values(spans)), func(s record.Span) bool { return s.End > s.Start }) {
			filled = append(filled, topic)
		}
	}
	return filled, nil
}

func (j *Job) logFilled(sinks []string) {
	for _, topic := range sinks {
		j.Logger.Warn(fmt.Sprintf("the job is new, but its sink %s already holds records, which it may write again; "+
			"to go on with the job that wrote them, use that job's name (app)", topic))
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
