package lower

import (
	"maps"
	"slices"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// join lowers r. below has the needed columns, and those that the join reads itself.
func (l *Lowering) join(j algebra.Join, r *rel, needed, below algebra.Set) rows {
	if j.AsOf != nil {
		return l.lookUp(j, r, below)
	}
	if exists := l.existsInTime(j, r); exists != nil {
		return l.lower(exists, needed)
	}
	left := l.built(l.lower(r.Inputs[0], below))
	right := l.built(l.lower(r.Inputs[1], below))
	if j.Asks != nil {
		right.node = l.addStore(l.storeName("demand"+subject(r.Inputs[1])), plan.OnDemand{Asks: left.value(j.Asks)}, right.node, left.node)
	}
	keys, rest := splitKeys(j.On, r)
	if window, ok := timeBounds(j, r); ok && streamJoins[j.Kind] != "" {
		return l.joinStreams(j, window, keys, rest, r, left, right, needed)
	}

	op, out := plan.JoinChanges{Kind: j.Kind}, bothSides(left, right)
	for _, key := range keys {
		op.Keys = append(op.Keys, plan.JoinKey{Left: left.compile(scalar.Key, key.Left), Right: right.compile(scalar.Key, key.Right), NullsMatch: key.NullsMatch})
	}
	if sides, toEnd, ok := l.windowKey(j, r); ok {
		later := max(toEnd[0], toEnd[1])
		op.Windows = [...]plan.Expiry{left.windowEnd(sides[0], later), right.windowEnd(sides[1], later)}
	}
	if j.Kind == plan.MarkJoin {
		// Only the test may make the mark null, and it runs only on partners.
		if out.at[j.Mark.Column] = (scalar.Place{Variable: expression.Right}); rest != nil {
			rest = []*expr{scalar.Case(scalar.And(rest...), scalar.And(j.Test), scalar.False)}
		} else {
			rest = j.Test.Conjuncts()
		}
	}
	if rest != nil {
		op.Condition = out.value(scalar.And(rest...))
	}
	out.finish = func(value plan.Expr) *plan.Node {
		op.Value = value
		return l.addStore(l.storeName("join"+subject(r.Inputs[1])), op, left.node, right.node)
	}
	return out
}

// bothSides returns the pairs of two built rows, without a node.
func bothSides(left, right rows) rows {
	at := left.seenAs(expression.Left)
	maps.Copy(at, right.seenAs(expression.Right))
	return rows{columns: slices.Concat(left.columns, right.columns), at: at}
}

// splitKeys returns the equalities by which a join finds partners, and the rest of its condition. A key is computed for
// every row, so one that can fail is used only if there is no other.
func splitKeys(on *expr, join *rel) (keys []algebra.Equality, rest []*expr) {
	for _, mayFail := range []bool{false, true} {
		_, rest = algebra.Split(on.Conjuncts(), func(c *expr) bool {
			key, ok := algebra.EqualityOf(c, join.Inputs[0].Has, join.Inputs[1].Has)
			if ok = ok && (mayFail || !algebra.CanFail(key.Left, key.Right) || key.NullsMatch); ok {
				keys = append(keys, key)
			}
			return ok
		})
		if keys != nil {
			break
		}
	}
	for i, key := range keys {
		keys[i].Left, keys[i].Right = guarded(key.Left, rest, join.Inputs[1]), guarded(key.Right, rest, join.Inputs[0])
	}
	return keys, rest
}

// guarded computes a key that can fail only for the rows that pass the conditions on their own side.
func guarded(key *expr, conditions []*expr, other *rel) *expr {
	if _, own := algebra.Split(conditions, other.Has.ReadBy); own != nil && key.CanFail() {
		return scalar.Case(scalar.And(own...), key, scalar.Null(key.Type))
	}
	return key
}
