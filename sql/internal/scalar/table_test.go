package scalar

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/userfunc"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t testing.TB, query string) *ast.SelectStmt {
	t.Helper()
	q, err := syntax.ParseQuery(query)
	check(t, err)
	return q.Select
}

// table stands in for the query binder. Each column's id is its index.
type table []*Expr

// newTable takes definitions such as "price numeric(8,2)".
func newTable(t testing.TB, definitions ...string) (columns table) {
	for i, definition := range definitions {
		name, typeName, _ := strings.Cut(definition, " ")
		columns = append(columns, Column(ColumnID(i), name, table{}.mustBind(t, "NULL::"+typeName).Type))
	}
	return columns
}

func (columns table) bind(text string, funcs ...*userfunc.Func) (*Expr, error) {
	q, err := syntax.ParseQuery("SELECT " + text)
	if err != nil {
		return nil, err
	}
	b := Binder{Funcs: funcs, Resolve: func(n *ast.Node) (*Expr, error) {
		if i := slices.IndexFunc(columns, func(c *Expr) bool { return c.Name == nameOf(n.GetColumnRef().GetFields()) }); i >= 0 {
			return columns[i], nil
		}
		return nil, nil
	}}
	return b.Bind(q.Select.TargetList[0].GetResTarget().Val)
}

func (columns table) mustBind(t testing.TB, text string) *Expr {
	t.Helper()
	e, err := columns.bind(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return e
}

func (columns table) layout() Layout {
	at := Layout{}
	for _, c := range columns {
		at[c.Column] = Place{Variable: expression.Value, Field: c.Name}
	}
	return at
}

// used shows the columns of a row that text names.
func (columns table) used(text string, row jsonval.Value) (shown []string) {
	for _, c := range columns {
		if strings.Contains(text, c.Name) {
			shown = append(shown, fmt.Sprintf("%s %s = %s;", c.Name, c.Type, row.Field(c.Name)))
		}
	}
	return shown
}
