package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
)

// claim is the one in force on a task.
type claim struct {
	membership.Claim
	// The rest is for a claim of this node's. Until notBefore, the last owner may be answering queries.
	notBefore int64
	stage     stage
	dissolved bool
}

// stage is how far this node is with giving a claim up. It never goes back.
type stage int

const (
	holding stage = iota
	yielding
	yielded
)

// holder returns the node that holds the task, or "".
func (c *claim) holder() string {
	if c == nil || c.Release {
		return ""
	}
	return c.By
}

func (s *Coordinator) readClaim(read membership.Claim) {
	if read.By != s.self.Node {
		s.hear(read.By)
	}
	last := s.claims[read.Task]
	if last != nil && read.Number <= last.Number {
		return
	}
	c := &claim{Claim: read}
	// The last owner may have got a heartbeat in just before this claim, and with it a new lease.
	if m := s.members[last.holder()]; m != nil && read.By == s.self.Node && !s.harmless(m) {
		c.notBefore = m.heardAt + m.deadAfter()
	}
	s.claims[read.Task], s.stale = c, true
}

// readAssignment takes up a newer assignment. Nobody will claim a task that it lacks, so an old claim to one proves nothing any more.
func (s *Coordinator) readAssignment(read *membership.Assignment) {
	s.assignment, s.stale = *read, true
	for task, c := range s.claims {
		_, exists := read.Places[task]
		c.dissolved = c.dissolved || !exists
	}
}

// harmless reports whether a node has ended, and so has whatever lease it was waiting out.
func (s *Coordinator) harmless(m *member) bool { return !m.TakingOver && (m.Left || s.succeeded(m)) }

// cast gives the node its duties, and wants the claims and releases that the assignment calls for.
func (s *Coordinator) cast(v *membership.View) {
	v.Duties, v.Holders = map[graph.TaskID]membership.Duty{}, map[graph.TaskID]string{}
	s.self.TakingOver, s.recastAt = false, never
	var held []*claim
	for task, c := range s.claims {
		if holder := c.holder(); holder == s.self.Node {
			held = append(held, c)
		}
		if s.alive(c.holder()) {
			v.Holders[task] = c.By
		}
	}
	for _, stage := range s.layout.Stages {
		for i := range int32(stage.Tasks) {
			task := graph.TaskID{Stage: stage.Name, Partition: i}
			switch place := s.assignment.Places[task]; {
			case s.quitting || !v.Seated:
			case place.Owner == s.self.Node:
				v.Duties[task] = membership.Duty{Role: membership.Await}
				s.take(task)
			case slices.Contains(place.Followers(), s.self.Node):
				v.Duties[task] = membership.Duty{Role: membership.Stand}
			}
		}
	}
	slices.SortFunc(held, func(a, b *claim) int {
		return cmp.Or(cmp.Compare(a.Task.Stage, b.Task.Stage), cmp.Compare(a.Task.Partition, b.Task.Partition))
	})
	for _, c := range held {
		s.keep(c, v)
	}
}

// take claims a task that is assigned to this node, if nobody alive holds it.
func (s *Coordinator) take(task graph.TaskID) {
	last := s.claims[task]
	if s.alive(last.holder()) || s.self.Leaving {
		return
	}
	if m := s.members[last.holder()]; m != nil && !s.harmless(m) {
		s.self.TakingOver = true
	}
	next := membership.Claim{Task: task, Number: 1, By: s.self.Node}
	if last != nil {
		next.Number += last.Number
	}
	s.succeed(next.Record())
}

// keep decides what becomes of a claim that this node holds.
func (s *Coordinator) keep(c *claim, v *membership.View) {
	assigned := v.Duties[c.Task].Role == membership.Await
	switch {
	case s.now < c.notBefore: // it is not released either, or the next owner would not wait
		s.self.TakingOver, s.recastAt = true, min(s.recastAt, c.notBefore)
	case s.quitting: // the last heartbeat releases them all
	case c.stage == yielded:
		s.succeed(membership.Claim{Task: c.Task, Number: c.Number + 1, By: s.self.Node, Release: true}.Record())
	case c.stage == yielding || !assigned || c.dissolved:
		c.stage, v.Duties[c.Task] = yielding, membership.Duty{Role: membership.Yield, Claim: c.Number, Dissolved: c.dissolved}
	default:
		v.Duties[c.Task] = membership.Duty{Role: membership.Own, Claim: c.Number}
	}
}

func (s *Coordinator) holders() map[string]bool {
	holders := map[string]bool{}
	for _, c := range s.claims {
		holders[c.holder()] = true
	}
	return holders
}

func (s *Coordinator) holdsAny() bool { return s.holders()[s.self.Node] }

// succeed wants a numbered record written, and after it the deletion of those that it outnumbers, whether or not it wins.
func (s *Coordinator) succeed(r membership.Record) {
	s.wanted = append(s.wanted, r)
	for _, key := range slices.Sorted(maps.Keys(s.keys[series(r.Key)])) {
		s.wanted = append(s.wanted, membership.Record{Key: key})
	}
}

// keys holds those of the claims and assignments in the control topic, by their series.
type keys map[string]map[string]bool

// series is a key without its number and its writer.
func series(key string) string {
	for range 2 {
		key = key[:max(strings.LastIndexByte(key, '/'), 0)]
	}
	return key
}

func (k keys) add(key string) {
	if k[series(key)] == nil {
		k[series(key)] = map[string]bool{}
	}
	k[series(key)][key] = true
}

func (k keys) remove(key string) { delete(k[series(key)], key) }
