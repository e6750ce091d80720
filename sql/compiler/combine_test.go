package compiler

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	asking "github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
)

const (
	sales  = "CREATE SOURCE s (k int, n int, price numeric, WATERMARK FOR at AS at - INTERVAL '2 seconds') INCLUDE TIMESTAMP AS at;\n"
	totals = "count(*), sum(price), min(n), max(n), avg(n) FILTER (WHERE n > 3)"
	// oneByOne has each record go by itself, since any might have to be skipped.
	oneByOne = "SET on_error = 'skip';\n"
)

func start(t *testing.T, text string, o memrun.Options) (*plan.Job, *memrun.Job) {
	t.Helper()
	job, err := compile(t, text)
	must(t, err)
	return job, startJob(t, job, o)
}

func startJob(t *testing.T, job *plan.Job, o memrun.Options) *memrun.Job {
	t.Helper()
	g, err := graph.Of(job.Topology)
	must(t, err)
	o.Dir, o.Now, o.Logger = t.TempDir(), 2e12, slog.New(slog.DiscardHandler)
	running := memrun.New(g, o)
	t.Cleanup(running.Stop)
	return running
}

func sell(running *memrun.Job, partition int32, at time.Duration, k, n int) {
	running.Produce("s", partition, record.Record{Time: 1e12 + at.Milliseconds(), Value: fmt.Appendf(nil, `{"k":%d,"n":%d,"price":%d.%d}`, k, n, n, k)})
}

