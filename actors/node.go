package actors

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/outage"
	"github.com/levada-streams/levada/internal/model/step"
)

// outcome is why a node stopped its tasks. The zero value is a clean end.
type outcome struct {
	err error
	// replan is why the job must be laid out again, and misplaced the topic that has to be forwarded.
	replan, misplaced string
}

// Messages to the node.
type (
	shutDown struct{ outcome }
	// handOver is a clean shutDown, once other nodes have taken the tasks.
	handOver struct{}
	// recheck says that a task's status or the cluster has changed, or that a time has come.
	recheck struct{}
)

// quiet keeps protoactor from logging the whole of a message whose actor has gone.
type quiet struct{ message any }

func (quiet) IgnoreDeadLetterLogging() {}

// node is the actor that supervises the tasks of one layout.
type node struct {
	run      *run
	layout   *layout
	self     *actor.PID
	surveyor *surveyor
	slots    []*slot
	globals  int
	live     map[string]*slot // by actor id
	// ends is the run to the end that the tasks were given, and copies what the coordinator was last told.
	ends   *step.Run
	copies membership.Copies

	// leaveBy is set while tasks are being handed over.
	leaveBy  time.Time
	stopping bool
	outcome  outcome
	life     context.Context
	done     chan<- outcome

	timer  *time.Timer
	nextAt time.Time
	// nudged says that a recheck is in the mailbox.
	nudged atomic.Bool
}

// supervise runs a layout's tasks until they have all stopped, and returns why they did.
func (r *run) supervise(ctx context.Context, l *layout) outcome {
	done := make(chan outcome, 1)
	n := &node{run: r, layout: l, live: map[string]*slot{}, life: context.WithoutCancel(ctx), done: done}
	n.surveyor = newSurveyor(r, l.Plan)
	for _, stage := range l.Stages {
		for i := range int32(stage.Tasks) {
			s := &slot{id: graph.TaskID{Stage: stage.Name, Partition: i}, stage: stage}
			n.findFiles(s)
			n.slots = append(n.slots, s)
		}
		if stage.Global != nil {
			n.globals++
		}
	}
	r.board.begin(l.Plan)
	r.member.Send(membership.LaidOut{Edition: l.edition, Stages: membership.StagesOf(l.Plan), Run: r.ends})
	root := r.system.Root
	pid := root.SpawnPrefix(actor.PropsFromProducer(func() actor.Actor { return n }), "levada-"+r.config.ID)

	// The watchers go on through a hand-over, which follows the end of ctx.
	watching, stopWatching := context.WithCancel(n.life)
	var watchers sync.WaitGroup
	watch := func(wait func(context.Context, *layout) outcome) {
		watchers.Go(func() {
			if why := wait(watching, l); watching.Err() == nil {
				root.Send(pid, quiet{shutDown{why}})
			}
		})
	}
	watchers.Go(func() { n.surveyor.serve(watching) })
	watch(r.watchTopics)
	watch(r.watchMembership)
	if r.ends != nil {
		watch(r.awaitEnd)
	}
	var end outcome
	select {
	case end = <-done:
	case <-ctx.Done():
		root.Send(pid, quiet{handOver{}})
		end = <-done
	}
	stopWatching()
	watchers.Wait()
	r.node.Store(nil)
	_ = root.StopFuture(pid).Wait() // it has no children left, and stops at once
	return end
}

// nudge has the node look at its tasks again. Any goroutine may call it.
func (n *node) nudge() {
	if n.nudged.CompareAndSwap(false, true) {
		n.run.system.Root.Send(n.self, quiet{recheck{}})
	}
}

// Receive implements actor.Actor.
func (n *node) Receive(c actor.Context) {
	message := c.Message()
	if q, ok := message.(quiet); ok {
		message = q.message
	}
	switch m := message.(type) {
	case *actor.Started:
		n.self, n.timer = c.Self(), time.AfterFunc(time.Hour, n.nudge)
		n.run.node.Store(n)
	case recheck:
		n.nudged.Store(false)
	case *actor.Terminated:
		n.terminated(m.Who)
	case shutDown:
		n.shutDown(m.outcome)
	case handOver:
		n.leaveBy = time.Now().Add(n.run.config.CloseTimeout)
		n.run.member.Send(membership.Leave{})
	default:
		return
	}
	if n.done != nil {
		n.proceed(c)
	}
}

