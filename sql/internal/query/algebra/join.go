package algebra

import (
	"slices"

	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// Join pairs the rows of two inputs. Unless it is a full join, the right one may read columns of the left.
// A right join is written as a left one.
type Join struct {
	Kind plan.JoinKind
	On   *scalar.Expr
	// Mark is the column that a mark join adds: whether Test is true for any of a row's partners, as with SQL's OR.
	Mark Column
	Test *scalar.Expr
	// AsOf is set if the right input is the Scan of a table, whose row at a left record's time is its only partner.
	AsOf *AsOf
	// Asks is set if the right input is a subquery that can fail, and that is not computed for each left row. It tells the left
	// rows that need its result. While there is none, its failures do not count.
	Asks *scalar.Expr
	// Once is for a left join of streams within time bounds, and gives each left row only its first partner.
	Once bool
}

// AsOf is FOR SYSTEM_TIME AS OF.
type AsOf struct {
	Pos int32
	// EventTime says that the time is a column, and not PROCTIME().
	EventTime bool
}

// Join returns a join of any kind but a mark join.
func (r *Rel) Join(kind plan.JoinKind, right *Rel, on ...*scalar.Expr) *Rel {
	return New(Join{Kind: kind, On: scalar.And(on...)}, r, right)
}

// IsDependent says that r is a join whose right input reads columns of the left.
func (r *Rel) IsDependent() bool {
	_, ok := r.Op.(Join)
	return ok && r.In().Has.Meets(r.Inputs[1].Outer)
}

// GivesRight says whether the result has the right input's columns.
func (j Join) GivesRight() bool {
	return j.Kind == plan.InnerJoin || j.Kind == plan.LeftJoin || j.Kind == plan.FullJoin
}

// Rewrite implements Op.
func (j Join) Rewrite(f func(*scalar.Expr) *scalar.Expr) Op {
	j.On, j.Test, j.Asks = f(j.On), rewriteIfSet(j.Test, f), rewriteIfSet(j.Asks, f)
	return j
}

var joinNames = map[plan.JoinKind]string{
	plan.InnerJoin: "inner", plan.LeftJoin: "left", plan.FullJoin: "full", plan.SemiJoin: "semi", plan.AntiJoin: "anti", plan.MarkJoin: "mark",
}

func (j Join) String() string {
	text := joinNames[j.Kind] + " join"
	if j.AsOf != nil {
		text += " as of"
	} else if j.Asks != nil {
		text += " on demand" + clause("where", j.Asks.Conjuncts())
	}
	return text + clause("on", j.On.Conjuncts()) + clause("testing", j.Test.Conjuncts())
}

func (j Join) derive(r *Rel) {
	left, right := r.Inputs[0], r.Inputs[1]
	if r.like(left); j.AsOf == nil {
		r.Times = nil
	}
	if j.Kind == plan.MarkJoin {
		r.Columns = append(r.Columns, j.Mark)
	}
	if !j.GivesRight() {
		return
	}
	r.Columns = slices.Concat(left.Columns, right.Columns)
	switch {
	case j.Kind == plan.FullJoin:
		r.Keys = nil
	case right.IsKey(pinned(j.On, right.Has)): // a left row has one partner at most
	case j.Kind == plan.InnerJoin && !r.IsDependent() && j.AsOf == nil && left.IsKey(pinned(j.On, left.Has)):
		r.Keys = right.Keys
	case len(left.Keys) > 0 && len(right.Keys) > 0:
		r.Keys = []Set{left.Keys[0].Union(right.Keys[0])}
	default:
		r.Keys = nil
	}
}
