package rules

import (
	"slices"

	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// findTops turns a row_number, rank or dense_rank that must be at most n into a Top, which does not renumber the other rows.
func findTops(_ *algebra.IDs, r *rel) *rel {
	return r.BottomUp(func(r *rel) *rel {
		f, ok := r.Op.(algebra.Filter)
		if !ok {
			return r
		}
		over, ok := r.In().Op.(algebra.Over)
		if !ok || len(over.Calls) != 1 || over.Calls[0].Numbering == 0 {
			return r
		}
		number, conditions := over.Calls[0].Column, f.Keep.Conjuncts()
		for i, c := range conditions {
			limit, isAll, ok := upperBound(c, number)
			if !ok {
				continue
			}
			if isAll {
				conditions = slices.Delete(slices.Clone(conditions), i, i+1)
			}
			top := algebra.Top{Per: over.Per, Order: over.Order, Numbering: over.Calls[0].Numbering, Limit: limit, Number: number}
			return algebra.New(top, r.In().In()).Where(conditions...)
		}
		return r
	})
}

// upperBound returns the greatest number that a condition allows, if that is at least 1, and whether it allows all up to it.
func upperBound(condition *expr, number algebra.Column) (limit int64, isAll, ok bool) {
	a, op, b, ok := condition.Comparison()
	if ok && b.Equal(number) {
		a, op, b = b, map[string]string{">": "<", ">=": "<=", "=": "="}[op], a
	}
	if !ok || !a.Equal(number) || b.Kind != scalar.IsConstant || !b.Type.IsInteger() || b.Value.IsNull() {
		return 0, false, false
	}
	switch n := b.Value.Int(); op {
	case "<":
		return n - 1, true, n > 1
	case "<=":
		return n, true, n > 0
	case "=":
		return n, n == 1, n > 0
	}
	return 0, false, false
}
