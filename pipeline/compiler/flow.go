package compiler

import (
	"maps"
	"slices"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/suggest"
	"github.com/levada-streams/levada/streams"
)

// flow is what a source or step gives to the steps that follow.
type flow struct {
	shape   shape
	stream  stream
	table   Table
	windows Windows
	global  streams.GlobalTable[Key, jsonval.Value]
	// store is set on a table, windowed or not: the one that its rows are read from.
	store *store
	// jsonKey says that a key's text is JSON, which expressions see as a number or an object.
	jsonKey bool
	// changes is set on a source that a latest step reads: the stream with its tombstones.
	changes *streams.Stream[Key, streams.Maybe[jsonval.Value]]
	// written is set on the result of a to step: the flow that it wrote, and passes on.
	written *flow
	lineage lineage

	at         yamlfile.Node
	used       bool
	queryable  bool
	keepsState bool
}

type shape int

const (
	// unknown follows a mistake. Steps check themselves as far as they can, and blame nothing on it.
	unknown shape = iota
	isStream
	isTable
	// isWindowed is a table by key and window. A step that needs a stream takes its results as one.
	isWindowed
	isGlobal
)

// withStream returns a stream that has f's keys and lineage. So do the next two.
func (f *flow) withStream(s stream) *flow {
	if f.shape == unknown {
		return &flow{}
	}
	return &flow{shape: isStream, stream: s, jsonKey: f.jsonKey, lineage: f.lineage}
}

func (f *flow) withTable(t Table, s *store) *flow {
	return &flow{shape: isTable, table: t, store: s, jsonKey: f.jsonKey, lineage: f.lineage}
}

func (f *flow) withWindows(w Windows, s *store) *flow {
	return &flow{shape: isWindowed, windows: w, store: s, jsonKey: f.jsonKey, lineage: f.lineage}
}

// from gives f another lineage.
func (f *flow) from(l lineage) *flow {
	if f.shape != unknown {
		f.lineage = l
	}
	return f
}

func (f *flow) describe() string { return f.at.Name + " at " + f.at.Where() }

// tag gives each record of a stream the key that e stands for or, if e is nil, its own.
func (f *flow) tag(e *expression.Expression) streams.Stream[Key, tagged[jsonval.Value]] {
	return streams.MapRecords(f.stream, func(r event) (tagged[jsonval.Value], error) {
		if e == nil {
			return tagged[jsonval.Value]{r.Key, r.Value}, nil
		}
		scope := f.scope(r)
		key, err := keyOf(e, &scope)
		return tagged[jsonval.Value]{key, r.Value}, err
	})
}

// origin looks back through any to steps.
func (f *flow) origin() *flow {
	if f.written != nil {
		return f.written.origin()
	}
	return f
}

// variables returns what an expression can see of f. A table's row has no time or headers.
func (f *flow) variables() []expression.Variable {
	if f.shape == isTable {
		return expression.OfRow
	}
	return expression.OfRecord
}

// rowOrRecord is variables for a step that works on a windowed table's rows, and not on its results as a stream.
func (f *flow) rowOrRecord() []expression.Variable {
	if f.shape == isWindowed {
		return expression.OfRow
	}
	return f.variables()
}

func (f *flow) rowScope(key Key, value jsonval.Value) expression.Scope {
	return expression.Scope{Key: key.Value, HasKey: key.OK, JSONKey: f.jsonKey, Value: value}
}

func (f *flow) scope(r event) expression.Scope {
	s := f.rowScope(r.Key, r.Value)
	s.Time, s.Headers = r.Time.UnixMilli(), r.Headers
	return s
}

// define gives f a name, by which later steps and queries find it.
func (c *compiler) define(at yamlfile.Node, name string, f *flow) {
	if _, taken := c.flows[name]; taken {
		at.Mistake("the name %q is already used at %s", name, c.flows[name].at.Where())
		return
	}
	c.flows[name] = f
	switch f.shape {
	case isTable:
		c.Tables[name], f.queryable = f.table, true
	case isGlobal:
		c.Tables[name], f.queryable = f.global, true
	case isWindowed:
		c.Windows[name], f.queryable = f.windows, true
	default:
	}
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
	return &flow{}
}
