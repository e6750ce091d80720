// Package algebra is a query as a tree of relational operators, between its text and its plan.
//
// Columns are known by their ids and not by position, so an operator can move without being renumbered. A subquery is
// the right side of a Join, and is correlated if it reads columns of the left. Trees are never changed: a rule builds a new one.
package algebra

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/levada-streams/levada/sql/internal/scalar"
)

// Rel is an operator with its inputs, and what is known about the rows that it gives.
type Rel struct {
	Op     Op
	Inputs []*Rel

	Columns []Column
	// Has is the set of Columns, and Outer has those that it reads from an enclosing query.
	Has, Outer Set
	// Keys are some sets of columns in which no two rows are alike, even as nulls. An empty one allows a single row.
	Keys []Set
	// Times has the columns that hold the time of the records, if the rows are a stream with a WATERMARK of that Delay.
	Times Set
	Delay time.Duration
}

// Op is what a Rel does.
type Op interface {
	// Rewrite returns the operator with f applied to each of its expressions.
	Rewrite(f func(*scalar.Expr) *scalar.Expr) Op
	// derive sets r's Columns, Keys and Times.
	derive(r *Rel)
	String() string
}

// New returns op on its inputs.
func New(op Op, inputs ...*Rel) *Rel {
	r := &Rel{Op: op, Inputs: inputs}
	op.derive(r)
	r.Has, r.Outer = SetOf(r.Columns...), Reads(Exprs(op)...)
	for _, in := range inputs {
		r.Outer = r.Outer.Union(in.Outer)
	}
	for _, in := range inputs {
		r.Outer = r.Outer.Without(in.Has)
	}
	return r
}

// Exprs returns an operator's expressions.
func Exprs(op Op) (all []*scalar.Expr) {
	op.Rewrite(func(e *scalar.Expr) *scalar.Expr {
		all = append(all, e)
		return e
	})
	return all
}

// In returns the first input.
func (r *Rel) In() *Rel { return r.Inputs[0] }

// MapInputs returns r's operator on what f makes of each input.
func (r *Rel) MapInputs(f func(*Rel) *Rel) *Rel {
	if inputs := Map(r.Inputs, f); !slices.Equal(inputs, r.Inputs) {
		return New(r.Op, inputs...)
	}
	return r
}

// BottomUp applies f to each part of r, inputs first.
func (r *Rel) BottomUp(f func(*Rel) *Rel) *Rel {
	return f(r.MapInputs(func(in *Rel) *Rel { return in.BottomUp(f) }))
}

// Visit calls f for each part of r, but not for those of a Shared.
func (r *Rel) Visit(f func(*Rel)) {
	for _, in := range r.Inputs {
		in.Visit(f)
	}
	f(r)
}

// Substitute replaces some of the Outer columns.
func (r *Rel) Substitute(with Substitution) *Rel {
	if !slices.ContainsFunc(r.Outer, func(id scalar.ColumnID) bool { return with[id] != nil }) {
		return r
	}
	return New(r.Op.Rewrite(with.Apply), Map(r.Inputs, func(in *Rel) *Rel { return in.Substitute(with) })...)
}

// IsKey says that no two rows are alike in these columns.
func (r *Rel) IsKey(columns Set) bool { return slices.ContainsFunc(r.Keys, columns.Covers) }

// AtMostOneRow says so.
func (r *Rel) AtMostOneRow() bool { return r.IsKey(nil) }

// like gives r the columns, keys and times of another.
func (r *Rel) like(in *Rel) {
	r.Columns, r.Keys, r.Times, r.Delay = slices.Clip(in.Columns), slices.Clip(in.Keys), in.Times, in.Delay
}

// String returns a line for each operator, with its inputs indented below it, and then each Shared.
func (r *Rel) String() string {
	var b strings.Builder
	r.write(&b, "")
	for _, s := range r.Shared() {
		fmt.Fprintf(&b, "%s:\n", s.Name)
		s.Rel.write(&b, "  ")
	}
	return b.String()
}

func (r *Rel) write(b *strings.Builder, indent string) {
	fmt.Fprintf(b, "%s%v\n", indent, r.Op)
	for _, in := range r.Inputs {
		in.write(b, indent+"  ")
	}
}

// Map returns what f gives for each element.
func Map[T, U any](all []T, f func(T) U) (results []U) {
	for _, one := range all {
		results = append(results, f(one))
	}
	return results
}

// Split returns the elements for which f holds, and the others.
func Split[T any](all []T, f func(T) bool) (yes, no []T) {
	for _, one := range all {
		if f(one) {
			yes = append(yes, one)
		} else {
			no = append(no, one)
		}
	}
	return yes, no
}

func list[T fmt.Stringer](all []T) string { return strings.Join(Map(all, T.String), ", ") }

// clause returns a word and a list for Op.String, or nothing if that is empty.
func clause[T fmt.Stringer](word string, all []T) string {
	if len(all) == 0 {
		return ""
	}
	return " " + word + " " + list(all)
}
