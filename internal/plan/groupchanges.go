package plan

import (
	"cmp"
	"slices"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/plan/delta"
)

// GroupChanges gives a row for each group of its input, as changes. It needs a Store.
type GroupChanges struct {
	// By gives a row's group, as an array or an object in which equal values have the same text.
	// Without it all rows are one group, which has its row even while it is empty.
	By Expr
	// Fields may be empty, for DISTINCT. None may go by time.
	Fields Fields
	// Value makes the row. As after an Aggregate, it sees the group as key and an object of the fields as value.
	Value Expr
	// Window may be nil.
	Window Expiry
}

func (g GroupChanges) String() string { return g.text(Expr.String) }

func (g GroupChanges) text(show func(Expr) string) string {
	return "aggregate " + g.Fields.text(show) + cmp.Or(shown(show, "by", g.By), " of all rows, in one task") + shown(show, "as", g.Value)
}

func (g GroupChanges) derive(n *Node) Rows {
	keepsValues := func(f Field) bool { return f.Distinct != nil }
	switch values := g.folding().Collected() || slices.ContainsFunc(g.Fields, keepsValues); {
	case values:
		n.Store.grows = "each group with its distinct values"
	case g.By != nil:
		n.Store.grows = "a row for each group"
	default:
		n.Store.bound = "one row"
	}
	g.Window.limit(n.Store)
	return n.keepsChanges(g.text)
}

func (g GroupChanges) folding() aggregate.Fields {
	fields := g.Fields.folding(aggregate.OfRows)
	for i := range fields {
		fields[i].Verbatim = true
	}
	return fields
}

func (g GroupChanges) lower(l *lowering, n *Node, in []*flow) flow {
	b := l.builder(n)
	var keep func(delta.Row) (delta.Row, error)
	if l.isLeftToGroup(n.Inputs[0]) {
		keep = n.Inputs[0].Op.(Filter).ofRow
	}
	return flow{delta: b.Group(n.Store.Name, delta.Group{
		Keep: keep,
		By:   keyOfRow(g.By), Fields: g.folding(), Input: g.input, Window: g.Window.ofRow(), Partial: l.isOnDemand(n),
		Value: func(group string, fields delta.Row) (delta.Row, error) {
			return g.Value.Eval(expression.Scope{Key: group, HasKey: g.By != nil, JSONKey: true, Value: fields})
		},
	}, in[0].asChanges(b, nil))}
}

// isLeftToGroup reports whether n is a filter on changes that only a GroupChanges of its own query reads, and so applies.
func (p *Plan) isLeftToGroup(n *Node) bool {
	_, isFilter := n.Op.(Filter)
	return isFilter && n.Shape == IsChanges && !slices.ContainsFunc(p.Nodes, func(reader *Node) bool {
		_, isGroup := reader.Op.(GroupChanges)
		return slices.Contains(reader.Inputs, n) && (!isGroup || reader.Label != n.Label)
	})
}

func (g GroupChanges) input(r delta.Row, i int) (in aggregate.Input, distinct string, err error) {
	f, scope := &g.Fields[i], expression.Scope{Value: r}
	if in, err = f.input(&scope); f.Distinct == nil || in.Value == "" || err != nil {
		return in, "", err
	}
	text, err := f.Distinct.Eval(scope)
	return in, string(text), err
}
