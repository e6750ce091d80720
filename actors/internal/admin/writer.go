package admin

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"

	"github.com/levada-streams/levada/actors/internal/deploy"
	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/partitions/cut"
)

// writer is the one producer of those who change a job. Each fences the one before it, which may only have been frozen.
type writer struct {
	job      *deploy.Job
	producer *changelog.Producer
	// room is how many bytes one transaction holds.
	room, size int
	batches    map[record.Partition]*record.Batch
	written    int64
}

func (o *Operator) newWriter(ctx context.Context, j *deploy.Job) (*writer, error) {
	producer, err := changelog.Fence(ctx, j.Client, graph.ChangeID(j.ID), j.ID)
	return &writer{job: j, producer: producer, room: int(min(o.Memory/16, 8<<20)), batches: map[record.Partition]*record.Batch{}}, err
}

// fill commits all that produce writes.
func (w *writer) fill(ctx context.Context, produce func(cut.Write) error) error {
	err := produce(func(to record.Partition, r *record.Record) error {
		if w.batches[to] == nil {
			w.batches[to] = new(record.Batch)
		}
		w.batches[to].Append(r)
		if w.size, w.written = w.size+r.Size()+16, w.written+1; w.size < w.room {
			return nil
		}
		return w.commit(ctx)
	})
	if err != nil {
		return err
	}
	return w.commit(ctx)
}

func (w *writer) commit(ctx context.Context) error {
	var outputs []record.Output
	for _, p := range slices.SortedFunc(maps.Keys(w.batches), record.Partition.Compare) {
		outputs = append(outputs, record.Output{Partition: p, Batch: w.batches[p]})
	}
	w.size = 0
	clear(w.batches)
	_, err := w.producer.Commit(ctx, record.Transaction{Outputs: outputs})
	return err
}

// setOffsets commits some, between the marks that a task would write. Only a writer that has not been fenced gets to the second.
func (w *writer) setOffsets(ctx context.Context, offsets map[record.Partition]record.Offset) error {
	started, closed, token := map[record.Partition]step.Mark{}, map[record.Partition]step.Mark{}, rand.Text()
	for p, offset := range offsets {
		started[p], closed[p] = step.Mark{}, step.Mark{Closed: &offset}
	}
	if err := w.job.Control.WriteMarks(ctx, token, started); err != nil {
		return err
	}
	if _, err := w.producer.Commit(ctx, record.Transaction{Offsets: offsets}); err != nil {
		return err
	}
	return w.job.Control.WriteMarks(ctx, token, closed)
}
