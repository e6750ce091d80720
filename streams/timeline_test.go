package streams_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/state"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

func joinedOver(in texts, frame streams.Frame) texts {
	add := func(_, all, v string) (string, error) {
		if v == "!" {
			return "", errors.New("no")
		}
		return all + v, nil
	}
	remove := func(_, all, v string) (string, error) { return all[len(v):], nil }
	return shown(streams.Over(in, "step", frame, add, remove), func(f streams.Framed[string, string]) string { return withdrawal(f.Withdrawn) + f.Aggregate })
}

func absences(in texts, frame streams.Frame) texts {
	return shown(streams.Absent(in, "step", frame), func(a streams.Absence[string]) string {
		return withdrawal(a.Withdrawn) + map[bool]string{true: "quiet-", false: "back-"}[a.Quiet] + a.Last
	})
}

func unanswered(in texts, frame streams.Frame) texts {
	is := func(kind string) func(_, v string) bool { return func(_, v string) bool { return v == kind } }
	return shown(streams.Sequence(in, "step", frame, streams.Then(is("a")), streams.ThenNo(is("b"))), func(m streams.Match[string]) string {
		return fmt.Sprint(withdrawal(m.Withdrawn), m.Times[0].UnixMilli())
	})
}

// steadily is enough records of a key to settle that time has come that far.
func steadily(key string, time int64) string {
	return strings.Repeat(fmt.Sprintf(" %s=.@%d", key, time), 330) + " "
}

func TestStepsInOrder(t *testing.T) {
	const ms, day = time.Millisecond, 86_400_000
	later := steadily("z", day)
	for name, c := range map[string]struct {
		step    func(texts, streams.Frame) texts
		frame   streams.Frame
		in, out string
		late    int64
	}{
		"the last record does not wait":  {joinedOver, streams.Rows(2), "k=a@1 k=b@2 k=c@2", "k=a k=ab k=bc", 0},
		"both ends are within":           {joinedOver, streams.Within(10 * ms), "k=a@1 k=b@11 k=c@12", "k=a k=ab k=bc", 0},
		"only what changes is revised":   {joinedOver, streams.Rows(2), "k=a@1 k=c@3 k=d@4 k=b@2 k=B@2", "k=a k=ac k=cd k=ab k=bc#1 k=bB k=Bc#2", 0},
		"a grace waits and cuts off":     {joinedOver, streams.Rows(2).Grace(5 * ms), "k=b@12 k=a@11 k=c@20 j=x@14", "k=a k=ab", 1},
		"a failed record is in no frame": {joinedOver, streams.Rows(2), "k=a@1 k=!@2 k=c@3 k=!@2 k=d@4", "k=a k=ac k=cd", 0},
		"a key from far behind":          {joinedOver, streams.Within(10 * ms), later + "k=a@1 k=b@5 k=c@3 k=d@12", "k=a k=ab k=bd", 1},
		"rows outlast any time":          {joinedOver, streams.Rows(2), "k=a@1" + later + "k=b@2", "k=a k=ab", 0},
		"a forgotten key is no new one":  {joinedOver, streams.Within(10 * ms), "k=a@1" + later + "k=b@11 k=c@12", "k=a k=c", 1},
		"quiet and back":                 {absences, streams.Within(10 * ms), "k=a@1 k=b@11 k=c@22", "k=quiet-b k=back-b", 0},
		"quiet after all":                {absences, streams.Within(10 * ms), "k=a@1 k=c@20 k=b@10", "k=quiet-a k=back-a k=-quiet-a#1 k=-back-a#1", 0},
		"a key that is catching up":      {absences, streams.Within(10 * ms), later + "k=a@1 k=b@5 k=c@30", "k=quiet-b k=back-b", 0},
		"a silence that is settled":      {absences, streams.Within(10 * ms), "k=a@1" + later + "k=b@5 k=c@30", "k=quiet-a k=back-a", 1},
		"each waits for its own answer":  {unanswered, streams.Within(10 * ms), "k=a@1 k=a@5 k=a@9 k=x@16 k=b@19 k=x@40", "k=1 k=5", 0},
		"an answer from behind":          {unanswered, streams.Within(10 * ms), "k=a@1 k=x@20 k=b@11", "k=1 k=-1#1", 0},
	} {
		t.Run(name, func(t *testing.T) {
			top := streams.NewTopology()
			top.OnError(func(*streams.RecordError) error { return streams.ErrSkip })
			c.step(streams.ReadStream(top, windowIn), c.frame).Filter(func(key, _ string) bool { return key != "z" }).To(windowOut)
			d := streamtest.New(t, top, onePartition)
			sendAll(t, d, windowIn, c.in)
			expectRevised(t, d, c.out)
			expectCount(t, d, "parked", c.late)
		})
	}
}

