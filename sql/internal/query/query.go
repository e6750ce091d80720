// Package query compiles one SELECT into nodes of a plan.
package query

import (
	"time"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/userfunc"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// Catalog is what the queries of one job can name.
type Catalog struct {
	Plan *plan.Plan
	// Relations are the sources, tables and views so far.
	Relations []*Relation
	// Funcs are the user's own.
	Funcs []*userfunc.Func
}

// Relation is a source, a table or a view.
type Relation struct {
	Name    string
	Columns []Column
	// Key has the indexes of columns in which no two rows are equal, if Keyed is set. With none there is at most one row.
	Key   []int
	Keyed bool
	// Time is set if a column has the time of the node's records.
	Time *EventTime
	// Node gives the rows, in any shape. A table that is joined FOR SYSTEM_TIME AS OF must have as its keys
	// what KeyOf gives for the columns of Key.
	Node *plan.Node
}

// Column is a column of a Relation.
type Column struct {
	Name string
	Type scalar.Type
	// Place is where a row of the node has it.
	Place scalar.Place
	// Inferred says that its name is from a file, so that a name without quotes finds it in any case.
	Inferred bool
	// NotNull is certain, and not merely stated.
	NotNull bool
}

// EventTime says which column is a relation's time.
type EventTime struct {
	Column int
	// Delay is that of the WATERMARK: how far behind a row may be before it is late.
	Delay time.Duration
}

// Query is a SELECT with the words for streaming that were lifted from it.
type Query struct {
	// Name is the view's, after which its state is named. Where is its place, as "path:line".
	Name, Where string
	Select      *ast.SelectStmt
	// ColumnNames, if any, rename the first columns.
	ColumnNames []string
	// EmitOnClose is for EMIT ON WINDOW CLOSE.
	EmitOnClose bool
	// AsOf has the time of each table that is followed by FOR SYSTEM_TIME AS OF.
	AsOf map[*ast.RangeVar]*ast.Node
}

// Result is a query's rows. Its Node gives a stream, a table or changes. Each row is an object that has the
// Columns under the fields of their places, in scalar's stored form. Two columns may have one name, but not one field.
type Result struct {
	Relation
	// Order is that of the outermost ORDER BY. Any LIMIT has been applied.
	Order []Order
	// Hidden are further columns that only Order needs.
	Hidden []Column
	// Reads has, for each relation that the query names, the columns that it uses.
	Reads map[*Relation][]int
}

// Order is one part of an ORDER BY. Column counts a Result's Columns, and then its Hidden ones.
type Order struct {
	Column                 int
	Descending, NullsFirst bool
}

// Compile adds a query's nodes to the plan. The caller adds any plan.View, and the result to the Relations.
// An error is the user's mistake, and has a position.
func (c *Catalog) Compile(q Query) (*Result, error) { panic("the body follows") }

// Expr returns p as an expression of the plan, given what it was compiled from.
func Expr(p *scalar.Program, at scalar.Layout, parts ...*scalar.Expr) plan.Expr { panic("the body follows") }

// KeyOf returns the key of a row that has these parts: the key form of the only one, or else an array of them.
func KeyOf(at scalar.Layout, parts ...*scalar.Expr) plan.Expr { panic("the body follows") }

var _ = expression.Value
