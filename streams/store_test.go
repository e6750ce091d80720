package streams_test

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/state"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

// settling is how many records it takes for a partition's time to be beyond doubt, so that state is dropped by it.
const settling = 70

func (run storeRun) settle(ms int64) {
	for range settling {
		run(ms, func(*streams.Env) error { return nil })
	}
}

// storeScript runs a test's code inside a processor, on either engine and with and without restarts.
// run handles one record at a time, and then moves the processor's time there.
func storeScript(t *testing.T, topology *streams.Topology, store streams.Attachment, test func(t *testing.T, d *streamtest.Driver, run storeRun)) {
	var step func(*streams.Env) error
	streams.Process(streams.ReadStream(topology, procIn), "p",
		procOf(func(env *streams.Env, _ procHandler, _ procRecord) error { return step(env) }), store)
	procRestarting(t, topology, func(t *testing.T, d *streamtest.Driver, send func(k, v string, ms int64)) {
		test(t, d, func(ms int64, f func(*streams.Env) error) {
			step = f
			send("k", "", ms)
		})
	})
}

type storeRun func(ms int64, f func(*streams.Env) error)

func storeFound[V any](value V, ok bool, err error) string {
	return fmt.Sprint(value, " ", ok, " ", err)
}

func storeWindows(t *testing.T, rows iter.Seq2[streams.Record[streams.Windowed[string], int], error], want ...string) {
	t.Helper()
	var got []string
	for r, err := range rows {
		if err != nil {
			t.Error(err)
		}
		got = append(got, fmt.Sprintf("%s[%d,%d]=%d", r.Key.Key, r.Key.Start.UnixMilli(), r.Key.End.UnixMilli(), r.Value))
	}
	procSame(t, got, want)
}

func TestAPrefixOfJSONKeysIsRefused(t *testing.T) {
	topology := streams.NewTopology()
	streams.Register(topology, serde.JSON[string]())
	s, windows := streams.NewStore[string, int](topology, "store"), streams.NewWindowStore[string, int](topology, "windows", time.Second, time.Hour)
	refused := 0
	note := func(err error) {
		procWantError(t, err, "are JSON")
		refused++
	}
	in := streams.Topic[string, string]{Name: "in"}
	streams.ProcessValues(streams.ReadStream(topology, in), "scan", func(env *streams.Env, _ streams.Handler[string, string]) (streams.Handler[string, string], error) {
		return func(r streams.Record[string, string]) error {
			for _, err := range s.Prefix(env, "a") {
				note(err)
			}
			for _, err := range windows.Prefix(env, "a", r.Time, r.Time) {
				note(err)
			}
			return nil
		}, nil
	}, s, windows)
	d := streamtest.New(t, topology, nil)
	streamtest.Send(d, in, "ab", "")
	for _, err := range streams.Query(d, s).Prefix(t.Context(), "a") {
		note(err)
	}
	procSame(t, refused, 3)
}

func TestStoreReadsWritesAndScans(t *testing.T) {
	topology := streams.NewTopology()
	s := streams.NewStore[string, int](topology, "store")
	storeScript(t, topology, s, func(t *testing.T, d *streamtest.Driver, run storeRun) {
		run(1, func(env *streams.Env) error {
			return errors.Join(s.Put(env, "b", 3), s.Put(env, "", 0), s.Put(env, "ab", 2), s.Put(env, "a", 1), s.Put(env, "c", 4), s.Put(env, "d", 5))
		})
		run(2, func(env *streams.Env) error {
			procSame(t, storeFound(s.Get(env, "a")), "1 true <nil>")
			procSame(t, storeFound(s.Get(env, "z")), "0 false <nil>")
			procWantError(t, s.Put(env, strings.Repeat("x", 40_000), 1), "too large")
			expectRows(t, s.All(env), "=0", "a=1", "ab=2", "b=3", "c=4", "d=5")
			expectRows(t, s.Range(env, "ab", "c"), "ab=2", "b=3", "c=4")
			expectRows(t, s.Range(env, "c", "a"))
			expectRows(t, s.Reverse().Range(env, "ab", "c"), "c=4", "b=3", "ab=2")
			expectRows(t, s.Prefix(env, "a"), "a=1", "ab=2")
			expectRows(t, s.Reverse().Prefix(env, "a"), "ab=2", "a=1")
			var seen []int
			for r, err := range s.All(env) {
				if err := errors.Join(err, s.Delete(env, r.Key), s.Delete(env, "ab"), s.Put(env, "c", 40)); err != nil {
					return err
				}
				if seen = append(seen, r.Value); r.Key == "c" {
					break
				}
			}
			procSame(t, seen, []int{0, 1, 3, 40})
			return nil
		})
		expectRows(t, streams.Query(d, s).All(t.Context()), "c=40", "d=5")
	})
}

