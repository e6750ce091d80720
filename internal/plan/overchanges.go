package plan

import (
	"fmt"
	"strings"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/plan/delta"
)

// OverChanges computes window functions that share their partitions and their order, and gives changes. It needs a Store.
// ntile, percent_rank and cume_dist follow from a number and a count.
type OverChanges struct {
	Per   Expr
	Order []Sort
	Calls []Call
	// Value makes the row. It sees the input as left, and as right an object with each call's result under its Name.
	Value Expr
	// Window may be nil.
	Window Expiry
}

// Call is one window function: a Numbering if that is set, and else the Field over the Frame. Of the functions, First and
// Last give Of for the frame's first and last row, null or not. So lag and lead are First over a frame of one row.
// Collect goes by the order of the rows, and CollectBy is Collect with nulls kept.
// Those that need all of a group's values, such as Median, are not allowed.
type Call struct {
	Field
	Numbering Numbering
	Frame     Frame
	// Default, if set, is what First and Last give for an empty frame. It sees the current row.
	Default Expr
}

// Frame is the rows from one bound to another, both included. The zero value is the current row alone.
type Frame struct{ From, To Bound }

// Bound is one end of a frame. At most one field is set.
type Bound struct {
	// Rows is how many rows it lies after the current one, or before that if it is negative.
	Rows int64
	// Unbounded is the partition's first row or its last, and Peers that of the rows which tie with the current one.
	Unbounded, Peers bool
	// Range gives, for the current row, what the order's only By would give at the bound: say its value less five.
	Range Expr
}

func (o OverChanges) String() string { return o.text(Expr.String) }

func (o OverChanges) text(show func(Expr) string) string {
	var calls []string
	for _, c := range o.Calls {
		text := c.Numbering.String()
		if c.Numbering == 0 {
			text = fmt.Sprintf("%s, from %s to %s%s", c.text(show), c.Frame.From.text(show), c.Frame.To.text(show), shown(show, "or else", c.Default))
		}
		calls = append(calls, c.Name+" = "+text)
	}
	return "over {" + strings.Join(calls, "; ") + "}" + order(o.Order).text(show) + partitions(show, o.Per) + shown(show, "as", o.Value)
}

func (b Bound) text(show func(Expr) string) string {
	switch {
	case b.Unbounded:
		return "unbounded"
	case b.Peers:
		return "peers"
	case b.Range != nil:
		return show(b.Range)
	}
	return fmt.Sprintf("row %+d", b.Rows)
}

func (o OverChanges) derive(n *Node) Rows {
	n.Store.grows = "every row"
	o.Window.limit(n.Store)
	return n.keepsChanges(o.text)
}

func (o OverChanges) lower(l *lowering, n *Node, in []*flow) flow {
	b, over := l.builder(n), delta.Over{Per: keyOfRow(o.Per), Order: order(o.Order).ofRow, Value: onPair(o.Value), Window: o.Window.ofRow()}
	for _, c := range o.Calls {
		over.Calls = append(over.Calls, o.call(c))
	}
	return flow{delta: b.Over(n.Store.Name, over, in[0].asChanges(b, nil))}
}

func (o OverChanges) call(c Call) delta.Call {
	if c.Numbering != 0 {
		return delta.Call{Numbering: c.Numbering, Field: aggregate.Field{Name: c.Name}}
	}
	keepsNull := c.Function == aggregate.CollectBy
	if keepsNull {
		c.Function = aggregate.Collect
	}
	return delta.Call{
		Field: Fields{c.Field}.folding(aggregate.Growing)[0], From: o.bound(c.Frame.From), To: o.bound(c.Frame.To), Default: onRow(c.Default),
		Input: func(r delta.Row) (aggregate.Input, error) {
			in, err := c.input(&expression.Scope{Value: r})
			in.KeepsNull = keepsNull
			return in, err
		},
	}
}

func (o OverChanges) bound(b Bound) delta.Bound {
	bound := delta.Bound{Rows: b.Rows, Unbounded: b.Unbounded, Peers: b.Peers}
	if b.Range != nil {
		at := o.Order[0]
		at.By = b.Range
		bound.Range = order{at}.ofRow
	}
	return bound
}
