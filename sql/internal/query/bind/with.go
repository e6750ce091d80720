package bind

import (
	"fmt"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// namedQuery is one part of a WITH.
type namedQuery struct {
	text  *ast.CommonTableExpr
	outer *scope
	bound *Query
	// shared is nil if it reads outer columns. Then it is bound anew for each reader.
	shared *algebra.Shared
}

// with returns the scope in which a WITH's names are known. MATERIALIZED and its opposite change no result.
func (b *Binder) with(clause *ast.WithClause, outer *scope) (*scope, error) {
	if clause.GetRecursive() {
		return nil, unsupported(clause.Location, "WITH RECURSIVE")
	}
	seen := map[string]bool{}
	for _, n := range clause.GetCtes() {
		text := n.GetCommonTableExpr()
		switch {
		case seen[text.Ctename]:
			return nil, syntax.Errorf(text.Location, "WITH query name %q specified more than once", text.Ctename)
		case text.Ctequery.GetSelectStmt() == nil:
			return nil, unsupported(text.Location, "a WITH that changes data")
		case text.SearchClause != nil || text.CycleClause != nil:
			return nil, unsupported(text.Location, "SEARCH or CYCLE")
		}
		named := &namedQuery{text: text, outer: outer}
		var err error
		if named.bound, err = b.bindNamed(named); err != nil {
			return nil, err
		}
		if len(named.bound.Rel.Outer) == 0 {
			named.shared = &algebra.Shared{Name: text.Ctename, Rel: named.bound.Rel}
		}
		outer, seen[text.Ctename] = &scope{outer: outer, with: named}, true
	}
	return outer, nil
}

func (b *Binder) bindNamed(n *namedQuery) (*Query, error) {
	q, err := b.query(n.text.Ctequery.GetSelectStmt(), n.outer)
	if err == nil {
		q.Outputs, err = Renamed(q.Outputs, words(n.text.Aliascolnames), n.text.Location, fmt.Sprintf("WITH query %q", n.text.Ctename))
	}
	return q, err
}

// readNamed returns the query with columns of its own.
func (b *Binder) readNamed(n *namedQuery) (*Query, error) {
	if n.shared == nil {
		return b.bindNamed(n)
	}
	read, own := n.shared.Read(b.IDs), algebra.Substitution{}
	for i, c := range n.shared.Rel.Columns {
		own[c.Column] = read.Columns[i]
	}
	return &Query{Rel: read, Order: n.bound.Order.Rewrite(own.Apply), Outputs: algebra.Map(n.bound.Outputs, func(o Output) Output {
		o.Expr = own.Apply(o.Expr)
		return o
	})}, nil
}
