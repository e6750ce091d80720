package actors

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/partitions"
	"github.com/levada-streams/levada/state"
	"github.com/levada-streams/levada/streams"
)

// fetchGap is how long without a fetch counts as an outage. A feed reports about once a second.
const fetchGap = 5 * time.Second

var errGoexit = errors.New("user code called runtime.Goexit")

// Messages to a task, beside the events of its core.
type (
	stop struct{ remove bool }
	// promote makes a standby the owner.
	promote struct{ claim int64 }
	// workFailed says that Kafka did not do what the core asked, or that it is unknown whether it did.
	workFailed struct{ err error }
)

// taskActor is one life of a task. It owns the stores and the producer, and performs the work that its core decides on.
// Whatever goes wrong, it stops; its supervisor spawns another.
type taskActor struct {
	run    *run
	node   *node
	layout *layout
	id     graph.TaskID
	stage  *graph.Stage
	token  string // tells this life from all others
	logger *slog.Logger
	memory int64
	ends   *step.Run
	claim  int64 // 0 for a standby

	self, parent *actor.PID
	ctx          context.Context
	cancel       context.CancelFunc
	workers      sync.WaitGroup

	core     *partitions.Task
	stores   kv.Set
	producer *changelog.Producer
	feeds    map[int]*kafka.Feed
	timer    *time.Timer
	deadline int64
	standing standing
	remove   bool

	// The supervisor reads these once the actor has terminated.
	err         error
	kafkaFailed bool
	progressed  bool
	offsets     map[record.Partition]record.Offset // as last committed
}

// standing is the part of a task's status that its node acts on.
type standing struct {
	phase      step.Phase
	settled    bool
	diskFailed bool
	staleness  membership.Staleness
}

func newTaskActor(n *node, s *slot, parent *actor.PID, claim, memory int64) *taskActor {
	t := &taskActor{
		run: n.run, node: n, layout: n.layout, id: s.id, stage: s.stage, token: rand.Text(), parent: parent,
		logger: n.run.config.Logger.With("task", s.id), memory: memory, ends: n.ends, claim: claim,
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

func (t *taskActor) open() {
	specs := t.layout.Specs(t.stage, t.id.Partition, t.run.dir)
	limits := t.run.refusals.Limits()
	for i, spec := range specs {
		if l, ok := limits[t.layout.Changelog(t.stage.Stores[i])]; ok {
			specs[i].MaxRecord = min(spec.MaxRecord, l.Size)
		}
		specs[i].Discarded = func(why error) {
			t.logger.Warn("rebuilding a store from its changelog", "store", spec.Name, "reason", why)
		}
	}
	var err error
	if t.stores, err = state.Open(specs); err != nil {
		t.end(err)
		return
	}
	t.core = partitions.New(step.Setup{
		Plan: t.layout.Plan, Stage: t.stage, Partition: t.id.Partition, Stores: t.stores, Dir: t.run.dir, Global: t.run.board.global,
		Context: t.ctx, Logger: t.logger, Memory: t.memory, CommitInterval: t.run.config.CommitInterval, Run: t.ends,
		FetchGap: fetchGap, SkipLost: t.run.config.SkipLostHistory, Refusals: &t.run.refusals, Room: t.run.pace.room(),
	})
	if t.claim == 0 {
		t.step(step.Stand{})
	} else {
		t.step(step.Own{})
	}
}

func (t *taskActor) handle(message any) {
	switch m := message.(type) {
	case stop:
		t.remove = m.remove
		t.step(step.Stop{})
	case promote:
		t.claim = m.claim
		t.step(step.Own{})
	case workFailed:
		t.kafkaFailed = true
		t.end(m.err)
	case fenced:
		t.producer = m.producer
		t.step(step.Fenced{})
	case step.Located:
		t.offsets = m.Offsets
		t.step(m)
	case committed:
		t.offsets, t.progressed = m.offsets, true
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

// announce posts the task's status, and wakes the node if that has to act on it.
func (t *taskActor) announce(status step.Status) {
	t.run.board.post(t.id, t.claim, status, t.stores)
	now := standing{phase: status.Phase, settled: status.Settled, diskFailed: status.DiskFailure != ""}
	if status.Phase != step.Running {
		now.staleness = membership.StalenessOf(status.Lag)
	}
	if now == t.standing {
		return
	}
	if now.phase != t.standing.phase {
		t.logger.Debug("the task is " + string(now.phase))
	}
	t.standing = now
	t.progressed = t.progressed || t.claim == 0 && now.staleness == membership.Warm // it has no commits to show for that
	t.node.nudge()
}

// recordFailed reports whether a record ended the task, as it would any owner.
func (t *taskActor) recordFailed() bool {
	_, failed := errors.AsType[*streams.RecordError](t.err)
	return failed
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
		t.run.board.vacate(t.id, last, t.err)
	}()
	t.cancel()
	if t.timer != nil {
		t.timer.Stop()
	}
	for _, feed := range t.feeds {
		feed.Stop()
	}
	t.workers.Wait()
	if t.core != nil {
		t.core.Release()
		last = t.core.Status()
		if err := t.stores.Close(t.remove || errors.Is(t.err, kv.ErrDamaged)); err != nil {
			t.logger.Warn("cannot close the local state", "error", err)
		}
	}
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
