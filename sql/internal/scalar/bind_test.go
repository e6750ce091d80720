package scalar

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/lang/userfunc"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

func someColumns(t testing.TB) table {
	return newTable(t, "a int", "b bigint", "n numeric(8,2)", "s text", "at timestamp", "zoned timestamptz", "j jsonb")
}

func TestAMistakeIsRefusedAtItsPlace(t *testing.T) {
	const replay = " would give another answer on a replay: use a column, such as the record's time"
	columns := someColumns(t)
	for marked, want := range map[string]string{ // » marks the place
		"1 + »lengtth(s)":                  `the function lengtth is unknown or not supported: did you mean "length"?`,
		"a »+ s":                           "the operator integer + text does not exist, or is not supported: a cast may help",
		"'1' »+ '2'":                       "the operator unknown + unknown could mean several things: add a cast",
		"a »= 'one'":                       `invalid input syntax for type integer: "one"`,
		"a > 1 AND »s":                     "argument of AND must be type boolean, not type text",
		"»coalesce(a, s)":                  "COALESCE types integer and text cannot be matched",
		"s::»timestampp":                   `the type timestampp is unknown or not supported: did you mean "timestamp"?`,
		"s::»json":                         "the type json, which keeps spaces and repeated fields, is not supported: write jsonb",
		"at < »now()":                      "now()" + replay,
		"»CURRENT_DATE":                    "CURRENT_DATE" + replay,
		"»DATE 'today'":                    `"today" as a date, which is written like '1970-01-01', is not supported`,
		"»extract(yeear FROM at)":          `the field "yeear" of type timestamp without time zone is not supported: did you mean "year"?`,
		"»timezone('+02:00', at)":          `the time zone "+02:00", which is not a name such as Europe/Lisbon or UTC, is not supported`,
		"»to_char(at, 'DDth')":             `the pattern at "th" (plain letters go in double quotes) is not supported`,
		`s »~ '\bword'`:                    `\b in a regular expression is not supported`,
		"»regexp_match(s, '(a|ab)(c|bc)')": "a pattern whose groups are repeated, or can share a match in several ways, is not supported",
		"»lower(DISTINCT s)":               "lower is not an aggregate or a window function",
	} {
		_, err := columns.bind(strings.Replace(marked, "»", "", 1))
		at := int32(len("SELECT ") + strings.Index(marked, "»"))
		if got, _ := errors.AsType[*syntax.Error](err); got == nil || *got != (syntax.Error{Pos: at, Message: want}) {
			t.Errorf("%s: got %#v, want %q at %d", marked, err, want, at)
		}
	}
}

func TestRepeatedOperandsAreBounded(t *testing.T) {
	text := strings.Repeat("(", 60) + "(a > 0)" + strings.Repeat(" BETWEEN (a > 1) AND (a > 2))", 60)
	if _, err := someColumns(t).bind(text); err == nil || !strings.Contains(err.Error(), "200000 parts") {
		t.Errorf("got %v", err)
	}
}

func TestStringIsCanonicalAndBindsAlike(t *testing.T) {
	columns := someColumns(t)
	for text, want := range map[string]string{
		"A+(2*3)":                                 "a + 6",
		"CAST(a AS int8) != b":                    "a::bigint <> b",
		"a between 1 and 2 or not s is null":      "((a >= 1) AND (a <= 2)) OR (NOT (s IS NULL))",
		"a in (1, 2)":                             "a = ANY ('{1,2}'::integer[])",
		"case a when 1 then 'it''s' end":          "CASE WHEN a = 1 THEN 'it''s' ELSE NULL END",
		"at + interval '1' day":                   "at + '1 day'::interval",
		"coalesce(null, j->>'x', s) like 'a%'":    "coalesce(j ->> 'x', s) ~~ 'a%'",
		"case when false then 1 / 0 else - a end": "- a",
		"(array[a, 2])[1] is distinct from 3":     "NOT ((ARRAY[a, 2])[1] IS NOT DISTINCT FROM 3)",
	} {
		e := columns.mustBind(t, text)
		if e.String() != want {
			t.Errorf("%s is shown as %s, want %s", text, e, want)
		}
		if !e.Equal(columns.mustBind(t, want)) {
			t.Errorf("%s does not equal %s", text, want)
		}
	}
}

