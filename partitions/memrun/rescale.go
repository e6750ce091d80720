package memrun

import (
	"errors"
	"maps"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/move"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/cut"
)

// Rescale kills the job, and gives each stage that keeps state the tasks that choose returns, whatever the graph asks for.
// If it fails, the job goes on as it was.
func (j *Job) Rescale(choose func(*graph.Stage) int) error {
	j.Crash(true)
	facts := j.facts()
	was, old, err := j.graph.AsStored(App, j.layout.Manifest, facts)
	if err != nil {
		return err
	}
	c := cut.Cut{Plan: old, Read: j.readFrom, Room: cut.Room{Dir: j.options.Dir, Memory: max(j.options.Memory, 256<<10)}, Now: j.now}
	if c.Offsets, err = cut.ParseOffsets(j.offsets); err != nil {
		return err
	}
	facts.Tasks, facts.Empty = map[string]int{}, map[string]bool{}
	for _, stage := range old.Stages {
		if len(stage.Stores) > 0 && stage.Global == nil {
			facts.Tasks[stage.Name] = choose(stage)
		}
		for _, f := range stage.Feeds {
			if source := f.Node.Input.Topic; source != "" && stage.Forward == nil {
				facts.Empty[graph.ForwardRole(source)] = j.consumed(source, f.Topic)
			}
		}
	}
	j.generation++
	next, err := j.graph.Reconcile(j.graph.Rescaled(was, facts, j.generation), facts)
	if err != nil {
		return err
	}
	offsets, err := c.MoveTo(j.graph.Plan(App, next, facts), func(to record.Partition, r *record.Record) error {
		j.Grow(to.Topic, int(to.Index)+1)
		j.append(to, r)
		return nil
	})
	if err != nil {
		return err
	}
	maps.Copy(j.offsets, offsets.Encoded())
	j.layout.Manifest, j.sizes, j.replan = next, facts.Tasks, true
	return nil
}

// rescaleAtRandom is a fault under Chaos. It is put off while a rescale on Kafka would be refused for the time being.
func (j *Job) rescaleAtRandom() {
	for topic := range j.topics {
		if graph.IsRedrive(topic) && !j.consumed(topic) {
			return
		}
	}
	for _, s := range j.graph.Stores { // those of tests' processors have few keys
		j.graph.Kept = append(j.graph.Kept, s.Name)
	}
	err := j.Rescale(func(s *graph.Stage) int {
		if slices.ContainsFunc(s.Stores, func(s *graph.Store) bool { return s.Logging == graph.LogSource }) {
			return s.Tasks
		}
		return []int{s.Tasks, 1, 2, 3, 5}[j.options.Chaos.IntN(5)]
	})
	if j.graph.Kept = j.graph.Kept[:len(j.graph.Kept)-len(j.graph.Stores)]; !errors.Is(err, move.ErrUnfinished) {
		j.err = errors.Join(j.err, err)
	}
}

// consumed reports whether all that some topics hold has been processed.
func (j *Job) consumed(topics ...string) bool {
	for p := range j.ends(topics...) {
		if offset, begun := j.offsets[p]; !begun && !graph.IsRedrive(p.Topic) || len(j.log(p).from(offset.Next)) > 0 {
			return false
		}
	}
	return true
}

func (j *Job) readFrom(p record.Partition, from int64, visit func(*record.Record) error) error {
	for _, e := range j.log(p).from(from) {
		if err := visit(&e.Record); err != nil {
			return err
		}
	}
	return nil
}
