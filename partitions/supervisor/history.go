package supervisor

import (
	"fmt"
	"maps"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// Purge is the exchange that deletes records which nobody needs any more. It first records each purge of a changelog
// in the control topic, so a log that starts later than its record says was cut by someone else.
func Purge(l *step.Layout, w step.Purge) *step.Exchange[struct{}] {
	return step.NewExchange(func(ask step.Ask) (done struct{}, err error) {
		logs := maps.Clone(w.Before)
		maps.DeleteFunc(logs, func(p record.Partition, _ int64) bool {
			_, isLog := l.Logs[p.Topic]
			return !isLog
		})
		if len(logs) > 0 {
			err = ask(&step.RecordPurges{Before: logs})
		}
		if err == nil {
			err = ask(&step.DeleteRecords{Before: w.Before})
		}
		return done, err
	})
}

// CheckLogs is the exchange that fails if any of some changelogs has been cut.
func CheckLogs(logs []record.Partition) *step.Exchange[struct{}] {
	return step.NewExchange(func(ask step.Ask) (done struct{}, _ error) {
		read := &step.ReadSpans{Partitions: logs}
		if err := ask(read); err != nil {
			return done, err
		}
		for _, p := range logs {
			if cut, err := findCut(ask, p, read.Spans[p]); err != nil {
				return done, err
			} else if cut != nil {
				return done, cut.refusal()
			}
		}
		return done, nil
	})
}

// cut is the part of a log that someone other than the job has deleted.
type cut struct {
	log      record.Partition
	from, to int64
}

// findCut returns nil for a log that is whole. A purge is recorded before it moves the start, so the record is read after the span.
func findCut(ask step.Ask, log record.Partition, span record.Span) (*cut, error) {
	if span.Start == 0 {
		return nil, nil
	}
	purged := &step.ReadPurged{Log: log}
	if err := ask(purged); err != nil || span.Start <= purged.Before {
		return nil, err
	}
	return &cut{log, purged.Before, span.Start}, nil
}

func (c *cut) refusal() error {
	return step.FatalError{Err: fmt.Errorf("offsets %d to %d of %v were deleted, and the job's state is restored from them; "+
		"to go on with what is left, run once with SkipLostHistory (--skip-lost-history), or %s", c.from, c.to-1, c.log, graph.StartOver)}
}

// checkHistory looks for lost records in the logs that a task is about to replay.
func (o *locating) checkHistory() error {
	if o.task.Stage.Global != nil { // a global table is whatever its topic holds
		return nil
	}
	for _, p := range o.Logs {
		cut, err := findCut(o.ask, p, o.found.Spans[p])
		_, source := o.layout.Manifest.Sources[p.Topic]
		_, begun := o.found.Marks[p]
		switch {
		case err != nil:
			return err
		case cut == nil:
			continue
		case source && !begun: // what a table's own topic lost before the job began was never part of it
		case o.task.SkipLost:
			o.task.Logger.Warn("going on without changelog records that Kafka has deleted", "partition", p, "before", cut.to)
		default:
			return cut.refusal()
		}
		if err := o.ask(&step.RecordPurges{Before: map[record.Partition]int64{p: cut.to}}); err != nil {
			return err
		}
	}
	return nil
}
