package streams_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

func tablesTens(top *streams.Topology, from streams.Topic[string, string]) streams.Table[streams.Windowed[string], int64] {
	return streams.CountWindows(streams.ReadStream(top, from), from.Name+"-counts", streams.Tumbling(10*time.Second).Grace(0))
}

// tablesByStart writes a windowed table out under keys such as "k/10" for the window from second 10.
func tablesByStart[V any](t streams.Table[streams.Windowed[string], V]) {
	streams.Map(t.Updates(), func(w streams.Windowed[string], v V) (string, string, error) {
		return fmt.Sprintf("%s/%d", w.Key, w.Start.Unix()), fmt.Sprint(v), nil
	}).To(tablesOut)
}

var tablesCounts = streams.Outer(func(l, r streams.Maybe[int64]) (string, error) { return fmt.Sprint(l.Value, "+", r.Value), nil })

func TestJoinOfWindowedTablesWaitsForTheSlowerSideAndExpires(t *testing.T) {
	top := streams.NewTopology()
	both := streams.JoinTables(tablesTens(top, tablesLeft), tablesTens(top, tablesRight), "both", tablesCounts)
	tablesByStart(both)
	d := tablesRun(t, 1, top, tablesOut,
		"left k=x@1000 -> k/0=1+0@1000",
		"left k=x@9000000 -> k/9000=1+0@9000000",
		"right k=x@500 -> k/0=1+1@1000",
		"right k=x@9000001 -> k/9000=1+1@9000001",
	)
	for range settling {
		tablesSend(t, d, "left other=x@9000002")
		tablesSend(t, d, "right other=x@9000002")
	}
	var kept []string
	for r, err := range streams.Fetch(t.Context(), streams.Query(d, both), "k", time.Unix(0, 0), time.Unix(9000, 0)) {
		kept = append(kept, fmt.Sprint(r.Key.Start.Unix(), " ", r.Value, " ", err))
	}
	if want := []string{"9000 1+1 <nil>"}; !slices.Equal(kept, want) {
		t.Errorf("the join keeps %q, want %q", kept, want)
	}
}

func TestSuppressAndCoalesceOnWindows(t *testing.T) {
	top := streams.NewTopology()
	tablesByStart(tablesTens(top, tablesLeft).Suppress("calm", 5*time.Second).Coalesce())
	tablesRun(t, 1, top, tablesOut,
		"left k=x@7000",
		"left k=x@8000",
		"left k=x@11000",
		"left k=x@9000000 -> k/0=2@8000 k/10=1@11000",
	)
}

func TestRegroupingAWindowedTable(t *testing.T) {
	top := streams.NewTopology()
	by := func(sign int64) func(string, int64, int64) (int64, error) {
		return func(_ string, sum, n int64) (int64, error) { return sum + sign*n, nil }
	}
	start := func(w streams.Windowed[string], _ int64) string { return fmt.Sprint(w.Start.Unix()) }
	streams.AggregateTable(tablesTens(top, tablesLeft), "totals", start, by(1), by(-1)).To(tablesSums)
	d := streamtest.New(t, top, nil)
	for _, row := range []string{"a=x@1", "b=x@2", "a=x@3", "a=x@10000"} {
		tablesSend(t, d, "left "+row)
	}
	expect(t, d, tablesSums, "0=1@1", "0=2@2", "0=3@3", "10=1@10000")
}
