// Package membership is the language of a cluster: what its nodes write to the control topic, what they
// gossip, and what passes between a node's coordinator and whatever drives that.
package membership

import (
	"fmt"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/step"
)

// The prefixes of the control topic's keys for these records.
const (
	BeatKeys       = "node/"
	ClaimKeys      = "claim/"
	AssignmentKeys = "assignment/"
)

// Record is one of the cluster's records in the control topic. With no body, it deletes its key.
type Record struct {
	Key        string
	Offset     int64 // once it has been read
	Beat       *Beat
	Claim      *Claim
	Assignment *Assignment
}

// Beat is a node's heartbeat.
type Beat struct {
	// Node names one run of a node, and Folder its state folder, which outlives that.
	Node   string `json:"node"`
	Folder string `json:"folder"`
	// Since is where the control topic ended when the node started. It orders nodes by age, without a clock.
	Since  int64  `json:"since"`
	Gossip string `json:"gossip"`
	Zone   string `json:"zone,omitempty"`

	// Nodes work together only if they agree on Seal, which is made from the secret, and on Mode.
	Seal string `json:"seal,omitempty"`
	Mode string `json:"mode,omitempty"`
	// Edition is that of the manifest which the node has laid the job out by, or 0 before it has.
	Edition int `json:"edition"`

	// Leaving asks for the node's tasks to be moved, and Left says that it runs none any more.
	Leaving bool `json:"leaving,omitempty"`
	Left    bool `json:"left,omitempty"`
	// Full says that the node cannot write state to disk, and asks for its tasks to be moved if another can.
	Full bool `json:"full,omitempty"`
	// Lease is how many milliseconds this heartbeat keeps the node's claims good, if that is not the usual time.
	Lease int64 `json:"lease,omitempty"`
	// TakingOver says that the node claims a task whose last owner may still be answering queries.
	TakingOver bool `json:"wary,omitempty"`
}

// Claim takes a task, or releases it. It replaces the claim whose Number is one less; of several that do, the first
// in the log wins.
type Claim struct {
	Task    graph.TaskID
	Number  int64
	By      string
	Release bool
}

// Assignment says where each task should be. It is numbered as claims are.
type Assignment struct {
	Number int64
	By     string
	// Seats lists the nodes that it was made for.
	Seats  []Seat
	Places Places
	// Run holds the ends of a run to the end.
	Run *step.Run
}

// Seat is a node in an assignment.
type Seat struct {
	Node   string `json:"node"`
	Folder string `json:"folder"`
}

// Record returns the beat under its key.
func (b Beat) Record() Record { return Record{Key: BeatKeys + b.Node, Beat: &b} }

// Record returns the claim under a key of its own. Under a shared one, compaction would keep the last rival, which lost.
func (c Claim) Record() Record {
	return Record{Key: fmt.Sprintf("%s%v/%d/%s", ClaimKeys, c.Task, c.Number, c.By), Claim: &c}
}

// Record returns the assignment under a key of its own.
func (a Assignment) Record() Record {
	return Record{Key: fmt.Sprintf("%s%d/%s", AssignmentKeys, a.Number, a.By), Assignment: &a}
}
