package rules

import (
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
)

// prune removes what only computes columns that nobody reads.
func prune(r *rel, needed algebra.Set) *rel {
	p, shared := pruning{}, r.Shared()
	r = p.prune(r, needed)
	for _, s := range shared { // each after all its readers
		s.Rel = p.prune(s.Rel, p[s])
	}
	return r
}

// pruning has the columns that are needed of each Shared.
type pruning map[*algebra.Shared]algebra.Set

func (p pruning) prune(r *rel, needed algebra.Set) *rel {
	op := p.narrow(r, needed)
	if op == nil {
		return p.prune(r.In(), needed)
	}
	needed = needed.Union(algebra.Reads(algebra.Exprs(op)...))
	inputs := make([]*rel, len(r.Inputs))
	for i := len(inputs) - 1; i >= 0; i-- { // the right side of a join may read the left
		inputs[i] = p.prune(r.Inputs[i], algebra.SetOf(needed.Pick(r.Inputs[i].Columns)...))
		needed = needed.Union(inputs[i].Outer)
	}
	return algebra.New(op, inputs...)
}

// narrow returns r's operator without the columns that are not needed, or nil if its first input will do.
func (p pruning) narrow(r *rel, needed algebra.Set) algebra.Op {
	isNeeded := func(d algebra.Def) bool { return needed.Holds(d.Column) }
	switch op := r.Op.(type) {
	case algebra.Project:
		op.Defs, _ = algebra.Split(op.Defs, isNeeded)
		return op
	case algebra.Read:
		op.Defs, _ = algebra.Split(op.Defs, isNeeded)
		p[op.Shared] = p[op.Shared].Union(algebra.Reads(algebra.Exprs(algebra.Project{Defs: op.Defs})...))
		return op
	case algebra.Union:
		narrow := algebra.Union{Columns: needed.Pick(op.Columns)}
		for i := range op.Arms {
			defs, _ := algebra.Split(op.Arm(i), isNeeded)
			narrow.Arms = append(narrow.Arms, algebra.Exprs(algebra.Project{Defs: defs}))
		}
		return narrow
	case algebra.Group:
		op.Aggregates, _ = algebra.Split(op.Aggregates, func(a algebra.Aggregate) bool { return needed.Holds(a.Column) })
		return op
	case algebra.Top:
		if !needed.Holds(op.Number) {
			op.Number = nil
		}
		return op
	case algebra.Over:
		if op.Calls, _ = algebra.Split(op.Calls, func(c algebra.WindowCall) bool { return needed.Holds(c.Column) }); op.Calls == nil {
			return nil
		}
		return op
	case algebra.Join:
		right := r.Inputs[1]
		if op.Kind == plan.MarkJoin && !needed.Holds(op.Mark) || op.Kind == plan.LeftJoin && right.AtMostOneRow() && !needed.Meets(right.Has) {
			return nil
		}
	}
	return r.Op
}
