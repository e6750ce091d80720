package rules

import "github.com/levada-streams/levada/sql/internal/query/algebra"

// dropGroups removes a DISTINCT of rows that a key already keeps apart.
func dropGroups(_ *algebra.IDs, r *rel) *rel {
	return r.BottomUp(func(r *rel) *rel {
		g, ok := r.Op.(algebra.Group)
		if ok && len(g.By) > 0 && len(g.Aggregates) == 0 && g.Windows == nil && r.In().IsKey(algebra.Bare(algebra.Exprs(g)...)) {
			return r.In().Select(g.By...)
		}
		return r
	})
}