func TestWhatRewritesAsk(t *testing.T) {
	columns := someColumns(t)
	isA := func(id ColumnID) bool { return id == 0 }
	for text, want := range map[string]string{
		"a = b AND s < 'x'":             "2 conjuncts on [0 1 3], rejects",
		"a = b":                         "1 conjuncts on [0 1], strict, rejects, equality",
		"a IS NOT DISTINCT FROM b":      "1 conjuncts on [0 1], equality",
		"a IS NOT NULL":                 "1 conjuncts on [0], rejects",
		"a IN (1, 2)":                   "1 conjuncts on [0], rejects",
		"a <> ALL (ARRAY[]::int[])":     "1 conjuncts on [0]",
		"a > 0 OR b > 0":                "1 conjuncts on [0 1]",
		"coalesce(a, 0) % 2 > 0":        "1 conjuncts on [0]",
		"b / a > 0":                     "1 conjuncts on [0 1], strict, rejects, can fail",
		"s LIKE 'a%' AND s ~ 'b' ":      "2 conjuncts on [3]",
		"1 < 2":                         "0 conjuncts on []",
		"CASE WHEN a > 0 THEN true END": "1 conjuncts on [0]",
	} {
		e := columns.mustBind(t, text)
		_, _, _, equality := e.Equality()
		got := fmt.Sprintf("%d conjuncts on %v", len(e.Conjuncts()), e.Columns())
		for i, holds := range []bool{e.IsStrict(isA), e.RejectsNulls(isA), e.CanFail(), equality} {
			if holds {
				got += ", " + []string{"strict", "rejects", "can fail", "equality"}[i]
			}
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}

	e := columns.mustBind(t, "a > 1 AND (b > a OR s = 'x')").Substitute(map[ColumnID]*Expr{0: Constant(Integer, Int(2)), 3: Null(Text)})
	if got, want := e.String(), "(b > '2'::bigint) OR NULL"; got != want {
		t.Errorf("substituted to %s, want %s", got, want)
	}

	for text, want := range map[string]string{
		"INTERVAL '1 day' + at::timestamptz - INTERVAL '90 min'": "at 22h30m0s",
		"at + INTERVAL '1 month'":                                "at + '1 mon'::interval 0s",
		"at - zoned":                                             "at::timestamp with time zone - zoned 0s",
	} {
		if base, by := columns.mustBind(t, text).Shifted(); fmt.Sprint(base, " ", by) != want {
			t.Errorf("%s is %s shifted by %s, want %s", text, base, by, want)
		}
	}
}

func TestAUsersFunctionIsTypedByItsSignature(t *testing.T) {
	type point struct{ X, Y int }
	var funcs []*userfunc.Func
	for name, fn := range map[string]any{
		"shout":   strings.ToUpper,
		"fields":  strings.Fields,
		"later":   func(at time.Time, by time.Duration) time.Time { return at.Add(by) },
		"since":   func(a, b time.Time) time.Duration { return a.Sub(b) },
		"mirror":  func(p point) point { return point{p.Y, p.X} },
		"largest": func(n ...float64) float64 { return slices.Max(n) },
		"known":   func(n *int) bool { return n != nil },
		"doubled": func(b []byte) []byte { return append(b, b...) },
		"broken":  func() (int, error) { return 0, errors.New("no luck") },
	} {
		f, err := userfunc.New(userfunc.Define(name, fn))
		check(t, err)
		funcs = append(funcs, f)
	}
	for text, want := range map[string]string{
		"shout('é')":                                   "text É",
		"shout(NULL)":                                  "text NULL",
		"known(NULL)":                                  "boolean f",
		"fields('a b')":                                "text[] {a,b}",
		"later(DATE '2026-03-02', '1 day 1 us')":       "timestamp with time zone 2026-03-03 00:00:00.000001+00",
		"since('2026-03-02', '2026-03-03 01:00')":      "interval -25:00:00",
		`mirror('{"X": 1, "Y": 2}'::jsonb)`:            `jsonb {"X": 2, "Y": 1}`,
		`mirror('{"X": 1, "Y": 2}')`:                   `jsonb {"X": 2, "Y": 1}`,
		"largest(1, 2.5)":                              "double precision 2.5",
		`doubled('\x00ff')`:                            `bytea \x00ff00ff`,
		"broken()":                                     "broken: no luck",
		"later(DATE '2026-03-02', INTERVAL '1 month')": "argument 2 of later: 1 mon has months, which have no fixed length",
		"shout(1)":                                     "argument 1 of shout: 1 is of type integer, where text is needed: add a cast",
		"shuot('a')":                                   `the function shuot is unknown or not supported: did you mean "shout"?`,
	} {
		var v Value
		e, err := table{}.bind(text, funcs...)
		if err == nil {
			v, err = e.Evaluate()
		}
		got := fmt.Sprint(err)
		if err == nil && v.IsNull() {
			got = e.Type.String() + " NULL"
		} else if err == nil {
			got = e.Type.String() + " " + e.Type.Format(v)
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
