package cluster

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/events"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
)

func TestTheAuthorOfAnAssignmentSaysWhatItChanges(t *testing.T) {
	assignment := func(number int64, by string, seats []string, owners ...string) membership.Record {
		a := membership.Assignment{Number: number, By: by, Places: membership.Places{}}
		for _, node := range seats {
			a.Seats = append(a.Seats, membership.Seat{Node: node})
		}
		for i, owner := range owners {
			a.Places[graph.TaskID{Stage: "s", Partition: int32(i)}] = membership.Place{Owner: owner}
		}
		return a.Record()
	}
	s := NewCoordinator(membership.Beat{Node: "me", Folder: "m"}, 0)
	noted := func(records ...membership.Record) (all []events.Event) {
		for _, w := range s.Step(0, membership.Read{Records: records}) {
			if note, ok := w.(membership.Note); ok {
				all = append(all, note.Events...)
			}
		}
		return all
	}
	var records []membership.Record
	for _, b := range []membership.Beat{
		{Node: "dead", Folder: "d", Gossip: "d:1"}, {Node: "gone", Folder: "g", Left: true}, {Node: "going", Folder: "h", Leaving: true},
		{Node: "full", Folder: "f", Full: true}, {Node: "old", Folder: "o", Left: true}, {Node: "new", Folder: "o", Gossip: "o:1"},
	} {
		records = append(records, b.Record())
	}
	after := []string{"me", "going", "full", "new"}
	got := noted(append(records,
		assignment(1, "dead", []string{"me", "dead", "gone", "going", "full", "old"}, "dead", "dead", "gone", "going", "full", "old", "me", "me"),
		assignment(2, "me", after, "me", "me", "me", "me", "me", "new", "new", "me", "me"),
		assignment(2, "me", nil), // it has lost
	)...)
	move := func(from, to string, why events.Reason, partitions ...int32) events.Move {
		return events.Move{From: from, To: to, Why: why, Tasks: map[string][]int32{"s": partitions}}
	}
	want := []events.Event{
		{Kind: events.Lost, Node: "dead", Address: "d:1"},
		{Kind: events.Joined, Node: "new", Address: "o:1"},
		{Kind: events.Moved, Moves: []events.Move{
			move("dead", "me", events.OwnerLost, 0, 1), move("gone", "me", events.OwnerLeft, 2), move("going", "me", events.OwnerLeft, 3),
			move("full", "me", events.OwnerFull, 4), move("old", "new", events.OwnerRestarted, 5), move("me", "new", events.Balance, 6),
			move("", "me", events.NoOwner, 8),
		}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	many := make([]string, namedTasks+10)
	for i := range many {
		many[i] = "full"
	}
	if got = noted(assignment(3, "me", after, many...)); len(got) != 1 || got[0].More != 10 {
		t.Errorf("a large move gave %+v", got)
	}
}
