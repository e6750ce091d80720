package streams_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
)

const windowSecond = 1000

// windowBatch lists the windows of one key's times, as start and end. Their contents lie from start to end+last.
type windowBatch struct {
	windows streams.Windows
	last    int64
	bounds  func(sorted []int64) [][2]int64
}

func windowBatches() map[string]windowBatch {
	const size = 20 * windowSecond
	hops := func(advance int64) func([]int64) [][2]int64 {
		return func(times []int64) (all [][2]int64) {
			for start := int64(0); start <= times[len(times)-1]; start += advance {
				all = append(all, [2]int64{start, start + size})
			}
			return all
		}
	}
	return map[string]windowBatch{
		"tumbling": {streams.Tumbling(windowMillis(size)), -1, hops(size)},
		"hopping":  {streams.Hopping(windowMillis(size), 7*time.Second), -1, hops(7 * windowSecond)},
		"sliding": {streams.Sliding(windowMillis(size)), 0, func(times []int64) (all [][2]int64) {
			for _, at := range times {
				all = append(all, [2]int64{max(at-size, 0), max(at, size)}, [2]int64{at + 1, at + 1 + size})
			}
			return all
		}},
		"sessions": {streams.Sessions(windowMillis(size)), 0, func(times []int64) (all [][2]int64) {
			for i, at := range times {
				if i == 0 || at-times[i-1] > size {
					all = append(all, [2]int64{at, at})
				}
				all[len(all)-1][1] = at
			}
			return all
		}},
	}
}

// Each aggregate is the set of its records' ids, changed in place, so any record that is lost, doubled or shared shows.
func TestWindowsEqualABatchComputationUnderChaos(t *testing.T) {
	for name, batch := range windowBatches() {
		for seed := range uint64(6) {
			t.Run(fmt.Sprintf("%s/seed=%d", name, seed), func(t *testing.T) { checkWindowsUnderChaos(t, name == "sessions", batch, seed) })
		}
	}
}

func checkWindowsUnderChaos(t *testing.T, sessions bool, batch windowBatch, seed uint64) {
	const grace, partitions = 15 * windowSecond, 3
	random, final := rand.New(rand.NewPCG(seed, 1)), seed%3 != 0
	w := batch.windows.Grace(windowMillis(grace))
	if final {
		w = w.Final()
	}
	merge := func(a, b []string) ([]string, error) {
		a = append(a, b...)
		slices.Sort(a)
		return a, nil
	}
	add := func(_ string, ids []string, id string) ([]string, error) { return merge(ids, []string{id}) }
	top := streams.NewTopology()
	in := streams.KeyBy(streams.ReadStream(top, windowIn), func(_, id string) string { return id[:1] })
	var table streams.Table[windowKey, []string]
	if sessions {
		table = streams.AggregateSessions(in, "w", w, add, merge)
	} else {
		table = streams.AggregateWindows(in, "w", w, add)
	}
	windowsTo(table)
	if final { // no result may be late for the next window, which has no grace
		all := streams.KeyBy(table.Updates(), func(windowKey, []string) string { return "all" })
		streams.CountWindows(all, "next", streams.Tumbling(time.Millisecond))
	}
	g, err := graph.Of(top)
	if err != nil {
		t.Fatal(err)
	}
	job := memrun.New(g, memrun.Options{
		Partitions: partitions, Dir: t.TempDir(), Disk: seed == 5, Now: 1e12, Chaos: random, Rescales: true, CrashEvery: 150,
		Memory: []int64{0, 2000}[seed%2], CommitInterval: windowMillis(random.Int64N(20)),
	})
	defer job.Stop()

	history := map[string]map[string]int64{}
	for i := range int64(150) {
		// Whole seconds, give or take a millisecond, make ties and hit the windows' edges.
		key, at := string(rune('a'+random.IntN(4))), max((3*i-random.Int64N(grace/windowSecond))*windowSecond+random.Int64N(2), 0)
		id := fmt.Sprint(key, i)
		if history[key] == nil {
			history[key] = map[string]int64{}
		}
		history[key][id] = at
		job.Produce(windowIn.Name, random.Int32N(partitions), record.Record{Key: []byte("k"), Value: []byte(id), Time: at})
		for range random.IntN(8) {
			job.Act()
		}
	}
	if err := job.Finish(true); err != nil {
		t.Fatal(err)
	}

	got := map[string]string{}
	for _, e := range job.Read(windowOut.Name, 0) {
		if _, again := got[string(e.Key)]; again && final {
			t.Errorf("%s came out twice", e.Key)
		}
		if got[string(e.Key)] = string(e.Value); string(e.Value) == "-" && !final {
			delete(got, string(e.Key))
		}
	}
	if diff := cmp.Diff(batch.compute(history), got); diff != "" {
		t.Errorf("windows (-want +got):\n%s", diff)
	}
	if late := job.Counters()["late"]; late != 0 {
		t.Errorf("%d records were late", late)
	}
}

func (b windowBatch) compute(history map[string]map[string]int64) map[string]string {
	results := map[string]string{}
	for key, times := range history {
		for _, w := range b.bounds(slices.Sorted(maps.Values(times))) {
			ids := slices.DeleteFunc(slices.Sorted(maps.Keys(times)), func(id string) bool { return times[id] < w[0] || times[id] > w[1]+b.last })
			if len(ids) > 0 {
				results[windowText(windowOf(key, w[0], w[1]))] = "[" + strings.Join(ids, " ") + "]"
			}
		}
	}
	return results
}
