package actors

import (
	"errors"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/outage"
)

const (
	firstBackOff = 50 * time.Millisecond
	lastBackOff  = 10 * time.Second
	// maxStrikes is how often a task may fail at one place for a reason of its own before the job ends.
	maxStrikes = 3
)

// slot is one task's place on the node, which outlives the actors that fill it.
type slot struct {
	id    graph.TaskID
	stage *graph.Stage

	life // zero while empty
	// yielded is the last claim that the coordinator has been told is given up.
	yielded int64
	// idleSince is set while the task has files here, but no duty.
	idleSince time.Time

	startAt  time.Time
	backOff  time.Duration
	strikes  int
	struckAt string
	// diskFailure is set if the last task ended for want of room.
	diskFailure string
}

// life is the actor in a slot.
type life struct {
	pid  *actor.PID
	task *taskActor
	// claim is the one under which it owns the task, or 0 for a standby.
	claim  int64
	memory int64
	// stopBy is set once it has been asked to stop.
	stopBy time.Time
}

// strike counts a failure that is the task's own. Kafka's, a schema registry's and a full disk are waited out for ever.
func (s *slot) strike(task *taskActor) {
	if task.kafkaFailed || outage.Is(task.err) || errors.Is(task.err, kv.ErrClosed) || diskFull(task.err) {
		return
	}
	if at := task.position(); at != s.struckAt || task.progressed && s.stage.Global != nil {
		s.strikes, s.struckAt = 0, at
	}
	s.strikes++
}

func diskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}

// pause keeps the slot empty for a while after a failure, and returns how long.
func (s *slot) pause(progressed bool) time.Duration {
	if progressed {
		s.backOff = 0
	}
	s.backOff = min(max(2*s.backOff, firstBackOff), lastBackOff)
	wait := s.backOff/2 + rand.N(s.backOff/2)
	s.startAt = time.Now().Add(wait)
	return wait
}
