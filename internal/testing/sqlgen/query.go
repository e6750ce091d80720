package sqlgen

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// Query is one question in two dialects.
type Query struct {
	// Job ends with one or more of these: the materialized view called answer, the sink called written, or a SELECT that is Ordered.
	Job string
	// Ordered says that Job and Postgres have an ORDER BY of all the columns.
	Ordered bool
	// Postgres gives each row of the answer as one JSON object.
	Postgres string
	// Kinds are those of the columns, which are called c0, c1 and so on.
	Kinds []Kind
	Reads []*Table
	// MayFail says that some data makes it fail.
	MayFail bool
}

// generator makes one query.
type generator struct {
	*rand.Rand
	// fuel is how many more joins, groups and subqueries there may be.
	fuel    int
	aliases int
	reads   []*Table
	views   []view
}

// relation is a SELECT.
type relation struct {
	sql   string
	kinds []Kind
}

// view is a relation that has a name.
type view struct {
	relation
	name string
}

// dialects returns text that is the first for Levada and the second for PostgreSQL. Neither may hold more such.
func dialects(levada, postgres string) string { return "«" + levada + "¦" + postgres + "»" }

var dialectPattern = regexp.MustCompile(`«(.*?)¦(.*?)»`)

// NewQuery returns a query on Tables.
func NewQuery(seed uint64) (q Query) {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 2))}
	g.fuel = pick(g, 1, 2, 2, 3, 3, 4, 4, 5, 6, 8)
	var r relation
	var emit string
	switch g.IntN(30) {
	case 0:
		r, emit = g.windowGroups(false), " EMIT ON WINDOW CLOSE"
	case 1:
		r, q.MayFail = g.fallible(), true
	case 2:
		r = g.byKey()
	default:
		r = g.query(nil, nil)
	}

	var job, with, allWith []string
	for _, t := range Tables {
		if slices.Contains(g.reads, t) {
			q.Reads, job = append(q.Reads, t), append(job, t.create(g.Rand))
		}
	}
	for _, v := range g.views {
		allWith = append(allWith, v.name+" AS ("+v.sql+")")
		if with == nil && g.oneIn(2) {
			job = append(job, g.format("CREATE {MATERIALIZED |}VIEW %s AS %s;\n", v.name, v.sql))
		} else {
			with = append(with, allWith[len(allWith)-1])
		}
	}
	switch whole, n := clause("WITH", with, ", ")+r.sql+emit, g.IntN(4); {
	case n == 0 && emit == "":
		from := g.derived(r)
		q.Ordered, r.sql = true, "SELECT * FROM "+from.sql+g.orderByAll(texts(from.columns))
		job = append(job, clause("WITH", with, ", ")+r.sql)
	case n == 1:
		job = append(job, "CREATE SINK written AS "+whole+";")
	case n == 2:
		job = append(job, "CREATE MATERIALIZED VIEW answer AS "+whole+";\nCREATE SINK written FROM answer;")
	default:
		job = append(job, "CREATE MATERIALIZED VIEW answer AS "+whole+";")
	}
	q.Job, q.Kinds = dialectPattern.ReplaceAllString(strings.Join(job, ""), "$1"), r.kinds
	q.Postgres = dialectPattern.ReplaceAllString(clause("WITH", allWith, ", ")+"SELECT to_jsonb(answer) FROM ("+r.sql+") answer", "$2")
	return q
}

// fallible returns a query whose outermost SELECT may divide by zero, or find two rows where it needs one.
func (g *generator) fallible() relation {
	from := g.derived(g.query(nil, []Kind{Whole}))
	if g.oneIn(3) {
		return relation{fmt.Sprintf("SELECT 12 / %s AS c0 FROM %s", from.columns[0].sql, from.sql), []Kind{Whole}}
	}
	in := g.table()
	if g.oneIn(2) {
		return relation{g.format("SELECT CASE WHEN %s > {1|4|7} THEN (SELECT max(12 / %s) FROM %s) END AS c0 FROM %s",
			from.columns[0].sql, g.columnOf(in.columns, Whole), in.sql, from.sql), []Kind{Whole}}
	}
	return relation{g.format("SELECT (SELECT %s FROM %s WHERE %s = %s) AS c0 FROM %s",
		g.columnOf(in.columns, Text), in.sql, g.columnOf(in.columns, Whole), from.columns[0].sql, from.sql), []Kind{Text}}
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// spend reports whether there was fuel.
func (g *generator) spend() bool {
	g.fuel--
	return g.fuel >= 0
}

func pick[T any](g *generator, among ...T) T { return among[g.IntN(len(among))] }

var choicePattern = regexp.MustCompile(`\{[^{}]*\}`)

// format is Sprintf, after one of the alternatives in each {this|that} has been chosen.
func (g *generator) format(text string, args ...any) string {
	return fmt.Sprintf(choicePattern.ReplaceAllStringFunc(text, func(choice string) string {
		return pick(g, strings.Split(choice[1:len(choice)-1], "|")...)
	}), args...)
}

// clause is empty if it has no parts.
func clause(words string, parts []string, between string) string {
	if len(parts) == 0 {
		return ""
	}
	return " " + words + " " + strings.Join(parts, between) + " "
}

// some returns between least and most results of next.
func some[T any](g *generator, least, most int, next func() T) (all []T) {
	for range least + g.IntN(most-least+1) {
		all = append(all, next())
	}
	return all
}
