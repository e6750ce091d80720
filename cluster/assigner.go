package cluster

import (
	"maps"
	"reflect"
	"slices"

	"github.com/levada-streams/levada/internal/model/membership"
)

const (
	// toldNodes is how many nodes hear of each one's copies: the assigner, and the next in line.
	toldNodes = 3
	// tellEvery repeats a report that may have been lost, in milliseconds.
	tellEvery = 2000
)

// assigners returns the line of succession: of the nodes with the newest layout the oldest first, and those that are leaving last.
func assigners(peers []membership.Peer) []string {
	newest := 1
	for _, p := range peers {
		newest = max(newest, p.Edition)
	}
	var staying, leaving []string
	for _, p := range peers {
		switch {
		case p.Edition < newest:
		case p.Leaving:
			leaving = append(leaving, p.Node)
		default:
			staying = append(staying, p.Node)
		}
	}
	return append(staying, leaving...)
}

// assign wants a new assignment written, if the one in force is not what it should be.
func (s *Coordinator) assign(peers []membership.Peer) {
	last := &s.assignment
	next := membership.Assignment{Number: last.Number + 1, By: s.self.Node, Run: s.layout.Run}
	situation := membership.Situation{Stages: s.layout.Stages, Standbys: s.standbys}
	roomElsewhere := slices.ContainsFunc(peers, func(p membership.Peer) bool { return !p.Full && !p.Leaving && p.Edition >= s.self.Edition })
	for _, p := range peers {
		if p.Edition == 0 {
			continue
		}
		copies, reported := s.reports[p.Node]
		if p.Node == s.self.Node {
			copies, reported = s.copies, s.copies != nil
		}
		next.Seats = append(next.Seats, membership.Seat{Node: p.Node, Folder: p.Folder})
		situation.Members = append(situation.Members, membership.Member{
			Node: p.Node, Zone: p.Zone, Leaving: p.Leaving || p.Full && roomElsewhere, Outdated: p.Edition < s.self.Edition,
			Unheard: !reported || !p.Gossiping, Copies: copies,
		})
		// A run goes on for as long as one of its nodes does.
		if s.seated(p.Node) && (!p.Leaving || s.self.Leaving) {
			next.Run = last.Run
		}
	}
	situation.Previous = s.inherited(next.Seats)
	next.Places = Assign(situation)
	if !slices.Equal(next.Seats, last.Seats) || !maps.EqualFunc(next.Places, last.Places, membership.Place.Equal) ||
		!reflect.DeepEqual(next.Run, last.Run) {
		s.succeed(next.Record())
	}
}

// inherited returns the places in force, with each node that was restarted in those of its predecessor.
func (s *Coordinator) inherited(seats []membership.Seat) membership.Places {
	successors := map[string]string{}
	for _, was := range s.assignment.Seats {
		i := slices.IndexFunc(seats, func(is membership.Seat) bool { return is.Folder == was.Folder && !s.seated(is.Node) })
		if i >= 0 && !s.alive(was.Node) {
			successors[was.Node] = seats[i].Node
		}
	}
	if len(successors) == 0 {
		return s.assignment.Places
	}
	rename := func(node string) string {
		if successor, ok := successors[node]; ok {
			return successor
		}
		return node
	}
	places := membership.Places{}
	for task, was := range s.assignment.Places {
		is := membership.Place{Owner: rename(was.Owner), Heir: rename(was.Heir)}
		for _, node := range was.Standbys {
			is.Standbys = append(is.Standbys, rename(node))
		}
		places[task] = is
	}
	return places
}

// telling is the node's gossip about its copies.
type telling struct {
	to  []string
	due int64
}

func (t *telling) deadline() int64 {
	if len(t.to) == 0 {
		return never
	}
	return t.due
}

func (s *Coordinator) tell() {
	if s.copies == nil {
		return
	}
	line := assigners(s.view.Peers)
	to := slices.DeleteFunc(line[:min(len(line), toldNodes)], func(node string) bool { return !s.gossiping[node] })
	if t := &s.telling; len(to) > 0 && (s.now >= t.due || !slices.Equal(to, t.to)) {
		t.due = s.now + tellEvery
		s.do(membership.Tell{To: to, Copies: s.copies})
	}
	s.telling.to = to
}
