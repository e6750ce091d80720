// Package events is what a job remembers of its nodes and tasks, for its operators. Nothing that a job decides depends on it.
package events

// Kind says what has happened. A reader passes over a kind that it does not know.
type Kind string

// The kinds of event.
const (
	Joined  Kind = "joined"
	Stopped Kind = "stopped" // cleanly
	Lost    Kind = "lost"    // it fell silent, or was restarted, without having said that it left
	Moved   Kind = "moved"
	// TaskFailed is a failure after which the task is replaced, and Failed one that ends its node.
	TaskFailed Kind = "task_failed"
	Failed     Kind = "failed"
	// Recovered says that a task has got past the failure that ended a node.
	Recovered Kind = "recovered"
)

// Event is one thing that has happened to a node, or on it.
type Event struct {
	Kind Kind `json:"kind"`
	// Time is in epoch milliseconds, by the clock of the node that wrote the event.
	Time    int64  `json:"time"`
	Node    string `json:"node,omitempty"`
	Address string `json:"address,omitempty"`

	Task   string  `json:"task,omitempty"`
	Step   string  `json:"step,omitempty"`
	Record *Origin `json:"record,omitempty"`
	Cause  string  `json:"cause,omitempty"`

	// Moves are those of one assignment, and More counts the tasks for which they had no room.
	Moves []Move `json:"moves,omitempty"`
	More  int    `json:"more,omitempty"`
}

// Origin is where a record was read.
type Origin struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// Move gives some tasks another owner. From or To is empty for none.
type Move struct {
	From string `json:"from"`
	To   string `json:"to"`
	Why  Reason `json:"why"`
	// Tasks lists the partitions of each stage.
	Tasks map[string][]int32 `json:"tasks"`
}

// Reason says why tasks have moved.
type Reason string

// The reasons for a move.
const (
	NoOwner        Reason = "unowned"
	OwnerLeft      Reason = "left" // or is leaving
	OwnerLost      Reason = "lost"
	OwnerRestarted Reason = "restarted"
	OwnerFull      Reason = "full"
	Balance        Reason = "balance"
)
