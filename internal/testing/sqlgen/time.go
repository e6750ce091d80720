package sqlgen

import (
	"fmt"
	"slices"
	"strings"
)

// What PostgreSQL has no words for is spelled out for it.

var windowBounds = []field{{name: "window_start", kind: Time}, {name: "window_end", kind: Time}}

func (g *generator) timeWindows() item { return g.hops(pick(g, readable...)) }

// hops returns a TUMBLE or a HOP. The bounds are its last columns.
func (g *generator) hops(t *Table) item {
	name, fields := g.read(t)
	slide, hops := pick(g, 2, 3, 5), pick(g, 1, 1, 2, 3)
	ours := fmt.Sprintf("HOP(%s, ts, INTERVAL '%d seconds', INTERVAL '%d seconds')", name, slide, slide*hops)
	if hops == 1 {
		ours = fmt.Sprintf("TUMBLE(%s, ts, INTERVAL '%d seconds')", name, slide)
	}
	start := fmt.Sprintf("date_bin('%d seconds', ts, '1970-01-01') - back * INTERVAL '%[1]d seconds'", slide)
	return g.alias(dialects(ours, fmt.Sprintf("(SELECT %s.*, %s AS window_start, %[2]s + INTERVAL '%d seconds' AS window_end FROM %[1]s, generate_series(0, %[4]d) back)",
		name, start, slide*hops, hops-1)), slices.Concat(fields, windowBounds))
}

// windowGroups returns a GROUP BY of windows or sessions. Unless it is free, its rows are final once their windows have closed.
func (g *generator) windowGroups(free bool) relation {
	t := pick(g, events...)
	if free && g.oneIn(4) {
		t = pick(g, readable...)
	}
	var from item
	var keys []column
	if g.oneIn(3) {
		from, keys = g.sessions(t)
	} else {
		from = g.hops(t)
		keys = some(g, 0, 1, func() column { return pick(g, from.columns[:len(t.columns)]...) })
	}
	in := from.columns[:len(t.columns)]
	keys = append(keys, from.columns[len(in):]...)
	own := slices.Clone(keys)
	for len(own) == len(keys) || g.oneIn(2) {
		k := g.kind(in)
		if sql := g.aggregate(in, k, ""); free || !strings.Contains(sql, "(DISTINCT") {
			own = append(own, column{sql, k, true})
		}
	}
	var r relation
	var list []string
	for i, c := range own {
		list, r.kinds = append(list, fmt.Sprintf("%s AS c%d", c.sql, i)), append(r.kinds, c.kind)
	}
	r.sql = "SELECT " + strings.Join(list, ", ") + " FROM " + from.sql + clause("GROUP BY", texts(keys), ", ")
	return r
}

// sessions also returns the key that they must be grouped by, if any.
func (g *generator) sessions(t *Table) (item, []column) {
	name, fields := g.read(t)
	gap, key := fmt.Sprintf("INTERVAL '%d seconds'", 1+g.IntN(3)), g.IntN(len(fields))
	per := fields[key].name
	if g.oneIn(3) {
		per, key = "true::text", -1
	}
	starts := fmt.Sprintf("SELECT *, ts > lag(ts) OVER (PARTITION BY %s ORDER BY ts) + %s AS starts FROM %s WHERE ts IS NOT NULL", per, gap, name)
	numbered := fmt.Sprintf("SELECT *, count(*) FILTER (WHERE starts) OVER (PARTITION BY %s ORDER BY ts) AS number FROM (%s) x", per, starts)
	it := g.alias(dialects(fmt.Sprintf("SESSION(%s, ts, %s)", name, gap), fmt.Sprintf(
		"(SELECT *, min(ts) OVER w AS window_start, max(ts) OVER w + %s AS window_end FROM (%s) x WINDOW w AS (PARTITION BY %s, number))", gap, numbered, per,
	)), slices.Concat(fields, windowBounds))
	if key < 0 {
		return it, nil
	}
	return it, []column{it.columns[key]}
}

func (g *generator) intervalJoin() item {
	left, right := g.alias(g.read(pick(g, events...))), g.alias(g.read(pick(g, events...)))
	on := g.format("%s {>=|>} %s {- INTERVAL '2 seconds'||+ INTERVAL '1 second'} AND %[1]s {<=|<} %[2]s + INTERVAL '{1|4} seconds'",
		g.columnOf(right.columns, Time), g.columnOf(left.columns, Time))
	if !g.oneIn(4) {
		on += " AND " + g.equality(left.columns, right.columns, "{=|=|IS NOT DISTINCT FROM}")
	}
	both := slices.Concat(left.columns, right.columns)
	return item{g.format("(%s {|||LEFT }JOIN %s ON %s%s)", left.sql, right.sql, on, g.further(only(both))), both}
}

func (g *generator) joinAsOf() item {
	left := g.alias(g.read(pick(g, events...)))
	name, fields := g.read(versions)
	at, key := g.columnOf(left.columns, Time), g.columnOf(left.columns, Whole)
	right := g.alias(dialects(name+" FOR SYSTEM_TIME AS OF "+at,
		fmt.Sprintf("LATERAL (SELECT * FROM %s WHERE id = %s AND ts <= %s ORDER BY ts DESC LIMIT 1)", name, key, at)), fields)
	both := slices.Concat(left.columns, right.columns)
	return item{g.format("(%s {|LEFT }JOIN %s ON %s = %s%s)", left.sql, right.sql, right.columns[0].sql, key, g.further(only(both))), both}
}
