package scalar

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/testing/postgres"
)

var (
	batches   = flag.Int("batches", 10, "how many batches of generated expressions to compare with PostgreSQL")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first batch")
)

const (
	batchSize = 250
	inexact   = 10 // of them, which come first
	tableSize = 6
)

// answersFunction gives an expression's answer for each row. It goes row by row only if one fails.
const answersFunction = `CREATE FUNCTION answers(expr text) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
	query text := 'SELECT array_agg(json_build_object(''type'', pg_typeof(x), ''text'', CASE WHEN x IS NOT NULL THEN concat(x) END,
		''json'', to_jsonb(x)::text) ORDER BY id) FROM (SELECT id, ' || expr || ' AS x FROM t WHERE id BETWEEN $1 AND $2 OFFSET 0) s';
	result json[];
	one json[];
BEGIN
	EXECUTE query INTO result USING 0, 1000;
	RETURN to_json(result);
EXCEPTION WHEN OTHERS THEN
	FOR i IN 0 .. (SELECT max(id) FROM t) LOOP
		BEGIN
			EXECUTE query INTO one USING i, i;
			result := result || one;
		EXCEPTION WHEN OTHERS THEN
			result := result || json_build_object('error', SQLSTATE || ' ' || SQLERRM);
		END;
	END LOOP;
	RETURN to_json(result);
END $$`

type answer struct {
	Type, Error string
	Text, JSON  *string
}

func (a answer) String() string {
	switch {
	case a.Error != "":
		return "error " + a.Error
	case a.Text == nil:
		return a.Type + " null"
	}
	return fmt.Sprintf("%s %.300q, as JSON %.300s", a.Type, *a.Text, *a.JSON)
}

// fillTable gives PostgreSQL random rows, and returns them in stored form.
func fillTable(t *testing.T, conn *pgx.Conn, g *generator) (columns table, rows []jsonval.Value) {
	var definitions, tuples []string
	for _, name := range sampleTypes {
		definitions = append(definitions, columnOf(name, 0)+" "+name, columnOf(name, 1)+" "+name)
	}
	columns = newTable(t, definitions...)
	for id := range tableSize {
		var literals []string
		var values []*Expr
		for i := range columns {
			name := sampleTypes[i/2]
			literals = append(literals, g.sample(name)+"::"+name)
			values = append(values, table{}.mustBind(t, literals[i]))
		}
		row, err := CompileObject(nil, Stored, each(columns, (*Expr).String), values).Eval(expression.Scope{})
		check(t, err)
		rows, tuples = append(rows, row), append(tuples, fmt.Sprintf("(%d, %s)", id, strings.Join(literals, ", ")))
	}
	_, err := conn.Exec(t.Context(), fmt.Sprintf("DROP TABLE IF EXISTS t; CREATE TABLE t (id int, %s); INSERT INTO t VALUES %s",
		strings.Join(definitions, ", "), strings.Join(tuples, ", ")))
	check(t, err)
	return columns, rows
}

// ourAnswer also checks what the rewrites rely on, and that the stored form gives the value back.
func ourAnswer(t *testing.T, columns table, e *Expr, row jsonval.Value) (answer, error) {
	scope := &expression.Scope{Value: row}
	stored, err := Compile(columns.layout(), Stored, e).Eval(*scope)
	if err != nil {
		if !e.CanFail() {
			t.Errorf("%s cannot fail, but: %v", e, err)
		}
		return answer{Error: err.Error()}, err
	}
	v, err := e.Type.Read(stored)
	check(t, err)
	null := func(id ColumnID) bool { return row.Field(columns[id].Name) == jsonval.Null }
	if e.IsStrict(null) && !v.IsNull() || e.Type == Boolean && e.RejectsNulls(null) && v.Bool() {
		t.Errorf("%s is said to reject the nulls of %s, but is %s", e, row, stored)
	}
	a := answer{Type: cmp.Or(e.Type.Base(), Text).String()}
	if !v.IsNull() {
		a.Text, a.JSON = new(e.Type.Format(v)), new(JSONB.Format(String(string(Output.Append(nil, e.Type, v)))))
	}
	return a, nil
}

