package memrun_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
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

func outputOf(job *memrun.Job) (lines []string) {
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
	job := memrun.New(counting(left, right), memrun.Options{Partitions: 1, Dir: t.TempDir(), Now: 1e12})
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

func TestGraceRetentionAndEmitChangeOnARunningJob(t *testing.T) {
	w := streams.Tumbling(time.Minute)
	for name, c := range map[string]struct {
		before, after streams.Windows
		want          []string
		parked        int
	}{
		"a grace is added":             {w, w.Grace(time.Minute), []string{"0=1", "1=1", "2=1", "2=2", "3=1"}, 1},
		"a cut-off is lifted":          {w.Grace(0), w, []string{"0=1", "1=1", "2=1", "2=2", "3=1"}, 1}, // what it dropped stays closed
		"the retention grows":          {w, w.Retain(1000 * time.Hour), []string{"0=1", "1=1", "2=1", "0=2", "2=2", "3=1"}, 0},
		"updates give way to finals":   {w, w.Final(), []string{"0=1", "1=1", "2=1", "0=2", "2=2", "3=1"}, 0},
		"finals give way to updates":   {w.Final(), w, []string{"0=1", "1=1", "2=1", "0=2", "2=2", "3=1"}, 0},
		"a final window's grace grows": {w.Final(), w.Grace(time.Hour).Final(), []string{"0=1", "1=1", "0=2", "2=2", "3=1"}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			counting := func(w streams.Windows) *graph.Graph {
				return graphOf(t, func(top *streams.Topology) {
					streams.Map(streams.CountWindows(streams.ReadStream(top, left), "n", w).Updates(), func(w windowed, n int64) (string, string, error) {
						return fmt.Sprint(w.Start.UnixMilli() / minute), fmt.Sprint(n), nil
					}).To(out)
				})
			}
			job := memrun.New(counting(c.before), memrun.Options{Partitions: 1, Dir: t.TempDir(), Now: 1e12})
			defer job.Stop()
			send := func(minutes ...int64) {
				for _, at := range minutes {
					job.Produce(left.Name, 0, record.Record{Time: at * minute, Key: []byte("k"), Value: []byte{}})
					_ = job.Settle() // Finish returns any error
				}
			}
			for range 8 { // so that the partition's time is settled
				job.Produce(left.Name, 0, record.Record{Key: []byte("k")})
			}
			send(0, 1, 2)
			job.Upgrade(counting(c.after))
			send(0, 2, 3)
			if err := job.Finish(true); err != nil {
				t.Fatal(err)
			}
			if got, parked := outputOf(job), len(job.Read(graph.LateTopic(memrun.App), 0)); !slices.Equal(got, c.want) || parked != c.parked {
				t.Errorf("got %q and %d parked, want %q and %d", got, parked, c.want, c.parked)
			}
		})
	}
}
