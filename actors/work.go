package actors

import (
	"context"
	"fmt"
	"time"

	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/partitions/supervisor"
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
			producer, err := changelog.FenceFor(t.ctx, r.Client, graph.TransactionalID(r.ID, t.Task), r.ID, r.pace.Timeout())
			if err != nil {
				return nil, err
			}
			return fenced{producer}, r.Control.RecordProducer(t.ctx, producer.ID())
		})
	case step.Locate:
		t.async(func() (any, error) {
			return supervisor.Locate(&t.layout.Layout, &t.setup, w).Run(func(request step.Request) error {
				if f, ok := request.(*step.FenceLane); ok {
					return r.lane.fence(t.ctx, t.Task, f.Name)
				}
				return r.Server(t.ctx, t.layout)(request)
			})
		})
	case step.Follow:
		t.feeds[w.Feed] = r.Client.Follow(w.Partition, w.From, w.Credit, func(f record.Fetched, err error) {
			t.answer(step.Fetched{Feed: w.Feed, Fetched: f}, err)
		})
		if t.feeds[w.Feed].WatchSilence(w.Silence); w.Paced {
			t.feeds[w.Feed].Pace()
		}
	case step.Credit:
		t.feeds[w.Feed].Credit(w.Bytes)
	case step.Unfollow:
		t.feeds[w.Feed].Stop()
		delete(t.feeds, w.Feed)
	case step.Survey:
		t.node.surveyor.ask(t.Task, w, t.answer)
	case step.Inquire:
		t.async(func() (any, error) {
			return step.Inquired{Inquire: w, Whose: r.Client.OpenTransaction(t.ctx, w.Partition, w.Offset)}, nil
		})
	case step.AwaitTurn:
		r.lane.queue(t, w)
	case step.Commit:
		producer := t.producer
		t.async(func() (any, error) { return t.commit(producer, w) })
	case step.WriteMarks:
		t.async(func() (any, error) { return step.Marked{}, r.Control.WriteMarks(t.ctx, t.token, w.Marks) })
	case step.Flush:
		t.async(func() (any, error) { return step.Flushed{Err: w.Run()}, nil })
	case step.Call:
		t.workers.Go(func() { t.call(w) })
	case step.Wipe:
		t.wipe(w.Stores)
	case step.Seek:
		t.async(func() (any, error) { return t.node.borrower.Seek(t.ctx, t.Task, w), nil })
	case step.Copy:
		t.async(func() (any, error) { return t.copyStore(w), nil })
	case step.Purge:
		t.workers.Go(func() { t.purge(w) })
	case step.Replan:
		why := supervisor.Outcome{Misplaced: w.Topic, Replan: fmt.Sprintf("topic %q has to be forwarded: %s", w.Topic, w.Reason)}
		t.node.tell(supervisor.ShutDown{Outcome: why})
	case step.Done:
		t.end(w.Err)
	}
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
	ctx, span := t.traceCall(w)
	defer func() {
		if endSpan(span, called.Err); t.ctx.Err() == nil {
			t.tell(called)
		}
	}()
	called.Result, called.Err = w.Run(ctx)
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

func (t *taskActor) commit(producer *changelog.Producer, tx step.Commit) (committed, error) {
	r := t.run
	if err := r.PrepareLateTopic(t.ctx, t.layout, tx.Outputs); err != nil {
		return committed{}, err
	}
	began := time.Now()
	written, err := producer.CommitTask(t.ctx, tx, func(s *step.Share) error { return r.lane.offer(t.ctx, t.Task, s) })
	t.traceCommit(&tx, began, err)
	if r.pace.Took(time.Since(began), tx.Outputs); err != nil {
		r.CommitFailed(t.ctx, err)
		return committed{}, err
	}
	if tx.Last { // these may have been handed over, or will soon be another owner's
		t.node.surveyor.noteCommit(t.Task, nil)
	} else {
		t.node.surveyor.noteCommit(t.Task, tx.Offsets)
	}
	r.app.observed.Committed(t.Task.Stage, time.Since(began))
	return committed{step.Committed{Written: written, Room: r.pace.Room()}, tx.Offsets}, nil
}

func (t *taskActor) purge(w step.Purge) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), purgeTimeout)
	defer cancel()
	if _, err := supervisor.Purge(&t.layout.Layout, w).Run(t.run.Server(ctx, t.layout)); err != nil {
		t.logger.Warn("cannot delete records that are no longer needed; the next purge will", "error", err)
	}
}