func TestStoreKeepsNoValueThatIsChangedLater(t *testing.T) {
	topology := streams.NewTopology()
	s := streams.NewStore[string, []int](topology, "store")
	storeScript(t, topology, s, func(t *testing.T, d *streamtest.Driver, run storeRun) {
		var leaked *streams.Env
		run(1, func(env *streams.Env) error {
			put := []int{1}
			err := s.Put(env, "k", put)
			got, _, err2 := s.Get(env, "k")
			leaked, put[0], got[0] = env, 2, 3
			return errors.Join(err, err2)
		})
		procWantError(t, s.Delete(leaked, "k"), "only within a processor's")
		expectRows(t, streams.Query(d, s).All(t.Context()), "k=[1]")
	})
}

func TestQueryFindsKeysInAnyTask(t *testing.T) {
	topology := streams.NewTopology()
	plain := streams.NewStore[string, string](topology, "plain")
	windows := streams.NewWindowStore[string, int](topology, "windows", time.Millisecond, time.Hour)
	streams.Process(streams.ReadStream(topology, procIn), "p", procOf(func(env *streams.Env, _ procHandler, r procRecord) error {
		return errors.Join(plain.Put(env, "of "+r.Key, r.Value), plain.Put(env, "task", fmt.Sprint(env.Position().Task)),
			windows.Put(env, "all", r.Time, 1))
	}), plain, windows)
	d := streamtest.New(t, topology, nil)

	keys := strings.Split("abcdefghij", "")
	var want []string
	for i, key := range keys {
		sendAt(d, procIn, key, key, int64(i))
		want = append(want, fmt.Sprintf("all[%d,%d]=1", i, i+1))
	}
	view := streams.Query(d, plain)
	for _, key := range keys {
		procSame(t, storeFound(view.Get(t.Context(), "of "+key)), key+" true <nil>")
	}
	procSame(t, storeFound(view.Get(t.Context(), "none")), " false <nil>")
	procSame(t, storeFound(view.Get(t.Context(), "task")), fmt.Sprint(record.Place([]byte("task"), 3), " true <nil>"))
	storeWindows(t, streams.Fetch(t.Context(), streams.Query(d, windows), "all", time.UnixMilli(0), time.UnixMilli(99)), want...)
}

func TestStoreTTL(t *testing.T) {
	topology := streams.NewTopology()
	s := streams.NewStore[string, int](topology, "store")
	topology.Configure("store", streams.StoreOptions{TTL: 10 * time.Millisecond})
	storeScript(t, topology, s, func(t *testing.T, d *streamtest.Driver, run storeRun) {
		run(0, func(env *streams.Env) error { return errors.Join(s.Put(env, "old", 1), s.Put(env, "renewed", 1)) })
		run(9, func(env *streams.Env) error { return s.Put(env, "renewed", 2) })
		expectRows(t, streams.Query(d, s).All(t.Context()), "old=1", "renewed=2")
		run(10, func(env *streams.Env) error {
			procSame(t, storeFound(s.Get(env, "old")), "0 false <nil>")
			expectRows(t, s.All(env), "renewed=2")
			return nil
		})
		expectRows(t, streams.Query(d, s).All(t.Context()), "renewed=2")
		run(19, func(*streams.Env) error { return nil })
		expectRows(t, streams.Query(d, s).All(t.Context()))
	})
}

