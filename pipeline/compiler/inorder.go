package compiler

import (
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/plan"
)

// The limits that package streams sets, checked here to be listed with the other mistakes.
const maxRows, maxSequenceSteps = 1_000_000_000, 32

// readInOrder reads the settings of a step that takes records in order: its own, and those that all such steps have.
func readInOrder(n yamlfile.Node, own ...string) yamlfile.Fields {
	return n.Fields(append(own, "grace", "retain", "late_to")...)
}

// inOrder is for a step that needs each record for a span. If it forgets keys by itself, its store's retention stands for retain.
func (s *step) inOrder(fields yamlfile.Fields, span time.Duration, forgets bool) plan.InOrder {
	o, retain := plan.InOrder{LateTo: s.lateTo(fields.Get("late_to"))}, fields.Get("retain")
	grace, stated := fields.Get("grace").Duration()
	if stated {
		o.Grace = &grace
	}
	if forgets {
		s.store.retain(retain)
	} else {
		s.store.Options.Retain, _ = retain.PositiveDuration()
	}
	if keep := s.store.Options.Retain; keep > 0 && keep < span+grace {
		fields.Mistake("%s cannot keep its records for only %v: it needs each for %v", s.describe(), keep, span+grace)
	}
	return o
}

func (s *step) describe() string {
	if s.name == "" {
		return s.body.Name
	}
	return "the step " + s.name
}

func overStep(s *step) *flow {
	in, fields := s.streamInput(), readInOrder(s.fields.Get("over"), "rows", "within")
	o, rows, within := plan.Over{Fields: s.aggregateFields(in.variables())}, fields.Get("rows"), fields.Get("within")
	for _, other := range []string{"window", "group_by"} {
		if n := s.fields.Get(other); n.Exists() {
			n.Mistake("%s does not go with over, which gives %s one result for each record", other, s.describe())
		}
	}
	if rows.Exists() == within.Exists() && !fields.Unknown {
		fields.Mistake("over in %s needs either rows or within, as in over: {rows: 5}, {rows: all} or {within: 1h}", s.describe())
	}
	if text, ok := rows.Text(); ok && text != "all" {
		o.Rows = rows.Count(maxRows)
	}
	o.Within, _ = within.PositiveDuration()
	o.InOrder = s.inOrder(fields, o.Within, within.Exists())
	return s.gives(o, in)
}

func lagStep(s *step) *flow {
	in, fields := s.streamInput(), readInOrder(s.fields.Get("over"), "rows", "within")
	for _, n := range []yamlfile.Node{fields.Get("rows"), fields.Get("within")} {
		if n.Exists() {
			n.Mistake("over takes no %s beside lag: each field says how far back it looks, as in {of: value.temp, rows: 2}", n.Name)
		}
	}
	lag := plan.Lag{InOrder: s.inOrder(fields, 0, false)}
	for _, entry := range s.body.Entries() {
		of, rows := entry, 1
		if entry.IsMapping() {
			settings := entry.Fields("of", "rows")
			if of = settings.Need("of", "the expression to take from the earlier record"); settings.Get("rows").Exists() {
				rows = settings.Get("rows").Count(maxRows)
			}
		}
		lag.Fields = append(lag.Fields, plan.LagField{Name: entry.Name, Of: s.underOwnName(of, in, expression.Need{}), Rows: rows})
	}
	if lag.Fields == nil {
		s.body.Mistake("%s needs a field to add, as in lag: {previous: value.temp}", s.describe())
	}
	return s.gives(lag, in)
}

func absentStep(s *step) *flow {
	in, fields := s.streamInput(), readInOrder(s.body, "for")
	gap, _ := fields.Need("for", "how long a key may go without a record").PositiveDuration()
	return s.gives(plan.Absent{InOrder: s.inOrder(fields, gap, false), For: gap}, in)
}

func sequenceStep(s *step) *flow {
	in, fields := s.streamInput(), readInOrder(s.body, "within", "steps")
	within, _ := fields.Need("within", "how far apart the first and the last record may be").PositiveDuration()
	q := plan.Sequence{InOrder: s.inOrder(fields, within, true), Within: within}
	steps := fields.Need("steps", "the records to find, as in steps: [{viewed: value.kind == \"view\"}, {paid: value.kind == \"pay\"}]")
	items := steps.List("steps")
	if steps.IsList() && (len(items) < 2 || len(items) > maxSequenceSteps) {
		steps.Mistake("a sequence has 2 to %d steps, and %s has %d", maxSequenceSteps, s.describe(), len(items))
	}
	taken := slices.Clone(plan.MatchFields)
	for i, item := range items {
		entries := item.Entries()
		if len(entries) != 1 && item.IsMapping() {
			item.Mistake("each of the steps of a sequence is one NAME: CONDITION, or not: CONDITION")
		}
		for _, entry := range entries {
			step := plan.SequenceStep{Name: entry.Name, Test: s.underOwnName(entry, in, expression.Condition)}
			switch {
			case entry.Name == "not" && i == 0:
				entry.Mistake("%s cannot start with not: start with a record that must come, or use absent", s.describe())
			case entry.Name == "not":
				step.Name = ""
			case entry.Name == "" || slices.Contains(taken, entry.Name):
				entry.Mistake("the result of %s cannot have another field %q: give this step another name", s.describe(), entry.Name)
			}
			q.Steps, taken = append(q.Steps, step), append(taken, entry.Name)
		}
	}
	return s.gives(q, in)
}

// underOwnName is onInput for a field that the user has named, so that its name says nothing of what it needs.
func (s *step) underOwnName(n yamlfile.Node, in *flow, need expression.Need) plan.Expr {
	e := s.checked(n, in.variables(), in.Lineage.Variables(), false)
	s.checkTypes(n, e, need, in.Types.Variables(), in.Types.Stored)
	return e
}
