package supervisor

import (
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/step"
)

// Event is something that a supervisor learns.
type Event interface{ event() }

type (
	// Reported says that a task's Standing has changed. It may come after the task has Exited, and is then ignored.
	Reported struct {
		Task graph.TaskID
		Life int
		Standing
	}
	// Exited says that a task has ended, and holds nothing any more.
	Exited struct {
		Task graph.TaskID
		// Err is nil after a clean close, and after a Kill.
		Err   error
		Cause Cause
		// Position says how far the task had committed, and Committed that it did so itself.
		Position  string
		Committed bool
		// OnDisk says that it has left files.
		OnDisk bool
	}
	// ShutDown stops all tasks.
	ShutDown struct{ Outcome }
	// HandOver is a clean ShutDown, once other nodes have taken the tasks.
	HandOver struct{}
	// HasRoom answers ProbeDisk, if there is room.
	HasRoom struct{}
)

// Cause is what only a driver can tell about a task's error.
type Cause int

const (
	// Own is an error of the task's core, its stores or its user's code.
	Own Cause = iota
	// BadRecord is a record that would end any owner of the task.
	BadRecord
	// KafkaFailed is a request that was not carried out, or whose outcome is unknown.
	KafkaFailed
	// KafkaRefused is a refusal that waiting does not cure, such as a missing right.
	KafkaRefused
	// TopicGone is a topic that has been deleted.
	TopicGone
)

// Standing is the part of a task's status that its supervisor acts on.
type Standing struct {
	Running, Settled bool
	Staleness        membership.Staleness
	DiskFailure      string
}

// StandingOf sums up a task's status.
func StandingOf(status step.Status) Standing {
	s := Standing{Running: status.Phase == step.Running, Settled: status.Settled, DiskFailure: status.DiskFailure}
	switch status.Phase {
	case step.Running:
		s.Staleness = membership.Warm
	case step.Failed, step.Stopped:
		s.Staleness = membership.OnDisk
	default:
		s.Staleness = membership.StalenessOf(status.Lag)
	}
	return s
}

// Outcome is why a node stopped its tasks. The zero value is a clean end.
type Outcome struct {
	Err error
	// Replan is why the job must be laid out again, and Misplaced the topic that has to be forwarded.
	Replan, Misplaced string
}

// Work is something for a supervisor's driver to do.
type Work interface{ work() }

type (
	// Spawn starts a task: as its owner under a claim, or as a standby if that is 0. Exited answers it in the end.
	Spawn struct {
		Task  graph.TaskID
		Stage *graph.Stage
		// Life tells this task from the earlier ones in its place.
		Life          int
		Claim, Memory int64
		Run           *step.Run
	}
	// Promote makes a standby the owner.
	Promote struct {
		Task  graph.TaskID
		Claim int64
	}
	// Resize changes a task's share of the memory.
	Resize struct {
		Task   graph.TaskID
		Memory int64
	}
	// Stop asks a task to commit and close, and perhaps to remove its files.
	Stop struct {
		Task   graph.TaskID
		Remove bool
	}
	// Kill ends a task wherever it is, in user code too.
	Kill struct{ Task graph.TaskID }
	// RemoveFiles deletes the state of a task that is not running.
	RemoveFiles struct {
		Task  graph.TaskID
		Stage *graph.Stage
	}
	// ProbeDisk tries whether state could be written again.
	ProbeDisk struct{}
	// Tell passes an event to the node's coordinator.
	Tell struct{ Event membership.Event }
	// Done is a supervisor's last work. Every task has exited.
	Done struct{ Outcome }
)

func (Reported) event() {}
func (Exited) event()   {}
func (ShutDown) event() {}
func (HandOver) event() {}
func (HasRoom) event()  {}

func (Spawn) work()       {}
func (Promote) work()     {}
func (Resize) work()      {}
func (Stop) work()        {}
func (Kill) work()        {}
func (RemoveFiles) work() {}
func (ProbeDisk) work()   {}
func (Tell) work()        {}
func (Done) work()        {}
