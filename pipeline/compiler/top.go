package compiler

import (
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/plan"
)

func topStep(s *step) *flow {
	in, fields := s.input(), s.body.Fields("n", "by", "per", "order")
	order, _ := fields.Get("order").Choice("descending", "ascending")
	top := plan.Top{
		N:     fields.Need("n", "how many rows to keep").Count(graph.MaxTop),
		By:    s.onInput(fields.Need("by", "the expression to rank the rows by"), expression.OfRow),
		Per:   s.onInput(fields.Get("per"), expression.OfRow),
		Least: order == "ascending",
	}
	if retention := s.store.takeRetention(); retention.Exists() {
		retention.Mistake("top has no retention: it follows the rows of its input, so give that one")
	}
	if in.Shape == plan.IsStream {
		s.body.Mistake("top ranks the rows of a table, but %s gives a stream: put an aggregate or latest step above this one", in.describe())
	}
	if in.Shape == plan.IsStream || in.Shape == plan.Unknown {
		return unknown()
	}
	return s.gives(top, in)
}

// checkRanks is for a step that keeps what it is given, and so must hear of each row that leaves a top.
func (s *step) checkRanks(in *flow) {
	top, byWindow := in.StaleRanks()
	if top == nil {
		return
	}
	cure := "give its window emit: final"
	if !byWindow {
		cure = "move the steps in between, except filter and map, above its window"
	}
	s.body.Mistake("%s would keep the rows that leave the top at %s, since it gets them as a stream, which has no deletions: %s", s.body.Name, top.Where, cure)
}
