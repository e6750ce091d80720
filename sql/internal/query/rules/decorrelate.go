package rules

import (
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// decorrelate turns each join whose right side reads the left into an ordinary one. It tries to take the right side apart,
// then to lift its conditions into the join, and otherwise computes it for each distinct value of what it reads.
// It goes from the top down, so a left side never has outer columns of its own.
func decorrelate(ids *algebra.IDs, r *rel) *rel {
	again := func(part *rel) *rel { return decorrelate(ids, part) }
	j, ok := r.Op.(algebra.Join)
	if !ok || j.AsOf != nil {
		return r.MapInputs(again)
	}
	left, right := r.Inputs[0], r.Inputs[1]
	if simpler := peel(j, left, right); simpler != nil {
		return again(simpler)
	}
	if !r.IsDependent() {
		return r.MapInputs(again)
	}
	if lifted := liftIntoJoin(ids, j, left, right); lifted != nil {
		return again(lifted)
	}
	left, outer := share("outer", again(left))
	_, asking := algebra.Split(j.On.Conjuncts(), right.Has.ReadBy)
	d := newDomain(ids, outer, right.Outer.Pick(left.Columns), asking)
	right, keys := d.extend(right)
	j.On = scalar.And(algebra.Alike(d.keys, keys), j.On)
	return algebra.New(j, left, again(right))
}

// peel moves the operator at the top of a correlated right side above the join or into it. It returns nil if it cannot.
func peel(j algebra.Join, left, right *rel) *rel {
	if j.Kind == plan.LeftJoin && len(j.On.Conjuncts()) == 0 && hasOneRow(right) {
		j.Kind = plan.InnerJoin
	}
	isInner := j.Kind == plan.InnerJoin
	if isInner && right.IsOne() {
		return left.Where(j.On)
	}
	if !left.Has.Meets(right.Outer) && !isBuiltOnOne(right) {
		return nil
	}
	switch op := right.Op.(type) {
	case algebra.Filter:
		if j.Kind != plan.FullJoin {
			j.On = scalar.And(op.Keep, j.On)
			return algebra.New(j, left, right.In())
		}
	case algebra.Project:
		if isInner {
			return left.Join(plan.InnerJoin, right.In()).Select(append(algebra.Pass(left.Columns...), op.Defs...)...).Where(j.On)
		}
		if defs := algebra.Expanding(op.Defs); !j.GivesRight() && defs.IsCheap(algebra.Exprs(j)...) {
			return algebra.New(j.Rewrite(defs.Apply), left, right.In())
		}
	case algebra.Unnest:
		if isInner {
			return algebra.New(op, left.Join(plan.InnerJoin, right.In())).Where(j.On)
		}
	}
	return nil
}

// hasOneRow says that r always has exactly one.
func hasOneRow(r *rel) bool {
	switch op := r.Op.(type) {
	case algebra.Project:
		return hasOneRow(r.In())
	case algebra.Group:
		return op.IsGlobal()
	}
	return r.IsOne()
}

// isBuiltOnOne says that r reads no relation, so that joining it needs no state.
func isBuiltOnOne(r *rel) bool {
	switch r.Op.(type) {
	case algebra.Project, algebra.Filter, algebra.Unnest:
		return isBuiltOnOne(r.In())
	}
	return r.IsOne()
}

// orEmpty returns left's rows, each with the aggregates of its group, or with those of no rows if it has none: 0 for a count.
func orEmpty(left, groups *rel, aggregates []algebra.Aggregate, on *expr) *rel {
	defs := algebra.Pass(left.Columns...)
	for _, a := range aggregates {
		result := a.Column
		if empty := a.OfNoRows(); empty.Kind != scalar.IsConstant || !empty.Value.IsNull() {
			result = scalar.Coalesce(result, empty)
		}
		defs = append(defs, algebra.Def{Column: a.Column, Expr: result})
	}
	return left.Join(plan.LeftJoin, groups, on).Select(defs...)
}
