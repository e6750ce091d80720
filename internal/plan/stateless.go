package plan

import (
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/plan/delta"
	"github.com/levada-streams/levada/streams"
)

// Filter keeps the records or rows for which a condition is true. A row that stops passing is deleted.
type Filter struct{ Keep Expr }

func (f Filter) String() string { return "filter " + f.Keep.String() }

func (f Filter) derive(n *Node) Rows {
	if n.in().Shape == IsStream {
		return n.in().made(n.in().Lineage.filtered(f.Keep))
	}
	return n.in().made(n.in().Lineage.tested(f.Keep))
}

func (f Filter) lower(l *lowering, n *Node, inputs []*flow) flow {
	in := inputs[0]
	if l.isLeftToGroup(n) {
		return flow{delta: in.delta}
	} else if in.Shape == IsChanges {
		return flow{delta: l.builder(n).Map(in.delta, f.ofRow)}
	}
	if in.Shape == IsStream {
		var kept stream
		graph.BuilderOf(l.Topology).Filter(&kept, in.stream, func(key, value any, s graph.Stamp) (bool, error) {
			return f.Keep.Test(in.scopeOf(key, value, &s))
		})
		return flow{stream: kept}
	}
	// Table.Filter cannot fail, so the test runs in a map.
	return in.mapRows(nil, func(scope expression.Scope) (jsonval.Value, error) {
		if kept, err := f.Keep.Test(scope); !kept {
			return jsonval.Null, err
		}
		return scope.Value, nil
	})
}

func (f Filter) ofRow(r delta.Row) (delta.Row, error) {
	if kept, err := f.Keep.Test(expression.Scope{Value: r}); !kept {
		return "", err
	}
	return r, nil
}

// Project replaces each value. Null deletes a row.
type Project struct{ Value Expr }

func (p Project) String() string { return "project " + p.Value.String() }

func (p Project) derive(n *Node) Rows {
	rows := n.in().Lineage
	if n.in().Shape != IsStream && p.Value != nil && !p.Value.Compound() { // it may give null
		rows = rows.tested(p.Value)
	}
	return n.in().made(rows.valued(p.Value))
}

func (p Project) lower(l *lowering, n *Node, inputs []*flow) flow {
	if in := inputs[0]; in.Shape == IsChanges {
		return flow{delta: in.asChanges(l.builder(n), p.Value)}
	} else if in.Shape != IsStream {
		return in.mapRows(p.Value, p.Value.Eval)
	}
	return flow{stream: inputs[0].mapRecords(l, p.Value)}
}

func (f *flow) mapRecords(l *lowering, e Expr) (out stream) {
	graph.BuilderOf(l.Topology).Revalue(&out, f.stream, func(to, key, value any, s graph.Stamp) (err error) {
		*to.(*jsonval.Value), err = e.Eval(f.scopeOf(key, value, &s))
		return err
	})
	return out
}

// mapRows gives each row of a table, windowed or not, the value that eval returns. Null deletes it.
// e, if not nil, is the expression that eval runs.
func (f *flow) mapRows(e Expr, eval func(expression.Scope) (jsonval.Value, error)) flow {
	if f.Shape == IsWindowed {
		return flow{windows: withoutNulls(evalRows(f, f.windows, eval), e)}
	}
	return flow{table: withoutNulls(evalRows(f, f.table, eval), e)}
}

func evalRows[K rowKey](
	in *flow, rows streams.Table[K, jsonval.Value], eval func(expression.Scope) (jsonval.Value, error),
) streams.Table[K, jsonval.Value] {
	return streams.MapTable(rows, func(key K, value jsonval.Value) (jsonval.Value, error) {
		return eval(in.rowScope(plainKey(key), value))
	})
}

// withoutNulls deletes the rows whose value is null, unless they come from an expression that never gives that.
func withoutNulls[K any](t streams.Table[K, jsonval.Value], from Expr) streams.Table[K, jsonval.Value] {
	if compound(from) {
		return t
	}
	return t.Filter(func(_ K, value jsonval.Value) bool { return value != jsonval.Null })
}

