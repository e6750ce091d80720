package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/graph"
	"github.com/levada-streams/levada/internal/roster"
)

// claim is the one in force on a task.
type claim struct {
	roster.Claim
	// The rest is for a claim of this node's. Until notBefore, the last owner may be answering queries.
	notBefore int64
	stage     stage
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

func (s *Steward) readClaim(read roster.Claim) {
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

// harmless reports whether a node has ended, and so has whatever lease it was waiting out.
func (s *Steward) harmless(m *member) bool { return !m.Wary && (m.Left || s.succeeded(m)) }

// cast gives the node its duties, and wants the claims and releases that the assignment calls for.
func (s *Steward) cast(v *roster.View) {
	v.Duties, v.Holders = map[graph.TaskID]roster.Duty{}, map[graph.TaskID]string{}
	s.self.Wary, s.recastAt = false, never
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
				v.Duties[task] = roster.Duty{Role: roster.Await}
				s.take(task)
			case slices.Contains(place.Followers(), s.self.Node):
				v.Duties[task] = roster.Duty{Role: roster.Stand}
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
func (s *Steward) take(task graph.TaskID) {
	last := s.claims[task]
	if s.alive(last.holder()) || s.self.Leaving {
		return
	}
	if m := s.members[last.holder()]; m != nil && !s.harmless(m) {
		s.self.Wary = true
	}
	next := roster.Claim{Task: task, Number: 1, By: s.self.Node}
	if last != nil {
		next.Number += last.Number
	}
	s.succeed(next.Record())
}

// keep decides what becomes of a claim that this node holds.
func (s *Steward) keep(c *claim, v *roster.View) {
	assigned := v.Duties[c.Task].Role == roster.Await
	switch {
	case s.now < c.notBefore: // it is not released either, or the next owner would not wait
		s.self.Wary, s.recastAt = true, min(s.recastAt, c.notBefore)
	case s.quitting: // the last heartbeat releases them all
	case c.stage == yielded:
		s.succeed(roster.Claim{Task: c.Task, Number: c.Number + 1, By: s.self.Node, Release: true}.Record())
	case c.stage == yielding || !assigned:
		c.stage, v.Duties[c.Task] = yielding, roster.Duty{Role: roster.Yield, Claim: c.Number}
	default:
		v.Duties[c.Task] = roster.Duty{Role: roster.Own, Claim: c.Number}
	}
}

func (s *Steward) holders() map[string]bool {
	holders := map[string]bool{}
	for _, c := range s.claims {
		holders[c.holder()] = true
	}
	return holders
}

func (s *Steward) holdsAny() bool { return s.holders()[s.self.Node] }

// succeed wants a numbered record written, and after it the deletion of those that it outnumbers, whether or not it wins.
func (s *Steward) succeed(r roster.Record) {
	s.wanted = append(s.wanted, r)
	for _, key := range slices.Sorted(maps.Keys(s.keys[series(r.Key)])) {
		s.wanted = append(s.wanted, roster.Record{Key: key})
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
