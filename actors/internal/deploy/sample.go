package deploy

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// sampleSize is how many offsets are looked at in each partition.
const sampleSize = 100

// sampleMisplaced reports whether the first records of any partition show that the topic has to be forwarded.
// Tasks check every key later on; this only saves them the switch.
func (j *Job) sampleMisplaced(ctx context.Context, f *graph.Feed, tasks int) (bool, error) {
	spans, err := j.Client.Spans(ctx, kafka.PartitionsOf(f.Topic, tasks)...)
	if err != nil || tasks == 1 {
		return false, err
	}
	var misplaced atomic.Bool
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(8)
	for p, span := range spans {
		reads.Go(func() error {
			decoder := f.Node.Input.Decoder()
			return j.Client.Read(ctx, p, span.Start, min(span.Start+sampleSize, span.Stable), func(rec *record.Record) error {
				defer func() { _ = recover() }() // a bad record is for its task to report
				if key, _, err := decoder.Decode(rec, false); err == nil && key != nil && record.Place(key, tasks) != p.Index {
					misplaced.Store(true)
				}
				return nil
			})
		})
	}
	err = reads.Wait()
	return misplaced.Load(), err
}
