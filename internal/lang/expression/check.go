package expression

import (
	"fmt"
	"maps"
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"github.com/levada-streams/levada/internal/lang/jsontype"
)

// Types has the type of each variable. One that it lacks may be anything.
type Types map[Variable]jsontype.Type

// Findings are what the types of its variables show of an expression.
type Findings struct {
	Type jsontype.Type
	// Mistakes are the parts that fail whenever they are reached with values that are not null.
	Mistakes []string
	// Doubts are the parts that run, but can hardly be meant.
	Doubts []string
	// Fields has each field that it names, in order.
	Fields []FieldUse
}

// FieldUse is a field that an expression names. The type of its object may not list it.
type FieldUse struct {
	Name string
	Of   string        // the object, as it is written
	In   jsontype.Type // and its type
	// Tested says that the expression allows for the field's absence, as in PathField.
	Tested bool
}

// Need is what a step asks of an expression's result. The zero value asks nothing.
type Need struct {
	Kinds jsontype.Kinds
	// Rule ends the message for a result of another kind, as in "sum needs numbers".
	Rule string
}

// Condition is the Need of Test.
var Condition = Need{jsontype.Bool, "a condition must give true or false"}

var (
	anything = jsontype.Type{}
	aBool    = jsontype.Of(jsontype.Bool)
	aNumber  = jsontype.Of(jsontype.Number)
	aText    = jsontype.Of(jsontype.Text)
	anArray  = jsontype.Of(jsontype.Array)
	anObject = jsontype.Of(jsontype.Object)
)

// Check works out the type of e's result, and what is wrong with e, before it has seen a record.
func (e *Expression) Check(variables Types, need Need) Findings {
	tree, err := parser.ParseWithConfig(e.source, configure(nil))
	if err != nil {
		return Findings{} // it has been parsed before
	}
	c := e.infer(tree.Node, variables)
	if need.Kinds != 0 {
		c.result(tree.Node, need)
	}
	return c.Findings
}

// Type returns that of e's result.
func (e *Expression) Type(variables Types) jsontype.Type { return e.Check(variables, Need{}).Type }

// AsksType says whether e calls type(), and so may have parts for other values than the known ones, which are never reached.
func (e *Expression) AsksType() bool { return slices.Contains(e.calls, "type") }

// inference is one walk down an expression. After a mistake it takes the part for anything, so that it blames no other.
type inference struct {
	Findings
	functions Functions
	names     map[string]jsontype.Type // the variables, and those of let
	element   jsontype.Type            // what # stands for
	types     map[ast.Node]jsontype.Type
	tested    map[ast.Node]bool
	// dated says that a value of which nothing is known may be a date or a duration, which JSON does not have.
	dated bool
}

func (e *Expression) infer(root ast.Node, variables Types) *inference {
	c := &inference{
		functions: e.functions, dated: slices.ContainsFunc(e.calls, e.functions.mayGiveDate),
		names: map[string]jsontype.Type{"null": jsontype.Of(0), string(Time): aNumber, string(Headers): jsontype.MapOf(aText)},
		types: map[ast.Node]jsontype.Type{}, tested: map[ast.Node]bool{},
	}
	for _, v := range []Variable{Key, Value, Left, Right} {
		c.names[string(v)] = variables[v]
	}
	c.Type = c.of(root)
	return c
}

func (c *inference) mistake(format string, args ...any) jsontype.Type {
	c.Mistakes = append(c.Mistakes, fmt.Sprintf(format, args...))
	return anything
}

// brief is a node as messages show it.
func brief(n ast.Node) string {
	text := n.String()
	if start := fmt.Sprintf("%.60s", text); start != text {
		return start + "…"
	}
	return text
}

// need reports whether n can be of one of the kinds that an operator or a function takes.
func (c *inference) need(n ast.Node, kinds jsontype.Kinds, taker string) bool {
	t := c.of(n)
	if t.Never(kinds) {
		c.mistake("%s needs %v, but %s is %v%s", taker, kinds, brief(n), t.Kinds(), cure(n, t.Kinds(), kinds))
	}
	return !t.Never(kinds)
}

// cure ends a message with the usual way from one kind to another, if there is one.
func cure(n ast.Node, is, wanted jsontype.Kinds) string {
	switch {
	case is == jsontype.Text && wanted&jsontype.Number != 0:
		return fmt.Sprintf(": float(%s) reads a number from text", brief(n))
	case is == jsontype.Number && wanted&jsontype.Text != 0:
		return fmt.Sprintf(": string(%s) makes text of it", brief(n))
	case wanted == jsontype.Bool:
		return ": compare it with something"
	}
	return ""
}

