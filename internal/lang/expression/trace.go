package expression

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"reflect"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
)

// longestTerm keeps a Term from doubling with each step that names its input twice.
const longestTerm = 240

// Term says how a value is made from a source's record or from stored state. Two that are made alike have the same Text,
// however their expressions were spaced, quoted or split into steps.
type Term struct {
	Text string
	// Fields is set if the value is an object that has these fields and no others.
	Fields map[string]Term
	// Source is set if the value is a whole row of that source.
	Source string
	// Column is set if it is that column of the source Table.
	Table, Column string
	// Stored says that it may have been made by an earlier version of the job, with other fields.
	Stored bool

	operation bool // Text needs brackets within another
}

// Field returns the term of one of t's fields.
func (t Term) Field(name string) Term {
	if field, ok := t.Fields[name]; ok {
		return field
	}
	field := Term{Text: t.operand() + "." + name}
	if t.Source != "" {
		field.Table, field.Column = t.Source, name
	}
	return field
}

// StoredAs returns t as it is read back from state. How it got there is that state's own concern.
func (t Term) StoredAs(name string) Term {
	stored := Term{Text: name, Source: t.Source, Table: t.Table, Column: t.Column, Stored: true}
	if t.Fields != nil {
		stored.Fields = map[string]Term{}
	}
	for field, inner := range t.Fields {
		stored.Fields[field] = inner.StoredAs(name + "." + field)
	}
	return stored
}

func (t Term) operand() string {
	if t.operation {
		return "(" + t.Text + ")"
	}
	return t.Text
}

// Trace returns the term of e's result, given those of its variables. e may be nil.
func (e *Expression) Trace(variables map[Variable]Term) Term {
	if e == nil {
		return Term{}
	}
	tree, err := parser.ParseWithConfig(e.source, configure(nil))
	if err != nil {
		return Term{Text: e.text} // it has been parsed before
	}
	budget := 4 * MaxNodes
	root := unshare(reflect.ValueOf(tree.Node), &budget).Interface().(ast.Node)
	t := tracer{variables, map[ast.Node]Term{}}
	ast.Walk(&root, t)
	return t.of(root)
}

// tracer puts the text of each variable's term in its place.
type tracer struct {
	variables map[Variable]Term
	terms     map[ast.Node]Term
}

// Visit sees a node after its children.
func (t tracer) Visit(node *ast.Node) {
	var term Term
	var known bool
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if term, known = t.variables[Variable(n.Value)]; n.Value == "null" {
			*node = &ast.NilNode{}
		}
	case *ast.MemberNode:
		if name, ok := n.Property.(*ast.StringNode); ok && !n.Method {
			term, known = t.terms[n.Node]
			term = term.Field(name.Value)
		}
	case *ast.ChainNode:
		term, known = t.terms[n.Node]
	case *ast.BinaryNode:
		n.Operator = cmp.Or(synonyms[n.Operator], n.Operator)
	case *ast.UnaryNode:
		n.Operator = cmp.Or(synonyms[n.Operator], n.Operator)
	case *ast.MapNode:
		term, known = t.object(n)
	}
	if known {
		*node = &ast.IdentifierNode{Value: term.operand()}
		t.terms[*node] = term
	}
}

var synonyms = map[string]string{"and": "&&", "or": "||", "not": "!", "^": "**"}

func (t tracer) object(n *ast.MapNode) (Term, bool) {
	term := Term{Text: t.of(n).Text, Fields: map[string]Term{}}
	for _, pair := range n.Pairs {
		pair := pair.(*ast.PairNode)
		name, ok := pair.Key.(*ast.StringNode)
		if !ok {
			return Term{}, false
		}
		term.Fields[name.Value] = t.of(pair.Value)
	}
	return term, true
}

func (t tracer) of(node ast.Node) Term {
	if term, ok := t.terms[node]; ok {
		return term
	}
	term := Term{Text: node.String()}
	switch node.(type) {
	case *ast.BinaryNode, *ast.UnaryNode, *ast.ConditionalNode, *ast.VariableDeclaratorNode, *ast.SequenceNode:
		term.operation = true
	}
	if len(term.Text) > longestTerm {
		sum := sha256.Sum256([]byte(term.Text))
		term.Text = fmt.Sprintf("%.40s… %x", term.Text, sum[:8])
	}
	return term
}
