package sqlgen

import (
	"slices"
	"strings"
)

// aggregate returns one of a kind on some columns. over is empty, or makes it a window function.
func (g *generator) aggregate(columns []column, k Kind, over string) string {
	of := func(k Kind) string { return g.expr(only(columns), k, g.IntN(4)/3) }
	var distinct string
	if over == "" && g.oneIn(5) {
		distinct = "DISTINCT "
	}
	if g.oneIn(6) {
		over = " FILTER (WHERE " + g.expr(only(columns), Bool, 1) + ")" + over
	}
	call := func(names, args string) string { return g.format(names+"(%s%s)%s", distinct, args, over) }
	isWindow := strings.Contains(over, " OVER ")
	// ordered is for a function whose result shows the order of its input.
	ordered := func(x, more string) string {
		if isWindow {
			return x + more
		} else if distinct == "" && g.oneIn(2) {
			return x + more + " ORDER BY " + g.direction(g.sortable(columns)) + ", " + g.direction(x)
		}
		return x + more + " ORDER BY " + g.direction(x)
	}
	switch n := g.IntN(10); {
	case k == Bool:
		return call("{bool_and|bool_or}", of(Bool))
	case k == List && (n < 8 || isWindow):
		return call("array_agg", ordered("("+of(Whole)+")::bigint", ""))
	case k == Text && n < 4:
		return call("string_agg", ordered("("+of(Text)+")::text", ", ','"))
	case n == 9 && !isWindow && k == Float:
		return g.format("percentile_cont({0|0.25|0.5|1}) WITHIN GROUP (ORDER BY %s)%s", g.direction("("+of(Whole)+" % 100)"), over)
	case n == 9 && !isWindow:
		return g.format("percentile_disc({0|0.3|0.5|1}) WITHIN GROUP (ORDER BY %s)%s", g.direction(of(k)), over)
	case n < 3 || k == Text || k == Time || k == List:
		return call("{min|max}", of(k))
	case k == Whole && n < 5:
		return "count(*)" + over
	case k == Whole && n < 7:
		return call("count", of(g.kind(columns)))
	case k == Whole:
		return "(" + call("sum", of(k)) + ")::bigint"
	case k == Ratio && n < 7:
		return call("{avg|avg|avg|var_samp|var_pop|stddev_samp|stddev_pop}", "("+of(pick(g, Whole, Money))+")")
	case k == Money && n < 5:
		return "round((" + call("avg", of(Float)) + ")::numeric, 2)"
	}
	return call("sum", of(k))
}

func (g *generator) direction(sql string) string {
	return g.format("%s{|| DESC}{||| NULLS FIRST| NULLS LAST}", sql)
}

func (g *generator) sortable(columns []column) string { return pick(g, columns...).sql }

// groups returns the scope after a GROUP BY, and that clause. Its keys start with some that are given.
func (g *generator) groups(in []column, keys []column, want []Kind) (own []column, sql string) {
	for range pick(g, 0, 1, 1, 1, 2) {
		key := pick(g, in...)
		if g.oneIn(5) {
			key.sql, key.computed = g.format("{COALESCE|GREATEST}(%s, %s)", key.sql, g.expr(only(in), key.kind, 1)), true
		}
		keys = append(keys, key)
	}
	own = slices.Clone(keys)
	for _, k := range append(some(g, 1, 2, func() Kind { return pick(g, g.kind(in), g.kind(in), g.kind(in), Ratio, List) }), want...) {
		own = append(own, column{g.aggregate(in, k, ""), k, true})
	}
	if keys == nil { // so that it is a group even if no aggregate is used
		return own, " GROUP BY () "
	}
	return own, clause("GROUP BY", texts(keys), ", ")
}

// windowFunctions returns some on few columns. One window orders its rows by all of those, and only it is used where ties would show.
func (g *generator) windowFunctions(in []column) []column {
	partitions := func() string {
		return clause("PARTITION BY", some(g, 0, 1, func() string { return g.sortable(in) }), ", ")
	}
	total := partitions() + g.orderByAll(texts(in))
	return some(g, 1, 3, func() column {
		k, loose := g.kind(in), partitions()+" ORDER BY "+g.direction(g.sortable(in))
		x := g.expr(only(in), k, g.IntN(2))
		var sql string
		switch n := g.IntN(14); {
		case n < 2:
			sql, k = g.format("{row_number()|row_number()|ntile(3)} OVER (%s)", total), Whole
		case n == 2:
			sql, k = g.format("{rank|dense_rank}() OVER (%s)", loose), Whole
		case n == 3:
			sql, k = g.format("round(({percent_rank|cume_dist}() OVER (%s))::numeric, 2)", loose), Money
		case n < 6:
			sql = g.format("{lag|lead}(%[1]s{|, 2|, 0|, 1, %[2]s}) OVER (%[3]s)", x, g.expr(only(in), k, 0), total)
		case n < 8:
			sql = g.format("{first_value|last_value}(%s) OVER (%s%s)", x, total, g.frame("ROWS", "{0|1|2}"))
		case n < 11 || k == Text || k == List:
			sql = g.aggregate(in, k, " OVER ("+total+g.frame("ROWS", "{0|1|2}")+")")
		case n == 11:
			sql = g.aggregate(in, k, " OVER ("+pick(g, loose, partitions())+")")
		default:
			sql = g.aggregate(in, k, " OVER ("+partitions()+g.rangeFrame(pick(g, in...))+")")
		}
		return column{sql, k, true}
	})
}

func (g *generator) orderByAll(columns []string) string {
	var parts []string
	for _, i := range g.Perm(len(columns)) {
		parts = append(parts, g.direction(columns[i]))
	}
	return clause("ORDER BY", parts, ", ")
}

func (g *generator) rangeFrame(by column) string {
	offset := map[Kind]string{Whole: "{0|1|3}", Money: "{0.5|1}", Ratio: "{0.5|1}", Float: "{0.5|2}", Time: "INTERVAL '{1|4} seconds'"}[by.kind]
	return " ORDER BY " + g.direction(by.sql) + g.frame("RANGE", offset)
}

// frame may be empty. Its bounds have no offsets if that is empty.
func (g *generator) frame(unit, offset string) string {
	bounds := []string{"UNBOUNDED PRECEDING", offset + " PRECEDING", "CURRENT ROW", offset + " FOLLOWING", "UNBOUNDED FOLLOWING"}
	if offset == "" {
		bounds = []string{bounds[0], bounds[2], bounds[4]}
	}
	if g.oneIn(5) {
		return ""
	}
	from := g.IntN(len(bounds) - 1)
	to := max(from, 1)
	return g.format(" " + unit + " BETWEEN " + bounds[from] + " AND " + bounds[to+g.IntN(len(bounds)-to)])
}
