package streams_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

// revised returns what the topic has received, with each record's revision.
func revised(d *streamtest.Driver, from streams.Topic[string, string]) (got []string) {
	for _, r := range streamtest.Read(d, from) {
		text := r.Key + "=" + r.Value
		for _, h := range r.Headers {
			if h.Key == streams.RevisionHeader {
				text += "#" + string(h.Value)
			}
		}
		got = append(got, text)
	}
	return got
}

func expectRevised(t *testing.T, d *streamtest.Driver, want string) {
	t.Helper()
	if got := strings.Join(revised(d, windowOut), " "); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func sendAll(t *testing.T, d *streamtest.Driver, to streams.Topic[string, string], records string) {
	t.Helper()
	for record := range strings.FieldsSeq(records) {
		windowSend(t, d, to, record)
	}
}

func TestAFinalWindowIsEmittedAgainWhenItIsCorrected(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		windows streams.Windows
		in, out string
	}{
		"tumbling": {streams.Tumbling(10 * ms), "k=a@1 k=b@25 k=c@2 k=d@3 k=e@15", "k[0,10]=a k[0,10]=ac#1 k[0,10]=acd#2 k[10,20]=e"},
		"sliding":  {streams.Sliding(10 * ms), "k=a@20 j=x@50 k=b@15", "k[10,20]=a k[10,20]=ab#1 k[5,15]=b k[16,26]=a"},
		"sessions": {
			streams.Sessions(5 * ms), "k=a@10 k=b@20 j=x@50 k=c@15 k=d@12",
			"k[10,10]=a k[20,20]=b k[10,10]=-#1 k[20,20]=-#1 k[10,20]=abc#1 k[10,20]=abcd#2",
		},
		"a session that opens again": {
			streams.Sessions(5 * ms), "k=a@10 j=x@17 k=b@15 j=y@30", "k[10,10]=a k[10,10]=-#1 k[10,15]=ab#1 j[17,17]=x",
		},
	} {
		t.Run(name, func(t *testing.T) {
			top := streams.NewTopology()
			windowsTo(streams.ReduceWindows(streams.ReadStream(top, windowIn), "w", c.windows.Final(), windowConcat))
			d := streamtest.New(t, top, onePartition)
			for record := range strings.FieldsSeq(c.in) {
				windowSend(t, d, windowIn, record)
				d.Restart()
			}
			expectRevised(t, d, c.out)
			expectCount(t, d, "late", 0)
		})
	}
}

func TestAWindowIsKeptForAHundredStepsAndThenItsRecordsAreParked(t *testing.T) {
	top := streams.NewTopology()
	byValue := streams.KeyBy(streams.ReadStream(top, windowIn), func(_, v string) string { return v[:1] })
	windowsTo(streams.CountWindows(byValue, "w", streams.Tumbling(time.Minute)))
	d := streamtest.New(t, top, onePartition)
	for minute := range int64(101) {
		sendAt(d, windowIn, "k", "y", minute*60_000+59_999)
	}
	sendAt(d, windowIn, "k", "x in time", 5)
	sendAt(d, windowIn, "k", "y", 101*60_000)
	sendAt(d, windowIn, "k", "x too late", 6)
	expect(t, d, parked, "x=x too late@6") // with the value that the count has no use for
	expectCount(t, d, "parked", 1)
}

func TestAnOuterJoinIsCorrectedWhenThePartnerComesAfterAll(t *testing.T) {
	for name, c := range map[string]struct {
		window      streams.JoinWindow
		out, unpaid string
	}{
		"no grace": {streams.JoinWindow{After: 10 * time.Millisecond}, "k=a| k=a|b#1", "all=1@1 all=deleted@1"},
		"strict":   {streams.JoinWindow{After: 10 * time.Millisecond, Strict: true}, "k=a|", "all=1@1"},
	} {
		t.Run(name, func(t *testing.T) {
			top, unpaid := streams.NewTopology(), streams.Topic[string, int64]{Name: "unpaid"}
			joined := streams.JoinStreams(streams.ReadStream(top, windowIn), streams.ReadStream(top, windowOther), "j", c.window,
				streams.Left(func(l string, r streams.Maybe[string]) (string, error) { return l + "|" + r.Value, nil }))
			joined.To(windowOut)
			alone := joined.Filter(func(_, v string) bool { return strings.HasSuffix(v, "|") })
			streams.Count(streams.KeyBy(alone, func(_, _ string) string { return "all" }), "unpaid").To(unpaid)
			d := streamtest.New(t, top, onePartition)
			sendAll(t, d, windowIn, "k=a@1 j=x@100")
			sendAll(t, d, windowOther, "z=y@99 z=y@100 k=b@5")
			expectRevised(t, d, c.out)
			expect(t, d, unpaid, strings.Fields(c.unpaid)...)
		})
	}
}

