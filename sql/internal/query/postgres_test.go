package query

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/levada-streams/levada/internal/testing/postgres"
)

const testColumns = "id int, k int, v int, s text, n numeric, f float8, at timestamptz, list int[], doc jsonb"

func randomRow(random *rand.Rand, id int) string {
	return fmt.Sprintf(`{"id":%d,"k":%s,"v":%s,"s":%s,"n":%s,"f":%s,"at":"2024-01-01T00:0%d:%s0Z","list":%s,"doc":%s}`, id,
		pick(random, "0", "1", "2", "3", "null"), pick(random, "0", "1", "2", "3", "4", "5", "null"), pick(random, `"a"`, `"b"`, `"B"`, `""`, `"null"`, "null"),
		pick(random, "1", "1.00", "2.5", "-0.125", "null"), pick(random, "0.1", "2", "-7.25", "null"), random.IntN(4), pick(random, "0", "3"),
		pick(random, "[]", "[1]", "[2,null,2]", "[3,1]", "null"), pick(random, "[]", `[1,"a",null]`, `[{"x":[2]}]`, "null"))
}

// With tables, rows are also updated and deleted.
func TestViewsEqualPostgreSQL(t *testing.T) {
	conn, queries := postgres.ConnectFrom(t, 18), statements(t, "testdata/queries.sql", "\n")
	for seed, kinds := range [][3]string{{"table", "table", "table"}, {"stream", "table", "stream"}} {
		for some := range slices.Chunk(queries, 20) {
			t.Run(fmt.Sprintf("seed %d on a %s", seed, kinds[0]), func(t *testing.T) {
				f := newFixture(t, kinds[0]+" a: "+testColumns, kinds[1]+" b: "+testColumns, kinds[2]+" c: "+testColumns)
				for i, query := range some {
					f.view(fmt.Sprint("v", i), query)
				}
				f.start(1 + seed)
				random := rand.New(rand.NewPCG(uint64(seed), 0))
				for step := range 90 {
					source, id := step%3, step/3
					if kinds[source] == "table" {
						id = random.IntN(20)
					}
					row := randomRow(random, id)
					if kinds[source] == "table" && random.IntN(6) == 0 {
						row = ""
					}
					if f.put("abc"[source:source+1], fmt.Sprint(id), row); step%45 == 44 {
						f.must(f.run.Finish(false))
					}
				}
				f.copyTo(conn)
				for i, query := range some {
					f.compare(conn, fmt.Sprint("v", i), query)
				}
			})
		}
	}
}

func TestViewsReadViews(t *testing.T) {
	conn, f := postgres.ConnectFrom(t, 18), newFixture(t, "stream a: "+testColumns)
	f.view("kept", "SELECT id, s, v FROM a WHERE v > 0")
	f.view("totals", "SELECT s, sum(v) AS total FROM kept GROUP BY s")
	f.view("shares", "SELECT id, 100 * v / total AS share FROM kept JOIN totals USING (s)")
	f.start(2)
	random := rand.New(rand.NewPCG(1, 0))
	for id := range 30 {
		f.put("a", fmt.Sprint(id), randomRow(random, id))
	}
	f.must(f.run.Finish(false))
	f.copyTo(conn)
	f.compare(conn, "shares", "SELECT id, 100 * v / sum(v) OVER (PARTITION BY s) AS share FROM a WHERE v > 0 AND s IS NOT NULL")
}

func TestASubqueryFailsOnlyWhileARowNeedsIt(t *testing.T) {
	conn, f := postgres.ConnectFrom(t, 18), newFixture(t, "table a: id int, v int", "table b: id int, v int")
	const query = "SELECT id, CASE WHEN v > 0 THEN (SELECT sum(6 / v) FROM b) END FROM a"
	f.view("v", query)
	f.start(2)
	for _, step := range []struct{ table, row, want string }{
		{"b", `{"id":1,"v":0}`, "id integer|case bigint"},
		{"a", `{"id":1,"v":0}`, "1|null"},
		{"a", `{"id":1,"v":1}`, "error: division by zero"},
		{"a", `{"id":1,"v":-1}`, "1|null"},
		{"a", `{"id":1,"v":2}`, "error: division by zero"},
		{"b", `{"id":1,"v":3}`, "1|2"},
	} {
		f.put(step.table, "1", step.row)
		f.must(f.run.Finish(false))
		f.copyTo(conn)
		if got := f.compare(conn, "v", query); got[len(got)-1] != step.want {
			t.Errorf("after %s got %s, PostgreSQL gives %q, want %q", step.table, step.row, got, step.want)
		}
	}
}

func TestAnErrorGoesWithItsRow(t *testing.T) {
	queries := []string{
		"SELECT sum(6 / v), count(DISTINCT 6 / v), array_agg(id ORDER BY 6 / v, id) FROM a",
		"SELECT id, max(6 / v) FROM a GROUP BY id",
		"SELECT 6 / v, count(*) FROM a GROUP BY 1",
		"SELECT id, 6 / sum(v) FROM a GROUP BY id",
		"SELECT DISTINCT 6 / v FROM a",
		"SELECT id FROM a ORDER BY 6 / v, id LIMIT 1",
		"SELECT id, sum(6 / v) OVER (ORDER BY id), rank() OVER (PARTITION BY 6 / v ORDER BY id) FROM a",
		"SELECT id, 6 / sum(v) OVER (PARTITION BY id) FROM a",
		"SELECT a.id, b.id FROM a FULL JOIN a b ON 6 / a.v = b.id",
		"SELECT a.id, b.id FROM a LEFT JOIN a b ON a.id = b.id AND a.id / b.v > 0",
		"SELECT id FROM a WHERE NOT EXISTS (SELECT FROM a b WHERE a.id = b.id AND a.id / b.v > 0)",
		"SELECT id, id NOT IN (SELECT 6 / v FROM a) FROM a",
		"SELECT id, (SELECT sum(a.id / v) FROM a b WHERE b.id = a.id) FROM a",
		"SELECT unnest(ARRAY[6 / v, id]) FROM a EXCEPT ALL SELECT 3 / v FROM a",
	}
	conn, f := postgres.ConnectFrom(t, 18), newFixture(t, "table a: id int, v int")
	for i, query := range queries {
		f.view(fmt.Sprint("v", i), query)
	}
	f.start(2)
	for _, step := range [][2]string{
		{"1", `{"id":1,"v":0}`}, {"1", ""}, {"1", `{"id":1,"v":0}`}, {"1", `{"id":1,"v":3}`},
		{"2", `{"id":2,"v":0}`}, {"1", `{"id":1,"v":0}`}, {"2", ""}, {"1", `{"id":1,"v":6}`},
	} {
		f.put("a", step[0], step[1])
		f.must(f.run.Finish(false))
		f.copyTo(conn)
		for i, query := range queries {
			f.compare(conn, fmt.Sprint("v", i), query)
		}
	}
}
