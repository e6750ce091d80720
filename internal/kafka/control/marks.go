package control

import (
	"context"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// mark is the record under "started/…" or "closed/…". A closing mark counts only if the task that wrote
// it was the last to start, so that one which arrives late cannot undo its successor's withdrawal.
type mark struct {
	Task     string `json:"task"`
	Offset   int64  `json:"offset,omitempty"`
	Metadata string `json:"metadata,omitempty"`
}

// WriteMarks records that a task, known by an id that no other has, has opened or closed its inputs.
func (l *Log) WriteMarks(ctx context.Context, task string, marks map[record.Partition]step.Mark) error {
	bodies := map[string]any{}
	for p, m := range marks {
		if m.Closed == nil {
			bodies["started/"+p.String()] = mark{Task: task}
		} else {
			bodies["closed/"+p.String()] = mark{task, m.Closed.Next, m.Closed.Metadata}
		}
	}
	return l.Write(ctx, bodies)
}

// Marks returns what has been noted of those partitions that the job has begun to read.
func (l *Log) Marks(partitions []record.Partition) (map[record.Partition]step.Mark, error) {
	marks := map[record.Partition]step.Mark{}
	for _, p := range partitions {
		var started, closed mark
		begun, err := l.Get("started/"+p.String(), &started)
		if err != nil {
			return nil, err
		}
		if _, err := l.Get("closed/"+p.String(), &closed); err != nil {
			return nil, err
		}
		if begun && closed.Task == started.Task {
			marks[p] = step.Mark{Closed: &record.Offset{Next: closed.Offset, Metadata: closed.Metadata}}
		} else if begun {
			marks[p] = step.Mark{}
		}
	}
	return marks, nil
}
