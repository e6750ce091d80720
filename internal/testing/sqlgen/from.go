package sqlgen

import (
	"fmt"
	"slices"
	"strings"
)

// item is a part of a FROM.
type item struct {
	sql     string
	columns []column
}

func (g *generator) newAlias() string {
	g.aliases++
	return fmt.Sprint("x", g.aliases)
}

func (g *generator) read(t *Table) (string, []field) {
	g.reads = append(g.reads, t)
	return t.Name, t.columns
}

func (g *generator) alias(sql string, fields []field) item {
	name := g.newAlias()
	it := item{sql: sql + " " + name}
	for _, f := range fields {
		it.columns = append(it.columns, column{sql: name + "." + f.name, kind: f.kind})
	}
	return it
}

func (g *generator) table() item { return g.alias(g.read(pick(g, readable...))) }

func (g *generator) derived(r relation) item { return g.alias("("+r.sql+")", r.fields()) }

func (r relation) fields() (all []field) {
	for i, k := range r.kinds {
		all = append(all, field{name: fmt.Sprint("c", i), kind: k})
	}
	return all
}

// single returns an item that is no join, but for those that go by time.
func (g *generator) single(outer []column) item {
	switch n := g.IntN(40); {
	case n < 2 && g.spend():
		return g.derived(g.limited(g.query(g.maybe(outer), nil)))
	case n < 10 && g.fuel > 0:
		return g.derived(g.query(g.maybe(outer), nil))
	case n < 13 && g.fuel > 0:
		v := view{relation: g.query(nil, nil)}
		v.name = fmt.Sprint("v", len(g.views))
		g.views = append(g.views, v)
		return g.alias(v.name, v.fields())
	case n < 20 && g.views != nil:
		v := pick(g, g.views...)
		return g.alias(v.name, v.fields())
	case n == 20:
		return g.values()
	case n == 21:
		return g.timeWindows()
	case n == 22 && g.spend():
		return g.intervalJoin()
	case n == 23 && g.spend():
		return g.joinAsOf()
	}
	return g.table()
}

// byKey returns a join that keeps a table's key, though its rows move from task to task.
func (g *generator) byKey() relation {
	left, right := g.alias(g.read(readable[0])), g.alias(g.read(readable[1]))
	from := g.format("%s {|LEFT }JOIN %s ON %s = %s", left.sql, right.sql, g.columnOf(left.columns[1:], Whole), right.columns[0].sql)
	return g.selectFrom(scope{own: slices.Concat(left.columns, right.columns)}, nil, left.columns[:1], from)
}

func (g *generator) values() item {
	r := relation{kinds: []Kind{Whole, pick(g, Whole, Text, Money)}}
	if g.oneIn(3) {
		r.sql = fmt.Sprintf("SELECT %s AS c0, %s AS c1", g.constant(Whole), g.constant(r.kinds[1]))
		return g.derived(r)
	}
	r.sql = "VALUES " + strings.Join(some(g, 1, 3, func() string { return "(" + g.constant(Whole) + ", " + g.constant(r.kinds[1]) + ")" }), ", ")
	it := g.derived(r)
	it.sql += " (c0, c1)"
	return it
}

func (g *generator) from(outer []column) item {
	left := g.single(outer)
	for joins := 0; joins < 3 && g.IntN(5) < 2 && g.spend(); joins++ {
		left = g.join(left, outer)
	}
	return left
}

func (g *generator) join(left item, outer []column) item {
	var right item
	var sql string
	switch n := g.IntN(20); {
	case n < 2:
		right = g.derived(g.query(slices.Concat(left.columns, outer), nil))
		sql = g.format("{JOIN|LEFT JOIN} LATERAL %s ON %s", right.sql, pick(g, "true", "true", g.expr(only(right.columns), Bool, 1)))
	case n == 2:
		right = g.alias("unnest("+g.expr(only(left.columns), List, 1)+")", []field{{name: "c0", kind: Whole}})
		sql = g.format("{JOIN|LEFT JOIN} %s (c0) ON true", right.sql)
	case n == 3:
		right = g.single(outer)
		sql = "CROSS JOIN " + right.sql
	case n < 6: // PostgreSQL needs a plain equality for it
		right = g.single(nil)
		sql = "FULL JOIN " + right.sql + " ON " + g.equality(left.columns, right.columns, "=") + g.further(only(slices.Concat(left.columns, right.columns)))
	default:
		if right = g.single(outer); g.oneIn(8) && g.spend() {
			right = g.join(right, outer)
			right.sql = "(" + right.sql + ")"
		}
		kind := pick(g, "", "", "", "LEFT ", "LEFT ", "RIGHT ")
		both := scope{own: slices.Concat(left.columns, right.columns), outer: outer, simple: kind != ""}
		if kind != "" && g.oneIn(3) { // a subquery in an outer join's condition may read only one side
			both = scope{own: pick(g, left, right).columns}
		}
		sql = kind + "JOIN " + right.sql + " ON " + g.equality(left.columns, right.columns, "{=|=|=|=|=|=|<|IS NOT DISTINCT FROM}") + g.further(both)
	}
	return item{left.sql + " " + sql, slices.Concat(left.columns, right.columns)}
}

// further returns more of a join's condition, or nothing.
func (g *generator) further(s scope) string {
	if !g.oneIn(3) {
		return ""
	}
	return " AND " + g.expr(s, Bool, 1)
}
