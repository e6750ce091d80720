package compiler

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/internal/schemaregistry"
	"github.com/levada-streams/levada/sql/internal/query"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// findKey notes the columns of the PRIMARY KEY, which cannot be null.
func (s *source) findKey() {
	r := s.relation
	for _, name := range s.PrimaryKey {
		switch i, err := findColumn(r.Columns, name.Text); {
		case s.failed(name.Pos, err):
		case slices.Contains(r.Key, i):
			s.mistake(name.Pos, "the PRIMARY KEY names %q twice", name.Text)
		default:
			r.Key, r.Keyed, r.Columns[i].NotNull = append(r.Key, i), true, true
		}
	}
}

// readKey has the source keep each row under its PRIMARY KEY. The option deletes may be nil.
func (s *source) readKey(deletes *syntax.Option) {
	r := s.relation
	if deletes != nil && (!r.Keyed || s.scan.Envelope != nil) {
		s.mistake(deletes.Name.Pos, "deletes is only for a table that has a PRIMARY KEY and does not read change events")
	}
	if !r.Keyed {
		return
	}
	r.ByKey = true
	key := deletedKey{refuses: deletes != nil && !s.flag(deletes)}
	var parts []*scalar.Expr
	for _, i := range r.Key {
		c := r.Columns[i]
		part := reference(r.Columns, i)
		if s.scan.Envelope != nil { // a deletion has no row whose NOT NULL could be checked
			part = scalar.Coalesce(part, scalar.Fail(c.Type, fmt.Sprintf("the change event does not have the column %q", c.Name)))
		}
		key.columns, parts = append(key.columns, c), append(parts, part)
	}
	key.Expr = query.KeyOf(layoutOf(r.Columns), parts...)
	key.included = slices.ContainsFunc(s.Includes, func(i syntax.Include) bool { return i.What.Text == "key" && i.As.Text == key.columns[0].Name })
	if s.scan.Key, s.scan.Keyed = key.Expr, true; s.scan.Envelope == nil {
		s.scan.Deleted = key
		return
	}
	for n, c := range key.columns {
		if !isFromData(c) {
			s.mistake(s.PrimaryKey[n].Pos, "the PRIMARY KEY of change events must be that of the database's table, and %q is generated", c.Name)
		}
		s.scan.Envelope.KeyPaths = append(s.scan.Envelope.KeyPaths, expression.Path{Root: expression.Value, Fields: []expression.PathField{{Name: c.Place.Field}}})
	}
}

// deletedKey gives the key of the row that a tombstone deletes, from the record's own key.
type deletedKey struct {
	plan.Expr // the key of a row
	columns   []query.Column
	included  bool // the only one is that of INCLUDE KEY
	refuses   bool // the table is said to have no tombstones
}

func (k deletedKey) Reads(v expression.Variable) bool { return v == expression.Key && !k.refuses }

func (k deletedKey) Eval(s expression.Scope) (jsonval.Value, error) {
	row, err := k.deletedRow(&s)
	if err != nil {
		return "", err
	}
	return k.Expr.Eval(expression.Scope{Value: row})
}

// deletedRow returns the key's columns, from an object that has them by name, or from a plain key for the only one.
func (k deletedKey) deletedRow(s *expression.Scope) (jsonval.Value, error) {
	key := jsonval.Value(s.Key)
	switch {
	case k.refuses:
		return "", errors.New("the record is a tombstone, and its table is declared WITH (deletes = false)")
	case !s.HasKey:
		return "", errors.New("the tombstone has no key to say which row it deletes")
	case !s.JSONKey && schemaregistry.Framed([]byte(s.Key)):
		return "", errors.New("the tombstone's key is not text: say what it is with KEY ENCODE AVRO, PROTOBUF, JSON_SCHEMA or LONG")
	case !s.JSONKey:
		key = jsonval.Quote(s.Key)
	}
	// A key that is JSON is taken as that, though it was read as text, unless its text is the very column.
	if written, err := jsonval.ParseText(s.Key); err == nil && !k.included && (s.Key[0] == '{' || s.Key[0] == '"') {
		key = written
	}
	row := jsonval.Value("{}")
	for _, c := range k.columns {
		part := jsonval.Null
		for name, value := range key.Members() {
			if strings.EqualFold(name, c.Name) && (part == jsonval.Null || name == c.Place.Field) {
				part = value
			}
		}
		if len(k.columns) == 1 && (k.included || part == jsonval.Null && (key.Kind() != jsonval.KindObject || c.Type == scalar.JSONB)) {
			part = key
		}
		if part == jsonval.Null {
			return "", fmt.Errorf("the tombstone's key %s does not have the column %q of the PRIMARY KEY", key.Brief(), c.Name)
		}
		row = row.With(c.Place.Field, part)
	}
	return row, nil
}