func TestOverFollowsTheCorrectionOfAFinalWindow(t *testing.T) {
	top, join := streams.NewTopology(), func(a, b string) (string, error) { return a + b, nil }
	windows := streams.ReduceWindows(streams.ReadStream(top, windowIn), "w", streams.Tumbling(10*time.Millisecond).Final(), join)
	joinedOver(streams.KeyBy(windows.Updates(), func(w windowKey, _ string) string { return w.Key }), streams.Rows(2)).To(windowOut)
	d := streamtest.New(t, top, onePartition)
	sendAll(t, d, windowIn, "k=a@1 k=c@11 k=d@25")
	expectRevised(t, d, "k=a k=ac")
	sendAll(t, d, windowIn, "k=b@2")
	expectRevised(t, d, "k=-a#1 k=c#1 k=ab k=abc#2")
}

func TestTheEndOfTimeMakesNoKeyQuiet(t *testing.T) {
	for _, partitions := range []int{1, 5} {
		top := streams.NewTopology()
		absences(streams.ReadStream(top, windowIn), streams.Within(10*time.Millisecond)).To(windowOut)
		d := streamtest.New(t, top, &streamtest.Options{Partitions: partitions})
		sendAll(t, d, windowIn, "k=a@1 l=b@2 m=c@12")
		d.CloseWindows()
		expectRevised(t, d, "k=quiet-a")
	}
}

func TestAKeyGoesQuietByTheWallClock(t *testing.T) {
	top := streams.NewTopology()
	top.ConfigureTime(streams.TimeOptions{AdvanceWhenIdle: true})
	absences(streams.ReadStream(top, windowIn), streams.Within(10*time.Minute)).To(windowOut)
	d := streamtest.New(t, top, nil)
	sendAll(t, d, windowIn, "k=a@1")
	d.Advance(9 * time.Minute)
	expectRevised(t, d, "")
	d.Advance(3 * time.Minute)
	expectRevised(t, d, "k=quiet-a")
	sendAll(t, d, windowIn, "k=b@720000")
	d.Advance(2 * time.Minute)
	expectRevised(t, d, "k=back-a")
}

func TestATieBetweenPartitionsWaitsUntilTheyAreIdle(t *testing.T) {
	top := streams.NewTopology()
	in := streams.ReadStream(top, windowIn).Merge(streams.ReadStream(top, windowOther))
	joinedOver(in, streams.AllRows()).To(windowOut)
	d := streamtest.New(t, top, onePartition)
	sendAll(t, d, windowOther, "k=c@5")
	sendAll(t, d, windowIn, "k=a@5 k=b@5")
	expectRevised(t, d, "")
	d.Advance(2 * time.Minute)
	expectRevised(t, d, "k=a k=ab k=abc")
}

// countingEngine tells how many rows it holds.
type countingEngine struct {
	state.Engine
	rows map[string]bool
}

func (c countingEngine) Write(change state.Change) error {
	for _, r := range change.Rows {
		if id := fmt.Sprint(r.Segment, string(r.Key)); r.Value == nil {
			delete(c.rows, id)
		} else {
			c.rows[id] = true
		}
	}
	return c.Engine.Write(change)
}

