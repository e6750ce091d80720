package lower

import (
	"maps"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

func (l *Lowering) top(t algebra.Top, r *rel, in rows) rows {
	in = l.built(in)
	op := plan.TopChanges{Per: in.per(t.Per), Order: in.order(t.Order), Numbering: t.Numbered(), Offset: t.Offset, Limit: t.Limit}
	if op.Window = in.windowEnd(l.Ends(r.In()).among(t.Per)); t.Number == nil {
		in.node = l.addStore(l.storeName("top"), op, in.node)
		return in
	}
	at := in.seenAs(expression.Left)
	at[t.Number.Column] = scalar.Place{Variable: expression.Right}
	return rows{at: at, finish: func(value plan.Expr) *plan.Node {
		op.Value = value
		return l.addStore(l.storeName("top"), op, in.node)
	}}
}

func (l *Lowering) over(o algebra.Over, r *rel, in rows) rows {
	in = l.built(in)
	op := plan.OverChanges{Per: in.per(o.Per), Order: in.order(o.Order), Window: in.windowEnd(l.Ends(r.In()).among(o.Per))}
	bound := func(b algebra.Bound) plan.Bound {
		own := plan.Bound{Rows: b.Rows, Unbounded: b.Unbounded, Peers: b.Peers}
		if b.Range != nil {
			own.Range = in.sorted(o.Order.Rewrite(func(*expr) *expr { return b.Range }))
		}
		return own
	}
	at := fieldsOf(algebra.Map(o.Calls, func(c algebra.WindowCall) algebra.Column { return c.Column }), expression.Right)
	for _, c := range o.Calls {
		op.Calls = append(op.Calls, plan.Call{
			Field: in.field(at[c.Column.Column].Field, c.Part), Numbering: c.Numbering,
			Frame: plan.Frame{From: bound(c.From), To: bound(c.To)}, Default: in.value(c.Default),
		})
	}
	maps.Copy(at, in.seenAs(expression.Left))
	return rows{at: at, finish: func(value plan.Expr) *plan.Node {
		op.Value = value
		return l.addStore(l.storeName("over"), op, in.node)
	}}
}