func TestSharedStoreExpiresByItsSlowestProcessor(t *testing.T) {
	slow := streams.Topic[string, string]{Name: "slow"}
	topology := streams.NewTopology()
	s := streams.NewStore[string, string](topology, "store")
	topology.Configure("store", streams.StoreOptions{TTL: 10 * time.Millisecond})
	streams.Process(streams.ReadStream(topology, slow), "slow", procAppend(s), s)
	streams.Process(streams.ReadStream(topology, procIn), "fast", procAppend(s), s)
	d := streamtest.New(t, topology, onePartition)

	sendAt(d, slow, "a", "1", 0)
	sendAt(d, procIn, "b", "2", 1)
	sendAt(d, procIn, "c", "3", 100)
	expectRows(t, streams.Query(d, s).All(t.Context()), "a=1", "b=2", "c=3")
	sendAt(d, slow, "d", "4", 11)
	expectRows(t, streams.Query(d, s).All(t.Context()), "c=3", "d=4")
}

func TestWindowStore(t *testing.T) {
	topology, ms := streams.NewTopology(), time.UnixMilli
	s := streams.NewWindowStore[string, int](topology, "store", 10*time.Millisecond, 100*time.Millisecond)
	storeScript(t, topology, s, func(t *testing.T, d *streamtest.Driver, run storeRun) {
		run(20, func(env *streams.Env) error {
			procWantError(t, s.Put(env, "a", time.Time{}, 0), "the bounds of a window")
			return errors.Join(s.Put(env, "a", ms(0), 1), s.Put(env, "a", ms(15), 2), s.Put(env, "a", ms(70_000), 3), s.Put(env, "b", ms(5), 4),
				s.Put(env, "c", ms(5), 5), s.Put(env, "c", ms(6), 6), s.Delete(env, "c", ms(6)))
		})
		run(100, func(env *streams.Env) error {
			procSame(t, storeFound(s.Get(env, "a", ms(0))), "1 true <nil>")
			storeWindows(t, s.Fetch(env, "a", ms(0), ms(15)), "a[0,10]=1", "a[15,25]=2")
			storeWindows(t, s.Reverse().Fetch(env, "a", ms(1), ms(70_000)), "a[70000,70010]=3", "a[15,25]=2")
			storeWindows(t, s.Range(env, "b", "c", ms(0), ms(99)), "b[5,15]=4", "c[5,15]=5")
			return nil
		})
		run(200_000, func(env *streams.Env) error {
			procSame(t, storeFound(s.Get(env, "a", ms(0))), "0 false <nil>")
			storeWindows(t, s.All(env), "a[15,25]=2", "a[70000,70010]=3", "b[5,15]=4", "c[5,15]=5")
			return errors.Join(s.Put(env, "late", ms(0), 0), s.Put(env, "z", ms(200_000), 7))
		})
		expectCount(t, d, "late", 1)
		run.settle(200_000)
		storeWindows(t, streams.Query(d, s).All(t.Context()), "z[200000,200010]=7")
	})
}

func TestWindowStoreIsScannedWhileWritten(t *testing.T) {
	topology := streams.NewTopology()
	s := streams.NewWindowStore[string, int](topology, "store", time.Second, time.Hour)
	storeScript(t, topology, s, func(t *testing.T, d *streamtest.Driver, run storeRun) {
		run(0, func(env *streams.Env) (err error) {
			for i := range 200 {
				err = errors.Join(err, s.Put(env, "k", time.Unix(int64(i)*60, 0), 1))
			}
			return err
		})
		run(0, func(env *streams.Env) error {
			sum := 0
			for r, err := range s.All(env) { // each row deletes itself and the next
				sum += r.Value
				if err := errors.Join(err, s.Delete(env, "k", r.Key.Start), s.Delete(env, "k", r.Key.Start.Add(time.Minute))); err != nil {
					return err
				}
			}
			procSame(t, sum, 100)
			return nil
		})
		storeWindows(t, streams.Query(d, s).All(t.Context()))
	})
}

