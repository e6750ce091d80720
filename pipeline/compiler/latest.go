package compiler

import "github.com/levada-streams/levada/internal/plan"

func latestStep(s *step) *flow {
	in := s.streamInput()
	s.checkRanks(in)
	ttl := s.body.Fields("ttl").Get("ttl")
	if ttl.Exists() && s.store.retention.Exists() {
		s.store.retention.Mistake("retention says the same as ttl: give one of them")
	}
	s.store.Options.TTL, _ = ttl.PositiveDuration()
	return s.gives(plan.Latest{}, in)
}
