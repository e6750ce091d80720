package expression

import (
	"fmt"
	"math"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// A number that neither an int nor a float64 can hold stays a jsonval.Value, also within lists and objects.
// This package's operators work on it exactly. So do the functions in exactly.go. The rest of expr's that calculate get the nearest float64.

// calculating are the functions that need Go's numbers.
var calculating = []string{"float", "log2", "type", "min", "max", "sort"}

// finite makes an error of NaN and the infinities, which a later comparison or int would turn into a wrong answer.
func finite(from string, x any) (any, error) {
	if f, ok := x.(float64); ok && (math.IsNaN(f) || math.IsInf(f, 0)) {
		return nil, fmt.Errorf("%s gives %v, which is no number", from, f)
	}
	return x, nil
}

func (r *rewriter) keepFinite(node *ast.Node, from string) {
	ast.Patch(node, r.call(func(args ...any) (any, error) { return finite(from, args[0]) }, *node))
}

// roundOperands has long numbers rounded on their way into a node that needs that.
func (r *rewriter) roundOperands(node ast.Node) {
	round := func(operand *ast.Node) {
		switch (*operand).(type) {
		case *ast.IntegerNode, *ast.FloatNode, *ast.StringNode:
		default:
			*operand = r.call(func(args ...any) (any, error) { return rounded(args[0]), nil }, *operand)
		}
	}
	switch n := node.(type) {
	case *ast.BinaryNode:
		if n.Operator == "**" || n.Operator == "^" {
			round(&n.Left)
			round(&n.Right)
		}
	case *ast.BuiltinNode:
		if n.Name == "sortBy" {
			if by, ok := n.Arguments[1].(*ast.PredicateNode); ok {
				round(&by.Node)
			}
		}
		for i := range n.Arguments {
			if slices.Contains(calculating, n.Name) && choosing[n.Name] == nil {
				round(&n.Arguments[i])
			}
		}
	}
}

func rounded(x any) any {
	switch x := x.(type) {
	case jsonval.Value:
		if n, ok := numberIn(x); ok {
			return n.Float64()
		}
	case []any:
		if hasLongNumber(x) {
			list := make([]any, len(x))
			for i := range x {
				list[i] = rounded(x[i])
			}
			return list
		}
	}
	return x
}

func hasLongNumber(list []any) bool {
	return slices.ContainsFunc(list, func(x any) bool {
		inner, _ := x.([]any)
		_, long := x.(jsonval.Value)
		return long || hasLongNumber(inner)
	})
}

// choosing has the functions that give some of their operands back. Each takes those in order, and the arguments after a list of them.
var choosing = map[string]func(ordered, more []any) any{
	"min": func(ordered, _ []any) any { return ordered[0] },
	"max": func(ordered, _ []any) any { return ordered[len(ordered)-1] },
	"sort": func(ordered, more []any) any {
		if len(more) == 1 && more[0] == "desc" {
			slices.Reverse(ordered)
		}
		return ordered
	},
}

// chooseExactly is one of those, which leaves all to expr's own unless it is given numbers of which one is long.
func chooseExactly(name string) func(...any) (any, error) {
	return func(args ...any) (any, error) {
		operands := args
		if name == "sort" {
			operands = args[:1]
		}
		if hasLongNumber(operands) {
			if all := flat(operands); !slices.ContainsFunc(all, func(x any) bool { _, ok := number(x); return !ok }) {
				slices.SortStableFunc(all, func(a, b any) int {
					x, y, _ := numbers(a, b)
					return x.Cmp(y)
				})
				return choosing[name](all, args[1:]), nil
			}
		}
		return callBuiltin(name, rounded(args).([]any)...)
	}
}

func flat(list []any) (all []any) {
	for _, x := range list {
		if inner, ok := x.([]any); ok {
			all = append(all, flat(inner)...)
		} else {
			all = append(all, x)
		}
	}
	return all
}
