package plan_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/pipeline"
	"github.com/levada-streams/levada/sql"
	"github.com/levada-streams/levada/streams"
)

// noting notes the total of each row that passes.
type noting struct {
	graph.Source
	totals  *[]string
	decoded string
}

var totalField = regexp.MustCompile(`"total":(\d+)`)

func (n *noting) Decode(r *record.Record, settled bool) ([]byte, int64, error) {
	n.decoded = string(totalField.FindSubmatch(r.Value)[1])
	return n.Source.Decode(r, settled)
}

func (n *noting) Emit(s graph.Stamp) error {
	*n.totals = append(*n.totals, n.decoded)
	return n.Source.Emit(s)
}

// runInto runs a job in memory, where no sink connects. It notes the total of each row that is sent to PostgreSQL.
func runInto(t *testing.T, totals *[]string, text string) *memrun.Job {
	path := filepath.Join(t.TempDir(), "job")
	err := os.WriteFile(path, []byte(text), 0o600)
	var top *streams.Topology
	if err == nil && strings.HasPrefix(text, "CREATE") {
		var job *sql.Job
		if job, err = sql.Load(path); err == nil {
			top = job.Topology
		}
	} else if err == nil {
		top, err = pipeline.Load(path)
	}
	if err != nil {
		t.Fatal(err)
	}
	g, err := graph.Of(top)
	if err != nil {
		t.Fatal(err)
	}
	for _, n := range g.Nodes {
		if wire := n.Wire; n.Input != nil && n.Input.Shuffle != nil && n.Input.Shuffle.Async != nil {
			n.Wire = func(rt graph.Runtime, next func(int) []any) []any {
				return []any{&noting{Source: wire(rt, next)[0].(graph.Source), totals: totals}}
			}
		}
	}
	running := memrun.New(g, memrun.Options{Partitions: 2, Dir: t.TempDir(), Now: 2e12, Logger: slog.New(slog.DiscardHandler)})
	t.Cleanup(running.Stop)
	return running
}

func TestACorrectionNeverLeavesAWrongRowInPostgres(t *testing.T) {
	const (
		url      = "'postgres://127.0.0.1/unused'"
		window   = "{name: w, window: {tumbling: 10s, emit: final}, aggregate: {total: {sum: value.n}}}, "
		over     = "{name: o, over: {rows: all}, aggregate: {total: {sum: value.n}}}, "
		appended = "but rows are only appended to t"
	)
	steps := func(steps, mode string) string {
		return "{app: a, sources: {s: {}}, steps: [{key_by: value.k}, " + steps + "{to: {postgres: " + url + ", table: t" + mode + "}}]}"
	}
	query := func(having string) string {
		return "CREATE SOURCE s (k int, n int, WATERMARK FOR at AS at) INCLUDE TIMESTAMP AS at; CREATE SINK t AS " +
			"SELECT k, sum(n) AS total FROM TUMBLE(s, at, INTERVAL '10 seconds') GROUP BY k, window_start " + having +
			" EMIT ON WINDOW CLOSE WITH (connector = 'postgres', url = " + url + ") FORMAT PLAIN ENCODE JSON"
	}
	for name, c := range map[string]struct{ job, rows, refusal string }{
		"windows as a stream":        {steps(window+"{key_by: key}, ", ""), "1", appended},
		"windows that are appended":  {steps(window, ", mode: append"), "1", appended},
		"over":                       {steps(over, ""), "1 3 5", appended},
		"a row that was never there": {steps(window+"{key_by: key}, {filter: value.total > 5}, ", ""), "8", ""},
		"an upsert":                  {steps(window+"{key_by: key}, ", ", mode: upsert"), "1 8", ""},
		"an upsert after a filter":   {steps(window+"{key_by: key}, {filter: value.total < 5}, ", ", mode: upsert"), "1", "which has no deletions"},
		"SQL":                        {query(""), "1", appended},
		"SQL with HAVING":            {query("HAVING sum(n) < 5"), "1", appended},
	} {
		t.Run(name, func(t *testing.T) {
			var totals []string
			running := runInto(t, &totals, c.job)
			send := func(partition int32, second int64, n int) error {
				running.Produce("s", partition, record.Record{Time: 1e12 + second*1000, Key: []byte("1"), Value: fmt.Appendf(nil, `{"k":1,"n":%d}`, n)})
				return running.Settle()
			}
			if err := errors.Join(send(0, 0, 1), send(0, 11, 2), send(0, 12, 2), running.Advance(2*time.Minute)); err != nil {
				t.Fatal(err)
			}
			// A partition that wakes up corrects even a window of SQL, whose watermark is a cut-off.
			if err := send(1, 1, 7); (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
				t.Errorf("the correction gave %v, want %q", err, c.refusal)
			}
			if got := strings.Join(totals, " "); got != c.rows {
				t.Errorf("the table got %q, want %q", got, c.rows)
			}
		})
	}
}
