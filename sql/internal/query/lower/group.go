package lower

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/streams"
)

// grouping is a Group in the plan's terms.
type grouping struct {
	algebra.Group
	parts []algebra.Part
	// results gives the Group's columns from its keys and parts.
	results algebra.Substitution
}

func (l *Lowering) group(op algebra.Group, r *rel, in rows) rows {
	g := l.grouping(op)
	if in.isTable() {
		in = l.asChanges(in)
	}
	if in = l.emitted(l.readyFor(in, algebra.Exprs(op)...)); in.reads(expression.Key) || in.reads(expression.Time) || in.reads(expression.Headers) {
		in = l.built(in)
	}
	at := fieldsOf(algebra.Map(g.parts, func(p algebra.Part) algebra.Column { return p.Column }), expression.Value)
	fields := algebra.Map(g.parts, func(p algebra.Part) plan.Field { return in.field(at[p.Column.Column].Field, p) })
	maps.Copy(at, fieldsOf(algebra.Defined(g.By), expression.Key))
	out := rows{defs: g.results, at: at}

	hasDistinct := slices.ContainsFunc(g.parts, func(p algebra.Part) bool { return p.Distinct != nil })
	if g.Windows != nil || in.node.Shape == plan.IsStream && !g.IsGlobal() && len(fields) > 0 && !hasDistinct {
		return l.aggregate(g, fields, in, out, r.In())
	}
	out.finish = func(value plan.Expr) *plan.Node {
		op := plan.GroupChanges{Fields: fields, Value: value}
		if !g.IsGlobal() {
			op.By = in.object(scalar.Key, g.By)
			op.Window = in.windowEnd(l.Ends(r.In()).among(algebra.Exprs(algebra.Project{Defs: g.By})))
		}
		return l.addStore(l.storeName("group"), op, in.node)
	}
	return out
}

func (l *Lowering) grouping(op algebra.Group) *grouping {
	g := &grouping{Group: op, results: algebra.Substitution{}}
	for _, a := range op.Aggregates {
		own := algebra.Substitution{}
		for _, p := range a.Parts {
			own[p.Column.Column] = g.add(p)
		}
		g.results[a.Column.Column] = own.Apply(a.Result)
	}
	for _, key := range op.By {
		if algebra.HasSpellings(key.Column.Type) { // the key has lost them, so one is kept beside it
			text := g.add(algebra.Extreme(l.IDs.Column(key.Column.Name, scalar.Text), algebra.Cast(key.Expr, scalar.Text), false))
			g.results[key.Column.Column] = algebra.Cast(text, key.Column.Type)
		}
	}
	if g.Windows != nil && g.parts == nil { // a window needs a field
		g.add(algebra.Count(l.IDs, scalar.True).Parts[0])
	}
	return g
}

// add returns the column of a part, which it computes only once.
func (g *grouping) add(p algebra.Part) algebra.Column {
	if i := slices.IndexFunc(g.parts, p.Equal); i >= 0 {
		return g.parts[i].Column
	}
	g.parts = append(g.parts, p)
	return p.Column
}

func (r rows) field(name string, p algebra.Part) plan.Field {
	f := plan.Field{Name: name, Function: p.Function, Fraction: p.Fraction, Order: r.order(p.Order), Distinct: r.compile(scalar.Key, p.Distinct)}
	if f.Of = r.value(p.Of); p.Function == aggregate.CountDistinct || p.Function == aggregate.ApproxDistinct {
		f.Of = r.compile(scalar.Key, p.Of)
	}
	if p.By != nil { // the order form has a place even for null
		f.By, p.Where = r.sorted(algebra.Order{{Expr: p.By}}), scalar.And(p.Where, scalar.Not(scalar.IsNull(p.By)))
	}
	f.Where = r.value(p.Where)
	return f
}

// aggregate groups a stream as a pipeline file does. The result is a table, with the keys that KeyOf gives for the GROUP BY.
func (l *Lowering) aggregate(g *grouping, fields plan.Fields, in, out rows, from *rel) rows {
	by := algebra.Exprs(algebra.Project{Defs: g.By})
	for i, d := range g.By {
		out.at[d.Column.Column] = scalar.Place{Variable: expression.Key, Field: strconv.Itoa(i)}
	}
	if isPlainKey(by) {
		column, text := g.By[0].Column, l.IDs.Column(g.By[0].Column.Name, scalar.Text)
		out.at[text.Column], out.hasPlainKey = scalar.Place{Variable: expression.Key}, true
		if g.results[column.Column] == nil {
			g.results[column.Column] = algebra.Cast(text, column.Type)
		}
	}
	op := plan.Aggregate{Fields: fields, Commutes: !slices.ContainsFunc(g.parts, showsOrder)}
	if w := g.Windows; w != nil {
		op.Window = l.window(w, from)
		end := l.IDs.Column(w.End.Name, w.End.Type)
		out.at[w.Start.Column] = scalar.Place{Variable: expression.Value, Field: plan.WindowStart}
		out.at[end.Column] = scalar.Place{Variable: expression.Value, Field: plan.WindowEnd}
		if w.AreSessions() { // the plan's session ends with its last record
			end = algebra.Call("+", end, algebra.Interval(w.Size))
		}
		g.results[w.End.Column] = end
	}
	out.node = l.addStore(l.storeName("group"), op, l.add(plan.KeyBy{Key: in.key(by)}, in.node))
	return out
}

// showsOrder says that a part needs each record by itself. Of 1.0 and 1.00, min gives the one that came first.
func showsOrder(p algebra.Part) bool {
	switch p.Function {
	case aggregate.Count, aggregate.Total, aggregate.Squares, aggregate.MinBy, aggregate.MaxBy:
		return false
	case aggregate.Min, aggregate.Max:
		return algebra.HasSpellings(p.Of.Type)
	default:
		return true
	}
}

func (l *Lowering) window(w *algebra.Windows, from *rel) *plan.Window {
	windows, overlap := streams.Hopping(w.Size, w.Slide), w.Size-w.Slide
	if w.AreSessions() {
		windows, overlap = streams.Sessions(w.Size), 0
	}
	if windows = windows.Grace(from.Delay); l.EmitOnClose {
		windows = windows.Final()
	}
	return &plan.Window{
		Windows: windows, Text: w.Shape() + ", with a grace of " + from.Delay.String(), Session: w.AreSessions(), Final: l.EmitOnClose,
		Overlap: overlap, Pane: paneOf(w), Delay: from.Delay,
	}
}

// paneOf returns the longest span whose rows are all in the same windows, or 0 for sessions.
func paneOf(w *algebra.Windows) time.Duration {
	if w.AreSessions() {
		return 0
	}
	a, b := w.Size, w.Slide
	for b > 0 {
		a, b = b, a%b
	}
	return a
}
