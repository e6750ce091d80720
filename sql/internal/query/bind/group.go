package bind

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// groupBy binds GROUP BY. Its DISTINCT only matters to grouping sets, which are refused.
func (k *block) groupBy(list []*ast.Node, outputs []Output) (groups []*expr, err error) {
	for _, n := range list {
		var more []*expr
		var one *expr
		name, isName := plainName(n)
		switch in, set := (clause{name: "GROUP BY"}), n.GetGroupingSet(); {
		case set.GetKind() == ast.GroupingSetKind_GROUPING_SET_EMPTY:
		case set != nil:
			return nil, unsupported(set.Location, "GROUPING SETS, ROLLUP or CUBE").WithHint("write a UNION ALL of the groupings")
		case n.GetRowExpr().GetRowFormat() == ast.CoercionForm_COERCE_IMPLICIT_CAST:
			more, err = k.groupBy(n.GetRowExpr().Args, outputs)
		case isName && matching(k.scope.columns, name) != nil: // here a column of FROM goes before an output
			one, err = k.bind(n, in)
		default:
			one, err = k.outputOr(n, outputs, in)
		}
		if err != nil {
			return nil, err
		}
		if one != nil {
			if k.computed().Meets(k.reads(one)) {
				return nil, syntax.Errorf(position(n), "aggregate and window functions are not allowed in GROUP BY")
			}
			more = append(more, one)
		}
		groups = append(groups, more...)
	}
	return groups, nil
}

// computed returns the columns of the aggregates and window calls so far.
func (k *block) computed() algebra.Set {
	columns := algebra.Map(k.aggregates, func(a algebra.Aggregate) algebra.Column { return a.Column })
	for _, over := range k.windows {
		for _, call := range over.Calls {
			columns = append(columns, call.Column)
		}
	}
	return algebra.SetOf(columns...)
}

// group returns the groups of r, and has all that comes after GROUP BY read their columns.
func (k *block) group(r *rel, sel *selection) (*rel, error) {
	g := &grouping{block: k, from: r.Has, op: algebra.Group{Aggregates: k.aggregates}, done: map[*subquery]bool{}}
	for _, e := range sel.groups {
		g.key(e)
	}
	for _, t := range k.scope.tables {
		if t.key != nil && algebra.Bare(sel.groups...).Covers(algebra.SetOf(t.key...)) {
			g.dependent = g.dependent.Union(algebra.Bare(exprsOf(t.columns)...))
		}
	}
	r = k.attach(r, algebra.Exprs(g.op)...)

	for i := range sel.outputs {
		sel.outputs[i].Expr = g.regroup(sel.outputs[i].Expr)
	}
	sel.having, sel.order, sel.distinctOn = g.regroup(sel.having), sel.order.Rewrite(g.regroup), algebra.Map(sel.distinctOn, g.regroup)
	for i, over := range k.windows {
		k.windows[i] = over.Rewrite(g.regroup).(algebra.Over)
	}
	return algebra.New(g.op, r), g.mistake
}

// grouping is a Group while the expressions above it are rewritten.
type grouping struct {
	*block
	op algebra.Group
	// from has the columns below the group, and dependent those of them whose table's PRIMARY KEY is grouped by.
	from, dependent algebra.Set
	done            map[*subquery]bool
	mistake         error
}

func (g *grouping) find(e *expr) algebra.Column {
	if i := slices.IndexFunc(g.op.By, func(d algebra.Def) bool { return d.Expr.Equal(e) }); i >= 0 {
		return g.op.By[i].Column
	}
	return nil
}

// key returns the column of a key, which it adds if it is new.
func (g *grouping) key(e *expr) algebra.Column {
	if g.find(e) == nil {
		g.op.By = append(g.op.By, g.IDs.Define(algebra.NameOf(e, "key"), e))
	}
	return g.find(e)
}

func (g *grouping) regroup(e *expr) *expr {
	return e.Replace(func(part *expr) *expr {
		switch key := g.find(part); {
		case key != nil && part.Kind != scalar.IsConstant:
			return key
		case g.dependent.Holds(part):
			return g.key(part)
		case g.from.Holds(part):
			g.fail(part, "column %q must appear in the GROUP BY clause or be used in an aggregate function")
		case part.Kind == scalar.IsColumn && g.subqueries[part.Column] != nil:
			g.regroupSubquery(g.subqueries[part.Column])
		}
		return nil
	})
}

func (g *grouping) regroupSubquery(s *subquery) {
	if g.done[s] {
		return
	}
	if g.done[s], s.op = true, s.op.Rewrite(g.regroup); s.rel == nil {
		return
	}
	keys := algebra.Substitution{}
	s.rel.Visit(func(part *rel) {
		for _, e := range algebra.Exprs(part.Op) {
			for c := range e.Walk() {
				if g.from.Holds(c) && g.find(c) == nil && !g.dependent.Holds(c) {
					g.written[c] = s.pos
					g.fail(c, "subquery uses ungrouped column %q from outer query")
				} else if g.from.Holds(c) {
					keys[c.Column] = g.key(c)
				}
			}
		}
	})
	s.rel = s.rel.Substitute(keys)
}

func (g *grouping) fail(column *expr, format string) {
	pos, ok := g.written[column]
	if !ok {
		pos = -1
	}
	if g.mistake == nil {
		g.mistake = syntax.Errorf(pos, format, column.Name)
	}
}
