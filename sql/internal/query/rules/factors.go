package rules

import (
	"slices"

	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// factors returns conditions that are together the same as one. It takes out of an OR what all its arms have,
// since that is often the key of a join: (a AND b) OR (a AND c) gives a, and b OR c.
func factors(condition *expr) (all []*expr) {
	for _, c := range condition.Conjuncts() {
		arms := algebra.Map(c.Disjuncts(), (*expr).Conjuncts)
		if len(arms) < 2 {
			all = append(all, c)
			continue
		}
		common, _ := algebra.Split(arms[0], func(part *expr) bool {
			return !part.CanFail() && !slices.ContainsFunc(arms, func(arm []*expr) bool { return !slices.ContainsFunc(arm, part.Equal) })
		})
		if len(common) > 0 {
			c = scalar.Or(algebra.Map(arms, func(arm []*expr) *expr {
				return scalar.And(slices.DeleteFunc(slices.Clone(arm), func(part *expr) bool { return slices.ContainsFunc(common, part.Equal) })...)
			})...)
		}
		all = slices.Concat(all, common, c.Conjuncts())
	}
	return all
}
