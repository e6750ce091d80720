package bind

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// setOperation binds UNION, INTERSECT or EXCEPT.
func (b *Binder) setOperation(s *ast.SelectStmt, outer *scope) (*Query, error) {
	name := strings.TrimPrefix(s.Op.String(), "SETOP_")
	sides, err := mapOrFail([]*ast.SelectStmt{s.Larg, s.Rarg}, func(side *ast.SelectStmt) (*Query, error) { return b.query(side, outer) })
	if err != nil {
		return nil, err
	}
	left, right := sides[0], sides[1]
	if len(left.Outputs) != len(right.Outputs) {
		return nil, syntax.Errorf(position(s.Rarg), "each %s query must have the same number of columns", name)
	}
	q, u := &Query{}, algebra.Union{Arms: make([][]*expr, 2)}
	for i, o := range left.Outputs {
		both, err := unify(name, cmp.Or(o.literal, o.Expr), cmp.Or(right.Outputs[i].literal, right.Outputs[i].Expr))
		if err != nil {
			return nil, placed(s.Rarg, err)
		}
		column := b.IDs.Column(o.Name, typeOfAll(both))
		q.Outputs, u.Columns = append(q.Outputs, Output{Name: o.Name, Expr: column, Inferred: o.Inferred}), append(u.Columns, column)
		u.Arms[0], u.Arms[1] = append(u.Arms[0], both[0]), append(u.Arms[1], both[1])
	}
	if s.Op == ast.SetOperation_SETOP_UNION {
		q.Rel = algebra.New(u, left.Rel, right.Rel)
	} else {
		others := algebra.Map(u.Arms[1], func(e *expr) algebra.Def { return b.IDs.Define(algebra.NameOf(e, "other"), e) })
		q.Rel = b.compareSets(s, left.Rel.Select(u.Arm(0)...), right.Rel.Select(others...))
	}
	if !s.All {
		q.Rel = q.Rel.Distinct(u.Columns)
	}

	q.Order, err = sortKeys(s.SortClause, func(n *ast.Node) (*expr, error) {
		k := b.newBlock(outer)
		k.scope.columns = q.Outputs
		e, err := k.outputOr(n, q.Outputs, clause{name: "ORDER BY"})
		if err == nil && !q.Rel.Has.Holds(e) {
			err = syntax.Errorf(position(n), "invalid UNION/INTERSECT/EXCEPT ORDER BY clause").WithHint("only result column names can be used")
		}
		return e, err
	})
	return q, err
}

// typeOfAll takes expressions that have been unified. It keeps modifiers only if all have the same, or a value would be cut to fit.
func typeOfAll(exprs []*expr) scalar.Type {
	if slices.ContainsFunc(exprs, func(e *expr) bool { return e.Type != exprs[0].Type }) {
		return exprs[0].Type.Base()
	}
	return exprs[0].Type
}

// compareSets returns the left rows that are among the right ones, for INTERSECT, or that are not.
// With ALL, the second copy of a row is compared with the second copy, and so on.
func (b *Binder) compareSets(s *ast.SelectStmt, left, right *rel) *rel {
	numbered := func(r *rel) *rel {
		number := algebra.WindowCall{Part: algebra.Part{Column: b.IDs.Column("copy", scalar.Bigint)}, Numbering: plan.RowNumber}
		return algebra.New(algebra.Over{Per: r.Columns, Calls: []algebra.WindowCall{number}}, r)
	}
	if s.All {
		left, right = numbered(left), numbered(right)
	}
	if s.Op == ast.SetOperation_SETOP_INTERSECT {
		return left.Join(plan.SemiJoin, right, algebra.Alike(left.Columns, right.Columns))
	}
	return left.Join(plan.AntiJoin, right, algebra.Alike(left.Columns, right.Columns))
}

// values binds VALUES.
func (b *Binder) values(s *ast.SelectStmt, outer *scope) (*Query, error) {
	k := b.newBlock(outer)
	rows, err := mapOrFail(s.ValuesLists, func(row *ast.Node) ([]*expr, error) {
		if len(row.GetList().Items) != len(s.ValuesLists[0].GetList().Items) {
			return nil, syntax.Errorf(position(row), "VALUES lists must all be the same length")
		}
		return mapOrFail(row.GetList().Items, func(n *ast.Node) (*expr, error) { return k.bindLoosely(n, clause{name: "VALUES"}) })
	})
	if err != nil {
		return nil, err
	}
	sel := &selection{}
	for i := range rows[0] {
		column, err := unify("VALUES", algebra.Map(rows, func(row []*expr) *expr { return row[i] })...)
		if err != nil {
			return nil, placed(s.ValuesLists[0].GetList().Items[i], err)
		}
		for j, e := range column {
			rows[j][i] = e
		}
		name := fmt.Sprint("column", i+1)
		sel.outputs = append(sel.outputs, Output{Name: name, Expr: b.IDs.Column(name, typeOfAll(column))})
	}

	columns := exprsOf(sel.outputs)
	r := algebra.New(algebra.Values{Columns: columns, Rows: rows})
	if all := slices.Concat(rows...); len(algebra.Reads(all...)) > 0 || algebra.CanFail(all...) {
		r = algebra.New(algebra.Union{Columns: columns, Arms: rows}, algebra.Map(rows, func(row []*expr) *rel { return k.attach(algebra.One(), row...) })...)
	}
	k.scope.columns = sel.outputs
	sel.order, err = sortKeys(s.SortClause, func(n *ast.Node) (*expr, error) { return k.outputOr(n, sel.outputs, clause{name: "ORDER BY"}) })
	if err != nil {
		return nil, err
	}
	return k.project(r, sel), nil
}