// Unnest gives a stream one record for each element of an array, and none for null.
type Unnest struct{ List Expr }

func (u Unnest) String() string { return "unnest " + u.List.String() }

func (u Unnest) derive(n *Node) Rows {
	return n.in().made(n.in().Lineage.with(func(w *way) {
		w.value = term{Text: "each(" + trace(u.List, w.variables()).Text + ")"}
		w.sift(w.value.Text)
	}))
}

func (u Unnest) lower(l *lowering, n *Node, in []*flow) flow {
	if in[0].Shape == IsChanges {
		b := l.builder(n)
		return flow{delta: b.FlatMap(in[0].asChanges(b, u.List), u.elements)}
	}
	return flow{stream: streams.FlatMapValues(in[0].mapRecords(l, u.List), func(_ Key, list jsonval.Value) ([]jsonval.Value, error) { return u.elements(list) })}
}

func (u Unnest) elements(list jsonval.Value) ([]jsonval.Value, error) {
	switch list.Kind() {
	case jsonval.KindArray:
		return slices.Collect(list.Elements()), nil
	case jsonval.KindNull:
		return nil, nil
	default:
		return nil, fmt.Errorf("flat_map needs an array, but `%s` gives %s", u.List, list.Brief())
	}
}

// KeyBy replaces the keys of a stream.
type KeyBy struct{ Key Expr }

func (k KeyBy) String() string { return "key by " + k.Key.String() }

func (k KeyBy) derive(n *Node) Rows {
	if k.Key == nil {
		return Rows{}
	}
	return Rows{Shape: IsStream, JSONKey: k.Key.Compound(), Lineage: n.in().Lineage.keyed(k.Key)}
}

func (k KeyBy) lower(l *lowering, _ *Node, in []*flow) flow {
	var keyed stream
	graph.BuilderOf(l.Topology).Rekey(&keyed, in[0].stream, func(to, key, value any, s graph.Stamp) (err error) {
		scope := in[0].scopeOf(key, value, &s)
		*to.(*Key), err = keyOf(k.Key, &scope)
		return err
	})
	return flow{stream: keyed}
}

// Union makes one stream of several, or changes if any of its inputs is that.
type Union struct{}

func (Union) String() string { return "union" }

func (Union) derive(n *Node) Rows {
	var ways Lineage
	for _, in := range n.Inputs {
		ways = append(ways, in.Lineage...)
	}
	if slices.ContainsFunc(n.Inputs, func(in *Node) bool { return in.Shape == IsChanges }) {
		return Rows{Shape: IsChanges, Lineage: ways.bounded()}
	}
	return n.in().made(ways.bounded())
}

func (Union) lower(l *lowering, n *Node, in []*flow) flow {
	if n.Shape == IsChanges {
		var all []delta.Flow
		for _, part := range in {
			all = append(all, part.asChanges(l.builder(n), nil))
		}
		return flow{delta: l.builder(n).Union(all...)}
	}
	var others []stream
	for _, other := range in[1:] {
		others = append(others, other.stream)
	}
	return flow{stream: in[0].stream.Merge(others...)}
}

// Results takes a windowed table as the stream of its results, under their plain keys.
type Results struct{}

func (Results) String() string { return "results of windows" }

func (Results) derive(n *Node) Rows { return n.in().stored(IsStream, nil, n.in().Lineage) }

func (Results) lower(l *lowering, _ *Node, in []*flow) flow {
	results := in[0].windows.Updates()
	if l.OnFiles { // so that --final knows them, whatever the further steps do to their values
		results = namingWindows(results, "", nil)
	}
	return flow{stream: byPlainKey(results)}
}

// byPlainKey takes the window out of each key. The value still has its bounds.
func byPlainKey[V any](s streams.Stream[WindowKey, V]) streams.Stream[Key, V] {
	return streams.KeyBy(s, func(key WindowKey, _ V) Key { return key.Key })
}
