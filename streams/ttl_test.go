package streams_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

const shortTTL = 10 * time.Millisecond

func TestTTLOfAVersionedTable(t *testing.T) {
	top := streams.NewTopology()
	rows := streams.ReadTable(top, "rows", tablesRight)
	rows.To(tablesOut)
	streams.Join(streams.ReadStream(top, tablesLeft), rows, "j", tablesLeftJoin).To(tablesOut)
	top.Configure("rows", streams.StoreOptions{TTL: shortTTL, History: time.Second})
	d := tablesRun(t, 1, top, tablesOut,
		"right a=x@5 -> a=x@5",
		"left a=l@15 -> a=l+-@15", // although the table's own time has yet to get there
		"right b=y@20 -> b=y@20 a=deleted@15",
		"left a=l@14 -> a=l+x@14",
		"right a=w@1",
		"right a=z@12 -> a=z@12", // in time to outlast the row that expired
		"left a=l@21 -> a=l+z@21",
		"left a=l@11 -> a=l+x@11",
		"right b=u@50 -> b=u@50 a=deleted@22",
		"left b=l@29 -> b=l+y@29",
		"left b=l@30 -> b=l+-@30",
	)
	view := streams.Query(d, rows)
	expectRows(t, view.All(t.Context()), "b=u")
	expectRows(t, view.AsOf(time.UnixMilli(21)).All(t.Context()), "a=z", "b=y")
	expectRows(t, view.AsOf(time.UnixMilli(30)).All(t.Context()))
	for range settling {
		tablesSend(t, d, "right c=v@2000")
		tablesSend(t, d, "left c=l@2000")
	}
	expectRows(t, view.AsOf(time.UnixMilli(21)).All(t.Context()))
}

func TestTTLOfAVersionedStore(t *testing.T) {
	top := streams.NewTopology()
	s := streams.NewVersionedStore[string, int](top, "store", time.Second)
	top.Configure("store", streams.StoreOptions{TTL: shortTTL})
	value := func(r streams.Record[string, int], ok bool, err error) string { return storeFound(r.Value, ok, err) }
	storeScript(t, top, s, func(t *testing.T, d *streamtest.Driver, run storeRun) {
		run(5, func(env *streams.Env) error {
			return errors.Join(s.Put(env, "a", time.UnixMilli(5), 1), s.Put(env, "b", time.UnixMilli(9), 2))
		})
		for range 2 { // before the store's time gets there, and after
			run(15, func(env *streams.Env) error {
				procSame(t, value(s.Get(env, "a")), "0 false <nil>")
				procSame(t, value(s.Get(env, "b")), "2 true <nil>")
				procSame(t, value(s.AsOf(env, "a", time.UnixMilli(14))), "1 true <nil>")
				procSame(t, value(s.AsOf(env, "a", time.UnixMilli(15))), "0 false <nil>")
				expectRows(t, s.All(env), "b=2")
				return nil
			})
		}
		expectRows(t, streams.Query(d, s).All(t.Context()), "b=2")
	})
}

func TestTTLOfAGlobalTable(t *testing.T) {
	top := sjGlobal(sjLefty)
	top.Configure("g", streams.StoreOptions{TTL: shortTTL})
	sjPlay(t, top,
		"R a=x@1", "R b=y@5", "L k=a@500 > k=a+x@500",
		"R c=z@11", "L k=a@2 > k=a+none@2", "L k=b@2 > k=b+y@2",
		"R c=old@1", "L k=c@3 > k=c+none@3",
		"R b=w@14", "R a=v@20", "L k=b@4 > k=b+w@4", "L k=a@4 > k=a+v@4",
	)
}

// ttlJob runs one graph, whose TTL a test changes between runs.
func ttlJob(t *testing.T, top *streams.Topology) (*memrun.Job, *graph.Store) {
	g, err := graph.Of(top)
	if err != nil {
		t.Fatal(err)
	}
	job := memrun.New(g, memrun.Options{Partitions: 1, Dir: t.TempDir(), Now: 1e9})
	t.Cleanup(job.Stop)
	return job, g.Stores[0]
}

