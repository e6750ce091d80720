package actors_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

// answerer is a node with a folder of its own, whose line to Kafka can be cut.
type answerer struct {
	*node
	cut atomic.Bool
}

func (j *job) startAnswerer(top *streams.Topology, standbys int) *answerer {
	a := new(answerer)
	a.node = j.start(top, func(c *actors.Config) {
		c.Dir, c.Standbys, c.CloseTimeout = j.t.TempDir(), standbys, 5*time.Second
		c.Sarama = func(c *sarama.Config) { c.Net.Proxy.Enable, c.Net.Proxy.Dialer = true, a }
	})
	j.t.Cleanup(func() { a.cut.Store(false) })
	return a
}

func (a *answerer) Dial(network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(context.Background(), network, addr)
	return cuttable{conn, &a.cut}, err
}

type cuttable struct {
	net.Conn
	cut *atomic.Bool
}

func (c cuttable) Write(b []byte) (int, error) {
	if c.cut.Load() {
		return 0, errors.New("the test has cut the line")
	}
	return c.Conn.Write(b)
}

// awaitOwners waits until a table's tasks are spread over so many nodes.
func awaitOwners[K, V any](j *job, view streams.View[K, V], want int) {
	j.t.Helper()
	kafkatest.Wait(j.t, fmt.Sprintf("%d nodes to answer", want), func() bool {
		nodes := map[string]bool{}
		rowsOf(view.Observe(func(r streams.Reading) { nodes[r.Node] = true }).Limit(1).All(j.Ctx))
		return len(nodes) == want
	})
}

// rowsOf shows a scan as "key=value", with the error that ended it last.
func rowsOf[K, V any](scan iter.Seq2[streams.Record[K, V], error]) (rows []string) {
	for r, err := range scan {
		if w, ok := any(r.Key).(streams.Windowed[string]); err != nil {
			rows = append(rows, err.Error())
		} else if ok {
			rows = append(rows, fmt.Sprintf("%s@%d-%d=%v", w.Key, w.Start.UnixMilli(), w.End.UnixMilli(), r.Value))
		} else {
			rows = append(rows, fmt.Sprintf("%v=%v", r.Key, r.Value))
		}
	}
	return rows
}

// read is Get, with what answered.
func read[K, V any](ctx context.Context, view streams.View[K, V], key K) (value V, at streams.Reading, err error) {
	value, _, err = view.Observe(func(r streams.Reading) { at = r }).Get(ctx, key)
	return value, at, err
}

