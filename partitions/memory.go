package partitions

import (
	"errors"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

const (
	// flushEvery bounds what a crash has to replay, and flushRetry paces a full disk. Both are in milliseconds.
	flushEvery = 30_000
	flushRetry = 1000
)

// ampleOutput is the bytes of output beside which a commit's own cost is small.
const ampleOutput = 7 << 18

// budget divides a task's memory, in bytes.
type budget struct {
	input  int // fetched and not yet processed
	held   int // of a repartition, waiting for earlier records
	output int // written in one interval; the one being committed takes as much again
	state  int64
}

// split leaves nearly half of the share to the garbage collector and to requests in flight.
func split(share int64) budget {
	return budget{input: int(share / 16), held: int(share / 16), output: int(share / 18), state: share * 5 / 16}
}

// resize takes a new share. What the stores hold beyond it is committed, flushed and evicted as usual.
func (t *Task) resize(share int64) {
	t.budget = split(share)
	for _, id := range t.feedIDs() {
		t.credit(id, 0)
	}
}

// flushes is the state of writing committed data to disk.
type flushes struct {
	usage    kv.Usage
	underWay bool
	// outgrown says that a replay has brought more than memory holds.
	outgrown bool
	// since is when the disk first fell behind the committed data, or 0.
	since   int64
	failure error
	retryAt int64
	// final says that the flush under way, or the last one, began after the task's last commit.
	final   bool
	logSize map[*graph.Store]int
}

func (f *flushes) fellBehind(now int64) {
	if f.since == 0 {
		f.since = max(now, 1)
	}
}

func (t *Task) measure() { t.flushes.usage = t.setup.Stores.Usage() }

// weight is the bytes that the open interval held when they were last measured.
func (t *Task) weight() int { return t.outbox.size + int(t.flushes.usage.Uncommitted) }

// intervalFull reports whether the open interval has to be committed before it grows.
func (t *Task) intervalFull() bool {
	if room := t.commits.room; room > 0 && t.weight() > room {
		return true
	}
	return t.outbox.size > t.outputRoom() || t.flushes.usage.Uncommitted > t.budget.state*3/4
}

// outputRoom lets a small budget for output borrow what the state leaves, since a commit costs the broker much whatever it holds.
func (t *Task) outputRoom() int {
	u := &t.flushes.usage
	spare := int(t.budget.state-u.Uncommitted-u.Unflushed-u.Cached) / 2
	return max(t.budget.output, min(t.budget.output+spare, ampleOutput))
}

// diskBehind reports whether the task has to wait for a flush.
func (t *Task) diskBehind() bool {
	u := &t.flushes.usage
	// An open interval that is large by itself is for a commit to relieve, not a flush.
	return u.Unflushed > t.budget.state || u.Unflushed+min(u.Uncommitted, u.Unflushed) > t.budget.state*9/8
}

func (t *Task) full() bool { return t.intervalFull() || t.diskBehind() }

// manageMemory flushes and evicts as the budget requires, and lets replays read on if it allows.
func (t *Task) manageMemory() {
	f := &t.flushes
	t.measure()
	pressed := f.usage.Unflushed+f.usage.Uncommitted > t.budget.state
	if t.phase == replaying {
		f.outgrown = f.outgrown || pressed
		// Poured rows are of no use in memory. Half of it is written while the other half fills.
		pressed = pressed || t.poured() && (t.loaded() || f.usage.Unflushed > t.budget.state/2)
	}
	if pressed && f.since != 0 && t.now >= f.retryAt || t.now >= t.flushDeadline() {
		t.flush()
	}
	if f.usage.Uncommitted+f.usage.Unflushed+f.usage.Cached > t.budget.state && f.usage.Cached > 0 {
		t.setup.Stores.Trim(t.budget.state * 7 / 8)
	}
	if t.phase == replaying && !t.diskBehind() {
		t.creditReplays()
	}
	if t.phase == running && t.now >= t.purgeDeadline() {
		t.purge()
	}
}

func (t *Task) flushDeadline() int64 {
	switch f := &t.flushes; {
	case f.underWay || f.since == 0 || t.phase == wiping:
		return record.EndOfTime
	case f.failure != nil:
		return f.retryAt
	default:
		return f.since + flushEvery
	}
}

func (t *Task) flush() {
	f := &t.flushes
	if f.underWay || t.phase == wiping {
		return
	}
	f.since = 0
	t.setup.Stores.Hurry(t.phase == replaying && !t.replayed())
	if run := t.setup.Stores.Flush(); run != nil {
		f.underWay = true
		t.do(step.Flush{Run: run})
	}
}

// flushed ends a flush. After a failure, such as a full disk, the data stays in memory and the task goes on
// until that is full.
func (t *Task) flushed(err error) error {
	f := &t.flushes
	t.setup.Stores.Flushed(err)
	if errors.Is(err, kv.ErrDamaged) {
		return err
	}
	if err != nil {
		if f.failure == nil {
			t.setup.Logger.Error("cannot write state to disk; Kafka still has all of it", "error", err)
		}
		f.fellBehind(t.now)
		f.retryAt = t.now + flushRetry
	}
	f.underWay, f.failure = false, err
	return nil
}

// flushedForClose flushes once more, and reports whether that is over. If it fails, the next task replays more.
func (t *Task) flushedForClose() bool {
	f := &t.flushes
	if !f.underWay && !f.final {
		f.final = true
		t.flush()
	}
	return !f.underWay
}