// lazy finds what need not run all of its parts. PostgreSQL may fail in a part that we leave out.
var lazy = regexp.MustCompile(`CASE|coalesce|nullif| AND | OR | IN \(|NULL|\) (?:[=<>]+|IS .*FROM) \(`)

func TestExpressionsAgreeWithPostgreSQL(t *testing.T) {
	conn := postgres.ConnectFrom(t, 18)
	_, err := conn.Exec(t.Context(), answersFunction)
	check(t, err)
	counts := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+uint64(*batches); seed++ {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
		columns, rows := fillTable(t, conn, g)
		var texts []string
		var astray []bool
		for range batchSize {
			name := pick(g, sampleTypes)
			for g.IntN(40) > len(forms[name]) { // so that each form has about the same chance
				name = pick(g, sampleTypes)
			}
			g.astray = false
			if len(texts) < inexact {
				texts = append(texts, g.fill(g.of(approximations), "float8", "", 0))
			} else {
				texts = append(texts, g.expression(name, g.IntN(3)))
			}
			astray = append(astray, g.astray)
		}
		var result []byte
		var answers [][]answer
		check(t, conn.QueryRow(t.Context(), "SELECT json_agg(answers(e)) FROM unnest($1::text[]) e", texts).Scan(&result))
		check(t, json.Unmarshal(result, &answers))

		for i, text := range texts {
			e, refused := columns.bind(text)
			for j, want := range answers[i] {
				got, err := answer{Error: fmt.Sprint(refused)}, refused
				if refused == nil {
					got, err = ourAnswer(t, columns, e, rows[j])
				}
				if i < inexact && nearly(got, want) {
					got = want
				}
				outcome := judge(text, astray[i], got, want, err, refused != nil)
				if counts[outcome]++; outcome == "differ" {
					t.Errorf("seed %d: %s\n with %s\n  got %v\n want %v", seed, text, columns.used(text, rows[j]), got, want)
					break
				}
			}
		}
	}
	t.Log(counts)
	if total := *batches * batchSize * tableSize; counts["equal"] < total*2/3 || counts["unsupported"] > total/15 {
		t.Errorf("too few answers were compared: %v", counts)
	}
}

func nearly(got, want answer) bool {
	if got.Text == nil || want.Text == nil || got.Type != want.Type {
		return false
	}
	a, _ := strconv.ParseFloat(*got.Text, 64)
	b, _ := strconv.ParseFloat(*want.Text, 64)
	return math.Abs(a/b-1) < 1e-13
}

func judge(text string, astray bool, got, want answer, err error, refused bool) string {
	switch {
	case got.Error == "" && got.String() == want.String() && (got.Text == nil || *got.Text == *want.Text):
		return "equal"
	case got.Error != "" && want.Error != "":
		return "both fail"
	case errors.Is(err, ErrUnsupported) || refused && (astray || strings.Contains(got.Error, "not supported") && !strings.Contains(got.Error, "does not exist")):
		return "unsupported"
	case astray && strings.HasPrefix(want.Error, "42"): // such as a call that PostgreSQL's larger catalog makes ambiguous
		return "only we accept"
	case strings.HasPrefix(want.Error, "22") && lazy.MatchString(text):
		return "we left out what fails"
	}
	return "differ"
}

// The texts have few letters, so that a match can often be shared among the groups in several ways.
func TestThePatternsThatAreAcceptedFindTheGroupsThatPostgreSQLDoes(t *testing.T) {
	g := &generator{Rand: rand.New(rand.NewPCG(*firstSeed, 0))}
	var piece func(depth int) string
	piece = func(depth int) (text string) {
		for range 1 + g.IntN(3) {
			atom := g.of("a|b|c|ab|.|[ab]|[^a]")
			if depth > 0 && g.IntN(2) == 0 {
				atom = g.of("(|(|(?:") + piece(depth-1) + pick(g, []string{"", "", "|" + piece(0), "|^", "|$", "|"}) + ")"
			}
			text += atom + g.of("||||*|+|?|{2}|{1,2}")
		}
		return text
	}
	// Nexmark's q21 comes first.
	patterns, texts, ours := []string{"(&|^)channel_id=([^&]*)"}, []string{"a=1&channel_id=7&b"}, []string{"{&,7}"}
	for len(patterns) < 500**batches {
		pattern := piece(1 + g.IntN(2))
		re, err := finder(pattern, "")
		for i := 0; i < 10 && err == nil; i++ {
			text := join(make([]int, g.IntN(9)), "", func(int) string { return g.of("a|a|b|b|c") })
			groups, _ := newArray(Text, findGroups(re, text))
			patterns, texts, ours = append(patterns, pattern), append(texts, text), append(ours, Text.ArrayOf().Format(groups))
		}
	}
	_, err := finder(patterns[0], "")
	check(t, err)
	var differing []string
	check(t, postgres.ConnectFrom(t, 18).QueryRow(t.Context(), `SELECT (array_agg(format('%s in %L is %s, not %s', p, s, regexp_match(s, p), ours)))[:20]
		FROM unnest($1::text[], $2::text[], $3::text[]) u(p, s, ours) WHERE coalesce(regexp_match(s, p)::text, '{}') <> ours`,
		patterns, texts, ours).Scan(&differing))
	if len(differing) > 0 {
		t.Errorf("seed %d:\n%s", *firstSeed, strings.Join(differing, "\n"))
	}
}

