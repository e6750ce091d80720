package expression

import (
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/levada-streams/levada/internal/lang/jsontype"
)

func isLogical(operator string) bool {
	return slices.Contains([]string{"&&", "||", "and", "or"}, operator)
}

func isNull(n ast.Node) bool {
	name, _ := n.(*ast.IdentifierNode)
	_, isNil := n.(*ast.NilNode)
	return isNil || name != nil && name.Value == "null"
}

func (c *inference) unary(n *ast.UnaryNode) jsontype.Type {
	switch {
	case n.Operator == "!" || n.Operator == "not":
		c.need(n.Node, jsontype.Bool, n.Operator)
		return aBool
	case n.Operator == "+" || c.mayBeDate(n.Node):
		return c.of(n.Node)
	}
	c.need(n.Node, jsontype.Number, n.Operator)
	return aNumber
}

func (c *inference) binary(n *ast.BinaryNode) jsontype.Type {
	both := func(kinds jsontype.Kinds) {
		c.need(n.Left, kinds, n.Operator)
		c.need(n.Right, kinds, n.Operator)
	}
	switch n.Operator {
	case "&&", "||", "and", "or":
		c.need(n.Left, jsontype.Bool, n.Operator)
		return jsontype.Union(aBool, c.of(n.Right))
	case "??":
		c.tested[n.Left], c.tested[n.Right] = true, c.tested[n]
		return jsontype.Union(c.of(n.Left), c.of(n.Right))
	case "==", "!=":
		c.tested[n.Left], c.tested[n.Right] = isNull(n.Right), isNull(n.Left)
		c.equality(n)
		return aBool
	case "<", "<=", ">", ">=":
		c.alike(n, jsontype.Number|jsontype.Text)
		return aBool
	case "+":
		return c.alike(n, jsontype.Number|jsontype.Text)
	case "-", "*", "/", "%":
		return c.alike(n, jsontype.Number)
	case "**", "^":
		both(jsontype.Number)
		return aNumber
	case "..":
		both(jsontype.Number)
		return jsontype.ArrayOf(aNumber)
	case "contains", "startsWith", "endsWith", "matches":
		both(jsontype.Text)
		return aBool
	case "in":
		c.of(n.Left)
		c.need(n.Right, jsontype.Array|jsontype.Object, n.Operator)
		return aBool
	}
	c.all([]ast.Node{n.Left, n.Right})
	return anything
}

// alike checks an operator whose two sides must be of one kind, among those given. It returns that kind.
func (c *inference) alike(n *ast.BinaryNode, kinds jsontype.Kinds) jsontype.Type {
	left, right := c.of(n.Left), c.of(n.Right)
	for _, sides := range [][2]ast.Node{{n.Left, n.Right}, {n.Right, n.Left}} {
		if other := c.of(sides[1]).Kinds(); isDate(sides[0]) && other != jsontype.All && other != 0 {
			return c.mistake("%s is a date, but %s is %v: %s", brief(sides[0]), brief(sides[1]), other, dateCure)
		}
	}
	if c.mayBeDate(n.Left) || c.mayBeDate(n.Right) {
		return anything
	}
	if fits := c.need(n.Left, kinds, n.Operator); !c.need(n.Right, kinds, n.Operator) || !fits {
		return anything
	}
	if shared := left.Kinds() & right.Kinds() & kinds; shared != 0 || left.Kinds() == 0 || right.Kinds() == 0 {
		return jsontype.Of(shared)
	}
	return c.mistake("%s is %v and %s is %v, but %s needs two numbers or two texts: float() and string() turn one into the other",
		brief(n.Left), left.Kinds(), brief(n.Right), right.Kinds(), n.Operator)
}

const dateCure = `date() reads a date from text, datetime() from milliseconds, and duration("1h") is a length of time`

func (c *inference) mayBeDate(n ast.Node) bool { return c.dated && c.of(n).Kinds() == jsontype.All }

func isDate(node ast.Node) bool {
	name := calledName(node)
	return name == "date" || name == "datetime"
}

// equality doubts a comparison that only two nulls could pass. Text may spell a number.
func (c *inference) equality(n *ast.BinaryNode) {
	left, right := c.of(n.Left), c.of(n.Right)
	equals := right.Kinds()
	if equals&(jsontype.Number|jsontype.Text) != 0 {
		equals |= jsontype.Number | jsontype.Text
	}
	if equals != 0 && left.Never(equals) {
		c.Doubts = append(c.Doubts, fmt.Sprintf("%s is %v and %s is %v, so they are never equal", brief(n.Left), left.Kinds(), brief(n.Right), right.Kinds()))
	}
}
