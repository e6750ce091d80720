package streams_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

// shortestSessions writes the three sessions with the fewest records. A session that grows drops out, so others must move up.
func shortestSessions() *streams.Topology {
	top := streams.NewTopology()
	counts := streams.CountWindows(streams.ReadStream(top, procIn), "w", streams.Sessions(10*time.Millisecond).Grace(20*time.Millisecond))
	best := streams.Top(counts, "best", streams.Least(3, func(k windowKey, n int64) int64 { return n<<32 - k.End.UnixMilli() }))
	streams.Map(streams.Changes(best), func(k windowKey, r streams.Maybe[streams.Ranked[int64]]) (string, string, error) {
		return fmt.Sprint(k.Key, " ", k.Start.UnixMilli(), " ", k.End.UnixMilli()), fmt.Sprint(r.Value.Rank), nil
	}).To(procOut)
	return top
}

func TestATopForgetsTheSessionsThatCanNeverBeAmongTheBest(t *testing.T) {
	d := streamtest.New(t, shortestSessions(), onePartition)
	kept := map[string]bool{}
	stored := func(from, to int64) (n int) {
		for i := from; i < to; i++ {
			sendAt(d, procIn, fmt.Sprint("k", i), "", i*10)
		}
		for _, r := range streamtest.ReadChanges(d, streams.Topic[string, string]{Name: "test-best-ranking-changelog"}) {
			if kept[r.Key] = true; !r.Value.OK {
				delete(kept, r.Key)
			}
		}
		return len(kept)
	}
	if early, late := stored(0, 100), stored(100, 300); early == 0 || late > early {
		t.Errorf("the ranking has grown from %d rows to %d", early, late)
	}
}

func TestATopOfSessionsIsThatOfAllSessionsUnderChaos(t *testing.T) {
	type session struct {
		key           string
		start, end, n int64
	}
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			g, err := graph.Of(shortestSessions())
			if err != nil {
				t.Fatal(err)
			}
			job := memrun.New(g, memrun.Options{Partitions: 2, Dir: t.TempDir(), Now: 1 << 40, Chaos: random, Rescales: true, CrashEvery: 150})
			defer job.Stop()
			var all []*session
			open := map[string]*session{}
			for at := int64(0); at < 1500; at += 1 + random.Int64N(8) {
				key := fmt.Sprint("k", random.IntN(6))
				records := 1
				if at > 700 { // so the best are old ones, which each new session displaces for a moment
					records = 2
				}
				if s := open[key]; s == nil || at > s.end+10 {
					open[key] = &session{key: key, start: at}
					all = append(all, open[key])
				}
				for range records {
					open[key].end, open[key].n = at, open[key].n+1
					job.Produce(procIn.Name, -1, record.Record{Key: []byte(key), Value: []byte("v"), Time: at})
					for range random.IntN(8) {
						job.Act()
					}
				}
			}
			if err := job.Finish(false); err != nil {
				t.Fatal(err)
			}
			slices.SortFunc(all, func(a, b *session) int { return cmp.Or(cmp.Compare(a.n, b.n), cmp.Compare(b.end, a.end)) })
			got, want := map[string]string{}, map[string]string{}
			for i, s := range all[:3] {
				want[fmt.Sprint(s.key, " ", s.start, " ", s.end)] = fmt.Sprint(i + 1)
			}
			for _, e := range job.Read(procOut.Name, 0) {
				if got[string(e.Key)] = string(e.Value); string(e.Value) == "0" {
					delete(got, string(e.Key))
				}
			}
			procSame(t, got, want)
		})
	}
}

func TestTheUpdatesOfATopAreNotSentOutWithoutItsDeletions(t *testing.T) {
	type ranked = streams.Ranked[string]
	for _, send := range []func(streams.Stream[string, ranked]){
		func(s streams.Stream[string, ranked]) { s.To(streams.Topic[string, ranked]{Name: "out"}) },
		func(s streams.Stream[string, ranked]) {
			s.Deliver("out", func(context.Context, streams.Record[string, ranked]) error { return nil }, streams.DeliverOptions{})
		},
	} {
		top := streams.NewTopology()
		best := streams.Top(streams.ReadTable(top, "t", procIn), "best", streams.Greatest(1, func(_, v string) string { return v }))
		send(best.Coalesce().Updates())
		procWantError(t, top.Validate(), `a row that leaves "best"`)
	}
}
