package plan

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/lang/decimal"
)

// groupsOf returns the rows by the JSON of a key.
func groupsOf(rows []item, key func(item) any) map[string][]item {
	groups := map[string][]item{}
	for _, r := range rows {
		groups[jsonOf(key(r))] = append(groups[jsonOf(key(r))], r)
	}
	return groups
}

func byK(r item) any { return r.K }

// valuesOf returns the Vs that are not null.
func valuesOf(rows []item) (values []int) {
	for _, r := range rows {
		if r.V != nil {
			values = append(values, *r.V)
		}
	}
	return values
}

// folded is null for no values.
func folded(values []int, fold func(a, b int) int) any {
	if len(values) == 0 {
		return nil
	}
	result := values[0]
	for _, v := range values[1:] {
		result = fold(result, v)
	}
	return result
}

func plus(a, b int) int  { return a + b }
func least(a, b int) int { return min(a, b) }

// descendingV sorts nulls first.
func descendingV(a, b item) int { return cmp.Compare(*cmp.Or(b.V, new(99)), *cmp.Or(a.V, new(99))) }

var sortDescendingV = []Sort{{By: expr("value.v"), Descending: true, NullsFirst: true}}

func TestGroupsAgreeWithArithmetic(t *testing.T) {
	v := expr("value.v")
	fraction, _ := decimal.Parse("0.3")
	fields := Fields{
		{Name: "a", Function: aggregate.Count, Of: expr("true")},
		{Name: "b", Function: aggregate.Total, Of: v},
		{Name: "c", Function: aggregate.Squares, Of: v},
		{Name: "d", Function: aggregate.Min, Of: v},
		{Name: "e", Function: aggregate.Total, Of: v, Distinct: v},
		{Name: "f", Function: aggregate.PercentileDisc, Of: v, Order: []Sort{{By: v}}, Fraction: fraction},
		{Name: "g", Function: aggregate.CollectBy, Of: v, Order: sortDescendingV, Where: expr("value.w == 1")},
	}
	summary := func(rows []item) []any {
		values := slices.Sorted(slices.Values(valuesOf(rows)))
		var squares []int
		var percentile any
		var all []*int
		for _, v := range values {
			squares, percentile = append(squares, v*v), values[int(math.Ceil(0.3*float64(len(values))))-1]
		}
		for _, r := range slices.SortedFunc(slices.Values(rows), descendingV) {
			if r.W == 1 {
				all = append(all, r.V)
			}
		}
		return []any{len(rows), folded(values, plus), folded(squares, plus), folded(values, least), folded(slices.Compact(slices.Clone(values)), plus), percentile, all}
	}
	const results = "[value.a, value.b, value.c, value.d, value.e, value.f, value.g]"
	eachTrial(t, func(tr *trial) {
		groups := tr.keeping(GroupChanges{By: expr("[value.k]"), Fields: fields, Value: expr("[key[0], " + results + "]")}, tr.a)
		tr.expect("groups", groups, func(rows map[*Node][]item) (want []any) {
			for _, group := range groupsOf(rows[tr.a], byK) {
				want = append(want, []any{group[0].K, summary(group)})
			}
			return want
		})
		tr.expect("sizes", tr.keeping(GroupChanges{By: expr("[value[1][0]]"), Value: expr("key[0]")}, groups), func(rows map[*Node][]item) (want []any) {
			for _, group := range groupsOf(rows[tr.a], byK) {
				if !slices.Contains(want, any(len(group))) {
					want = append(want, len(group))
				}
			}
			return want
		})
		rare := tr.then(Filter{expr("value.k == 1 && value.w == 1")}, tr.then(ToChanges{}, tr.b))
		tr.expect("global", tr.keeping(GroupChanges{Fields: fields, Value: expr(results)}, rare), func(rows map[*Node][]item) []any {
			return []any{summary(slices.DeleteFunc(slices.Clone(rows[tr.b]), func(r item) bool { return jsonOf(r.K) != "1" || r.W != 1 }))}
		})
	})
}
