package actors

import (
	"context"
	"fmt"

	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// The job notes each purge of a changelog in the control topic before it makes it.
// So a log that starts later than its note was cut by someone else.

func (r *run) recordPurges(ctx context.Context, l *layout, before map[record.Partition]int64) error {
	var purges []control.Purge
	for p, offset := range before {
		if log, ok := l.logs[p.Topic]; ok {
			purges = append(purges, control.Purge{Topic: log.ID, Partition: p.Index, Before: offset})
		}
	}
	return r.control.RecordPurges(ctx, purges...)
}

// refuseCut returns a FatalError if a log, which starts at the given offset, lacks records that the job has not purged.
func (r *run) refuseCut(ctx context.Context, l *layout, p record.Partition, start int64) error {
	// A note is written before the purge that moves the start, so it is read after.
	if err := r.control.Sync(ctx); err != nil {
		return err
	}
	purged, err := r.control.Purged(l.topics[p.Topic].ID, p.Index)
	if err == nil && start > purged {
		err = fmt.Errorf("offsets %d to %d of %v were deleted, and the job's state is restored from them; "+
			"to go on with what is left, run once with SkipLostHistory (--skip-lost-history), or %s", purged, start-1, p, graph.StartOver)
	}
	if err != nil {
		return step.FatalError{Err: err}
	}
	return nil
}

// refuseOutdated keeps input that a rival has just committed and purged from being taken for lost. A zombie whose
// fence came late can do that between the reading of the offsets and that of the spans.
func (t *taskActor) refuseOutdated(found step.Located) error {
	for p, was := range found.Offsets {
		if was.Next >= found.Spans[p].Start {
			continue
		}
		now, err := t.run.client.Committed(t.ctx, t.run.config.ID, p)
		if err != nil {
			return err
		} else if now[p].Next != was.Next {
			return fmt.Errorf("another node has read on in %v while this one was opening it", p)
		}
	}
	return nil
}

// checkHistory looks for lost records in the logs that a task is about to replay.
func (t *taskActor) checkHistory(logs []record.Partition, found step.Located) error {
	r, l := t.run, t.layout
	for _, p := range logs {
		start := found.Spans[p].Start
		if start == 0 || t.stage.Global != nil { // a global table is whatever its topic holds
			continue
		}
		err := r.refuseCut(t.ctx, l, p, start)
		if _, cut := err.(step.FatalError); cut { //nolint:errorlint // refuseCut does not wrap it
			_, source := l.manifest.Sources[p.Topic]
			_, begun := found.Marks[p]
			switch {
			case source && !begun: // what a table's own topic lost before the job began was never part of it
			case r.config.SkipLostHistory:
				t.logger.Warn("going on without changelog records that Kafka has deleted", "partition", p, "before", start)
			default:
				return err
			}
			err = r.recordPurges(t.ctx, l, map[record.Partition]int64{p: start})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
