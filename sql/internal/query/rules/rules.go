// Package rules rewrites a bound query into one that gives the same rows and that the plan can run, with little state.
// Each file is one rule.
//
// No rule runs an expression that can fail on rows that the query as written keeps from it, with one exception that
// PostgreSQL makes too: the two sides of an equality, if a join has no other key.
package rules

import (
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

type (
	rel  = algebra.Rel
	expr = scalar.Expr
	// rule rewrites a tree, but not the Shared parts that it reads.
	rule func(*algebra.IDs, *rel) *rel
)

// Apply rewrites r, of which only some columns are needed. No join in the result is dependent.
func Apply(ids *algebra.IDs, r *rel, needed algebra.Set) *rel {
	r = prune(inlineShared(r), needed)
	// Filters and joins come first, since decorrelation shares the outer rows, and nothing moves into a Shared.
	r = everywhere(ids, r, pushFilters, orderJoins, decorrelate, pushFilters, orderJoins, keyMarks, findTops, dropGroups)
	r = everywhere(ids, prune(r, needed), fuseProjections, placeWindows)
	return everywhere(ids, prune(r, needed), fuseProjections)
}

func everywhere(ids *algebra.IDs, r *rel, rules ...rule) *rel {
	for _, apply := range rules {
		for _, s := range r.Shared() {
			s.Rel = apply(ids, s.Rel)
		}
		r = apply(ids, r)
	}
	return r
}

// share returns a relation that gives r's rows under the same columns, and a Shared by which others can read them.
func share(name string, r *rel) (*rel, *algebra.Shared) {
	s := &algebra.Shared{Name: name, Rel: r}
	return algebra.New(algebra.Read{Shared: s, Defs: algebra.Pass(r.Columns...)}), s
}
