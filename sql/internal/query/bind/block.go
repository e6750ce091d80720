package bind

import (
	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// block binds the expressions of one SELECT. It gives each aggregate, window call and subquery in them a column,
// and keeps those until the operators that compute them are built.
type block struct {
	*Binder
	scope *scope
	// order is that of the FROM's rows, if they have one.
	order algebra.Order

	aggregates []algebra.Aggregate
	windows    []algebra.Over
	named      map[string]*ast.WindowDef
	subqueries map[scalar.ColumnID]*subquery
	// unnests says that the select list has a function that returns rows.
	unnests bool
	// written has the position of each reference to a column.
	written map[*expr]int32
}

// clause is where an expression stands, and what it may have there.
type clause struct {
	name                      string
	aggregates, windows, rows bool
}

func (b *Binder) newBlock(outer *scope) *block {
	return &block{
		Binder: b, scope: &scope{outer: outer},
		named: map[string]*ast.WindowDef{}, subqueries: map[scalar.ColumnID]*subquery{}, written: map[*expr]int32{},
	}
}

func (k *block) scalars(in clause) *scalar.Binder {
	return &scalar.Binder{Funcs: k.Funcs, Resolve: func(n *ast.Node) (*expr, error) { return k.resolve(n, in) }}
}

// bindLoosely leaves a bare literal without a type.
func (k *block) bindLoosely(n *ast.Node, in clause) (*expr, error) { return k.scalars(in).Bind(n) }

func (k *block) bind(n *ast.Node, in clause) (*expr, error) {
	e, err := k.bindLoosely(n, in)
	if err != nil {
		return nil, err
	}
	return settled(e), nil
}

// settled takes a bare literal as text.
func settled(e *expr) *expr {
	if e.Type == scalar.Unknown {
		return algebra.Cast(e, scalar.Text)
	}
	return e
}

func (k *block) bindAll(list []*ast.Node, in clause) ([]*expr, error) {
	return mapOrFail(list, func(n *ast.Node) (*expr, error) { return k.bind(n, in) })
}

// condition gives true for none.
func (k *block) condition(n *ast.Node, in clause) (*expr, error) {
	if n == nil {
		return scalar.True, nil
	}
	return k.scalars(in).BindAs(n, scalar.Boolean, in.name)
}

// constant returns the value of an argument that PostgreSQL may let vary, but that here must be known before the start.
func (k *block) constant(n *ast.Node, t scalar.Type, of string) (v scalar.Value, err error) {
	e, err := k.bindLoosely(n, clause{name: of})
	switch {
	case err != nil:
		return v, err
	case len(e.Columns()) > 0:
		return v, unsupported(position(n), "an argument of %s that is not a constant", of)
	case e.Type.IsNumber() && t.IsNumber():
		e = algebra.Cast(e, t)
	default:
		if e, err = scalar.Coerce(e, t); err != nil {
			return v, syntax.Errorf(position(n), "argument of %s must be type %v: %v", of, t, err)
		}
	}
	v, err = e.Evaluate()
	return v, placed(n, err)
}

// resolve takes the nodes that are not scalar's own.
func (k *block) resolve(n *ast.Node, in clause) (*expr, error) {
	switch call := n.GetFuncCall(); {
	case isStar(n.GetColumnRef()):
		return nil, unsupported(position(n), "a whole row as a value")
	case n.GetColumnRef() != nil:
		c, err := k.scope.column(n.GetColumnRef())
		if err != nil {
			return nil, err
		}
		return k.at(n.GetColumnRef().Location, c.Expr), nil
	case n.GetSubLink() != nil:
		return k.subquery(n.GetSubLink(), in)
	case n.GetGroupingFunc() != nil:
		return nil, unsupported(position(n), "GROUPING")
	case in.rows && (n.GetCaseExpr() != nil || n.GetCoalesceExpr() != nil):
		in.name, in.rows = "CASE or COALESCE", false
		return k.bindLoosely(n, in)
	case call == nil:
	case call.Over != nil:
		return k.windowCall(call, in)
	case aggregates[builtIn(call.Funcname)].args > 0:
		return k.aggregateCall(call, in)
	case windowFunctions[builtIn(call.Funcname)] != nil:
		return nil, syntax.Errorf(call.Location, "window function %s requires an OVER clause", builtIn(call.Funcname))
	case returnsRows[builtIn(call.Funcname)]:
		return k.rowsCall(call, in)
	}
	return nil, nil //nolint:nilnil // as scalar asks
}

// at returns a copy of e whose position is known.
func (k *block) at(pos int32, e *expr) *expr {
	own := new(*e)
	k.written[own] = pos
	return own
}

// hasModifiers says that a call has more than a name and arguments.
func hasModifiers(call *ast.FuncCall) bool {
	return call.AggStar || call.AggDistinct || call.AggOrder != nil || call.AggFilter != nil || call.Over != nil || call.FuncVariadic
}
