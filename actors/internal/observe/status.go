package observe

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/levada-streams/levada/actors/internal/registry"
	"github.com/levada-streams/levada/cluster"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/step"
)

const (
	statusRoute = "/status"
	// statusPatience is how long another node has to say how it is, in at most statusBytes.
	statusPatience = 2 * time.Second
	statusBytes    = 32 << 20
)

// The values of NodeStatus.State.
const (
	stateReady   = "ready"
	stateUnready = "unready"
	stateLeaving = "leaving"
	stateSilent  = "silent"
)

// Status describes a whole cluster, as one node sees it.
type Status struct {
	App string `json:"app"`
	// Node is the one that was asked. It is empty until that has reached Kafka.
	Node string `json:"node"`
	// Nodes are the live nodes, oldest first.
	Nodes []NodeStatus `json:"nodes"`
	// Tasks has a task once for each node that runs it or keeps a copy, by stage and partition, its owner first.
	Tasks []registry.TaskStatus `json:"tasks"`
}

// NodeStatus describes one node.
type NodeStatus struct {
	Node string `json:"node"`
	// Address is where other nodes reach it.
	Address string `json:"address"`
	Zone    string `json:"zone"`
	// State is "ready", "unready", "leaving", or "silent" if it does not answer.
	State string `json:"state"`
	// Assigner says that it decides where tasks go.
	Assigner bool `json:"assigner"`
	// Waiting says what holds it up, or why it cannot be reached.
	Waiting string `json:"waiting"`
}

// report is a node's account of itself.
type report struct {
	State    string                `json:"state"`
	Waiting  string                `json:"waiting"`
	Tasks    []registry.TaskStatus `json:"tasks"`
	Activity *activity             `json:"activity"`
}

func (n *Node) report() report {
	r, b := report{State: stateReady, Waiting: n.Registry.Waiting(), Tasks: n.tasks(), Activity: n.activity()}, n.Registry
	if err := b.WhyNotReady(); err != nil {
		r.State, r.Waiting = stateUnready, err.Error()
	}
	if b.Leaving() {
		r.State = stateLeaving
	}
	return r
}

// localStatus answers another node's Status.
func (n *Node) localStatus(w http.ResponseWriter, r *http.Request) {
	node := n.Registry.Member()
	// A node that has just died is still listed, and its successor may have its address.
	if node == nil || node.Node() != r.URL.Query().Get("node") {
		http.Error(w, "another node has its address", http.StatusGone)
		return
	}
	_ = json.NewEncoder(w).Encode(n.report()) // the caller has gone
}

// Status is actors.App.Status.
func (n *Node) Status(ctx context.Context) Status {
	s, _ := n.survey(ctx)
	return s
}

// survey returns the status, and the activity of each node that answers.
func (n *Node) survey(ctx context.Context) (Status, map[string]*activity) {
	plan, _ := n.Registry.Plan()
	member := n.Registry.Member()
	s, view := Status{App: n.ID, Tasks: []registry.TaskStatus{}}, &membership.View{}
	if member != nil {
		s.Node, view = member.Node(), member.View()
	}
	peers := view.Peers
	if len(peers) == 0 { // it has not joined yet, or has left
		peers = []membership.Peer{{Beat: membership.Beat{Node: s.Node, Zone: n.Zone}, Gossiping: true}}
	}

	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	reports := make([]report, len(peers))
	var calls sync.WaitGroup
	for i, p := range peers {
		calls.Go(func() {
			var err error
			if p.Node == s.Node {
				reports[i] = n.report()
			} else if reports[i], err = askStatus(ctx, member, p); err != nil && n.saidGoodbye(p) {
				reports[i] = report{State: stateLeaving}
			} else if err != nil {
				reports[i] = report{State: stateSilent, Waiting: "it does not answer: " + err.Error()}
			}
		})
	}
	calls.Wait()
	if len(view.Peers) > 0 && len(member.View().Peers) == 0 { // it has left meanwhile, and so could reach nobody
		return n.survey(context.WithoutCancel(ctx))
	}

	activities := map[string]*activity{}
	for i, p := range peers {
		if reports[i].Activity != nil {
			activities[p.Node] = reports[i].Activity
		}
		s.Nodes = append(s.Nodes, describePeer(p, reports[i], view))
		s.Tasks = append(s.Tasks, reports[i].Tasks...)
	}
	if plan != nil && view.Seated {
		s.addUnreported(plan, view)
	}
	following := func(t registry.TaskStatus) bool { return t.Node != view.Holders[idOf(t)] }
	slices.SortStableFunc(s.Tasks, func(a, b registry.TaskStatus) int {
		return cmp.Or(registry.ByTask(a, b), falseFirst(following(a), following(b)))
	})
	return s, activities
}

