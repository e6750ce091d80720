package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/plan/delta"
)

// A node whose shape IsChanges gives a multiset of rows that have no keys, as a stream of changes to it.
// Filter, Project, Unnest and Union work on changes too.
//
// The expressions of all these operators see a row as value, and must always give the same result for it. Where one fails, the
// row is left out and the error travels with the changes, to stand in the view's Errors until the row is taken back.

// ToChanges takes a stream's records, or the rows of a table, windowed or not, as changes. It keeps no state.
// The operators that keep state take any of those shapes, as if through a ToChanges with no Value.
type ToChanges struct {
	// Value, if set, makes the row. It sees the key too, and a stream's time.
	Value Expr
}

func (t ToChanges) String() string { return "changes" + clause("as", t.Value) }

func (t ToChanges) derive(n *Node) Rows {
	rows := n.in().Lineage
	if t.Value != nil {
		rows = rows.valued(t.Value)
	}
	return Rows{Shape: IsChanges, Lineage: rows}
}

func (t ToChanges) lower(l *lowering, n *Node, in []*flow) flow {
	return flow{delta: in[0].asChanges(l.builder(n), t.Value)}
}

func (l *lowering) builder(n *Node) delta.Builder {
	return delta.Builder{Builder: graph.BuilderOf(l.Topology), Step: n.Label}
}

// asChanges returns the flow as changes to the rows that e makes, or to its values if that is nil.
func (f *flow) asChanges(b delta.Builder, e Expr) delta.Flow {
	var in any
	switch {
	case f.Shape == IsChanges && e == nil:
		return f.delta
	case f.Shape == IsChanges:
		return b.Map(f.delta, onRow(e))
	case f.Shape == IsWindowed && f.Table.final:
		in = f.windows
	case f.Shape == IsWindowed:
		in = f.windows.Coalesce()
	case f.Shape == IsTable && f.Table.terms != nil: // an aggregate, whose rows change with each record
		in = f.table.Coalesce()
	case f.Shape == IsTable:
		in = f.table
	default:
		in = f.stream
	}
	return b.From(in, func(key, value any, s *graph.Stamp) (delta.Row, error) {
		row := *value.(*jsonval.Value)
		if e == nil {
			return row, nil
		}
		if w, ok := key.(*WindowKey); ok {
			key = &w.Key
		}
		scope := f.rowScope(*key.(*Key), row)
		if f.Shape == IsStream {
			scope.Time, scope.Headers = s.Time, s.Headers()
		}
		return e.Eval(scope)
	})
}

// These return expressions as package delta takes them, and nil for one that is absent.

func onRow(e Expr) func(delta.Row) (delta.Row, error) {
	if e == nil {
		return nil
	}
	return func(r delta.Row) (delta.Row, error) { return e.Eval(expression.Scope{Value: r}) }
}

func onPair(e Expr) func(left, right delta.Row) (delta.Row, error) {
	if e == nil {
		return nil
	}
	return func(left, right delta.Row) (delta.Row, error) {
		return e.Eval(expression.Scope{Left: left, Right: right})
	}
}

func keyOfRow(e Expr) func(delta.Row) (string, error) {
	if e == nil {
		return nil
	}
	return func(r delta.Row) (string, error) {
		key, err := keyOf(e, &expression.Scope{Value: r})
		if !key.OK {
			key.Value = string(jsonval.Null)
		}
		return key.Value, err
	}
}

// appendOnly reports whether n gives a stream none of whose records is ever taken back, as a corrected result is.
func (n *Node) appendOnly() bool {
	only := true
	n.climb(map[*Node]bool{}, func(n *Node) []*Node {
		only = only && n.Shape == IsStream
		switch op := n.Op.(type) {
		case *Scan, Filter, Project, Unnest, KeyBy, Union, Write, WritePostgres, Dedupe, JoinChanges:
			return n.Inputs
		case LookUp:
			return n.Inputs[:1]
		case JoinStreams:
			only = only && op.Kind == "inner"
		default:
			only = false
		}
		return nil
	})
	return only
}

// climb visits n, and then the nodes that visit returns. It visits each once, since the paths to one may be very many.
func (n *Node) climb(seen map[*Node]bool, visit func(*Node) []*Node) {
	if seen[n] {
		return
	}
	seen[n] = true
	for _, in := range visit(n) {
		in.climb(seen, visit)
	}
}

// keepsChanges gives n's store its fingerprint, and returns the changes that come from there. No part of it may change, since the
// rows that are stored could not be taken back otherwise. describe is n's text, with the expressions as show gives them.
func (n *Node) keepsChanges(describe func(show func(Expr) string) string) Rows {
	for i, in := range n.Inputs {
		var ways []string
		for _, w := range in.Lineage {
			ways = append(ways, strings.Join(slices.Concat([]string{w.value.Text + " from " + w.from}, w.tests), " where "))
		}
		n.Store.meaning.Add(fmt.Sprint("input ", i+1), "", strings.Join(slices.Concat(ways, in.streamFilters()), ", and "))
	}
	names := Variables{expression.Key: {Text: "key"}, expression.Value: {Text: "value"}, expression.Left: {Text: "left"}, expression.Right: {Text: "right"}}
	n.Store.meaning.Add("step", "", describe(func(e Expr) string { return trace(e, names).Text }))
	return Rows{Shape: IsChanges, Lineage: Lineage{}.storedAs(n.Store.Name)}
}

// describeExactly adds to n's fingerprint what a pipeline file is free to change.
func (n *Node) describeExactly() {
	for i, in := range n.Inputs {
		n.Store.meaning.Add(fmt.Sprint("filter on input ", i+1), "", cmp.Or(strings.Join(in.streamFilters(), ", and "), "every row"))
	}
	if a, ok := n.Op.(Aggregate); ok {
		n.Store.meaning.Add("list of aggregates", "", strings.Join(slices.Sorted(slices.Values(a.Fields.names())), ", "))
	}
}

// streamFilters lists the conditions that a stream has passed since the last state, which its lineage leaves out.
func (n *Node) streamFilters() (tests []string) {
	n.climb(map[*Node]bool{}, func(n *Node) []*Node {
		if f, ok := n.Op.(Filter); ok && n.Shape == IsStream {
			for _, w := range n.in().Lineage {
				tests = append(tests, "where "+trace(f.Keep, w.variables()).Text)
			}
		}
		if n.Store != nil {
			return nil
		}
		return n.Inputs
	})
	return tests
}

// shown is clause for any way to show an expression.
func shown(show func(Expr) string, word string, e Expr) string {
	if e == nil {
		return ""
	}
	return " " + word + " " + show(e)
}
