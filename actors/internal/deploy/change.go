package deploy

import (
	"context"
	"errors"
	"fmt"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
)

// These are for an operator, who lays the job out without running it.

// refuseDuring keeps a node from running in the middle of a change, unless it is the run that a rebuild makes there.
func (j *Job) refuseDuring(c *graph.Change) error {
	switch {
	case c == nil && j.Generation != 0 || c != nil && j.Generation != 0 && c.Generation != j.Generation:
		return errors.New("another process has finished the rebuild")
	case c != nil && j.Generation == 0:
		return fmt.Errorf("a %s of this job has begun and not ended; if it was interrupted, run it again", c.Kind)
	}
	return nil
}

// Sources returns what Kafka says of the job's sources, all of which have to exist.
func (j *Job) Sources(ctx context.Context) (map[string]kafka.TopicInfo, error) {
	sources, missing, err := j.findSources(ctx)
	if err == nil && missing != "" {
		err = errors.New(missing)
	}
	return sources, err
}

// Prepare returns the layout that follows base, which is the manifest of an edition with some of its roles renewed.
// anew may be nil. It refuses what a run would, and writes nothing.
func (j *Job) Prepare(ctx context.Context, current control.Edition, base graph.Manifest, anew *graph.Extent) (*Layout, error) {
	sources, err := j.Sources(ctx)
	if err != nil {
		return nil, err
	}
	replaced := base.Replaces(j.ID, current.Manifest)
	current.Manifest = base.Clone()
	for _, topic := range replaced {
		delete(current.Manifest.IDs, topic)
	}
	l, err := j.propose(ctx, current, sources, anew)
	if err != nil {
		return nil, err
	}
	l.follows = current.Manifest
	return l, j.inspect(ctx, l, current)
}

// Create makes the topics that a layout from Prepare lacks, and completes its manifest.
func (j *Job) Create(ctx context.Context, l *Layout) error {
	err := j.createTopics(ctx, l, l.follows)
	l.Manifest.Retired = l.Manifest.RetiredSince(l.follows)
	return err
}

// Stored returns the layout in which the job's data lies now, whatever numbers of tasks it asks for.
func (j *Job) Stored(ctx context.Context, current control.Edition) (*Layout, graph.Facts, error) {
	sources, err := j.Sources(ctx)
	if err != nil {
		return nil, graph.Facts{}, err
	}
	l, facts := &Layout{topics: sources}, j.factsOf(sources)
	if l.Manifest, l.Plan, err = j.Graph.AsStored(j.ID, current.Manifest, facts); err != nil {
		return nil, facts, err
	}
	if err := errors.Join(j.Graph.RefuseOtherJob(j.ID, current.Manifest, l.Manifest), j.identify(ctx, l, current.Manifest)); err != nil {
		return nil, facts, err
	}
	return l, facts, j.checkChangelogs(ctx, l)
}

// Drained reports whether all that some topics hold has been processed.
func (j *Job) Drained(ctx context.Context, topics ...string) (bool, error) {
	for _, topic := range topics {
		if err := j.refuseUnread(ctx, topic); errors.Is(err, errUnread) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return true, nil
}