// ttlRows lets a job finish its input, and counts the rows of a table.
func ttlRows(t *testing.T, job *memrun.Job, table streams.Queryable[string, string]) (n int) {
	t.Helper()
	if err := job.Finish(false); err != nil {
		t.Fatal(err)
	}
	for _, err := range streams.Query(query.HostOf(job), table).All(t.Context()) {
		if n++; err != nil {
			t.Fatal(err)
		}
	}
	return n
}

func ttlFill(job *memrun.Job, topic string, from, to int) {
	for i := from; i < to; i++ {
		job.Produce(topic, 0, record.Record{Key: fmt.Append(nil, i), Value: []byte("x"), Time: int64(i)})
	}
}

func TestTTLOfAGlobalTableMayChangeBetweenRuns(t *testing.T) {
	top := streams.NewTopology()
	table := streams.ReadGlobalTable(top, "g", tablesRight)
	job, store := ttlJob(t, top)
	ttlFill(job, "right", 0, 100)
	for _, c := range [][2]int{{0, 100}, {10, 10}, {30, 30}, {0, 100}} {
		job.Stop()
		store.TTL = int64(c[0])
		if got := ttlRows(t, job, table); got != c[1] {
			t.Errorf("a TTL of %d ms leaves %d rows, want %d", c[0], got, c[1])
		}
	}
}

func TestTTLOfATableThatIsRestoredFromItsTopic(t *testing.T) {
	top := streams.NewTopology()
	table := streams.ReadTable(top, "rows", tablesRight)
	top.Configure("rows", streams.StoreOptions{TTL: shortTTL, Changelog: streams.RestoreFromSource})
	job, _ := ttlJob(t, top)
	for round, restart := range []func(){job.Stop, func() { job.Crash(false) }, func() { job.Crash(false) }, func() { job.Crash(true) }} {
		ttlFill(job, "right", round*50, round*50+50)
		before := ttlRows(t, job, table)
		restart()
		if after := ttlRows(t, job, table); before != 10 || after != 10 {
			t.Errorf("round %d: %d rows, and %d after a restart; want 10", round, before, after)
		}
	}
}

func TestTTLIsRefusedWithTheSettingToUse(t *testing.T) {
	type stream = streams.Stream[string, string]
	id, second := func(k, _ string) string { return k }, streams.Tumbling(time.Second)
	for want, build := range map[string]func(*streams.Topology, stream){
		"remembers ids for its Retain": func(_ *streams.Topology, s stream) { streams.Dedupe(s, "x", id, time.Second) },
		"the wait given to Suppress":   func(_ *streams.Topology, s stream) { s.Latest("l").Suppress("x", time.Second) },
		"given to NewSessionStore":     func(top *streams.Topology, _ stream) { streams.NewSessionStore[int, int](top, "x", time.Hour) },
		"until it fires":               func(top *streams.Topology, _ stream) { streams.NewTimers[int](top, "x", streams.WallClock) },
		"keeps records for its Retain": func(_ *streams.Topology, s stream) {
			streams.JoinStreams(s, s, "x", streams.JoinWindow{After: time.Second}, tablesInner)
		},
		"the TTL of the table":            func(_ *streams.Topology, s stream) { streams.Join(s, s.Latest("l"), "x", tablesInner) },
		"retention, which Windows.Retain": func(_ *streams.Topology, s stream) { streams.CountWindows(s, "x", second) },
		"given to NewWindowStore": func(top *streams.Topology, _ stream) {
			streams.NewWindowStore[int, int](top, "x", time.Second, time.Hour)
		},
		"sides, which Windows.Retain": func(_ *streams.Topology, s stream) {
			n := streams.CountWindows(s, "n", second)
			streams.JoinTables(n, n, "x", streams.Inner(func(a, _ int64) (int64, error) { return a, nil }))
		},
	} {
		top := streams.NewTopology()
		build(top, streams.ReadStream(top, tablesLeft))
		top.Configure("x", streams.StoreOptions{TTL: shortTTL})
		if err := top.Validate(); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "ttl_test.go:") {
			t.Errorf("want a placed mistake with %q, got %v", want, err)
		}
	}
}

