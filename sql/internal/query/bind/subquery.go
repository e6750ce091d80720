package bind

import (
	"cmp"
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// subquery is an operator that adds the columns which stand for a part of an expression: a Join with rel, or an Unnest.
type subquery struct {
	op  algebra.Op
	rel *rel
	pos int32
}

// attach joins to r the subqueries that the expressions read, if it does not have them yet.
func (k *block) attach(r *rel, exprs ...*expr) *rel {
	for _, id := range algebra.Reads(exprs...) {
		s := k.subqueries[id]
		if s == nil || r.Has.Has(id) {
			continue
		}
		r = k.attach(r, algebra.Exprs(s.op)...)
		j, isJoin := s.op.(algebra.Join)
		if !isJoin {
			r = algebra.New(s.op, r)
			continue
		}
		right := s.rel
		switch {
		case !canFail(right):
		case len(right.Outer) > 0:
			j.On = k.guard(s, r, exprs)
		default:
			j.Asks, right = k.guard(s, r, exprs), withoutRecordErrors(right)
		}
		r = algebra.New(j, r, right)
	}
	return r
}

func (k *block) hasSubquery(e *expr) bool {
	return slices.ContainsFunc(e.Columns(), func(id scalar.ColumnID) bool { return k.subqueries[id] != nil })
}

// reads returns the columns that some expressions read, within their subqueries too.
func (k *block) reads(exprs ...*expr) (all algebra.Set) {
	for _, id := range algebra.Reads(exprs...) {
		s := k.subqueries[id]
		if s == nil {
			all = all.Union(algebra.Set{id})
			continue
		}
		if all = all.Union(k.reads(algebra.Exprs(s.op)...)); s.rel != nil {
			all = all.Union(s.rel.Outer).Without(s.rel.Has)
		}
	}
	return all
}

func (k *block) subquery(link *ast.SubLink, in clause) (*expr, error) {
	q, err := k.query(link.Subselect.GetSelectStmt(), k.scope)
	if err != nil {
		return nil, err
	}
	switch link.SubLinkType {
	case ast.SubLinkType_EXISTS_SUBLINK:
		return k.mark(link, withoutLimit(q.Rel), nil), nil
	case ast.SubLinkType_ANY_SUBLINK, ast.SubLinkType_ALL_SUBLINK:
		test, err := k.rowTest(link, q, in)
		if err != nil {
			return nil, err
		}
		if link.SubLinkType == ast.SubLinkType_ALL_SUBLINK {
			return scalar.Not(k.mark(link, q.Rel, negated(test))), nil
		}
		return k.mark(link, q.Rel, test), nil
	}
	if len(q.Outputs) != 1 {
		return nil, syntax.Errorf(link.Location, "subquery must return only one column")
	}
	value := q.Outputs[0].Expr
	switch {
	case link.SubLinkType == ast.SubLinkType_ARRAY_SUBLINK && !value.Type.IsArray():
		all := k.IDs.Column("array", value.Type.Base().ArrayOf())
		k.joinRow(link, algebra.New(algebra.Group{Aggregates: []algebra.Aggregate{algebra.Plain(algebra.Part{
			Column: all, Function: aggregate.CollectBy, Of: value, Order: orderOr(q.Order, value),
		})}}, q.Rel), all)
		return scalar.Coalesce(all, algebra.Literal(all.Type, "{}")), nil
	case link.SubLinkType != ast.SubLinkType_EXPR_SUBLINK:
		return nil, unsupported(link.Location, "this kind of subquery")
	case q.Rel.AtMostOneRow():
		k.joinRow(link, q.Rel, value)
		return value, nil
	}
	rows, only := algebra.Count(k.IDs, scalar.True), algebra.Plain(algebra.Extreme(k.IDs.Column(value.Name, value.Type), value, false))
	k.joinRow(link, algebra.New(algebra.Group{Aggregates: []algebra.Aggregate{rows, only}}, q.Rel), rows.Column, only.Column)
	tooMany := scalar.Fail(value.Type, "more than one row returned by a subquery used as an expression")
	return scalar.Case(algebra.Call(">", rows.Column, algebra.Int(1)), tooMany, only.Column), nil
}

// withoutLimit drops a LIMIT that cannot change whether there are rows.
func withoutLimit(r *rel) *rel {
	if top, ok := r.Op.(algebra.Top); ok && top.Offset == 0 {
		return r.In()
	}
	return r
}

// joinRow notes a subquery of at most one row, whose columns are null without one.
func (k *block) joinRow(link *ast.SubLink, r *rel, columns ...algebra.Column) {
	s := &subquery{algebra.Join{Kind: plan.LeftJoin, On: scalar.True}, r, link.Location}
	for _, c := range columns {
		k.subqueries[c.Column] = s
	}
}

// mark returns the column that says whether a test is true for any of r's rows, or without one whether it has rows.
func (k *block) mark(link *ast.SubLink, r *rel, test *expr) algebra.Column {
	mark := k.IDs.Column("exists", scalar.Boolean)
	k.subqueries[mark.Column] = &subquery{algebra.Join{Kind: plan.MarkJoin, On: scalar.True, Mark: mark, Test: test}, r, link.Location}
	return mark
}

// negated is NOT, but gives an equality for <>, so that <> ALL has a key as NOT IN does.
func negated(test *expr) *expr {
	if a, op, b, ok := test.Comparison(); ok && op == "<>" {
		return algebra.Call("=", a, b)
	}
	return scalar.Not(test)
}

// rowTest returns the comparison of IN, ANY or ALL with one of q's rows.
func (k *block) rowTest(link *ast.SubLink, q *Query, in clause) (*expr, error) {
	op, lefts := "=", []*ast.Node{link.Testexpr}
	if link.OperName != nil {
		op = cmp.Or(builtIn(link.OperName), "OPERATOR")
	}
	if row := link.Testexpr.GetRowExpr(); row != nil {
		lefts = row.Args
	}
	switch {
	case len(lefts) < len(q.Outputs):
		return nil, syntax.Errorf(link.Location, "subquery has too many columns")
	case len(lefts) > len(q.Outputs) || len(lefts) == 0:
		return nil, syntax.Errorf(link.Location, "subquery has too few columns")
	case len(lefts) > 1 && op != "=" && op != "<>":
		return nil, unsupported(link.Location, "comparing rows of a subquery with %s", op)
	}
	var tests []*expr
	for i, n := range lefts {
		test, err := k.bindLoosely(n, in)
		if err == nil {
			test, err = scalar.Call(op, test, q.Outputs[i].Expr)
		}
		if err != nil {
			return nil, syntax.Place(link.Location, err)
		} else if test.Type != scalar.Boolean {
			return nil, syntax.Errorf(link.Location, "row comparison operator must yield type boolean, not type %v", test.Type)
		}
		tests = append(tests, test)
	}
	if op == "<>" {
		return scalar.Or(tests...), nil
	}
	return scalar.And(tests...), nil
}
