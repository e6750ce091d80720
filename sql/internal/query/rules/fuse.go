package rules

import "github.com/levada-streams/levada/sql/internal/query/algebra"

// fuseProjections has an operator that makes new rows anyway compute the projection below it, so that no row is built between them.
func fuseProjections(_ *algebra.IDs, r *rel) *rel {
	return r.BottomUp(func(r *rel) *rel {
		switch r.Op.(type) {
		case algebra.Project, algebra.Group:
			if below, ok := r.In().Op.(algebra.Project); ok {
				if defs := algebra.Expanding(below.Defs); defs.IsCheap(algebra.Exprs(r.Op)...) {
					return algebra.New(r.Op.Rewrite(defs.Apply), r.In().In())
				}
			}
		}
		return r
	})
}
