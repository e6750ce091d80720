package compiler

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
)

const (
	counted = "SELECT k, window_start AS w, window_end AS e, count(*) AS c FROM HOP(s, at, INTERVAL '1 minute', INTERVAL '3 minutes') GROUP BY k, window_start, window_end"
	summed  = "SELECT n, window_start AS w, sum(k) AS c FROM TUMBLE(s, at, INTERVAL '2 minutes') GROUP BY n, window_start"
	later   = "(SELECT 1 FROM s b WHERE b.k = a.k AND b.n > a.n AND b.at BETWEEN a.at - INTERVAL '20 seconds' AND a.at + INTERVAL '1 minute')"
)

// The same query on a source with no WATERMARK forgets nothing, and so has the right answer.
func TestWhatGoesByWindowsOrTimeBoundsExpiresAndGivesTheSameRows(t *testing.T) {
	const timeless = "CREATE SOURCE s (k int, n int) INCLUDE TIMESTAMP AS at;\n"
	for name, query := range map[string]string{
		"the most of each window": "SELECT a.* FROM hops a JOIN (SELECT w, max(c) AS c FROM hops GROUP BY w) m ON a.w = m.w AND a.c >= m.c",
		"windows of two lengths":  "SELECT a.*, b.c AS d FROM hops a FULL JOIN tumbles b ON a.k = b.n AND a.w = b.w",
		"the window before":       "SELECT a.w, sum(a.c - b.c) FROM hops a JOIN (SELECT *, e + INTERVAL '5 minutes' AS x FROM hops) b ON a.k = b.k AND a.e = b.x GROUP BY a.w",
		"no partner":              "SELECT * FROM hops a WHERE NOT EXISTS (SELECT 1 FROM tumbles b WHERE a.k = b.n AND a.e = b.w)",
		"a top":                   "SELECT * FROM (SELECT *, rank() OVER (PARTITION BY w ORDER BY c DESC) AS r FROM hops) x WHERE r <= 2",
		"a running sum":           "SELECT *, sum(c) OVER (PARTITION BY w ORDER BY n) FROM tumbles",
		"exists":                  "SELECT k, n, at FROM s a WHERE EXISTS " + later,
		"not exists":              "SELECT k, n, at FROM s a WHERE NOT EXISTS " + later,
		"exists as a value":       "SELECT k, n, at, EXISTS " + later + " FROM s a",
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(3) {
				t.Logf("seed %d", seed)
				emit := []string{"", " EMIT ON WINDOW CLOSE"}[seed%2]
				run := func(source, emit string, o memrun.Options) (string, *memrun.Job, []*graph.Store) {
					o.Partitions = 2
					job, running := start(t, fmt.Sprintf("%sCREATE VIEW hops AS %s%s; CREATE VIEW tumbles AS %s%[3]s; CREATE MATERIALIZED VIEW v AS %[5]s",
						source, counted, emit, summed, query), o)
					random := rand.New(rand.NewPCG(seed, 0))
					for i := range 150 {
						sell(running, random.Int32N(2), time.Duration(i/2)*25*time.Second, random.IntN(4), random.IntN(5))
						for range random.IntN(40) {
							running.Act()
						}
					}
					must(t, running.Settle())
					must(t, running.Finish(true))
					if grows := job.Explain(); source == sales && !strings.HasSuffix(grows, "without bound: v\n") {
						t.Errorf("the plan is:\n%s", grows)
					}
					g, err := graph.Of(job.Topology)
					must(t, err)
					return outcome(t, job, running), running, g.Stores
				}
				want, _, _ := run(timeless, "", memrun.Options{})
				got, running, stores := run(sales, emit, memrun.Options{Chaos: rand.New(rand.NewPCG(seed, 1)), CrashEvery: 500, Rescales: seed == 2})
				equal(t, got, want)
				for _, s := range stores {
					if seed < 2 && strings.HasPrefix(s.Name, "v-") && s.Name != "v-errors" && s.Kind != "copies" && !hasDropped(running, s.Name) {
						t.Errorf("%s has dropped nothing", s.Name)
					}
				}
			}
		})
	}
}

func hasDropped(running *memrun.Job, store string) bool {
	const dropMarker = "\x13"
	return slices.ContainsFunc(running.Read(running.Changelog(store), 0), func(e memrun.Entry) bool { return string(e.Key) == dropMarker })
}

func TestAJoinOfWindowsWaitsForASideThatIsSilentForDays(t *testing.T) {
	const windows = "SELECT k, window_start AS w, count(*) AS c FROM TUMBLE(%s, at, INTERVAL '1 minute') GROUP BY k, window_start"
	job, running := start(t, sales+strings.Replace(sales, " s ", " quiet ", 1)+fmt.Sprintf("CREATE MATERIALIZED VIEW v AS "+
		"SELECT a.c, b.c AS d FROM ("+windows+") a JOIN ("+windows+") b USING (k, w)", "s", "quiet"), memrun.Options{Partitions: 1})
	quietly := record.Record{Time: 1e12, Value: []byte(`{"k":1}`)}
	running.Produce("quiet", 0, quietly)
	sell(running, 0, 0, 1, 0)
	for hour := range 50 {
		for minute := range 6 {
			sell(running, 0, time.Duration(hour*6+minute+1)*time.Minute, 1, 0)
		}
		must(t, running.Advance(time.Hour))
	}
	running.Produce("quiet", 0, quietly)
	must(t, running.Finish(true))
	equal(t, outcome(t, job, running), `{"c":1,"d":2}`)
}
