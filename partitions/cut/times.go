package cut

import (
	"maps"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// Times returns how far the operators of a task have come.
func (all Offsets) Times(stage *graph.Stage, task int32) (times step.Times) {
	for _, f := range stage.Feeds {
		times.Merge(all[record.Partition{Topic: f.Topic, Index: task}].Times)
		if f.Channel != nil && int(task) < f.Direct {
			times.Merge(all[record.Partition{Topic: f.Node.Input.Topic, Index: task}].Times)
		}
	}
	return times
}

// offsetsFor takes the latest position that has been moved in each channel.
func (c *Cut) offsetsFor(next *graph.Plan, latest map[string]step.Position) Offsets {
	offsets := maps.Clone(c.Offsets)
	for _, is := range next.Stages {
		was := c.Plan.Stage(is.Name)
		if was == nil || is.Global != nil {
			continue
		}
		var merged step.Times
		if was.Era != is.Era {
			merged = c.mergeTimes(was, latest)
		}
		for _, f := range is.Feeds {
			old := was.FeedOf(f.Node)
			if was.Era == is.Era && (f.Topic == old.Topic || old.Channel == nil) {
				continue
			}
			for task := range int32(was.Tasks) {
				if old.Channel != nil {
					delete(offsets, record.Partition{Topic: old.Topic, Index: task})
				}
			}
			if was.Era != is.Era && f.Node.Input.Shuffle == nil {
				offsets.handOver(f.Node.Input.Topic, next, f.Channel != nil && old.Channel != nil)
			}
			for task := range int32(is.Tasks) {
				p := record.Partition{Topic: f.Topic, Index: task}
				o := offsets[p]
				if o.Busy, o.Times = true, merged; was.Era == is.Era {
					o.Times = c.Offsets.Times(was, task)
				}
				offsets[p] = o
			}
		}
	}
	return offsets
}

// handOver rids a source's offsets of what their last readers kept there, unless those were forwarding it and go on doing so.
func (all Offsets) handOver(topic string, next *graph.Plan, sameReaders bool) {
	for i := range int32(next.Partitions[topic]) {
		p := record.Partition{Topic: topic, Index: i}
		if o, begun := all[p]; begun {
			if o.Clocks, o.Safe, o.HandedOver, o.Run = nil, nil, false, 0; !sameReaders {
				o.Outlets = nil
			}
			all[p] = o
		}
	}
}

// mergeTimes returns the times of a task that has keys from all of a stage's old ones. It goes on from the slowest, so that no record
// is late for having been moved. What the others had emitted is noted in their stores.
func (c *Cut) mergeTimes(was *graph.Stage, latest map[string]step.Position) step.Times {
	all := make([]step.Times, was.Tasks)
	for task := range all {
		all[task] = c.Offsets.Times(was, int32(task))
	}
	merged := step.Times{Clocks: map[string]int64{}, Safe: map[string]int64{}, Outlets: map[string]step.Outlet{}}
	for _, n := range was.Nodes {
		if n.Output != nil && n.Output.Shuffle != nil {
			merged.Outlets[n.Name] = mergeOutlets(all, n.Name, latest[n.Name])
		} else if n.Input == nil {
			mergeClocks(&merged, all, n)
		}
	}
	return merged
}

func mergeClocks(merged *step.Times, all []step.Times, n *graph.Node) {
	time, safe := all[0].Clock(n.Name)
	for _, one := range all[1:] {
		t, s := one.Clock(n.Name)
		if safe = min(safe, s); n.NeverBack {
			time = max(time, t)
		} else {
			time = min(time, t)
		}
	}
	merged.SetClock(n.Name, time, safe)
}

// mergeOutlets keeps a key's later records behind those of it that have been moved.
func mergeOutlets(all []step.Times, name string, moved step.Position) step.Outlet {
	merged, safe := step.Outlet{Time: record.EndOfTime}, record.EndOfTime
	for i, one := range all {
		o, known := one.Outlets[name]
		if !known {
			o.Time = record.NoTime
		}
		merged.Furthest = max(merged.Furthest, o.Furthest, o.Position.Time)
		if merged.Time, safe = min(merged.Time, o.Time), min(safe, o.Time-o.Lag); i == 0 || o.Compare(merged.Position) < 0 {
			merged.Position = o.Position
		}
	}
	if merged.Lag = merged.Time - safe; moved.Compare(merged.Position) > 0 {
		merged.Position = moved
	}
	return merged
}
