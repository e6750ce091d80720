package actors

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"go.opentelemetry.io/otel/trace"

	"github.com/levada-streams/levada/actors/internal/deploy"
	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/partitions"
	"github.com/levada-streams/levada/partitions/supervisor"
	"github.com/levada-streams/levada/state"
	"github.com/levada-streams/levada/streams"
)

// fetchGap is how long without a fetch counts as an outage. A feed reports every second or two.
const fetchGap = 5 * time.Second

var errGoexit = errors.New("user code called runtime.Goexit")

// workFailed says that Kafka did not do what the core asked, or that it is unknown whether it did.
type workFailed struct{ err error }

// taskActor is one life of a task. It owns the bbolt stores and the changelog producer, and performs the work that its core
// decides on. Whatever goes wrong, it stops; its supervisor spawns another, which replays the changelogs.
type taskActor struct {
	supervisor.Spawn
	run    *run
	node   *nodeActor
	layout *deploy.Layout
	token  string // tells this life from all others, on any node
	logger *slog.Logger

	// The node reads pid, and the task self.
	pid, self *actor.PID
	ctx       context.Context
	cancel    context.CancelFunc
	workers   sync.WaitGroup

	setup    step.Setup
	core     *partitions.Task
	stores   kv.Set
	received kv.Copy // the last from a peer
	producer *changelog.Producer
	feeds    map[int]*kafka.Feed
	timer    *time.Timer
	deadline int64
	phase    step.Phase
	standing supervisor.Standing
	remove   bool
	restore  trace.Span // while it is restoring

	// These say how it ended.
	err         error
	kafkaFailed bool
	committed   bool
	offsets     map[record.Partition]record.Offset // as last committed
}

func newTaskActor(n *nodeActor, w supervisor.Spawn) *taskActor {
	t := &taskActor{
		Spawn: w, run: n.run, node: n, layout: n.layout, token: rand.Text(), logger: n.run.Logger.With("task", w.Task),
		feeds: map[int]*kafka.Feed{},
	}
	t.ctx, t.cancel = context.WithCancel(n.life)
	return t
}

// Receive implements actor.Actor.
func (t *taskActor) Receive(c actor.Context) {
	switch m := c.Message().(type) {
	case *actor.Started:
		t.self = c.Self()
		t.isolate(c, t.open)
	case quiet:
		if t.ctx.Err() == nil {
			t.isolate(c, func() { t.handle(m.message) })
		}
	case *actor.Stopping:
		t.close()
	}
}

// isolate runs f on a goroutine of its own, because runtime.Goexit in user code would wedge the mailbox.
// A panic goes on to the supervisor.
func (t *taskActor) isolate(c actor.Context, f func()) {
	crashed := make(chan error)
	go func() {
		err := errGoexit
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
			}
			crashed <- err
		}()
		growStack(0)
		f()
		err = nil
	}()
	if err := <-crashed; err != nil {
		t.end(err)
		panic(err)
	}
	if t.ctx.Err() != nil {
		c.Stop(t.self)
	}
}

// growStack gives a new goroutine the stack that most operators need, while it has no frames to move. Doubling it
// several times from deep inside them takes up to 3% of a job's time.
//
//go:noinline
func growStack(i int) byte {
	var frame [24 << 10]byte
	return frame[i]
}

func (t *taskActor) open() {
	specs := t.layout.Specs(t.Stage, t.Task.Partition, t.run.Dir)
	var copyable []string
	for i, spec := range specs {
		if state.Copyable(spec) {
			copyable = append(copyable, spec.Name)
		}
		specs[i].MaxRecord = min(spec.MaxRecord, t.run.Refusals.MaxRow(t.layout.Changelog(t.Stage.Stores[i])))
		specs[i].Discarded = func(why error) {
			t.logger.Warn("rebuilding a store from its changelog", "store", spec.Name, "reason", why)
		}
	}
	var err error
	if t.stores, err = state.Open(specs); err != nil {
		t.end(err)
		return
	}
	t.setup = step.Setup{
		Plan: t.layout.Plan, Stage: t.Stage, Partition: t.Task.Partition, Stores: t.stores, Dir: t.run.Dir, Global: t.run.Registry.Global,
		Context: t.ctx, Logger: t.logger, Memory: t.Memory, CommitInterval: t.run.app.config.CommitInterval, Run: t.Run,
		FetchGap: fetchGap, SkipLost: t.run.app.config.SkipLostHistory, Refusals: &t.run.Refusals, Room: t.run.pace.Room(), Turns: true,
		Copyable: copyable,
	}
	t.core = partitions.New(t.setup)
	if t.Claim == 0 {
		t.step(step.Stand{})
	} else {
		t.step(step.Own{})
	}
}

