package actors_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/levada-streams/levada/actors/internal/follow"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

// watcher collects what a watch yields, by key. A deletion is "gone".
type watcher struct {
	mu     sync.Mutex
	values map[string][]string
	err    error
}

func watch[K, V any](t *testing.T, start func(context.Context) iter.Seq2[streams.Record[K, streams.Maybe[V]], error]) *watcher {
	w := &watcher{values: map[string][]string{}}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for r, err := range start(t.Context()) {
			key, value := fmt.Sprint(r.Key), "gone"
			if window, ok := any(r.Key).(streams.Windowed[string]); ok {
				key = fmt.Sprintf("%s@%d-%d", window.Key, window.Start.UnixMilli(), window.End.UnixMilli())
			}
			if r.Value.OK {
				value = fmt.Sprint(r.Value.Value)
			}
			w.mu.Lock()
			if w.err = err; err == nil {
				w.values[key] = append(w.values[key], value)
			}
			w.mu.Unlock()
		}
	})
	return w
}

func (w *watcher) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(w.values)) {
		keys = append(keys, key+"="+strings.Join(w.values[key], ","))
	}
	if w.err != nil {
		keys = append(keys, w.err.Error())
	}
	return strings.Join(keys, " ")
}

func (w *watcher) await(t *testing.T, want string) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Log("it has", w)
		}
	}()
	kafkatest.Wait(t, "the watch to have "+want, func() bool { return w.String() == want })
}

func TestEveryKindOfTableCanBeWatched(t *testing.T) {
	t.Parallel()
	j := newJob(t, 3)
	top, rates := streams.NewTopology(), j.Topic(2)
	in := streams.ReadStream(top, j.in)
	counts, latest := streams.Count(in, "n"), in.Latest("latest")
	top.Configure("latest", streams.StoreOptions{History: time.Hour})
	odd := counts.Filter(func(_ string, n int64) bool { return n%2 == 1 })
	sessions := streams.CountWindows(in, "sessions", streams.Sessions(5*time.Millisecond).Grace(time.Hour))
	global := streams.ReadGlobalTable(top, "rates", streams.Topic[string, string]{Name: rates[0].Topic})
	unlogged := streams.Count(in, "unlogged")
	top.Configure("unlogged", streams.StoreOptions{Changelog: streams.LogNothing})
	rate := func(partition int, key string, value []byte) {
		out := record.Output{Partition: rates[partition], Batch: new(record.Batch)}
		out.Batch.Append(&record.Record{Time: 1, Key: []byte(key), Value: value})
		_, err := j.Append(j.Ctx, out)
		rig.Must(t, err)
	}
	rate(1, "EUR", []byte("1.0"))
	rate(1, "EUR", []byte("1.1"))
	j.send("a=old", "b=old", "b=new")
	n := j.start(top)
	await(j, n, counts, "a", 1)
	await(j, n, counts, "b", 2)

	type changes = iter.Seq2[streams.Record[string, streams.Maybe[int64]], error]
	oddA := watch(t, func(ctx context.Context) changes { return streams.Query(n, odd).Watch(ctx, "a") })
	watchers := []*watcher{
		oddA, watch(t, streams.Query(n, odd).WatchAll), watch(t, streams.Query(n, latest).WatchAll),
		watch(t, streams.Query(n, sessions).WatchAll), watch(t, streams.Query(n, global).WatchAll),
	}
	expect := func(want ...string) {
		t.Helper()
		for i, w := range watchers {
			w.await(t, want[i])
		}
	}
	expect("a=1", "a=1", "a=old b=new", "a@1-1=1 b@2-3=2", "EUR=1.1")
	j.send("a=new")
	rate(1, "EUR", nil)
	rate(0, "GBP", []byte("1.3"))
	expect("a=1,gone", "a=1,gone", "a=old,new b=new", "a@1-1=1,gone a@1-4=2 b@2-3=2", "EUR=1.1,gone GBP=1.3")

	for _, err := range streams.Query(n, unlogged).WatchAll(j.Ctx) {
		wantError(t, err, "has no changelog")
	}
	rig.Must(t, n.stop())
	oddA.await(t, "a=1,gone no copy of the store can answer now: the job has stopped")
}

func TestAWatchMissesAndRepeatsNothingWhileItsFirstRowsChange(t *testing.T) {
	t.Parallel()
	const keys, rounds = 5000, 4 // several pages from each task
	j := newJob(t, 2)
	top, counts := j.counting()
	a, b := j.start(top), j.start(top, inFolder(t.TempDir()))
	awaitShares(t, 1, 0, a, b)
	round := 0
	count := func() {
		round++
		j.send(repeat(keys, 1)...)
		kafkatest.Wait(t, "a round to be counted", func() bool {
			rows := rowsOf(streams.Query(a, counts).All(j.Ctx))
			return len(rows) == keys && !slices.ContainsFunc(rows, func(row string) bool { return !strings.HasSuffix(row, fmt.Sprint("=", round)) })
		})
	}
	count()
	seen, got, done := map[string]int64{}, 0, 0
	for r, err := range streams.Query(a, counts).WatchAll(j.Ctx) {
		rig.Must(t, err)
		if last, ok := seen[r.Key]; ok && r.Value.Value != last+1 {
			t.Fatalf("%s went from %d to %d", r.Key, last, r.Value.Value)
		}
		seen[r.Key] = r.Value.Value
		switch got++; got {
		case 1, keys * 3 / 4: // the loop holds up no task
			count()
		case keys + 1:
			rig.Must(t, b.stop())
			count()
		}
		if r.Value.Value == rounds {
			if done++; done == keys {
				break
			}
		}
	}
}

func TestANodeHasOnlySoManyWatchers(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, counts := j.counting()
	j.send("a=1")
	n := j.start(top)
	await(j, n, counts, "a", 1)
	open := func() (stop func(), _ error) {
		next, stop := iter.Pull2(streams.Query(n, counts).Watch(j.Ctx, "a"))
		t.Cleanup(stop)
		_, err, _ := next()
		return stop, err
	}
	var last func()
	for range follow.MaxFollowers {
		var err error
		last, err = open()
		rig.Must(t, err)
	}
	refused, err := open()
	if refused(); !errors.Is(err, streams.ErrUnavailable) || !strings.Contains(err.Error(), "64 followers") {
		t.Fatal(err)
	}
	last()
	_, err = open()
	rig.Must(t, err)
}
