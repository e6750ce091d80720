package sqlgen

import (
	"slices"
	"strings"
)

// column is an expression that further ones can be made of.
type column struct {
	sql  string
	kind Kind
	// computed says that it is an aggregate, a window function or a key of a group that a subquery could not name.
	computed bool
}

// scope has the columns of a SELECT's own rows, and those of the queries around it.
type scope struct {
	own, outer []column
	// simple forbids subqueries.
	simple bool
}

// around returns the outer columns of a subquery.
func (s scope) around() []column {
	return slices.DeleteFunc(slices.Concat(s.own, s.outer), func(c column) bool { return c.computed })
}

func only(columns []column) scope { return scope{own: columns, simple: true} }

func texts(columns []column) (all []string) {
	for _, c := range columns {
		all = append(all, c.sql)
	}
	return all
}

// kind returns that of one of some columns, and most often Whole.
func (g *generator) kind(columns []column) Kind {
	if len(columns) == 0 || g.oneIn(4) {
		return Whole
	}
	return pick(g, columns...).kind
}

// columnOf returns a column of a kind, or a constant if there is none.
func (g *generator) columnOf(columns []column, k Kind) string {
	fitting := slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return c.kind != k })
	if len(fitting) == 0 {
		return g.constant(k)
	}
	return pick(g, fitting...).sql
}

func (g *generator) constant(k Kind) string {
	switch {
	case g.oneIn(12):
		return "NULL::" + typeNames[k]
	case k == List:
		return g.format("ARRAY[{1|2, 1|3, NULL|}]::bigint[]")
	}
	return "'" + strings.Trim(sample(g.Rand, k), `"`) + "'::" + typeNames[k]
}

// templates has, for each kind, the ways to make one. $ and a kind's first letter stands for an operand, and $D for a Time.
var templates = [...][]string{
	Whole: {
		"($W {+|-} $W)", "($W * $W %% 7)", "($W {/|%%} NULLIF($W, 0))", "($W {/|%%} 2)", "abs($W)", "length($T)", "($B)::int",
		"extract(second FROM $D)::int", "cardinality($L)",
	},
	Text:  {"($T || $T)", "upper($T)", "left($T, 1)", "($W)::text", "concat($T, $W)"},
	Money: {"($M {+|-} $M)", "($M * ($W %% 3))", "round($R, 2)", "($W)::numeric(30,2)"},
	Ratio: {"($R {+|-} $R)", "($M)::numeric", "($W)::numeric"},
	Float: {"($F {+|-} $F)", "($W %% 100)::float8"},
	Bool:  {"($B {AND|OR} $B)", "($B {AND|OR} $B)", "(NOT $B)", "($B IS {|NOT }{TRUE|FALSE})", "($T {|NOT }LIKE 'a%%')", "($W = ANY (($L)::bigint[]))"},
	Time:  {"($D {+|-} INTERVAL '{1|3} seconds')", "date_bin('4 seconds', $D, '2024-01-01')"},
	List:  {"ARRAY[$W, $W]::bigint[]", "($L || $L)"},
}

const kindLetters = "WTMRFBDL"

// expr returns an expression with at most depth levels of operators.
func (g *generator) expr(s scope, k Kind, depth int) string {
	operand := func(k Kind) string { return g.expr(s, k, depth-1) }
	switch n := g.IntN(20); {
	case k == Bool && depth > 0 && n < 12:
		return g.comparison(s, depth)
	case depth <= 0 && n == 0:
		return g.constant(k)
	case depth <= 0 && n < 5 && s.outer != nil:
		return g.columnOf(s.outer, k)
	case depth <= 0 || n < 12:
		return g.columnOf(s.own, k)
	case n < 14 && !s.simple && g.spend():
		return g.scalarSubquery(s, k)
	case n == 14:
		return g.format("{COALESCE|NULLIF|GREATEST|LEAST}(%s, %s)", operand(k), operand(k))
	case n == 15:
		return g.format("CASE WHEN %[1]s THEN %[2]s{| ELSE %[3]s} END", g.expr(s, Bool, depth), operand(k), g.expr(s, k, 0))
	}
	parts := strings.Split(g.format(pick(g, templates[k]...)), "$")
	for i, part := range parts[1:] {
		parts[i+1] = operand(Kind(strings.IndexByte(kindLetters, part[0]))) + part[1:]
	}
	return strings.Join(parts, "")
}

