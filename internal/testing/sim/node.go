package sim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/internal/testing/sim/broker"
	"github.com/levada-streams/levada/internal/testing/sim/coordinators"
	"github.com/levada-streams/levada/partitions/supervisor"
)

// Times, in milliseconds. A node hears of a new manifest within about manifestPoll, and of new partitions within about topicPoll.
const manifestPoll, topicPoll = 100, 1500

// node carries out what its supervisor decides, as the node actor does.
type node struct {
	*coordinators.Node
	world   *world
	machine *machine
	graph   *graph.Graph // of the version that it runs
	// offline keeps its tasks from Kafka.
	offline bool
	// held is what arrived while it was frozen.
	held []func()

	lane      *lane
	misplaced map[string]bool
	disk      supervisor.Disk
	// These are nil between two layouts.
	layout     *step.Layout
	supervisor *supervisor.Supervisor
	tasks      []*task

	leaving, quit, outdated bool
	// The supervisor is stepped when it has events, when the view or the lease changes, and at its deadline.
	events  []supervisor.Event
	leased  bool
	version int
}

func (w *world) host(coordinator *coordinators.Node) func() {
	n := &node{Node: coordinator, world: w, graph: w.job.graph, misplaced: map[string]bool{}}
	n.lane, w.nodes = newLane(n), append(w.nodes, n)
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
	n.lane.live()
	if n.watch(); n.layout == nil {
		return
	}
	for i := 0; i < len(n.tasks); i++ { //nolint:intrange // one may end meanwhile
		n.tasks[i].live()
	}
	if leased := w.Now < n.View.Lease; n.events != nil || leased != n.leased || n.View.Version != n.version || w.Now >= n.supervisor.Deadline() {
		events := n.events
		n.events, n.leased, n.version = nil, leased, n.View.Version
		for _, work := range n.supervisor.Step(w.Now, &n.View, events...) {
			n.perform(work)
		}
	}
}

// watch lays the job out, and stops the tasks once their layout no longer fits.
func (n *node) watch() {
	switch w := n.world; {
	case n.offline || n.quit:
	case n.graph != w.job.graph:
		if !n.Offline && w.oneIn(manifestPoll/instant) { // it has been superseded, and someone stops it
			w.crash(n)
		}
	case n.layout == nil && n.leaving:
		n.finish(supervisor.Outcome{})
	case n.layout == nil:
		if n.View.Admitted && w.oneIn(5) && !n.seesOldVersion() {
			n.layOut()
		}
	case n.outdated:
	case n.layout != w.layout && w.oneIn(manifestPoll/instant), w.oneIn(topicPoll/instant) && w.outgrown(n.layout):
		n.outdated = true
		n.tell(supervisor.ShutDown{Outcome: supervisor.Outcome{Replan: "the layout no longer fits"}})
	}
}

// seesOldVersion reports whether a node that seems to be alive keeps an upgrade from being laid out.
func (n *node) seesOldVersion() bool {
	return slices.ContainsFunc(n.View.Peers, func(p membership.Peer) bool { return p.Edition > 0 && slices.Contains(n.world.oldNodes, p.Node) })
}

func (n *node) layOut() {
	w := n.world
	l, err := w.layOut(n.misplaced)
	if errors.Is(err, broker.ErrBusy) {
		return
	} else if err != nil {
		w.fail(fmt.Errorf("%w: %w", ErrEnded, err))
		return
	}
	w.tracef("%v: edition %d", n, l.Edition)
	n.layout, n.outdated, n.events = l, false, nil
	n.supervisor = supervisor.New(w.Now, supervisor.Setup{
		Plan: l.Plan, Memory: w.memory * int64(len(w.Tasks())), CloseTimeout: closeTimeout, KeepMoved: w.keepMoved,
		OnDisk: func(id graph.TaskID, _ *graph.Stage) bool { return n.machine.Disk[id] },
		Disk:   &n.disk, Jitter: w.Int64N, Logger: silent,
	})
	n.Send(membership.LaidOut{Edition: l.Edition, Stages: membership.StagesOf(l.Plan)})
}

func (n *node) tell(e supervisor.Event) { n.events = append(n.events, e) }

func (n *node) leave() {
	if !n.leaving {
		n.leaving = true
		n.tell(supervisor.HandOver{})
	}
}

// task returns the one that is running under an id.
func (n *node) task(id graph.TaskID) *task {
	if i := slices.IndexFunc(n.tasks, func(t *task) bool { return t.Task == id }); i >= 0 {
		return n.tasks[i]
	}
	return &task{ended: true, world: n.world, node: n} // whose supervisor has yet to hear of that
}

func (n *node) perform(work supervisor.Work) {
	switch w := work.(type) {
	case supervisor.Spawn:
		n.spawn(w)
	case supervisor.Promote:
		t := n.task(w.Task)
		n.world.count(t, "standby promoted")
		t.Claim = w.Claim
		t.step(step.Own{})
	case supervisor.Resize:
		n.task(w.Task).step(step.Resize{Memory: w.Memory})
	case supervisor.Stop:
		n.task(w.Task).step(step.Stop{})
	case supervisor.Kill:
		n.task(w.Task).end(nil, supervisor.Own)
	case supervisor.RemoveFiles:
		n.world.count(n, "files removed")
		delete(n.machine.Disk, w.Task)
		for _, spec := range n.layout.Specs(w.Stage, w.Task.Partition, "") {
			delete(n.machine.files, spec.Path)
		}
	case supervisor.ProbeDisk:
		n.world.count(n, "disk has room again")
		n.tell(supervisor.HasRoom{})
	case supervisor.Tell:
		n.Send(w.Event)
	case supervisor.Done:
		n.finish(w.Outcome)
	}
}

// finish follows the end of a layout's last task. No job here has a reason to end, but for history that has been deleted.
func (n *node) finish(end supervisor.Outcome) {
	n.layout, n.supervisor = nil, nil
	if end.Misplaced != "" {
		n.misplaced[end.Misplaced] = true
	}
	if end.Err != nil {
		n.world.fail(fmt.Errorf("%w: %v: %w", ErrEnded, n, end.Err))
	} else if n.quit = n.leaving; n.quit {
		n.Send(membership.Quit{})
	}
}
