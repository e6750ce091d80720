package deploy

import (
	"context"
	"fmt"

	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/step"
)

// Server returns the function that answers an exchange's requests from Kafka, but for those of a transaction.
func (j *Job) Server(ctx context.Context, l *Layout) func(step.Request) error {
	return func(request step.Request) (err error) {
		switch r := request.(type) {
		case *step.ReadControl:
			return j.readControl(ctx, r)
		case *step.ReadPurged:
			if err = j.Control.Sync(ctx); err == nil {
				r.Before, err = j.Control.Purged(l.topics[r.Log.Topic].ID, r.Log.Index)
				return fatal(err)
			}
		case *step.RecordPurges:
			var purges []control.Purge
			for p, offset := range r.Before {
				purges = append(purges, control.Purge{Topic: l.topics[p.Topic].ID, Partition: p.Index, Before: offset})
			}
			return j.Control.RecordPurges(ctx, purges...)
		case *step.DeleteRecords:
			return j.Client.Purge(ctx, r.Before)
		case *step.ReadOffsets:
			read := j.Client.Committed
			if r.Unsettled {
				read = j.Client.LastCommitted
			}
			r.Offsets, err = read(ctx, r.Group, r.Partitions...)
		case *step.ReadSpans:
			r.Spans, err = j.Client.Spans(ctx, r.Partitions...)
		case *step.ReadEnds:
			r.Ends, err = j.Client.Ends(ctx, r.Partitions, r.Stable)
		case *step.FindTime:
			offsets, err := j.Client.OffsetsAt(ctx, max(r.At.UnixMilli(), 0), r.Partition)
			r.Offset = offsets[r.Partition]
			return err
		default:
			return fmt.Errorf("%T needs a producer", r)
		}
		return err
	}
}

func (j *Job) readControl(ctx context.Context, r *step.ReadControl) error {
	if err := j.Control.Sync(ctx); err != nil {
		return err
	}
	current, err := j.Edition()
	if err != nil {
		return err
	}
	r.Edition, r.Manifest, r.Lanes = current.Number, current.Manifest, j.Control.Lanes()
	r.Marks, err = j.Control.Marks(r.Inputs)
	return fatal(err)
}

// fatal marks a record of the control topic that cannot be read. Reading it again would not help.
func fatal(err error) error {
	if err == nil {
		return nil
	}
	return step.FatalError{Err: err}
}