func TestEveryNodeAnswersEveryKindOfQuery(t *testing.T) {
	t.Parallel()
	j := newJob(t, 6)
	top, rates := streams.NewTopology(), j.Topic(1)[0]
	in := streams.ReadStream(top, j.in)
	counts, latest := streams.Count(in, "n"), in.Latest("latest")
	top.Configure("latest", streams.StoreOptions{History: time.Hour})
	windows := streams.CountWindows(in, "windows", streams.Tumbling(10*time.Millisecond).Grace(time.Hour))
	sessions := streams.CountWindows(in, "sessions", streams.Sessions(5*time.Millisecond).Grace(time.Hour))
	global := streams.ReadGlobalTable(top, "rates", streams.Topic[string, string]{Name: rates.Topic})
	rate := record.Output{Partition: rates, Batch: new(record.Batch)}
	rate.Batch.Append(&record.Record{Time: 1, Key: []byte("EUR"), Value: []byte("1.1")})
	_, err := j.Append(j.Ctx, rate)
	rig.Must(t, err)

	keys := []string{"", "a", "a/b", "ab", "b", "c", "d", "\xff\x00"}
	var want []string
	for _, key := range keys { // at the times 1 to 8
		j.send(key + "=old")
		want = append(want, key+"=1")
	}
	j.sent = 20
	j.send("a=mid", "a=new")
	want[1] = "a=3"
	for i := range 7000 { // more than a page from each task
		want = slices.Insert(want, len(want)-1, fmt.Sprintf("z%04d=1", i))
	}
	j.send(want[7 : len(want)-1]...)

	nodes := []*answerer{j.startAnswerer(top, 0), j.startAnswerer(top, 0), j.startAnswerer(top, 0)}
	ctx, ms := j.Ctx, time.UnixMilli
	for _, n := range nodes {
		awaitOwners(j, streams.Query(n, counts), len(nodes))
	}
	kafkatest.Wait(t, "the counts", func() bool { return slices.Equal(rowsOf(streams.Query(nodes[0], counts).All(ctx)), want) })
	for _, n := range nodes {
		view := streams.Query(n, counts)
		rig.Equal(t, rowsOf(view.All(ctx)), want)
		for i, key := range keys {
			got, at, err := read(ctx, view, key)
			rig.Must(t, err)
			rig.Equal(t, fmt.Sprint(key, "=", got), slices.Concat(want[:7], want[len(want)-1:])[i])
			if end := j.Span(j.changelog(at.Partition)).End; at.Partition != record.Place([]byte(key), 6) || at.Standby || at.Offset < 0 || at.Offset > end {
				t.Errorf("%q was read at %+v, in a changelog that ends at %d", key, at, end)
			}
		}
		for _, absent := range []string{"none", strings.Repeat("long", 100_000)} {
			if _, ok, err := view.Get(ctx, absent); ok || err != nil {
				t.Errorf("a key of %d bytes that is not there gave %v, %v", len(absent), ok, err)
			}
		}
		rig.Equal(t, rowsOf(view.Prefix(ctx, "a")), []string{"a=3", "a/b=1", "ab=1"})
		rig.Equal(t, rowsOf(view.Reverse().Range(ctx, "", "a/b")), []string{"a/b=1", "a=3", "=1"})
		rig.Equal(t, rowsOf(view.After("").Limit(4).All(ctx)), want[1:5])

		byWindow := streams.Query(n, windows)
		rig.Equal(t, rowsOf(streams.Fetch(ctx, byWindow, "a", ms(0), ms(99))), []string{"a@0-10=1", "a@20-30=2"})
		second := streams.Windowed[string]{Key: "a", Start: ms(20), End: ms(30)}
		rig.Equal(t, rowsOf(byWindow.Reverse().After(second).All(ctx)), []string{"a@0-10=1", "@0-10=1"})
		got, _, err := byWindow.Get(ctx, second)
		rig.Must(t, err)
		rig.Equal(t, got, 2)
		rig.Equal(t, rowsOf(streams.Fetch(ctx, streams.Query(n, sessions), "a", ms(2), ms(21))), []string{"a@2-2=1", "a@21-22=2"})
		rig.Equal(t, rowsOf(streams.Query(n, latest).AsOf(ms(21)).Range(ctx, "", "a/b")), []string{"=old", "a=mid", "a/b=old"})
		rig.Equal(t, rowsOf(streams.Query(n, global).All(ctx)), []string{"EUR=1.1"})
		_, at, err := read(ctx, streams.Query(n, global), "EUR")
		rig.Must(t, err)
		rig.Equal(t, at.Offset, 1)
	}
}

func TestAnswersNeverGoBackAcrossHandOvers(t *testing.T) {
	t.Parallel()
	const keys = 12
	j := newJob(t, 6)
	top, counts := j.counting()
	first := j.startAnswerer(top, 0)
	j.send(repeat(keys, 1)...)
	for key := range counted(keys, 1) {
		await(j, first.node, counts, key, 1)
	}
	// Each round asks every node for every key while tasks move, with new input under way.
	newest := map[string]int64{}
	askUntil := func(what string, done func(answered map[string]bool) bool, nodes ...*answerer) {
		kafkatest.Wait(t, what, func() bool {
			j.send(repeat(keys, 1)...)
			answered := map[string]bool{}
			for key := range counted(keys, 1) {
				for _, n := range nodes {
					got, at, err := read(j.Ctx, streams.Query(n, counts), key)
					if errors.Is(err, streams.ErrUnavailable) { // a hand-over can outlast a query on a busy machine
						t.Log(err)
						return false
					}
					if rig.Must(t, err); got < max(newest[key], 1) {
						t.Fatalf("%s was %d, and then %d at %+v", key, newest[key], got, at)
					}
					newest[key], answered[at.Node] = got, true
				}
			}
			return done(answered)
		})
	}
	second, third := j.startAnswerer(top, 0), j.startAnswerer(top, 0)
	askUntil("three owners", func(answered map[string]bool) bool { return len(answered) == 3 }, first, second, third)
	var left atomic.Bool
	var leaving sync.WaitGroup
	defer leaving.Wait()
	leaving.Go(func() { left.Store(first.stop() == nil) })
	askUntil("the first to leave", func(answered map[string]bool) bool { return left.Load() && len(answered) == 2 }, second, third)
	_, _, err := streams.Query(first, counts).Get(j.Ctx, "k0")
	wantError(t, err, "no copy", "stopped")
}

