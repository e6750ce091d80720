package partitions

import (
	"errors"
	"fmt"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// phase is finer than step.Phase: it also says which answer an opening task awaits.
type phase int

const (
	fencing   phase = iota
	locating        // awaiting Located, or the time to ask again
	wiping          // awaiting a flush's end, and then Wiped
	copying         // awaiting Copied, and then a flush's end
	replaying       // a standby stays here
	enrolling       // committing its starting offsets, then marking its inputs as started
	running
	closing // marking where it stopped, and flushing
	done
)

// Task is one partition of one stage.
type Task struct {
	setup  step.Setup
	budget budget
	phase  phase
	owner  bool
	now    int64
	work   []step.Work

	// stopping is set by Stop or by a failed record; failure is then what the task ends with.
	stopping bool
	failure  error

	// shortSince is when a changelog was first found to end too early, or 0.
	shortSince int64

	opening opening
	standby standby
	copies  copies
	replays []*replay
	inputs  []*input
	merged  []*input // the first of inputs: all but the redrive topics
	feeds   map[int]*feed
	units   int // how many have ended
	lastID  int // of feeds, calls and Locate requests

	// leadsToTimers says that some input does.
	leadsToTimers bool

	awaited   obstacle // what holds the next record up
	surveys   surveys
	spool     spool
	runID     uint32
	operators operators
	calls     calls
	clocks    []*clock
	outbox    outbox
	commits   commits
	flushes   flushes
	counters  [graph.Counters]int64
}

// New returns a task whose first event is step.Own or step.Stand.
func New(s step.Setup) *Task {
	t := &Task{setup: s, budget: split(s.Memory), feeds: map[int]*feed{}, runID: runID(s.Run)}
	t.spool = spool{dir: s.Dir, files: map[*spoolFile]bool{}}
	t.outbox.topics = map[string]*outTopic{}
	t.commits.purgeable = map[record.Partition]int64{}
	t.commits.room = s.Room
	t.copies.searches = map[string]*search{}
	t.flushes.logSize = map[*graph.Store]int{}
	return t
}

// Step handles an event at a wall-clock time in milliseconds, and returns the work that is now to be done, in order.
func (t *Task) Step(now int64, e step.Event) []step.Work {
	if t.phase == done {
		return nil
	}
	t.now, t.work = now, nil
	err := t.handle(e)
	if failure := t.setup.Stores.Err(); err == nil && errors.Is(failure, kv.ErrDamaged) {
		err = failure // a query may have found it, while the task itself reads nothing
	}
	if err == nil {
		err = t.proceed()
	}
	if err != nil {
		t.finish(err)
	}
	return t.work
}

func (t *Task) handle(event step.Event) error {
	switch e := event.(type) {
	case step.Own:
		t.own()
	case step.Stand:
		t.locate()
	case step.Fenced:
		if t.phase == fencing {
			t.locate()
		}
	case step.Located:
		t.recallReaches(e)
		if err := t.adopt(e); err != nil {
			return err
		}
		return t.located(e)
	case step.Offered:
		t.offered(e)
	case step.Copying:
		t.copyMoved(e)
	case step.Copied:
		t.copied(e)
	case step.Wiped:
		if t.phase == wiping && t.opening.wipe == nil { // or else it answers the standby that the task was
			t.startReplay()
		}
	case step.Fetched:
		if f := t.feeds[e.Feed]; f != nil {
			return f.receive(e.Fetched)
		}
	case step.Surveyed:
		t.surveyed(&e)
	case step.Turn:
		if e.Number == t.commits.number { // or else an urgent commit has crossed it
			t.commits.turn = &e
		}
	case step.Committed:
		return t.committed(e)
	case step.Inquired:
		t.inquired(e)
	case step.Marked:
		return t.marked()
	case step.Flushed:
		return t.flushed(e.Err)
	case step.Called:
		t.called(e)
	case step.Resize:
		t.resize(e.Memory)
	case step.Stop:
		t.stopping = true
	}
	return nil
}

// proceed does whatever the task's state allows, whichever event changed it.
func (t *Task) proceed() error {
	if t.phase < running && t.stopping && (t.phase != enrolling || !t.commits.inLane) { // or else it has a lane to leave
		t.unfollowAll()
		t.phase = closing
	}
	if t.phase < running {
		if err := t.open(); err != nil {
			return err
		}
	}
	if t.phase == running {
		if err := t.run(); err != nil {
			return err
		}
	}
	t.copyOn()
	t.manageMemory()
	if t.phase == closing && t.commits.inFlight == nil && t.flushedForClose() && !t.commits.marking {
		t.finish(t.failure)
	}
	return nil
}

// finish ends the task. Whatever it has not committed is dropped with it.
func (t *Task) finish(err error) {
	if t.failure != nil && !errors.Is(err, t.failure) {
		err = t.failure // what went wrong while closing matters less than why the task closed
	}
	t.unfollowAll()
	t.phase = done
	t.Release()
	t.do(step.Done{Err: err})
}

// Release frees the task's files, and runs the operators' close functions. A driver that drops a task before it is done calls it.
func (t *Task) Release() {
	t.spool.close()
	closers := t.operators.closers
	t.operators.closers = nil
	for _, f := range closers {
		if err := guard(func() error { f(); return nil }); err != nil {
			t.setup.Logger.Error("a processor failed to close", "error", err)
		}
	}
}

// Deadline returns when the task next needs a Tick, or record.EndOfTime.
func (t *Task) Deadline() int64 {
	at := min(t.flushDeadline(), t.seekDeadline())
	switch {
	case t.phase == done:
		return record.EndOfTime
	case t.phase == locating && t.opening.retryAt != 0:
		at = min(at, t.opening.retryAt)
	case t.standing():
		at = min(at, t.standbyDeadline())
	case t.phase == running:
		at = min(at, t.commitDeadline(), t.alarmDeadline(), t.purgeDeadline())
	}
	return at
}

func (t *Task) do(w step.Work) { t.work = append(t.work, w) }

func fatalf(format string, args ...any) error {
	return step.FatalError{Err: fmt.Errorf(format, args...)}
}
