package rules

import (
	"slices"

	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// orderJoins puts inner joins in an order in which each has a key, if there is one, and otherwise keeps that of the text.
// Nothing is known of the sizes of the inputs, and an order that changed with them would lose the stored state.
func orderJoins(ids *algebra.IDs, r *rel) *rel {
	if !isPlainJoin(r) {
		return r.MapInputs(func(in *rel) *rel { return orderJoins(ids, in) })
	}
	var g joinGraph
	g.gather(ids, r)
	joined := g.connected()
	for len(g.inputs) > 0 {
		joined = g.join(joined, g.connected())
	}
	return joined
}

func isPlainJoin(r *rel) bool {
	j, ok := r.Op.(algebra.Join)
	return ok && j.Kind == plan.InnerJoin && j.AsOf == nil && j.Asks == nil && !r.IsDependent()
}

// joinGraph has the inputs and the conditions that are not yet used.
type joinGraph struct {
	inputs     []*rel
	conditions []*expr
	columns    algebra.Set
}

func (g *joinGraph) gather(ids *algebra.IDs, r *rel) {
	if !isPlainJoin(r) {
		g.inputs, g.columns = append(g.inputs, orderJoins(ids, r)), g.columns.Union(r.Has)
		return
	}
	g.gather(ids, r.Inputs[0])
	g.gather(ids, r.Inputs[1])
	g.conditions = append(g.conditions, r.Op.(algebra.Join).On.Conjuncts()...)
}

// connected joins the first input with all that equalities lead to from it.
func (g *joinGraph) connected() *rel {
	joined := g.take(0)
	for {
		next := slices.IndexFunc(g.inputs, func(in *rel) bool { return g.haveKey(joined, in) })
		if next < 0 {
			return joined
		}
		joined = g.join(joined, g.take(next))
	}
}

func (g *joinGraph) take(i int) *rel {
	in := g.inputs[i]
	g.inputs = slices.Delete(g.inputs, i, i+1)
	return in
}

func (g *joinGraph) haveKey(left, right *rel) bool {
	return slices.ContainsFunc(g.conditions, func(c *expr) bool {
		_, ok := algebra.EqualityOf(c, left.Has, right.Has)
		return ok && g.canTest(c, left, right)
	})
}

func (g *joinGraph) canTest(c *expr, left, right *rel) bool {
	return !slices.ContainsFunc(c.Columns(), func(id scalar.ColumnID) bool { return g.columns.Has(id) && !left.Has.Has(id) && !right.Has.Has(id) })
}

// join leaves a condition that can fail to the last join, unless it may be a key.
func (g *joinGraph) join(left, right *rel) *rel {
	var on []*expr
	isLast := left.Has.Union(right.Has).Covers(g.columns)
	on, g.conditions = algebra.Split(g.conditions, func(c *expr) bool {
		_, isKey := algebra.EqualityOf(c, left.Has, right.Has)
		return g.canTest(c, left, right) && (isLast || isKey || !c.CanFail())
	})
	return left.Join(plan.InnerJoin, right, safeFirst(on)...)
}