// pair returns a job of one task, which has counted k0 once, with its owner and its standby.
func pair(t *testing.T) (j *job, counts streams.Table[string, int64], owner, standby *answerer) {
	j = newJob(t, 1)
	top, counts := j.counting()
	owner = j.startAnswerer(top, 1)
	j.send("k0=")
	await(j, owner.node, counts, "k0", 1)
	standby = j.startAnswerer(top, 1)
	kafkatest.Wait(t, "the standby to answer", func() bool {
		got, at, _ := read(j.Ctx, streams.Query(standby, counts).Stale(0), "k0")
		return got == 1 && at.Standby && at.Lag == 0 && at.Offset > 0
	})
	return j, counts, owner, standby
}

func TestANodeCutOffFromKafkaNeverAnswersFromItsOwnCopy(t *testing.T) {
	t.Parallel()
	j, counts, owner, standby := pair(t)
	_, was, err := read(j.Ctx, streams.Query(standby, counts), "k0")
	if err != nil || was.Standby {
		t.Fatalf("a current query was answered at %+v, %v", was, err)
	}
	owner.cut.Store(true)
	thaw := sync.OnceFunc(owner.Freeze())
	defer thaw()
	kafkatest.Wait(t, "a query to outlast the owner", func() bool {
		got, at, err := read(j.Ctx, streams.Query(standby, counts), "k0")
		if err == nil && (got != 1 || at.Standby || at.Node == was.Node) || err != nil && !errors.Is(err, streams.ErrUnavailable) {
			t.Fatalf("got %d at %+v, %v", got, at, err)
		}
		return err == nil
	})
	j.send("k0=")
	await(j, standby.node, counts, "k0", 2)
	thaw()
	for _, view := range []streams.View[string, int64]{streams.Query(owner, counts), streams.Query(owner, counts).Stale(1000)} {
		if got, at, err := read(j.Ctx, view, "k0"); err != nil || got != 2 || at.Node == was.Node {
			t.Errorf("the old owner gave %d at %+v, %v", got, at, err)
		}
	}

	standby.cut.Store(true)
	kafkatest.Wait(t, "no copy to answer", func() bool {
		brief, cancel := context.WithTimeout(j.Ctx, 100*time.Millisecond)
		defer cancel()
		got, _, err := streams.Query(standby, counts).Stale(1000).Get(brief, "k0")
		if err == nil && got != 2 || err != nil && !errors.Is(err, streams.ErrUnavailable) {
			t.Fatalf("got %d, %v", got, err)
		}
		return err != nil && strings.Contains(err.Error(), "lost touch with Kafka")
	})
}

func TestAStandbyCutOffFromKafkaLeavesStaleQueriesToTheOwner(t *testing.T) {
	t.Parallel()
	j, counts, owner, standby := pair(t)
	standby.cut.Store(true)
	j.send("k0=")
	await(j, owner.node, counts, "k0", 2)
	kafkatest.Wait(t, "the owner to answer", func() bool {
		got, at, _ := read(j.Ctx, streams.Query(standby, counts).Stale(1000), "k0")
		return got == 2 && !at.Standby
	})
}

func TestAStandbyAnswersForAFrozenOwner(t *testing.T) {
	t.Parallel()
	j, counts, owner, standby := pair(t)
	top, _ := j.counting()
	third := j.startAnswerer(top, 1)
	_, was, err := read(j.Ctx, streams.Query(third, counts), "k0")
	rig.Must(t, err)
	defer owner.Freeze()()
	for _, n := range []*answerer{standby, third} {
		if got, at, err := read(j.Ctx, streams.Query(n, counts).Stale(1000), "k0"); err != nil || got != 1 || at.Node == was.Node {
			t.Fatalf("a stale query gave %d at %+v, %v", got, at, err)
		}
	}
	brief, cancel := context.WithTimeout(j.Ctx, 100*time.Millisecond)
	defer cancel()
	_, _, err = streams.Query(third, counts).Get(brief, "k0")
	wantError(t, err, "no copy", "deadline exceeded", "partition 0")
}
