package expression

import (
	"errors"
	"reflect"
	"slices"
	"strconv"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
)

// rewriter replaces parts of a checked tree with calls to this package's functions.
//
// Such a call gives ordinary Go values, which all of expr understands, unless it is
// marked exact. Then it may give a jsonval.Value or a decimal.Number, which lose no
// digits. Only results, and the operands of this package's operators, are so marked.
type rewriter struct {
	config    *conf.Config
	source    []rune
	variables []Variable
	functions Functions

	reads   []Variable
	calls   []string
	all     []*lookup // by slot
	lookups map[ast.Node]*lookup
	exact   map[ast.Node]*bool
	err     error

	shortcuts map[ast.Node]*shortcut
	whole     *shortcut // of the root
}

func newRewriter(source string, config *conf.Config, variables []Variable, functions Functions) *rewriter {
	return &rewriter{
		source: []rune(source), config: config, variables: variables, functions: functions,
		lookups: map[ast.Node]*lookup{}, exact: map[ast.Node]*bool{}, shortcuts: map[ast.Node]*shortcut{},
	}
}

func (r *rewriter) rewrite(root *ast.Node) error {
	budget := 4 * MaxNodes
	if *root = unshare(reflect.ValueOf(*root), &budget).Interface().(ast.Node); budget < 0 {
		return errors.New("the expression is too large")
	}
	ast.Walk(root, r)
	r.whole = r.shortcutOf(*root)
	r.markExact(root)
	return r.err
}

// unshare copies a tree, up to a budget of nodes. The parser puts b in two places
// for a < b < c and for b ?: c, and each place needs a rewrite of its own.
func unshare(node reflect.Value, budget *int) reflect.Value {
	if *budget--; *budget < 0 {
		return node
	}
	twin := reflect.New(node.Type().Elem())
	twin.Elem().Set(node.Elem())
	for _, field := range twin.Elem().Fields() {
		if !field.CanSet() {
			continue
		}
		switch child := field.Interface().(type) {
		case ast.Node:
			field.Set(unshare(reflect.ValueOf(child), budget))
		case []ast.Node:
			children := make([]ast.Node, len(child))
			for i := range child {
				children[i] = unshare(reflect.ValueOf(child[i]), budget).Interface().(ast.Node)
			}
			field.Set(reflect.ValueOf(children))
		}
	}
	return twin
}

// call makes a node that calls f.
func (r *rewriter) call(f func(...any) (any, error), args ...ast.Node) ast.Node {
	name := "$" + strconv.Itoa(len(r.config.Functions))
	expr.Function(name, f)(r.config)
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: args}
}

// machineNode stands for the running machine, which is the program's environment.
func machineNode() ast.Node { return &ast.IdentifierNode{Value: "$env"} }

// Visit sees a node after its children.
func (r *rewriter) Visit(node *ast.Node) {
	if name := calledName(*node); name != "" {
		r.calls = append(r.calls, name)
	}
	if r.userCall(node) {
		return
	}
	short := r.shortcutFor(*node)
	r.weighOperands(*node)
	r.roundOperands(*node)
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		r.identifier(node, n.Value)
	case *ast.FloatNode:
		r.keepLiteral(node, n)
	case *ast.MemberNode:
		r.member(node, n)
	case *ast.ChainNode:
		if r.lookups[n.Node] != nil {
			*node = n.Node
		}
	case *ast.UnaryNode:
		if _, whole := n.Node.(*ast.IntegerNode); n.Operator == "-" && !whole {
			r.numeric(node, negate, n.Node)
		}
	case *ast.BinaryNode:
		r.noteTests(n)
		if op := operators[n.Operator]; op != nil {
			r.operator(node, op, n.Left, n.Right)
		} else if n.Operator == "in" {
			ast.Patch(node, r.call(isIn, n.Left, n.Right))
		} else if n.Operator == "**" || n.Operator == "^" {
			r.keepFinite(node, n.Operator)
		}
	case *ast.PredicateNode:
		n.Node = &ast.SequenceNode{Nodes: []ast.Node{r.call(turn, machineNode()), n.Node}}
	case *ast.BuiltinNode:
		if r.builtin(node, n); n.Name == "float" || n.Name == "log2" {
			r.keepFinite(node, n.Name)
		}
	}
	if short != nil {
		r.shortcuts[*node] = short
	}
}

