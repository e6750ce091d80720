package bind

import (
	"slices"
	"strings"
	"time"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// MaxHops is how many windows of a HOP a row may be in.
const MaxHops = 100_000

// windowShapes has the intervals that each function takes after a table and its time.
var windowShapes = map[string]string{"tumble": "size [, offset]", "hop": "slide, size [, offset]", "session": "gap"}

// timeWindows binds TUMBLE, HOP or SESSION.
func (b *Binder) timeWindows(call *ast.FuncCall, outer *scope) (it item, err error) {
	name := builtIn(call.Funcname)
	needed, most := 3, 3+strings.Count(windowShapes[name], "[")
	if name == "hop" {
		needed, most = needed+1, most+1
	}
	usage := syntax.Errorf(call.Location, "write %s(table, time_column, %s)", strings.ToUpper(name), windowShapes[name])
	if len(call.Args) < needed || len(call.Args) > most || hasModifiers(call) {
		return it, usage
	}
	source, ok := plainName(call.Args[0])
	if !ok {
		return it, usage.WithHint("a subquery needs a name from WITH")
	}
	if it, err = b.relation(&ast.RangeVar{Relname: source, Location: position(call.Args[0])}, outer); err != nil {
		return it, err
	}

	k, w := b.newBlock(outer), algebra.Windows{Pos: call.Location}
	k.scope.names = it.names
	if w.Time, err = k.bind(call.Args[1], clause{name: strings.ToUpper(name)}); err != nil {
		return it, err
	}
	if w.Time.Type == scalar.Date {
		w.Time = algebra.Cast(w.Time, scalar.Timestamp)
	}
	if t := w.Time.Type.Base(); t != scalar.Timestamp && t != scalar.Timestamptz {
		return it, syntax.Errorf(position(call.Args[1]), "windows go by a timestamp, and %v is %v", w.Time, t)
	}
	lengths, err := mapOrFail(call.Args[2:], k.duration)
	if err != nil {
		return it, err
	}
	if w.Size = lengths[needed-3]; name != "session" {
		w.Slide = lengths[0]
	}
	if len(call.Args) > needed {
		w.Offset = lengths[needed-2]
	}
	switch {
	case w.Size <= 0 || lengths[0] <= 0:
		return it, syntax.Errorf(position(call.Args[2]), "the intervals of a window must be positive")
	case w.Slide > w.Size:
		return it, unsupported(position(call.Args[2]), "a slide that is longer than the size").WithHint("the slide comes first")
	case w.Slide > 0 && (w.Size-1)/w.Slide >= MaxHops:
		return it, syntax.Errorf(position(call.Args[2]), "a row would be in more than %d windows, which is the limit", MaxHops)
	}

	w.Start, w.End = b.IDs.Column(plan.WindowStart, w.Time.Type.Base()), b.IDs.Column(plan.WindowEnd, w.Time.Type.Base())
	columns := append(slices.Clip(it.columns), Output{Name: plan.WindowStart, Expr: w.Start}, Output{Name: plan.WindowEnd, Expr: w.End})
	return item{rel: algebra.New(w, k.attach(it.rel, w.Time)), names: namesOf(table{name: source, pos: call.Location, columns: columns})}, nil
}

func (k *block) duration(n *ast.Node) (time.Duration, error) {
	v, err := k.constant(n, scalar.Interval, "a window")
	if err != nil {
		return 0, err
	}
	const mostDays, day = 100 * 365, 24 * time.Hour
	switch months, days, micros := v.Interval(); {
	case v.IsNull():
		return 0, syntax.Errorf(position(n), "the intervals of a window cannot be null")
	case months != 0:
		return 0, unsupported(position(n), "a window of months or years").WithHint("group by date_trunc('month', …)")
	case max(days, -days)+max(micros, -micros)/day.Microseconds() > mostDays || micros%1000 != 0:
		return 0, syntax.Errorf(position(n), "the intervals of a window are whole milliseconds, and at most 100 years")
	default:
		return time.Duration(days)*day + time.Duration(micros)*time.Microsecond, nil
	}
}

// tableAsOf binds the right side of a join that has FOR SYSTEM_TIME AS OF.
func (b *Binder) tableAsOf(v *ast.RangeVar, left item, outer *scope) (item, *algebra.AsOf, error) {
	right, err := b.relation(v, outer)
	if err != nil {
		return right, nil, err
	}
	if scan, ok := right.rel.Op.(algebra.Scan); !ok || !isKeyedTable(scan.Relation) {
		return right, nil, syntax.Errorf(v.Location, "FOR SYSTEM_TIME AS OF needs a table with a PRIMARY KEY, which %q is not", v.Relname)
	}
	at := b.AsOf[v]
	if call := at.GetFuncCall(); builtIn(call.GetFuncname()) == "proctime" && len(call.Args) == 0 && !hasModifiers(call) {
		return right, &algebra.AsOf{Pos: v.Location}, nil
	}
	k := b.newBlock(outer)
	k.scope.names = left.names
	e, err := k.bind(at, clause{name: "FOR SYSTEM_TIME AS OF"})
	if err == nil && !left.rel.Times.Holds(e) {
		err = syntax.Errorf(position(at), "FOR SYSTEM_TIME AS OF takes the column of the other side's WATERMARK, or PROCTIME() for the time of its records")
	}
	return right, &algebra.AsOf{Pos: v.Location, EventTime: true}, err
}

func isKeyedTable(r *algebra.Relation) bool {
	_, isSource := r.Node.Op.(*plan.Scan)
	return r.Keyed && isSource && (r.Node.Shape == plan.IsTable || r.Node.Shape == plan.IsGlobal)
}
