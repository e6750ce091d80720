package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/internal/testing/sim/coordinators"
)

// Times, in milliseconds.
const (
	closeTimeout = 5000
	firstBackOff = 50
	lastBackOff  = 10_000
	// A node hears of a new manifest within about manifestPoll, and of new partitions within about topicPoll.
	manifestPoll = 100
	topicPoll    = 1500
)

// node supervises tasks as the node actor does.
type node struct {
	*coordinators.Node
	world   *world
	machine *machine
	// offline keeps its tasks from Kafka.
	offline bool
	// held is what arrived while it was frozen.
	held []func()

	layout    *layout // nil between two
	misplaced map[string]bool
	slots     []*slot
	copies    membership.Copies // as last said

	leaveBy        int64
	stopping, quit bool
	// It looks at its tasks again when nudged, when the view or the lease changes, and at nextAt.
	nudged, leased bool
	version        int
	nextAt         int64
}

// slot is one task's place on a node.
type slot struct {
	id    graph.TaskID
	stage *graph.Stage
	task  *task // or nil

	yielded, startAt, backOff int64
}

func (w *world) host(coordinator *coordinators.Node) func() {
	n := &node{Node: coordinator, world: w, misplaced: map[string]bool{}}
	w.nodes = append(w.nodes, n)
	return n.live
}

func (n *node) String() string { return n.Name }

// live is one instant of a node that is awake.
func (n *node) live() {
	w := n.world
	if len(n.held) > 0 || w.oneIn(16) {
		n.answerQueries()
	}
	for _, f := range n.held {
		w.After(0, f)
	}
	n.held = nil
	if n.watch(); n.layout == nil {
		return
	}
	for _, s := range n.slots {
		if s.task != nil {
			s.task.live()
		}
	}
	if leased := w.Now < n.View.Lease; n.nudged || leased != n.leased || n.View.Version != n.version || w.Now >= n.nextAt {
		n.nudged, n.leased, n.version, n.nextAt = false, leased, n.View.Version, record.EndOfTime
		n.proceed()
	}
}

// watch lays the job out, and stops the tasks once their layout no longer fits.
func (n *node) watch() {
	switch w := n.world; {
	case n.offline || n.quit || n.stopping:
	case n.layout == nil:
		if n.View.Admitted && w.oneIn(5) {
			n.layOut()
		}
	case n.layout != w.layout && w.oneIn(manifestPoll/instant), w.oneIn(topicPoll/instant) && w.outgrown(n.layout):
		n.stopping, n.nudged = true, true
	}
}

func (n *node) layOut() {
	l, err := n.world.layOut(n.misplaced)
	if err != nil {
		n.world.fail(fmt.Errorf("%w: %w", ErrEnded, err))
		return
	}
	n.world.tracef("%v: edition %d", n, l.edition)
	n.layout, n.nudged = l, true
	for _, stage := range l.Stages {
		for i := range int32(stage.Tasks) {
			n.slots = append(n.slots, &slot{id: graph.TaskID{Stage: stage.Name, Partition: i}, stage: stage})
		}
	}
	n.Send(membership.LaidOut{Edition: l.edition, Stages: membership.StagesOf(l.Plan)})
}

func (n *node) leave() {
	if n.leaveBy == 0 {
		n.leaveBy, n.nudged = n.world.Now+closeTimeout, true
		n.Leave()
	}
}

func (n *node) wakeAt(at int64) { n.nextAt = min(n.nextAt, at) }

func (n *node) proceed() {
	now := n.world.Now
	if n.leaveBy != 0 {
		n.stopping = n.stopping || n.View.Free || now >= n.leaveBy
		n.wakeAt(n.leaveBy)
	}
	for _, s := range n.slots {
		if !n.stopping {
			n.follow(s)
		} else if s.task != nil {
			s.task.stop()
		}
		if t := s.task; t != nil && t.stopBy != 0 {
			if n.wakeAt(t.stopBy); now >= t.stopBy {
				t.end(nil)
			}
		}
		n.yield(s)
	}
	if !n.stopping {
		n.report()
	} else if !slices.ContainsFunc(n.slots, func(s *slot) bool { return s.task != nil }) {
		n.layout, n.slots, n.copies, n.stopping = nil, nil, nil, false
		if n.quit = n.leaveBy != 0; n.quit {
			n.Send(membership.Quit{})
		}
	}
}

// follow starts, promotes or stops a task to match the node's duty.
func (n *node) follow(s *slot) {
	t, duty := s.task, n.View.Duties[s.id]
	own := duty.Role == membership.Own && n.Holds(s.id)
	switch {
	case t == nil && !own && (duty.Role != membership.Stand || len(s.stage.Stores) == 0):
	case t == nil && n.world.Now < s.startAt:
		n.wakeAt(s.startAt)
	case t == nil:
		n.spawn(s, duty.Claim)
	case t.stopBy != 0:
	case duty.Role == 0 || t.claim != 0 && (duty.Role != membership.Own || duty.Claim != t.claim):
		t.stop()
	case t.claim == 0 && own:
		n.world.note(t, "standby promoted")
		t.claim = duty.Claim
		t.step(step.Own{})
	}
}

// yield lets go of a claim under which nothing more will be committed.
func (n *node) yield(s *slot) {
	t, duty := s.task, n.View.Duties[s.id]
	if duty.Role == membership.Yield && s.yielded != duty.Claim && (t == nil || t.claim != duty.Claim || t.standing.settled) {
		s.yielded = duty.Claim
		n.Send(membership.Yielded{Task: s.id, Claim: duty.Claim})
	}
}

// report tells the coordinator how fresh this node's copies are, if that has changed.
func (n *node) report() {
	copies := membership.Copies{}
	for _, s := range n.slots {
		switch {
		case len(s.stage.Stores) == 0:
		case s.task != nil:
			copies[s.id] = s.task.standing.staleness
		case n.View.Duties[s.id].Role != 0 || n.machine.Disk[s.id]:
			copies[s.id] = membership.OnDisk
		}
	}
	if n.copies == nil || !maps.Equal(copies, n.copies) {
		n.copies = copies
		n.Send(membership.Holds{Copies: copies})
	}
}

// terminated decides what follows a task's end. No job here has a reason to fail, so only Kafka may make a task do so.
func (n *node) terminated(t *task, err error) {
	w, s := n.world, t.slot
	s.task, n.nudged = nil, true
	doubted := t.claim != 0 && !n.View.Holds(s.id, t.claim, w.Now)
	_, kafkaFailed := errors.AsType[requestError](err)
	switch {
	case err != nil && !kafkaFailed && !doubted:
		w.fail(fmt.Errorf("%w: %v: %w", ErrEnded, t, err))
	case t.stopBy == 0:
		if t.progressed {
			s.backOff = 0
		}
		s.backOff = min(max(2*s.backOff, firstBackOff), lastBackOff)
		s.startAt = w.Now + s.backOff/2 + w.Int64N(s.backOff/2)
	}
}
