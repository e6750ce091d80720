package expression

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"

	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// These stand in for those of expr's functions and literals that would round an amount of money to binary.

var ofOneNumber = map[string]func(decimal.Number) decimal.Number{
	"abs": decimal.Number.Abs, "ceil": decimal.Number.Ceil, "floor": decimal.Number.Floor, "round": decimal.Number.Round, "int": decimal.Number.Trunc,
}

// keepingDigits is one of those. It leaves to expr's own all but the numbers that a float64 cannot hold.
func keepingDigits(name string) func(...any) (any, error) {
	const wholeFloats = 1 << 53
	own, exact := builtin.Builtins[builtin.Index[name]].Fast, ofOneNumber[name]
	return func(args ...any) (any, error) {
		_, long := args[0].(jsonval.Value)
		if n, ok := number(args[0]); ok && (long || math.Abs(n.Float64()) >= wholeFloats) {
			return plain(exact(n)), nil
		}
		return own(args[0]), nil
	}
}

// middle is mean or median, from an exact sum. It leaves to expr's own all but a list of numbers.
func middle(name string) func(...any) (any, error) {
	return func(args ...any) (any, error) {
		var all []decimal.Number
		for _, x := range flat(args) {
			n, ok := number(x)
			if all = append(all, n); !ok {
				all = nil
				break
			}
		}
		if all == nil {
			return callBuiltin(name, rounded(args).([]any)...)
		} else if name == "median" {
			slices.SortFunc(all, decimal.Number.Cmp)
			all = all[(len(all)-1)/2 : len(all)/2+1]
		}
		var total decimal.Number
		for _, n := range all {
			var err error
			if total, err = total.Add(n); err != nil {
				return nil, err
			}
		}
		return plain(quotient(total, decimal.Int(int64(len(all))))), nil
	}
}

// keepLiteral gives a literal the digits that its float64 lacks.
func (r *rewriter) keepLiteral(node *ast.Node, n *ast.FloatNode) {
	at := n.Location()
	written, err := decimal.Parse(strings.ReplaceAll(string(r.source[at.From:at.To]), "_", ""))
	if err != nil {
		r.err = fmt.Errorf("a literal: %w", err)
	} else if held, _ := decimal.Float(n.Value); held.Cmp(written) != 0 {
		r.numeric(node, func(...any) (any, error) { return written, nil })
	}
}
