package scalar

import (
	"iter"
	"slices"
	"strings"
	"time"
)

// Walk yields e and then all that is within it.
func (e *Expr) Walk() iter.Seq[*Expr] {
	return func(yield func(*Expr) bool) { e.walk(yield) }
}

func (e *Expr) walk(yield func(*Expr) bool) bool {
	return e == nil || yield(e) && all(e.Args, func(arg *Expr) bool { return arg.walk(yield) })
}

func all[T any](list []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(list, func(x T) bool { return !holds(x) })
}

// Columns returns the columns that e reads, in ascending order.
func (e *Expr) Columns() (ids []ColumnID) {
	for part := range e.Walk() {
		if part.Kind == IsColumn {
			ids = append(ids, part.Column)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Equal says whether two expressions are written alike.
func (e *Expr) Equal(other *Expr) bool {
	switch {
	case e == other:
		return true
	case e == nil || other == nil || e.Kind != other.Kind:
		return false
	case e.Kind == IsColumn:
		return e.Column == other.Column
	}
	return e.Type == other.Type && e.Name == other.Name && e.Value == other.Value && slices.EqualFunc(e.Args, other.Args, (*Expr).Equal)
}

// Conjuncts returns the conditions that And would join to e. Nil and True have none.
func (e *Expr) Conjuncts() []*Expr { return e.split("and", True) }

// Disjuncts returns the conditions that Or would join to e.
func (e *Expr) Disjuncts() []*Expr { return e.split("or", False) }

func (e *Expr) split(name string, empty *Expr) []*Expr {
	switch {
	case e == nil || e.Equal(empty):
		return nil
	case e.calls(name):
		return slices.Clone(e.Args)
	}
	return []*Expr{e}
}

// Equality recognises a = b and, with nullsMatch, a IS NOT DISTINCT FROM b. Equal values of the two have one key form.
func (e *Expr) Equality() (a, b *Expr, nullsMatch, ok bool) {
	if nullsMatch = e.calls(notDistinct); nullsMatch || e.calls("=") {
		return e.Args[0], e.Args[1], nullsMatch, true
	}
	return nil, nil, false, false
}

// Comparison recognises a op b for =, <>, <, <=, > and >=. BETWEEN has been bound as two of them.
func (e *Expr) Comparison() (a *Expr, op string, b *Expr, ok bool) {
	if _, ok := comparisons[e.Name]; ok && e.Kind == IsCall {
		return e.Args[0], e.Name, e.Args[1], true
	}
	return nil, "", nil, false
}

// Shifted takes off e the constant intervals without months that are added to or taken from a timestamp, and casts
// between the two kinds of timestamp. Any other e is its own base.
func (e *Expr) Shifted() (base *Expr, by time.Duration) {
	isTimestamp := func(e *Expr) bool { return e.Type.Base() == Timestamp || e.Type.Base() == Timestamptz }
	if e.calls("cast") && (e.Type == Timestamp || e.Type == Timestamptz) && isTimestamp(e.Args[0]) {
		return e.Args[0].Shifted()
	}
	if !isTimestamp(e) || !e.calls("+") && !e.calls("-") {
		return e, 0
	}
	at, shift := e.Args[0], e.Args[1]
	if at.Type == Interval {
		at, shift = shift, at
	}
	const mostDays = 100 * 365 // so that a Duration holds the sum
	months, days, micros := shift.Value.Interval()
	if !isTimestamp(at) || shift.Kind != IsConstant || months != 0 || magnitude(days)+magnitude(micros/day) > mostDays {
		return e, 0
	}
	if by = time.Duration(days*day+micros) * time.Microsecond; e.Name == "-" {
		by = -by
	}
	base, before := at.Shifted()
	if (before + by).Abs() > mostDays*24*time.Hour {
		return e, 0
	}
	return base, before + by
}

// CanFail says whether e may give an error on some values of its columns.
func (e *Expr) CanFail() bool {
	return e != nil && (e.body.canFail || slices.ContainsFunc(e.Args, (*Expr).CanFail))
}

// IsStrict says that e is null whenever all the columns for which null holds are.
func (e *Expr) IsStrict(null func(ColumnID) bool) bool {
	strict := func(arg *Expr) bool { return arg.IsStrict(null) }
	switch {
	case e.Kind != IsCall:
		return e.isNull() || e.Kind == IsColumn && null(e.Column)
	case e.calls("and") || e.calls("or") || e.calls("coalesce"):
		return all(e.Args, strict)
	}
	return !e.body.seesNulls && slices.ContainsFunc(e.Args, strict)
}

// RejectsNulls says that a condition is not true whenever all the columns for which null holds are null.
func (e *Expr) RejectsNulls(null func(ColumnID) bool) bool {
	rejects := func(arg *Expr) bool { return arg.RejectsNulls(null) }
	switch {
	case e == nil:
		return false
	case e.calls("and") || e.calls("is true"):
		return slices.ContainsFunc(e.Args, rejects)
	case e.calls("or"):
		return all(e.Args, rejects)
	case e.calls("not") && e.Args[0].calls("is null"):
		return e.Args[0].Args[0].IsStrict(null)
	case e.Kind == IsCall && strings.HasSuffix(e.Name, " any"):
		return e.Args[0].IsStrict(null)
	}
	return e.Equal(False) || e.IsStrict(null)
}
