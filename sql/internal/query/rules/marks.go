package rules

import (
	"slices"

	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// keyMarks gives a key to the join for x IN (subquery) where null differs from false, as under NOT. As it stands each x would
// have to be tested against every row. But it is enough to look x up, and to know whether there are any rows, and any nulls.
func keyMarks(ids *algebra.IDs, r *rel) *rel {
	return r.BottomUp(func(r *rel) *rel {
		j, ok := r.Op.(algebra.Join)
		if !ok || j.Test == nil || len(j.On.Conjuncts()) > 0 {
			return r
		}
		left, right := r.Inputs[0], r.Inputs[1]
		test, ok := algebra.EqualityOf(j.Test, left.Has, right.Has)
		if !ok || test.NullsMatch {
			return r
		}
		right, shared := share("list", right)
		found := ids.Column("found", scalar.Boolean)
		looked := algebra.New(algebra.Join{Kind: plan.MarkJoin, On: j.Test, Mark: found, Asks: j.Asks}, left, right)

		rows, nulls := algebra.Count(ids, scalar.True), algebra.Count(ids, scalar.IsNull(test.Right))
		anyRow, anyNull := ids.Define("any_row", isPositive(rows.Column)), ids.Define("any_null", isPositive(nulls.Column))
		again := algebra.New(algebra.Read{Shared: shared, Defs: algebra.Pass(right.Columns...)})
		summary := algebra.New(algebra.Group{Aggregates: []algebra.Aggregate{rows, nulls}}, again).Select(anyRow, anyNull)

		unknown := scalar.Or(anyNull.Column, scalar.And(anyRow.Column, scalar.IsNull(test.Left)))
		mark := algebra.Def{Column: j.Mark, Expr: scalar.Case(found, scalar.True, unknown, scalar.Null(scalar.Boolean), scalar.False)}
		both := algebra.New(algebra.Join{Kind: plan.InnerJoin, On: scalar.True, Asks: j.Asks}, looked, summary)
		return both.Select(slices.Concat(algebra.Pass(left.Columns...), []algebra.Def{mark})...)
	})
}

func isPositive(count *expr) *expr { return algebra.Call(">", count, algebra.Int(0)) }
