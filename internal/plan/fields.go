package plan

import (
	"fmt"
	"strings"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
)

// Field is one field of an aggregate's result: a function of an expression.
type Field struct {
	Name     string
	Function aggregate.Function
	// By is for min_by and max_by, and Where, if set, says which records count.
	Of, By, Where Expr
	// Fraction is for a percentile.
	Fraction decimal.Number
	// Order is for CollectBy and PercentileDisc.
	Order []Sort
	// Distinct, if set, lets only one of the rows count for which it gives the same text. It is for GroupChanges alone.
	Distinct Expr
}

// Fields are in the order of the output.
type Fields []Field

func (fields Fields) names() (names []string) {
	for _, f := range fields {
		names = append(names, f.Name)
	}
	return names
}

func (fields Fields) String() string { return fields.text(Expr.String) }

func (fields Fields) text(show func(Expr) string) string {
	var all []string
	for _, f := range fields {
		all = append(all, f.Name+" = "+f.text(show))
	}
	return "{" + strings.Join(all, "; ") + "}"
}

func (f Field) text(show func(Expr) string) string {
	text := f.Function.String() + ": " + show(f.Of)
	if f.Function == aggregate.Percentile || f.Function == aggregate.PercentileDisc {
		text += ", p: " + f.Fraction.String()
	}
	if f.By != nil {
		text += ", by: " + show(f.By)
	}
	if f.Where != nil {
		text += ", where: " + show(f.Where)
	}
	return text + shown(show, "once for each", f.Distinct) + order(f.Order).text(show)
}

func (f Field) trace(w way) string {
	return f.text(func(e Expr) string { return trace(e, w.variables()).Text })
}

// describe makes each field a part of a store's fingerprint that may come and go.
func (fields Fields) describe(s *Store, in Lineage) {
	fields.describeFunctions(s)
	for _, f := range fields {
		in.describe(s.meaning, graph.Aggregates, f.Name, f.trace)
	}
}

func (fields Fields) describeFunctions(s *Store) {
	s.terms = map[string]string{}
	for _, f := range fields {
		s.terms["field "+f.Name] = f.Function.String()
	}
}

// folding returns the fields as package aggregate computes them.
func (fields Fields) folding(inputs aggregate.Inputs) (folded aggregate.Fields) {
	for _, f := range fields {
		folded = append(folded, aggregate.Field{Name: f.Name, Function: f.Function, Fraction: f.Fraction, Inputs: inputs, Of: "`" + f.Of.String() + "`"})
	}
	return folded
}

// single returns the state of a group of one record.
func (fields Fields) single(folded aggregate.Fields, s *expression.Scope) (aggregate.State, error) {
	state := folded.Empty()
	return state, fields.start(folded, state, s)
}

// start gives an empty state one record.
func (fields Fields) start(folded aggregate.Fields, state aggregate.State, s *expression.Scope) error {
	for i := range fields {
		in, err := fields[i].input(s)
		if err == nil {
			err = folded.Start(state, i, in)
		}
		if err != nil {
			return fmt.Errorf("field %s: %w", fields[i].Name, err)
		}
	}
	return nil
}

// input is empty for a record that does not count. Where goes first, so that it can guard the other expressions.
func (f *Field) input(s *expression.Scope) (in aggregate.Input, err error) {
	if f.Where != nil {
		if counts, err := f.Where.Test(*s); !counts {
			return in, err
		}
	}
	if in.Time = s.Time; f.Function == aggregate.Count {
		holds, err := f.Of.Test(*s)
		if holds {
			in.Value = jsonval.True
		}
		return in, err
	}
	if in.Value, err = f.Of.Eval(*s); err == nil && f.By != nil {
		in.By, err = f.By.Eval(*s)
	}
	if err == nil && f.Order != nil {
		var place []byte
		place, err = order(f.Order).appendKey(nil, s)
		in.Place = string(place)
	}
	return in, err
}
