package actors

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/levada-streams/levada/actors/internal/deploy"
	"github.com/levada-streams/levada/actors/internal/transfer"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/partitions/supervisor"
)

// recheck tells the node that it has events, that the cluster has changed, or that a time has come.
type recheck struct{}

// quiet keeps protoactor from logging the whole of a message whose actor has gone.
type quiet struct{ message any }

func (quiet) IgnoreDeadLetterLogging() {}

// nodeActor is the parent of the task actors of one layout. It carries out what its supervisor decides.
type nodeActor struct {
	run      *run
	layout   *deploy.Layout
	core     *supervisor.Supervisor
	surveyor *surveyor
	borrower *transfer.Borrower
	life     context.Context
	done     chan<- supervisor.Outcome

	self  *actor.PID
	tasks map[graph.TaskID]*taskActor
	byPID map[string]*taskActor
	timer *time.Timer
	// events wait for the recheck that nudged says is in the mailbox, so that a burst of them costs one step.
	events []supervisor.Event
	nudged atomic.Bool
}

// supervise runs a layout's tasks until they have all stopped, and returns why they did.
func (r *run) supervise(ctx context.Context, l *deploy.Layout) (end supervisor.Outcome) {
	done := make(chan supervisor.Outcome, 1)
	n := newNodeActor(context.WithoutCancel(ctx), r, l, done)
	r.Registry.Begin(l.Plan)
	r.Member.Send(membership.LaidOut{Edition: l.Edition, Stages: membership.StagesOf(l.Plan), Run: r.Ends})
	root := r.system.Root
	pid := root.SpawnPrefix(actor.PropsFromProducer(func() actor.Actor { return n }), "levada-"+r.ID)

	// The watchers go on through a hand-over, which follows the end of ctx.
	watching, stopWatching := context.WithCancel(n.life)
	var watchers sync.WaitGroup
	watch := func(wait func(context.Context, *deploy.Layout) supervisor.Outcome) {
		watchers.Go(func() {
			if why := wait(watching, l); watching.Err() == nil {
				root.Send(pid, quiet{supervisor.ShutDown{Outcome: why}})
			}
		})
	}
	watchers.Go(func() { n.surveyor.serve(watching) })
	watch(r.WatchTopics)
	watch(r.WatchMembership)
	if r.Ends != nil {
		watch(r.AwaitEnd)
	}
	select {
	case end = <-done:
	case <-ctx.Done():
		root.Send(pid, quiet{supervisor.HandOver{}})
		end = <-done
	}
	stopWatching()
	watchers.Wait()
	r.node.Store(nil)
	_ = root.StopFuture(pid).Wait() // it has no children left, and stops at once
	return end
}

func newNodeActor(life context.Context, r *run, l *deploy.Layout, done chan<- supervisor.Outcome) *nodeActor {
	c := r.app.config
	core := supervisor.New(r.Member.Now(), supervisor.Setup{
		Plan: l.Plan, Memory: c.Memory, CloseTimeout: c.CloseTimeout, KeepMoved: c.KeepMoved, RemoveState: c.RemoveState,
		OnDisk: func(id graph.TaskID, stage *graph.Stage) bool { return r.HasFiles(l, stage, id.Partition) },
		Disk:   &r.disk, Jitter: rand.Int64N, Logger: r.Logger,
	})
	return &nodeActor{
		run: r, layout: l, core: core, surveyor: newSurveyor(r, l), borrower: transfer.NewBorrower(r.Member, c.Memory), life: life, done: done,
		tasks: map[graph.TaskID]*taskActor{}, byPID: map[string]*taskActor{},
	}
}

// tell sends the supervisor an event, and nudge has it look again. Any goroutine may call them.
func (n *nodeActor) tell(e supervisor.Event) { n.run.system.Root.Send(n.self, quiet{e}) }

func (n *nodeActor) nudge() {
	if n.nudged.CompareAndSwap(false, true) {
		n.run.system.Root.Send(n.self, quiet{recheck{}})
	}
}

// Receive implements actor.Actor.
func (n *nodeActor) Receive(c actor.Context) {
	message := c.Message()
	if q, ok := message.(quiet); ok {
		message = q.message
	}
	switch m := message.(type) {
	case *actor.Started:
		n.self, n.timer = c.Self(), time.AfterFunc(time.Hour, n.nudge)
		n.run.node.Store(n)
		n.step(c)
	case recheck:
		n.nudged.Store(false)
		n.step(c)
	case supervisor.Event:
		n.events = append(n.events, m)
		n.nudge()
	case *actor.Terminated:
		if t := n.byPID[m.Who.Id]; t != nil {
			delete(n.byPID, m.Who.Id)
			delete(n.tasks, t.Task)
			if t.err != nil {
				n.run.app.observed.TaskFailed(t.Task, t.err)
			}
			n.events = append(n.events, t.exit())
			n.step(c)
		}
	}
}

// HandleFailure implements actor.SupervisorStrategy. A task that panics is stopped and replaced, never restarted:
// protoactor's restart would hand the old task's queued batches to the new one.
func (n *nodeActor) HandleFailure(_ *actor.ActorSystem, s actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, _, _ any) {
	s.StopChildren(child)
}

func (n *nodeActor) step(c actor.Context) {
	member, events := n.run.Member, n.events
	n.events = nil
	view := member.View()
	for _, work := range n.core.Step(member.Now(), view, events...) {
		n.perform(c, work)
	}
	n.run.Registry.DiskFailed(n.run.disk.Trouble())
	if n.timer.Stop(); n.core.Deadline() != record.EndOfTime {
		n.timer.Reset(time.Duration(n.core.Deadline()-member.Now()) * time.Millisecond)
	}
}

func (n *nodeActor) perform(c actor.Context, work supervisor.Work) {
	switch w := work.(type) {
	case supervisor.Spawn:
		t := newTaskActor(n, w)
		t.pid = c.Spawn(actor.PropsFromProducer(func() actor.Actor { return t }))
		n.tasks[w.Task], n.byPID[t.pid.Id] = t, t
	case supervisor.Promote:
		c.Send(n.tasks[w.Task].pid, quiet{w})
	case supervisor.Resize:
		c.Send(n.tasks[w.Task].pid, quiet{step.Resize{Memory: w.Memory}})
	case supervisor.Stop:
		c.Send(n.tasks[w.Task].pid, quiet{w})
	case supervisor.Kill:
		n.tasks[w.Task].cancel()
		c.Stop(n.tasks[w.Task].pid)
	case supervisor.RemoveFiles:
		if err := n.run.RemoveFiles(n.layout, w.Stage, w.Task.Partition); err != nil {
			n.run.Logger.Warn("cannot remove the state of a task that has moved", "task", w.Task, "error", err)
		}
	case supervisor.ProbeDisk:
		if n.run.HasRoom() {
			n.tell(supervisor.HasRoom{})
		}
	case supervisor.Tell:
		n.run.Member.Send(w.Event)
	case supervisor.Done:
		n.done <- w.Outcome
	}
}
