package pgsink

import (
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// row is a record as a statement takes it.
type row struct {
	offset  int64
	deleted bool
	// cells has one for each column of the table, and sent marks those that the statement is to have.
	cells []pgtype.Text
	sent  []bool
	// spelled has the parts of its key that could be written in another way.
	spelled []spelledKey
	// misfit says why it cannot be written at all.
	misfit error
}

type spelledKey struct {
	column, spelling string
	value            jsonval.Value
}

// rowOf uses values, which has room for each column, as its scratch space.
func (m *mapping) rowOf(offset int64, p parcel, values []jsonval.Value) row {
	r := row{offset: offset, deleted: p.Deleted, cells: make([]pgtype.Text, len(values)), sent: make([]bool, len(values))}
	clear(values)
	r.misfit = m.place(p, values)
	for i := 0; i < len(values) && r.misfit == nil; i++ {
		c := &m.columns[i]
		r.sent[i] = values[i] != "" || m.own[i] && !c.hasDefault
		if values[i] == "" && c.inKey > 0 && m.Upsert {
			r.misfit = fmt.Errorf("the row has nothing for the column %q of the primary key", c.name)
		} else if values[i] != "" && (!r.deleted || c.inKey > 0) {
			r.cells[i], r.misfit = m.checkedCell(c, values[i])
		}
		if r.cells[i].Valid && m.namesRow(c) {
			if spelling := c.spellingOf(values[i]); spelling != "" {
				r.spelled = append(r.spelled, spelledKey{c.name, spelling, values[i]})
			}
		}
	}
	return r
}

func (m *mapping) checkedCell(c *column, v jsonval.Value) (pgtype.Text, error) {
	cell, err := c.cellOf(v)
	if err != nil || !cell.Valid {
		return cell, err
	}
	if m.namesRow(c) {
		if err := c.checkKey(v, cell.String); err != nil {
			return cell, err
		}
	}
	return cell, m.checkDay(c, cell.String)
}

// place gives each column its value, or leaves that empty.
func (m *mapping) place(p parcel, values []jsonval.Value) error {
	if p.Deleted && !m.Upsert {
		return errors.New("the row has been deleted, which only the mode upsert can follow")
	}
	if err := m.placeValue(p, values); err != nil {
		return err
	}
	var parts []part
	if p.Key != "" {
		var err error
		if parts, err = m.partsOf(p.Key); err != nil {
			return err
		}
	}
	for _, part := range append(parts, part{m.start, p.start}, part{m.end, p.end}) {
		if part.column < 0 {
			continue
		}
		c, field := &m.columns[part.column], values[part.column]
		deletesBy := m.Keyed && m.Upsert && c.inKey > 0
		if deletesBy && field != "" && !c.same(field, part.value) {
			return fmt.Errorf("the field %q is %s, but the row's key has %s for that column, so its deletion would not find it",
				c.name, field.Brief(), part.value.Brief())
		}
		if deletesBy || field == "" {
			values[part.column] = part.value
		}
	}
	return nil
}

func (m *mapping) placeValue(p parcel, values []jsonval.Value) error {
	switch kind := p.Value.Kind(); {
	case kind == jsonval.KindNull && p.Deleted:
		return nil
	case kind == jsonval.KindNull:
		return errors.New("the value is null, which is no row; only the rows of a table can be deleted")
	case kind != jsonval.KindObject:
		i, err := m.columnFor(valueColumn)
		if err != nil {
			return fmt.Errorf("the value %s is not an object, and so counts as one field: %w", p.Value.Brief(), err)
		}
		values[i] = p.Value
		return nil
	}
	for name, value := range p.Value.Members() {
		i, err := m.columnFor(name)
		if err != nil {
			return err
		}
		if values[i] != "" && m.hasTwoFor(i, p.Value, name) {
			return fmt.Errorf("two fields, whose names differ only in case, are for the column %q", m.columns[i].name)
		}
		values[i] = value
	}
	return nil
}

// hasTwoFor reports whether an object has a field of another name for a column. Of two with the same name, the last counts.
func (m *mapping) hasTwoFor(column int, object jsonval.Value, name string) bool {
	for other := range object.Members() {
		if other != name && m.find(other) == column {
			return true
		}
	}
	return false
}
