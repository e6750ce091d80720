package pgsink

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/suggest"
)

// The columns for a key and for a value that have no fields to be named by.
const keyColumn, valueColumn = "key", "value"

// mapping says which part of a row goes to which column of a table.
type mapping struct {
	*Sink
	*table
	// primary is the primary key, and forKey that without the bounds of a window.
	primary, forKey []int
	// start, end and whole are the columns for those bounds and for a whole key, or -1.
	start, end, whole int
	// own marks the columns that a row resets if it has nothing for them. The others are left to the database and its users.
	own []bool
}

// fit returns every mismatch that shows before the first row.
func fit(s *Sink, t *table) (*mapping, error) {
	if len(t.columns) == 0 {
		return nil, errors.New("there is no such table; create it, or write its name as the catalog has it, as SCHEMA.TABLE if it is not on the search path")
	}
	m := &mapping{Sink: s, table: t, primary: t.primaryKey(), start: -1, end: -1, whole: t.find(keyColumn), own: make([]bool, len(t.columns))}
	if s.Windowed {
		m.start, m.end = t.find(windowStart), t.find(windowEnd)
	}
	m.forKey = slices.DeleteFunc(slices.Clone(m.primary), func(i int) bool { return i == m.start || i == m.end })
	errs := []error{m.checkPrimaryKey()}
	fields, all := fieldsOf(s.Value)
	for _, f := range fields {
		i, err := m.columnFor(f.Name)
		if errs = append(errs, err); err != nil {
			continue
		}
		if m.own[i] = true; t.columns[i].isNumberOrTime() && f.Type.Never(jsontype.Number|jsontype.Text) {
			errs = append(errs, fmt.Errorf("the field %q is %v, but its column is of type %s", f.Name, f.Type, t.columns[i].base))
		}
	}
	for i, c := range t.columns {
		mayGetKey := s.KeyFields == nil && (c.inKey > 0 || i == m.whole || s.Key.Kinds()&jsontype.Object != 0)
		if all && c.notNull && !c.hasDefault && !m.own[i] && !mayGetKey && i != m.start && i != m.end {
			errs = append(errs, fmt.Errorf("the column %q is NOT NULL and has no default, but the rows have no such field", c.name))
		}
		m.own[i] = m.own[i] || !all && !c.hasDefault
	}
	if key := sampleOf(s.Key); s.Keyed && key != "" && errs[0] == nil {
		_, err := m.partsOf(key)
		errs = append(errs, err)
	}
	return m, errors.Join(errs...)
}

// fieldsOf returns those that values of a type are known to have, and whether they can have no others.
func fieldsOf(value jsontype.Type) (fields []jsontype.Field, all bool) {
	if value.Never(jsontype.Object) {
		return []jsontype.Field{{Name: valueColumn, Type: value}}, true
	}
	return value.Fields(), value.Kinds() == jsontype.Object && value.Rest() == jsontype.Closed
}

// sampleOf returns a key that goes to the same columns as any of its type, or "" if that is not known.
func sampleOf(key jsontype.Type) jsonval.Value {
	if key.Never(jsontype.Object | jsontype.Array) {
		return jsonval.Quote("")
	}
	if key.Kinds() != jsontype.Object || key.Rest() != jsontype.Closed {
		return ""
	}
	var members []string
	for _, name := range key.Names() {
		members = append(members, string(jsonval.Quote(name))+":null")
	}
	return jsonval.Value("{" + strings.Join(members, ",") + "}")
}

// checkPrimaryKey refuses one under which two rows would become one, or a row would outlive its deletion.
func (m *mapping) checkPrimaryKey() error {
	switch {
	case !m.Upsert:
		return nil
	case len(m.primary) == 0:
		return errors.New("it has no primary key, by which an upsert finds its row")
	case m.Windowed && len(m.forKey) == len(m.primary):
		return fmt.Errorf("its primary key %s does not tell a key's windows apart; add %s to it", m.namesOf(m.primary), windowStart)
	case slices.ContainsFunc(m.columns, func(c column) bool { return c.loose && m.namesRow(&c) }):
		return fmt.Errorf("its primary key %s has a collation that holds different texts equal, so two keys could share a row; give it a deterministic one", m.namesOf(m.primary))
	case m.KeyFields == nil:
		return nil
	}
	outside := func(name string) bool { return !slices.Contains(m.primary, m.find(name)) }
	if len(m.KeyFields) != len(m.primary) || slices.ContainsFunc(m.KeyFields, outside) {
		return fmt.Errorf("its primary key is %s, but the rows are told apart by (%s); make the two the same, in the table or with the sink's primary_key",
			m.namesOf(m.primary), strings.Join(m.KeyFields, ", "))
	}
	return nil
}

func (m *mapping) columnFor(field string) (int, error) {
	i := m.find(field)
	if i < 0 {
		var names []string
		for _, c := range m.columns {
			names = append(names, c.name)
		}
		return i, fmt.Errorf("it has no column for the field %.100q%s", field, suggest.Hint(field, names))
	}
	if m.columns[i].generated {
		return i, fmt.Errorf("the column for the field %q is always generated, and cannot be written", field)
	}
	return i, nil
}

// part is a key, or one of its fields or elements, with its column.
type part struct {
	column int
	value  jsonval.Value
}

// partsOf leaves out those that have no column, unless the rows are Keyed: then that is an error.
func (m *mapping) partsOf(key jsonval.Value) (parts []part, err error) {
	var elements []jsonval.Value
	if key.Kind() == jsonval.KindArray {
		elements = slices.Collect(key.Elements())
	}
	switch {
	case key.Kind() == jsonval.KindObject:
		for name, value := range key.Members() {
			if i, missing := m.columnFor(name); missing == nil {
				parts = append(parts, part{i, value})
			} else if m.Keyed {
				return nil, fmt.Errorf("the key does not fit: %w", missing)
			}
		}
	case m.whole >= 0 && (!m.Upsert || slices.Contains(m.forKey, m.whole)):
		parts = []part{{m.whole, key}}
	case len(elements) > 0 && len(elements) == len(m.forKey):
		for i, value := range elements {
			parts = append(parts, part{m.forKey[i], value})
		}
	case len(m.forKey) == 1 && (m.Upsert || !m.columns[m.forKey[0]].hasDefault):
		parts = []part{{m.forKey[0], key}}
	case m.Keyed:
		return nil, fmt.Errorf("it has no column for the key; call one %q, or give the primary key one column for each part of the key", keyColumn)
	}
	outside := func(p part) bool { return !slices.Contains(m.forKey, p.column) }
	if m.Keyed && m.Upsert && (len(parts) != len(m.forKey) || slices.ContainsFunc(parts, outside)) {
		return nil, fmt.Errorf("its primary key %s must have just the fields of the key, since a deletion has no others", m.namesOf(m.primary))
	}
	return parts, nil
}