func TestTimerSeesWindowsThatTheSameLeapExpires(t *testing.T) {
	topology := streams.NewTopology()
	s := streams.NewWindowStore[string, string](topology, "store", time.Second, 2*time.Second)
	timers := streams.NewTimers[string](topology, "timers", streams.EventTime)
	streams.Process(streams.ReadStream(topology, procIn), "p", func(env *streams.Env, emit procHandler) (procHandler, error) {
		timers.OnFire(env, func(key string, at time.Time) error {
			value, _, err := s.Get(env, key, at.Add(-time.Second))
			return errors.Join(err, emit(procRecord{Key: key, Value: value}))
		})
		return func(r procRecord) error {
			return errors.Join(s.Put(env, r.Key, r.Time, r.Value), timers.Set(env, r.Key, r.Time.Add(time.Second)))
		}, nil
	}, s, timers).To(procOut)
	d := streamtest.New(t, topology, onePartition)
	sendAt(d, procIn, "a", "1", 0)
	sendAt(d, procIn, "b", "2", 900_000)
	d.CloseWindows()
	expect(t, d, procOut, "a=1@1000", "b=2@901000")
}

func TestSessionStore(t *testing.T) {
	topology, ms := streams.NewTopology(), time.UnixMilli
	s := streams.NewSessionStore[string, int](topology, "store", 100*time.Millisecond)
	span := func(start, end int64) streams.Windowed[string] {
		return streams.Windowed[string]{Key: "a", Start: ms(start), End: ms(end)}
	}
	storeScript(t, topology, s, func(t *testing.T, d *streamtest.Driver, run storeRun) {
		run(109, func(env *streams.Env) error {
			procWantError(t, s.Put(env, span(2, 1), 0), "before its start")
			return errors.Join(s.Put(env, span(0, 10), 1), s.Put(env, span(20, 20), 2), s.Put(env, span(30, 90_000), 3))
		})
		run(110, func(env *streams.Env) error {
			procSame(t, storeFound(s.Get(env, span(0, 10))), "1 true <nil>")
			storeWindows(t, s.Fetch(env, "a", ms(10), ms(29)), "a[0,10]=1", "a[20,20]=2")
			storeWindows(t, s.Reverse().Fetch(env, "a", ms(11), ms(30)), "a[30,90000]=3", "a[20,20]=2")
			return s.Delete(env, span(20, 20))
		})
		run(70_000, func(env *streams.Env) error {
			storeWindows(t, s.All(env), "a[30,90000]=3")
			return nil
		})
		run.settle(70_000)
		storeWindows(t, streams.Query(d, s).All(t.Context()), "a[30,90000]=3")
	})
}

