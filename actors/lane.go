package actors

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// lane carries out what a node's changelog.Lane decides. Any goroutine may call its methods.
type lane struct {
	run     *run
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	mu       sync.Mutex
	core     *changelog.Lane
	producer *changelog.Producer
	timer    *time.Timer
	deadline int64
	tasks    map[graph.TaskID]*taskActor
	answers  map[*step.Share]chan error
	// fenced has a fence of each lane that has been asked for. One is enough, and all of a dead node's tasks ask at once.
	fenced map[string]*fence
}

type fence struct {
	done chan struct{}
	err  error
}

func newLane(r *run) *lane {
	l := &lane{
		run: r, core: changelog.NewLane(r.Member.Node(), r.app.config.CommitInterval.Milliseconds()),
		tasks: map[graph.TaskID]*taskActor{}, answers: map[*step.Share]chan error{}, fenced: map[string]*fence{},
	}
	l.life, l.end = context.WithCancel(context.Background())
	l.timer = time.AfterFunc(time.Hour, func() { l.tell(changelog.Tick{}) })
	return l
}

// close follows the end of the node's last task.
func (l *lane) close() {
	l.mu.Lock()
	l.end()
	l.timer.Stop()
	l.mu.Unlock()
	l.workers.Wait()
}

func (l *lane) queue(t *taskActor, w step.AwaitTurn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tasks[t.Task] = t
	l.step(changelog.Queued{Task: t.Task, AwaitTurn: w})
}

func (l *lane) forget(task graph.TaskID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.tasks, task)
	l.step(changelog.Gone{Task: task})
}

// offer returns once the share has its answer.
func (l *lane) offer(ctx context.Context, task graph.TaskID, share *step.Share) (err error) {
	answer := make(chan error, 1)
	l.mu.Lock()
	l.answers[share] = answer
	l.step(changelog.Offered{Task: task, Share: share})
	l.mu.Unlock()
	select {
	case err = <-answer:
	case <-ctx.Done():
		err = ctx.Err()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.answers, share)
	return err
}

func (l *lane) tell(e changelog.LaneEvent) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, rang := e.(changelog.Tick); rang {
		l.deadline = 0
	}
	l.step(e)
}

func (l *lane) step(e changelog.LaneEvent) {
	if l.life.Err() != nil {
		return
	}
	for _, work := range l.core.Step(time.Now().UnixMilli(), e) {
		l.perform(work)
	}
	l.run.Client.ExpectCommit(max(l.core.NextRound(), 0))
	if at := l.core.Deadline(); at != l.deadline {
		if l.deadline = at; at == record.EndOfTime {
			l.timer.Stop()
		} else {
			l.timer.Reset(time.Until(time.UnixMilli(max(at, 0))))
		}
	}
}

func (l *lane) perform(work changelog.LaneWork) {
	switch w := work.(type) {
	case changelog.Call:
		l.tasks[w.Task].tell(w.Turn)
	case changelog.Answer:
		if answer, awaited := l.answers[w.Share]; awaited {
			answer <- w.Err
		}
	case changelog.Open:
		l.workers.Go(func() { l.open(w.Name) })
	case changelog.Send:
		producer := l.producer
		l.workers.Go(func() {
			sent := producer.Send(l.life, w, l.run.pace.Patience())
			if sent.Err != nil && l.life.Err() == nil {
				l.run.Logger.Info("a shared transaction failed; the tasks go on with another", "error", sent.Err)
			}
			l.tell(sent)
		})
	case changelog.Close:
		l.startFence(w.Name)
	}
}

func (l *lane) open(name string) {
	r := l.run
	producer, err := changelog.FenceFor(l.life, r.Client, graph.LaneID(r.ID, name), r.ID, r.pace.Timeout())
	if err == nil {
		err = r.Control.RecordProducer(l.life, producer.ID())
	}
	if err == nil {
		err = r.Control.RecordLane(l.life, name)
	}
	if err != nil && l.life.Err() == nil {
		r.Logger.Warn("cannot open a shared transaction; each task commits alone, which costs the brokers more", "error", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.producer = producer
	l.step(changelog.Opened{Err: err})
	peers := r.Member.View().Peers
	for _, other := range r.Control.Lanes() { // those of nodes that are gone would stay on record
		if l.life.Err() == nil && !slices.ContainsFunc(peers, func(p membership.Peer) bool { return strings.HasPrefix(other, p.Node) }) {
			l.startFence(other)
		}
	}
}

// fence returns once a lane can commit nothing more for a task that is opening.
func (l *lane) fence(ctx context.Context, task graph.TaskID, name string) error {
	for ctx.Err() == nil {
		l.mu.Lock()
		spared, busy := l.core.Spares(task, name)
		if !spared {
			f := l.startFence(name)
			l.mu.Unlock()
			select {
			case <-f.done:
				return f.err
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if l.mu.Unlock(); !busy {
			return nil
		}
		time.Sleep(2 * time.Millisecond)
	}
	return ctx.Err()
}

func (l *lane) startFence(name string) *fence {
	if f := l.fenced[name]; f != nil {
		return f
	}
	f := &fence{done: make(chan struct{})}
	l.fenced[name] = f
	l.workers.Go(func() {
		f.err = l.run.FenceLane(l.life, name)
		if close(f.done); f.err == nil {
			_ = l.run.Control.ForgetLane(l.life, name) // the next lane to open would do that
			return
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.fenced, name)
	})
	return f
}