const operators = "{=|=|<>|<|<=|>|>=}"

func (g *generator) comparison(s scope, depth int) string {
	k := g.kind(s.own)
	a := g.expr(s, k, depth-1)
	switch n := g.IntN(12); {
	case n < 4 && !s.simple && g.spend():
		return g.testSubquery(s, a, k)
	case n == 4:
		return g.format("(%s IS {|NOT }NULL)", a)
	case n == 5:
		return g.format("(%s {|NOT }IN (%s, %s))", a, g.constant(k), g.expr(s, k, 0))
	case n == 6:
		return g.format("(%s IS {|NOT }DISTINCT FROM %s)", a, g.expr(s, k, depth-1))
	case n == 7 && k <= Float && k != Text: // numbers of two types
		return g.format("(%s "+operators+" %s)", a, g.expr(s, pick(g, Whole, Money), depth-1))
	case n < 10:
		return g.format("(%s "+operators+" %s)", a, g.constant(k))
	}
	return g.format("(%s "+operators+" %s)", a, g.expr(s, k, depth-1))
}

// equality returns one between a column of each side.
func (g *generator) equality(left, right []column, operator string) string {
	k := g.kind(right)
	if !slices.ContainsFunc(left, func(c column) bool { return c.kind == k }) {
		k = Whole
	}
	other := k
	if g.oneIn(8) && (k == Whole || k == Money || k == Ratio) {
		other = pick(g, Whole, Money, Ratio)
	}
	return g.format("%s "+operator+" %s", g.expr(only(left), other, g.IntN(8)/7), g.expr(only(right), k, g.IntN(8)/7))
}

func (g *generator) testSubquery(s scope, a string, k Kind) string {
	switch n := g.IntN(10); {
	case n < 4:
		return g.format("({|NOT }EXISTS (%s))", g.query(s.around(), nil).sql)
	case n == 4:
		return g.format("((%s, %s) {|NOT }IN (%s))", a, g.expr(s, Whole, 0), g.query(g.maybe(s.around()), []Kind{k, Whole}).sql)
	case n < 7:
		return g.format("(%s "+operators+" {ANY|ALL} (%s))", a, g.query(g.maybe(s.around()), []Kind{k}).sql)
	}
	return g.format("(%s {|NOT }IN (%s))", a, g.query(g.maybe(s.around()), []Kind{k}).sql)
}

// maybe returns the outer columns for a subquery that need not be correlated.
func (g *generator) maybe(outer []column) []column {
	if g.oneIn(2) {
		return nil
	}
	return outer
}

// scalarSubquery has at most one row.
func (g *generator) scalarSubquery(s scope, k Kind) string {
	outer := g.maybe(s.around())
	switch g.IntN(5) {
	case 0:
		return g.format("(SELECT c0 FROM (%s) one ORDER BY 1 {ASC|DESC} LIMIT 1)", g.query(outer, []Kind{k}).sql)
	case 1:
		from := g.alias(g.read(readable[g.IntN(2)]))
		return g.format("(SELECT %s FROM %s WHERE %s = %s)", g.expr(only(from.columns), k, 1), from.sql, from.columns[0].sql, g.columnOf(outer, Whole))
	}
	from := g.from(outer)
	return "(SELECT " + g.aggregate(from.columns, k, "") + " FROM " + from.sql + g.where(scope{own: from.columns, outer: outer}) + ")"
}
