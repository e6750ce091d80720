package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/model/membership"
)

// member is another node, as the control topic shows it.
type member struct {
	membership.Beat
	// offset is that of its last heartbeat, or -1 if the topic holds none.
	offset  int64
	heardAt int64
	silence int64
	// gone stays set until its next heartbeat.
	gone bool
	// unreached says that gossip did not reach it when its last heartbeat came.
	unreached bool
}

// hear notes a sign of life from another node.
func (s *Coordinator) hear(node string) *member {
	m := s.members[node]
	if m == nil {
		m = &member{Beat: membership.Beat{Node: node}, offset: -1}
		s.members[node] = m
	}
	m.heardAt, m.silence = s.now, 0
	return m
}

func (s *Coordinator) readBeat(b membership.Beat, offset int64) {
	if b.Node == s.self.Node {
		return
	}
	m, unreached := s.hear(b.Node), !s.gossiping[b.Node]
	s.stale = s.stale || m.gone || m.Beat != b || !s.fresh(m) || m.unreached != unreached
	m.Beat, m.offset, m.gone, m.unreached = b, offset, false, unreached
}

// fresh reports whether a node has had a heartbeat since this one started.
func (s *Coordinator) fresh(m *member) bool { return m.offset >= s.self.Since }

// judge finds the nodes that are to be replaced.
func (s *Coordinator) judge() {
	for _, m := range s.members {
		if !m.gone && (m.silence >= deafFactor*m.deadAfter() || m.silence >= m.deadAfter() && !s.gossiping[m.Node] || m.Left || s.stale && s.succeeded(m)) {
			m.gone, s.stale = true, true
		}
	}
}

// succeeded reports whether a later node holds the lock of m's state folder, which m must then have lost by ending.
// Another successor counts only once it can take m's tasks. A heartbeat since its start shows the folder to be a copy.
func (s *Coordinator) succeeded(m *member) bool {
	follows := func(b *membership.Beat) bool { return b.Folder == m.Folder && b.Node != m.Node && m.offset < b.Since }
	if follows(&s.self) {
		return true
	}
	for _, other := range s.members {
		if other.Edition > 0 && follows(&other.Beat) {
			return true
		}
	}
	return false
}

func (s *Coordinator) alive(node string) bool {
	m := s.members[node]
	return node == s.self.Node || m != nil && !m.gone
}

// quarrel says why this node cannot work with another, or returns "".
func (s *Coordinator) quarrel(m *member) string {
	switch {
	case m.Seal != s.self.Seal:
		return "has another cluster secret; give every node the same one, or stop them all to change it"
	case m.Mode != s.self.Mode:
		return fmt.Sprintf("runs %s, and this one would run %s; start every node alike",
			cmp.Or(m.Mode, "with no end"), cmp.Or(s.self.Mode, "with no end"))
	}
	return ""
}

// admitted reports whether the job is free of nodes that this one cannot work with. If one of them is alive, this one quits.
func (s *Coordinator) admitted() bool {
	admitted := s.refusal == nil
	for _, seat := range s.assignment.Seats {
		m := s.members[seat.Node]
		if m == nil || m.gone || m.Folder == "" || s.quarrel(m) == "" {
			continue
		}
		if admitted = false; s.fresh(m) && s.refusal == nil {
			s.refusal, s.quitting = fmt.Errorf("this node is turned away: node %s, which runs the job, %s", m.Node, s.quarrel(m)), true
		}
	}
	return admitted
}

func (s *Coordinator) seated(node string) bool {
	return slices.ContainsFunc(s.assignment.Seats, func(seat membership.Seat) bool { return seat.Node == node })
}

// peers lists the live nodes that this one can work with, oldest first.
func (s *Coordinator) peers() []membership.Peer {
	peers := []membership.Peer{{Beat: s.self, Fresh: true, Gossiping: true}}
	for _, m := range s.members {
		if !m.gone && m.Folder != "" && s.quarrel(m) == "" {
			fresh, gossiping := s.fresh(m), s.gossiping[m.Node]
			peers = append(peers, membership.Peer{Beat: m.Beat, Fresh: fresh, Gossiping: gossiping, Unreached: fresh && !gossiping && m.unreached})
		}
	}
	slices.SortFunc(peers, func(a, b membership.Peer) int {
		return cmp.Or(cmp.Compare(a.Since, b.Since), cmp.Compare(a.Node, b.Node))
	})
	return peers
}

// sweep deletes the heartbeats of nodes that are long gone. A claim keeps its holder's, which says how that ended.
func (s *Coordinator) sweep() {
	holders := s.holders()
	for _, node := range slices.Sorted(maps.Keys(s.members)) {
		if m := s.members[node]; m.gone && m.offset >= 0 && !holders[node] && !s.seated(node) {
			s.wanted = append(s.wanted, membership.Record{Key: m.Record().Key})
		}
	}
}

// forget takes in the deletion of a heartbeat. That is no proof of death: the node may have come back meanwhile.
func (s *Coordinator) forget(key string) {
	node, ok := strings.CutPrefix(key, membership.BeatKeys)
	if !ok {
		return
	}
	if m := s.members[node]; m != nil && !s.holders()[node] {
		delete(s.members, node)
		delete(s.reports, node)
		s.stale = true
	}
}
