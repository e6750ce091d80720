package expression

import (
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// A shortcut evaluates fields, literals, the usual operators and objects of them without expr's machine, which
// allocates for every operand. It has no errors of its own: it gives up on anything unusual, and the machine runs instead.
type shortcut struct {
	form     form
	lookup   *lookup
	constant jsonval.Value
	apply    calculation          // of a calculation
	holds    func(order int) bool // of a comparison
	names    []string             // of an object's fields, each as JSON with its colon
	parts    []*shortcut
}

type form uint8

const (
	isLookup form = iota
	isConstant
	isCalculation
	isQuotient
	isComparison
	isEqual
	isNot
	isAnd
	isOr
	isDefault
	isChoice
	isObject
)

var binaryForms = map[string]form{"/": isQuotient, "==": isEqual, "&&": isAnd, "and": isAnd, "||": isOr, "or": isOr, "??": isDefault}

// shortcutFor gives nil if there is none. The node's children have been rewritten, and the node itself has not.
func (r *rewriter) shortcutFor(node ast.Node) *shortcut {
	switch n := node.(type) {
	case *ast.UnaryNode:
		if whole, ok := n.Node.(*ast.IntegerNode); ok && n.Operator == "-" {
			return literal(-whole.Value)
		}
		if n.Operator == "!" || n.Operator == "not" {
			return r.over(shortcut{form: isNot}, n.Node)
		}
	case *ast.BinaryNode:
		return r.binaryShortcut(n)
	case *ast.ConditionalNode:
		return r.over(shortcut{form: isChoice}, n.Cond, n.Exp1, n.Exp2)
	case *ast.MapNode:
		c, values := shortcut{form: isObject}, []ast.Node{}
		for _, pair := range n.Pairs {
			pair := pair.(*ast.PairNode)
			name, ok := pair.Key.(*ast.StringNode)
			if !ok {
				return nil
			}
			c.names, values = append(c.names, string(jsonval.Quote(name.Value))+":"), append(values, pair.Value)
		}
		return r.over(c, values...)
	}
	return nil
}

func (r *rewriter) binaryShortcut(n *ast.BinaryNode) *shortcut {
	if f, ok := binaryForms[n.Operator]; ok {
		return r.over(shortcut{form: f}, n.Left, n.Right)
	}
	if apply := calculations[n.Operator]; apply != nil {
		return r.over(shortcut{form: isCalculation, apply: apply}, n.Left, n.Right)
	}
	if holds := comparisons[n.Operator]; holds != nil {
		return r.over(shortcut{form: isComparison, holds: holds}, n.Left, n.Right)
	}
	if same := r.over(shortcut{form: isEqual}, n.Left, n.Right); same != nil && n.Operator == "!=" {
		return &shortcut{form: isNot, parts: []*shortcut{same}}
	}
	return nil
}

// over gives c the shortcuts of its parts, if they all have one.
func (r *rewriter) over(c shortcut, parts ...ast.Node) *shortcut {
	for _, node := range parts {
		part := r.shortcutOf(node)
		if part == nil {
			return nil
		}
		c.parts = append(c.parts, part)
	}
	return &c
}

// shortcutOf gives the shortcut of a node that has been rewritten, or nil.
func (r *rewriter) shortcutOf(node ast.Node) *shortcut {
	if l := r.lookups[node]; l != nil {
		return &shortcut{form: isLookup, lookup: l}
	}
	switch n := node.(type) {
	case *ast.NilNode:
		return literal(nil)
	case *ast.BoolNode:
		return literal(n.Value)
	case *ast.IntegerNode:
		return literal(n.Value)
	case *ast.FloatNode:
		return literal(n.Value)
	case *ast.StringNode:
		if utf8.ValidString(n.Value) { // or its JSON would be other text
			return literal(n.Value)
		}
	}
	return r.shortcuts[node]
}

func literal(x any) *shortcut {
	v, err := jsonval.Encode(x)
	if err != nil {
		return nil
	}
	return &shortcut{form: isConstant, constant: v}
}
