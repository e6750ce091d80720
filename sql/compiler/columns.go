package compiler

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/sql/internal/query"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// added starts the fields under which a row is given the columns that its record's value does not have.
const added = "$"

// readColumns reports whether they have no mistake.
func (s *source) readColumns() bool {
	before := len(s.mistakes)
	if s.Star {
		s.readSchema()
	}
	for _, c := range s.Columns {
		column := query.Column{Name: c.Name.Text, NotNull: c.NotNull}
		column.Place = scalar.Place{Variable: expression.Value, Field: c.Name.Written, AnyCase: true}
		if c.Type != nil {
			var err error
			column.Type, err = scalar.TypeOf(c.Type)
			s.failed(c.Name.Pos, err)
		}
		s.addColumn(c.Name, column)
	}
	s.checkTextValue()
	for _, include := range s.Includes {
		s.addColumn(include.As, s.included(include))
	}
	if len(s.mistakes) == before {
		s.findKey()
		s.completeRows()
	}
	s.scan.Values = textColumns(s.relation.Columns)
	for _, c := range s.relation.Columns {
		if isFromData(c) {
			s.scan.Declared = append(s.scan.Declared, c.Place.Field)
		}
	}
	return len(s.mistakes) == before
}

func (s *source) addColumn(at syntax.Name, c query.Column) {
	if indexOf(s.relation.Columns, c.Name) >= 0 {
		s.mistake(at.Pos, "the column %q is declared twice", c.Name)
	}
	s.relation.Columns = append(s.relation.Columns, c)
	// Of two columns whose names differ only in case, neither may stand in for the other.
	for i, other := range s.relation.Columns {
		if last := len(s.relation.Columns) - 1; i < last && strings.EqualFold(other.Place.Field, c.Place.Field) {
			s.relation.Columns[i].Place.AnyCase, s.relation.Columns[last].Place.AnyCase = false, false
		}
	}
}

func (s *source) readSchema() {
	fields := s.scan.Encoding.ValueSchema.Columns()
	switch {
	case s.scan.Envelope != nil:
		s.mistake(s.Name.Pos, "list the columns of %s: its schema is that of a change event, and not of a row", s.Name.Text)
	case s.scan.Encoding.Value == "string":
		s.relation.Columns = []query.Column{{Name: "value", Type: scalar.Text}}
	case len(fields) == 0 && !slices.ContainsFunc(s.EncodeWith, func(o syntax.Option) bool { return o.Name.Text == "schema.location" }):
		s.mistake(s.Name.Pos, "%s has no columns: list them, as in (id bigint, name text), or name a schema, as in "+
			"FORMAT PLAIN ENCODE AVRO (schema.location = 'FILE')", s.Name.Text)
	case len(fields) == 0 && s.scan.Encoding.ValueSchema != nil:
		s.mistake(s.Name.Pos, "the schema of %s is not that of a record with fields", s.Name.Text)
	default:
		for _, f := range fields {
			t, err := scalar.TypeOf(&ast.TypeName{Names: []*ast.Node{{Node: &ast.Node_String_{String_: &ast.String{Sval: f.Type}}}}})
			s.failed(s.Name.Pos, err)
			s.relation.Columns = append(s.relation.Columns, fieldColumn(f.Name, t))
		}
	}
}

// fieldColumn returns a column that is named by the data.
func fieldColumn(name string, t scalar.Type) query.Column {
	return query.Column{Name: name, Type: t, Inferred: true, Place: scalar.Place{Variable: expression.Value, Field: name}}
}

// checkTextValue places the one column of ENCODE TEXT, which is all of the value.
func (s *source) checkTextValue() {
	if s.scan.Encoding.Value != "string" || len(s.relation.Columns) == 0 {
		return
	}
	s.relation.Columns[0].Place = scalar.Place{Variable: expression.Value}
	for i, c := range s.Columns {
		if (c.Generated == nil) != (i == 0 && !s.Star) {
			s.mistake(c.Name.Pos, "with ENCODE TEXT the first column is the record's value, and any others are generated from it")
		}
	}
}

func (s *source) included(include syntax.Include) query.Column {
	c := query.Column{Name: include.As.Text, Type: scalar.Text}
	switch s.word("INCLUDE", include.What, "key", "timestamp", "header") {
	case "key":
		if c.Place.Variable = expression.Key; s.scan.Encoding.Key == "long" {
			c.Type = scalar.Bigint
		} else if s.scan.Encoding.Key != "string" {
			c.Type = scalar.JSONB
		}
		if s.scan.Envelope != nil {
			s.mistake(include.What.Pos, "the key of a change event is made of the row's own columns, so it needs no INCLUDE")
		}
	case "timestamp":
		c.Place.Variable, c.Type, s.timestamp = expression.Time, scalar.Timestamptz, c.Name
	default:
		if c.Place = (scalar.Place{Variable: expression.Headers, Field: include.Header}); include.Header == "" {
			s.mistake(include.What.Pos, "say which header, as in INCLUDE HEADER 'trace-id' AS trace")
		}
	}
	return c
}

// textColumns returns the type by which a file's columns stay text, whatever they look like, if they are declared so.
func textColumns(columns []query.Column) jsontype.Type {
	var fields []jsontype.Field
	for _, c := range columns {
		if c.Type.IsText() && isFromData(c) {
			fields = append(fields, jsontype.Field{Name: c.Place.Field, Type: jsontype.Of(jsontype.Text)})
		}
	}
	return jsontype.ObjectOf(jsontype.Open, fields...)
}

func isFromData(c query.Column) bool { return c.Place.Field != "" && c.Place.Field != added+c.Name }
