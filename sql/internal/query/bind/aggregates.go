package bind

import (
	"fmt"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// aggregateFunction is one of SQL's aggregates.
type aggregateFunction struct {
	// args counts that of WITHIN GROUP too, which an ordered one has.
	args    int
	ordered bool
	// whole says that it needs all of a group's values, and so cannot have OVER.
	whole bool
	// define adds the parts, and returns the result, or nil if it is not for the arguments' types. x is the first.
	define func(c *call, x *expr) (*expr, error)
}

var aggregates map[string]aggregateFunction

func init() { // since the functions bind expressions, which looks here
	simple := func(define func(*call, *expr) *expr) aggregateFunction {
		return aggregateFunction{args: 1, define: func(c *call, x *expr) (*expr, error) { return define(c, x), nil }}
	}
	aggregates = map[string]aggregateFunction{
		"count": simple((*call).count), "sum": simple((*call).sum), "avg": simple((*call).avg),
		"min": simple((*call).extreme), "max": simple((*call).extreme),
		"bool_and": simple((*call).logical), "every": simple((*call).logical), "bool_or": simple((*call).logical),
		"stddev": simple((*call).spread), "stddev_samp": simple((*call).spread), "stddev_pop": simple((*call).spread),
		"variance": simple((*call).spread), "var_samp": simple((*call).spread), "var_pop": simple((*call).spread),
		"any_value": simple(func(c *call, x *expr) *expr { return c.add(x.Type.Base(), algebra.Extreme(nil, x, false)) }),
		"array_agg": {args: 1, define: (*call).array}, "jsonb_agg": {args: 1, define: (*call).jsonArray},
		"string_agg": {args: 2, define: (*call).joined},
		"min_by":     {args: 2, define: (*call).chosen}, "max_by": {args: 2, define: (*call).chosen},
		"arg_min": {args: 2, define: (*call).chosen}, "arg_max": {args: 2, define: (*call).chosen},
		"median":          {args: 1, whole: true, define: (*call).median},
		"percentile_cont": {args: 2, ordered: true, whole: true, define: (*call).percentile},
		"percentile_disc": {args: 2, ordered: true, whole: true, define: (*call).percentile},
		"approx_count_distinct": {args: 1, whole: true, define: func(c *call, x *expr) (*expr, error) {
			return c.add(scalar.Bigint, algebra.Part{Function: aggregate.ApproxDistinct, Of: x}), nil
		}},
	}
}

var op = algebra.Call

func isPresent(x *expr) *expr { return scalar.Not(scalar.IsNull(x)) }

func isPositive(x *expr) *expr { return op(">", x, algebra.Int(0)) }

// when is null unless a condition holds.
func when(condition, e *expr) *expr { return scalar.Case(condition, e, scalar.Null(e.Type)) }

func (c *call) countIf(condition *expr) *expr {
	return c.add(scalar.Bigint, algebra.Part{Function: aggregate.Count, Of: condition})
}

func (c *call) count(x *expr) *expr {
	if c.text.AggDistinct {
		return c.add(scalar.Bigint, algebra.Part{Function: aggregate.CountDistinct, Of: x})
	}
	return c.countIf(isPresent(x))
}

// total is exact, also for floats, so that it does not depend on their order.
func (c *call) total(t scalar.Type, x *expr) *expr {
	return c.add(t, algebra.Part{Function: aggregate.Total, Of: x})
}

func (c *call) sum(x *expr) *expr {
	switch t := x.Type.Base(); {
	case t == scalar.Smallint || t == scalar.Integer:
		return c.total(scalar.Bigint, x)
	case t.IsFloat():
		return c.total(t, x)
	case t.IsNumber():
		return c.total(scalar.Numeric, x)
	case t == scalar.Interval:
		return c.sumIntervals(x)
	}
	return nil
}

// sumIntervals adds months, days and time apart, as PostgreSQL does.
func (c *call) sumIntervals(x *expr) *expr {
	field := func(name string, times int64) *expr {
		return op("*", op("extract", algebra.Text(name), x), algebra.Int(times))
	}
	of := func(unit string, count *expr) *expr {
		return op("*", algebra.Literal(scalar.Interval, "1 "+unit), c.total(scalar.Double, count))
	}
	months, days := of("month", op("+", field("year", 12), field("month", 1))), of("day", field("day", 1))
	minutes, micros := of("minute", op("+", field("hour", 60), field("minute", 1))), of("microsecond", field("microseconds", 1))
	return op("+", op("+", months, days), op("+", minutes, micros))
}

func (c *call) avg(x *expr) *expr {
	var sum *expr
	switch t := x.Type.Base(); {
	case t == scalar.Interval:
		sum = c.sumIntervals(x)
	case t.IsFloat():
		sum = c.total(scalar.Double, algebra.Cast(x, scalar.Double))
	case t.IsNumber():
		sum = c.total(scalar.Numeric, x)
	default:
		return nil
	}
	return op("/", sum, c.countIf(isPresent(x))) // the sum of no rows is null
}

func (c *call) extreme(x *expr) *expr {
	t := x.Type.Base()
	switch t {
	case scalar.Boolean, scalar.JSONB, scalar.UUID:
		return nil
	case scalar.Varchar:
		t = scalar.Text
	}
	return c.add(t, algebra.Extreme(nil, x, c.name == "max"))
}

func (c *call) logical(x *expr) *expr {
	if x.Type != scalar.Boolean {
		return nil
	}
	trues, falses := isPositive(c.countIf(x)), isPositive(c.countIf(scalar.Not(x)))
	if c.name == "bool_or" {
		return when(scalar.Or(trues, falses), trues)
	}
	return when(scalar.Or(trues, falses), scalar.Not(falses))
}

// spread is a variance or a standard deviation, from exact sums. A numeric result has the digits that PostgreSQL's has.
func (c *call) spread(x *expr) *expr {
	if !x.Type.IsNumber() {
		return nil
	}
	isFloat, sums := x.Type.IsFloat(), scalar.Numeric
	if isFloat {
		x = algebra.Cast(x, scalar.Double)
	}
	var isFinite *expr
	if isFloat {
		isFinite = op("<", op("abs", x), algebra.Literal(scalar.Double, "Infinity"))
	}
	sum := c.add(sums, algebra.Part{Function: aggregate.Total, Of: x, Where: isFinite})
	squares := c.add(sums, algebra.Part{Function: aggregate.Squares, Of: x, Where: isFinite})
	n := algebra.Cast(c.countIf(isPresent(x)), sums)
	freedom := n
	if c.name != "var_pop" && c.name != "stddev_pop" {
		freedom = op("-", n, algebra.Int(1))
	}
	scaled := op("-", op("*", n, squares), op("*", sum, sum))
	result, isRoot := op("/", scaled, op("*", n, freedom)), c.name[0] == 's'
	switch {
	case isFloat:
		if result = op("/", algebra.Cast(scaled, scalar.Double), op("*", n, freedom)); isRoot {
			result = op("sqrt", result)
		}
		result = scalar.Case(isPositive(c.countIf(scalar.Not(isFinite))), algebra.Literal(scalar.Double, "NaN"), result)
	case isRoot:
		digits := op("scale", result)
		result = op("round", op("sqrt", op("round", result, op("+", digits, algebra.Literal(scalar.Integer, "20")))), digits)
		fallthrough
	default:
		result = scalar.Case(isPositive(scaled), result, algebra.Literal(sums, "0"))
	}
	return when(isPositive(freedom), result)
}

// collect returns the values for which a condition is true, as an array in the call's order, or null for none.
func (c *call) collect(x, condition *expr) *expr {
	part := algebra.Part{Function: aggregate.CollectBy, Of: x, Where: condition}
	if c.text.Over != nil { // a frame is in order, and gives an empty array for no rows
		all := c.add(x.Type.Base().ArrayOf(), part)
		return when(isPositive(op("cardinality", all)), all)
	}
	part.Order = orderOr(c.order, x)
	return c.add(x.Type.Base().ArrayOf(), part)
}

func (c *call) array(x *expr) (*expr, error) {
	if x.Type.IsArray() {
		return nil, unsupported(-1, "an array of arrays")
	}
	return c.collect(x, nil), nil
}

func (c *call) jsonArray(x *expr) (*expr, error) {
	if x.Type.IsArray() {
		x = op("to_jsonb", x)
	}
	return op("to_jsonb", c.collect(x, nil)), nil
}

func (c *call) joined(x *expr) (*expr, error) {
	if !x.Type.IsText() || !c.args[1].Type.IsText() {
		return nil, nil //nolint:nilnil // not for these types
	}
	separator, err := c.constant(c.text.Args[1], scalar.Text, "string_agg")
	x = algebra.Cast(x, scalar.Text)
	return op("array_to_string", c.collect(x, isPresent(x)), algebra.Text(separator.Text())), err
}

func (c *call) chosen(x *expr) (*expr, error) {
	part := algebra.Part{Function: aggregate.MinBy, Of: x, By: c.args[1]}
	if c.name == "max_by" || c.name == "arg_max" {
		part.Function = aggregate.MaxBy
	}
	return c.add(x.Type.Base(), part), nil
}

func (c *call) median(x *expr) (*expr, error) {
	if !x.Type.IsNumber() {
		return nil, nil //nolint:nilnil // not for these types
	}
	return c.add(scalar.Double, algebra.Part{Function: aggregate.Median, Of: algebra.Cast(x, scalar.Double)}), nil
}

func (c *call) percentile(*expr) (*expr, error) {
	x := c.args[1]
	if len(c.order) != 1 {
		return nil, nil //nolint:nilnil // not for these arguments
	} else if c.args[0].Type.IsArray() {
		return nil, unsupported(-1, "an array of fractions")
	}
	v, err := c.constant(c.text.Args[0], scalar.Double, c.name)
	if err != nil {
		return nil, err
	}
	fraction, err := decimal.Float(v.Float())
	switch {
	case v.IsNull():
		return nil, unsupported(-1, "a fraction that is null")
	case err != nil || !aggregate.IsFraction(fraction):
		return nil, fmt.Errorf("percentile value %v is not between 0 and 1", v.Float())
	case c.name == "percentile_disc":
		return c.add(x.Type.Base(), algebra.Part{Function: aggregate.PercentileDisc, Of: x, Where: isPresent(x), Order: c.order, Fraction: fraction}), nil
	case !x.Type.IsNumber():
		return nil, unsupported(-1, "percentile_cont of %v", x.Type)
	case c.order[0].Descending:
		fraction, err = decimal.Int(1).Sub(fraction)
	}
	return c.add(scalar.Double, algebra.Part{Function: aggregate.Percentile, Of: algebra.Cast(x, scalar.Double), Fraction: fraction}), err
}
