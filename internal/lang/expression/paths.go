package expression

import "github.com/expr-lang/expr/ast"

// Path is a variable and the fields that follow it, such as value.address.city.
type Path struct {
	Root   Variable
	Fields []PathField
}

// PathField is one field of a Path.
type PathField struct {
	Name string
	// Tested says that the expression allows for the field's absence: with ?. or ??, or by comparing it with nil.
	Tested bool
}

// Paths returns every path that the expression names. e may be nil.
func (e *Expression) Paths() []Path {
	if e == nil {
		return nil
	}
	return e.paths
}

// Copies says whether the expression is one path, or is written as an object or an array.
func (e *Expression) Copies() bool { return e.lookup != nil || e.compound }

func (l *lookup) path() Path {
	p := Path{Root: l.root}
	for i, step := range l.steps {
		tested := l.tested
		if i+1 < len(l.steps) {
			tested = l.steps[i+1].optional
		}
		// In right?.state it is the side of the join that may be absent, and not its field.
		p.Fields = append(p.Fields, PathField{step.name, tested || step.optional && i == 0 && l.root == Value})
	}
	return p
}

// noteTests marks the look-ups whose absence an operator allows for.
func (r *rewriter) noteTests(n *ast.BinaryNode) {
	_, leftNil := n.Left.(*ast.NilNode)
	_, rightNil := n.Right.(*ast.NilNode)
	compares := n.Operator == "==" || n.Operator == "!="
	if l := r.lookups[n.Left]; l != nil && (n.Operator == "??" || compares && rightNil) {
		l.tested = true
	}
	if l := r.lookups[n.Right]; l != nil && compares && leftNil {
		l.tested = true
	}
	if inner, ok := n.Left.(*ast.BinaryNode); ok && n.Operator == "??" && inner.Operator == "??" && r.lookups[inner.Right] != nil {
		r.lookups[inner.Right].tested = true // b in a ?? b ?? c
	}
}
