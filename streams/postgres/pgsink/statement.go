package pgsink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// alike returns how many of the first rows one statement can take, and which columns it has. A deletion goes with any.
func alike(rows []row) (n int, sent []bool) {
	for ; n < len(rows) && rows[n].misfit == nil; n++ {
		if r := &rows[n]; !r.deleted && sent == nil {
			sent = r.sent
		} else if !r.deleted && !slices.Equal(r.sent, sent) {
			break
		}
	}
	if sent == nil {
		sent = rows[0].sent
	}
	return n, sent
}

// statement returns the one that writes some rows, with its arguments: an array for each column.
func (m *mapping) statement(rows []row, sent []bool) (sql string, args []any) {
	deleted := make([]bool, len(rows))
	for i := range rows {
		deleted[i] = rows[i].deleted
	}
	args = []any{deleted}
	arrays, aliases := []string{"$1::boolean[]"}, []string{"deleted"}
	var names, casts []string
	for i, c := range m.columns {
		if !sent[i] {
			continue
		}
		cells := make(pgtype.FlatArray[pgtype.Text], len(rows))
		for j := range rows {
			cells[j] = rows[j].cells[i]
		}
		args = append(args, cells)
		arrays, aliases = append(arrays, fmt.Sprintf("$%d::text[]", len(args))), append(aliases, alias(i))
		names, casts = append(names, c.quoted()), append(casts, fmt.Sprintf("%s::%s AS %[1]s", alias(i), c.cast()))
	}
	insert := "INSERT INTO " + m.quoted()
	if len(names) > 0 {
		insert += " (" + list(names) + ")"
	}
	from := fmt.Sprintf("unnest(%s) WITH ORDINALITY AS r(%s, n)", list(arrays), list(aliases))
	if !m.Upsert {
		return fmt.Sprintf("%s SELECT %s FROM %s", insert, list(casts), from), args
	}
	return fmt.Sprintf("%s %s SELECT %s FROM latest WHERE NOT deleted %s",
		m.latest(list(casts), from, slices.Contains(deleted, true)), insert, list(aliases[1:]), m.onConflict(sent)), args
}

// latest begins an upsert. It picks each key's last change, by the database's own idea of equal keys, and carries out the deletions among those.
func (m *mapping) latest(casts, from string, deletes bool) string {
	var key, matches []string
	for _, i := range m.primary {
		key, matches = append(key, alias(i)), append(matches, fmt.Sprintf("t.%s = latest.%s", m.columns[i].quoted(), alias(i)))
	}
	sql := fmt.Sprintf("WITH latest AS (SELECT DISTINCT ON (%s) * FROM (SELECT deleted, n, %s FROM %s) typed ORDER BY %[1]s, n DESC)", list(key), casts, from)
	if deletes {
		sql += fmt.Sprintf(", gone AS (DELETE FROM %s t USING latest WHERE latest.deleted AND %s)", m.quoted(), strings.Join(matches, " AND "))
	}
	return sql
}

// onConflict gives its default again to a column of the sink's own that is not sent.
func (m *mapping) onConflict(sent []bool) string {
	var key, sets []string
	for i, c := range m.columns {
		if c.inKey > 0 {
			key = append(key, c.quoted())
		} else if sent[i] || m.own[i] {
			sets = append(sets, c.quoted()+" = EXCLUDED."+c.quoted())
		}
	}
	if len(sets) == 0 {
		return fmt.Sprintf("ON CONFLICT (%s) DO NOTHING", list(key))
	}
	return fmt.Sprintf("ON CONFLICT (%s) DO UPDATE SET %s", list(key), list(sets))
}

// cast returns what follows :: to make a value of the column from its text.
func (c *column) cast() string {
	switch c.base {
	case "money": // whose own text depends on the server's locale
		return "numeric"
	case "timestamp without time zone": // which would ignore the text's zone
		return "timestamptz::timestamp"
	case "timestamp without time zone[]":
		return "timestamptz[]::timestamp[]"
	}
	return c.base
}

func (c *column) quoted() string { return pgx.Identifier{c.name}.Sanitize() }

func alias(column int) string { return fmt.Sprint("c", column) }

func list(items []string) string { return strings.Join(items, ", ") }
