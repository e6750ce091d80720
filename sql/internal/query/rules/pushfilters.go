package rules

import (
	"slices"

	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// pushFilters moves each condition as near to the sources as it can go, so that fewer rows are moved and kept.
func pushFilters(_ *algebra.IDs, r *rel) *rel { return push(r, nil) }

// push returns the rows of r for which the conditions hold.
func push(r *rel, conditions []*expr) *rel {
	var passes func(*expr) bool
	var below algebra.Substitution
	switch op := r.Op.(type) {
	case algebra.Filter:
		return push(r.In(), append(factors(op.Keep), conditions...))
	case algebra.Join:
		return pushIntoJoin(op, r.Inputs[0], r.Inputs[1], conditions)
	case algebra.Union:
		return pushIntoUnion(op, r.Inputs, conditions)
	case algebra.Project:
		below = algebra.Expanding(op.Defs)
		passes = func(c *expr) bool { return below.IsCheap(c) }
	case algebra.Group:
		below = algebra.Expanding(op.By)
		passes = func(c *expr) bool {
			return !op.IsGlobal() && below.IsCheap(c) && keepsWholeGroups(c, r, algebra.Defined(op.By)) && !readsBounds(below.Apply(c), r.In())
		}
	case algebra.Top:
		passes = func(c *expr) bool { return !c.CanFail() && keepsWholeGroups(c, r, op.Per) }
	case algebra.Over:
		passes = func(c *expr) bool { return keepsWholeGroups(c, r, op.Per) }
	case algebra.Unnest:
		passes = func(c *expr) bool { return !c.CanFail() && !r.Has.Without(r.In().Has).ReadBy(c) }
	case algebra.Windows:
		passes = func(c *expr) bool { return !op.Bounds().ReadBy(c) }
	default:
		return filter(r, conditions)
	}
	down, stay := splitInOrder(conditions, passes)
	return filter(algebra.New(r.Op, push(r.In(), factors(scalar.And(algebra.Map(down, below.Apply)...)))), stay)
}

// readsBounds says that a condition is on the windows that r makes. It would come between those and their GROUP BY.
func readsBounds(c *expr, r *rel) bool {
	switch op := r.Op.(type) {
	case algebra.Filter:
		return readsBounds(c, r.In())
	case algebra.Windows:
		return op.Bounds().ReadBy(c)
	}
	return false
}

// splitInOrder is algebra.Split, but a condition that can fail never overtakes one that might guard it.
func splitInOrder(conditions []*expr, passes func(*expr) bool) (down, stay []*expr) {
	overtakes := false
	return algebra.Split(conditions, func(c *expr) bool {
		ok := passes(c) && (!overtakes || !c.CanFail())
		overtakes = overtakes || !ok
		return ok
	})
}

// filter tests first what cannot fail.
func filter(r *rel, conditions []*expr) *rel { return r.Where(safeFirst(conditions)...) }

func safeFirst(conditions []*expr) []*expr {
	risky, safe := algebra.Split(conditions, (*expr).CanFail)
	return append(safe, risky...)
}

// keepsWholeGroups says that a condition gives the same for all rows of r that have equal keys.
func keepsWholeGroups(c *expr, r *rel, keys []*expr) bool {
	exact, _ := algebra.Split(keys, func(key *expr) bool { return !algebra.HasSpellings(key.Type) })
	return !r.Has.Without(algebra.Bare(exact...)).ReadBy(c)
}

func pushIntoUnion(u algebra.Union, arms []*rel, conditions []*expr) *rel {
	defs := make([]algebra.Substitution, len(arms))
	for i := range arms {
		defs[i] = algebra.Expanding(u.Arm(i))
	}
	down, stay := splitInOrder(conditions, func(c *expr) bool {
		return !slices.ContainsFunc(defs, func(s algebra.Substitution) bool { return !s.IsCheap(c) })
	})
	arms = slices.Clone(arms)
	for i := range arms {
		arms[i] = push(arms[i], algebra.Map(down, defs[i].Apply))
	}
	return filter(algebra.New(u, arms...), stay)
}

func pushIntoJoin(j algebra.Join, left, right *rel, conditions []*expr) *rel {
	if settled := settleMark(j, left, right, conditions); settled != nil {
		return push(settled, conditions)
	}
	isOuter := func(c *expr) bool { return !left.Has.Union(right.Has).Covers(algebra.Reads(c)) }
	if j.AsOf != nil && slices.ContainsFunc(conditions, isOuter) { // decorrelation would join its left side, which could then change
		stay, down := algebra.Split(conditions, func(c *expr) bool { return isOuter(c) || c.CanFail() })
		return filter(pushIntoJoin(j, left, right, down), stay)
	}
	j, left, right = tighten(j, left, right, conditions)
	if j.Kind == plan.FullJoin {
		j.On = scalar.And(factors(j.On)...)
		return filter(algebra.New(j, push(left, nil), push(right, nil)), conditions)
	}
	on := factors(j.On)
	if j.Kind == plan.InnerJoin {
		on, conditions = append(on, conditions...), nil
	}
	notLeft := right.Has
	if j.Mark != nil {
		notLeft = notLeft.Union(algebra.SetOf(j.Mark))
	}
	onLeftAlone := func(c *expr) bool { return !notLeft.ReadBy(c) && !c.CanFail() }

	// Any other join keeps all left rows, so even a condition that can fail meets no more of them below it.
	toLeft, conditions := splitInOrder(conditions, func(c *expr) bool {
		return onLeftAlone(c) || !notLeft.ReadBy(c) && (j.Kind == plan.LeftJoin || j.Kind == plan.MarkJoin)
	})
	if j.Kind == plan.InnerJoin || j.Kind == plan.SemiJoin {
		var more []*expr
		more, on = algebra.Split(on, func(c *expr) bool { return onLeftAlone(c) && (j.AsOf == nil || !c.Equal(scalar.False)) }) // or it has no key
		toLeft = append(toLeft, more...)
	}
	toRight, on := algebra.Split(on, func(c *expr) bool { return j.AsOf == nil && !left.Has.ReadBy(c) && !c.CanFail() })
	j.On = scalar.And(safeFirst(on)...)
	return filter(algebra.New(j, push(left, toLeft), push(right, toRight)), conditions)
}

// tighten drops the side of an outer join whose rows without a partner the conditions would remove.
func tighten(j algebra.Join, left, right *rel, conditions []*expr) (_ algebra.Join, _, _ *rel) {
	needs := func(side *rel) bool {
		return slices.ContainsFunc(conditions, func(c *expr) bool { return side.Has.ReadBy(c) && c.RejectsNulls(side.Has.Has) })
	}
	if j.Kind == plan.FullJoin && needs(left) {
		j.Kind = plan.LeftJoin
	} else if j.Kind == plan.FullJoin && needs(right) {
		j.Kind, left, right = plan.LeftJoin, right, left
	}
	if j.Kind == plan.LeftJoin && needs(right) {
		j.Kind = plan.InnerJoin
	}
	return j, left, right
}

// settleMark returns a semi or an anti join in place of a mark join whose mark must be true, or false. Otherwise it returns nil.
func settleMark(j algebra.Join, left, right *rel, conditions []*expr) *rel {
	switch {
	case j.Kind != plan.MarkJoin:
	case slices.ContainsFunc(conditions, j.Mark.Equal):
		semi := algebra.Join{Kind: plan.SemiJoin, On: scalar.And(j.On, j.Test), Asks: j.Asks}
		return algebra.New(semi, left, right).Extend(algebra.Def{Column: j.Mark, Expr: scalar.True})
	case slices.ContainsFunc(conditions, scalar.Not(j.Mark).Equal) && j.Test == nil:
		anti := algebra.Join{Kind: plan.AntiJoin, On: j.On, Asks: j.Asks}
		return algebra.New(anti, left, right).Extend(algebra.Def{Column: j.Mark, Expr: scalar.False})
	}
	return nil
}
