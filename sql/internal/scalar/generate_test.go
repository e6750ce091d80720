package scalar

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// samples has values of each type, with its edges, between bars.
var samples = map[string]string{
	"bool": "t|f",
	"int2": "0|1|-1|2|7|-13|100|32767|-32768",
	"int4": "0|1|-1|2|3|5|-4|12|31|97|1000|2024|16777217|2147483647|-2147483648",
	"int8": "0|1|-1|6|-25|1000000|4294967296|9007199254740993|9223372036854775807|-9223372036854775808",
	"numeric": "0|0.00|1|1.0|-1|0.5|-0.5|2.5|-3.50|10|0.95|1.05|9999|10000|0.0001|0.000012|123.456|99999999.99|0.333333333333333333333|" +
		"9223372036854775807|-9223372036854775808|922337203685477580.8|123456789012345678901234567890.123|1e30|1e-25",
	"numeric(8,2)": "0|1|-2.5|0.05|19.99|999999.99",
	"float4":       "0|-0|1|-1.5|0.1|2.5|1e6|123456.7|33554450|3.4e38|1e-40|NaN|Infinity|-Infinity",
	"float8":       "0|-0|1|-1|0.1|0.5|1.5|2.5|-2.5|3|1000|1e15|1e23|1e-5|1234.5678|1700000000.123456|9223372036854775807|1e308|5e-324|NaN|Infinity|-Infinity",
	"text": `|a|A|b|ab|abc|a b | a|abcabc|Hello, wORLD 2x|é|Éa日本|a,b,,c|,|%|a_c|a\b|it's|"q"|null|12| 7 |-1.50|1e3|0x1F|1_000|true|of|` +
		"a\nb\t|2024-02-29|2024-03-10 02:30:00+05:30|12:34:56|1 day|{1,2}|[1, 2]|x=1&id=22&y|aab|abcd",
	"varchar(5)": "|a|a |ab|12|é",
	"char(3)":    "|a|ab|abc|1|é",
	"date":       "1970-01-01|1969-12-31|2000-01-01|2000-02-29|2023-01-31|2024-12-30|2021-01-03|1900-03-01|0001-01-01|9999-12-31",
	"time":       "00:00|12:00|23:59:59.999999|24:00|01:02:03.5|13:45:07.25",
	"timestamp": "1970-01-01|1969-12-31 23:59:59.5|2000-01-01|2024-01-31 12:34:56.789|2024-03-10 02:30|2024-11-03 01:30|2023-03-31 00:00:00.000001|" +
		"2024-10-27 01:15|1999-12-31 23:59:59.9995|0987-06-05 04:03:02",
	"timestamptz": "1970-01-01 00:00Z|2024-02-29 23:30-05|2024-03-10 07:00Z|2024-11-03 05:30Z|2024-11-03 06:30Z|2001-01-01 00:00:00.25+01|1950-06-15 12:00:01Z",
	"interval":    "0|1 day|24 hours|1 mon|30 days|-1 mon 2 days|1 year 2 mons -3 days 04:05:06.7|-00:00:01.5|15 minutes|100:00:00|13 mons|-25 years|0.000001 s",
	"jsonb": `null|true|false|1|1.0|-2.50|1e2|"a"|"12"|""|"t\tab\u00e9\\u0008"|[]|{}|[1,2,3]|["a","b"]|[[1],{"a":null}]|[null]|{"a":1}|{"a":1.00}|` +
		`{"b":2,"aa":[1,2],"a":{"b":"c"}}|{"a":1,"a":2}|{ "b" : null }`,
	"uuid":      "00000000-0000-0000-0000-000000000000|A0EEBC999C0B4EF8BB6D6BB9BD380A11|{ffffffff-0000-0000-0000-000000000001}",
	"bytea":     `|\x00|\x00ff|abc|\x61`,
	"int4[]":    "{}|{1}|{1,2,3}|{3,NULL}|{NULL}|{ 2 , 2 }|{0,-1}",
	"numeric[]": "{}|{1.0}|{1,2.50}|{NULL,0}",
	"text[]":    `{}|{a}|{a,b}|{aa,0}|{aa,-1}|{"",NULL,"null"}|{"a b","q\"\\",c d}|{a%,_}`,
	"date[]":    "{}|{2000-01-01,NULL}",
}

