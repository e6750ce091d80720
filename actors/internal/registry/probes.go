package registry

import (
	"cmp"
	"errors"
	"slices"

	"github.com/levada-streams/levada/internal/model/membership"
)

// WhyNotLive ignores outages, which a restart of the node would not cure.
func (r *Registry) WhyNotLive() error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.ended
}

// WhyNotReady ignores tasks that arrive once the node has been ready: when another node dies, all the rest may be restoring.
func (r *Registry) WhyNotReady() error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	switch {
	case r.ended != nil:
		return r.ended
	case r.leaving():
		return errors.New("the node is leaving")
	case !r.wasReady && !r.allDuties(isRunning):
		return errors.New("the node is starting: " + cmp.Or(r.trouble(), r.waiting, "not all of its tasks are running yet"))
	case !r.inTouch():
		return errors.New(cmp.Or(r.trouble(), outOfTouch))
	}
	return nil
}

const outOfTouch = "this node's heartbeats are not coming back from Kafka"

// inTouch reports whether the node may answer for the tasks that it owns. r.mu is held.
func (r *Registry) inTouch() bool { return r.member != nil && r.member.Now() < r.member.View().Lease }

// leaving reports whether the node is giving its tasks away, or has left. r.mu is held.
func (r *Registry) leaving() bool {
	if r.member == nil || r.member.View().Version == 0 {
		return false
	}
	return !slices.ContainsFunc(r.member.View().Peers, func(p membership.Peer) bool { return p.Node == r.member.Node() && !p.Leaving && !p.Left })
}

// Leaving reports whether the node is giving its tasks away, or has left.
func (r *Registry) Leaving() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.leaving()
}
