package admin

import (
	"context"
	"maps"
	"slices"

	"github.com/levada-streams/levada/actors/internal/deploy"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/partitions/cut"
)

// switchOver has the job adopt the topics, the offsets and the times of the extent from the job that has filled it.
func (r *rebuilding) switchOver(ctx context.Context, filler *deploy.Job) error {
	layout, filled, err := progressOf(ctx, filler)
	if err == nil { // a node of an interrupted attempt may only be frozen
		err = filler.FenceAll(ctx, layout.Manifest.Producers())
	}
	if err != nil {
		return err
	}
	next, err := r.next(ctx, r.state(), &layout.Manifest)
	if err == nil {
		err = r.Create(ctx, next)
	}
	if err != nil {
		return err
	}
	kept, err := offsetsOf(ctx, r.Job, inputsOf(next)...)
	if err != nil {
		return err
	}
	if err := r.adoptPurges(ctx, filler, next); err != nil {
		return err
	}
	reaches, err := r.reaches(ctx, next, filled)
	if err != nil {
		return err
	}
	offsets := r.sourceOffsets(next.Plan, kept, filled)
	for _, stage := range next.Stages {
		for task := int32(0); int(task) < stage.Tasks && stage.Forward == nil && stage.Global == nil; task++ {
			times := r.adoptTimes(stage, kept.Times(stage, task), filled.Times(layout.Stage(stage.Name), task))
			logs := reaches[graph.TaskID{Stage: stage.Name, Partition: task}]
			for _, f := range stage.Feeds {
				p := record.Partition{Topic: f.Topic, Index: task}
				offset, begun := offsets[p]
				if f.Channel != nil && r.supply.Owns(f.Node) {
					offset = filled[p]
				} else if f.Channel != nil {
					offset = kept[p]
				} else if !begun {
					continue
				}
				offset.Times, offset.Logs, offset.Busy = times, logs, true
				offsets[p] = offset
			}
		}
	}
	state := r.state()
	state.SoleWriter = r.SoleWriter
	m := next.Manifest.WithDone(*state.Request).WithPartial(r.supply.Stores, state.Partial)
	return r.switchTo(ctx, r.supply.Filled(m, state.Generation), offsets)
}

// reaches returns what each task has to know of its changelogs. That may be with an offset which the switch replaces or drops,
// and without its count of losses a file from before one would be trusted again.
func (r *rebuilding) reaches(ctx context.Context, next *deploy.Layout, filled cut.Offsets) (map[graph.TaskID]map[string]step.Reach, error) {
	own, err := r.ownOffsets(ctx)
	if err != nil {
		return nil, err
	}
	known := map[string]step.Reach{}
	for _, offset := range slices.AppendSeq(slices.Collect(maps.Values(own)), maps.Values(filled)) {
		for name, reach := range offset.Logs {
			if reach.After(known[name]) {
				known[name] = reach
			}
		}
	}
	byTask := map[graph.TaskID]map[string]step.Reach{}
	for _, stage := range next.Stages {
		var topics []string
		for _, s := range stage.Stores {
			if s.Logging == graph.LogLast || s.Logging == graph.LogEvery {
				topics = append(topics, next.Changelog(s))
			}
		}
		if topics == nil {
			continue
		}
		infos, err := r.Client.Topics(ctx, topics...)
		if err != nil {
			return nil, err
		}
		for task := range int32(stage.Tasks) {
			logs := map[string]step.Reach{}
			for topic, info := range infos {
				if name := step.LogName(record.Partition{Topic: topic, Index: task}, info.ID); known[name] != (step.Reach{}) {
					logs[name] = known[name]
				}
			}
			byTask[graph.TaskID{Stage: stage.Name, Partition: task}] = logs
		}
	}
	return byTask, nil
}

// ownOffsets returns the offsets of the job as it was before the rebuild.
func (r *rebuilding) ownOffsets(ctx context.Context) (cut.Offsets, error) {
	m := r.current.Manifest
	return offsetsOf(ctx, r.Job, slices.Concat(slices.Collect(maps.Keys(m.Sources)), m.Queues())...)
}

// sourceOffsets gives a source that only the extent reads the offsets at which that is.
func (r *rebuilding) sourceOffsets(next *graph.Plan, kept, filled cut.Offsets) cut.Offsets {
	offsets := cut.Offsets{}
	for _, n := range r.Graph.Nodes {
		for i := int32(0); isSource(n) && int(i) < next.Partitions[n.Input.Topic]; i++ {
			p := record.Partition{Topic: n.Input.Topic, Index: i}
			offset, begun := kept[p]
			again, read := filled[p]
			switch starts := r.state().Starts[p.Topic]; {
			case r.supply.Owns(n) && read:
				offset = again
			case !begun && int(i) < len(starts):
				offset = cut.Offset{Next: starts[i], Metadata: step.Metadata{Began: again.Began}}
			case !begun:
				continue
			case starts != nil && !n.Downstream(r.keepsTime):
				offset = withTimeOf(offset, again)
			}
			offset.Run = 0
			offsets[p] = offset
		}
	}
	return offsets
}

func (r *rebuilding) keepsTime(n *graph.Node) bool {
	return n.Timed && len(n.Stores) > 0 && !r.supply.Has(n)
}

// withTimeOf is for a partition whose time matters to the extent alone, and so may have come to mean something else.
func withTimeOf(kept, filled cut.Offset) cut.Offset {
	switch {
	case kept.Next >= filled.Next:
		kept.Time, kept.Leaps = filled.Time, filled.Leaps
	case kept.Time != nil && (filled.Time == nil || *kept.Time > *filled.Time):
		kept.Time, kept.Leaps = nil, nil
	}
	return kept
}

// adoptTimes returns a task's times, with those of the extent's operators replaced.
func (r *rebuilding) adoptTimes(stage *graph.Stage, kept, filled step.Times) (times step.Times) {
	for _, n := range stage.Nodes {
		from := kept
		if r.supply.Has(n) {
			from = filled
		}
		if outlet, known := from.Outlets[n.Name]; n.Output != nil && known {
			times.SetOutlet(n.Name, outlet)
		} else if n.Output == nil && n.Input == nil && stage.Timed(n) {
			watermark, safe := from.Clock(n.Name)
			times.SetClock(n.Name, watermark, safe)
		}
	}
	return times
}

// adoptPurges keeps the job from taking for a loss what the filling job has deleted of its windows.
func (r *rebuilding) adoptPurges(ctx context.Context, filler *deploy.Job, next *deploy.Layout) error {
	logs, err := r.Client.Topics(ctx, next.Manifest.TopicsOf(r.ID, r.state().Generation)...)
	var purges []control.Purge
	for _, info := range logs {
		for i := int32(0); int(i) < info.Partitions && err == nil; i++ {
			purge := control.Purge{Topic: info.ID, Partition: i}
			if purge.Before, err = filler.Control.Purged(info.ID, i); purge.Before > 0 {
				purges = append(purges, purge)
			}
		}
	}
	if err != nil {
		return err
	}
	return r.Control.RecordPurges(ctx, purges...)
}
