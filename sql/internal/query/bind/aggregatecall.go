package bind

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// call is a call of an aggregate while it is put together from the plan's.
type call struct {
	*block
	text *ast.FuncCall
	name string
	args []*expr
	// filter is true, and order is that of the FROM, unless the call has its own.
	filter *expr
	order  algebra.Order
	parts  []algebra.Part
}

// aggregateCall returns the column of an aggregate without OVER.
func (k *block) aggregateCall(text *ast.FuncCall, in clause) (*expr, error) {
	if !in.aggregates {
		return nil, syntax.Errorf(text.Location, "aggregate functions are not allowed in %s", in.name)
	}
	c, result, err := k.defineAggregate(text, clause{name: "the arguments of an aggregate"})
	if err != nil {
		return nil, err
	}
	read := k.reads(slices.Concat(c.args, []*expr{c.filter})...)
	if len(read) > 0 && !read.Meets(algebra.Reads(k.scope.exprs()...)) {
		return nil, unsupported(text.Location, "an aggregate of an outer query's columns alone").WithHint("compute it in that query, outside this subquery")
	}

	// Aggregates share their parts, so those that are written alike have equal results.
	own := algebra.Substitution{}
	for _, known := range k.aggregates {
		for i, p := range c.parts {
			if j := slices.IndexFunc(known.Parts, p.Equal); j >= 0 && known.Parts[j].Column != p.Column {
				own[p.Column.Column], c.parts[i] = known.Parts[j].Column, known.Parts[j]
			}
		}
	}
	result = own.Apply(result)
	i := slices.IndexFunc(k.aggregates, func(a algebra.Aggregate) bool { return a.Result.Equal(result) })
	if i < 0 {
		i, k.aggregates = len(k.aggregates), append(k.aggregates, algebra.Aggregate{Column: k.IDs.Column(c.name, result.Type), Parts: c.parts, Result: result})
	}
	return k.aggregates[i].Column, nil
}

// defineAggregate returns an aggregate's parts, and its result in terms of them.
func (k *block) defineAggregate(text *ast.FuncCall, in clause) (c *call, result *expr, err error) {
	c = &call{block: k, text: text, name: builtIn(text.Funcname)}
	f := aggregates[c.name]
	switch {
	case text.FuncVariadic:
		return nil, nil, unsupported(text.Location, "VARIADIC")
	case f.ordered && !text.AggWithinGroup:
		return nil, nil, syntax.Errorf(text.Location, "WITHIN GROUP is required for ordered-set aggregate %s", c.name)
	case !f.ordered && text.AggWithinGroup:
		return nil, nil, syntax.Errorf(text.Location, "%s is not an ordered-set aggregate, so it cannot have WITHIN GROUP", c.name)
	}
	if c.args, err = k.bindAll(text.Args, in); err != nil {
		return nil, nil, err
	}
	if c.order, err = sortKeys(text.AggOrder, func(n *ast.Node) (*expr, error) { return k.bind(n, in) }); err != nil {
		return nil, nil, err
	}
	in.name = "FILTER"
	if c.filter, err = k.condition(text.AggFilter, in); err != nil {
		return nil, nil, err
	}
	switch {
	case text.AggStar && c.name == "count":
		c.args = []*expr{scalar.True}
	case f.ordered:
		c.args = append(c.args, c.order.Exprs()...)
	case text.AggDistinct && slices.ContainsFunc(c.order.Exprs(), func(e *expr) bool { return !slices.ContainsFunc(c.args, e.Equal) }):
		return nil, nil, syntax.Errorf(text.Location, "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list")
	case c.order == nil && !text.AggDistinct:
		c.order = k.order
	}
	if len(c.args) == f.args {
		result, err = f.define(c, c.args[0])
	}
	if result == nil && err == nil {
		err = noSuchFunction(text, c.args)
	}
	return c, result, placed(text, err)
}

func noSuchFunction(text *ast.FuncCall, args []*expr) error {
	types := algebra.Map(args, func(e *expr) string { return e.Type.Base().String() })
	return syntax.Errorf(text.Location, "function %s(%s) does not exist", builtIn(text.Funcname), strings.Join(types, ", "))
}

// add returns the column of a further part, which takes only the rows that the call does.
func (c *call) add(t scalar.Type, p algebra.Part) algebra.Column {
	if p.Where = scalar.And(c.filter, p.Where); p.Where.Equal(scalar.True) {
		p.Where = nil
	}
	if c.text.AggDistinct && countsCopies(p.Function) {
		p.Distinct = c.args[0]
	}
	p.Column = c.IDs.Column(c.name, t)
	if i := slices.IndexFunc(c.parts, p.Equal); i >= 0 {
		return c.parts[i].Column
	}
	c.parts = append(c.parts, p)
	return p.Column
}

// countsCopies says whether a second copy of a value changes the function's result.
func countsCopies(f aggregate.Function) bool {
	return !slices.Contains([]aggregate.Function{aggregate.Min, aggregate.Max, aggregate.MinBy, aggregate.MaxBy, aggregate.CountDistinct, aggregate.ApproxDistinct}, f)
}

// orderOr returns an order in which what is left open is decided by the values, so that it does not depend on their arrival.
func orderOr(order algebra.Order, value *expr) algebra.Order {
	if slices.ContainsFunc(order.Exprs(), value.Equal) {
		return order
	}
	return append(slices.Clip(order), scalar.SortKey{Expr: value})
}
