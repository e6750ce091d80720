package bind

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/internal/suggest"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

var joinKinds = map[ast.JoinType]plan.JoinKind{
	ast.JoinType_JOIN_INNER: plan.InnerJoin, ast.JoinType_JOIN_LEFT: plan.LeftJoin, ast.JoinType_JOIN_RIGHT: plan.RightJoin, ast.JoinType_JOIN_FULL: plan.FullJoin,
}

func (b *Binder) join(text *ast.JoinExpr, s sight) (joined item, err error) {
	j := algebra.Join{Kind: joinKinds[text.Jointype], On: scalar.True}
	left, err := b.item(text.Larg, s)
	if err != nil {
		return joined, err
	}
	var right item
	if v := text.Rarg.GetRangeVar(); b.AsOf[v] != nil && (j.Kind == plan.InnerJoin || j.Kind == plan.LeftJoin) {
		right, j.AsOf, err = b.tableAsOf(v, left, s.outer)
	} else {
		right, err = b.item(text.Rarg, s.after(left.names))
	}
	if err != nil {
		return joined, err
	}
	if (j.Kind == plan.RightJoin || j.Kind == plan.FullJoin) && left.rel.Has.Meets(right.rel.Outer) {
		return joined, syntax.Errorf(position(text.Rarg), "the combining JOIN type must be INNER or LEFT for a LATERAL reference")
	}
	if joined.names, err = left.beside(right.names); err != nil {
		return joined, err
	}

	k := b.newBlock(s.outer)
	if k.scope.names = joined.names; text.Quals != nil {
		j.On, err = k.condition(text.Quals, clause{name: "JOIN/ON"})
	} else if text.IsNatural || text.UsingClause != nil {
		j.On, err = joined.using(text, left.columns, right.columns)
	}
	if err != nil {
		return joined, placed(text.Rarg, err)
	}
	if j.Kind == plan.RightJoin {
		j.Kind, left, right = plan.LeftJoin, right, left
	}
	if joined.rel, err = k.joinOn(j, left.rel, right.rel); err != nil {
		return joined, placed(text.Quals, err)
	}
	return joined.aliased(text.Alias, text)
}

// joinOn returns the join, with each subquery of its condition where it can see the columns that it reads.
func (k *block) joinOn(j algebra.Join, left, right *rel) (*rel, error) {
	later, now := algebra.Split(j.On.Conjuncts(), k.hasSubquery)
	on := j.On
	switch {
	case later == nil:
	case j.Kind == plan.InnerJoin:
		j.On = scalar.And(now...)
		return k.attach(algebra.New(j, left, right), later...).Where(later...), nil
	case !k.reads(later...).Meets(right.Has):
		left = k.attach(left, later...)
	case j.AsOf == nil && (j.Kind == plan.LeftJoin || !k.reads(later...).Meets(left.Has)):
		if right = k.attach(right, later...); j.Kind == plan.LeftJoin {
			right, on = right.Where(j.On), scalar.True
		}
	default:
		return nil, unsupported(-1, "a subquery that reads both sides in the condition of this join")
	}
	j.On = on
	return algebra.New(j, left, right), nil
}

// using merges the columns that USING or NATURAL names, and returns the condition.
func (it *item) using(text *ast.JoinExpr, left, right []Output) (*expr, error) {
	common := words(text.UsingClause)
	if text.IsNatural {
		common, _ = algebra.Split(columnNames(left), func(name string) bool { return matching(right, name) != nil })
	}
	var merged []Output
	var on []*expr
	for i, name := range common {
		if !text.IsNatural && slices.Index(common, name) < i {
			return nil, syntax.Errorf(-1, "column name %q appears more than once in USING clause", name)
		}
		l, err := takeColumn(&left, name, "left")
		if err != nil {
			return nil, err
		}
		r, err := takeColumn(&right, name, "right")
		if err != nil {
			return nil, err
		}
		both, err := unify("JOIN/USING", l.Expr, r.Expr)
		if err != nil {
			return nil, err
		}
		equal, err := scalar.Call("=", l.Expr, r.Expr)
		if err != nil {
			return nil, err
		}
		switch {
		case text.Jointype == ast.JoinType_JOIN_FULL:
			l.Expr = scalar.Coalesce(both...)
		case text.Jointype == ast.JoinType_JOIN_RIGHT, text.Jointype == ast.JoinType_JOIN_INNER && both[0] != l.Expr && both[1] == r.Expr:
			l.Expr = both[1]
		default:
			l.Expr = both[0]
		}
		merged, on = append(merged, l), append(on, equal)
	}
	it.columns = slices.Concat(merged, left, right)
	if alias := text.JoinUsingAlias; alias != nil {
		with, err := it.beside(names{tables: []table{{name: alias.Aliasname, pos: -1, columns: merged}}})
		it.names = with
		return scalar.And(on...), err
	}
	return scalar.And(on...), nil
}

// takeColumn removes the one column of that name from a side's.
func takeColumn(columns *[]Output, name, side string) (Output, error) {
	switch found := matching(*columns, name); len(found) {
	case 0:
		return Output{}, syntax.Errorf(-1, "column %q specified in USING clause does not exist in %s table%s", name, side, suggest.Hint(name, columnNames(*columns)))
	case 1:
		_, *columns = algebra.Split(*columns, func(c Output) bool { return c == found[0] })
		return found[0], nil
	}
	return Output{}, syntax.Errorf(-1, "common column name %q appears more than once in %s table", name, side)
}

// unify brings expressions to their common type.
func unify(construct string, exprs ...*expr) ([]*expr, error) {
	t, err := scalar.CommonType(construct, algebra.Map(exprs, func(e *expr) scalar.Type { return e.Type })...)
	if err != nil {
		return nil, err
	}
	return mapOrFail(exprs, func(e *expr) (*expr, error) { return scalar.Coerce(e, t) })
}
