package compiler

import (
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/plan"
)

func dedupeStep(s *step) *flow {
	in := s.streamInput()
	fields := s.body.Fields("by", "within", "per_key", "retain", "late_to")
	d := plan.Dedupe{PerKey: fields.Get("per_key").Bool(), LateTo: s.lateTo(fields.Get("late_to"))}
	d.By = s.checked(fields.Need("by", "the expression that is the same for a record and its repeats"), in.variables(), in.Lineage.Variables(), true)
	s.checkTypes(fields.Get("by"), d.By, expression.Need{}, in.Types.Variables(), in.Types.Stored)
	d.Within, _ = fields.Need("within", "how far apart in time a record and its repeat may be").Duration()
	s.store.retain(fields.Get("retain"))
	return s.gives(d, in)
}
