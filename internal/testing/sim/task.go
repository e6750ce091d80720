package sim

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/internal/testing/sim/broker"
	"github.com/levada-streams/levada/partitions"
	"github.com/levada-streams/levada/state"
)

// fetchWait is the longest that a feed goes without asking, in milliseconds.
const fetchWait = 1000

// task is one life of a task. It performs its core's work as the task actor does.
type task struct {
	*slot
	world *world
	node  *node
	claim int64 // 0 for a standby

	core     *partitions.Task
	stores   kv.Set
	producer producer
	feeds    []*feed
	// committed holds the offsets that its state reflects, and located the last Locate to be answered.
	located   int
	committed map[record.Partition]record.Offset

	deadline, stopBy           int64
	standing                   standing
	stepped, progressed, ended bool
}

// standing is the part of a task's status that its node acts on.
type standing struct {
	running, settled bool
	staleness        membership.Staleness
}

type feed struct {
	step.Follow
	log      *broker.Log
	fetching bool
	dueAt    int64
}

var silent = slog.New(slog.DiscardHandler)

func (n *node) spawn(s *slot, claim int64) {
	w := n.world
	specs := n.layout.Specs(s.stage, s.id.Partition, "")
	for i := range specs {
		specs[i].Engine = state.Opener(n.open)
	}
	stores, err := state.Open(specs)
	if w.fail(err); err != nil {
		return
	}
	t := &task{slot: s, world: w, node: n, claim: claim, stores: stores, standing: standing{staleness: membership.StalenessOf(-1)}}
	t.core = partitions.New(step.Setup{
		Plan: n.layout.Plan, Stage: s.stage, Partition: s.id.Partition, Stores: stores, Context: context.Background(),
		Logger: silent, Memory: w.memory, CommitInterval: w.commitInterval, Eager: w.eager, FetchGap: 5 * time.Second,
	})
	if s.task, n.machine.Disk[s.id] = t, true; claim == 0 {
		t.step(step.Stand{})
	} else {
		t.step(step.Own{})
	}
}

func (t *task) String() string { return t.node.Name + " " + t.id.String() }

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
	if !t.stepped {
		return
	}
	status := t.core.Status()
	is := standing{status.Phase == step.Running, status.Settled, membership.Warm}
	if !is.running {
		is.staleness = membership.StalenessOf(status.Lag)
	}
	t.node.nudged = t.node.nudged || is != t.standing
	t.progressed = t.progressed || t.claim == 0 && is.staleness == membership.Warm
	t.standing, t.stepped = is, false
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
		t.after(max(w.Within.Milliseconds(), instant), func() { t.survey(w) })
	case step.Commit:
		t.commit(w.Transaction)
	case step.WriteMarks:
		t.note(w.Marks)
	case step.Flush:
		t.flush(w.Run)
	case step.Wipe:
		t.world.note(t, "store rebuilt")
		for _, name := range w.Stores {
			t.world.fail(t.stores.Wipe(name))
		}
		t.soon(func() { t.step(step.Wiped{}) })
	case step.Purge:
		t.purge(w.Before)
	case step.Replan:
		t.node.misplaced[w.Topic], t.node.stopping, t.node.nudged = true, true, true
	case step.Done:
		t.end(w.Err)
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
	w, from := t.world, f.From
	f.fetching = true
	r := request[record.Fetched]{t, "fetch", repeatable, func() (record.Fetched, error) {
		fetched, err := f.log.Fetch(from, 1+w.IntN(1<<w.IntN(8)))
		if !slices.Contains(t.feeds, f) {
			err = nil // nobody is listening
		}
		return fetched, err
	}, func(fetched record.Fetched) {
		fetched.Partition = f.Partition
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

// stop asks the task to commit and close.
func (t *task) stop() {
	if t.stopBy == 0 {
		t.stopBy = t.world.Now + closeTimeout
		t.step(step.Stop{})
	}
}

// end drops the task. What it has sent to Kafka may still arrive.
func (t *task) end(err error) {
	t.world.tracef("%v ends: %v", t, err)
	t.ended = true
	t.core.Release()
	t.world.fail(t.stores.Close(false))
	t.node.terminated(t, err)
}
