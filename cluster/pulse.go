package cluster

import (
	"cmp"
	"slices"

	"github.com/levada-streams/levada/internal/model/membership"
)

// Times, in milliseconds.
const (
	// A node beats every quickBeat while others could take its place, and else every beatEvery.
	quickBeat, beatEvery = 250, 500
	// A lease is how long after sending a heartbeat that came back a node counts on its claims. One that states none has usualLease.
	quickLease, usualLease, mostLease = 1000, 1500, 60_000
	// leaseMargin is how much longer than its lease a node that gossip has lost must be silent to be replaced.
	leaseMargin = 200
	// deafFactor times as long a silence has it replaced whatever gossip says.
	deafFactor = 8
)

func leaseOf(b *membership.Beat) int64 { return cmp.Or(b.Lease, usualLease) }

// deadAfter returns the silence that outlasts a node's lease.
func (m *member) deadAfter() int64 { return leaseOf(&m.Beat) + leaseMargin }

// pulse is the node's own writing to the control topic. There is one write at a time, and each starts with a heartbeat.
type pulse struct {
	inFlight bool
	// eventful says that the write in flight holds more than the heartbeat.
	eventful bool
	sent     membership.Beat
	sentAt   int64
	// backAt is when the last heartbeat that came back was sent.
	backAt int64
	// trips has how long the last heartbeats took to come back.
	trips []int64
}

func (s *Coordinator) write() {
	p := &s.pulse
	beat := s.self
	beat.Left = s.quitting
	if p.inFlight || len(s.wanted) == 0 && beat == p.sent && s.now < s.beatDeadline() {
		return
	}
	// Another node may go by this heartbeat before it has come back, so a shorter lease counts at once.
	s.view.Lease = min(s.view.Lease, s.now+leaseOf(&beat))
	p.inFlight, p.eventful, p.sent, p.sentAt = true, len(s.wanted) > 0, beat, s.now
	s.do(membership.Write{Records: append([]membership.Record{beat.Record()}, s.wanted...)})
	s.wanted = nil
}

func (s *Coordinator) written() {
	p := &s.pulse
	if p.inFlight = false; p.sent.Left {
		s.done = true
		s.do(membership.Done{Err: s.refusal})
		return
	}
	// Silence counts only while this node's own heartbeats come back: in an outage, everyone is silent.
	if s.view.Lease > s.now {
		for _, m := range s.members {
			m.silence += max(p.sentAt-max(p.backAt, m.heardAt), 0)
		}
	}
	p.backAt, s.view.Lease = p.sentAt, p.sentAt+leaseOf(&p.sent)
	s.self.Lease = p.lease(s.now-p.sentAt, len(s.view.Peers) > 1)
	s.stale = s.stale || p.eventful
}

// lease notes a heartbeat's round trip, and returns the Lease for the next. That has to last until the one after it is back.
// The slowest of the recent trips is left out: one outage must not slow the next failover down.
func (p *pulse) lease(trip int64, accompanied bool) int64 {
	const recent, step = 32, 500
	p.trips = append(p.trips[max(len(p.trips)+1-recent, 0):], trip)
	if len(p.trips) < 2 {
		return 0
	}
	slow := slices.Sorted(slices.Values(p.trips))[len(p.trips)-2]
	switch lease := min((3*slow+step-1)/step*step, mostLease); {
	case lease > usualLease:
		return lease
	case lease < quickLease && accompanied:
		return quickLease
	}
	return 0
}

// beatDeadline returns when the next heartbeat is due. It comes early if that would prove another node dead.
func (s *Coordinator) beatDeadline() int64 {
	if s.pulse.inFlight {
		return never
	}
	wait := int64(beatEvery)
	if s.pulse.sent.Lease == quickLease {
		wait = quickBeat
	}
	for _, m := range s.members {
		if !m.gone && m.silence < m.deadAfter() {
			wait = min(wait, m.deadAfter()-m.silence)
		}
	}
	return s.pulse.sentAt + wait
}
