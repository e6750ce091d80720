package bind

import (
	"cmp"
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// selection is the clauses of a SELECT after WHERE. Their expressions read the columns of FROM until they are regrouped.
type selection struct {
	outputs []Output
	groups  []*expr
	having  *expr
	order   algebra.Order
	// distinctOn is set by DISTINCT ON, and distinct by DISTINCT alone.
	distinct   bool
	distinctOn []*expr
}

func anything(name string) clause {
	return clause{name: name, aggregates: true, windows: true, rows: true}
}

// simpleSelect binds a SELECT up to its ORDER BY.
func (b *Binder) simpleSelect(s *ast.SelectStmt, outer *scope) (*Query, error) {
	from, err := b.from(s.FromClause, outer)
	if err != nil {
		return nil, err
	}
	k := b.newBlock(outer)
	k.scope.names, k.order = from.names, from.order
	where, err := k.condition(s.WhereClause, clause{name: "WHERE"})
	if err != nil {
		return nil, err
	}
	sel, err := k.selection(s)
	if err != nil {
		return nil, err
	}

	r := k.attach(from.rel, where.Conjuncts()...).Where(where)
	if s.GroupClause != nil || s.HavingClause != nil || k.aggregates != nil {
		if r, err = k.group(r, sel); err != nil {
			return nil, placed(s, err)
		}
		r = k.attach(r, sel.having.Conjuncts()...).Where(sel.having)
	} else if sel.order == nil && s.DistinctClause == nil && k.windows == nil {
		sel.order = from.order
	}
	for _, over := range k.windows {
		r = algebra.New(over, k.attach(r, algebra.Exprs(over)...))
	}
	return k.project(r, sel), nil
}

func (k *block) selection(s *ast.SelectStmt) (sel *selection, err error) {
	sel = &selection{}
	if err := k.nameWindows(s.WindowClause); err != nil {
		return nil, err
	}
	if sel.outputs, err = k.targets(s.TargetList); err != nil {
		return nil, err
	}
	if sel.groups, err = k.groupBy(s.GroupClause, sel.outputs); err != nil {
		return nil, err
	}
	if sel.having, err = k.condition(s.HavingClause, clause{name: "HAVING", aggregates: true}); err != nil {
		return nil, err
	}
	if sel.order, err = k.orderBy(s.SortClause, sel.outputs); err != nil {
		return nil, err
	}
	return sel, k.distinct(s, sel)
}

func (k *block) targets(list []*ast.Node) (outputs []Output, err error) {
	for _, n := range list {
		target := n.GetResTarget()
		ref := target.Val.GetColumnRef()
		if isStar(ref) {
			all, err := k.scope.star(ref)
			if err != nil {
				return nil, err
			}
			for _, c := range all {
				outputs = append(outputs, Output{Name: c.Name, Expr: k.at(ref.Location, c.Expr), Inferred: c.Inferred})
			}
		} else {
			e, err := k.bindLoosely(target.Val, anything("SELECT"))
			if err != nil {
				return nil, err
			}
			o := Output{Name: cmp.Or(target.Name, scalar.ColumnName(target.Val)), Expr: settled(e)}
			if e.Type == scalar.Unknown {
				o.literal = e
			} else if ref != nil && target.Name == "" { // it keeps the spelling of a file's header
				c, _ := k.scope.column(ref)
				o.Name, o.Inferred = c.Name, c.Inferred
			}
			outputs = append(outputs, o)
		}
		if len(outputs) > MaxColumns {
			return nil, syntax.Errorf(target.Location, "target lists can have at most %d entries", MaxColumns)
		}
	}
	return outputs, nil
}

// outputOr binds an item of ORDER BY, GROUP BY or DISTINCT ON: the number or the name of an output, or else an expression.
func (k *block) outputOr(n *ast.Node, outputs []Output, in clause) (*expr, error) {
	if c := n.GetAConst(); c != nil {
		i := int(c.GetIval().GetIval())
		if c.GetIval() == nil {
			return nil, syntax.Errorf(c.Location, "non-integer constant in %s", in.name)
		} else if i < 1 || i > len(outputs) {
			return nil, syntax.Errorf(c.Location, "%s position %d is not in select list", in.name, i)
		}
		return outputs[i-1].Expr, nil
	}
	name, ok := plainName(n)
	found := matching(outputs, name)
	if !ok || found == nil {
		return k.bind(n, in)
	}
	if slices.ContainsFunc(found, func(o Output) bool { return !o.Expr.Equal(found[0].Expr) }) {
		return nil, syntax.Errorf(position(n), "%s %q is ambiguous", in.name, name)
	}
	return found[0].Expr, nil
}

func (k *block) orderBy(list []*ast.Node, outputs []Output) (algebra.Order, error) {
	return sortKeys(list, func(n *ast.Node) (*expr, error) { return k.outputOr(n, outputs, anything("ORDER BY")) })
}

func sortKeys(list []*ast.Node, bind func(*ast.Node) (*expr, error)) (order algebra.Order, err error) {
	for _, n := range list {
		by := n.GetSortBy()
		if by.UseOp != nil {
			return nil, unsupported(by.Location, "ORDER BY with USING").WithHint("write ASC or DESC")
		}
		key := scalar.SortKey{Descending: by.SortbyDir == ast.SortByDir_SORTBY_DESC}
		key.NullsFirst = by.SortbyNulls == ast.SortByNulls_SORTBY_NULLS_FIRST || key.Descending && by.SortbyNulls != ast.SortByNulls_SORTBY_NULLS_LAST
		if key.Expr, err = bind(by.Node); err != nil {
			return nil, err
		}
		order = append(order, key)
	}
	return order, nil
}

func (k *block) distinct(s *ast.SelectStmt, sel *selection) (err error) {
	if s.DistinctClause == nil {
		return nil
	}
	if sel.distinct = s.DistinctClause[0].GetNode() == nil; sel.distinct {
		for i, key := range sel.order {
			if !slices.ContainsFunc(exprsOf(sel.outputs), key.Expr.Equal) {
				return syntax.Errorf(position(s.SortClause[i]), "for SELECT DISTINCT, ORDER BY expressions must appear in select list")
			}
		}
		return nil
	}
	sel.distinctOn, err = mapOrFail(s.DistinctClause, func(n *ast.Node) (*expr, error) { return k.outputOr(n, sel.outputs, anything("DISTINCT ON")) })
	if err != nil {
		return err
	}
	sorted := sel.order.Exprs()
	other := slices.IndexFunc(sorted, func(e *expr) bool { return !slices.ContainsFunc(sel.distinctOn, e.Equal) })
	for i, e := range sel.distinctOn {
		if other >= 0 && !slices.ContainsFunc(sorted[:other], e.Equal) {
			return syntax.Errorf(position(s.DistinctClause[i]), "SELECT DISTINCT ON expressions must match initial ORDER BY expressions")
		}
	}
	return nil
}

// project computes the outputs and what they are sorted by, and applies DISTINCT.
func (k *block) project(r *rel, sel *selection) *Query {
	var defs []algebra.Def
	q := &Query{Outputs: algebra.Map(sel.outputs, func(o Output) Output {
		defs = append(defs, k.IDs.Define(o.Name, o.Expr))
		if o.Expr = defs[len(defs)-1].Column; sel.distinct || sel.groups != nil || sel.order != nil {
			o.literal = nil
		}
		return o
	})}
	column := func(e *expr) *expr {
		i := slices.IndexFunc(defs, func(d algebra.Def) bool { return d.Expr.Equal(e) })
		if i < 0 {
			i, defs = len(defs), append(defs, k.IDs.Define(algebra.NameOf(e, "order"), e))
		}
		return defs[i].Column
	}
	q.Order = sel.order.Rewrite(column)
	per := algebra.Map(sel.distinctOn, column)
	q.Rel = k.attach(r, algebra.Exprs(algebra.Project{Defs: defs})...).Select(defs...)
	if sel.distinct {
		q.Rel = q.Rel.Distinct(q.Rel.Columns)
	} else if per != nil {
		_, within := algebra.Split(q.Order, func(key scalar.SortKey) bool { return slices.Contains(per, key.Expr) })
		q.Rel = algebra.New(algebra.Top{Per: per, Order: within, Limit: 1}, q.Rel)
	}
	return q
}