var sampleTypes = slices.Sorted(maps.Keys(samples))

// choices are what a hole can stand for, other than an expression of a type.
var choices = map[string]string{
	"cmp":   "=|<>|<|<=|>|>=|IS DISTINCT FROM|IS NOT DISTINCT FROM",
	"order": "=|<>|<|<=|>|>=",
	"arith": "+|-|*|/",
	"not":   "|NOT",
	"small": "-3|-1|0|1|2|3|5|12|30",
	"field": "year|month|day|hour|minute|second|milliseconds|microseconds|epoch|dow|isodow|doy|week|quarter|isoyear|decade|century|millennium",
	"unit":  "'year'|'quarter'|'month'|'week'|'day'|'hours'|'minute'|'second'|'milliseconds'|'decade'|'century'|'millennium'",
	"zone":  "'UTC'|'America/New_York'|'Europe/Lisbon'|'Asia/Kolkata'|'Australia/Lord_Howe'",
	"key":   "'a'|'b'|'aa'|0|1|-1",
	"like":  `'a%'|'%b'|'%b%'|'_'|'a_c'|'%'|''|'A%C'|'a\_c'|'%a%c%'|'_a%'|'a\\b'|'a'|'É%'|'ab%bc'`,
	"template": `'YYYY-MM-DD HH24:MI:SS'|'yyyy-mm-dd"T"hh12:mi:ss.ms am'|'FMDay, FMDD FMMonth YY'|'Dy DY mon MONTH day'|'IYYY IW ID Q WW DDD D'|` +
		`'HH:MI PM US FMMS FMYYYY FMSS'|''`,
	"amount": "1|-2|+3|1.5|-0.25|.5|100|0.0000015|2147483647",
	"word":   "us|ms|s|seconds|min|hours|d|week|mon|years|decades|century",
	"atom":   `a|a|b|b|c|A|.|,|\d|\w|\s|\W|[ab]|[^a]|[a-c]|[^,&]|[[:upper:]]|[\d=]|é|\\|\.|(<regexp>)|(<regexp>)|(<regexp><bar><regexp>)|(?:<regexp>)`,
	"times":  "||||*|*|+|?|{2}|{1,2}|*?",
	"regexp": `<atom><times>|<atom><times><atom><times>|<atom><times><atom><times><atom><times>|^<atom><times>|<atom><times>$|\y<atom>`,
}

