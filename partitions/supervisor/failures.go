package supervisor

import (
	"errors"
	"fmt"
	"time"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/outage"
	"github.com/levada-streams/levada/internal/model/step"
)

const (
	// A failed task is replaced after a back-off that doubles between these bounds, in milliseconds.
	firstBackOff, lastBackOff = 50, 10_000
	// maxStrikes is how often a task may fail at one place for a reason of its own before the job ends.
	maxStrikes = 3
)

// failures is what a slot remembers of the tasks that have failed in it.
type failures struct {
	startAt, backOff int64
	strikes          int
	struckAt         string
	// lastDiskFailure is set if the last task ended for want of room.
	lastDiskFailure string
}

// exited decides what follows a task's end. There is one way to recover: a new task, which replays the changelogs.
func (s *Supervisor) exited(t *slot, e Exited) {
	ended := t.life
	if t.life, t.onDisk, t.idleSince, t.lastDiskFailure = (life{}), e.OnDisk, s.now, ""; diskFull(e.Err) {
		t.lastDiskFailure = e.Err.Error()
	}
	// An owner that may have been replaced cannot trust what it saw: its successor purges what it has read.
	doubted := ended.claim != 0 && !s.view.Holds(t.id, ended.claim, s.now)
	fatal, isFatal := errors.AsType[step.FatalError](e.Err)
	switch {
	case isFatal && (!doubted || e.Cause == BadRecord):
		s.shutDown(Outcome{Err: fatal.Err})
	case e.Cause == KafkaRefused && !doubted || errors.Is(e.Err, kv.ErrNewerFormat):
		s.shutDown(Outcome{Err: fmt.Errorf("task %v: %w", t.id, e.Err)})
	case ended.stopBy != 0 || s.stopping:
		if e.Err != nil {
			s.setup.Logger.Warn("a task did not close cleanly; its next owner replays what it lacks", "task", t.id, "error", e.Err)
		}
	case e.Cause == TopicGone:
		s.shutDown(Outcome{Replan: e.Err.Error()})
	default:
		progressed := e.Committed || ended.warmed // a standby has no commits to show
		if !doubted && !passes(e) {
			t.strike(e.Position, progressed)
		}
		if t.strikes == maxStrikes {
			s.shutDown(Outcome{Err: fmt.Errorf("task %v failed %d times at %s: %w", t.id, maxStrikes, t.struckAt, e.Err)})
			return
		}
		// A task that meets an outage commits as it closes, even if it has not moved.
		wait := s.backOff(t, progressed && !outage.Is(e.Err))
		s.setup.Logger.Warn("a task failed; replacing it", "task", t.id, "error", e.Err, "after", time.Duration(wait)*time.Millisecond)
	}
}

// passes reports whether a failure is waited out for ever, as those of Kafka, of a schema registry and of a full disk are.
func passes(e Exited) bool {
	return e.Cause == KafkaFailed || outage.Is(e.Err) || errors.Is(e.Err, kv.ErrClosed) || diskFull(e.Err)
}

// strike counts a failure that is the task's own. A global table commits no offsets, so its position never tells of progress.
func (t *slot) strike(position string, progressed bool) {
	if position != t.struckAt || progressed && t.stage.Global != nil {
		t.strikes, t.struckAt = 0, position
	}
	t.strikes++
}

// backOff keeps the slot empty for a while, and returns how long.
func (s *Supervisor) backOff(t *slot, progressed bool) int64 {
	if progressed {
		t.backOff = 0
	}
	t.backOff = min(max(2*t.backOff, firstBackOff), lastBackOff)
	wait := t.backOff/2 + s.setup.Jitter(t.backOff/2)
	t.startAt = s.now + wait
	return wait
}
