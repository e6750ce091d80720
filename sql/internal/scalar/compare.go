package scalar

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"
)

const notDistinct = "is not distinct from"

// comparisons says of each operator whether it holds for less, equal and greater.
var comparisons = map[string][3]bool{
	"=": {1: true}, "<>": {0: true, 2: true}, "<": {0: true}, "<=": {0: true, 1: true}, ">": {2: true}, ">=": {1: true, 2: true},
}

// Compare orders two values that are not null.
func (t Type) Compare(a, b Value) int { return t.comparer()(a, b) }

func (t Type) comparer() func(a, b Value) int {
	switch t = t.Base(); {
	case t == Numeric:
		return compareNumerics
	case t.IsFloat():
		return func(a, b Value) int { return cmp.Compare(-b.Float(), -a.Float()) } // which makes NaN the greatest
	case t == Char:
		return func(a, b Value) int { return strings.Compare(unpadded(a.s), unpadded(b.s)) }
	case t.IsText() || t == UUID || t == Bytea || t == Unknown:
		return func(a, b Value) int { return strings.Compare(a.s, b.s) }
	case t == Interval || t == JSONB || t.IsArray():
		return func(a, b Value) int { return bytes.Compare(t.appendOrder(nil, a), t.appendOrder(nil, b)) }
	}
	return func(a, b Value) int { return cmp.Compare(a.n, b.n) }
}

// comparedAs returns the type in which PostgreSQL compares two.
func comparedAs(op string, a, b Type) (Type, error) {
	switch a, b = a.Base(), b.Base(); {
	case a == Unknown && b == Unknown:
		return Text, nil
	case a == b || b == Unknown:
		return a, nil
	case a == Unknown:
		return b, nil
	case a.IsText() && b.IsText() && (a == Text || b == Text):
		return Text, nil
	case a.IsNumber() && b.IsNumber() && max(a, b) == Real:
		return Double, nil
	case !a.IsArray() && implicit(min(a, b), max(a, b)):
		return max(a, b), nil
	}
	return 0, noSuch(op, []Type{a, b})
}

// comparands casts the two sides of a comparison to one type.
func comparands(op string, a, b *Expr) (_, _ *Expr, err error) {
	t, err := comparedAs(op, a.Type, b.Type)
	if err == nil {
		a, err = Coerce(a, t)
	}
	if err == nil {
		b, err = Coerce(b, t)
	}
	return a, b, err
}

func compare(op string, a, b *Expr) (*Expr, error) {
	if op == notDistinct && b.isNull() {
		return IsNull(a), nil
	}
	a, b, err := comparands(op, a, b)
	if err != nil {
		return nil, err
	}
	order, holds := a.Type.comparer(), comparisons[op]
	if op == notDistinct {
		same := withNulls(func(v []Value) (Value, error) { return Bool(alike(order, v[0], v[1])), nil })
		return apply(op, Boolean, same.neverFailing(), a, b), nil
	}
	compared := tryBinary(func(a, b Value) (Value, error) { return Bool(holds[order(a, b)+1]), nil })
	return apply(op, Boolean, compared.neverFailing(), a, b), nil
}

// alike takes two nulls for equal.
func alike(order func(a, b Value) int, a, b Value) bool {
	if a.IsNull() || b.IsNull() {
		return a.IsNull() == b.IsNull()
	}
	return order(a, b) == 0
}

// quantified returns a op ANY (array), or ALL.
func quantified(op string, every bool, a, array *Expr) (*Expr, error) {
	if array.Type != Unknown && !array.Type.IsArray() {
		return nil, noSuch(op+" ANY or ALL", []Type{a.Type.Base(), array.Type.Base()})
	}
	// The operator is bound for two stand-ins, which shows the types that it wants.
	if a.Type == Unknown && array.Type == Unknown {
		a, _ = Coerce(a, Text)
	}
	call, err := Call(op, Column(0, "", a.Type), Column(1, "", array.Type.Elem()))
	if err == nil && call.Type != Boolean {
		err = noSuch(op+" ANY or ALL", []Type{a.Type.Base(), array.Type.Base()})
	}
	if err == nil {
		a, err = Coerce(a, call.Args[0].Type.Base())
	}
	if err == nil && call.Args[1].Type.IsArray() {
		err = errDimensions
	}
	if err == nil {
		array, err = Coerce(array, call.Args[1].Type.Base().ArrayOf())
	}
	if err != nil {
		return nil, err
	}
	name := op + " any"
	if every {
		name = op + " all"
	}
	return apply(name, Boolean, body{seesNulls: true, canFail: call.body.canFail, build: func(e *Expr, args []code) code {
		if list := e.Args[1]; list.Kind == IsConstant && !list.isNull() && (name == "= any" || name == "<> all") {
			return memberOf(list, !every, args[0])
		}
		return forElements(call, Bool(!every)).build(e, args)
	}}, a, array), nil
}

// forElements runs a call of two arguments for each element of an array, until one gives the decisive result.
func forElements(call *Expr, decisive Value) body {
	return body{build: func(e *Expr, args []code) code {
		side := func(i int) code { return func(row *frame) (Value, error) { return row.pair[i], nil } }
		op, element := call.body.build(call, []code{side(0), side(1)}), e.Args[1].Type.Elem()
		return func(row *frame) (Value, error) {
			a, err := args[0](row)
			if err != nil {
				return Value{}, err
			}
			array, err := args[1](row)
			if err != nil || array.IsNull() {
				return Value{}, err
			}
			result := Bool(!decisive.Bool())
			for _, b := range elements(element, array) {
				row.pair = [2]Value{a, b}
				if v, err := op(row); err != nil || v == decisive {
					return v, err
				} else if v.IsNull() {
					result = v
				}
			}
			return result, nil
		}
	}}
}

// memberOf searches a constant list, such as that of IN.
func memberOf(list *Expr, ifFound bool, arg code) code {
	order, members := list.Type.Elem().comparer(), elements(list.Type.Elem(), list.Value)
	otherwise, empty := Bool(!ifFound), len(members) == 0
	if slices.ContainsFunc(members, Value.IsNull) {
		otherwise, members = Value{}, slices.DeleteFunc(members, Value.IsNull)
	}
	slices.SortFunc(members, order)
	return func(row *frame) (Value, error) {
		v, err := arg(row)
		if err != nil || v.IsNull() && !empty {
			return Value{}, err
		}
		if _, found := slices.BinarySearchFunc(members, v, order); found {
			return Bool(ifFound), nil
		}
		return otherwise, nil
	}
}

func isInf(f float64) bool { return math.IsInf(f, 0) }
