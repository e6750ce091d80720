// Package bind turns the parser's tree of a SELECT into relational algebra. It resolves names and types as PostgreSQL
// does, and words its errors alike. What it does not handle, it refuses.
package bind

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/internal/lang/userfunc"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// The limits on one query.
const (
	// MaxParts counts its SELECTs and the items of their FROMs. A WITH that reads an outer column counts each time that it is read.
	MaxParts = 1000
	// MaxColumns is for each SELECT, and is PostgreSQL's.
	MaxColumns = 1664
)

type (
	rel  = algebra.Rel
	expr = scalar.Expr
)

// Binder binds one query.
type Binder struct {
	IDs       *algebra.IDs
	Relations []*algebra.Relation
	Funcs     []*userfunc.Func
	// AsOf has the time of each table that is followed by FOR SYSTEM_TIME AS OF.
	AsOf map[*ast.RangeVar]*ast.Node

	parts int
}

// Query is a bound SELECT.
type Query struct {
	Rel *rel
	// Outputs and the expressions of Order are columns of Rel.
	Outputs []Output
	Order   algebra.Order
}

// Output is a column as a query can name it.
type Output struct {
	Name string
	Expr *expr
	// Inferred says that the name is from a file, and is found in any case.
	Inferred bool
	// literal is set on a quoted literal or a null that was taken as text, but that a set operation may take otherwise.
	literal *expr
}

// Bind binds a whole query.
func (b *Binder) Bind(s *ast.SelectStmt) (*Query, error) { return b.query(s, nil) }

func (b *Binder) query(s *ast.SelectStmt, outer *scope) (q *Query, err error) {
	switch {
	case s.IntoClause != nil:
		return nil, unsupported(s.IntoClause.GetRel().GetLocation(), "SELECT INTO").WithHint("use CREATE MATERIALIZED VIEW")
	case len(s.LockingClause) > 0:
		return nil, unsupported(position(s), "FOR UPDATE or FOR SHARE")
	}
	if err := b.count(s); err != nil {
		return nil, err
	}
	if outer, err = b.with(s.WithClause, outer); err != nil {
		return nil, err
	}
	switch {
	case s.Larg != nil:
		q, err = b.setOperation(s, outer)
	case len(s.ValuesLists) > 0:
		q, err = b.values(s, outer)
	default:
		q, err = b.simpleSelect(s, outer)
	}
	if err != nil {
		return nil, err
	}
	return q, b.limit(q, s, outer)
}

func (b *Binder) count(part node) error {
	if b.parts++; b.parts > MaxParts {
		return syntax.Errorf(position(part), "the query has more than %d subqueries and tables, which is the limit", MaxParts).
			WithHint("split it into several views")
	}
	return nil
}

// limit applies LIMIT, OFFSET and FETCH.
func (b *Binder) limit(q *Query, s *ast.SelectStmt, outer *scope) (err error) {
	top := algebra.Top{Order: q.Order}
	if top.Limit, err = b.rowCount(s.LimitCount, "LIMIT", plan.NoLimit, outer); err != nil {
		return err
	}
	if top.Offset, err = b.rowCount(s.LimitOffset, "OFFSET", 0, outer); err != nil {
		return err
	}
	if s.LimitOption == ast.LimitOption_LIMIT_OPTION_WITH_TIES {
		if top.Numbering = plan.Rank; top.Offset > 0 {
			return unsupported(position(s.LimitOffset), "OFFSET together with WITH TIES")
		}
	}
	const beyondAnyTable = 1 << 60 // and two of them can be added
	switch top.Limit, top.Offset = min(top.Limit, beyondAnyTable), min(top.Offset, beyondAnyTable); {
	case top.Limit == 0:
		q.Rel = q.Rel.Where(scalar.False)
	case top.Limit != plan.NoLimit || top.Offset > 0:
		q.Rel = algebra.New(top, q.Rel)
	}
	return nil
}

func (b *Binder) rowCount(n *ast.Node, clause string, ifNull int64, outer *scope) (int64, error) {
	if n == nil {
		return ifNull, nil
	}
	v, err := b.newBlock(outer).constant(n, scalar.Bigint, clause)
	switch {
	case err != nil || v.IsNull():
		return ifNull, err
	case v.Int() < 0:
		return 0, syntax.Errorf(position(n), "%s must not be negative", clause)
	}
	return v.Int(), nil
}

func exprsOf(outputs []Output) []*expr {
	return algebra.Map(outputs, func(o Output) *expr { return o.Expr })
}

// Renamed returns outputs whose first ones have other names. what is the kind of thing that has them, with its name.
func Renamed(outputs []Output, names []string, pos int32, what string) ([]Output, error) {
	if len(names) > len(outputs) {
		return nil, syntax.Errorf(pos, "%s has %d columns available but %d columns specified", what, len(outputs), len(names))
	}
	outputs = slices.Clone(outputs)
	for i, name := range names {
		outputs[i].Name, outputs[i].Inferred = name, false
	}
	return outputs, nil
}
