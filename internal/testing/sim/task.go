package sim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/internal/testing/sim/broker"
	"github.com/levada-streams/levada/partitions"
	"github.com/levada-streams/levada/partitions/supervisor"
	"github.com/levada-streams/levada/state"
)

// fetchWait is the longest that a feed goes without asking, in milliseconds.
const fetchWait = 1000

// task is one life of a task. It performs its core's work as the task actor does.
type task struct {
	supervisor.Spawn
	world *world
	node  *node

	layout   *step.Layout
	setup    step.Setup
	core     *partitions.Task
	stores   kv.Set
	producer producer
	// asking is the last request of an exchange. failed, if set, takes its failure in place of the supervisor.
	asking step.Request
	failed func(error)
	feeds  []*feed
	// committed holds the offsets that its state reflects, and located the last Locate to be answered.
	located   int
	surveyed  int // the last Survey to be asked for
	committed map[record.Partition]record.Offset
	// stale has the ends at which it sees those changelogs whose leader, unknown to it, has been deposed.
	stale map[*broker.Log]int64
	// staleOffsets are those of a deposed coordinator, which it reads while it opens.
	staleOffsets map[record.Partition]record.Offset

	deadline                   int64
	standing                   supervisor.Standing
	stepped, progressed, ended bool
}

type feed struct {
	step.Follow
	log      *broker.Log
	fetching bool
	dueAt    int64
}

var silent = slog.New(slog.DiscardHandler)

func (n *node) spawn(spawn supervisor.Spawn) {
	w := n.world
	specs := n.layout.Specs(spawn.Stage, spawn.Task.Partition, "")
	for i := range specs {
		specs[i].Engine = state.Opener(n.open)
	}
	stores, err := state.Open(specs)
	if w.fail(err); err != nil {
		return
	}
	t := &task{Spawn: spawn, world: w, node: n, layout: n.layout, stores: stores}
	t.setup = step.Setup{
		Plan: n.layout.Plan, Stage: t.Stage, Partition: t.Task.Partition, Stores: stores, Context: context.Background(),
		Logger: silent, Memory: t.Memory, CommitInterval: w.commitInterval, Eager: w.eager, FetchGap: 5 * time.Second, Turns: true,
	}
	t.core = partitions.New(t.setup)
	if n.tasks, n.machine.Disk[t.Task] = append(n.tasks, t), true; t.Claim == 0 {
		t.step(step.Stand{})
	} else {
		t.step(step.Own{})
	}
}

func (t *task) String() string { return t.node.Name + " " + t.Task.String() }

func (t *task) gone() bool { return t.ended || t.node.Ended }

// live is one instant of a task.
func (t *task) live() {
	now := t.world.Now
	if dawn+now >= t.deadline {
		t.step(step.Tick{})
	}
	for _, f := range t.feeds {
		if !f.fetching && f.Credit > 0 && (now >= f.dueAt || f.From < f.log.Span().Stable) {
			t.fetch(f)
		}
	}
	if !t.stepped || t.ended {
		return
	}
	t.stepped = false
	if is := supervisor.StandingOf(t.core.Status()); is != t.standing {
		t.standing = is
		t.node.tell(supervisor.Reported{Task: t.Task, Life: t.Life, Standing: is})
	}
}

func (t *task) step(e step.Event) {
	w := t.world
	if t.gone() {
		return
	}
	if w.Trace != nil {
		w.tracef("%v < %s", t, show(e))
	}
	for _, work := range t.core.Step(dawn+w.Now, e) {
		if w.Trace != nil {
			w.tracef("%v > %s", t, show(work))
		}
		t.perform(work)
	}
	t.deadline, t.stepped = t.core.Deadline(), true
}

