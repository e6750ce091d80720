package bind

import (
	"slices"

	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// guard returns the condition under which the expressions need a subquery's result for a row of r.
// In CASE WHEN n <> 0 THEN (SELECT sum(x / n) …) END, the subquery must not be computed where n is 0.
func (k *block) guard(s *subquery, r *rel, exprs []*expr) *expr {
	var ways []*expr
	var visit func(e *expr, path []*expr)
	visit = func(e *expr, path []*expr) {
		if e.Kind == scalar.IsColumn && k.subqueries[e.Column] == s {
			known, _ := algebra.Split(path, func(c *expr) bool { return !slices.ContainsFunc(c.Columns(), k.isPending(r)) })
			if way := scalar.And(known...); !slices.ContainsFunc(ways, way.Equal) {
				ways = append(ways, way)
			}
		}
		for i, arg := range e.Args {
			switch path = slices.Clip(path); {
			case e.Name == "case" && i%2 == 1:
				visit(arg, append(path, e.Args[i-1]))
				path = append(path, scalar.Not(scalar.IsTrue(e.Args[i-1])))
			case e.Name == "or":
				visit(arg, path)
				path = append(path, scalar.Not(scalar.IsTrue(arg)))
			case e.Name == "and":
				visit(arg, path)
				path = append(path, scalar.Not(scalar.IsTrue(scalar.Not(arg))))
			case e.Name == "coalesce":
				visit(arg, path)
				path = append(path, scalar.IsNull(arg))
			default:
				visit(arg, path)
			}
		}
	}
	for _, e := range exprs {
		visit(e, nil)
	}
	return scalar.Or(ways...)
}

// isPending returns the test for a column of a subquery that r does not have yet.
func (k *block) isPending(r *rel) func(scalar.ColumnID) bool {
	return func(id scalar.ColumnID) bool { return k.subqueries[id] != nil && !r.Has.Has(id) }
}

func canFail(r *rel) (can bool) {
	check := func(part *rel) { can = can || algebra.CanFail(algebra.Exprs(part.Op)...) }
	r.Visit(check)
	for _, s := range r.Shared() {
		s.Rel.Visit(check)
	}
	return can
}

// withoutRecordErrors has a subquery take its sources as changes, so that its failures can be held back. Those that it may need the
// times of stay streams.
func withoutRecordErrors(r *rel) *rel {
	if j, ok := r.Op.(algebra.Join); ok && j.AsOf != nil {
		return r
	}
	if scan, ok := r.Op.(algebra.Scan); ok && len(r.Times) == 0 {
		scan.AsChanges = true
		return algebra.New(scan)
	}
	return r.MapInputs(withoutRecordErrors)
}