func (r *rewriter) identifier(node *ast.Node, name string) {
	switch v := Variable(name); {
	case name == "$env":
		r.err = errors.New("$env is not available: name a variable")
	case name == "null":
		ast.Patch(node, &ast.NilNode{})
	case slices.Contains(r.variables, v):
		if !slices.Contains(r.reads, v) {
			r.reads = append(r.reads, v)
		}
		l := &lookup{root: v, slot: len(r.all)}
		r.all = append(r.all, l)
		ast.Patch(node, r.call(l.call, machineNode()))
		r.lookups[*node], r.exact[*node] = l, &l.exact
	}
}

// member lets a look-up take in the field that follows it.
func (r *rewriter) member(node *ast.Node, n *ast.MemberNode) {
	l := r.lookups[n.Node]
	if name, ok := n.Property.(*ast.StringNode); ok && l != nil && name.Value != "" && !n.Method {
		l.steps = append(l.steps, lookupStep{name.Value, n.Optional})
		*node = n.Node
	}
}

func (r *rewriter) operator(node *ast.Node, op operator, left, right ast.Node) {
	r.numeric(node, func(args ...any) (any, error) { return op(args[0], args[1]) }, left, right)
}

// numeric puts a call of f, which takes exact values and may give one, in the place of node.
func (r *rewriter) numeric(node *ast.Node, f func(...any) (any, error), args ...ast.Node) {
	for i := range args {
		r.markExact(&args[i])
	}
	exact := new(bool)
	ast.Patch(node, r.call(func(args ...any) (any, error) {
		m, operands := args[0].(*machine), args[1:]
		for _, operand := range operands {
			if err := m.weigh(operand); err != nil {
				return nil, err
			}
		}
		result, err := f(operands...)
		if *exact {
			return result, err
		}
		return plain(result), err
	}, append([]ast.Node{machineNode()}, args...)...))
	r.exact[*node] = exact
}

func (r *rewriter) builtin(node *ast.Node, n *ast.BuiltinNode) {
	switch n.Name {
	case "sum":
		list := n.Arguments[0]
		if len(n.Arguments) == 2 {
			list = &ast.BuiltinNode{Name: "map", Arguments: n.Arguments}
		}
		r.numeric(node, sum, list)
	case "keys", "values", "toPairs":
		ast.Patch(node, r.call(inOrder(n.Name), n.Arguments...))
	case "min", "max", "sort":
		ast.Patch(node, r.call(chooseExactly(n.Name), n.Arguments...))
	case "abs", "ceil", "floor", "round", "int":
		ast.Patch(node, r.call(keepingDigits(n.Name), n.Arguments...))
	case "mean", "median":
		ast.Patch(node, r.call(middle(n.Name), n.Arguments...))
	case "date":
		ast.Patch(node, r.call(date, n.Arguments...))
	case "timezone":
		if len(n.Arguments) == 1 { // or else expr says what is wrong
			ast.Patch(node, r.call(timezone, n.Arguments...))
		}
	case "fromJSON":
		ast.Patch(node, r.call(fromJSON, n.Arguments...))
	}
}

// markExact marks what may become the value of node, unchanged or as a part of it.
func (r *rewriter) markExact(node *ast.Node) {
	if exact := r.exact[*node]; exact != nil {
		*exact = true
		return
	}
	switch n := (*node).(type) {
	case *ast.ConditionalNode:
		r.markExact(&n.Exp1)
		r.markExact(&n.Exp2)
	case *ast.BinaryNode:
		if n.Operator == "??" {
			r.markExact(&n.Left)
			r.markExact(&n.Right)
		}
	case *ast.VariableDeclaratorNode:
		r.markExact(&n.Expr)
	case *ast.SequenceNode:
		r.markExact(&n.Nodes[len(n.Nodes)-1])
	case *ast.PredicateNode:
		r.markExact(&n.Node)
	case *ast.BuiltinNode:
		if n.Name == "map" {
			r.markExact(&n.Arguments[1])
		}
	case *ast.ArrayNode:
		for i := range n.Nodes {
			r.markExact(&n.Nodes[i])
		}
	case *ast.MapNode:
		var fields []ast.Node
		for _, pair := range n.Pairs {
			pair := pair.(*ast.PairNode)
			r.markExact(&pair.Value)
			fields = append(fields, pair.Key, pair.Value)
		}
		ast.Patch(node, r.call(object, fields...))
	}
}
