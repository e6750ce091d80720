package cluster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/levada-streams/levada/internal/model/events"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
)

// namedTasks bounds the size of an event.
const namedTasks = 256

// changesIn says how an assignment differs from the one in force. Only its author asks, so each change is told once.
// A node that leaves says so itself, as there may be nobody left to assign.
func (s *Coordinator) changesIn(next *membership.Assignment) (changes []events.Event) {
	for _, seat := range s.assignment.Seats {
		if !slices.Contains(next.Seats, seat) && !s.beatOf(seat.Node).Left {
			changes = append(changes, events.Event{Kind: events.Lost, Node: seat.Node, Address: s.beatOf(seat.Node).Gossip})
		}
	}
	for _, seat := range next.Seats {
		if !s.seated(seat.Node) {
			changes = append(changes, events.Event{Kind: events.Joined, Node: seat.Node, Address: s.beatOf(seat.Node).Gossip})
		}
	}
	if moved := s.movesIn(next); len(moved.Moves) > 0 {
		changes = append(changes, moved)
	}
	return changes
}

// beatOf returns a node's last heartbeat, or an empty one.
func (s *Coordinator) beatOf(node string) membership.Beat {
	if m := s.members[node]; m != nil {
		return m.Beat
	} else if node == s.self.Node {
		return s.self
	}
	return membership.Beat{}
}

func (s *Coordinator) movesIn(next *membership.Assignment) events.Event {
	e, named := events.Event{Kind: events.Moved}, 0
	inOrder := func(a, b graph.TaskID) int {
		return cmp.Or(cmp.Compare(a.Stage, b.Stage), cmp.Compare(a.Partition, b.Partition))
	}
	for _, task := range slices.SortedFunc(maps.Keys(next.Places), inOrder) {
		from, to := s.assignment.Places[task].Owner, next.Places[task].Owner
		if from == to {
			continue
		} else if named++; named > namedTasks {
			e.More++
			continue
		}
		i := slices.IndexFunc(e.Moves, func(m events.Move) bool { return m.From == from && m.To == to })
		if i < 0 {
			i, e.Moves = len(e.Moves), append(e.Moves, events.Move{From: from, To: to, Why: s.whyMoved(from, to, next), Tasks: map[string][]int32{}})
		}
		e.Moves[i].Tasks[task.Stage] = append(e.Moves[i].Tasks[task.Stage], task.Partition)
	}
	return e
}

func (s *Coordinator) whyMoved(from, to string, next *membership.Assignment) events.Reason {
	stays := slices.ContainsFunc(next.Seats, func(seat membership.Seat) bool { return seat.Node == from })
	switch was := s.beatOf(from); {
	case from == "":
		return events.NoOwner
	case !stays && was.Folder != "" && was.Folder == s.beatOf(to).Folder:
		return events.OwnerRestarted
	case !stays && !was.Left:
		return events.OwnerLost
	case was.Left || was.Leaving:
		return events.OwnerLeft
	case was.Full:
		return events.OwnerFull
	}
	return events.Balance
}
