package compiler

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// completeRows has the source work out its generated and included columns, and check NOT NULL, as it reads each record.
// So a record that fails changes no table, and the steps that follow find every column in the value.
func (s *source) completeRows() {
	columns, at := s.relation.Columns, layoutOf(s.relation.Columns)
	values := make([]*scalar.Expr, len(columns)) // nil for a generated one that is yet to come
	for i := range columns {
		values[i] = reference(columns, i)
	}
	for _, c := range s.Columns {
		if c.Generated != nil {
			values[indexOf(columns, c.Name.Text)] = nil
		}
	}
	for _, c := range s.Columns {
		if i := indexOf(columns, c.Name.Text); c.Generated != nil {
			values[i] = s.generate(c, columns[i].Type, values)
			columns[i].Type = values[i].Type
		}
	}
	var names []string
	var fields, checks []*scalar.Expr
	for i, c := range columns {
		if c.NotNull {
			checks = append(checks, scalar.IsNull(values[i]), scalar.Fail(scalar.Boolean, fmt.Sprintf("the column %q cannot be null", c.Name)))
		}
		if values[i].Kind != scalar.IsColumn || int(values[i].Column) != i || c.Place.Variable != expression.Value {
			names, fields = append(names, added+c.Name), append(fields, values[i])
			columns[i].Place = scalar.Place{Variable: expression.Value, Field: added + c.Name, AnyCase: !s.Star} // as the others, so one pass finds them all
		}
	}
	if len(fields) == 0 && len(checks) == 0 {
		return
	}
	row := completion{Expr: query.Object(at, scalar.Stored, names, fields)}
	if len(fields) == 1 && names[0] == added+s.timestamp && columns[0].Place.Field != "" {
		row.wanted = new(bool)
		columns[indexOf(columns, s.timestamp)].Place.Wanted = row.wanted
	}
	if len(checks) > 0 {
		row.check = scalar.Compile(at, scalar.Stored, scalar.Case(append(checks, scalar.True)...))
	}
	if s.scan.Row = row; len(fields) > 0 && columns[0].Place.Field == "" {
		columns[0].Place.Field = "value" // where jsonval's With puts what is no object
	}
}

// generate binds a generated column, whose type t is Unknown if none is declared. After a mistake it gives null.
func (s *source) generate(c syntax.Column, t scalar.Type, values []*scalar.Expr) *scalar.Expr {
	e, err := s.binder(values).Bind(c.Generated)
	if err == nil && t == scalar.Unknown {
		t, err = scalar.CommonType("AS", e.Type)
	}
	if err == nil {
		e, err = scalar.Cast(e, t)
	}
	if s.failed(c.Name.Pos, err) {
		return scalar.Null(t)
	}
	const mostParts = 10_000 // or each column could double the one before it
	parts := 0
	for range e.Walk() {
		if parts++; parts > mostParts {
			s.mistake(c.Name.Pos, "with the columns that it names written out, %s has more than %d parts, which is the limit", c.Name.Text, mostParts)
			return scalar.Null(t)
		}
	}
	return e
}

// binder binds expressions in which the source's columns stand for those values.
func (s *source) binder(values []*scalar.Expr) *scalar.Binder {
	return &scalar.Binder{Funcs: s.catalog.Funcs, Resolve: func(n *ast.Node) (*scalar.Expr, error) {
		ref := n.GetColumnRef()
		if ref == nil {
			return nil, nil //nolint:nilnil // which leaves the node to the Binder
		}
		name := ref.Fields[0].GetString_().GetSval()
		i, err := findColumn(s.relation.Columns, name)
		switch {
		case len(ref.Fields) > 1:
			return nil, syntax.Errorf(ref.Location, "name a column on its own here, and read the fields of jsonb with -> and ->>")
		case err != nil:
			return nil, syntax.Place(ref.Location, err)
		case values[i] == nil:
			return nil, syntax.Errorf(ref.Location, "%q is generated further on: a generated column can name only those before it", name)
		}
		return values[i], nil
	}}
}

// completion is a source's Row: the value with some more fields.
type completion struct {
	plan.Expr                 // gives an object of those
	check     *scalar.Program // may be nil
	// wanted is set if the only one is the record's timestamp. Windows go by that without reading it, and then it is left out.
	wanted *bool
}

func (c completion) Eval(s expression.Scope) (jsonval.Value, error) {
	if c.Reads(expression.Key) && !utf8.ValidString(s.Key) {
		return "", errors.New("the key is not text in UTF-8: say what it is with KEY ENCODE")
	}
	if c.check != nil {
		if _, err := c.check.Test(s); err != nil {
			return "", err
		}
	}
	if c.addsNothingTo(s.Value) {
		return s.Value, nil
	}
	fields, err := c.Expr.Eval(s)
	if err != nil || fields == "{}" {
		return s.Value, err
	}
	return s.Value.WithAll(fields), nil
}

func (c completion) addsNothingTo(value jsonval.Value) bool {
	return c.wanted != nil && !*c.wanted && value.Kind() == jsonval.KindObject
}

// Passes spares the plan a call of Eval.
func (c completion) Passes(value jsonval.Value) bool { return c.check == nil && c.addsNothingTo(value) }

func (c completion) Trace(in plan.Variables) expression.Term {
	return expression.Term{Text: in[expression.Value].Text + " with " + c.Expr.Trace(in).Text}
}
