package algebra

import (
	"slices"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// Group gives a row for each group of its input.
type Group struct {
	By         []Def
	Aggregates []Aggregate
	// Windows, if set, divide the groups further, and add their two columns.
	Windows *Windows
}

// Aggregate is one of SQL's aggregates, put together from those that the plan has: avg is a sum divided by a count.
type Aggregate struct {
	Column Column
	Parts  []Part
	// Result reads the columns of the Parts.
	Result *scalar.Expr
}

// Part is one of the plan's aggregates. The fields after Column are those of a plan.Field.
type Part struct {
	Column                  Column
	Function                aggregate.Function
	Of, By, Where, Distinct *scalar.Expr
	Order                   Order
	Fraction                decimal.Number
}

// Distinct returns r's rows in the given columns, each once.
func (r *Rel) Distinct(columns []Column) *Rel {
	if len(columns) == 0 { // a Group would give a row even for none
		return New(Top{Limit: 1}, r.Select())
	}
	return New(Group{By: Pass(columns...)}, r)
}

// IsGlobal says that all rows are one group, which has its row even if it is empty.
func (g Group) IsGlobal() bool { return len(g.By) == 0 && g.Windows == nil }

// Rewrite implements Op.
func (g Group) Rewrite(f func(*scalar.Expr) *scalar.Expr) Op {
	g.By = rewriteDefs(g.By, f)
	g.Aggregates = Map(g.Aggregates, func(a Aggregate) Aggregate {
		a.Parts = Map(a.Parts, func(p Part) Part { return p.Rewrite(f) })
		return a
	})
	if g.Windows != nil {
		g.Windows = new(g.Windows.rewrite(f))
	}
	return g
}

func (g Group) String() string {
	text := "group [" + list(Map(g.Aggregates, func(a Aggregate) Column { return a.Column })) + "]" + clause("by", g.By)
	if g.Windows != nil {
		text += " in " + g.Windows.String()
	}
	return text
}

func (g Group) derive(r *Rel) {
	if r.Columns = Defined(g.By); g.Windows == nil {
		r.project(r.In(), g.By)
	}
	key := r.Columns
	if g.Windows != nil {
		key = append(slices.Clip(key), g.Windows.Start)
		r.Columns = append(slices.Clip(key), g.Windows.End)
	}
	r.Keys, r.Times = append(r.Keys, SetOf(key...)), nil
	for _, a := range g.Aggregates {
		r.Columns = append(r.Columns, a.Column)
	}
}

// OfNoRows returns the result for an empty group.
func (a Aggregate) OfNoRows() *scalar.Expr {
	empty := Substitution{}
	for _, p := range a.Parts {
		if empty[p.Column.Column] = scalar.Null(p.Column.Type); p.counts() {
			empty[p.Column.Column] = Int(0)
		}
	}
	return empty.Apply(a.Result)
}

func (p Part) counts() bool {
	return p.Function == aggregate.Count || p.Function == aggregate.CountDistinct || p.Function == aggregate.ApproxDistinct
}

// Rewrite applies f to each expression.
func (p Part) Rewrite(f func(*scalar.Expr) *scalar.Expr) Part {
	p.Of, p.By, p.Where, p.Distinct = rewriteIfSet(p.Of, f), rewriteIfSet(p.By, f), rewriteIfSet(p.Where, f), rewriteIfSet(p.Distinct, f)
	p.Order = p.Order.Rewrite(f)
	return p
}

// Equal says that two parts compute the same.
func (p Part) Equal(q Part) bool {
	return p.Function == q.Function && Same(p.Of, q.Of) && Same(p.By, q.By) && Same(p.Where, q.Where) && Same(p.Distinct, q.Distinct) &&
		p.Order.Equal(q.Order) && p.Fraction.Cmp(q.Fraction) == 0 && p.Column.Type == q.Column.Type
}

// Extreme returns the part that gives the least value of e that is not null, or the greatest.
func Extreme(result Column, e *scalar.Expr, greatest bool) Part {
	p := Part{Column: result, Function: aggregate.Min, Of: e}
	if greatest {
		p.Function = aggregate.Max
	}
	if t := e.Type.Base(); !t.IsInteger() && t != scalar.Numeric && t != scalar.Text && t != scalar.Varchar { // its JSON does not sort as it does
		if p.By, p.Function = e, aggregate.MinBy; greatest {
			p.Function = aggregate.MaxBy
		}
	}
	return p
}

// Plain returns the aggregate that is just one part.
func Plain(p Part) Aggregate { return Aggregate{Column: p.Column, Parts: []Part{p}, Result: p.Column} }

// Count returns the aggregate that counts the rows for which a condition is true.
func Count(ids *IDs, condition *scalar.Expr) Aggregate {
	return Plain(Part{Column: ids.Column("count", scalar.Bigint), Function: aggregate.Count, Of: condition})
}
