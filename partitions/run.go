package partitions

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// runID tells one run to the end from another, and is never 0.
func runID(r *step.Run) (id uint32) {
	if r == nil {
		return 0
	}
	for p, end := range r.Ends {
		id += crc32.ChecksumIEEE(fmt.Appendf(nil, "%v %d %v", p, end, r.EndTime))
	}
	if r.Idle {
		id += 2
	}
	return id | 1
}

// run returns the id of the run to the end that is done with the input, or 0.
func (in *input) run(t *Task) uint32 {
	if in.ended {
		return t.runID
	}
	return 0
}

// endInputs settles the time of the source partitions that a run has read to their end, and reports whether there were any.
// One that had nothing for this run is idle at once: the run would be over before it could fall idle.
func (t *Task) endInputs() (ended bool) {
	for _, in := range t.merged {
		if in.next < in.limit || in.ended {
			continue
		}
		in.ended, ended = true, true
		in.catchUpWithLeap(t)
		if in.setIdle(t, !in.gave || t.setup.Run.Idle); t.setup.Run.EndTime {
			in.time.Leaps = step.Leaps{Agreed: record.EndOfTime}
			in.edge, t.operators.timeMoved = edge{time: record.EndOfTime, safe: record.EndOfTime}, true
		}
	}
	return ended
}

// drained reports whether a run to the end has processed all that it knows of.
func (t *Task) drained() bool {
	return t.setup.Run != nil && !t.operators.timeMoved && !slices.ContainsFunc(t.inputs, func(in *input) bool {
		return in.resumeAt() < min(in.limit, max(in.span.Stable, in.fetched))
	})
}

// Reached reports whether every input of a run has been read to its end and committed, with nothing more to come from it.
// ends must hold the high watermarks of the repartition topics too, read after the offsets.
func Reached(plan *graph.Plan, r *step.Run, offsets map[record.Partition]record.Offset, ends map[record.Partition]int64) bool {
	all, id := map[record.Partition]step.Metadata{}, runID(r)
	for p, end := range ends {
		offset, ok := offsets[p]
		metadata, err := step.ParseMetadata(offset.Metadata)
		if _, source := r.Ends[p]; !ok || err != nil || offset.Next < end || metadata.Busy || source && metadata.Run != id {
			return false
		}
		all[p] = metadata
	}
	for _, stage := range plan.Stages {
		for _, f := range stage.Feeds {
			if f.Channel != nil && f.Channel.Timed && !heard(f.Channel, all) {
				return false
			}
		}
	}
	return true
}

// heard reports whether each reader of a channel has committed the time that its senders have.
func heard(c *graph.Channel, all map[record.Partition]step.Metadata) bool {
	want := expectedEdge(c, all)
	for i := range int32(c.To.Tasks) {
		metadata, at := all[record.Partition{Topic: c.Topic, Index: i}], record.NoTime
		if metadata.Time != nil {
			at = *metadata.Time
		}
		if at < want.time || metadata.Idle != want.idle {
			return false
		}
	}
	return true
}
