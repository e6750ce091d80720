package query

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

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
	text, err := os.ReadFile("testdata/queries.sql")
	if err != nil {
		t.Fatal(err)
	}
	conn := postgres.Connect(t)
	for seed, kinds := range [][3]string{{"table", "table", "table"}, {"stream", "table", "stream"}} {
		for i, query := range strings.Split(string(text), "\n") {
			if query == "" || strings.HasPrefix(query, "--") {
				continue
			}
			t.Run(fmt.Sprintf("%s line %d", kinds[0], i+1), func(t *testing.T) {
				f := newFixture(t, kinds[0]+" a: "+testColumns, kinds[1]+" b: "+testColumns, kinds[2]+" c: "+testColumns)
				f.view("v", query)
				f.start(2)
				random := rand.New(rand.NewPCG(uint64(seed), uint64(i)))
				for step := range 90 {
					source, id := step%3, step/3
					if kinds[source] == "table" {
						id = random.IntN(20)
					}
					row := randomRow(random, id)
					if kinds[source] == "table" && random.IntN(6) == 0 {
						row = ""
					}
					if f.put("abc"[source:source+1], fmt.Sprint(id), row); step%30 == 29 {
						f.must(f.run.Finish(false))
					}
				}
				f.copyTo(conn)
				if diff := cmp.Diff(f.answerOf(conn, query, f.views["v"].Order != nil), f.answer("v")); diff != "" {
					t.Errorf("%s\n(-PostgreSQL +view):\n%s", query, diff)
				}
			})
		}
	}
}
