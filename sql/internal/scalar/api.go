package scalar

import (
	"errors"
	"iter"
	"time"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/userfunc"
)

const soon = "the body follows"

// ErrUnsupported is in the error for what PostgreSQL can do and this package cannot, such as a date before the year 1.
var ErrUnsupported = errors.New("not supported")

// ColumnID tells a column from all others in a query.
type ColumnID int

// Kind says what an Expr is.
type Kind int

// The kinds.
const (
	IsConstant Kind = iota
	IsColumn
	IsCall
)

// Expr is a typed expression. It is never changed, so trees can share their parts.
type Expr struct {
	Kind Kind
	Type Type
	// Name is what String calls a column, or a call's function: "lower", "+", "=", "and", "or", "not", "is null",
	// "is not distinct from", "case", "coalesce", "cast".
	Name   string
	Column ColumnID
	Value  Value
	Args   []*Expr
}

// True and False are the boolean constants.
var True, False = Constant(Boolean, Bool(true)), Constant(Boolean, Bool(false))

// Column returns a reference to a column. The name is only for String.
func Column(id ColumnID, name string, t Type) *Expr {
	return &Expr{Kind: IsColumn, Type: t, Name: name, Column: id}
}

// Constant returns v as an expression.
func Constant(t Type, v Value) *Expr { return &Expr{Type: t, Value: v} }

// Null returns the null of a type.
func Null(t Type) *Expr { return Constant(t, Value{}) }

// And joins conditions. It leaves out nil and True, and gives True for none.
func And(conditions ...*Expr) *Expr { panic(soon) }

// Or joins conditions, and gives False for none.
func Or(conditions ...*Expr) *Expr { panic(soon) }

// Not negates a condition.
func Not(e *Expr) *Expr { panic(soon) }

// IsNull returns e IS NULL.
func IsNull(e *Expr) *Expr { panic(soon) }

// IsTrue returns e IS TRUE.
func IsTrue(e *Expr) *Expr { panic(soon) }

// Case takes conditions and results in turn, and then the result if none holds. The results have one type.
func Case(args ...*Expr) *Expr { panic(soon) }

// Coalesce takes expressions of one type.
func Coalesce(args ...*Expr) *Expr { panic(soon) }

// Fail returns an expression that fails with that message whenever it is run, for use in a Case.
func Fail(t Type, message string) *Expr { panic(soon) }

// Call finds a function or an operator by name, as for Expr.Name, and casts the arguments to fit it.
func Call(name string, args ...*Expr) (*Expr, error) { panic(soon) }

// Cast returns CAST(e AS to).
func Cast(e *Expr, to Type) (*Expr, error) { panic(soon) }

// Coerce casts e only if PostgreSQL does so without being asked, as from integer to numeric.
func Coerce(e *Expr, to Type) (*Expr, error) { panic(soon) }

// CommonType returns the type to which a construct such as "UNION" brings several. It is text if all are Unknown.
func CommonType(construct string, types ...Type) (Type, error) { panic(soon) }

// Walk yields e and then all that is within it.
func (e *Expr) Walk() iter.Seq[*Expr] { panic(soon) }

// Columns returns the columns that e reads, in ascending order.
func (e *Expr) Columns() []ColumnID { panic(soon) }

// Replace offers e to with, and if that returns nil, its arguments likewise. A replacement has the type of what it replaces.
func (e *Expr) Replace(with func(*Expr) *Expr) *Expr { panic(soon) }

// Substitute replaces the columns that the map has.
func (e *Expr) Substitute(columns map[ColumnID]*Expr) *Expr { panic(soon) }

// Equal says whether two expressions are written alike.
func (e *Expr) Equal(other *Expr) bool { panic(soon) }

// Conjuncts returns the conditions that And would join to e. Nil and True have none.
func (e *Expr) Conjuncts() []*Expr { panic(soon) }

// Disjuncts returns the conditions that Or would join to e.
func (e *Expr) Disjuncts() []*Expr { panic(soon) }

// Equality recognises a = b and, with nullsMatch, a IS NOT DISTINCT FROM b. Equal values of the two have one key form.
func (e *Expr) Equality() (a, b *Expr, nullsMatch, ok bool) { panic(soon) }

// Comparison recognises a op b for =, <>, <, <=, > and >=. BETWEEN has been bound as two of them.
func (e *Expr) Comparison() (a *Expr, op string, b *Expr, ok bool) { panic(soon) }

// Shifted takes off e the constant intervals without months that are added to or taken from a timestamp, and casts
// between the two kinds of timestamp. Any other e is its own base.
func (e *Expr) Shifted() (base *Expr, by time.Duration) { panic(soon) }

// CanFail says whether e may give an error on some values of its columns.
func (e *Expr) CanFail() bool { panic(soon) }