// saidGoodbye reports whether a node that does not answer has closed its port on purpose. Its heartbeat may be newer than p.
func (n *Node) saidGoodbye(p membership.Peer) bool {
	beat := p.Beat
	if c := n.connection.Load(); c != nil {
		_, _ = c.log.Get(p.Record().Key, &beat) // without it, p is all that is known
	}
	return beat.Leaving || beat.Left
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

func askStatus(ctx context.Context, member *cluster.Member, p membership.Peer) (r report, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, statusRoute+"?node="+p.Node, nil)
	if err != nil {
		return r, err
	}
	response, err := member.Call(p.Gossip, request)
	if err != nil {
		return r, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return r, fmt.Errorf("the node at its address says %s", response.Status)
	}
	err = json.NewDecoder(io.LimitReader(response.Body, statusBytes)).Decode(&r)
	return r, err
}

func describePeer(p membership.Peer, r report, view *membership.View) NodeStatus {
	n := NodeStatus{
		Node: p.Node, Address: p.Gossip, Zone: p.Zone, State: r.State, Assigner: p.Node != "" && p.Node == view.Assigner, Waiting: r.Waiting,
	}
	if p.Unreached && r.State != stateLeaving {
		if n.Waiting != "" {
			n.Waiting += "; "
		}
		n.Waiting += fmt.Sprintf("it has a heartbeat in Kafka, but gossip does not reach it: "+
			"if that lasts, open %s to the other nodes for TCP and UDP, or have it advertise an address that they can reach", p.Gossip)
	}
	return n
}

// addUnreported adds the tasks of silent nodes, and those that no node has taken up.
func (s *Status) addUnreported(plan *graph.Plan, view *membership.View) {
	states, owned := map[string]string{}, map[graph.TaskID]bool{}
	for _, n := range s.Nodes {
		states[n.Node] = n.State
	}
	for _, t := range s.Tasks {
		id := idOf(t)
		owned[id] = owned[id] || t.Node == view.Holders[id] || t.Node == view.Places[id].Owner || t.Phase == string(step.Running)
	}
	for _, stage := range membership.StagesOf(plan) {
		for i := range int32(stage.Tasks) {
			id := graph.TaskID{Stage: stage.Name, Partition: i}
			add := func(node, phase, why string) {
				s.Tasks = append(s.Tasks, registry.TaskStatus{Stage: id.Stage, Partition: i, Node: node, Phase: phase, Lag: -1, Waiting: why})
			}
			place := view.Places[id]
			owner := cmp.Or(view.Holders[id], place.Owner)
			for _, node := range slices.Compact(slices.Sorted(slices.Values(slices.Concat([]string{owner, place.Owner}, place.Followers())))) {
				if states[node] == stateSilent {
					add(node, string(step.Unknown), "its node does not answer")
				}
			}
			switch {
			case owned[id] || states[owner] == stateSilent:
			case states[owner] == "":
				add("", string(step.Stopped), "no live node has it; the assigner has yet to give it to one")
			case states[owner] == stateLeaving:
				add(owner, string(step.Stopped), "it is being handed over")
			default:
				add(owner, string(step.Stopped), "its node has yet to take it up")
			}
		}
	}
}

func idOf(t registry.TaskStatus) graph.TaskID {
	return graph.TaskID{Stage: t.Stage, Partition: t.Partition}
}