// forms has the expressions of each type. In them <T> is the type itself, and <U> any one type.
var forms = map[string][]string{
	"*": {
		"CASE WHEN <bool> THEN <T> WHEN <bool> THEN <T> END", "CASE <U> WHEN <U> THEN <T> ELSE <T> END", "coalesce(<T>, <T>)",
		"nullif(<T>, <T>)", "greatest(<T>, <T>, <T>)", "least(<T>, <T>)", "<T>::text::<type>", "<U>::<type>", "<text>::<type>",
	},
	"bool": {
		"<U> <cmp> <U>", "<U> <cmp> <U>", "<number> <cmp> <number>", "<string> <cmp> <string>", "<moment> <cmp> <moment>",
		"<bool> AND <bool>", "<bool> OR <bool>", "NOT <bool>", "<U> IS <not> NULL", "<bool> IS <not> TRUE", "<bool> IS <not> FALSE",
		"<bool> IS <not> UNKNOWN", "<U> <not> BETWEEN <U> AND <U>", "<number> <not> BETWEEN SYMMETRIC <number> AND <number>",
		"<U> <not> IN (<U>, <U>, <U>)", "<number> <not> IN (0.1, 1, 2.5)", "<string> <not> IN ('a', 'ab ', NULL)",
		"<number> <order> ANY (<int4[]>)", "<number> <order> ALL (<numeric[]>)", "<string> <order> ANY (<text[]>)", "<text> LIKE ANY (<text[]>)",
		"(<U>, <int4>) <cmp> (<U>, <int8>)", "(<bool>, <U>, <int2>) <order> (<bool>, <U>, <int2>)", "(<int4>, <U>) IS <not> NULL",
		"(<bool>, <int2>) <not> IN ((true, 1), (<bool>, <int4>))",
		"<string> <not> LIKE <like>", "<string> <not> ILIKE <like>", "<text> LIKE <text>", "<text> LIKE 'a,_c%' ESCAPE ','", "starts_with(<text>, <text>)",
		"<string> ~ '<regexp>'", "<text> !~* '<regexp>'", "regexp_like(<text>, '<regexp>', 'i')",
		"<jsonb> @> <jsonb>", "<jsonb> <@ <jsonb>", "<jsonb> ? <text>", "<jsonb> ?| <text[]>", "<jsonb> ?& <text[]>", "<jsonb>::bool",
		"<int4[]> @> <int4[]>", "<text[]> <@ <text[]>", "<numeric[]> && <numeric[]>", "<int4>::bool",
	},
	"int2": {"<T> <arith> <T>", "<T> % <T>", "- <T>", "abs(<T>)", "<number>::int2", "<T> << <int4>", "<T> >> <int4>"},
	"int4": {
		"<T> <arith> <T>", "<int2> <arith> <T>", "mod(<T>, <T>)", "- <T>", "<number>::int4", "<T> & <T>", "<T> | <int2>", "~ <T>", "<T> << <T>",
		"length(<string>)", "octet_length(<string>)", "length(<bytea>)", "position(<text> IN <text>)", "ascii(<text>)", "<date> - <date>", "scale(<numeric>)",
		"jsonb_array_length(<jsonb>)", "<jsonb>::int4", "cardinality(<text[]>)", "array_length(<int4[]>, <small>)", "(<int4[]>)[<small>]",
		"array_position(<int4[]>, <T>)", "<bool>::int4",
	},
	"int8": {"<T> <arith> <T>", "<T> <arith> <int4>", "<T> % <T>", "abs(<T>)", "<number>::int8", "<T> # <T>", "<T> >> <int4>"},
	"numeric": {
		"<T> <arith> <T>", "<T> <arith> <T>", "<T> / <T>", "<numeric(8,2)> <arith> <int8>", "<T> % <T>", "div(<T>, <T>)", "- <T>", "abs(<T>)", "sign(<T>)",
		"floor(<T>)", "ceil(<T>)", "round(<T>)", "round(<T>, <small>)", "trunc(<T>, <small>)", "round(<int4>, <small>)", "trim_scale(<T>)",
		"<number>::numeric", "<number>::numeric(6,3)", "<T>::numeric(3,-1)", "<T>::numeric(2,4)", "sqrt(<T>)", "exp(<T>)", "ln(<T>)", "log(<T>)", "log(<T>, <T>)",
		"<T> ^ <small>", "power(<T>, <numeric(8,2)>)", "extract(<field> FROM <moment>)", "extract(<field> FROM <interval>)", "extract(<field> FROM <time>)",
		"<jsonb>::numeric", "(<numeric[]>)[<int4>]",
	},
	"float4": {"<T> <arith> <T>", "- <T>", "abs(<T>)", "<number>::float4"},
	"float8": {
		"<T> <arith> <T>", "<number> <arith> <T>", "<float4> <arith> <number>", "<number>::float8", "floor(<T>)", "ceil(<int4>)", "round(<T>)", "trunc(<T>)",
		"sign(<T>)", "sqrt(<T>)", "power(<small>, <small>)", "radians(<T>)", "degrees(<T>)", "pi()",
		"date_part('<field>', <moment>)", "date_part('<field>', <interval>)", "date_part('<field>', <time>)",
	},
	"text": {
		"<string> || <string>", "<T> || <number>", "<bool> || <T>", "<U>::text", "<U>::text", "concat(<U>, <string>, <bool>)", "concat_ws(<T>, <U>, <number>)",
		"lower(<string>)", "upper(<T>)", "initcap(<T>)", "reverse(<T>)", "trim(<string>)", "trim(LEADING <T> FROM <T>)", "rtrim(<T>, <T>)",
		"substring(<string> FROM <int4> FOR <int4>)", "substr(<T>, <small>)", "substring(<T> FOR <small>)", "left(<T>, <int4>)", "right(<T>, <small>)",
		"split_part(<T>, <T>, <small>)", "replace(<T>, <T>, <T>)", "translate(<T>, <T>, <T>)", "repeat(<T>, <small>)", "lpad(<T>, <small>, <T>)",
		"rpad(<T>, <small>)", "chr(<int4>)", "md5(<T>)", "substring(<T> FROM '<regexp>')", `regexp_replace(<T>, '<regexp>', '[\1\&\\\x]')`,
		"regexp_replace(<T>, '<regexp>', '-', 'gi')", "to_char(<moment>, <template>)", "<jsonb> ->> <key>", "<jsonb> #>> <text[]>", "jsonb_typeof(<jsonb>)",
		"jsonb_extract_path_text(<jsonb>, 'a', 'b')", "array_to_string(<text[]>, <T>)", "array_to_string(<numeric[]>, ',', <T>)", "(<text[]>)[<small>]",
	},
	"varchar(5)": {"<U>::varchar(5)"},
	"char(3)":    {"<U>::char(3)"},
	"date": {
		"<T> + <int4>", "<int2> + <T>", "<T> - <int4>", "<moment>::date", "date(<timestamp>)", "make_date(2024, <small>, <int4>)",
		"to_date(<T>::text, 'YYYY-MM-DD')", "to_date(to_char(<T>, 'DDMMYYYY'), 'DDMMYYYY')", "(<date[]>)[1]",
	},
	"time": {"<T> + <interval>", "<T> - <interval>", "<timestamp>::time", "<interval>::time", "<T>::time(0)", "make_time(<small>, <int4>, <float8>)"},
	"timestamp": {
		"<T> + <interval>", "<T> - <interval>", "<interval> + <date>", "<date> - <interval>", "<date> + <time>", "<T> + '1 day'", "<moment>::timestamp(3)",
		"date_trunc(<unit>, <T>)", "date_bin(<interval>, <T>, <T>)", "<timestamptz> AT TIME ZONE <zone>", "<date> AT TIME ZONE <zone>",
		"make_timestamp(<int4>, 2, <small>, <small>, 5, <float8>)",
	},
	"timestamptz": {
		"<T> + <interval>", "<T> - <interval>", "<moment>::timestamptz", "date_trunc(<unit>, <date>)", "date_trunc(<unit>, <T>, <zone>)",
		"date_bin('15 minutes', <T>, '2001-01-01')", "<timestamp> AT TIME ZONE <zone>", "to_timestamp(<number>)", "(<timestamp> || ' ' || <zone>)::timestamptz",
		"to_timestamp(<timestamp>::text, 'YYYY-MM-DD HH24:MI:SS.US')", "make_timestamptz(2024, 3, 10, <small>, 30, 0, <zone>)",
	},
	"interval": {
		"<T> + <T>", "<T> - <T>", "- <T>", "<T> * <number>", "<number> * <T>", "<T> / <number>", "<timestamp> - <moment>", "<time> - <time>",
		"age(<moment>, <moment>)", "date_trunc(<unit>, <T>)", "make_interval(<small>, <int4>, days => <small>, secs => <float8>)",
		"INTERVAL '<amount> <word>'", "INTERVAL '<amount> <word> <amount> hours ago'", "INTERVAL '<small> days -1:02:03.5'", "INTERVAL 'P<small>Y1.5DT<small>M'",
		"INTERVAL '<small>' MONTH", "INTERVAL '<amount>' SECOND",
	},
	"jsonb": {
		"<T> -> <key>", "<T> -> <text>", "<T> #> <text[]>", "<T> || <T>", "to_jsonb(<U>)", "to_jsonb(<U>)", "jsonb_build_array(<U>, <number>)",
		"jsonb_build_object('b', <U>, <text>, <T>)", "jsonb_build_object(<U>, 1)",
	},
	"bytea":     {"<T> || <T>", "sha256(<T>)"},
	"int4[]":    {"ARRAY[<int4>, <int2>]", "<T> || <T>", "<T> || <int4>", "<int4> || <T>", "array_remove(<T>, <int4>)", "<numeric[]>::int4[]", "<T> || '{7}'"},
	"numeric[]": {"ARRAY[<numeric>, <int4>]", "<T> || <int4[]>", "ARRAY[<float8>, '1']::numeric(5,1)[]", "<T>::numeric(3,1)[]"},
	"text[]": {
		"ARRAY[<text>, 'x', NULL]", "array_append(<T>, <text>)", "string_to_array(<text>, <text>)", "string_to_array(<text>, ',', <text>)", "ARRAY[<U>]::text[]",
		"regexp_match(<text>, '<regexp>')", "regexp_match(<text>, '(<regexp>)<regexp>')", "regexp_match(<text>, '<regexp>(<regexp>)', 'i')",
	},
}

