package observe

import (
	"cmp"
	"testing"
	"time"

	"github.com/levada-streams/levada/actors/internal/registry"
	"github.com/levada-streams/levada/internal/model/graph"
)

func TestOnlyALagThatKeepsGrowingHasARisingTrend(t *testing.T) {
	id := graph.TaskID{Stage: "s"}
	for name, c := range map[string]struct {
		// The task takes 1,000 records for each sample, and commits at every tenth. By its own account it has no lag.
		lag           func(sample int64) int64
		markers       int64
		samples, sign int
	}{
		"growing":           {lag: func(i int64) int64 { return 500 * i }, samples: recentSamples, sign: 1},
		"growing slowly":    {lag: func(i int64) int64 { return 20*i + i%3*30 }, samples: 200, sign: 1},
		"steady":            {lag: func(i int64) int64 { return 300 + i*7%5*150 }, samples: 200},
		"after one burst":   {lag: func(i int64) int64 { return min(i/20, 1) * 50_000 }, samples: 200},
		"among markers":     {lag: func(int64) int64 { return 0 }, markers: 60, samples: 200},
		"draining":          {lag: func(i int64) int64 { return 200_000 - 600*i }, samples: 200, sign: -1},
		"draining a little": {lag: func(i int64) int64 { return 200_000 - 30*i }, samples: 200, sign: -1},
	} {
		var m lagMeter
		for i := range int64(c.samples) {
			in := inputs{end: (1000+c.markers)*i + c.lag(i), committed: (1000 + c.markers) * (i - i%10)}
			m.measure(map[graph.TaskID]registry.Progress{id: {Taken: 1000 * i}}, map[graph.TaskID]inputs{id: in})
			if b := m.report()[id]; c.sign <= 0 && b.Trend > 0 || c.markers == 0 && b.Lag != c.lag(i) {
				t.Fatalf("%s: sample %d, of lag %d, gives %+v", name, i, c.lag(i), b)
			}
		}
		if b := m.report()[id]; cmp.Compare(b.Trend, 0) != c.sign || len(m.tasks[id].samples) > lagSamples {
			t.Errorf("%s: it ends as %+v, with %d samples", name, b, len(m.tasks[id].samples))
		}
	}
}

func TestAStageIsJudgedByItsLatestRecordsHoweverLongAgo(t *testing.T) {
	var h history
	var tally registry.Tally
	at := time.UnixMilli(0)
	after := func(good, bad int64) (a activity) {
		tally.Counters[graph.Processed] += good
		tally.Counters[graph.Skipped] += bad
		at = at.Add(sampleEvery)
		h.add(at, map[string]registry.Tally{"s": tally}, map[graph.TaskID]backlog{{Stage: "s"}: {Lag: 7}})
		h.fill(&a)
		return a
	}
	want := func(a activity, all, failed int64) {
		t.Helper()
		if got := a.Latest["s"]; got.All != all || got.Failed != failed {
			t.Errorf("%d of %d have failed, want %d of %d", got.Failed, got.All, failed, all)
		}
	}
	after(1000, 0)
	want(after(0, 1), 1001, 1)
	want(after(0, 30), 30, 30)
	for range keptSamples {
		want(after(0, 0), 30, 30)
	}
	a := after(40, 2)
	want(a, 42, 2)
	if last := (sample{At: at.UnixMilli(), Processed: 20, LeftOut: 1, Lag: 7}); len(a.History) != keptSamples || a.History[keptSamples-1] != last {
		t.Errorf("the history has %d samples, and ends with %+v", len(a.History), latest(a.History, 1))
	}
}
