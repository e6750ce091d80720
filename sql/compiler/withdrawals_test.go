package compiler

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	asking "github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
)

func TestASinkHearsOfACorrectionThatFailsItsFilter(t *testing.T) {
	const few = " FROM TUMBLE(s, at, INTERVAL '10 seconds') GROUP BY k, window_start HAVING sum(n) < 5 EMIT ON WINDOW CLOSE"
	for query, want := range map[string]string{
		"SELECT k, sum(n), window_start::time AS w" + few + " WITH (primary_key = 'k') KEY ENCODE TEXT": `
1 {"k":1,"sum":0,"w":"01:46:40"}
2 {"k":2,"sum":0,"w":"01:46:40"}
1 gone
2 {"k":2,"sum":1,"w":"01:46:40"}`,
		"SELECT k, sum(n)" + few: `
 {"k":1,"sum":0}
 {"k":2,"sum":0}
 gone {"k":1,"sum":0}
 {"k":2,"sum":1}
 gone {"k":2,"sum":0}`,
		"SELECT k FROM s a WHERE n = 0 AND NOT EXISTS (SELECT 1 FROM s b WHERE b.k = a.k AND b.n > 5 AND b.at BETWEEN a.at AND a.at + INTERVAL '5 seconds')": `
 {"k":1}
 {"k":2}
 gone {"k":1}`,
	} {
		_, running := start(t, "SET tasks = 1;"+sales+"CREATE SINK out AS "+query, memrun.Options{Partitions: 2})
		sell(running, 0, 0, 1, 0)
		sell(running, 0, 0, 2, 0)
		sell(running, 0, time.Minute, 3, 5)
		must(t, running.Advance(2*time.Minute))
		sell(running, 1, time.Second, 1, 7)
		must(t, running.Settle())
		sell(running, 1, time.Second, 2, 1)
		must(t, running.Finish(true))
		equal(t, written(running), want)
	}
}

// written lists the records of the topic out, in order.
func written(running *memrun.Job) string {
	var text strings.Builder
	for _, e := range running.Read("out", 0) {
		if e.Value == nil {
			e.Value = []byte("gone")
		}
		fmt.Fprintf(&text, "\n%s %s", e.Key, e.Value)
		for _, h := range e.Headers {
			if h.Key == record.WithdrawnHeader {
				fmt.Fprintf(&text, " %s", h.Value)
			}
		}
	}
	return text.String()
}

func TestATotalThatLacksARowIsWithheld(t *testing.T) {
	const table = "CREATE TABLE t (id int PRIMARY KEY, k text, n int, note text);"
	const view = "CREATE MATERIALIZED VIEW v AS %s; CREATE SINK out FROM v WITH (primary_key = 'k') KEY ENCODE TEXT"
	const byKey, inAll = "SELECT k, sum(6 / n) FROM t GROUP BY k", "SELECT 'a' AS k, count(*) AS sum FROM t WHERE 6 / n > 0"
	for _, c := range []struct {
		name, settings, query, bad, want string
	}{
		{"an argument fails", "", byKey, `"n":0`, "6 gone 9"},
		{"a filter fails", "", inAll, `"n":0`, "1 gone 2"},
		{"the filter of a GROUP BY fails", "", "SELECT k, count(*) AS sum FROM t WHERE 6 / n > 0 GROUP BY k", `"n":0`, "1 gone 2"},
		{"a row is too long", "", "SELECT k, sum(n) FROM t GROUP BY k", `"n":5,"note":"` + strings.Repeat("x", 960_000) + `"`, "1 gone 3"},
		{"the job skips", oneByOne, byKey, `"n":0`, "6 9"},
	} {
		t.Run(c.name, func(t *testing.T) {
			job, running := start(t, c.settings+table+fmt.Sprintf(view, c.query), memrun.Options{Partitions: 1})
			for i, row := range []string{`"id":1,"n":1`, `"id":2,` + c.bad, `"id":2,"n":2`} {
				running.Produce("t", 0, record.Record{Time: 1e12, Value: []byte(`{"k":"a",` + row + `}`)})
				must(t, running.Settle())
				err := job.CheckView(t.Context(), asking.HostOf(running), "v")
				if refused := err != nil && strings.Contains(err.Error(), "v has no answer while a row fails"); refused != (i == 1 && c.settings == "") {
					t.Errorf("after %.20s, a query gives %v", row, err)
				}
			}
			got := strings.NewReplacer("\na ", " ", `{"k":"a","sum":`, "", "}", "").Replace(written(running))
			equal(t, strings.TrimPrefix(got, " 0"), c.want)
		})
	}
}

func TestAWithheldTotalFollowsAChangeOfPolicy(t *testing.T) {
	const text = `CREATE TABLE t (id int PRIMARY KEY, k text, n int);
CREATE MATERIALIZED VIEW v AS SELECT k, sum(6 / n) FROM t GROUP BY k; CREATE SINK out FROM v KEY ENCODE TEXT`
	_, running := start(t, text, memrun.Options{Partitions: 2})
	for _, row := range []string{`{"id":1,"k":"a","n":1}`, `{"id":2,"k":"a","n":0}`} {
		running.Produce("t", 0, record.Record{Time: 1e12, Value: []byte(row)})
		must(t, running.Settle())
	}
	want := "\na {\"k\":\"a\",\"sum\":6}\na gone"
	equal(t, written(running), want)
	for _, settings := range []string{oneByOne, oneByOne, ""} {
		job, err := compile(t, settings+text)
		must(t, err)
		g, err := graph.Of(job.Topology)
		must(t, err)
		running.Upgrade(g)
		running.Crash(false)
		must(t, running.Settle())
	}
	equal(t, written(running), want+want)
}

func TestANullGroupHasAKeyAsText(t *testing.T) {
	_, running := start(t, `CREATE SOURCE t (k text);
CREATE MATERIALIZED VIEW v AS SELECT k, count(*) FROM t GROUP BY k; CREATE SINK out FROM v KEY ENCODE TEXT`, memrun.Options{Partitions: 1})
	for _, row := range []string{`{"k":""}`, `{"k":null}`, `{}`} {
		running.Produce("t", 0, record.Record{Time: 1e12, Value: []byte(row)})
		must(t, running.Settle())
	}
	equal(t, written(running), "\n {\"k\":\"\",\"count\":1}\n\x00 {\"k\":null,\"count\":1}\n\x00 {\"k\":null,\"count\":2}")
}
