package rules

import (
	"slices"

	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// domain is the distinct values of the outer columns that a subquery reads. Joined to the subquery's leaves, and carried
// through each operator as further keys, it gives the answers for all outer rows at once. This is the method of
// Neumann and Kemper, "Unnesting Arbitrary Queries".
type domain struct {
	ids     *algebra.IDs
	columns []algebra.Column
	// keys has for each outer column what the domain holds of it: itself, or its text if equal values can differ.
	keys   []*expr
	values *algebra.Shared
}

// newDomain takes the values from the outer rows for which the conditions hold.
func newDomain(ids *algebra.IDs, outer *algebra.Shared, columns []algebra.Column, conditions []*expr) *domain {
	d := &domain{ids: ids, columns: columns}
	var by []algebra.Def
	for _, c := range columns {
		key := c
		if algebra.HasSpellings(c.Type) {
			key = algebra.Cast(c, scalar.Text)
		}
		d.keys, by = append(d.keys, key), append(by, ids.Define(c.Name, key))
	}
	rows := algebra.New(algebra.Read{Shared: outer, Defs: algebra.Pass(outer.Rel.Columns...)}).Where(conditions...)
	d.values = &algebra.Shared{Name: "domain", Rel: algebra.New(algebra.Group{By: by}, rows)}
	return d
}

// bound returns the substitution for the outer columns, in rows that have these keys.
func (d *domain) bound(keys []algebra.Column) algebra.Substitution {
	s := algebra.Substitution{}
	for i, c := range d.columns {
		s[c.Column] = algebra.Cast(keys[i], c.Type)
	}
	return s
}

func (d *domain) fresh() []algebra.Column {
	return algebra.Map(d.values.Rel.Columns, func(c algebra.Column) algebra.Column { return d.ids.Column(c.Name, c.Type) })
}

// extend returns the rows that r gives for each value of the domain, with further columns for that value.
func (d *domain) extend(r *rel) (_ *rel, keys []algebra.Column) {
	if !algebra.SetOf(d.columns...).Meets(r.Outer) {
		values := d.values.Read(d.ids)
		return values.Join(plan.InnerJoin, r), values.Columns
	}
	switch op := r.Op.(type) {
	case algebra.Union:
		return d.extendUnion(op, r.Inputs)
	case algebra.Join:
		return d.extendJoin(op, r.Inputs[0], r.Inputs[1])
	}
	in, keys := d.extend(r.In())
	switch op := r.Op.Rewrite(d.bound(keys).Apply).(type) {
	case algebra.Project:
		return in.Select(append(op.Defs, algebra.Pass(keys...)...)...), keys
	case algebra.Group:
		isGlobal := op.IsGlobal()
		if op.By = append(op.By, algebra.Pass(keys...)...); !isGlobal {
			return algebra.New(op, in), keys
		}
		values := d.values.Read(d.ids)
		return orEmpty(values, algebra.New(op, in), op.Aggregates, algebra.Alike(values.Columns, keys)), values.Columns
	case algebra.Top:
		op.Per = append(op.Per, keys...)
		return algebra.New(op, in), keys
	case algebra.Over:
		op.Per = append(op.Per, keys...)
		return algebra.New(op, in), keys
	default:
		return algebra.New(op, in), keys
	}
}

func (d *domain) extendUnion(u algebra.Union, arms []*rel) (*rel, []algebra.Column) {
	keys := d.fresh()
	extended, inputs := algebra.Union{Columns: slices.Concat(u.Columns, keys)}, make([]*rel, len(arms))
	for i, arm := range arms {
		var own []algebra.Column
		inputs[i], own = d.extend(arm)
		extended.Arms = append(extended.Arms, append(algebra.Map(u.Arms[i], d.bound(own).Apply), own...))
	}
	return algebra.New(extended, inputs...), keys
}

func (d *domain) extendJoin(j algebra.Join, left, right *rel) (*rel, []algebra.Column) {
	outer := algebra.SetOf(d.columns...)
	if j.Kind == plan.InnerJoin && j.AsOf == nil && j.Asks == nil && !outer.Meets(left.Outer) && !left.Has.Meets(right.Outer) {
		left, right = right, left // the side with the conditions on the domain
	}
	left, keys := d.extend(left)
	bound := d.bound(keys)
	j = j.Rewrite(bound.Apply).(algebra.Join)
	if j.Kind != plan.FullJoin { // the right side now reads the left, and will be decorrelated in its turn
		return algebra.New(j, left, right.Substitute(bound)), keys
	}
	right, others := d.extend(right)
	j.On = scalar.And(algebra.Alike(keys, others), j.On)
	var either []algebra.Def
	for i, key := range keys {
		either = append(either, d.ids.Define(key.Name, scalar.Coalesce(key, others[i])))
	}
	return algebra.New(j, left, right).Extend(either...), algebra.Defined(either)
}
