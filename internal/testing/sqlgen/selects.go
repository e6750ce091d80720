package sqlgen

import (
	"fmt"
	"slices"
	"strings"
)

// query returns a SELECT that may read some outer columns. Its own have the kinds that are wanted, or any if that is nil.
func (g *generator) query(outer []column, want []Kind) (r relation) {
	switch n := g.IntN(20); {
	case n < 2 && g.spend():
		left := g.query(outer, want)
		r = relation{g.format("(%s) {UNION|UNION ALL|UNION ALL|UNION|INTERSECT|EXCEPT|INTERSECT ALL|EXCEPT ALL} (%s)", left.sql, g.query(outer, left.kinds).sql), left.kinds}
	case n < 4 && g.spend():
		r = g.topN(outer, want)
	case n < 6 && g.spend():
		from := g.derived(g.query(outer, nil))
		functions := g.windowFunctions(from.columns)
		r = g.selectFrom(scope{own: slices.Concat(from.columns, functions), outer: outer}, want, functions, from.sql)
	case n == 6 && want == nil && g.spend():
		r = g.windowGroups(true)
	case n < 13 && g.spend():
		r = g.grouped(outer, want)
	default:
		from := g.from(outer)
		s := scope{own: from.columns, outer: outer}
		r = g.selectFrom(s, want, nil, from.sql+g.where(s))
	}
	if g.oneIn(8) && g.spend() {
		return g.limited(r)
	}
	return r
}

// selectFrom ends with some columns that are to be shown, unless kinds are wanted.
func (g *generator) selectFrom(s scope, want []Kind, shown []column, from string) (r relation) {
	var list []string
	add := func(sql string, k Kind) {
		list, r.kinds = append(list, fmt.Sprintf("%s AS c%d", sql, len(list))), append(r.kinds, k)
	}
	if want == nil {
		want = some(g, 1, 3, func() Kind { return g.kind(s.own) })
	} else {
		shown = nil
	}
	for _, k := range want {
		add(g.expr(s, k, pick(g, 0, 0, 1, 1, 2)), k)
	}
	for _, c := range shown[:min(len(shown), 3)] {
		add(c.sql, c.kind)
	}
	if r.sql = "SELECT "; g.oneIn(10) && g.spend() {
		r.sql += "DISTINCT "
	}
	r.sql += strings.Join(list, ", ") + " FROM " + from
	return r
}

// where mostly ties a subquery to the one around it.
func (g *generator) where(s scope) string {
	var conditions []string
	if len(s.outer) > 0 && !g.oneIn(4) {
		conditions = append(conditions, g.equality(s.outer, s.own, "{=|=|=|=|<|IS NOT DISTINCT FROM}"))
	}
	if g.oneIn(2) {
		conditions = append(conditions, g.expr(s, Bool, 1+g.IntN(2)))
	}
	return clause("WHERE", conditions, g.format(" {AND|AND|AND|OR} "))
}

func (g *generator) grouped(outer []column, want []Kind) relation {
	from := g.from(outer)
	sql := from.sql + g.where(scope{own: from.columns, outer: outer})
	own, groupBy := g.groups(from.columns, nil, want)
	s := scope{own: own, outer: outer}
	if sql += groupBy; g.oneIn(4) {
		sql += " HAVING " + g.expr(s, Bool, 1)
	}
	return g.selectFrom(s, want, own[g.IntN(len(own)):], sql)
}

func (g *generator) limited(r relation) relation {
	from := g.derived(r)
	columns := texts(from.columns)
	switch r.sql = "SELECT * FROM " + from.sql; g.IntN(6) {
	case 0:
		r.sql += g.format(" ORDER BY %s FETCH FIRST {1|2|3} ROWS WITH TIES", g.direction(pick(g, columns...)))
	case 1:
		on := pick(g, columns...)
		r.sql = fmt.Sprintf("SELECT DISTINCT ON (%s) * FROM %s%s", on, from.sql, strings.Replace(g.orderByAll(columns), "BY", "BY "+on+",", 1))
	default:
		r.sql += g.orderByAll(columns) + g.format("{LIMIT 1|LIMIT 2|LIMIT 4|LIMIT 0|LIMIT 2 OFFSET 1|OFFSET 2}")
	}
	return r
}

// topN filters by a number.
func (g *generator) topN(outer []column, want []Kind) relation {
	in := g.derived(g.query(outer, nil))
	number := "row_number() OVER (%s" + g.orderByAll(texts(in.columns)) + ")"
	if g.oneIn(2) {
		number = "{rank|dense_rank}() OVER (%s ORDER BY " + g.direction(g.sortable(in.columns)) + ")"
	}
	number = g.format(number, clause("PARTITION BY", some(g, 0, 2, func() string { return g.sortable(in.columns) }), ", "))
	var kinds []Kind
	for _, c := range in.columns {
		kinds = append(kinds, c.kind)
	}
	from := g.derived(relation{fmt.Sprintf("SELECT *, %s AS c%d FROM %s", number, len(kinds), in.sql), append(kinds, Whole)})
	where := g.format(" WHERE %s {= 1|= 1|<= 2|< 4|= 2|BETWEEN 2 AND 3|> 1}", from.columns[len(kinds)].sql)
	if g.oneIn(4) {
		where += " AND " + g.expr(only(from.columns), Bool, 1)
	}
	return g.selectFrom(scope{own: from.columns, outer: outer}, want, nil, from.sql+where)
}
