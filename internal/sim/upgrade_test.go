package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/graph"
	"github.com/levada-streams/levada/internal/record"
	"github.com/levada-streams/levada/internal/sim"
	"github.com/levada-streams/levada/streams"
)

func graphOf(t *testing.T, build func(*streams.Topology)) *graph.Graph {
	t.Helper()
	top := streams.NewTopology()
	build(top)
	g, err := graph.Of(top)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func outputOf(job *sim.Job) (lines []string) {
	for _, e := range job.Read(out.Name, 0) {
		lines = append(lines, string(e.Key)+"="+string(e.Value))
	}
	return lines
}

func TestASenderThatAnUpgradeRemovedDoesNotHoldTimeBack(t *testing.T) {
	counting := func(first streams.Topic[string, string], more ...streams.Topic[string, string]) *graph.Graph {
		return graphOf(t, func(top *streams.Topology) {
			all := streams.KeyBy(streams.ReadMerged(top, first, more...), func(_, _ string) string { return "all" })
			writeWindows(streams.CountWindows(all, "n", streams.Tumbling(time.Second).Grace(0).Final()))
		})
	}
	job := sim.New(counting(left, right), sim.Options{Partitions: 1, Dir: t.TempDir(), Now: 1e12})
	defer job.Stop()
	job.Grow(right.Name, 3)
	for p := range int32(3) {
		job.Produce(right.Name, p, record.Record{Time: 100, Value: []byte{}})
	}
	_ = job.Settle() // the next call returns any error

	job.Upgrade(counting(left)) // the stage that writes the repartition now has one task, of three
	job.Produce(left.Name, 0, record.Record{Time: 1500, Value: []byte{}})
	if err := job.Advance(time.Hour); err != nil {
		t.Fatal(err)
	}
	if got, want := outputOf(job), []string{"all[0,1000]=3"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
