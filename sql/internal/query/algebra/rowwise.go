package algebra

import (
	"slices"

	"github.com/levada-streams/levada/sql/internal/scalar"
)

// Filter keeps the rows for which a condition is true.
type Filter struct{ Keep *scalar.Expr }

// Where returns the rows of r for which all conditions are true.
func (r *Rel) Where(conditions ...*scalar.Expr) *Rel {
	if keep := scalar.And(conditions...); len(keep.Conjuncts()) > 0 {
		return New(Filter{keep}, r)
	}
	return r
}

// Rewrite implements Op.
func (f Filter) Rewrite(with func(*scalar.Expr) *scalar.Expr) Op { return Filter{with(f.Keep)} }

func (f Filter) String() string { return "filter " + f.Keep.String() }

func (f Filter) derive(r *Rel) {
	r.like(r.In())
	fixed := pinned(f.Keep, r.In().Has)
	r.Keys = Map(r.Keys, func(key Set) Set { return key.Without(fixed) })
}

// Project replaces the columns.
type Project struct{ Defs []Def }

// Select returns r with other columns.
func (r *Rel) Select(defs ...Def) *Rel { return New(Project{defs}, r) }

// Extend returns r with further columns.
func (r *Rel) Extend(defs ...Def) *Rel { return r.Select(append(Pass(r.Columns...), defs...)...) }

// Rewrite implements Op.
func (p Project) Rewrite(f func(*scalar.Expr) *scalar.Expr) Op {
	return Project{rewriteDefs(p.Defs, f)}
}

func (p Project) String() string { return "project [" + list(p.Defs) + "]" }

func (p Project) derive(r *Rel) { r.project(r.In(), p.Defs) }

func (r *Rel) project(in *Rel, defs []Def) {
	copies := map[scalar.ColumnID]Column{}
	var times []Column
	for _, d := range defs {
		if d.Expr.Kind == scalar.IsColumn {
			copies[d.Expr.Column] = d.Column
		}
		if base, by := d.Expr.Shifted(); by == 0 && in.Times.Holds(base) {
			times = append(times, d.Column)
		}
	}
	r.Columns, r.Times, r.Delay = Defined(defs), SetOf(times...), in.Delay
	for _, key := range in.Keys {
		if copied := Map(key, func(id scalar.ColumnID) Column { return copies[id] }); !slices.Contains(copied, nil) {
			r.Keys = append(r.Keys, SetOf(copied...))
		}
	}
}

// Unnest repeats each row for every element of an array, or of a jsonb that is one.
type Unnest struct {
	List *scalar.Expr
	// Ordinal counts the elements from 1. It may be nil.
	Element, Ordinal Column
}

// Rewrite implements Op.
func (u Unnest) Rewrite(f func(*scalar.Expr) *scalar.Expr) Op {
	u.List = f(u.List)
	return u
}

func (u Unnest) String() string { return "unnest " + Def{u.Element, u.List}.String() }

func (u Unnest) derive(r *Rel) {
	r.like(r.In())
	if r.Columns, r.Keys = append(r.Columns, u.Element), nil; u.Ordinal != nil {
		r.Columns = append(r.Columns, u.Ordinal)
	}
}

// Union gives the rows of all its inputs.
type Union struct {
	Columns []Column
	// Arms says how each input gives the Columns.
	Arms [][]*scalar.Expr
}

// Arm returns the definitions of the Columns for one input.
func (u Union) Arm(i int) (defs []Def) {
	for j, c := range u.Columns {
		defs = append(defs, Def{c, u.Arms[i][j]})
	}
	return defs
}

// Rewrite implements Op.
func (u Union) Rewrite(f func(*scalar.Expr) *scalar.Expr) Op {
	return Union{u.Columns, Map(u.Arms, func(arm []*scalar.Expr) []*scalar.Expr { return Map(arm, f) })}
}

func (u Union) String() string { return "union [" + list(u.Columns) + "]" }

func (u Union) derive(r *Rel) {
	r.Columns, r.Times = u.Columns, SetOf(u.Columns...)
	for i, in := range r.Inputs {
		var arm Rel
		arm.project(in, u.Arm(i))
		r.Times, _ = Split(r.Times, arm.Times.Has)
		r.Delay = max(r.Delay, in.Delay)
	}
}
