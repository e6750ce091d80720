package compiler

import (
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/streams"
)

func filterStep(s *step) *flow {
	in := s.input()
	keep := s.onInput(s.body, in.rowOrRecord())
	if in.shape == isStream {
		return in.withStream(in.stream.FilterRecords(func(r event) (bool, error) {
			scope := in.scope(r)
			return keep.Test(&scope)
		})).from(in.lineage.filtered(keep))
	}
	// Table.Filter cannot fail, so the test runs in a map.
	return in.mapRows(nil, func(scope *expression.Scope) (jsonval.Value, error) {
		if kept, err := keep.Test(scope); !kept {
			return jsonval.Null, err
		}
		return scope.Value, nil
	}).from(in.lineage.tested(keep))
}

func mapStep(s *step) *flow {
	in := s.input()
	e := s.onInput(s.body, in.rowOrRecord())
	if in.shape == isStream {
		return in.withStream(streams.MapRecords(in.stream, func(r event) (jsonval.Value, error) {
			scope := in.scope(r)
			return e.Eval(&scope)
		})).from(in.lineage.valued(e))
	}
	rows := in.lineage
	if e != nil && !e.Compound() { // it may give null
		rows = rows.tested(e)
	}
	return in.mapRows(e, e.Eval).from(rows.valued(e))
}

// mapRows gives each row of a table, windowed or not, the value that eval returns. Null deletes it.
// e, if not nil, is the expression that eval runs.
func (f *flow) mapRows(e *expression.Expression, eval func(*expression.Scope) (jsonval.Value, error)) *flow {
	switch f.shape {
	case isTable:
		return f.withTable(withoutNulls(evalRows(f, f.table, eval), e), f.store)
	case isWindowed:
		return f.withWindows(withoutNulls(evalRows(f, f.windows, eval), e), f.store)
	default:
		return &flow{}
	}
}

func evalRows[K rowKey](
	in *flow, rows streams.Table[K, jsonval.Value], eval func(*expression.Scope) (jsonval.Value, error),
) streams.Table[K, jsonval.Value] {
	return streams.MapTable(rows, func(key K, value jsonval.Value) (jsonval.Value, error) {
		scope := in.rowScope(plainKey(key), value)
		return eval(&scope)
	})
}

// withoutNulls deletes the rows whose value is null, unless they come from an expression that never gives that.
func withoutNulls[K any](t streams.Table[K, jsonval.Value], from *expression.Expression) streams.Table[K, jsonval.Value] {
	if from != nil && from.Compound() {
		return t
	}
	return t.Filter(func(_ K, value jsonval.Value) bool { return value != jsonval.Null })
}

func flatMapStep(s *step) *flow {
	in := s.streamInput()
	e := s.onInput(s.body, in.variables())
	lists := streams.MapRecords(in.stream, func(r event) (jsonval.Value, error) {
		scope := in.scope(r)
		return e.Eval(&scope)
	})
	return in.withStream(streams.FlatMapValues(lists, func(_ Key, list jsonval.Value) ([]jsonval.Value, error) {
		switch list.Kind() {
		case jsonval.KindArray:
			return slices.Collect(list.Elements()), nil
		case jsonval.KindNull:
			return nil, nil
		default:
			return nil, fmt.Errorf("flat_map needs an array, but `%s` gives %s", e, list.Brief())
		}
	})).from(in.lineage.with(func(w *way) { w.value = term{Text: "each(" + e.Trace(w.variables()).Text + ")"} }))
}

func keyByStep(s *step) *flow {
	in := s.streamInput()
	e := s.onInput(s.body, in.variables())
	keyed := streams.KeyByRecord(in.stream, func(r event) (Key, error) {
		scope := in.scope(r)
		return keyOf(e, &scope)
	})
	if e == nil {
		return &flow{}
	}
	return &flow{shape: isStream, stream: keyed, jsonKey: e.Compound(), lineage: in.lineage.keyed(e)}
}

// mergeStep merges the step's input with the flows that it names, each of them once.
func mergeStep(s *step) *flow {
	var names []yamlfile.Node
	if s.body.IsList() {
		names = s.body.List("a name in merge")
	}
	if len(names) == 0 {
		s.body.Mistake("merge needs the names of sources or steps, as in merge: [a, b]")
		return &flow{}
	}
	var inputs []*flow
	for _, n := range names {
		in := s.find(n)
		if slices.Contains(inputs, in) {
			n.Mistake("merge names this stream twice")
		}
		inputs = append(inputs, in)
	}
	if from := s.fields.Get("from"); from.Exists() || s.before != nil {
		own := s.input()
		if !slices.ContainsFunc(inputs, func(in *flow) bool { return in.origin() == own.origin() }) {
			inputs = append([]*flow{own}, inputs...)
			if !from.Exists() && own.written != nil {
				s.body.Mistake("it is unclear whether merge should take in what the step above wrote: add from: NAME")
			}
		}
	}
	var others []stream
	var ways lineage
	for _, in := range inputs {
		switch {
		case in.shape == unknown:
			return &flow{}
		case in.shape == isTable || in.shape == isGlobal:
			s.body.Mistake("merge works on streams, but %s gives a table", in.describe())
			return &flow{}
		case in.jsonKey != inputs[0].jsonKey:
			s.body.Mistake("merge needs keys of one kind, but only some of these have text keys: give the others the step key_by: key")
			return &flow{}
		}
		others, ways = append(others, s.asStream(in).stream), append(ways, in.lineage...)
	}
	return inputs[0].withStream(others[0].Merge(others[1:]...)).from(ways.bounded())
}