func (t *task) perform(work step.Work) {
	kafka := t.world.kafka
	switch w := work.(type) {
	case step.Fence:
		if t.world.Defect == RestoreBeforeFence {
			t.soon(func() { t.step(step.Fenced{}) })
		} else {
			t.fence(func() { t.step(step.Fenced{}) })
		}
	case step.Locate:
		t.locate(w)
	case step.Follow:
		t.feeds = append(t.feeds, &feed{Follow: w, log: kafka.Log(w.Partition)})
	case step.Credit:
		t.feeds[slices.IndexFunc(t.feeds, func(f *feed) bool { return f.Feed == w.Feed })].Credit += w.Bytes
	case step.Unfollow:
		t.feeds = slices.DeleteFunc(t.feeds, func(f *feed) bool { return f.Feed == w.Feed })
	case step.Survey:
		t.surveyed = w.ID
		t.after(max(w.Within.Milliseconds(), instant), func() { t.survey(w) })
	case step.AwaitTurn:
		t.node.lane.step(changelog.Queued{Task: t.Task, AwaitTurn: w})
	case step.Commit:
		t.commit(w)
	case step.WriteMarks:
		t.writeMarks(w.Marks)
	case step.Flush:
		t.flush(w.Run)
	case step.Wipe:
		t.world.count(t, "store rebuilt")
		for _, name := range w.Stores {
			t.world.fail(t.stores.Wipe(name))
		}
		t.soon(func() { t.step(step.Wiped{}) })
	case step.Purge:
		t.purge(w)
	case step.Replan:
		t.node.tell(supervisor.ShutDown{Outcome: supervisor.Outcome{Replan: w.Reason, Misplaced: w.Topic}})
	case step.Done:
		t.end(w.Err, supervisor.Own)
	}
}

func (t *task) flush(run func() error) {
	t.soon(func() {
		err := run()
		if errors.Is(err, errTorn) && t.world.oneIn(2) { // or else the disk was only full
			t.world.crash(t.node)
		}
		t.soon(func() { t.step(step.Flushed{Err: err}) })
	})
}

func (t *task) fetch(f *feed) {
	w, from, asked := t.world, f.From, dawn+t.world.Now
	f.fetching = true
	r := request[record.Fetched]{t, "fetch", repeatable, func() (record.Fetched, error) {
		fetched, err := t.view(f.log).Fetch(from, 1+w.IntN(1<<w.IntN(8)))
		if !slices.Contains(t.feeds, f) {
			err = nil // nobody is listening
		}
		return fetched, err
	}, func(fetched record.Fetched) {
		fetched.Partition, fetched.Asked = f.Partition, asked
		f.From, f.Credit, f.fetching, f.dueAt = fetched.Next, f.Credit-fetched.Batch.Size(), false, w.Now+fetchWait
		t.step(step.Fetched{Feed: f.Feed, Fetched: fetched})
	}}
	r.send()
}

// poll sends each feed's fetch now. A real feed nearly always has one waiting at the broker, whose answer a node
// that freezes will find when it wakes.
func (t *task) poll() {
	for _, f := range t.feeds {
		if !f.fetching && f.Credit > 0 {
			t.fetch(f)
		}
	}
}

// fail ends the task for a request that has failed.
func (t *task) fail(err error) {
	if t.failed == nil {
		t.end(err, supervisor.KafkaFailed)
		return
	}
	t.ended = true
	t.failed(err)
}

// end drops the task. What it has sent to Kafka may still arrive.
func (t *task) end(err error, cause supervisor.Cause) {
	w, n := t.world, t.node
	if t.ended {
		return
	}
	w.tracef("%v ends: %v", t, err)
	// The supervisor would give it three tries, but here only Kafka may make a task fail.
	if err != nil && cause == supervisor.Own && (t.Claim == 0 || n.View.Holds(t.Task, t.Claim, w.Now)) {
		w.fail(fmt.Errorf("%w: %v: %w", ErrEnded, t, err))
	}
	t.ended, n.tasks = true, slices.DeleteFunc(n.tasks, func(other *task) bool { return other == t })
	t.core.Release()
	n.lane.step(changelog.Gone{Task: t.Task})
	w.fail(t.stores.Close(false))
	n.tell(supervisor.Exited{Task: t.Task, Err: err, Cause: cause, Position: fmt.Sprint(t.committed), Committed: t.progressed, OnDisk: true})
}
