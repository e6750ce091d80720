package observe

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/actors/internal/registry"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
)

func TestStatusAccountsForTasksThatNobodyReports(t *testing.T) {
	task := func(i int32) graph.TaskID { return graph.TaskID{Stage: "s", Partition: i} }
	s := Status{
		Nodes: []NodeStatus{{Node: "here", State: "ready"}, {Node: "mute", State: stateSilent}},
		Tasks: []registry.TaskStatus{{Stage: "s", Node: "here", Phase: "running"}, {Stage: "s", Partition: 2, Node: "here", Phase: "standby"}},
	}
	s.addUnreported(&graph.Plan{Stages: []*graph.Stage{{Name: "s", Tasks: 4}}}, &membership.View{
		Holders: map[graph.TaskID]string{task(0): "here", task(1): "mute"},
		Places: membership.Places{
			task(0): {Owner: "here", Standbys: []string{"mute"}}, task(1): {Owner: "mute"},
			task(2): {Owner: "dead", Standbys: []string{"here"}}, task(3): {Owner: "here"},
		},
	})
	var got []string
	for _, task := range s.Tasks[2:] {
		got = append(got, fmt.Sprintf("%d on %q is %s: %s", task.Partition, task.Node, task.Phase, task.Waiting))
	}
	want := []string{
		`0 on "mute" is unknown: its node does not answer`,
		`1 on "mute" is unknown: its node does not answer`,
		`2 on "" is stopped: no live node has it; the assigner has yet to give it to one`,
		`3 on "here" is stopped: its node has yet to take it up`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestANodeThatGossipMissesIsShownWithTheCure(t *testing.T) {
	peer := membership.Peer{Beat: membership.Beat{Node: "far", Gossip: "far:7946"}, Fresh: true}
	if n := describePeer(peer, report{State: stateSilent}, &membership.View{}); n.Waiting != "" {
		t.Errorf("a node that has just died waits for %q", n.Waiting)
	}
	peer.Unreached = true
	if n := describePeer(peer, report{State: "ready"}, &membership.View{}); !strings.Contains(n.Waiting, "open far:7946") {
		t.Errorf("it waits for %q", n.Waiting)
	}
}
