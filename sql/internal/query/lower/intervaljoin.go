package lower

import (
	"math"
	"time"

	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/streams"
)

// timeBounds returns how far apart the times of an inner join's partners can be, if its condition limits that both ways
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
	if j.Kind != plan.InnerJoin || least == math.MinInt64 || most == math.MaxInt64 || least > most {
		return streams.JoinWindow{}, false
	}
	// Records' times are whole milliseconds, and the condition itself is still tested.
	return streams.JoinWindow{Before: roundUp(-least), After: roundUp(most), Grace: roundUp(max(left.Delay, right.Delay)), Strict: true}, true
}

func roundUp(d time.Duration) time.Duration {
	whole := d.Truncate(time.Millisecond)
	if whole < d {
		whole += time.Millisecond
	}
	return whole
}

// joinStreams joins within a window, and so forgets the rows that time has passed.
func (l *Lowering) joinStreams(window streams.JoinWindow, keys []algebra.Equality, rest []*expr, r *rel, left, right rows, needed algebra.Set) rows {
	keyed := func(side rows, partOf func(algebra.Equality) *expr) *plan.Node {
		var present []*expr
		for _, key := range keys {
			if !key.NullsMatch {
				present = append(present, scalar.Not(scalar.IsNull(partOf(key))))
			}
		}
		if present != nil {
			side = l.filter(side, scalar.And(present...))
		}
		return l.add(plan.KeyBy{Key: side.keys(algebra.Map(keys, partOf))}, side.node)
	}
	lefts, rights := keyed(left, func(e algebra.Equality) *expr { return e.Left }), keyed(right, func(e algebra.Equality) *expr { return e.Right })
	out := bothSides(left, right)
	out.finish = func(value plan.Expr) *plan.Node {
		op := plan.JoinStreams{Join: plan.Join{Kind: "inner", Value: value}, Window: window}
		return l.addStore(l.storeName("join"+subject(r.Inputs[1])), op, lefts, rights)
	}
	if rest == nil {
		return out
	}
	out.columns = needed.Union(algebra.Reads(rest...)).Pick(out.columns)
	return l.filter(out, scalar.And(rest...))
}