// IsStrict says that e is null whenever all the columns for which null holds are.
func (e *Expr) IsStrict(null func(ColumnID) bool) bool { panic(soon) }

// RejectsNulls says that a condition is not true whenever all the columns for which null holds are null.
func (e *Expr) RejectsNulls(null func(ColumnID) bool) bool { panic(soon) }

// Fold works out the parts of e that read no column. One that fails is left to fail if it is run.
func (e *Expr) Fold() *Expr { panic(soon) }

// Evaluate returns the value of an expression that reads no column.
func (e *Expr) Evaluate() (Value, error) { panic(soon) }

// String returns e as SQL, the same however it was written.
func (e *Expr) String() string { panic(soon) }

// Binder turns the parser's expressions into Exprs. Its errors have positions.
type Binder struct {
	// Funcs are the user's own.
	Funcs []*userfunc.Func
	// Resolve is offered every node first, and returns nil for one that it leaves to the Binder. It takes
	// column references, subqueries, aggregates and window calls, and may call Bind for their parts.
	Resolve func(*ast.Node) (*Expr, error)
}

// Bind returns a folded expression. A bare literal or null has the type Unknown, which Coerce settles.
func (b *Binder) Bind(n *ast.Node) (*Expr, error) { panic(soon) }

// BindAs binds the argument of a clause, such as "WHERE", that takes one type.
func (b *Binder) BindAs(n *ast.Node, t Type, clause string) (*Expr, error) { panic(soon) }

// ColumnName returns the name that PostgreSQL gives to a result without AS.
func ColumnName(n *ast.Node) string { panic(soon) }

// TypeOf returns the type that a name stands for.
func TypeOf(name *ast.TypeName) (Type, error) { panic(soon) }

// Functions returns the names of the built-in functions and operators, by subject.
func Functions() map[string][]string { panic(soon) }

// Form is a way to write values as JSON. Null is null in each.
type Form int

// The forms. Read takes all of them.
const (
	// Stored loses nothing. It differs from Output only for jsonb, whose own null it tells from SQL's, and for -0.
	Stored Form = iota
	// Key gives equal values equal bytes, and is as jsonval's Canonical spells it.
	Key
	// Output is what to_jsonb gives, without spaces.
	Output
)

// Append adds v, a value of type t, to dst.
func (f Form) Append(dst []byte, t Type, v Value) []byte { panic(soon) }

// Read returns the value of type t that JSON stands for: in a Form, or as sources commonly spell it.
func (t Type) Read(json jsonval.Value) (Value, error) { panic(soon) }

// Parse reads a value as it is written between quotes in SQL.
func (t Type) Parse(text string) (Value, error) { panic(soon) }

// Format returns a value that is not null as psql shows it.
func (t Type) Format(v Value) string { panic(soon) }

// Compare orders two values that are not null.
func (t Type) Compare(a, b Value) int { panic(soon) }

// Place is where a column is found at run time.
type Place struct {
	Variable expression.Variable
	// Field is empty if the column is all of the variable, such as a record's time.
	Field string
	// AnyCase lets a field whose name differs only in case stand in for a missing one.
	AnyCase bool
}

// Layout has the place of every column that an expression reads.
type Layout map[ColumnID]Place

// Program runs expressions on rows. It is safe for concurrent use, and is a plan.Expr but for Trace.
type Program struct{}

// Compile returns a program that gives e in a form. If e is a condition, it can also Test it.
func Compile(at Layout, form Form, e *Expr) *Program { panic(soon) }

// CompileObject returns a program that gives an object with those fields.
func CompileObject(at Layout, form Form, names []string, fields []*Expr) *Program { panic(soon) }

// CompileArray returns a program that gives an array, such as a key of several columns.
func CompileArray(at Layout, form Form, elements []*Expr) *Program { panic(soon) }

// SortKey is one part of an ORDER BY.
type SortKey struct {
	Expr                   *Expr
	Descending, NullsFirst bool
}

// CompileOrder returns a program that gives the order form: JSON text whose bytes ascend in the order of the keys,
// and are equal for peers.
func CompileOrder(at Layout, keys []SortKey) *Program { panic(soon) }

// Eval returns the result for a row.
func (p *Program) Eval(s *expression.Scope) (jsonval.Value, error) { panic(soon) }

// Test runs a condition. Null is not true.
func (p *Program) Test(s *expression.Scope) (bool, error) { panic(soon) }

// Reads says whether a column is in that variable.
func (p *Program) Reads(v expression.Variable) bool { panic(soon) }

// Compound says that it always gives an object or an array.
func (p *Program) Compound() bool { panic(soon) }

// String returns its expressions as SQL.
func (p *Program) String() string { panic(soon) }
