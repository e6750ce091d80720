package algebra

import (
	"slices"

	"github.com/levada-streams/levada/sql/internal/scalar"
)

// Column is an expression that is only a reference to a column.
type Column = *scalar.Expr

// IDs hands out the columns of one query.
type IDs struct{ last scalar.ColumnID }

// Column returns a new column.
func (ids *IDs) Column(name string, t scalar.Type) Column {
	ids.last++
	return scalar.Column(ids.last, name, t)
}

// Define returns a new column that holds e.
func (ids *IDs) Define(name string, e *scalar.Expr) Def { return Def{ids.Column(name, e.Type), e} }

// Def is a column and how it is computed.
type Def struct {
	Column Column
	Expr   *scalar.Expr
}

// Pass returns definitions that leave columns as they are.
func Pass(columns ...Column) []Def { return Map(columns, func(c Column) Def { return Def{c, c} }) }

// Defined returns the columns of some definitions.
func Defined(defs []Def) []Column { return Map(defs, func(d Def) Column { return d.Column }) }

func (d Def) String() string {
	if d.Expr.Kind == scalar.IsColumn && d.Expr.Name == d.Column.Name {
		return d.Column.String()
	}
	return d.Expr.String() + " as " + d.Column.String()
}

func rewriteDefs(defs []Def, f func(*scalar.Expr) *scalar.Expr) []Def {
	return Map(defs, func(d Def) Def { return Def{d.Column, f(d.Expr)} })
}

// Set is some columns' ids in ascending order. It is never changed.
type Set []scalar.ColumnID

// SetOf returns a set of columns.
func SetOf(columns ...Column) Set {
	return sorted(Map(columns, func(c Column) scalar.ColumnID { return c.Column }))
}

// Reads returns the columns that some expressions read.
func Reads(exprs ...*scalar.Expr) (all Set) {
	for _, e := range exprs {
		all = append(all, e.Columns()...)
	}
	return sorted(all)
}

// Bare returns the columns that are among the expressions as they are.
func Bare(exprs ...*scalar.Expr) Set {
	columns, _ := Split(exprs, func(e *scalar.Expr) bool { return e.Kind == scalar.IsColumn })
	return SetOf(columns...)
}

func sorted(s Set) Set {
	slices.Sort(s)
	return slices.Compact(s)
}

// Has says whether a column is in s.
func (s Set) Has(id scalar.ColumnID) bool {
	_, found := slices.BinarySearch(s, id)
	return found
}

// Holds says whether e is one of the columns, as it is.
func (s Set) Holds(e *scalar.Expr) bool {
	return e != nil && e.Kind == scalar.IsColumn && s.Has(e.Column)
}

// Meets says whether two sets have a column in common.
func (s Set) Meets(other Set) bool { return slices.ContainsFunc(other, s.Has) }

// ReadBy says whether e reads any of the columns.
func (s Set) ReadBy(e *scalar.Expr) bool { return s.Meets(e.Columns()) }

// Covers says whether s has all of another set.
func (s Set) Covers(other Set) bool { return len(other.Without(s)) == 0 }

// Union returns the columns of both sets.
func (s Set) Union(other Set) Set { return sorted(slices.Concat(s, other)) }

// Without returns the columns of s that another set lacks.
func (s Set) Without(other Set) Set {
	_, rest := Split(s, other.Has)
	return rest
}

// Pick returns those of some columns that are in s, in their order.
func (s Set) Pick(columns []Column) []Column {
	picked, _ := Split(columns, s.Holds)
	return picked
}