func TestStepsInOrderKeepOnlyWhatTheyNeed(t *testing.T) {
	const records, minute = 30_000, 60_000
	for name, c := range map[string]struct {
		step       func(texts, streams.Frame) texts
		frame      streams.Frame
		keys, most int
	}{
		"rows":      {joinedOver, streams.Rows(5), 3, 120},
		"absent":    {absences, streams.Within(time.Second), 3, 60},
		"many keys": {unanswered, streams.Within(time.Second), records, 20_100}, // a head and a place in the queue for each forgotten key
	} {
		t.Run(name, func(t *testing.T) {
			top, rows := streams.NewTopology(), map[string]bool{}
			top.Configure("step", streams.StoreOptions{Engine: func(path string) (state.Engine, error) {
				engine, err := state.Memory(path)
				return countingEngine{engine, rows}, err
			}})
			c.step(streams.ReadStream(top, windowIn), c.frame)
			job := oneTask(t, top)
			for i := range records {
				job.Produce(windowIn.Name, 0, record.Record{Key: fmt.Append(nil, i%c.keys), Value: []byte("a"), Time: int64(i) * minute})
			}
			if err := job.Advance(time.Minute); err != nil {
				t.Fatal(err)
			}
			if len(rows) == 0 || len(rows) > c.most {
				t.Errorf("the store has %d rows, and may have %d", len(rows), c.most)
			}
		})
	}
}

func oneTask(tb testing.TB, top *streams.Topology) *memrun.Job {
	g, err := graph.Of(top)
	if err != nil {
		tb.Fatal(err)
	}
	job := memrun.New(g, memrun.Options{Partitions: 1, Dir: tb.TempDir(), Now: 1 << 40})
	tb.Cleanup(job.Stop)
	return job
}

func TestMistakesInStepsInOrder(t *testing.T) {
	always := func(_, _ string) bool { return true }
	for want, build := range map[string]func(*streams.Topology, texts){
		`"step" cannot count 0 rows`:          func(_ *streams.Topology, in texts) { joinedOver(in, streams.Rows(0)) },
		`"step" cannot look within 0s`:        func(_ *streams.Topology, in texts) { absences(in, streams.Within(0)) },
		`"step" has the wrong kind of frame`:  func(_ *streams.Topology, in texts) { streams.Lag(in, "step", streams.Rows(1)) },
		`"step" looks at no earlier record`:   func(_ *streams.Topology, in texts) { streams.Lag(in, "step", streams.RowsBack()) },
		`"step" cannot have a negative grace`: func(_ *streams.Topology, in texts) { joinedOver(in, streams.AllRows().Grace(-time.Second)) },
		`"step" cannot have 1 steps`: func(_ *streams.Topology, in texts) {
			streams.Sequence(in, "step", streams.Within(time.Hour), streams.Then(always))
		},
		`"step" cannot start with a step that for`: func(_ *streams.Topology, in texts) {
			streams.Sequence(in, "step", streams.Within(time.Hour), streams.ThenNo(always), streams.Then(always))
		},
		`"step" cannot forget a key after 1s`: func(top *streams.Topology, in texts) {
			absences(in, streams.Within(time.Hour))
			top.Configure("step", streams.StoreOptions{TTL: time.Second})
		},
		`"step" cannot have a TTL`: func(top *streams.Topology, in texts) {
			unanswered(in, streams.Within(time.Hour))
			top.Configure("step", streams.StoreOptions{TTL: time.Second})
		},
		`"step" would take in every update of a window`: func(_ *streams.Topology, in texts) {
			streams.Lag(streams.CountWindows(in, "w", streams.Tumbling(time.Hour)).Updates(), "step", streams.RowsBack(1))
		},
	} {
		top := streams.NewTopology()
		if build(top, streams.ReadStream(top, windowIn)); !strings.Contains(fmt.Sprint(top.Validate()), want) {
			t.Errorf("got %v, want %s", top.Validate(), want)
		}
	}
}

// BenchmarkOver shows the cost of one hot key's record as its frame grows tenfold.
func BenchmarkOver(b *testing.B) {
	for _, rows := range []int{5, 10_000, 100_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			top := streams.NewTopology()
			count := func(by int64) func(string, int64, string) (int64, error) {
				return func(_ string, n int64, _ string) (int64, error) { return n + by, nil }
			}
			streams.Over(streams.ReadStream(top, windowIn), "step", streams.Rows(rows), count(1), count(-1))
			job := oneTask(b, top)
			for i := range b.N {
				job.Produce(windowIn.Name, 0, record.Record{Key: []byte("k"), Value: []byte("v"), Time: int64(i) * 100})
			}
			b.ResetTimer()
			if err := job.Settle(); err != nil {
				b.Fatal(err)
			}
		})
	}
}