func TestVersionedStore(t *testing.T) {
	topology, ms := streams.NewTopology(), time.UnixMilli
	s := streams.NewVersionedStore[string, string](topology, "store", 100*time.Millisecond)
	version := func(r procRecord, ok bool, err error) string {
		if !ok {
			return fmt.Sprint(err)
		}
		return fmt.Sprintf("%s@%d", r.Value, r.Time.UnixMilli())
	}
	asOf := func(env *streams.Env, times ...int64) (found []string) {
		for _, at := range times {
			found = append(found, version(s.AsOf(env, "k", ms(at))))
		}
		return found
	}
	storeScript(t, topology, s, func(t *testing.T, d *streamtest.Driver, run storeRun) {
		run(50, func(env *streams.Env) error {
			return errors.Join(s.Put(env, "k", ms(40), "c"), s.Put(env, "k", ms(10), "a"), s.Delete(env, "k", ms(30)), s.Put(env, "k", ms(20), ""))
		})
		expectRows(t, streams.Query(d, s).AsOf(ms(19)).All(t.Context()), "k=a")
		run(120, func(env *streams.Env) error {
			procSame(t, asOf(env, 9, 10, 29, 30, 40), []string{"<nil>", "a@10", "@20", "<nil>", "c@40"})
			return nil
		})
		run.settle(120)
		run(9000, func(env *streams.Env) error {
			procSame(t, asOf(env, 19, 20), []string{"<nil>", "@20"})
			procSame(t, version(s.Get(env, "k")), "c@40")
			return s.Put(env, "k", ms(19), "late")
		})
		expectCount(t, d, "late", 1)
		expectRows(t, streams.Query(d, s).All(t.Context()), "k=c")
	})
}

// storeJob runs a processor that appends to a store with the given options.
func storeJob(t *testing.T, o streams.StoreOptions) (job *memrun.Job, send func(values ...string) (last string)) {
	topology := streams.NewTopology()
	s := streams.NewStore[string, string](topology, "store")
	topology.Configure("store", o)
	streams.Process(streams.ReadStream(topology, procIn), "p", procAppend(s), s).To(procOut)
	g, err := graph.Of(topology)
	if err != nil {
		t.Fatal(err)
	}
	job = memrun.New(g, memrun.Options{Partitions: 2, Dir: t.TempDir(), Disk: true})
	t.Cleanup(job.Stop)
	return job, func(values ...string) string {
		for _, v := range values {
			job.Produce(procIn.Name, -1, record.Record{Key: []byte("k"), Value: []byte(v)})
		}
		if err := job.Settle(); err != nil {
			t.Fatal(err)
		}
		out := job.Read(procOut.Name, 0)
		return string(out[len(out)-1].Value)
	}
}

func TestStoreOptionsChooseTheChangelog(t *testing.T) {
	for _, c := range []struct {
		log          streams.Changelog
		logged       int
		afterRestart string
	}{{streams.LogLastWrite, 1, "abcd"}, {streams.LogEveryChange, 3, "abcd"}, {streams.LogNothing, 0, "d"}} {
		job, send := storeJob(t, streams.StoreOptions{Changelog: c.log})
		procSame(t, send("a", "b", "c"), "abc")
		probe := func(e memrun.Entry) bool { return !kv.LogsRow(e.Key) }
		procSame(t, len(slices.DeleteFunc(job.Read(memrun.App+"-store-changelog", 0), probe)), c.logged)
		job.Stop() // the disk is kept
		procSame(t, send("d"), c.afterRestart)
	}
}

// storeCountedEngine is a user's own engine.
type storeCountedEngine struct {
	state.Engine
	rows *atomic.Int64
}

func (e storeCountedEngine) Write(c state.Change) error {
	e.rows.Add(int64(len(c.Rows)))
	return e.Engine.Write(c)
}

func TestStoreOptionsChooseTheEngine(t *testing.T) {
	var rows atomic.Int64
	own := func(path string) (state.Engine, error) {
		engine, err := state.Bolt(path)
		return storeCountedEngine{engine, &rows}, err
	}
	for _, c := range []struct {
		engine   state.Opener
		restored bool
	}{{state.Memory, true}, {own, false}} {
		job, send := storeJob(t, streams.StoreOptions{Engine: c.engine})
		send("a")
		job.Stop()
		procSame(t, send("b"), "ab")
		procSame(t, job.Counters()["restored"] > 0, c.restored)
	}
	procSame(t, rows.Load(), 1)
}

func TestStoreOptionsChooseTheTasks(t *testing.T) {
	job, send := storeJob(t, streams.StoreOptions{Tasks: 5})
	procSame(t, send("a", "b"), "ab")
	procSame(t, job.Partitions(memrun.App+"-store-changelog"), 5)
}
