package cluster_test

import (
	"testing"

	"github.com/levada-streams/levada/cluster"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
)

// A node that was cut off during an upgrade comes back to find its claim untouched, since nobody wants that task any more.
func TestAClaimToADissolvedTaskGivesNoRightToAnswer(t *testing.T) {
	task := graph.TaskID{Stage: "old"}
	with, without := membership.Places{task: {Owner: "a"}}, membership.Places{{Stage: "new"}: {Owner: "b"}}
	c := cluster.NewCoordinator(membership.Beat{Node: "a"}, 0)
	assign := func(number int64, places membership.Places) bool {
		c.Step(0, membership.Read{Records: []membership.Record{membership.Assignment{Number: number, By: "b", Places: places}.Record()}})
		view := c.View()
		return view.Holds(task, 1, 0)
	}
	c.Step(0, membership.Read{Records: []membership.Record{membership.Claim{Task: task, Number: 1, By: "a"}.Record()}})
	c.Step(0, membership.Written{})
	if before, during, after := assign(1, with), assign(2, without), assign(3, with); !before || during || after {
		t.Errorf("it holds the task before: %v; while that is dissolved: %v; once it is assigned again: %v", before, during, after)
	}
}
