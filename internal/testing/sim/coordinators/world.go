// Package coordinators runs the coordinators of several nodes on one control log in memory, in simulated time.
// All chance comes from a seed. A test brings the faults, and the world checks at every step that
// no task is held twice.
package coordinators

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/levada-streams/levada/cluster"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
)

// Times, in milliseconds.
const (
	// Instant is the step by which time moves.
	Instant = 10
	// maxNotice is the longest that gossip takes to notice that a node has come or gone.
	maxNotice    = 1500
	compactEvery = 3000
)

// Options describe a job.
type Options struct {
	Seed     uint64
	Stages   []membership.Stage
	Standbys int
	// Host returns what runs a new node's tasks, which is called at every instant while the node is awake.
	// Nil gives tasks that only take time to warm up and to stop.
	Host func(*Node) func()
}

// World is a cluster, its control log and its clock.
type World struct {
	*rand.Rand
	// Now is in milliseconds.
	Now int64
	// Nodes are those that run, oldest first.
	Nodes []*Node
	Log   Log

	options Options
	started int
	// aged is where the log ended at the last compaction. The next spares what is newer, as min.compaction.lag.ms does.
	aged int64
	// latest is the highest claim under which each task has been held.
	latest map[graph.TaskID]int64
	// strays are the nodes that have ended with a write on its way.
	strays []*Node
	err    error
}

// New returns a world with no nodes.
func New(o Options) *World {
	if o.Host == nil {
		o.Host = hollowHost
	}
	return &World{Rand: rand.New(rand.NewPCG(o.Seed, 1)), options: o, latest: map[graph.TaskID]int64{}}
}

// Machine is what outlives a node.
type Machine struct {
	Folder, Zone, Seal string
	// Disk names the tasks that have files in the folder.
	Disk map[graph.TaskID]bool
}

// Start starts a node on a machine where none runs.
func (w *World) Start(m *Machine) *Node {
	if w.started++; m.Disk == nil {
		m.Disk = map[graph.TaskID]bool{}
	}
	n := &Node{
		Name: fmt.Sprintf("%s-%d", m.Folder, w.started), Machine: m, Delay: 30,
		world: w, noticeAt: map[string]int64{},
	}
	n.coordinator = cluster.NewCoordinator(membership.Beat{Node: n.Name, Folder: m.Folder, Since: w.Log.end, Zone: m.Zone, Seal: m.Seal}, w.options.Standbys)
	n.host, w.Nodes = w.options.Host(n), append(w.Nodes, n)
	n.read(w.Log.end)
	return n
}

// Run lets time pass, and returns the first violation of safety.
func (w *World) Run(millis int64) error {
	for end := w.Now + millis; w.Now < end && w.err == nil; {
		w.Now += Instant
		nodes := slices.Clone(w.Nodes)
		w.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
		for _, n := range nodes {
			n.live()
		}
		w.strays = slices.DeleteFunc(w.strays, func(n *Node) bool { n.deliver(); return len(n.unsent) == 0 })
		if w.Now%compactEvery == 0 {
			w.compact()
		}
	}
	return w.err
}

// compact keeps tombstones until every node has read them, as their long retention does.
func (w *World) compact() {
	read := w.Log.end
	for _, n := range w.Nodes {
		read = min(read, n.position)
	}
	w.Log.compact(min(w.aged, w.Log.end-w.Int64N(10)), read)
	w.aged = w.Log.end
}

// SetStages says which tasks the job has from now on.
func (w *World) SetStages(stages []membership.Stage) { w.options.Stages = stages }

// Tasks lists the job's tasks.
func (w *World) Tasks() []graph.TaskID {
	var tasks []graph.TaskID
	for _, s := range w.options.Stages {
		for i := range int32(s.Tasks) {
			tasks = append(tasks, graph.TaskID{Stage: s.Name, Partition: i})
		}
	}
	return tasks
}

// Holder returns the node that may answer for a task now, or nil.
func (w *World) Holder(task graph.TaskID) *Node {
	for _, n := range w.Nodes {
		if n.Holds(task) {
			return n
		}
	}
	return nil
}

// check looks at a node whose view has changed, which is the only way to begin to hold a task.
func (w *World) check(n *Node) {
	for _, task := range w.Tasks() {
		if !n.Holds(task) || w.err != nil {
			continue
		}
		claim := n.View.Duties[task].Claim
		if claim < w.latest[task] {
			w.err = fmt.Errorf("at %d ms %s holds %v under claim %d, after it was held under claim %d", w.Now, n.Name, task, claim, w.latest[task])
		}
		w.latest[task] = claim
		for _, other := range w.Nodes {
			if other != n && other.Holds(task) {
				w.err = fmt.Errorf("at %d ms both %s and %s hold %v", w.Now, other.Name, n.Name, task)
			}
		}
	}
}
