package rules

import (
	"slices"

	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// liftIntoJoin is the shortcut for a right side that reads the left only in conditions which can be tested later,
// in the join. It returns nil for any other.
func liftIntoJoin(ids *algebra.IDs, j algebra.Join, left, right *rel) *rel {
	l := lifting{ids, left.Has}
	if g, ok := right.Op.(algebra.Group); ok && g.IsGlobal() && (j.Kind == plan.InnerJoin || j.Kind == plan.LeftJoin && len(j.On.Conjuncts()) == 0) {
		in, conditions, ok := l.lift(right.In())
		if !ok || l.isStuck(g) {
			return nil
		}
		if g, conditions, ok = l.groupBy(g, in, conditions); !ok {
			return nil
		}
		return orEmpty(left, algebra.New(g, in), g.Aggregates, scalar.And(conditions...)).Where(j.On)
	}
	right, conditions, ok := l.lift(right)
	if !ok {
		return nil
	}
	j.On = scalar.And(append(conditions, j.On)...)
	return algebra.New(j, left, right)
}

type lifting struct {
	ids   *algebra.IDs
	outer algebra.Set
}

// lift returns a relation that reads no outer column, and conditions that pick r's rows from it.
func (l lifting) lift(r *rel) (_ *rel, conditions []*expr, ok bool) {
	if !l.outer.Meets(r.Outer) {
		return r, nil, true
	}
	if _, isUnion := r.Op.(algebra.Union); isUnion {
		return nil, nil, false
	}
	in, conditions, ok := l.lift(r.In())
	if !ok {
		return nil, nil, false
	}
	switch op := r.Op.(type) {
	case algebra.Filter:
		later, now := algebra.Split(op.Keep.Conjuncts(), l.mustWait)
		return in.Where(now...), append(conditions, later...), true
	case algebra.Join:
		return l.liftJoin(op, in, r.Inputs[1], conditions)
	}
	if l.isStuck(r.Op) {
		return nil, nil, false
	}
	switch op := r.Op.(type) {
	case algebra.Project:
		tested := algebra.Reads(conditions...).Pick(in.Columns)
		copies := algebra.Map(tested, func(c algebra.Column) algebra.Def { return l.ids.Define(c.Name, c) })
		return in.Select(slices.Concat(op.Defs, copies)...), algebra.Map(conditions, renaming(copies).Apply), true
	case algebra.Group:
		isGlobal := op.IsGlobal()
		op, conditions, ok = l.groupBy(op, in, conditions)
		return algebra.New(op, in), conditions, ok && !isGlobal
	case algebra.Top:
		keys, ok := l.keys(in, conditions)
		op.Per = slices.Concat(op.Per, keys)
		return algebra.New(op, in), conditions, ok
	case algebra.Over:
		keys, ok := l.keys(in, conditions)
		op.Per = slices.Concat(op.Per, keys)
		return algebra.New(op, in), conditions, ok
	case algebra.Unnest:
		return algebra.New(op, in), conditions, true
	}
	return nil, nil, false
}

// mustWait says that an expression reads outer columns, or might fail on rows which no outer row asks for.
func (l lifting) mustWait(e *expr) bool { return l.outer.ReadBy(e) || e.CanFail() }

func (l lifting) isStuck(op algebra.Op) bool {
	return slices.ContainsFunc(algebra.Exprs(op), l.mustWait)
}

func (l lifting) liftJoin(j algebra.Join, left, right *rel, conditions []*expr) (*rel, []*expr, bool) {
	if j.Kind != plan.InnerJoin || j.AsOf != nil || j.Asks != nil || left.Has.Meets(right.Outer) {
		return algebra.New(j, left, right), conditions, j.Kind != plan.FullJoin && !l.outer.Meets(right.Outer) && !l.isStuck(j)
	}
	right, more, ok := l.lift(right)
	if !ok {
		return nil, nil, false
	}
	later, now := algebra.Split(j.On.Conjuncts(), l.mustWait)
	return left.Join(plan.InnerJoin, right, now...), slices.Concat(conditions, more, later), true
}

// keys returns the expressions on in that the conditions equate with outer ones, if they do nothing else with it.
func (l lifting) keys(in *rel, conditions []*expr) (keys []*expr, ok bool) {
	for _, c := range conditions {
		if equality, ok := algebra.EqualityOf(c, l.outer, in.Has); ok && !equality.Right.CanFail() {
			keys = append(keys, equality.Right)
		} else if in.Has.ReadBy(c) {
			return nil, false
		}
	}
	return keys, true
}

// groupBy adds those keys to a group, and returns the conditions as they are written above it.
func (l lifting) groupBy(g algebra.Group, in *rel, conditions []*expr) (_ algebra.Group, _ []*expr, ok bool) {
	keys, ok := l.keys(in, conditions)
	defs := algebra.Map(keys, func(key *expr) algebra.Def { return l.ids.Define(algebra.NameOf(key, "key"), key) })
	g.By = slices.Concat(g.By, defs)
	return g, algebra.Map(conditions, func(c *expr) *expr {
		return c.Replace(func(part *expr) *expr {
			if i := slices.IndexFunc(keys, part.Equal); i >= 0 {
				return defs[i].Column
			}
			return nil
		})
	}), ok
}

// renaming takes definitions that copy columns, and returns the substitution of the copies for those.
func renaming(copies []algebra.Def) algebra.Substitution {
	s := algebra.Substitution{}
	for _, d := range copies {
		s[d.Expr.Column] = d.Column
	}
	return s
}
