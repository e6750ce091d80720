package pgsink

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
)

// maxName is in bytes. PostgreSQL would cut a longer name short, and so find another table.
const maxName = 63

// CheckTable returns an error for what cannot be the name of a table.
func CheckTable(name string) error {
	for _, part := range identifier(name) {
		if part == "" || len(part) > maxName || strings.ContainsRune(part, 0) || !utf8.ValidString(part) {
			return HideURLs(fmt.Errorf("%q cannot be a table's name: write TABLE or SCHEMA.TABLE, each of 1 to %d bytes", name, maxName))
		}
	}
	if strings.Contains(name, "://") {
		return HideURLs(fmt.Errorf("a table's name cannot be a URL, as %q is", name))
	}
	return nil
}

func identifier(table string) pgx.Identifier { return strings.SplitN(table, ".", 2) }

// table is as the database's catalog has it.
type table struct {
	schema, name string
	columns      []column
	// hasPositions says that its schema has the table of positions.
	hasPositions bool
}

type column struct {
	name string
	// base is its type without any domain or length, since a cast to those would cut a long text short in silence.
	// element is that of its elements, if it is an array.
	base, element string
	// category is PostgreSQL's letter for the kind of type.
	category                       string
	hasDefault, notNull, generated bool
	// loose says that its collation holds different texts equal.
	loose bool
	// modifier holds a declared scale or precision, and is -1 if there is none. For money it has the locale's scale, as numeric's would.
	modifier int
	// inKey is its place in the primary key, from 1, or else 0.
	inKey int
}

func (c *column) isNumberOrTime() bool { return c.category == "N" || c.category == "D" }

// isMoment reports whether it holds dates, with or without a time of day.
func (c *column) isMoment() bool { return c.base == "date" || strings.HasPrefix(c.base, "timestamp") }

// belowDomains is the query for the type that lies under any domains of another, with the modifier that they give it.
func belowDomains(id string) string {
	return `WITH RECURSIVE down(id, below, modifier) AS (
		SELECT oid, typbasetype, typtypmod FROM pg_type WHERE oid = ` + id + `
		UNION ALL SELECT oid, typbasetype, greatest(modifier, typtypmod) FROM down JOIN pg_type ON oid = below)
	SELECT id, modifier, format_type(id, -1) AS name FROM down WHERE below = 0`
}

var describeColumns = `
SELECT n.nspname, c.relname, to_regclass(format('%I.levada_positions', n.nspname)) IS NOT NULL,
	a.attname, coalesce(e.name || '[]', format_type(b.oid, -1)), coalesce(e.name, ''), b.typcategory::text,
	CASE WHEN 'money'::regtype IN (b.oid, e.id) THEN scale(0::money::numeric) + 4 ELSE greatest(a.atttypmod, d.modifier, e.modifier) END,
	a.atthasdef OR a.attidentity <> '' OR own.typdefault IS NOT NULL, a.attnotnull, a.attgenerated <> '' OR a.attidentity = 'a',
	EXISTS (SELECT FROM pg_collation WHERE oid = a.attcollation AND NOT collisdeterministic), coalesce(array_position(k.conkey, a.attnum), 0)
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_type own ON own.oid = a.atttypid
CROSS JOIN LATERAL (` + belowDomains("own.oid") + `) d
JOIN pg_type b ON b.oid = d.id
LEFT JOIN LATERAL (` + belowDomains("b.typelem") + `) e ON b.typcategory = 'A'
LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
WHERE c.oid = to_regclass($1)
ORDER BY a.attnum`

// describe gives no columns if there is no such table. It is asked in every transaction, so that the table may be altered at any time.
func describe(ctx context.Context, tx pgx.Tx, name string) (*table, error) {
	t, c := new(table), column{}
	rows, _ := tx.Query(ctx, describeColumns, identifier(name).Sanitize()) // its error comes with the rows
	into := []any{&t.schema, &t.name, &t.hasPositions, &c.name, &c.base, &c.element, &c.category, &c.modifier,
		&c.hasDefault, &c.notNull, &c.generated, &c.loose, &c.inKey}
	_, err := pgx.ForEachRow(rows, into, func() error {
		t.columns = append(t.columns, c)
		return nil
	})
	return t, err
}

func (t *table) quoted() string { return pgx.Identifier{t.schema, t.name}.Sanitize() }

func (t *table) positions() string { return pgx.Identifier{t.schema, "levada_positions"}.Sanitize() }

// find returns the number of the column with a name, in another case if none has just that, or else -1.
func (t *table) find(name string) int {
	if i := slices.IndexFunc(t.columns, func(c column) bool { return c.name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(t.columns, func(c column) bool { return strings.EqualFold(c.name, name) })
}

// primaryKey returns the numbers of its columns, in its own order.
func (t *table) primaryKey() (key []int) {
	for i, c := range t.columns {
		if c.inKey > 0 {
			key = append(key, i)
		}
	}
	slices.SortFunc(key, func(a, b int) int { return t.columns[a].inKey - t.columns[b].inKey })
	return key
}

func (t *table) namesOf(columns []int) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = t.columns[c].name
	}
	return "(" + strings.Join(names, ", ") + ")"
}