func TestAFinalWindowFedByAFinalWindowClosesWithIt(t *testing.T) {
	top, w := streams.NewTopology(), streams.Tumbling(windowMillis(10)).Final()
	each := streams.ReduceWindows(streams.ReadStream(top, windowIn), "each", w, windowConcat)
	windowsTo(streams.ReduceWindows(streams.KeyBy(each.Updates(), func(windowKey, string) string { return "all" }), "all", w, windowConcat))
	d := streamtest.New(t, top, onePartition)
	sendAll(t, d, windowIn, "a=x@1 b=y@2 a=z@10")
	expectRevised(t, d, "all[0,10]=xy")
	sendAll(t, d, windowIn, "a=w@3")
	expectRevised(t, d, "all[0,10]=xwy#1")
}

func TestAnAggregateOfManyWindowsIsWorkedOutOnceACommitAndForgetsTheSettledOnes(t *testing.T) {
	top, folds := streams.NewTopology(), 0
	counts := streams.CountWindows(streams.ReadStream(top, windowIn), "w", streams.Tumbling(time.Second).Grace(0))
	total := streams.KeyBy(counts.Updates(), func(windowKey, int64) string { return "all" }).
		Reduce("total", func(a, b int64) (int64, error) { folds++; return a + b, nil })
	d := streamtest.New(t, top, onePartition)
	round := func(at int64) {
		d.Together(func() {
			for i := range 1000 {
				sendAt(d, windowIn, fmt.Sprint(i%500), "", at)
			}
		})
	}
	round(0)
	round(5000)
	folds = 0
	round(5001)
	if expectRows(t, streams.Query(d, total).All(t.Context()), "all=3000"); folds > 2000 {
		t.Errorf("replacing 500 results twice took %d folds", folds)
	}
}

func TestAStepThatCannotReplaceAResultRefusesUpdatesAndParksCorrections(t *testing.T) {
	build := func(w streams.Windows) *streams.Topology {
		top := streams.NewTopology()
		each := streams.ReduceWindows(streams.ReadStream(top, windowIn), "each", w, windowConcat)
		byKey := streams.KeyBy(each.Updates(), func(k windowKey, _ string) string { return k.Key })
		windowsTo(streams.ReduceWindows(byKey, "runs", streams.Sessions(time.Minute), windowConcat))
		return top
	}
	w := streams.Tumbling(windowMillis(10))
	if err := build(w).Validate(); err == nil || !strings.Contains(err.Error(), `"runs" would take in every update of a window`) {
		t.Errorf("got %v", err)
	}
	d := streamtest.New(t, build(w.Final()), onePartition)
	sendAll(t, d, windowIn, "k=a@1 k=b@10 k=c@2")
	expect(t, d, windowOut, "k[1,1]=a@1")
	expect(t, d, parked, "k=ac@2")
}

func TestALeftJoinParksARecordWhoseRowIsNoLongerKept(t *testing.T) {
	top := streams.NewTopology()
	prices, orders := streams.Topic[string, string]{Name: "prices"}, streams.Topic[string, string]{Name: "orders"}
	streams.Join(streams.ReadStream(top, orders), streams.ReadTable(top, "prices", prices), "j",
		streams.Left(func(_ string, price streams.Maybe[string]) (string, error) { return price.Value, nil })).To(answered)
	d := streamtest.New(t, top, onePartition)
	const week = 7 * 24 * 3600_000
	sendAt(d, prices, "k", "old", 0)
	sendAt(d, prices, "k", "new", 1000)
	for range settling {
		sendAt(d, prices, "k", "new", week)
		sendAt(d, orders, "k", "", week)
	}
	streamtest.Read(d, answered)
	sendAt(d, orders, "k", "", 500)
	if expect(t, d, answered); d.Counters()["parked"] != 1 {
		t.Errorf("the counters are %v", d.Counters())
	}
}

