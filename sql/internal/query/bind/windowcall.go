package bind

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// windowed is a call with OVER while it is put together from the plan's.
type windowed struct {
	*block
	window
	text *ast.FuncCall
	name string
	args []*expr
}

// windowFunctions has how many arguments each may have.
var windowFunctions = map[string][]int{
	"row_number": {0}, "rank": {0}, "dense_rank": {0}, "percent_rank": {0}, "cume_dist": {0}, "ntile": {1},
	"lag": {1, 2, 3}, "lead": {1, 2, 3}, "first_value": {1}, "last_value": {1}, "nth_value": {2},
}

func (k *block) windowCall(text *ast.FuncCall, in clause) (_ *expr, err error) {
	if !in.windows {
		return nil, syntax.Errorf(text.Location, "window functions are not allowed in %s", in.name)
	}
	w := &windowed{block: k, text: text, name: builtIn(text.Funcname)}
	if w.window, err = k.over(text.Over); err != nil {
		return nil, err
	}
	in = clause{name: "the arguments of a window function", aggregates: true}
	switch f, isAggregate := aggregates[w.name]; {
	case text.AggDistinct || text.AggOrder != nil && !f.ordered:
		return nil, unsupported(text.Location, "DISTINCT or ORDER BY in the call of a window function")
	case f.whole:
		return nil, unsupported(text.Location, "OVER for %s", w.name)
	case isAggregate:
		return w.aggregate(in)
	case windowFunctions[w.name] == nil:
		return nil, syntax.Errorf(text.Location, "OVER specified, but %s is not a window function nor an aggregate function", w.name)
	case text.AggFilter != nil || text.FuncVariadic:
		return nil, unsupported(text.Location, "FILTER or VARIADIC for %s", w.name)
	}
	if w.args, err = mapOrFail(text.Args, func(n *ast.Node) (*expr, error) { return k.bindLoosely(n, in) }); err != nil {
		return nil, err
	}
	if !slices.Contains(windowFunctions[w.name], len(w.args)) {
		return nil, noSuchFunction(text, w.args)
	}
	e, err := w.function()
	return e, placed(text, err)
}

// add returns the column of a call in w's window.
func (w *windowed) add(t scalar.Type, c algebra.WindowCall) algebra.Column {
	i := slices.IndexFunc(w.windows, func(o algebra.Over) bool {
		return slices.EqualFunc(o.Per, w.per, algebra.Same) && o.Order.Equal(w.window.order)
	})
	if i < 0 {
		i, w.windows = len(w.windows), append(w.windows, algebra.Over{Per: w.per, Order: w.window.order})
	}
	over := &w.windows[i]
	c.Column = w.IDs.Column(w.name, t)
	if known := slices.IndexFunc(over.Calls, c.Equal); known >= 0 {
		return over.Calls[known].Column
	}
	over.Calls = append(over.Calls, c)
	return c.Column
}

func (w *windowed) aggregate(in clause) (*expr, error) {
	c, result, err := w.defineAggregate(w.text, in)
	if err != nil {
		return nil, err
	}
	own := algebra.Substitution{}
	for _, p := range c.parts {
		own[p.Column.Column] = w.add(p.Column.Type, algebra.WindowCall{Part: p, From: w.from, To: w.to})
	}
	return own.Apply(result), nil
}

func (w *windowed) number(n plan.Numbering) *expr {
	return w.add(scalar.Bigint, algebra.WindowCall{Numbering: n})
}

// rowsUpTo counts the partition's rows up to a bound.
func (w *windowed) rowsUpTo(to algebra.Bound) *expr {
	return w.add(scalar.Bigint, algebra.WindowCall{Part: algebra.Part{Function: aggregate.Count, Of: scalar.True}, From: algebra.Bound{Unbounded: true}, To: to})
}

func (w *windowed) function() (*expr, error) {
	one, whole := algebra.Int(1), algebra.Bound{Unbounded: true}
	share := func(part, of *expr) *expr { return op("/", algebra.Cast(part, scalar.Double), of) }
	switch w.name {
	case "row_number":
		return w.number(plan.RowNumber), nil
	case "rank":
		return w.number(plan.Rank), nil
	case "dense_rank":
		return w.number(plan.DenseRank), nil
	case "percent_rank":
		rank, others := w.number(plan.Rank), op("-", w.rowsUpTo(whole), one)
		return scalar.Case(isPositive(others), share(op("-", rank, one), others), algebra.Literal(scalar.Double, "0")), nil
	case "cume_dist":
		return share(w.rowsUpTo(algebra.Bound{Peers: true}), w.rowsUpTo(whole)), nil
	case "ntile":
		return w.tile()
	case "lag", "lead":
		return w.neighbour()
	case "nth_value":
		return nil, unsupported(-1, "nth_value")
	}
	pick := algebra.Part{Function: aggregate.First, Of: settled(w.args[0])}
	if w.name == "last_value" {
		pick.Function = aggregate.Last
	}
	return w.add(pick.Of.Type.Base(), algebra.WindowCall{Part: pick, From: w.from, To: w.to}), nil
}

// tile is ntile, whose first tiles have one row more than the rest.
func (w *windowed) tile() (*expr, error) {
	v, err := w.constant(w.text.Args[0], scalar.Integer, w.name)
	if err != nil || v.IsNull() {
		return scalar.Null(scalar.Integer), err
	} else if v.Int() < 1 {
		return nil, syntax.Errorf(-1, "argument of ntile must be greater than zero")
	}
	one, tiles, rows := algebra.Int(1), algebra.Int(v.Int()), w.rowsUpTo(algebra.Bound{Unbounded: true})
	before, small, larger := op("-", w.number(plan.RowNumber), one), op("/", rows, tiles), op("%", rows, tiles)
	large := op("+", small, one)
	tile := scalar.Case(op("<", before, op("*", larger, large)), op("/", before, large), op("/", op("-", before, larger), small))
	return algebra.Cast(op("+", tile, one), scalar.Integer), nil
}

// neighbour is lag or lead.
func (w *windowed) neighbour() (*expr, error) {
	values, distance := []*expr{w.args[0]}, scalar.Int(1)
	if len(w.args) > 2 {
		values = append(values, w.args[2])
	}
	values, err := unify(w.name, values...)
	if err == nil && len(w.args) > 1 {
		distance, err = w.constant(w.text.Args[1], scalar.Integer, w.name)
	}
	if err != nil {
		return nil, err
	}
	t, at := values[0].Type.Base(), rowsAway(distance.Int())
	if distance.IsNull() {
		return scalar.Null(t), nil
	} else if w.name == "lag" {
		at.Rows = -at.Rows
	}
	c := algebra.WindowCall{Part: algebra.Part{Function: aggregate.First, Of: values[0]}, From: at, To: at}
	if len(values) > 1 {
		c.Default = values[1]
	}
	return w.add(t, c), nil
}
