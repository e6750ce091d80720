package compiler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/pipeline/internal/aggregate"
	"github.com/levada-streams/levada/streams"
)

func aggregateStep(s *step) *flow {
	if s.fields.Get("group_by").Exists() {
		return regroup(s)
	}
	in := s.input()
	if window := s.fields.Get("window"); in.shape == isTable && window.Exists() {
		window.Mistake("window works on a stream, but %s gives a table", in.describe())
		in = &flow{}
	} else if in.shape == isTable {
		s.body.Mistake("%s gives a table, so aggregate needs group_by: EXPR beside it, the group that each row counts in", in.describe())
		in = &flow{}
	}
	in = s.asStream(in)
	fields := s.aggregateFields(in.variables())
	in.lineage.describePlaces(s.store.meaning, "")
	for _, f := range fields {
		in.lineage.describe(s.store.meaning, graph.Aggregates, f.Name, func(w way) string { return traceField(f, w) })
	}
	if s.fields.Get("window").Exists() {
		return aggregateWindows(s, in, fields)
	}
	states := streams.Aggregate(singlesOf[inTotal](in, fields, false), s.name,
		func(_ Key, state aggregate.State, one single[inTotal]) (aggregate.State, error) {
			return fields.Merge(state, one.state)
		})
	return in.withTable(finished(states, fields), s.store).from(objectOf(s.name, fields.Names()...))
}

func traceField(f aggregate.Field, w way) string {
	return fmt.Sprintf("%s: %s", f.Function, f.Of.Trace(w.variables()).Text)
}

func finished(states streams.Table[Key, aggregate.State], fields aggregate.Fields) Table {
	return streams.MapTable(states, func(_ Key, state aggregate.State) (jsonval.Value, error) { return fields.Finish(state) })
}

// regroup aggregates a table's rows by another key. An update takes the row's old value out.
func regroup(s *step) *flow {
	in, groupBy := s.input(), s.fields.Get("group_by")
	by, fields := s.onInput(groupBy, expression.OfRow), s.aggregateFields(expression.OfRow)
	if window := s.fields.Get("window"); window.Exists() {
		window.Mistake("window works on a stream and group_by on a table: to put a stream in windows by another key, add a key_by step above")
		return &flow{}
	}
	in.lineage.describeResult(s.store.meaning, "group", by)
	in.lineage.describeTests(s.store.meaning, "filter on the table above")
	in.lineage.describe(s.store.meaning, "aggregate", "", func(w way) string { // a new field would lack the rows that do not change
		var all []string
		for _, f := range fields {
			all = append(all, fmt.Sprintf("%s: {%s}", f.Name, traceField(f, w)))
		}
		slices.Sort(all)
		return strings.Join(all, ", ")
	})

	var states streams.Table[Key, aggregate.State]
	switch in.shape {
	case isTable:
		states = regroupRows(s, in, in.table, by, fields)
	case isWindowed:
		states = regroupRows(s, in, in.windows, by, fields)
	case isStream:
		groupBy.Mistake("group_by works on a table, but %s gives a stream: put the step key_by: EXPR above this one", in.describe())
		return &flow{}
	default:
		return &flow{}
	}
	return &flow{shape: isTable, table: finished(states, fields), store: s.store, jsonKey: by != nil && by.Compound(), lineage: objectOf(s.name, fields.Names()...)}
}

func regroupRows[K rowKey](
	s *step, in *flow, rows streams.Table[K, jsonval.Value], by *expression.Expression, fields aggregate.Fields,
) streams.Table[Key, aggregate.State] {
	type member = tagged[aggregate.State]
	singles := streams.MapTable(rows, func(key K, value jsonval.Value) (one member, err error) {
		scope := in.rowScope(plainKey(key), value)
		if one.tag, err = keyOf(by, &scope); err != nil {
			return one, fmt.Errorf("group_by: %w", err)
		}
		one.value, err = fields.Of(&scope)
		return one, err
	})
	return streams.AggregateTable(singles, s.name, tagOf[K, aggregate.State],
		func(_ Key, state aggregate.State, one member) (aggregate.State, error) {
			return fields.Merge(state, one.value)
		},
		func(_ Key, state aggregate.State, one member) (aggregate.State, error) {
			return fields.Remove(state, one.value)
		})
}

// aggregateFields also ties the step's store to each field's function.
func (s *step) aggregateFields(variables []expression.Variable) (fields aggregate.Fields) {
	entries := s.body.Entries()
	if len(entries) == 0 {
		s.body.Mistake("aggregate needs a field to compute, as in aggregate: {total: {sum: value.amount}}")
	}
	s.store.terms = map[string]string{}
	for _, entry := range entries {
		if s.fields.Get("window").Exists() && (entry.Name == windowStart || entry.Name == windowEnd) {
			entry.Mistake("a window adds the field %s itself: give this one another name", entry.Name)
		}
		for _, f := range functionsOf(entry) {
			function := aggregate.Named(f.Name)
			if s.fields.Get("group_by").Exists() && !function.Removable() {
				f.Mistake("%s does not go with group_by: it keeps one value, and cannot find the next when that row changes; use count, sum or avg",
					function)
			}
			fields = append(fields, aggregate.Field{Name: entry.Name, Function: function, Of: s.onInput(f, variables)})
			s.store.terms["field "+entry.Name] = f.Name
		}
	}
	return fields
}

// functionsOf returns the functions that a field names: one, unless it has a mistake.
func functionsOf(field yamlfile.Node) []yamlfile.Node {
	if !field.IsMapping() {
		field.Mistake("the field %s needs a function and an expression, as in %[1]s: {sum: value.amount}", field.Name)
		return nil
	}
	functions := field.Fields(aggregate.Names...)
	if len(functions.Given) > 1 || len(functions.Given) == 0 && !functions.Unknown {
		field.Mistake("the field %s needs exactly one of %s", field.Name, strings.Join(aggregate.Names, ", "))
	}
	return functions.Given
}
