package lower

import (
	"time"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// A join, a group or a partition that goes by a window's bound has to do with that window's rows alone, and so expires with it.

// Ends has the columns that tell when a row can no longer change: once the windows have been dropped that end by the column's
// value plus the duration. All of a row's columns tell the same time, and none is null.
type Ends map[scalar.ColumnID]time.Duration

// of is for a column, with any constant interval added.
func (ends Ends) of(e *expr) (_ time.Duration, ok bool) {
	base, by := e.Shifted()
	toEnd, ok := ends[base.Column]
	return toEnd - by, ok && base.Kind == scalar.IsColumn
}

// among returns the first of some expressions that tells the time, or nil.
func (ends Ends) among(all []*expr) (*expr, time.Duration) {
	for _, e := range all {
		if toEnd, ok := ends.of(e); ok {
			return e, toEnd
		}
	}
	return nil, 0
}

func (ends Ends) project(defs []algebra.Def) Ends {
	out := Ends{}
	for _, d := range defs {
		if toEnd, ok := ends.of(d.Expr); ok {
			out[d.Column.Column] = toEnd
		}
	}
	return out
}

// within is for an operator whose partitions go by some expressions. A row can be changed by any other of its partition.
func (ends Ends) within(per []*expr) Ends {
	if bound, _ := ends.among(per); bound == nil {
		return nil
	}
	return ends
}

// Ends returns those of r.
func (l *Lowering) Ends(r *rel) Ends {
	ends, known := l.ends[r]
	if !known {
		ends = l.findEnds(r)
		l.ends[r] = ends
	}
	return ends
}

func (l *Lowering) findEnds(r *rel) Ends {
	switch op := r.Op.(type) {
	case algebra.Scan:
		ends := Ends{}
		for i, c := range op.Relation.Columns {
			if c.ToWindowEnd != nil {
				ends[op.Columns[i].Column] = *c.ToWindowEnd
			}
		}
		return ends
	case algebra.Read:
		return l.Ends(op.Shared.Rel).project(op.Defs)
	case algebra.Project:
		return l.Ends(r.In()).project(op.Defs)
	case algebra.Filter, algebra.Unnest:
		return l.Ends(r.In())
	case algebra.Top:
		return l.Ends(r.In()).within(op.Per)
	case algebra.Over:
		return l.Ends(r.In()).within(op.Per)
	case algebra.Join:
		return l.endsOfJoin(op, r)
	case algebra.Group:
		if w := op.Windows; w == nil {
			return l.Ends(r.In()).project(op.By)
		} else if !w.AreSessions() {
			return Ends{w.Start.Column: w.Size, w.End.Column: 0}
		}
	}
	return nil
}

// windowKey returns the two sides of a join's key that goes by windows, if it has one, and how long after that each side's end.
func (l *Lowering) windowKey(j algebra.Join, r *rel) (sides [2]*expr, toEnd [2]time.Duration, ok bool) {
	if j.AsOf != nil || j.Asks != nil {
		return sides, toEnd, false
	}
	keys, _ := splitKeys(j.On, r)
	for _, key := range keys {
		left, isLeft := l.Ends(r.Inputs[0]).of(key.Left)
		if right, isRight := l.Ends(r.Inputs[1]).of(key.Right); isLeft && isRight {
			return [...]*expr{key.Left, key.Right}, [...]time.Duration{left, right}, true
		}
	}
	return sides, toEnd, false
}

// endsOfJoin leaves out a side that may be missing. The results can change until the later of the two windows is dropped.
func (l *Lowering) endsOfJoin(j algebra.Join, r *rel) Ends {
	_, toEnd, ok := l.windowKey(j, r)
	ends := Ends{}
	for side, present := range [...]bool{ok && j.Kind != plan.FullJoin, ok && j.Kind == plan.InnerJoin} {
		for column, own := range l.Ends(r.Inputs[side]) {
			if present {
				ends[column] = own + max(toEnd[0], toEnd[1]) - toEnd[side]
			}
		}
	}
	return ends
}

// windowEnd adds a duration to a bound. It returns nil if that is nil.
func (r rows) windowEnd(bound *expr, toEnd time.Duration) plan.Expiry {
	if bound == nil {
		return nil
	}
	p := scalar.Compile(r.at, scalar.Stored, r.defs.Apply(bound))
	return func(s expression.Scope) (int64, error) {
		at, err := p.Value(s)
		return time.UnixMicro(at.Int()).Add(toEnd).UnixMilli(), err
	}
}
