// Package plan is what a job computes, whichever language it is written in: a list of relational operators, each with
// the rows that it gives. Pipeline files and SQL build one, and Lower turns it into a topology.
//
// Every row has a text key and a JSON value. An operator is one type, in one file, that can say which rows it gives,
// add itself to a topology, and describe itself.
package plan

import (
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/streams"
)

// Plan is a job while it is built. One with a mistake can still be added to, so as to find more, but is never lowered.
type Plan struct {
	App   string
	Nodes []*Node // each after its inputs
	Sinks []Sink  // one for each topic
	// Registered are the formats that wait for UseRegistry.
	Registered []*Registered

	// DeadLetters is the topic for failed records, if there is one, and DeadLettersAt where it is named. Skip drops them.
	DeadLetters, DeadLettersAt string
	Skip                       bool
	Time                       streams.TimeOptions
	Retired                    []string
	// Tasks, unless it is 0, is how many tasks share the keys of every store, also of those that an operator adds beside its own.
	Tasks int
	// Expressions has the text of all that the job computes, by which its nodes tell whether they run the same job.
	Expressions []string
	// CallsGo says that the job may call functions of the program that runs it.
	CallsGo bool
	// SQL is nil for a pipeline file.
	SQL *SQL
	// OnFiles says that the job's topics last only for one run.
	OnFiles bool

	notFromFiles map[string]error // by source
}

// Node is an operator with its inputs.
type Node struct {
	Op     Op
	Inputs []*Node
	// Name is the user's, under which it keeps state and is queried. It may be empty.
	Name string
	// Label is what a record error calls it, and Where is its place in the user's file.
	Label, Where string
	// Store is nil unless it keeps state.
	Store *Store
	// Exact says that its state must be what the node would compute from all its input. Then a change to the filters above it
	// or to its fields is refused, where a pipeline file would let it hold from then on.
	Exact bool

	// Rows and Types are set by Add.
	Rows
	Types Types
	plan  *Plan
}

// Op is what a node does.
type Op interface {
	// derive returns the rows that n gives, and adds to the fingerprint of its store.
	derive(n *Node) Rows
	// lower adds n to the topology, given its inputs there.
	lower(l *lowering, n *Node, in []*flow) flow
	// String is its line in Explain.
	String() string
}

// Rows is what is known before the start about the records that a node gives.
type Rows struct {
	Shape Shape
	// JSONKey says that a key's text is JSON, which expressions see as a number or an object.
	JSONKey bool
	Lineage Lineage
	// Table is set on a table, windowed or not: the store that its rows are read from.
	Table *Store
}

// Shape says whether rows are only added, or replace one another.
type Shape int

// The shapes.
const (
	// Unknown follows a mistake.
	Unknown Shape = iota
	IsStream
	IsTable
	// IsWindowed is a table by key and window.
	IsWindowed
	IsGlobal
	// IsChanges is a multiset of rows without keys, which come and go.
	IsChanges
)

func (s Shape) String() string {
	return [...]string{"unknown", "stream", "table", "windowed table", "global table", "stream of changes"}[s]
}

// Expr is an expression of either language. One that is absent, or that has a mistake, is nil.
type Expr interface {
	Eval(expression.Scope) (jsonval.Value, error)
	// Test runs a condition. Null is not true.
	Test(expression.Scope) (bool, error)
	// Trace returns how its result is made, given how its variables are.
	Trace(Variables) expression.Term
	// Type returns what its result can be, given what its variables can.
	Type(expression.Types) jsontype.Type
	Reads(expression.Variable) bool
	// Compound says that it always gives an object or an array.
	Compound() bool
	String() string
}

// Add completes n, and appends it.
func (p *Plan) Add(n Node) *Node {
	n.plan = p
	n.Rows = n.Op.derive(&n)
	if n.Exact && n.Shape != IsChanges { // the operators on changes always are
		n.describeExactly()
	}
	n.Types = n.deriveTypes()
	p.Nodes = append(p.Nodes, &n)
	return &n
}

// AddSink notes a topic that the job writes, and reports whether all that write it do so alike.
func (p *Plan) AddSink(s Sink) bool {
	i := slices.IndexFunc(p.Sinks, func(other Sink) bool { return other.Topic == s.Topic })
	if i < 0 {
		p.Sinks = append(p.Sinks, s)
	}
	return i < 0 || p.Sinks[i].Encoding.same(s.Encoding)
}

// Sources returns what the job reads.
func (p *Plan) Sources() (sources []Source) {
	for _, n := range p.Nodes {
		if scan, ok := n.Op.(*Scan); ok {
			sources = append(sources, scan.Source)
		}
	}
	return sources
}

// in returns the rows of n's first input.
func (n *Node) in() Rows { return n.Inputs[0].Rows }

// needTimes notes that n goes by event time, which a file without a time does not have.
func (n *Node) needTimes(what string, in Lineage) {
	for _, w := range in {
		if w.untimed == "" {
			continue
		}
		n.plan.refuseFile(w.untimed, fmt.Errorf("%s: %s goes by event time, but the source %s has no time, so all rows of its file would get "+
			"the same one: name their column in the source, as in time: value.at, or write time: 0 if that is meant", n.Where, what, w.untimed))
	}
}

// refuseFile notes why a source cannot be read from a file.
func (p *Plan) refuseFile(source string, why error) {
	if p.notFromFiles == nil {
		p.notFromFiles = map[string]error{}
	}
	p.notFromFiles[source] = why
}

// made returns rows like r with another lineage.
func (r Rows) made(l Lineage) Rows {
	if r.Shape != Unknown {
		r.Lineage = l
	}
	return r
}

// stored returns rows that have r's keys, and are kept in a store.
func (r Rows) stored(shape Shape, s *Store, l Lineage) Rows {
	return Rows{Shape: shape, JSONKey: r.JSONKey, Lineage: l, Table: s}
}

func compound(e Expr) bool { return e != nil && e.Compound() }

func trace(e Expr, in Variables) term {
	if e == nil {
		return term{}
	}
	return e.Trace(in)
}
