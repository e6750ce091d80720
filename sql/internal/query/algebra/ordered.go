package algebra

import (
	"cmp"
	"fmt"

	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// Top keeps the rows of each partition whose number is over Offset and at most Offset+Limit.
type Top struct {
	Per   []*scalar.Expr
	Order Order
	// Numbering is by row unless it is set.
	Numbering     plan.Numbering
	Offset, Limit int64
	// Number, if set, is a further column with the row's number.
	Number Column
}

// Numbered returns the Numbering, or its default.
func (t Top) Numbered() plan.Numbering { return cmp.Or(t.Numbering, plan.RowNumber) }

// Rewrite implements Op.
func (t Top) Rewrite(f func(*scalar.Expr) *scalar.Expr) Op {
	t.Per, t.Order = Map(t.Per, f), t.Order.Rewrite(f)
	return t
}

func (t Top) String() string {
	text := fmt.Sprintf("top %d", t.Limit)
	if t.Limit == plan.NoLimit {
		text = "all"
	}
	if t.Offset > 0 {
		text += fmt.Sprintf(" after %d", t.Offset)
	}
	if t.Numbered() != plan.RowNumber {
		text += " with ties"
	}
	return text + t.Order.String() + clause("per", t.Per)
}

func (t Top) derive(r *Rel) {
	r.like(r.In())
	if r.Times = nil; t.Number != nil {
		r.Columns = append(r.Columns, t.Number)
	}
	if per := Bare(t.Per...); t.Limit == 1 && t.Numbered() == plan.RowNumber && len(per) == len(t.Per) && r.In().Has.Covers(per) {
		r.Keys = append([]Set{per}, r.Keys...)
	}
}

// Over adds the results of window functions that share their partitions and their order.
type Over struct {
	Per   []*scalar.Expr
	Order Order
	Calls []WindowCall
}

// WindowCall is a Numbering if that is set, and else its Part over the frame. The Part's Column has the result.
type WindowCall struct {
	Part
	Numbering plan.Numbering
	From, To  Bound
	// Default is as in a plan.Call.
	Default *scalar.Expr
}

// Bound is a plan.Bound. Range is the value that the order's only expression has at the bound.
type Bound struct {
	Rows             int64
	Unbounded, Peers bool
	Range            *scalar.Expr
}

// Equal says that two calls in one window compute the same.
func (c WindowCall) Equal(d WindowCall) bool {
	return c.Part.Equal(d.Part) && c.Numbering == d.Numbering && c.From.equal(d.From) && c.To.equal(d.To) && Same(c.Default, d.Default)
}

func (b Bound) equal(c Bound) bool {
	return b.Rows == c.Rows && b.Unbounded == c.Unbounded && b.Peers == c.Peers && Same(b.Range, c.Range)
}

// Rewrite implements Op.
func (o Over) Rewrite(f func(*scalar.Expr) *scalar.Expr) Op {
	return Over{Map(o.Per, f), o.Order.Rewrite(f), Map(o.Calls, func(c WindowCall) WindowCall {
		c.Part, c.Default = c.Rewrite(f), rewriteIfSet(c.Default, f)
		c.From.Range, c.To.Range = rewriteIfSet(c.From.Range, f), rewriteIfSet(c.To.Range, f)
		return c
	})}
}

func (o Over) results() []Column { return Map(o.Calls, func(c WindowCall) Column { return c.Column }) }

func (o Over) String() string {
	return "over [" + list(o.results()) + "]" + o.Order.String() + clause("per", o.Per)
}

func (o Over) derive(r *Rel) {
	r.like(r.In())
	r.Columns, r.Times = append(r.Columns, o.results()...), nil
}
