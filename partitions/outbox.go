package partitions

import (
	"fmt"

	"github.com/levada-streams/levada/internal/model/deadletter"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// outbox holds what the open interval has written, by partition.
type outbox struct {
	topics   map[string]*outTopic
	order    []*outTopic
	channels []*channel
	size     int
	records  int64
	// journal lets the current unit's writes be taken back.
	journal []written
	posted  int // how many of those are not results
}

type written struct {
	batch  *record.Batch
	before record.Mark
}

// outTopic is one topic's part of the outbox.
type outTopic struct {
	task    *Task
	box     *outbox
	name    string
	own     int32 // where records without a key go, so that they stay in order
	batches []*record.Batch
	sizes   []int // of each partition's last batch
}

func (t *Task) topic(name string) *outTopic {
	box := &t.outbox
	if box.topics[name] == nil {
		n := max(t.setup.Plan.Partitions[name], 1) // the topic for late records may not exist yet
		box.topics[name] = &outTopic{t, box, name, t.setup.Partition % int32(n), make([]*record.Batch, n), make([]int, n)}
		box.order = append(box.order, box.topics[name])
	}
	return box.topics[name]
}

func (o *outTopic) Partitions() int { return len(o.batches) }

func (o *outTopic) Write(partition int32, r *record.Record) error {
	if size := r.Size(); size > graph.MaxRecord {
		return fmt.Errorf("a record of %d bytes is %w for topic %q; the limit is %d", size, kv.ErrTooLarge, o.name, graph.MaxRecord)
	}
	if r.Time < 0 {
		return fmt.Errorf("a record for topic %q has a time before 1970 (%d ms)", o.name, r.Time)
	}
	if err := o.refusal(r); err != nil {
		return err
	}
	if partition < 0 {
		if partition = o.own; r.Key != nil {
			partition = record.Place(r.Key, len(o.batches))
		}
	}
	o.append(partition, r)
	return nil
}

func (o *outTopic) refusal(r *record.Record) error {
	return o.task.setup.Refusals.Check(o.task, o.name, r, o.task.now)
}

// post writes a dead letter or a parked record. It has limits of its own, and does not count as a result.
// Its time, and then its record, give way to what the topic would refuse.
func (o *outTopic) post(l deadletter.Failure) error {
	r := l.Record(o.task.now)
	if o.refusal(&r) != nil {
		r.Time = o.task.now
	}
	if o.refusal(&r) != nil {
		if l.WaitedIn != "" {
			return o.post(l.WithoutResume())
		}
		r = l.WithoutRecord(o.task.now)
	}
	if err := o.refusal(&r); err != nil {
		return step.FatalError{Err: err}
	}
	o.pass(o.own, &r)
	return nil
}

// pass writes a record that is no result.
func (o *outTopic) pass(partition int32, r *record.Record) {
	o.append(partition, r)
	o.box.posted++
}

func (o *outTopic) append(partition int32, r *record.Record) {
	b := o.batches[partition]
	if b == nil {
		b = record.NewBatch(o.sizes[partition] * 33 / 32)
		o.batches[partition] = b
	}
	o.box.journal = append(o.box.journal, written{})
	entry := &o.box.journal[len(o.box.journal)-1]
	entry.batch, entry.before = b, b.Mark()
	o.box.size -= b.Size()
	b.Append(r)
	o.box.size += b.Size()
}

func (o *outbox) keep() {
	o.records += int64(len(o.journal) - o.posted)
	o.journal, o.posted = o.journal[:0], 0
}

func (o *outbox) undo() {
	for i := len(o.journal) - 1; i >= 0; i-- {
		w := o.journal[i]
		o.size -= w.batch.Size()
		w.batch.Cut(w.before)
		o.size += w.batch.Size()
	}
	o.journal, o.posted = o.journal[:0], 0
}

// seal hands over what has been written.
func (o *outbox) seal() []record.Output {
	o.keep()
	var outputs []record.Output
	for _, topic := range o.order {
		for i, b := range topic.batches {
			if topic.batches[i] = nil; b.Len() > 0 {
				outputs = append(outputs, record.Output{Partition: record.Partition{Topic: topic.name, Index: int32(i)}, Batch: b})
				topic.sizes[i] = b.Size()
			}
		}
	}
	o.size = 0
	return outputs
}