func (t *taskActor) handle(message any) {
	switch m := message.(type) {
	case supervisor.Stop:
		t.remove = m.Remove
		t.step(step.Stop{})
	case supervisor.Promote:
		t.Claim = m.Claim
		t.step(step.Own{})
	case workFailed:
		t.kafkaFailed = true
		t.end(m.err)
	case fenced:
		t.producer = m.producer
		t.step(step.Fenced{})
	case step.Located:
		t.offsets = map[record.Partition]record.Offset{}
		maps.Copy(t.offsets, m.Offsets)
		t.step(m)
	case committed:
		maps.Copy(t.offsets, m.offsets)
		t.committed = t.committed || t.standing.Running // the commit with which a task opens is no progress
		t.step(m.Committed)
	case step.Tick:
		t.deadline = 0
		t.step(m)
	case step.Event:
		t.step(m)
	}
}

// step gives the core an event, and sets off the work that comes of it.
func (t *taskActor) step(e step.Event) {
	for _, w := range t.core.Step(time.Now().UnixMilli(), e) {
		t.perform(w)
	}
	if t.ctx.Err() != nil {
		return
	}
	t.announce(t.core.Status())
	if at := t.core.Deadline(); at != t.deadline {
		t.deadline = at
		if t.timer != nil {
			t.timer.Stop()
		}
		if at != record.EndOfTime {
			t.timer = time.AfterFunc(time.Until(time.UnixMilli(max(at, 0))), func() { t.tell(step.Tick{}) })
		}
	}
}

// announce publishes the task's status, and tells the supervisor if that has to act on it.
func (t *taskActor) announce(status step.Status) {
	t.run.Registry.Publish(t.Task, t.Claim, status, t.stores)
	t.traceRestore(status.Phase == step.Restoring, status.Counters[graph.Restored], nil)
	standing := supervisor.StandingOf(status)
	if status.Phase != t.phase {
		t.logger.Debug("the task is " + string(status.Phase))
	} else if standing == t.standing {
		return
	}
	t.phase, t.standing = status.Phase, standing
	t.node.tell(supervisor.Reported{Task: t.Task, Life: t.Life, Standing: standing})
}

// tell sends the actor a message, from any goroutine.
func (t *taskActor) tell(message any) { t.run.system.Root.Send(t.self, quiet{message}) }

// end makes the actor stop after the message that it is handling.
func (t *taskActor) end(err error) {
	if t.ctx.Err() == nil {
		t.err = err
	}
	t.cancel()
}

// close releases all that the task holds. It must not panic: protoactor would never report the actor as terminated.
func (t *taskActor) close() {
	var last step.Status
	defer func() {
		if p := recover(); p != nil {
			t.err = errors.Join(t.err, fmt.Errorf("panic while closing: %v", p))
		}
		t.traceRestore(false, last.Counters[graph.Restored], t.err)
		t.run.Registry.Vacate(t.Task, last, t.err)
	}()
	t.cancel()
	if t.timer != nil {
		t.timer.Stop()
	}
	for _, feed := range t.feeds {
		feed.Stop()
	}
	t.workers.Wait()
	if t.received != nil {
		t.received.Discard()
	}
	t.run.lane.forget(t.Task)
	t.node.surveyor.forget(t.Task)
	if t.core != nil {
		t.core.Release()
		last = t.core.Status()
		if err := t.stores.Close(t.remove || errors.Is(t.err, kv.ErrDamaged)); err != nil {
			t.logger.Warn("cannot close the local state", "error", err)
		}
	}
}

// exit says how the task ended. The node calls it once the actor has terminated.
func (t *taskActor) exit() supervisor.Exited {
	e := supervisor.Exited{
		Task: t.Task, Err: t.err, Position: t.position(), Committed: t.committed, OnDisk: t.run.HasFiles(t.layout, t.Stage, t.Task.Partition),
	}
	switch _, badRecord := errors.AsType[*streams.RecordError](t.err); {
	case badRecord:
		e.Cause = supervisor.BadRecord
	case kafka.Permanent(t.err):
		e.Cause = supervisor.KafkaRefused
	case errors.Is(t.err, kafka.ErrTopicGone):
		e.Cause = supervisor.TopicGone
	case t.kafkaFailed:
		e.Cause = supervisor.KafkaFailed
	}
	return e
}

// position says how far the task had committed.
func (t *taskActor) position() string {
	var parts []string
	for p, offset := range t.offsets {
		parts = append(parts, fmt.Sprintf("offset %d of %v", offset.Next, p))
	}
	if slices.Sort(parts); len(parts) == 0 {
		return "its start"
	}
	return strings.Join(parts, ", ")
}