// approximations may differ in the last digits, which PostgreSQL leaves to the C library. So nothing is built on them.
const approximations = "exp(<T>)|ln(<T>)|log(<T>)|(<T> ^ <T>)|cbrt(<T>)|sin(<T>)|cos(<T>)|tan(<T>)|asin(<T>)|acos(<T>)|atan(<T>)|atan2(<T>, <T>)"

// families are holes that stand for one of several types.
var families = map[string]string{
	"number": "int2|int4|int8|numeric|numeric(8,2)|float4|float8",
	"string": "text|text|varchar(5)|char(3)",
	"moment": "date|timestamp|timestamptz",
}

var hole = regexp.MustCompile(`<[a-zA-Z][\w(),\[\]]*>`)

type generator struct {
	*rand.Rand
	// astray says that a part has a type that its place was not written for, so that either side may refuse it.
	astray bool
}

func (g *generator) of(list string) string { return pick(g, strings.Split(list, "|")) }

func pick(g *generator, list []string) string { return list[g.IntN(len(list))] }

func columnOf(t string, i int) string { return fmt.Sprintf("c%d_%d", slices.Index(sampleTypes, t), i) }

func quoted(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

// sample returns a literal without a type. Some numbers are random, to get away from the edges.
func (g *generator) sample(t string) string {
	switch {
	case g.IntN(12) == 0:
		return "NULL"
	case (t == "numeric" || t == "float8" || t == "float4") && g.IntN(3) == 0:
		return fmt.Sprintf("'%de%d'", g.Int64()>>g.IntN(63)*int64(1-2*g.IntN(2)), 2-g.IntN(20))
	}
	return quoted(g.of(samples[t]))
}

func (g *generator) operand(t string, depth int) string {
	switch n := g.IntN(40); {
	case n == 0:
		g.astray = true
		return g.operand(pick(g, sampleTypes), depth)
	case n == 1:
		g.astray = true
		return g.sample(t)
	case n < 6:
		return "(" + g.sample(t) + "::" + t + ")"
	case depth == 0 || n < 20:
		return columnOf(t, g.IntN(2))
	}
	return "(" + g.expression(t, depth-1) + ")"
}

func (g *generator) expression(t string, depth int) string {
	list := forms[t]
	if len(list) == 0 || g.IntN(len(list)+2) == 0 {
		list = forms["*"]
	}
	form := pick(g, list)
	g.astray = g.astray || form == "<U>::<type>"
	return g.fill(form, t, pick(g, sampleTypes), depth)
}

func (g *generator) fill(form, t, u string, depth int) string {
	return hole.ReplaceAllStringFunc(form, func(name string) string {
		switch name = name[1 : len(name)-1]; {
		case name == "type":
			return t
		case name == "bar":
			return "|"
		case name == "T":
			name = t
		case name == "U":
			name = u
		case families[name] != "":
			name = g.of(families[name])
		case name == "atom" && depth < -5:
			return g.of("a|b")
		case choices[name] != "":
			return g.fill(g.of(choices[name]), t, u, depth-1)
		}
		return g.operand(name, depth)
	})
}
