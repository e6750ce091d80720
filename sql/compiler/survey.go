package compiler

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/sql/internal/query"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// mostColumns keeps a Survey small where the names of fields are data.
const mostColumns = 20_000

// Survey finds the columns of some rows, and for each the narrowest type that has all of its values. The zero value has seen none.
type Survey struct {
	// KeepsText, if set, says which columns are text whatever they look like.
	KeepsText func(column string) bool

	found []*sighting
	index map[string]*sighting
}

// sighting is what a column's values have looked like.
type sighting struct {
	name  string
	looks look
}

// look is a set of the things that a value can look like.
type look uint16

const (
	likeBoolean look = 1 << iota
	likeWhole
	likeDecimal
	likeInfinity // or NaN, which JSON can only have as text
	likeDate
	likeTimestamp
	likeZoned
	likeText
	likeNested
)

// inferred has the types in order of preference, each with all that it takes.
var inferred = []struct {
	takes look
	t     scalar.Type
}{
	{likeText | likeInfinity, scalar.Text}, // and a column that is always null
	{likeBoolean, scalar.Boolean},
	{likeWhole, scalar.Bigint},
	{likeWhole | likeDecimal, scalar.Numeric},
	{likeWhole | likeDecimal | likeInfinity, scalar.Double},
	{likeDate, scalar.Date},
	{likeDate | likeTimestamp, scalar.Timestamp},
	{likeDate | likeTimestamp | likeZoned, scalar.Timestamptz},
	{^likeNested, scalar.Text},
	{^look(0), scalar.JSONB},
}

// Header notes the columns of a table, which it has even with no rows.
func (s *Survey) Header(names []string) {
	for i, name := range names {
		s.column(i, name)
	}
}

// Add takes a row of valid JSON.
func (s *Survey) Add(row []byte) error {
	object, i := jsonval.Value(bytes.TrimSpace(row)), 0
	if object.Kind() != jsonval.KindObject {
		return fmt.Errorf("the row %s is not an object, so it has no columns", object.Brief())
	}
	for name, value := range object.Members() {
		c := s.column(i, name)
		if i++; c == nil {
			return fmt.Errorf("the rows have more than %d columns, which is the limit: name those to read with CREATE SOURCE", mostColumns)
		}
		c.see(value)
	}
	return nil
}

// column returns nil past the limit. Rows mostly have their fields in one order, so it first tries the i-th.
func (s *Survey) column(i int, name string) *sighting {
	if i < len(s.found) && s.found[i].name == name {
		return s.found[i]
	}
	if c := s.index[name]; c != nil || len(s.found) == mostColumns {
		return c
	}
	if s.index == nil {
		s.index = map[string]*sighting{}
	}
	c := &sighting{name: strings.Clone(name)} // or it would keep the whole row
	if s.found, s.index[c.name] = append(s.found, c), c; s.KeepsText != nil && s.KeepsText(name) {
		c.looks = likeText
	}
	return c
}

func (c *sighting) see(v jsonval.Value) {
	switch v.Kind() {
	case jsonval.KindNull:
	case jsonval.KindBool:
		c.looks |= likeBoolean
	case jsonval.KindArray, jsonval.KindObject:
		c.looks |= likeNested
	case jsonval.KindNumber:
		if c.looks&likeDecimal != 0 {
			return
		}
		if c.looks |= likeWhole; v.IsInteger(18) {
			return
		}
		if _, err := strconv.ParseInt(string(v), 10, 64); err != nil {
			c.looks |= likeDecimal
		}
	case jsonval.KindText:
		if c.looks&likeText == 0 {
			c.looks |= lookOf(v.Text())
		}
	}
}

// lookOf takes text for a date only if it starts with the year, since 03/04/2025 is two days.
func lookOf(text string) look {
	const date = len("2006-01-02")
	switch {
	case text == "NaN" || text == "Infinity" || text == "-Infinity":
		return likeInfinity
	case len(text) < date || text[4] != '-' && text[4] != '/' || text[7] != text[4] || strings.Trim(text[:date], "0123456789-/") != "":
		return likeText
	}
	seen, t := likeDate, scalar.Date
	if clock := text[date:]; clock != "" {
		if len(clock) < len("T1:04") || !strings.Contains(clock[:4], ":") {
			return likeText
		}
		if seen, t = likeTimestamp, scalar.Timestamp; strings.Trim(clock[1:], "0123456789:.") != "" {
			seen, t = likeZoned, scalar.Timestamptz
		}
	}
	if _, err := t.Parse(text); err != nil {
		return likeText
	}
	return seen
}

// Blank returns the columns that have had no value.
func (s *Survey) Blank() (names []string) {
	for _, c := range s.found {
		if c.looks == 0 {
			names = append(names, c.name)
		}
	}
	return names
}

func (s *Survey) columns() (columns []query.Column) {
	for _, c := range s.found {
		for _, choice := range inferred {
			if c.looks&^choice.takes == 0 {
				columns = append(columns, fieldColumn(c.name, choice.t))
				break
			}
		}
	}
	return columns
}
