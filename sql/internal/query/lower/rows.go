package lower

import (
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// rows is a relation while it is lowered: a node, and how to compute the columns from what it gives.
type rows struct {
	columns []algebra.Column
	// defs has the columns that are not simply read from their places.
	defs algebra.Substitution
	at   scalar.Layout
	// hasPlainKey says that the key is one that plainKey gave.
	hasPlainKey bool

	// node is nil for an operator that makes its rows with an expression. It is added by finish, once that is known.
	node   *plan.Node
	finish func(value plan.Expr) *plan.Node
	// exact has the columns of which the node's rows are objects, if they have been built here.
	exact []algebra.Column
}

// fieldsOf returns the place of each column in an object. The fields are named after the columns, for those who read a topic.
func fieldsOf(columns []algebra.Column, in expression.Variable) scalar.Layout {
	at, taken := scalar.Layout{}, map[string]bool{}
	for _, c := range columns {
		name := c.Name
		for n := 2; taken[name]; n++ {
			name = fmt.Sprintf("%s_%d", c.Name, n)
		}
		at[c.Column], taken[name] = scalar.Place{Variable: in, Field: name}, true
	}
	return at
}

// objectsOf returns the rows of a node that gives objects of the columns.
func objectsOf(node *plan.Node, columns []algebra.Column) rows {
	return rows{columns: columns, at: fieldsOf(columns, expression.Value), node: node, exact: append([]algebra.Column{}, columns...)}
}

// seenAs returns the places of built rows for an expression that sees them as another variable.
func (r rows) seenAs(v expression.Variable) scalar.Layout {
	at := scalar.Layout{}
	for id, place := range r.at {
		place.Variable = v
		at[id] = place
	}
	return at
}

// reads says whether any place is in a variable.
func (r rows) reads(v expression.Variable) bool {
	return slices.ContainsFunc(algebra.Reads(algebra.Map(r.columns, r.defs.Apply)...), func(id scalar.ColumnID) bool { return r.at[id].Variable == v })
}

// areValues says that the columns can be read, as they are, from the values of r's node.
func (r rows) areValues() bool {
	return r.node != nil && r.defs == nil && !r.reads(expression.Key) && !r.reads(expression.Time) && !r.reads(expression.Headers)
}

// built returns r with a node whose rows are objects of just its columns.
func (l *Lowering) built(r rows) rows {
	isThere := func(has, wanted algebra.Column) bool {
		return has.Name == wanted.Name && has.Equal(r.defs.Apply(wanted))
	}
	if r.exact != nil && slices.EqualFunc(r.exact, r.columns, isThere) {
		return objectsOf(r.node, r.columns)
	}
	value := r.object(scalar.Stored, algebra.Pass(r.columns...))
	if r.node == nil {
		return objectsOf(r.finish(value), r.columns)
	}
	return objectsOf(l.add(plan.Project{Value: value}, r.node), r.columns)
}

// emitted returns r with a node.
func (l *Lowering) emitted(r rows) rows {
	if r.node == nil {
		return l.built(r)
	}
	return r
}

// isTable says that the rows are read from a store, where a failure would stop the job.
func (r rows) isTable() bool {
	return r.node != nil && r.node.Shape != plan.IsStream && r.node.Shape != plan.IsChanges
}

// asChanges returns r as changes, on which a failure stands only for as long as its row does.
func (l *Lowering) asChanges(r rows) rows {
	in := r.node
	r.node, r.exact, r.finish = nil, nil, func(value plan.Expr) *plan.Node { return l.add(plan.ToChanges{Value: value}, in) }
	return r
}

// readyFor returns r in a state in which some expressions can be run on it.
func (l *Lowering) readyFor(r rows, exprs ...*expr) rows {
	if r.isTable() && algebra.CanFail(exprs...) {
		r = l.asChanges(r)
	}
	if !r.defs.IsCheap(exprs...) {
		r = l.built(r)
	}
	return r
}

func (l *Lowering) project(in rows, defs []algebra.Def, needed algebra.Set) rows {
	defs, _ = algebra.Split(defs, func(d algebra.Def) bool { return needed.Holds(d.Column) })
	out := l.readyFor(in, algebra.Exprs(algebra.Project{Defs: defs})...)
	computed := algebra.Substitution{}
	for _, d := range defs {
		computed[d.Column.Column] = out.defs.Apply(d.Expr)
	}
	out.columns, out.defs = algebra.Defined(defs), computed
	return out
}

func (l *Lowering) filter(in rows, keep *expr) rows {
	out := l.emitted(l.readyFor(in, keep))
	out.node = l.add(plan.Filter{Keep: out.value(keep)}, out.node)
	return out
}

// The methods below compile expressions on r's columns. They return nil for what is absent.

func (r rows) compile(form scalar.Form, e *expr) plan.Expr {
	if e == nil {
		return nil
	}
	e = r.defs.Apply(e)
	return r.program(scalar.Compile(r.at, form, e), e)
}

func (r rows) program(p *scalar.Program, parts ...*expr) *program {
	return &program{Program: p, at: r.at, parts: parts, hasPlainKey: r.hasPlainKey}
}

func (r rows) value(e *expr) plan.Expr { return r.compile(scalar.Stored, e) }

func (r rows) object(form scalar.Form, defs []algebra.Def) plan.Expr {
	places := fieldsOf(algebra.Defined(defs), expression.Value)
	names := algebra.Map(defs, func(d algebra.Def) string { return places[d.Column.Column].Field })
	parts := algebra.Map(defs, func(d algebra.Def) *expr { return r.defs.Apply(d.Expr) })
	p := r.program(scalar.CompileObject(r.at, form, names, parts), parts...)
	p.names = append([]string{}, names...)
	return p
}

// keys returns an array in which equal values have the same text.
func (r rows) keys(parts []*expr) plan.Expr {
	parts = algebra.Map(parts, r.defs.Apply)
	return r.program(scalar.CompileArray(r.at, scalar.Key, parts), parts...)
}

func (r rows) per(parts []*expr) plan.Expr {
	if parts == nil {
		return nil
	}
	return r.keys(parts)
}

func (r rows) sorted(order algebra.Order) plan.Expr {
	order = order.Rewrite(r.defs.Apply)
	p := r.program(scalar.CompileOrder(r.at, order), order.Exprs()...)
	for _, key := range order {
		p.suffixes = append(p.suffixes, algebra.Direction(key))
	}
	return p
}

func (r rows) order(order algebra.Order) []plan.Sort {
	if order == nil {
		return nil
	}
	return []plan.Sort{{By: r.sorted(order)}}
}
