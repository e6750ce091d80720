package algebra

import (
	"slices"

	"github.com/levada-streams/levada/sql/internal/scalar"
)

// Substitution says what stands for some columns.
type Substitution map[scalar.ColumnID]*scalar.Expr

// Expanding returns the substitution that puts their definitions in place of columns.
func Expanding(defs []Def) Substitution {
	s := Substitution{}
	for _, d := range defs {
		s[d.Column.Column] = d.Expr
	}
	return s
}

// Apply returns e with the columns replaced.
func (s Substitution) Apply(e *scalar.Expr) *scalar.Expr { return e.Substitute(s) }

// mostRepeated is how many operations a substitution may repeat. With no bound, each subquery that reads a column twice
// would double the size of an expression.
const mostRepeated = 16

// IsCheap says that applying s to the expressions repeats little work.
func (s Substitution) IsCheap(exprs ...*scalar.Expr) bool {
	seen, repeated := map[scalar.ColumnID]bool{}, 0
	for _, e := range exprs {
		for part := range e.Walk() {
			if part.Kind != scalar.IsColumn || s[part.Column] == nil {
				continue
			}
			if seen[part.Column] {
				repeated += operations(s[part.Column])
			}
			if seen[part.Column] = true; repeated > mostRepeated {
				return false
			}
		}
	}
	return true
}

func operations(e *scalar.Expr) (n int) {
	for part := range e.Walk() {
		if part.Kind == scalar.IsCall {
			n++
		}
	}
	return n
}

// CanFail says whether any of the expressions can.
func CanFail(exprs ...*scalar.Expr) bool { return slices.ContainsFunc(exprs, (*scalar.Expr).CanFail) }

// Call is scalar.Call for arguments whose types are known to fit.
func Call(name string, args ...*scalar.Expr) *scalar.Expr { return must(scalar.Call(name, args...)) }

// Cast is scalar.Cast between types that are known to have one.
func Cast(e *scalar.Expr, to scalar.Type) *scalar.Expr {
	if e.Type == to {
		return e
	}
	return must(scalar.Cast(e, to))
}

func must(e *scalar.Expr, err error) *scalar.Expr {
	if err != nil {
		panic(err)
	}
	return e
}

// Int returns a bigint.
func Int(n int64) *scalar.Expr { return scalar.Constant(scalar.Bigint, scalar.Int(n)) }

// Text returns a text.
func Text(s string) *scalar.Expr { return scalar.Constant(scalar.Text, scalar.String(s)) }

// Literal returns a constant as it is written between quotes, where that is known to be right.
func Literal(t scalar.Type, text string) *scalar.Expr {
	v, err := t.Parse(text)
	return must(scalar.Constant(t, v), err)
}

// Alike returns the condition that each of these IS NOT DISTINCT FROM its counterpart.
func Alike(these, those []*scalar.Expr) *scalar.Expr {
	var all []*scalar.Expr
	for i := range these {
		all = append(all, Call("is not distinct from", these[i], those[i]))
	}
	return scalar.And(all...)
}

// NameOf returns the name of a column, and for any other expression the one given.
func NameOf(e *scalar.Expr, otherwise string) string {
	if e.Kind == scalar.IsColumn {
		return e.Name
	}
	return otherwise
}

// HasSpellings says that values of a type can be equal and yet be told apart, as are 1.0 and 1.00, or 1 day and 24 hours.
func HasSpellings(t scalar.Type) bool {
	_, _, sized := t.Modifiers()
	switch t.Elem().Base() {
	case scalar.Numeric, scalar.Char:
		return !sized
	case scalar.Real, scalar.Double, scalar.Interval, scalar.JSONB:
		return true
	default:
		return false
	}
}

// Equality is a condition that equates an expression on one side with one on the other.
type Equality struct {
	Left, Right *scalar.Expr
	NullsMatch  bool
}

// EqualityOf recognises a condition whose Left reads some of left and none of right, and whose Right does the reverse.
func EqualityOf(condition *scalar.Expr, left, right Set) (Equality, bool) {
	a, b, nullsMatch, ok := condition.Equality()
	if !ok {
		return Equality{}, false
	}
	if !left.ReadBy(a) {
		a, b = b, a
	}
	return Equality{a, b, nullsMatch}, left.ReadBy(a) && !right.ReadBy(a) && right.ReadBy(b) && !left.ReadBy(b)
}

// pinned returns the columns that a condition equates with something that reads none of them.
func pinned(condition *scalar.Expr, columns Set) Set {
	var found []Column
	for _, c := range condition.Conjuncts() {
		if a, b, _, ok := c.Equality(); ok && columns.Holds(a) && !columns.ReadBy(b) {
			found = append(found, a)
		} else if ok && columns.Holds(b) && !columns.ReadBy(a) {
			found = append(found, b)
		}
	}
	return SetOf(found...)
}

func rewriteIfSet(e *scalar.Expr, f func(*scalar.Expr) *scalar.Expr) *scalar.Expr {
	if e == nil {
		return nil
	}
	return f(e)
}

// Order is an ORDER BY.
type Order []scalar.SortKey

// Rewrite applies f to each expression.
func (o Order) Rewrite(f func(*scalar.Expr) *scalar.Expr) Order {
	return Map(o, func(k scalar.SortKey) scalar.SortKey {
		k.Expr = f(k.Expr)
		return k
	})
}

// Exprs returns what is sorted.
func (o Order) Exprs() []*scalar.Expr {
	return Map(o, func(k scalar.SortKey) *scalar.Expr { return k.Expr })
}

// Equal says whether two orders are written alike.
func (o Order) Equal(other Order) bool {
	return slices.EqualFunc(o, other, func(a, b scalar.SortKey) bool {
		return a.Expr.Equal(b.Expr) && a.Descending == b.Descending && a.NullsFirst == b.NullsFirst
	})
}

// String is empty or starts with a space.
func (o Order) String() (text string) {
	before := " by "
	for _, k := range o {
		text, before = text+before+k.Expr.String()+Direction(k), ", "
	}
	return text
}

// Direction returns the words that follow a key's expression.
func Direction(k scalar.SortKey) string {
	switch {
	case k.Descending && k.NullsFirst:
		return " desc"
	case k.Descending:
		return " desc nulls last"
	case k.NullsFirst:
		return " nulls first"
	}
	return ""
}

// Same is Equal for expressions that may be absent.
func Same(a, b *scalar.Expr) bool { return a == b || a != nil && b != nil && a.Equal(b) }
