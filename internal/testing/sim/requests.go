package sim

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/internal/testing/sim/broker"
)

// producer is what a task knows of its transactional id.
type producer struct {
	broker.Identity
	fenced   bool
	joined   string
	sequence int
	written  []record.Written

	// Under CheckpointAhead, early tells the core of a commit before it is sent. The next must then wait while it is committing.
	early      func([]record.Written)
	committing bool
}

func (t *task) fence(then func()) {
	fence := func() {
		ask(t, "fence", repeatable, func() (broker.Identity, error) { return t.world.kafka.Fence(t.Task.String()) }, func(id broker.Identity) {
			t.producer = producer{Identity: id, fenced: true}
			then()
		})
	}
	if !t.world.delayFence(t, fence) {
		fence()
	}
}

// send has Kafka answer one request of an exchange.
func (t *task) send(request step.Request, then func()) {
	w, kafka, p := t.world, t.world.kafka, &t.producer
	switch r := request.(type) {
	case *step.ReadControl:
		ask(t, "read control", repeatable, func() (step.ReadControl, error) {
			return step.ReadControl{Edition: w.layout.Edition, Manifest: w.layout.Manifest, Marks: w.marks(r.Inputs), Lanes: slices.Clone(w.lanes)}, nil
		}, func(answer step.ReadControl) {
			if *r = answer; w.Defect == NoManifestCheck {
				r.Edition = t.layout.Edition
			}
			then()
		})
	case *step.FenceLane:
		t.node.lane.fence(t, r.Name, then)
	case *step.Share:
		t.node.lane.offer(t, r, then)
	case *step.Both:
		awaited := 2
		one := func() {
			if awaited--; awaited == 0 {
				then()
			}
		}
		t.send(r.A, one)
		t.send(r.B, one)
	case *step.ReadPurged:
		ask(t, "read purges", repeatable, func() (int64, error) { return w.purged[r.Log], nil }, func(before int64) {
			if r.Before = before; w.Defect == NoHistoryCheck {
				r.Before = math.MaxInt64
			}
			then()
		})
	case *step.RecordPurges:
		tell(t, "record purges", repeatable, func() error {
			for log, before := range r.Before {
				w.purged[log] = max(w.purged[log], before)
			}
			return nil
		}, then)
	case *step.DeleteRecords:
		each(t, "purge", slices.SortedFunc(maps.Keys(r.Before), record.Partition.Compare), func(log record.Partition) bool {
			w.count(log, "purge")
			kafka.Log(log).Purge(r.Before[log])
			return true
		}, func(map[record.Partition]bool) { then() })
	case *step.ReadOffsets:
		t.readOffsets(r, then)
	case *step.ReadSpans:
		t.meetDeposedLeaders(r.Partitions)
		each(t, "read span", r.Partitions, func(log record.Partition) record.Span { return t.view(kafka.Log(log)).Span() },
			func(spans map[record.Partition]record.Span) {
				r.Spans = spans
				then()
			})
	case *step.ReadEnds:
		each(t, "read end", r.Partitions, func(log record.Partition) int64 {
			if !r.Stable(log) {
				return kafka.Log(log).Span().End
			}
			return kafka.Log(log).Span().Stable
		}, func(ends map[record.Partition]int64) {
			r.Ends = ends
			then()
		})
	case *step.AddPartitions:
		var logs []*broker.Log
		for _, o := range r.Outputs {
			logs = append(logs, kafka.Log(o.Partition))
		}
		tell(t, "add partitions", once, func() error { return kafka.AddPartitions(p.Identity, logs) }, then)
	case *step.Produce:
		t.produce(r, then)
	case *step.FindRecords:
		ask(t, "find records", repeatable, func() (bool, error) { return kafka.Log(r.Partition).HoldsRecords(r.From, r.To), nil }, func(found bool) {
			r.Found = found
			then()
		})
	case *step.AddGroup:
		tell(t, "add group", once, func() error { return kafka.AddGroup(p.Identity) }, then)
	case *step.AddOffsets:
		tell(t, "add offsets", once, func() error { return kafka.CommitOffsets(p.Identity, r.Offsets) }, then)
	case *step.EndTransaction:
		tell(t, "end", resend(w.Defect == ResendCommit), func() error { return kafka.End(p.Identity) }, then)
		if p.early != nil {
			p.early(p.written)
		}
	default:
		w.fail(fmt.Errorf("no job here sends %T", r))
	}
}

func (t *task) readOffsets(r *step.ReadOffsets, then func()) {
	type offsets = map[record.Partition]record.Offset
	w := t.world
	ask(t, "read offsets", repeatable, func() (offsets, error) {
		if stale := t.staleOffsets; stale != nil {
			if w.oneIn(3) { // the coordinator steps down
				t.staleOffsets = nil
			}
			return maps.Clone(stale), nil
		}
		if r.Unsettled {
			return w.kafka.LastCommitted(r.Partitions), nil
		}
		return w.kafka.Committed(r.Partitions)
	}, func(found offsets) {
		if r.Offsets = found; r.Unsettled {
			then()
		} else {
			t.after(w.releaseFences(t), then)
		}
	})
}

// produce writes to all partitions at once, and awaits every answer.
func (t *task) produce(r *step.Produce, then func()) {
	t.producer.sequence++
	kafka, p, awaited := t.world.kafka, t.producer, len(r.Outputs)
	r.Written = make([]record.Written, len(r.Outputs))
	t.producer.written = r.Written
	for i, o := range r.Outputs {
		// A copy that lands after the core has reused the batch is known by its sequence number, and is not read.
		ask(t, "produce", repeatable, func() (record.Written, error) {
			return kafka.Produce(p.Identity, kafka.Log(o.Partition), p.sequence, o.Batch)
		}, func(at record.Written) {
			if r.Written[i], awaited = at, awaited-1; awaited == 0 {
				then()
			}
		})
	}
}

// each asks about each partition separately, since each may have another leader.
func each[T any](t *task, what string, partitions []record.Partition, serve func(record.Partition) T, then func(map[record.Partition]T)) {
	answers := make(map[record.Partition]T, len(partitions))
	if len(partitions) == 0 {
		t.soon(func() { then(answers) })
	}
	for _, p := range partitions {
		ask(t, what, repeatable, func() (T, error) { return serve(p), nil }, func(answer T) {
			if answers[p] = answer; len(answers) == len(partitions) {
				then(answers)
			}
		})
	}
}

// mark is what a task has written to the control topic. A closing one counts only if its writer was the last to start.
type mark struct {
	by *task
	at record.Offset
}

func (t *task) writeMarks(marks map[record.Partition]step.Mark) {
	w := t.world
	tell(t, "write marks", repeatable, func() error {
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
