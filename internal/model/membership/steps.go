package membership

import (
	"github.com/levada-streams/levada/internal/model/events"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/step"
)

// Event is something that a coordinator learns.
type Event interface{ event() }

type (
	// Read brings the next records of the control topic, in order. The first one brings all that lie before Beat.Since.
	Read struct{ Records []Record }
	// Written answers Write, after its records have been Read.
	Written struct{}
	// Gossiped lists the other nodes that gossip takes to be alive.
	Gossiped struct{ Alive []string }
	// Reported brings what another node has told this one.
	Reported struct {
		Node   string
		Copies Copies
	}
	// LaidOut says which tasks the node can run. Run is where a run to the end would end, if it began with this node.
	LaidOut struct {
		Edition int
		Stages  []Stage
		Run     *step.Run
		// Superseded says that another topology is in force. The node must get no task that the new one may have run.
		Superseded bool
	}
	// Holds says which copies the node has. Until the first, no task moves to it for balance.
	Holds struct{ Copies Copies }
	// Yielded says that the node will commit nothing more under a claim that it was to Yield.
	Yielded struct {
		Task  graph.TaskID
		Claim int64
	}
	// DiskFull says whether the node is unable to write state.
	DiskFull struct{ Full bool }
	// Leave asks for the node's tasks to be moved to others.
	Leave struct{}
	// Quit says that the node runs no task any more. It ends with Done.
	Quit struct{}
	// Tick says that the coordinator's deadline has come.
	Tick struct{}
)

// Work is something for a coordinator's driver to do, after it has published the coordinator's View.
type Work interface{ work() }

type (
	// Write appends records to the control topic, in order.
	Write struct{ Records []Record }
	// Tell gossips this node's copies to others. It has no answer, and may be lost.
	Tell struct {
		To     []string
		Copies Copies
	}
	// Note keeps events for the job's operators. It has no answer.
	Note struct{ Events []events.Event }
	// Done is a coordinator's last work. Err says why the node was turned away.
	Done struct{ Err error }
)

// View is what a node knows of its cluster at one moment. Nothing in it is ever changed.
type View struct {
	// Version changes whenever anything but Lease does.
	Version int
	// Lease is the time until which no other node can have begun a task that this one holds.
	Lease int64
	// Admitted says that no nodes with another secret or mode are running the job.
	Admitted bool
	// Seated says that the assignment was made with this node in mind.
	Seated bool
	// Free says that waiting would hand no more tasks over.
	Free bool
	Run  *step.Run

	Duties map[graph.TaskID]Duty
	// Holders names the node that holds each task, where that is alive.
	Holders map[graph.TaskID]string
	Places  Places
	// Peers are the live nodes, this one too, oldest first.
	Peers    []Peer
	Assigner string
}

// Peer is a live node.
type Peer struct {
	Beat
	// Fresh says that it has had a heartbeat since this node started, and Gossiping that gossip reaches it.
	Fresh, Gossiping bool
	// Unreached says that it has had one while gossip did not reach it, so that it is cut off and not just dead.
	Unreached bool
}

// Duty is what a node is to do with a task. The zero value is nothing.
type Duty struct {
	Role Role
	// Claim is the number of the claim to Own or Yield. Each claim needs a new fence.
	Claim int64
	// Dissolved says that an assignment has lacked the task since the claim. Its stores may have gone to another stage.
	Dissolved bool
}

// Role is a kind of duty.
type Role int

const (
	// Stand keeps a standby.
	Stand Role = iota + 1
	// Await is to own the task once the last owner has let go. A standby carries on meanwhile.
	Await
	// Own runs the task. It may be fenced only while the lease lasts.
	Own
	// Yield stops the task, and answers with Yielded.
	Yield
)

// Holds reports whether no other node can have begun a task since this one began it under a claim.
func (v *View) Holds(task graph.TaskID, claim, now int64) bool {
	duty := v.Duties[task]
	return claim != 0 && duty.Claim == claim && !duty.Dissolved && now < v.Lease
}

func (Read) event()     {}
func (Written) event()  {}
func (Gossiped) event() {}
func (Reported) event() {}
func (LaidOut) event()  {}
func (Holds) event()    {}
func (Yielded) event()  {}
func (DiskFull) event() {}
func (Leave) event()    {}
func (Quit) event()     {}
func (Tick) event()     {}

func (Write) work() {}
func (Tell) work()  {}
func (Note) work()  {}
func (Done) work()  {}