func TestTheOrderAndKeyFormsAgreeWithPostgreSQL(t *testing.T) {
	conn := postgres.ConnectFrom(t, 18)
	for _, name := range sampleTypes {
		literals := append(each(strings.Split(samples[name], "|"), quoted), "NULL")
		values := each(literals, func(literal string) *Expr { return table{}.mustBind(t, literal+"::"+name) })
		for order, key := range map[string]SortKey{
			"ASC": {}, "ASC NULLS FIRST": {NullsFirst: true}, "DESC": {Descending: true, NullsFirst: true}, "DESC NULLS LAST": {Descending: true},
		} {
			var ranks []int
			check(t, conn.QueryRow(t.Context(), fmt.Sprintf(`SELECT array_agg(r ORDER BY i) FROM (SELECT i, rank() OVER (ORDER BY x::%s %s) r
				FROM unnest(ARRAY[%s]) WITH ORDINALITY u(x, i)) s`, name, order, strings.Join(literals, ", "))).Scan(&ranks))
			var orders, keys []jsonval.Value
			for _, key.Expr = range values {
				// The second key must count only between peers.
				form, err := CompileOrder(nil, []SortKey{key, {Expr: True}}).Eval(expression.Scope{})
				check(t, err)
				orders, keys = append(orders, form), append(keys, jsonval.Value(Key.Append(nil, key.Expr.Type, key.Expr.Value)))
			}
			for i := range values {
				if canonical, _ := keys[i].Canonical(); canonical != keys[i] {
					t.Errorf("the key %s is not canonical", keys[i])
				}
				for j := range values {
					if want := cmp.Compare(ranks[i], ranks[j]); cmp.Compare(orders[i], orders[j]) != want || (keys[i] == keys[j]) != (want == 0) {
						t.Errorf("%s and %s compare as %d in %s, but their forms are %s, %s and %s, %s", values[i], values[j], want, order, orders[i], keys[i], orders[j], keys[j])
					}
				}
			}
		}
	}
}

func TestColumnNamesAreThoseOfPostgreSQL(t *testing.T) {
	const query = `SELECT a, t.a, 1, a + 1, abs(a), a::text, 1::int, 1::float8::text, 'a'::varchar(3), true, CASE WHEN true THEN a END,
		CASE WHEN true THEN 1 ELSE a END, coalesce(a), nullif(a, 1), least(a), ARRAY[a], (ARRAY[a])[1], extract(year FROM DATE '2026-01-01'),
		trim('a'), INTERVAL '1' DAY, position('a' IN 'b'), DATE '2026-01-01' AT TIME ZONE 'UTC', EXISTS (SELECT), (SELECT max(1)), (SELECT 1 AS b),
		(SELECT 1)::text, a IN (SELECT 1), a IS NULL, 'a' COLLATE "C" FROM (SELECT 1 AS a) t`
	rows, err := postgres.ConnectFrom(t, 18).Query(t.Context(), query)
	check(t, err)
	defer rows.Close()
	for i, target := range parse(t, query).TargetList {
		if got, want := ColumnName(target.GetResTarget().Val), rows.FieldDescriptions()[i].Name; got != want {
			t.Errorf("column %d is named %s, want %s", i+1, got, want)
		}
	}
}