// outcome lists in order a job's view v, and what it has written to out or parked.
func outcome(t *testing.T, job *plan.Job, running *memrun.Job) string {
	t.Helper()
	var lines []string
	for _, topic := range []string{"out", memrun.App + "-late"} {
		for _, e := range running.Read(topic, 0) {
			lines = append(lines, fmt.Sprintf("%s %s at %d", topic, e.Value, e.Time-1e12))
		}
	}
	if v, ok := job.Tables["v"]; ok {
		for row, err := range streams.Query(asking.HostOf(running), v).All(t.Context()) {
			must(t, err)
			lines = append(lines, string(row.Value))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func TestCombiningChangesNoResult(t *testing.T) {
	const hops = " FROM HOP(s, at, INTERVAL '4 seconds', INTERVAL '10 seconds') GROUP BY k, window_start"
	for _, c := range []struct {
		name, text string
		spares     bool // some of the records of a repartition
	}{
		{"a view", "CREATE MATERIALIZED VIEW v AS SELECT k, " + totals + " FROM s GROUP BY k", true},
		{"windows that update", "CREATE MATERIALIZED VIEW v AS SELECT k, window_start, " + totals + hops, true},
		{"final windows", "CREATE SINK out AS SELECT k, window_start, " + totals + hops + " EMIT ON WINDOW CLOSE", true},
		{"a top of final windows", "CREATE VIEW w AS SELECT k, window_start, sum(n) AS n" + hops + ` EMIT ON WINDOW CLOSE;
			CREATE MATERIALIZED VIEW v AS SELECT * FROM (SELECT *, rank() OVER (PARTITION BY window_start ORDER BY n DESC) AS r FROM w) x WHERE r <= 2`, true},
		{"sessions", "CREATE SINK out AS SELECT k, window_start, " + totals +
			" FROM SESSION(s, at, INTERVAL '1 second') GROUP BY k, window_start EMIT ON WINDOW CLOSE", false},
		{"a sink of every update", "CREATE SINK out AS SELECT k, count(*) FROM s GROUP BY k", false},
		{"a function that goes by order", "CREATE MATERIALIZED VIEW v AS SELECT k, min(price) FROM s GROUP BY k", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			run := func(text string, seed uint64, o memrun.Options) (result string, processed int64) {
				o.Partitions, o.CommitInterval = 3, time.Second
				job, running := start(t, text, o)
				random := rand.New(rand.NewPCG(seed, 0))
				for i := range 1500 {
					at := time.Duration(i) * 40 * time.Millisecond
					if random.IntN(10) == 0 {
						at -= time.Duration(random.IntN(6000)) * time.Millisecond
					}
					sell(running, random.Int32N(3), at, random.IntN(6), random.IntN(10))
				}
				must(t, running.Finish(true))
				return outcome(t, job, running), running.Counters()["processed"]
			}
			for seed := range uint64(3) {
				t.Logf("seed %d", seed)
				want, all := run(oneByOne+sales+c.text, seed, memrun.Options{})
				got, fewer := run(sales+c.text, seed, memrun.Options{})
				if equal(t, got, want); want == "" || (fewer < all*4/5) != c.spares {
					t.Errorf("the tasks took %d records, and %d without combining, for %d bytes of results", fewer, all, len(want))
				}
				got, _ = run(sales+c.text, seed, memrun.Options{Memory: 8 << 10, Chaos: rand.New(rand.NewPCG(seed, 1)), CrashEvery: 300})
				equal(t, got, want)
			}
		})
	}
}

func TestARecordThatFailsAfterItWasCombinedIsNotCommitted(t *testing.T) {
	const view = sales + "CREATE MATERIALIZED VIEW v AS SELECT k, count(*) FROM s GROUP BY k;"
	_, running := start(t, view+"CREATE SINK other AS SELECT 1 / n FROM s", memrun.Options{Partitions: 1})
	for _, n := range []int{1, 1, 0, 1} {
		sell(running, 0, 0, 7, n)
	}
	if err := running.Finish(false); err == nil || !strings.Contains(err.Error(), "division by zero") {
		t.Fatal(err)
	}
	job, err := compile(t, view+"CREATE SINK other AS SELECT n FROM s")
	must(t, err)
	g, err := graph.Of(job.Topology)
	must(t, err)
	running.Crash(false)
	running.Upgrade(g)
	must(t, running.Finish(false))
	equal(t, outcome(t, job, running), `{"k":7,"count":4}`)
}

func TestAWindowThatMayBeCorrectedStopsNoOtherFromATop(t *testing.T) {
	job, running := start(t, sales+`
		CREATE VIEW w AS SELECT k, sum(n) AS n FROM TUMBLE(s, at, INTERVAL '10 seconds') GROUP BY k, window_start EMIT ON WINDOW CLOSE;
		CREATE MATERIALIZED VIEW v AS SELECT k, n FROM w ORDER BY n DESC LIMIT 1`, memrun.Options{Partitions: 2})
	for k := range 9 {
		sell(running, 0, 0, k, 20-k)
	}
	sell(running, 1, 0, 0, 0)
	sell(running, 0, 15*time.Second, 0, 0)
	must(t, running.Advance(2*time.Minute)) // the second partition falls idle
	equal(t, outcome(t, job, running), `{"k":0,"n":20}`)
	for k := range 8 {
		sell(running, 1, time.Second, k, -20)
	}
	must(t, running.Advance(time.Minute))
	equal(t, outcome(t, job, running), `{"k":8,"n":12}`)
}

func TestARecordThatTheHostSkipsIsInNoTotal(t *testing.T) {
	job, err := compile(t, sales+"CREATE MATERIALIZED VIEW v AS SELECT k, count(*) FROM s GROUP BY k; CREATE SINK other AS SELECT 1 / n FROM s")
	must(t, err)
	job.Topology.OnError(func(*streams.RecordError) error { return nil })
	running := startJob(t, job, memrun.Options{Partitions: 1})
	for _, n := range []int{1, 1, 0, 1} {
		sell(running, 0, 0, 7, n)
	}
	must(t, running.Finish(false))
	equal(t, outcome(t, job, running), `{"k":7,"count":3}`)
}

func TestARecordFromBehindLinksASessionThatWasClosedToTheOneBefore(t *testing.T) {
	job, running := start(t, sales+`CREATE MATERIALIZED VIEW v AS
		SELECT k, sum(n) FROM SESSION(s, at, INTERVAL '10 seconds') GROUP BY k, window_start HAVING sum(n) > 0 EMIT ON WINDOW CLOSE`, memrun.Options{Partitions: 2})
	sell(running, 0, 0, 7, 1)
	sell(running, 1, 0, 0, 0)
	sell(running, 0, 14*time.Second, 0, 0)
	must(t, running.Advance(2*time.Minute)) // the second partition falls idle
	sell(running, 0, 9*time.Second, 7, 10)
	must(t, running.Advance(time.Second))
	sell(running, 1, 9*time.Second, 7, 100)
	must(t, running.Advance(time.Second))
	must(t, running.Finish(true))
	equal(t, outcome(t, job, running), `{"k":7,"sum":111}`)
}

// The job's own windows may have been kept for a partition, and would correct a result that the rebuild took for the last.
func TestARebuildThatTakesDaysGivesUpOnNoPartition(t *testing.T) {
	fills := func(p *graph.Plan) {
		extent, err := p.Graph.ExtentOf([]string{"v"}, graph.Manifest{})
		must(t, err)
		p.Refill = &graph.Refill{Supply: extent.Supply(nil), Job: "job"}
	}
	job, running := start(t, sales+`
		CREATE VIEW w AS SELECT k, sum(n) AS n FROM TUMBLE(s, at, INTERVAL '10 seconds') GROUP BY k, window_start EMIT ON WINDOW CLOSE;
		CREATE MATERIALIZED VIEW v AS SELECT k, n FROM w ORDER BY n DESC LIMIT 1`, memrun.Options{Partitions: 2, Faults: memrun.Faults{Plan: fills}})
	for k := range 9 {
		sell(running, 0, 0, k, 20-k)
	}
	must(t, running.Finish(false)) // the second partition has nothing, and is idle from now on
	running.Stop()
	must(t, running.Advance(25*time.Hour))
	sell(running, 0, 15*time.Second, 0, 0)
	must(t, running.Advance(2*time.Minute))
	for k := range 8 {
		sell(running, 1, time.Second, k, -20)
	}
	must(t, running.Advance(time.Minute))
	equal(t, outcome(t, job, running), `{"k":8,"n":12}`)
}
