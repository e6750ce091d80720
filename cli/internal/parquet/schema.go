package parquet

import (
	"fmt"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// node is a field of the schema.
type node struct {
	name, path string
	label      []byte // the name as JSON, and a colon
	form       form
	optional   bool
	repeated   bool
	// A value has at least this definition level if the node is present, and
	// this repetition level if it begins a further element of the node.
	defined, repeats int

	children []*node
	leaves   []*leaf // in and below it
}

// form is how a node that is present is written.
type form int

const (
	asObject  form = iota
	asScalar       // its leaf's value
	asChild        // a wrapper, as lists and maps have
	asEntries      // of a map: its first child is the key, and all its elements make one object
)

// newNode reads the first element of a schema, which lists each group before its fields, and returns the rest.
func newNode(schema []format.SchemaElement, parent *node) (_ *node, rest []format.SchemaElement, err error) {
	e, rest := &schema[0], schema[1:]
	n := new(node)
	if n.setName(e.Name); parent != nil {
		n.optional, n.repeated = e.RepetitionType.V == format.Optional, e.RepetitionType.V == format.Repeated
		n.path, n.defined, n.repeats = e.Name, parent.defined, parent.repeats
		if parent.path != "" {
			n.path = parent.path + "." + e.Name
		}
	}
	if n.optional || n.repeated {
		n.defined++
	}
	if n.repeated {
		n.repeats++
	}
	if e.Type.Valid {
		l := &leaf{path: n.path}
		if l.write, l.isBytes = writerOf(e); l.write == nil {
			return nil, nil, fmt.Errorf("column %q has a type that does not fit how it is stored", n.path)
		}
		n.form, n.leaves = asScalar, []*leaf{l}
		return n, rest, nil
	}
	for range e.NumChildren.V {
		var child *node
		if child, rest, err = newNode(rest, n); err != nil {
			return nil, nil, err
		}
		n.children, n.leaves = append(n.children, child), append(n.leaves, child.leaves...)
	}
	if parent != nil && len(n.children) == 1 && n.children[0].repeated {
		n.unwrap(e, n.children[0])
	}
	return n, rest, nil
}

func (n *node) setName(name string) {
	n.name, n.label = name, append(jsonval.AppendQuote(nil, name), ':')
}

// unwrap takes away the levels in which a list or a map is kept. inner is the group's only field.
func (n *node) unwrap(e *format.SchemaElement, inner *node) {
	_, isList := e.LogicalType.Value.(*format.ListType)
	_, isMap := e.LogicalType.Value.(*format.MapType)
	old, hasOld := e.ConvertedType.Get()
	isList = isList || hasOld && old == deprecated.List
	isMap = isMap || hasOld && (old == deprecated.Map || old == deprecated.MapKeyValue)
	switch {
	case isMap && len(inner.children) == 2:
		n.form, inner.form = asChild, asEntries
	case isList, isMap: // a map with no values is a list of its keys
		// In older lists the repeated field is itself the element, and these are the signs of that.
		n.form = asChild
		if len(inner.children) == 1 && !inner.children[0].repeated && inner.name != "array" && inner.name != n.name+"_tuple" {
			inner.form = asChild
		}
	}
}

// readBytesAsText is for the writers that do not mark their strings.
func (n *node) readBytesAsText() {
	for _, l := range n.leaves {
		if l.isBytes {
			l.write = appendText
		}
	}
}
