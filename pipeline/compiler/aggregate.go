package compiler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/plan"
)

func aggregateStep(s *step) *flow {
	if s.fields.Get("over").Exists() {
		return overStep(s)
	}
	if s.fields.Get("group_by").Exists() {
		return groupStep(s)
	}
	in, window := s.input(), s.fields.Get("window")
	if in.Shape == plan.IsTable && window.Exists() {
		window.Mistake("window works on a stream, but %s gives a table", in.describe())
		in = unknown()
	} else if in.Shape == plan.IsTable {
		s.body.Mistake("%s gives a table, so aggregate needs group_by: EXPR beside it, the group that each row counts in", in.describe())
		in = unknown()
	}
	in = s.asStream(in)
	a := plan.Aggregate{Fields: s.aggregateFields(in.variables())}
	if window.Exists() {
		a.Window = s.readWindow(window, s.store.takeRetention())
	}
	return s.gives(a, in)
}

func groupStep(s *step) *flow {
	in, groupBy := s.input(), s.fields.Get("group_by")
	g := plan.Group{By: s.onInput(groupBy, expression.OfRow), Fields: s.aggregateFields(expression.OfRow)}
	switch window := s.fields.Get("window"); {
	case window.Exists():
		window.Mistake("window works on a stream and group_by on a table: to put a stream in windows by another key, add a key_by step above")
	case in.Shape == plan.IsStream:
		groupBy.Mistake("group_by works on a table, but %s gives a stream: put the step key_by: EXPR above this one", in.describe())
	case in.Shape != plan.Unknown:
		return s.gives(g, in)
	}
	return unknown()
}

func (s *step) aggregateFields(variables []expression.Variable) (fields plan.Fields) {
	entries := s.body.Entries()
	if len(entries) == 0 {
		s.body.Mistake("aggregate needs a field to compute, as in aggregate: {total: {sum: value.amount}}")
	}
	for _, entry := range entries {
		if s.fields.Get("window").Exists() && (entry.Name == plan.WindowStart || entry.Name == plan.WindowEnd) {
			entry.Mistake("a window adds the field %s itself: give this one another name", entry.Name)
		}
		if !entry.IsMapping() {
			entry.Mistake("the field %s needs a function and an expression, as in %[1]s: {sum: value.amount}", entry.Name)
			continue
		}
		settings := entry.Fields(slices.Concat(aggregate.Names, []string{"by", "p", "where"})...)
		functions := slices.DeleteFunc(slices.Clone(settings.Given), func(n yamlfile.Node) bool { return !slices.Contains(aggregate.Names, n.Name) })
		if len(functions) > 1 || len(functions) == 0 && !settings.Unknown {
			entry.Mistake("the field %s needs exactly one of %s", entry.Name, strings.Join(aggregate.Names, ", "))
		}
		for _, function := range functions {
			fields = append(fields, s.aggregateField(settings, function, variables))
		}
	}
	return fields
}

func (s *step) aggregateField(settings yamlfile.Fields, function yamlfile.Node, variables []expression.Variable) plan.Field {
	f := plan.Field{Name: settings.Name, Function: aggregate.Named(function.Name)}
	f.Where = s.onInput(settings.Get("where"), variables) // first, as it may guard the others
	f.Of = s.onInput(function, variables)
	if s.fields.Get("group_by").Exists() && f.Function.GoesByTime() {
		function.Mistake("%s does not go with group_by, since a row has no time: use min_by or max_by, with the field to go by", f.Function)
	}
	if by := settings.Get("by"); f.Function == aggregate.MinBy || f.Function == aggregate.MaxBy {
		why := fmt.Sprintf("what decides which value it gives, as in {%s: value.product, by: value.price}", f.Function)
		f.By = s.onInput(settings.Need("by", why), variables)
	} else if by.Exists() {
		by.Mistake("by goes with min_by and max_by, not %s", f.Function)
	}
	if p := settings.Get("p"); f.Function == aggregate.Percentile {
		f.Fraction = readFraction(settings.Need("p", "which percentile, as in {percentile: value.delay, p: 0.95}"))
	} else if p.Exists() {
		p.Mistake("p goes with percentile, not %s", f.Function)
	}
	return f
}

func readFraction(n yamlfile.Node) decimal.Number {
	text, ok := n.Text()
	p, err := decimal.Parse(text)
	if ok && (err != nil || !aggregate.IsFraction(p)) {
		n.Mistake("p cannot be %q: give a fraction from 0 to 1, such as 0.95 for the 95th percentile", text)
	}
	return p
}
