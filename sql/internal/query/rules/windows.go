package rules

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// placeWindows gives a GROUP BY the windows below it, if they go by a time that has a WATERMARK, so that its state expires.
// Other windows are spelled out with general operators, to which no row is late. It leaves sessions that nothing groups by.
func placeWindows(ids *algebra.IDs, r *rel) *rel {
	again := func(in *rel) *rel { return placeWindows(ids, in) }
	switch op := r.Op.(type) {
	case algebra.Windows:
		if !op.AreSessions() {
			return hops(ids, op, again(r.In()))
		}
	case algebra.Group:
		in, keep := r.In(), scalar.True
		if f, ok := in.Op.(algebra.Filter); ok {
			in, keep = in.In(), f.Keep
		}
		w, ok := in.Op.(algebra.Windows)
		bounds, others := algebra.Split(op.By, func(d algebra.Def) bool { return ok && w.Bounds().Holds(d.Expr) })
		if op.By = others; len(bounds) == 0 || w.Bounds().Meets(algebra.Reads(algebra.Exprs(op)...)) || in.In().Has.ReadBy(keep) {
			break
		}
		in = in.In()
		if time, by := w.Time.Shifted(); by == 0 && in.Times.Holds(time) && w.Offset == 0 && fitsWindows(op) {
			op.Windows = &w
			return withBounds(algebra.New(op, again(in)).Where(keep), w, bounds)
		} else if w.AreSessions() {
			return withBounds(sessions(ids, op, w, again(in)).Where(keep), w, bounds)
		}
	}
	return r.MapInputs(again)
}

// fitsWindows says that the plan's windows can compute the aggregates.
func fitsWindows(g algebra.Group) bool {
	return !slices.ContainsFunc(g.Aggregates, func(a algebra.Aggregate) bool {
		return slices.ContainsFunc(a.Parts, func(p algebra.Part) bool { return p.Distinct != nil })
	})
}

// withBounds gives the bounds the columns that the GROUP BY had for them.
func withBounds(r *rel, w algebra.Windows, bounds []algebra.Def) *rel {
	return r.Select(append(algebra.Pass(r.Has.Without(w.Bounds()).Pick(r.Columns)...), bounds...)...)
}

// hops spells out TUMBLE and HOP.
func hops(ids *algebra.IDs, w algebra.Windows, in *rel) *rel {
	origin := algebra.Call("+", algebra.Literal(w.Start.Type, "1970-01-01"), algebra.Interval(w.Offset))
	start := algebra.Call("date_bin", algebra.Interval(w.Slide), w.Time, origin)
	if w.Slide < w.Size {
		var steps []string
		for back := time.Duration(0); back < w.Size; back += w.Slide {
			steps = append(steps, strconv.Quote(strconv.FormatInt(back.Microseconds(), 10)+" microseconds"))
		}
		back := ids.Column("back", scalar.Interval)
		in = algebra.New(algebra.Unnest{List: algebra.Literal(scalar.Interval.ArrayOf(), "{"+strings.Join(steps, ",")+"}"), Element: back}, in)
		start = algebra.Call("-", start, back)
	}
	end := algebra.Call("+", start, algebra.Interval(w.Size))
	if w.Size%w.Slide != 0 { // the earliest window may have ended
		in = in.Where(scalar.Or(scalar.IsNull(w.Time), algebra.Call("<", w.Time, end)))
	}
	return in.Extend(algebra.Def{Column: w.Start, Expr: start}, algebra.Def{Column: w.End, Expr: end})
}

// sessions spells out a group in sessions: a row that is over a gap after the one before it starts one, and the latest
// start so far is that of a row's own. Like the plan's sessions they go by whole milliseconds.
func sessions(ids *algebra.IDs, g algebra.Group, w algebra.Windows, in *rel) *rel {
	at, gap := ids.Define("at", algebra.Call("date_trunc", algebra.Text("milliseconds"), w.Time)), algebra.Interval(w.Size)
	over := func(in *rel, call algebra.WindowCall) *rel {
		per := algebra.Exprs(algebra.Project{Defs: g.By})
		return algebra.New(algebra.Over{Per: per, Order: algebra.Order{{Expr: at.Column}}, Calls: []algebra.WindowCall{call}}, in)
	}
	before, start, last := ids.Column("before", at.Expr.Type), ids.Column("start", at.Expr.Type), ids.Column("last", at.Expr.Type)
	in = over(in.Where(scalar.Not(scalar.IsNull(w.Time))).Extend(at), algebra.WindowCall{
		Part: algebra.Part{Column: before, Function: aggregate.First, Of: at.Column}, From: algebra.Bound{Rows: -1}, To: algebra.Bound{Rows: -1},
	})
	starts := scalar.Case(algebra.Call("<=", at.Column, algebra.Call("+", before, gap)), scalar.Null(at.Expr.Type), at.Column)
	in = over(in, algebra.WindowCall{Part: algebra.Extreme(start, starts, true), From: algebra.Bound{Unbounded: true}, To: algebra.Bound{Peers: true}})

	g.By = append(slices.Clip(g.By), algebra.Def{Column: w.Start, Expr: start})
	g.Aggregates = append(slices.Clip(g.Aggregates), algebra.Plain(algebra.Extreme(last, at.Column, true)))
	return algebra.New(g, in).Extend(algebra.Def{Column: w.End, Expr: algebra.Call("+", last, gap)})
}