// result checks what may become the value of the whole expression. The right side of && and || does, unchanged.
func (c *inference) result(n ast.Node, need Need) {
	if t := c.of(n); t.Never(need.Kinds) {
		c.mistake("%s is %v, but %s%s", brief(n), t.Kinds(), need.Rule, cure(n, t.Kinds(), need.Kinds))
	} else if b, ok := n.(*ast.BinaryNode); ok && isLogical(b.Operator) {
		c.result(b.Right, need)
	}
}

// of looks at each node once, though the parser puts some in two places.
func (c *inference) of(n ast.Node) jsontype.Type {
	t, done := c.types[n]
	if !done {
		t = c.visit(n)
		c.types[n] = t
	}
	return t
}

func (c *inference) all(nodes []ast.Node) (types []jsontype.Type) {
	for _, n := range nodes {
		types = append(types, c.of(n))
	}
	return types
}

func (c *inference) visit(node ast.Node) jsontype.Type {
	switch n := node.(type) {
	case *ast.NilNode:
		return jsontype.Of(0)
	case *ast.BoolNode:
		return aBool
	case *ast.IntegerNode, *ast.FloatNode:
		return aNumber
	case *ast.StringNode:
		return aText
	case *ast.IdentifierNode:
		return c.names[n.Value]
	case *ast.PointerNode:
		return map[string]jsontype.Type{"": c.element, "index": aNumber}[n.Name]
	case *ast.ArrayNode:
		return jsontype.ArrayOf(jsontype.Union(c.all(n.Nodes)...))
	case *ast.MapNode:
		return c.object(n)
	case *ast.ChainNode:
		c.tested[n.Node] = c.tested[n]
		return c.of(n.Node)
	case *ast.MemberNode:
		return c.member(n)
	case *ast.SliceNode:
		return c.slice(n)
	case *ast.UnaryNode:
		return c.unary(n)
	case *ast.BinaryNode:
		return c.binary(n)
	case *ast.ConditionalNode:
		c.need(n.Cond, jsontype.Bool, "a condition")
		return jsontype.Union(c.of(n.Exp1), c.of(n.Exp2))
	case *ast.VariableDeclaratorNode:
		outer := maps.Clone(c.names)
		defer func() { c.names = outer }()
		value := c.of(n.Value)
		c.names[n.Name] = value
		return c.of(n.Expr)
	case *ast.SequenceNode:
		return c.all(n.Nodes)[len(n.Nodes)-1]
	case *ast.PredicateNode:
		return c.of(n.Node)
	case *ast.BuiltinNode:
		return c.builtin(n.Name, n.Arguments)
	case *ast.CallNode:
		return c.call(n)
	}
	return anything
}

func (c *inference) object(n *ast.MapNode) jsontype.Type {
	var fields []jsontype.Field
	for _, pair := range n.Pairs {
		pair := pair.(*ast.PairNode)
		c.of(pair.Key)
		value := c.of(pair.Value)
		if name, ok := pair.Key.(*ast.StringNode); ok {
			fields = append(fields, jsontype.Field{Name: name.Value, Type: value, Always: true})
		}
	}
	if len(fields) < len(n.Pairs) { // a name that is computed may replace any other
		return anObject
	}
	return jsontype.ObjectOf(jsontype.Closed, fields...)
}

func (c *inference) member(n *ast.MemberNode) jsontype.Type {
	c.tested[n.Node] = n.Optional
	from := c.of(n.Node)
	name, named := n.Property.(*ast.StringNode)
	switch {
	case !named:
		c.of(n.Property)
		if c.need(n.Node, jsontype.Text|jsontype.Array|jsontype.Object, "[…]") && from.Kinds() == jsontype.Array {
			return from.Element()
		}
		return anything
	case from.Never(jsontype.Object):
		hint := ""
		if from.Kinds() == jsontype.Array {
			hint = fmt.Sprintf(": take one element with [0], or all with map(%s, .%s)", brief(n.Node), name.Value)
		}
		return c.mistake("%s is %v, which has no field %s%s", brief(n.Node), from.Kinds(), name.Value, hint)
	}
	// In right?.state it is the side of the join that may be absent, and not its field.
	root, _ := n.Node.(*ast.IdentifierNode)
	tested := c.tested[n] || n.Optional && root != nil && root.Value == string(Value)
	c.Fields = append(c.Fields, FieldUse{name.Value, brief(n.Node), from, tested})
	if field, listed := from.Field(name.Value); listed || from.Rest() == jsontype.Open {
		return field.Type
	}
	return anything
}

func (c *inference) slice(n *ast.SliceNode) jsontype.Type {
	for _, bound := range []ast.Node{n.From, n.To} {
		if bound != nil {
			c.of(bound)
		}
	}
	if !c.need(n.Node, jsontype.Text|jsontype.Array, "[:]") {
		return anything
	}
	return c.of(n.Node)
}
