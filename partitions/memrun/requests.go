package memrun

import (
	"fmt"
	"maps"
	"slices"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// answer answers an exchange's request from the logs in memory.
func (j *Job) answer(request step.Request) error {
	switch r := request.(type) {
	case *step.ReadControl:
		r.Marks = maps.Clone(j.marks)
	case *step.ReadPurged: // nobody else deletes records here
		r.Before = j.log(r.Log).start
	case *step.RecordPurges:
	case *step.DeleteRecords:
		for p, before := range r.Before {
			j.log(p).purge(before)
		}
	case *step.ReadOffsets:
		r.Offsets = map[record.Partition]record.Offset{}
		for _, p := range r.Partitions {
			if offset, ok := j.offsets[p]; ok || r.Group != App { // another group has read nothing
				r.Offsets[p] = offset
			}
		}
	case *step.ReadSpans:
		r.Spans = map[record.Partition]record.Span{}
		for _, p := range r.Partitions {
			r.Spans[p] = j.log(p).span()
		}
	case *step.ReadEnds:
		r.Ends = map[record.Partition]int64{}
		for _, p := range r.Partitions {
			r.Ends[p] = j.log(p).end
		}
	case *step.FindTime:
		log := j.log(r.Partition)
		r.Offset = log.end
		if i := slices.IndexFunc(log.entries, func(e Entry) bool { return e.Time >= r.At.UnixMilli() }); i >= 0 {
			r.Offset = log.entries[i].Offset
		}
	default:
		return fmt.Errorf("%T is not answered in memory", r)
	}
	return nil
}
