package compiler

import (
	"maps"
	"slices"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/internal/suggest"
)

// flow is the result of a source or a step, with what messages need to know of it.
type flow struct {
	*plan.Node
	// written is set on the result of a to step: the flow that it wrote, and passes on.
	written *flow
	at      yamlfile.Node
	used    bool
}

// unknown follows a mistake. Steps check themselves as far as they can, and blame nothing on it.
func unknown() *flow { return &flow{Node: &plan.Node{}} }

func (f *flow) describe() string { return f.at.Name + " at " + f.at.Where() }

// origin looks back through any to steps.
func (f *flow) origin() *flow {
	if f.written != nil {
		return f.written.origin()
	}
	return f
}

// variables returns what an expression can see of f. A table's row has no time or headers.
func (f *flow) variables() []expression.Variable {
	if f.Shape == plan.IsTable {
		return expression.OfRow
	}
	return expression.OfRecord
}

// rowOrRecord is variables for a step that works on a windowed table's rows, and not on its results as a stream.
func (f *flow) rowOrRecord() []expression.Variable {
	if f.Shape == plan.IsWindowed {
		return expression.OfRow
	}
	return f.variables()
}

// define gives f a name, by which later steps find it.
func (c *compiler) define(at yamlfile.Node, name string, f *flow) {
	if _, taken := c.flows[name]; taken {
		at.Mistake("the name %q is already used at %s", name, c.flows[name].at.Where())
		return
	}
	c.flows[name] = f
}

// find returns the flow that n names.
func (c *compiler) find(n yamlfile.Node) *flow {
	name, ok := n.Text()
	switch f := c.flows[name]; {
	case f != nil:
		f.used = true
		return f
	case !ok:
	case slices.Contains(c.ahead, name):
		n.Mistake("the step %q must come before the steps that read it", name)
	default:
		n.Mistake("no source or step is called %q%s", name, suggest.Hint(name, slices.Sorted(maps.Keys(c.flows))))
	}
	return unknown()
}
