package supervisor

import (
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// PutOff is how long surveys wait that have found no news.
const PutOff = 500 * time.Millisecond

// Survey is the exchange that answers several tasks' surveys at once. It reads the ends of all their partitions, then
// the offsets upstream, and then the ends of their own inputs again. The driver gives the result each survey's ID.
// There is no result if all of them can be put off, and the driver then tries again after PutOff.
func Survey(l *step.Layout, surveys ...step.Survey) *step.Exchange[*step.Surveyed] {
	var owns, upstreams [][]record.Partition
	listed := map[*record.Partition]bool{}
	for _, s := range surveys {
		owns = append(owns, s.Own)
		if len(s.Upstream) > 0 && !listed[&s.Upstream[0]] { // the tasks of a stage share one list
			listed[&s.Upstream[0]], upstreams = true, append(upstreams, s.Upstream)
		}
	}
	own, upstream := distinct(owns...), distinct(upstreams...)
	return step.NewExchange(func(ask step.Ask) (*step.Surveyed, error) {
		if !slices.ContainsFunc(surveys, func(s step.Survey) bool { return s.Unless == nil }) {
			look := &step.ReadOffsets{Group: l.App, Partitions: upstream, Unsettled: true}
			if err := ask(look); err != nil || !slices.ContainsFunc(surveys, func(s step.Survey) bool { return outdated(s, look.Offsets) }) {
				return nil, err
			}
		}
		after := &step.ReadEnds{Partitions: own, Stable: func(p record.Partition) bool { return !l.Internal(p.Topic) }}
		before := &step.ReadEnds{Partitions: distinct(own, upstream), Stable: func(p record.Partition) bool {
			_, isUpstream := slices.BinarySearchFunc(upstream, p, record.Partition.Compare)
			return after.Stable(p) || !isUpstream // each kind of end takes a request
		}}
		progress := &step.ReadOffsets{Group: l.App, Partitions: upstream, Unsettled: true}
		for _, r := range []step.Request{before, progress, after} {
			if err := ask(r); err != nil {
				return nil, err
			}
		}
		return &step.Surveyed{Before: before.Ends, After: after.Ends, Progress: step.ProgressOf(progress.Offsets), Offsets: progress.Offsets}, nil
	})
}

func outdated(s step.Survey, now map[record.Partition]record.Offset) bool {
	return slices.ContainsFunc(s.Upstream, func(p record.Partition) bool { return now[p] != s.Unless[p] })
}
