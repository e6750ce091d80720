package sim

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/internal/testing/sim/broker"
)

// producer sends the requests of package changelog, in its order.
type producer struct {
	broker.Identity
	fenced   bool
	sequence int
	// ending says that an EndTxn is under way. Only CheckpointAhead lets the core commit again meanwhile.
	ending bool
}

func (t *task) fence(then func()) {
	ask(t, "fence", repeatable, func() (broker.Identity, error) { return t.world.kafka.Fence(t.id.String()) }, func(id broker.Identity) {
		t.producer = producer{Identity: id, fenced: true}
		then()
	})
}

func (t *task) commit(tx record.Transaction) {
	kafka, p := t.world.kafka, &t.producer
	switch {
	case !p.fenced:
		t.fence(func() { t.commit(tx) })
	case p.ending:
		t.after(instant, func() { t.commit(tx) })
	default:
		t.produce(tx.Outputs, func(written []record.Written) {
			tell(t, "add group", once, func() error { return kafka.AddGroup(p.Identity) }, func() {
				tell(t, "add offsets", once, func() error { return kafka.CommitOffsets(p.Identity, tx.Offsets) }, func() {
					t.endTransaction(tx, written)
				})
			})
		})
	}
}

// produce adds the partitions to the transaction, writes to all at once, and awaits every answer.
func (t *task) produce(outputs []record.Output, then func([]record.Written)) {
	if len(outputs) == 0 {
		then(nil)
		return
	}
	t.producer.sequence++
	kafka, p := t.world.kafka, t.producer
	logs, written, awaited := make([]*broker.Log, len(outputs)), make([]record.Written, len(outputs)), len(outputs)
	for i, o := range outputs {
		logs[i] = kafka.Log(o.Partition)
	}
	tell(t, "add partitions", once, func() error { return kafka.AddPartitions(p.Identity, logs) }, func() {
		for i, o := range outputs {
			// A copy that lands after the core has reused the batch is known by its sequence number, and is not read.
			ask(t, "produce", repeatable, func() (record.Written, error) {
				return kafka.Produce(p.Identity, logs[i], p.sequence, o.Batch)
			}, func(at record.Written) {
				if written[i], awaited = at, awaited-1; awaited == 0 {
					then(written)
				}
			})
		}
	})
}

func (t *task) endTransaction(tx record.Transaction, written []record.Written) {
	w, p := t.world, &t.producer
	committed := func() {
		maps.Copy(t.committed, tx.Offsets)
		t.step(step.Committed{Written: written})
	}
	p.ending = true
	tell(t, "end", resend(w.Defect == ResendCommit), func() error { return w.kafka.End(p.Identity) }, func() {
		if p.ending, t.progressed = false, true; w.Defect != CheckpointAhead {
			committed()
		}
	})
	if w.Defect == CheckpointAhead {
		committed()
	}
}

// locate reads the marks, then the committed offsets, then the ends of the logs.
func (t *task) locate(l step.Locate) {
	w := t.world
	var inputs []record.Partition
	for _, in := range l.Inputs {
		inputs = append(inputs, in.Partition)
	}
	logs := map[string]step.Log{}
	for _, p := range l.Logs {
		logs[p.Topic] = step.Log{ID: record.TopicID{1}, Tombstones: time.Duration(w.retention) * time.Millisecond}
	}
	type (
		marks   = map[record.Partition]step.Mark
		offsets = map[record.Partition]record.Offset
	)
	ask(t, "read marks", repeatable, func() (marks, error) { return w.marks(inputs), nil }, func(m marks) {
		ask(t, "read offsets", repeatable, func() (offsets, error) { return w.kafka.Committed(inputs) }, func(o offsets) {
			t.spans(slices.Concat(inputs, l.Logs), func(spans map[record.Partition]record.Span) {
				if l.ID > t.located {
					t.located, t.committed = l.ID, maps.Clone(o)
				}
				t.step(step.Located{ID: l.ID, Marks: m, Offsets: o, Spans: spans, Logs: logs})
			})
		})
	})
}

// survey reads the ends of the logs, then the offsets upstream, and then the ends of the task's own inputs again.
func (t *task) survey(s step.Survey) {
	type offsets = map[record.Partition]record.Offset
	ends := func(spans map[record.Partition]record.Span) map[record.Partition]int64 {
		ends := map[record.Partition]int64{}
		for p, span := range spans {
			if ends[p] = span.Stable; t.node.layout.Internal(p.Topic) {
				ends[p] = span.End
			}
		}
		return ends
	}
	t.spans(slices.Concat(s.Own, s.Upstream), func(before map[record.Partition]record.Span) {
		ask(t, "read progress", repeatable, func() (offsets, error) { return t.world.kafka.LastCommitted(s.Upstream), nil }, func(o offsets) {
			t.spans(s.Own, func(after map[record.Partition]record.Span) {
				t.step(step.Surveyed{ID: s.ID, Before: ends(before), After: ends(after), Progress: step.ProgressOf(o)})
			})
		})
	})
}

// spans asks each partition separately, since each may have another leader.
func (t *task) spans(partitions []record.Partition, then func(map[record.Partition]record.Span)) {
	spans, awaited := map[record.Partition]record.Span{}, len(partitions)
	if awaited == 0 {
		t.soon(func() { then(spans) })
	}
	for _, p := range partitions {
		ask(t, "read span", repeatable, func() (record.Span, error) { return t.world.kafka.Log(p).Span(), nil }, func(s record.Span) {
			if spans[p], awaited = s, awaited-1; awaited == 0 {
				then(spans)
			}
		})
	}
}

// mark is a task's note in the control topic. A closing one counts only if its writer was the last to start.
type mark struct {
	by *task
	at record.Offset
}

func (t *task) note(marks map[record.Partition]step.Mark) {
	w := t.world
	tell(t, "note", repeatable, func() error {
		for p, m := range marks {
			if m.Closed == nil {
				w.started[p] = mark{by: t}
			} else {
				w.closed[p] = mark{t, *m.Closed}
			}
		}
		return nil
	}, func() { t.step(step.Marked{}) })
}

func (w *world) marks(inputs []record.Partition) map[record.Partition]step.Mark {
	marks := map[record.Partition]step.Mark{}
	for _, p := range inputs {
		if started, closed := w.started[p], w.closed[p]; started.by != nil && closed.by == started.by {
			marks[p] = step.Mark{Closed: &closed.at}
		} else if started.by != nil {
			marks[p] = step.Mark{}
		}
	}
	return marks
}

// purge sends its requests at once, because a task's close waits for them. It heeds no answer.
func (t *task) purge(before map[record.Partition]int64) {
	for _, p := range slices.SortedFunc(maps.Keys(before), func(a, b record.Partition) int { return cmp.Compare(a.Topic, b.Topic) }) {
		r := request[struct{}]{t, "purge", repeatable, func() (struct{}, error) {
			t.world.note(p, "purge")
			t.world.kafka.Log(p).Purge(before[p])
			return struct{}{}, nil
		}, func(struct{}) {}}
		r.send()
	}
}
