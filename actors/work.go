package actors

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// purgeTimeout bounds a purge, which the task's close waits for.
const purgeTimeout = 5 * time.Second

// Answers that carry something for the actor as well as for its core.
type (
	fenced    struct{ producer *changelog.Producer }
	committed struct {
		step.Committed
		offsets map[record.Partition]record.Offset
	}
)

// perform sets off a piece of the core's work. Nothing here waits for Kafka.
func (t *taskActor) perform(work step.Work) {
	r := t.run
	switch w := work.(type) {
	case step.Fence:
		t.async(func() (any, error) {
			producer, err := r.fence(t.ctx, t.id)
			return fenced{producer}, err
		})
	case step.Locate:
		t.async(func() (any, error) { return t.locate(w) })
	case step.Follow:
		t.feeds[w.Feed] = r.client.Follow(w.Partition, w.From, w.Credit, func(f record.Fetched, err error) {
			t.answer(step.Fetched{Feed: w.Feed, Fetched: f}, err)
		})
	case step.Credit:
		t.feeds[w.Feed].Credit(w.Bytes)
	case step.Unfollow:
		t.feeds[w.Feed].Stop()
		delete(t.feeds, w.Feed)
	case step.Survey:
		t.node.surveyor.ask(t.id, w, t.answer)
	case step.Inquire:
		t.async(func() (any, error) {
			return step.Inquired{Inquire: w, Whose: r.client.OpenTransaction(t.ctx, w.Partition, w.Offset)}, nil
		})
	case step.Commit:
		producer := t.producer
		t.async(func() (any, error) {
			if err := r.prepareLateTopic(t.ctx, t.layout, w.Outputs); err != nil {
				return nil, err
			}
			began := time.Now()
			written, err := producer.Commit(t.ctx, w.Transaction)
			r.pace.took(time.Since(began), w.Outputs)
			if r.learnFrom(t.ctx, err); err == nil {
				r.metrics.committed(t.id.Stage, time.Since(began))
			} else {
				r.lateTopic.Store(false) // someone may have read and deleted it
			}
			return committed{step.Committed{Written: written, Pace: r.pace.spend(t.id, len(w.Outputs), time.Now()), Room: r.pace.room()}, w.Offsets}, err
		})
	case step.WriteMarks:
		t.async(func() (any, error) { return step.Marked{}, r.control.WriteMarks(t.ctx, t.token, w.Marks) })
	case step.Flush:
		t.async(func() (any, error) { return step.Flushed{Err: w.Run()}, nil })
	case step.Call:
		t.workers.Go(func() { t.call(w) })
	case step.Wipe:
		t.wipe(w.Stores)
	case step.Purge:
		t.workers.Go(func() { t.purge(w.Before) })
	case step.Replan:
		why := outcome{misplaced: w.Topic, replan: fmt.Sprintf("topic %q has to be forwarded: %s", w.Topic, w.Reason)}
		r.system.Root.Send(t.parent, quiet{shutDown{why}})
	case step.Done:
		t.end(w.Err)
	}
}

// fence takes over a task's transactional id.
func (r *run) fence(ctx context.Context, id graph.TaskID) (*changelog.Producer, error) {
	return changelog.FenceFor(ctx, r.client, graph.TransactionalID(r.config.ID, id), r.config.ID, r.pace.timeout())
}

// async runs work in the background, and mails its answer to the actor.
func (t *taskActor) async(work func() (any, error)) {
	t.workers.Go(func() { t.answer(work()) })
}

func (t *taskActor) answer(message any, err error) {
	if err != nil {
		message = workFailed{err}
	}
	t.tell(message)
}

// call runs a user's function, and answers even if that ends its goroutine.
func (t *taskActor) call(w step.Call) {
	called := step.Called{ID: w.ID, Err: errGoexit}
	defer func() {
		if t.ctx.Err() == nil {
			t.tell(called)
		}
	}()
	called.Result, called.Err = w.Run()
}

func (t *taskActor) wipe(stores []string) {
	for _, name := range stores {
		if err := t.stores.Wipe(name); err != nil {
			t.end(err)
			return
		}
	}
	t.tell(step.Wiped{})
}

func (t *taskActor) purge(before map[record.Partition]int64) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), purgeTimeout)
	defer cancel()
	err := t.run.recordPurges(ctx, t.layout, before)
	if err == nil {
		err = t.run.client.Purge(ctx, before)
	}
	if err != nil {
		t.logger.Warn("cannot delete records that are no longer needed; the next purge will", "error", err)
	}
}

// locate reads the marks, then the committed offsets, then the ends of the logs. That is the reverse of the order in
// which a rival writes them, so a mark never seems to lack its offset, nor an offset its changelog records.
func (t *taskActor) locate(w step.Locate) (l step.Located, err error) {
	r := t.run
	l = step.Located{ID: w.ID, Logs: t.layout.logs}
	var inputs []record.Partition
	for _, in := range w.Inputs {
		inputs = append(inputs, in.Partition)
	}
	if err = r.control.Sync(t.ctx); err != nil {
		return l, err
	}
	if err = r.refuseOvertaken(t.layout); err != nil {
		return l, err
	}
	if l.Marks, err = r.control.Marks(inputs); err != nil {
		return l, step.FatalError{Err: err}
	}
	if len(inputs) > 0 {
		if l.Offsets, err = r.client.Committed(t.ctx, r.config.ID, inputs...); err != nil {
			return l, err
		}
	}
	all := map[record.Partition]bool{}
	for _, p := range slices.Concat(inputs, w.Logs) {
		all[p] = true
	}
	if l.Spans, err = r.client.Spans(t.ctx, slices.Collect(maps.Keys(all))...); err != nil {
		return l, err
	}
	if err = t.refuseOutdated(l); err != nil {
		return l, err
	}
	if err = t.checkHistory(w.Logs, l); err != nil {
		return l, err
	}
	l.Starts = map[record.Partition]int64{}
	for _, in := range w.Inputs {
		if _, committed := l.Offsets[in.Partition]; !committed {
			if l.Starts[in.Partition], err = t.startOf(in, l.Spans[in.Partition]); err != nil {
				return l, err
			}
		}
	}
	return l, nil
}

// startOf returns where a job that has never read a partition begins.
func (t *taskActor) startOf(in step.Input, span record.Span) (int64, error) {
	switch start, p := in.Start, in.Partition; {
	case start.Latest:
		return span.Stable, nil
	case !start.At.IsZero():
		offsets, err := t.run.client.OffsetsAt(t.ctx, max(start.At.UnixMilli(), 0), p)
		return min(offsets[p], span.End), err
	case start.Group != "":
		offsets, err := t.run.client.Committed(t.ctx, start.Group, p)
		if _, ok := offsets[p]; !ok && err == nil && span.End > span.Start {
			err = step.FatalError{Err: fmt.Errorf("group %q has no offset on %v to start from", start.Group, p)}
		}
		return offsets[p].Next, err
	}
	return span.Start, nil
}
