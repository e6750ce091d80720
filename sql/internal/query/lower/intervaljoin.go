package lower

import (
	"math"
	"time"

	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/streams"
)

// streamJoins has the kinds that a join of streams can give, by its names for them.
var streamJoins = map[plan.JoinKind]string{plan.InnerJoin: "inner", plan.LeftJoin: "left", plan.FullJoin: "outer"}

// timeBounds returns how far apart the times of a join's partners can be, if its condition limits that both ways
// and both times have a WATERMARK.
func timeBounds(j algebra.Join, r *rel) (_ streams.JoinWindow, ok bool) {
	left, right := r.Inputs[0], r.Inputs[1]
	least, most := time.Duration(math.MinInt64), time.Duration(math.MaxInt64) // of the right time less the left
	for _, c := range j.On.Conjuncts() {
		a, op, b, ok := c.Comparison()
		if !ok || op == "<>" {
			continue
		}
		a, aShift := a.Shifted()
		b, bShift := b.Shifted()
		limit, isUpper := bShift-aShift, op[0] == '<'
		if left.Times.Holds(a) && right.Times.Holds(b) {
			limit, isUpper = -limit, !isUpper
		} else if !right.Times.Holds(a) || !left.Times.Holds(b) {
			continue
		}
		if isUpper || op == "=" {
			most = min(most, limit)
		}
		if !isUpper || op == "=" {
			least = max(least, limit)
		}
	}
	if least == math.MinInt64 || most == math.MaxInt64 || least > most {
		return streams.JoinWindow{}, false
	}
	// Records' times are whole milliseconds, and the condition itself is still tested.
	return streams.JoinWindow{Before: roundUp(-least), After: roundUp(most), Grace: roundUp(max(left.Delay, right.Delay)), Strict: true}, true
}

// existsInTime returns an EXISTS that has time bounds as a left join that stops at the first partner, which expires. For any other join it returns nil.
func (l *Lowering) existsInTime(j algebra.Join, r *rel) *rel {
	if _, ok := timeBounds(j, r); !ok || j.GivesRight() || j.Asks != nil || j.Test != nil && len(j.Test.Conjuncts()) > 0 || takesChanges(r) {
		return nil
	}
	found := l.IDs.Define("found", scalar.True)
	joined, missing := algebra.New(algebra.Join{Kind: plan.LeftJoin, On: j.On, Once: true}, r.In(), r.Inputs[1].Extend(found)), scalar.IsNull(found.Column)
	switch j.Kind {
	case plan.SemiJoin:
		return joined.Where(scalar.Not(missing))
	case plan.AntiJoin:
		return joined.Where(missing)
	}
	return joined.Extend(algebra.Def{Column: j.Mark, Expr: scalar.Not(missing)})
}

// takesChanges reports whether r reads a stream as changes.
func takesChanges(r *rel) (found bool) {
	note := func(part *rel) {
		scan, _ := part.Op.(algebra.Scan)
		found = found || scan.AsChanges
	}
	r.Visit(note)
	for _, s := range r.Shared() {
		s.Rel.Visit(note)
	}
	return found
}

func roundUp(d time.Duration) time.Duration {
	whole := d.Truncate(time.Millisecond)
	if whole < d {
		whole += time.Millisecond
	}
	return whole
}

// joinStreams joins within a window, and so forgets the rows that time has passed. A row with no partner comes when its window closes.
func (l *Lowering) joinStreams(j algebra.Join, window streams.JoinWindow, keys []algebra.Equality, rest []*expr, r *rel, left, right rows, needed algebra.Set) rows {
	kind := j.Kind
	// A row with a null key can have no partner. If it has a result all the same, the other side must have no row with such a key.
	keyed := func(side rows, kept bool, partOf func(algebra.Equality) *expr, ifNull *expr) *plan.Node {
		var present []*expr
		parts := algebra.Map(keys, partOf)
		for i, key := range keys {
			if !key.NullsMatch {
				present = append(present, scalar.Not(scalar.IsNull(parts[i])))
			}
		}
		if present != nil && !kept {
			side = l.filter(side, scalar.And(present...))
		} else if present != nil && kind == plan.FullJoin {
			parts = append(parts, scalar.Case(scalar.And(present...), scalar.True, ifNull))
		}
		return l.add(plan.KeyBy{Key: side.keys(parts)}, side.node)
	}
	lefts := keyed(left, kind != plan.InnerJoin, func(e algebra.Equality) *expr { return e.Left }, scalar.False)
	rights := keyed(right, kind == plan.FullJoin, func(e algebra.Equality) *expr { return e.Right }, scalar.Null(scalar.False.Type))
	op, out := plan.JoinStreams{Join: plan.Join{Kind: streamJoins[kind]}, Window: window, Once: j.Once}, bothSides(left, right)
	if rest != nil && kind != plan.InnerJoin {
		op.Condition, rest = out.value(scalar.And(rest...)), nil
	}
	out.finish = func(value plan.Expr) *plan.Node {
		op.Value = value
		return l.addStore(l.storeName("join"+subject(r.Inputs[1])), op, lefts, rights)
	}
	if rest == nil {
		return out
	}
	out.columns = needed.Union(algebra.Reads(rest...)).Pick(out.columns)
	return l.filter(out, scalar.And(rest...))
}