func TestTTLOfAGlobalTableThatExceedsMemory(t *testing.T) {
	const ttl = 4000
	top := streams.NewTopology()
	table := streams.ReadGlobalTable(top, "g", tablesRight)
	top.Configure("g", streams.StoreOptions{TTL: ttl * time.Millisecond})
	g, err := graph.Of(top)
	if err != nil {
		t.Fatal(err)
	}
	job := memrun.New(g, memrun.Options{Partitions: 1, Dir: t.TempDir(), Now: 1e9, Memory: 64 << 10})
	defer job.Stop()
	for from := 0; from < 2*ttl; from += 800 {
		ttlFill(job, "right", from, from+800)
		if got, least := ttlRows(t, job, table), min(from+800, ttl); got < least || got > least+ttl/8 {
			t.Fatalf("%d records leave %d rows", from+800, got)
		}
	}
	ttlFill(job, "right", 9*ttl, 9*ttl+1)
	if got := ttlRows(t, job, table); got != 1 {
		t.Errorf("%d rows outlast a leap of time", got)
	}
}

func TestTTLOfAVersionedTableEqualsABatchComputationUnderChaos(t *testing.T) {
	const ttl, records, disorder = 20, 400, 60
	top := streams.NewTopology()
	rows := streams.ReadTable(top, "rows", tablesLeft)
	rows.To(tablesOut)
	top.Configure("rows", streams.StoreOptions{TTL: ttl * time.Millisecond, History: time.Hour, Tasks: 1})
	tablesUnderChaos(t, top, func(c *tablesChaos, random *rand.Rand) {
		versions := map[int]map[string]string{} // by time and key
		for i := range records {
			key, value, at := fmt.Sprint(random.IntN(10)), []string{"", "x", "y", "z"}[random.IntN(4)], i+random.IntN(disorder)
			if c.send("left", key, value, at); versions[at] == nil {
				versions[at] = map[string]string{}
			}
			versions[at][key] = value
		}
		asOf := func(at int) map[string]string {
			want := map[string]string{}
			for since := at - ttl + 1; since <= at; since++ {
				maps.Copy(want, versions[since])
			}
			maps.DeleteFunc(want, func(_, value string) bool { return value == "" })
			return want
		}
		const end = records + disorder
		c.send("left", "last", "x", end-1) // or all rows may have expired by then
		versions[end-1] = map[string]string{"last": "x"}
		for partition := range int32(3) {
			c.Produce("left", partition, record.Record{Key: []byte("end"), Time: end})
		}
		c.finish(false)
		c.expect("out", asOf(end))
		for at := range end {
			got := map[string]string{}
			for r, err := range streams.Query(query.HostOf(c.Job), rows).AsOf(time.UnixMilli(int64(at))).All(t.Context()) {
				if got[r.Key] = r.Value; err != nil {
					c.t.Fatal(err)
				}
			}
			if want := asOf(at); !maps.Equal(got, want) {
				c.t.Fatalf("as of %d: got %v, want %v", at, got, want)
			}
		}
	})
}

func TestTTLOfARestoredTableLeavesTheSameRowsUnderChaos(t *testing.T) {
	const ttl, records = 50, 600
	top := streams.NewTopology()
	table := streams.ReadTable(top, "rows", tablesLeft)
	top.Configure("rows", streams.StoreOptions{TTL: ttl * time.Millisecond, Changelog: streams.RestoreFromSource})
	tablesUnderChaos(t, top, func(c *tablesChaos, _ *rand.Rand) {
		for i := range records {
			c.send("left", fmt.Sprint(i), "x", i)
		}
		for partition := range int32(3) {
			c.Produce("left", partition, record.Record{Time: records}) // a null key, which only moves time
		}
		c.finish(false)
		before := ttlRows(c.t, c.Job, table)
		c.Crash(true)
		if after := ttlRows(c.t, c.Job, table); before != ttl-1 || after != before {
			c.t.Errorf("%d rows, and %d after a rebuild; want %d", before, after, ttl-1)
		}
	})
}