func TestCoalescingChangesNoResult(t *testing.T) {
	top, sums := streams.NewTopology(), streams.Topic[string, int64]{Name: "sums"}
	in := streams.ReadStream(top, windowIn)
	streams.Count(in, "expiring").Coalesce().To(sums)
	top.Configure("expiring", streams.StoreOptions{TTL: windowMillis(10)})
	updates := streams.Count(streams.Count(in, "n").Coalesce().Updates(), "updates")
	d := streamtest.New(t, top, onePartition)
	d.Together(func() { sendAll(t, d, windowIn, "k=a@1 k=a@2 k=a@3 k=a@20 k=a@21") })
	expect(t, d, sums, "k=3@3", "k=deleted@13", "k=2@21")
	expectRows(t, streams.Query(d, updates).All(t.Context()), "k=5")
}

func TestAnOlderUpdateNeverBringsADeletedKeyBack(t *testing.T) {
	top := streams.NewTopology()
	streams.FromChanges(streams.ReadStream(top, streams.Topic[string, streams.Maybe[string]]{Name: windowIn.Name}), "rows").To(windowOut)
	d := streamtest.New(t, top, onePartition)
	streamtest.DeleteAt(d, windowIn, "k", time.UnixMilli(10))
	sendAll(t, d, windowIn, "j=x@50000 k=old@5")
	expect(t, d, windowOut, "k=deleted@10", "j=x@50000")
	expectCount(t, d, "superseded", 1)
}

func TestAPartitionThatWasIdleForADayIsNoLongerWaitedFor(t *testing.T) {
	in := streams.Topic[string, string]{Name: "in", Partition: func(key string, _ streams.Maybe[string], _ int) int { return len(key) - 1 }}
	top := streams.NewTopology()
	all := streams.KeyBy(streams.ReadStream(top, in), func(_, _ string) string { return "all" })
	windowsTo(streams.CountWindows(all, "w", streams.Tumbling(time.Minute).Grace(0).Final()))
	d := streamtest.New(t, top, &streamtest.Options{Partitions: 2})
	sendAll(t, d, in, "a=x@1 bb=x@2 a=x@60000 a=x@120000")
	d.Advance(23 * time.Hour)
	sendAll(t, d, in, "bb=back@3")
	expectRevised(t, d, "all[0,60000]=2 all[60000,120000]=1 all[0,60000]=3#1")
	d.Advance(25 * time.Hour)
	sendAll(t, d, in, "bb=gone@4")
	expectRevised(t, d, "")
	expect(t, d, parked, "all=gone@4")
}

func TestARankThatAnOlderRecordChangesIsStillTheLatest(t *testing.T) {
	top := streams.NewTopology()
	counts := streams.CountWindows(streams.ReadStream(top, windowIn), "w", streams.Tumbling(time.Second))
	best := streams.Top(counts, "best", streams.Greatest(2, func(_ streams.Windowed[string], n int64) int64 { return n }))
	streams.Map(best.Updates(), func(k streams.Windowed[string], r streams.Ranked[int64]) (string, string, error) {
		return fmt.Sprint(r.Rank), k.Key, nil
	}).Latest("places").To(windowOut)
	d := streamtest.New(t, top, onePartition)
	sendAll(t, d, windowIn, "a=x@50 b=x@10 b=x@20")
	places := map[string]string{}
	for _, r := range streamtest.ReadChanges(d, windowOut) {
		places[r.Key] = r.Value.Value
	}
	if got := fmt.Sprint(places); got != "map[1:b 2:a]" {
		t.Errorf("the places are %s", got)
	}
}