// proceed does whatever the node's state allows, whichever message changed it.
func (n *node) proceed(c actor.Context) {
	view := n.run.member.View()
	n.nextAt = time.Now().Add(time.Hour)
	switch leaving := !n.leaveBy.IsZero(); {
	case n.stopping:
	case leaving && (view.Free || !time.Now().Before(n.leaveBy)):
		n.shutDown(outcome{})
	case leaving:
		n.wakeAt(n.leaveBy)
	case view.Seated && n.ends != nil && !reflect.DeepEqual(n.ends, view.Run):
		n.shutDown(outcome{replan: "other nodes have begun a new run to the end"})
	case view.Seated:
		n.ends = view.Run
	}
	if n.stopping {
		n.stopTasks(c)
	} else {
		n.follow(c, view)
		n.watchDisk(time.Now())
	}
	n.cutShort(c)
	n.yield(view)
	if n.timer.Reset(time.Until(n.nextAt)); n.stopping && len(n.live) == 0 {
		n.finish()
	}
}

func (n *node) wakeAt(at time.Time) {
	if at.Before(n.nextAt) {
		n.nextAt = at
	}
}

// HandleFailure implements actor.SupervisorStrategy. A task that panics is stopped and replaced, never restarted:
// protoactor's restart would hand the old task's queued batches to the new one.
func (n *node) HandleFailure(_ *actor.ActorSystem, s actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, _, _ any) {
	s.StopChildren(child)
}

func (n *node) terminated(who *actor.PID) {
	s := n.live[who.Id]
	if s == nil {
		return
	}
	delete(n.live, who.Id)
	ended, task, err := s.life, s.task, s.task.err
	if s.life, s.diskFailure = (life{}), ""; diskFull(err) {
		s.diskFailure = err.Error()
	}
	n.findFiles(s)
	// An owner that may have been replaced cannot trust what it saw: its successor purges what it has read.
	doubted := ended.claim != 0 && !n.run.member.View().Holds(s.id, ended.claim, n.run.member.Now())
	fatal, isFatal := errors.AsType[step.FatalError](err)
	switch {
	case isFatal && (!doubted || task.recordFailed()):
		n.shutDown(outcome{err: fatal.Err})
	case kafka.Permanent(err) && !doubted || errors.Is(err, kv.ErrNewerFormat):
		n.shutDown(outcome{err: fmt.Errorf("task %v: %w", s.id, err)})
	case !ended.stopBy.IsZero() || n.stopping:
		if err != nil {
			n.run.config.Logger.Warn("a task did not close cleanly; its next owner replays what it lacks", "task", s.id, "error", err)
		}
	case errors.Is(err, kafka.ErrTopicGone):
		n.shutDown(outcome{replan: err.Error()})
	default:
		if !doubted {
			s.strike(task)
		}
		if s.strikes == maxStrikes {
			n.shutDown(outcome{err: fmt.Errorf("task %v failed %d times at %s: %w", s.id, maxStrikes, s.struckAt, err)})
			return
		}
		// A task that meets an outage commits as it closes, even if it has not moved.
		wait := s.pause(task.progressed && !outage.Is(err))
		n.run.config.Logger.Warn("a task failed; replacing it", "task", s.id, "error", err, "after", wait.Round(time.Millisecond))
	}
}

func (n *node) shutDown(why outcome) {
	if n.outcome.err == nil && (why.err != nil || !n.stopping) {
		n.outcome = why
	}
	n.stopping = true
}

// stopTasks asks the tasks to close, global tables last.
func (n *node) stopTasks(c actor.Context) {
	onlyGlobals := true
	for _, s := range n.live {
		onlyGlobals = onlyGlobals && s.stage.Global != nil
	}
	for _, s := range n.live {
		if s.stage.Global == nil || onlyGlobals {
			n.stop(c, s, n.removing())
		}
	}
}

func (n *node) removing() bool { return n.run.config.RemoveState && n.outcome.replan == "" }

func (n *node) finish() {
	n.timer.Stop()
	for _, s := range n.slots {
		if n.removing() && !s.idleSince.IsZero() {
			n.removeFiles(s)
		}
	}
	n.done <- n.outcome
	n.done = nil
}
