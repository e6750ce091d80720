package coordinators

import (
	"slices"

	"github.com/levada-streams/levada/cluster"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
)

// Node is one run of a node. It drives its coordinator as cluster.Member does.
type Node struct {
	Name string
	*Machine
	View membership.View
	// Ended says that it has crashed or quit, and Err why it was turned away.
	Ended bool
	Err   error

	// These are faults, for a test to set and clear. Frozen stops the process, but not its clock.
	// Offline keeps it from Kafka, and Cut from gossip.
	Frozen, Offline, Cut bool
	// Side splits gossip: it passes only between nodes on the same one.
	Side int
	// Delay is the longest that a write or a fetch takes, in milliseconds.
	Delay int64

	world       *World
	coordinator *cluster.Coordinator
	host        func()
	inbox       []membership.Event
	leaving     bool

	// It has read up to position. A fetch that reaches fetching arrives at fetchAt.
	position, fetching, fetchAt int64
	// Of the write in flight, unsent has yet to reach the log, at sendAt. It is back once the node has read up to writeEnd.
	writing, unsent  []membership.Record
	sendAt, writeEnd int64

	// gossiping lists the nodes that gossip takes to be alive, and noticeAt when it will change its mind on one.
	gossiping []string
	reached   []string // room for gossip to work in
	noticeAt  map[string]int64
}

// Send tells the coordinator something at the next instant.
func (n *Node) Send(e membership.Event) { n.inbox = append(n.inbox, e) }

// Leave begins a clean shutdown.
func (n *Node) Leave() {
	n.leaving = true
	n.Send(membership.Leave{})
}

// Crash ends the node at once. What it has sent to Kafka may still arrive.
func (n *Node) Crash() {
	w := n.world
	n.Ended, n.View = true, membership.View{}
	w.Nodes = slices.DeleteFunc(w.Nodes, func(other *Node) bool { return other == n })
	if !n.Offline && len(n.unsent) > 0 {
		n.unsent = n.unsent[:w.IntN(len(n.unsent)+1)]
		w.strays = append(w.strays, n)
	}
}

// Holds reports whether the node may answer for a task now.
func (n *Node) Holds(task graph.TaskID) bool {
	return n.View.Holds(task, n.View.Duties[task].Claim, n.world.Now)
}

func (n *Node) later() int64 { return n.world.Now + n.world.Int64N(n.Delay+1) }

func (n *Node) live() {
	if !n.Offline {
		n.deliver()
	}
	if n.Frozen {
		return
	}
	if !n.Offline {
		n.fetch()
	}
	n.gossip()
	n.host()
	inbox := n.inbox
	n.inbox = nil
	for _, e := range inbox {
		n.step(e)
	}
	if n.world.Now >= n.coordinator.Deadline() {
		n.step(membership.Tick{})
	}
}

// deliver appends the write in flight. Now and then only a part gets in, or the answer is lost and all is sent again.
func (n *Node) deliver() {
	w := n.world
	if len(n.unsent) == 0 || w.Now < n.sendAt {
		return
	}
	count := len(n.unsent)
	if w.IntN(10) == 0 {
		count = 1 + w.IntN(count)
	}
	w.Log.append(n.unsent[:count])
	n.unsent, n.sendAt, n.writeEnd = n.unsent[count:], n.later(), w.Log.end
	if !n.Ended && w.IntN(50) == 0 {
		n.unsent = n.writing
	}
}

func (n *Node) fetch() {
	if n.fetching <= n.position {
		n.fetching, n.fetchAt = n.world.Log.end, n.later()
	}
	if n.fetching > n.position && n.world.Now >= n.fetchAt {
		n.read(n.position + 1 + n.world.Int64N(8*(n.fetching-n.position)))
	}
	if n.writing != nil && len(n.unsent) == 0 && n.position >= n.writeEnd {
		n.writing = nil
		n.step(membership.Written{})
	}
}

func (n *Node) read(to int64) {
	if n.fetching > 0 {
		to = min(to, n.fetching)
	}
	records := n.world.Log.between(n.position, to)
	n.position = to
	n.step(membership.Read{Records: records})
}

func (n *Node) reaches(other *Node) bool {
	return other != n && !n.Cut && !other.Cut && !other.Frozen && n.Side == other.Side && n.Seal == other.Seal
}

// gossip notices, each after a while, the nodes that have come within reach or gone out of it.
func (n *Node) gossip() {
	w := n.world
	reached, known := n.reached[:0], true
	for _, other := range w.Nodes {
		if n.reaches(other) {
			reached, known = append(reached, other.Name), known && slices.Contains(n.gossiping, other.Name)
		}
	}
	if n.reached = reached; known && len(n.noticeAt) == 0 && len(reached) == len(n.gossiping) {
		return
	}
	var alive []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(reached, n.gossiping)))) {
		is, seems := slices.Contains(reached, name), slices.Contains(n.gossiping, name)
		switch at, noticing := n.noticeAt[name]; {
		case is == seems || noticing && w.Now >= at:
			delete(n.noticeAt, name)
			seems = is
		case !noticing:
			n.noticeAt[name] = w.Now + w.Int64N(maxNotice)
		}
		if seems {
			alive = append(alive, name)
		}
	}
	if !slices.Equal(alive, n.gossiping) {
		n.gossiping = alive
		n.Send(membership.Gossiped{Alive: alive})
	}
}

func (n *Node) step(e membership.Event) {
	if n.Ended {
		return
	}
	w := n.world
	work, was := n.coordinator.Step(w.Now, e), n.View
	if n.View = n.coordinator.View(); n.View.Version != was.Version || was.Lease <= w.Now {
		w.check(n)
	}
	for _, work := range work {
		switch work := work.(type) {
		case membership.Write:
			n.writing, n.unsent, n.sendAt = work.Records, work.Records, n.later()
		case membership.Tell:
			for _, other := range w.Nodes {
				if slices.Contains(work.To, other.Name) && n.reaches(other) && w.IntN(10) > 0 {
					other.Send(membership.Reported{Node: n.Name, Copies: work.Copies})
				}
			}
		case membership.Done:
			n.Err = work.Err
			n.Crash()
		}
	}
}
