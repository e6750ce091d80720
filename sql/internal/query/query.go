// Package query compiles one SELECT into nodes of a plan, in three steps that are its subpackages: bind turns the
// parser's tree into algebra, rules rewrites that, and lower adds the nodes.
package query

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/internal/lang/userfunc"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/query/bind"
	"github.com/levada-streams/levada/sql/internal/query/lower"
	"github.com/levada-streams/levada/sql/internal/query/rules"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// Catalog is what the queries of one job can name.
type Catalog struct {
	Plan *plan.Plan
	// Relations are the sources, tables and views so far.
	Relations []*Relation
	// Funcs are the user's own.
	Funcs []*userfunc.Func
}

type (
	// Relation is a source, a table or a view.
	Relation = algebra.Relation
	// Column is a column of a Relation.
	Column = algebra.Attribute
	// EventTime says which column is a relation's time.
	EventTime = algebra.EventTime
)

// Query is a SELECT with the words for streaming that were lifted from it.
type Query struct {
	// Name is the view's, after which its state is named. Where is its place, as "path:line".
	Name, Where string
	Select      *ast.SelectStmt
	// ColumnNames, if any, rename the first columns.
	ColumnNames []string
	// EmitOnClose is for EMIT ON WINDOW CLOSE.
	EmitOnClose bool
	// ForSink says that only a sink reads it, so its Result may also be a windowed table, or a stream of final windows.
	ForSink bool
	// AsOf has the time of each table that is followed by FOR SYSTEM_TIME AS OF.
	AsOf map[*ast.RangeVar]*ast.Node
}

// Result is a query's rows. Its Node gives a stream, a table or changes. Each row is an object that has the
// Columns under the fields of their places, in scalar's stored form. Two columns may have one name, but not one field.
type Result struct {
	Relation
	// Order is that of the outermost ORDER BY. Any LIMIT has been applied.
	Order []Order
	// Hidden are further columns that only Order needs.
	Hidden []Column
	// Reads has, for each relation that the query names, the columns that it uses.
	Reads map[*Relation][]int
}

// Order is one part of an ORDER BY. Column counts a Result's Columns, and then its Hidden ones.
type Order struct {
	Column                 int
	Descending, NullsFirst bool
}

// Compile adds a query's nodes to the plan. The caller adds any plan.View, and the result to the Relations.
// An error is the user's mistake, and has a position unless it is about the whole query.
func (c *Catalog) Compile(q Query) (*Result, error) {
	ids := new(algebra.IDs)
	bound, err := (&bind.Binder{IDs: ids, Relations: c.Relations, Funcs: c.Funcs, AsOf: q.AsOf}).Bind(q.Select)
	if err != nil {
		return nil, err
	}
	outputs, err := bind.Renamed(bound.Outputs, q.ColumnNames, -1, "the query")
	if err != nil {
		return nil, err
	}
	defs, order := resultOf(ids, outputs, bound.Order)
	columns := algebra.Defined(defs)
	r := rules.Apply(ids, bound.Rel.Select(defs...), algebra.SetOf(columns...))

	l := &lower.Lowering{Plan: c.Plan, IDs: ids, Name: q.Name, Where: q.Where, EmitOnClose: q.EmitOnClose, ForSink: q.ForSink}
	node, at, err := l.Lower(r, columns)
	if err != nil {
		return nil, err
	}
	result := &Result{Relation: Relation{Name: q.Name, Node: node}, Order: order, Reads: l.Reads}
	for i, c := range columns {
		column := Column{Name: c.Name, Type: c.Type, Place: at[c.Column]}
		if i >= len(outputs) {
			result.Hidden = append(result.Hidden, column)
			continue
		}
		column.Inferred = outputs[i].Inferred
		if toEnd, ok := l.Ends(r)[c.Column]; ok {
			column.ToWindowEnd = &toEnd
		}
		if result.Columns = append(result.Columns, column); r.Times.Holds(c) {
			result.Time = &EventTime{Column: i, Delay: r.Delay}
		}
	}
	result.Key, result.Keyed = keyOf(r, columns[:len(outputs)])
	result.ByKey = result.Keyed && isByKey(r, algebra.Map(result.Key, func(i int) algebra.Column { return columns[i] }))
	return result, nil
}

// resultOf defines a column for each output, and then for whatever else is sorted by.
func resultOf(ids *algebra.IDs, outputs []bind.Output, by algebra.Order) (defs []algebra.Def, order []Order) {
	defs = algebra.Map(outputs, func(o bind.Output) algebra.Def { return ids.Define(o.Name, o.Expr) })
	for _, key := range by {
		i := slices.IndexFunc(defs, func(d algebra.Def) bool { return d.Expr.Equal(key.Expr) })
		if i < 0 {
			i, defs = len(defs), append(defs, ids.Define(key.Expr.Name, key.Expr))
		}
		order = append(order, Order{i, key.Descending, key.NullsFirst})
	}
	return defs, order
}

// keyOf returns the indexes of a key of r among some of its columns.
func keyOf(r *algebra.Rel, columns []algebra.Column) (indexes []int, ok bool) {
	found := slices.IndexFunc(r.Keys, algebra.SetOf(columns...).Covers)
	for i, c := range columns {
		if found >= 0 && r.Keys[found].Holds(c) {
			indexes = append(indexes, i)
		}
	}
	return indexes, found >= 0
}

// isByKey says that those columns of r are, in order, the key of the table or the GROUP BY that its rows come from.
func isByKey(r *algebra.Rel, key []algebra.Column) bool {
	same := func(own []algebra.Column) bool { return slices.EqualFunc(own, key, (*scalar.Expr).Equal) }
	switch op := r.Op.(type) {
	case algebra.Filter:
		return isByKey(r.In(), key)
	case algebra.Project:
		below := algebra.Substitution{}
		for _, d := range op.Defs {
			below[d.Column.Column] = d.Expr
		}
		return isByKey(r.In(), algebra.Map(key, below.Apply))
	case algebra.Group:
		return same(algebra.Defined(op.By))
	case algebra.Scan:
		return op.Relation.ByKey && same(op.Key())
	}
	return false
}

// Expr returns p as an expression of the plan, given what it was compiled from.
func Expr(p *scalar.Program, at scalar.Layout, parts ...*scalar.Expr) plan.Expr {
	return lower.Expr(p, at, parts...)
}

// Object returns an expression of the plan that gives an object of the parts, under those names.
func Object(at scalar.Layout, form scalar.Form, names []string, parts []*scalar.Expr) plan.Expr {
	return lower.Object(at, form, names, parts)
}

// KeyOf returns the key of a row that has these parts: the key form of the only one, or else an array of them. It is never null.
func KeyOf(at scalar.Layout, parts ...*scalar.Expr) plan.Expr { return lower.KeyOf(at, parts...) }
