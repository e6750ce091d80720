package streams_test

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

func expectWindows[V any](t *testing.T, rows iter.Seq2[streams.Record[windowKey, V], error], want ...string) {
	t.Helper()
	var got []string
	for r, err := range rows {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, fmt.Sprintf("%s=%v", windowText(r.Key), r.Value))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("windows (-want +got):\n%s", diff)
	}
}

func TestQueryWindows(t *testing.T) {
	top := streams.NewTopology()
	in := streams.ReadStream(top, windowIn)
	counts := streams.CountWindows(in, "counts", streams.Tumbling(windowMillis(10)).Final())
	visits := streams.CountWindows(in, "visits", streams.Sessions(windowMillis(10)))
	plain := streams.Count(in, "plain")
	d := streamtest.New(t, top, nil)
	for record := range strings.FieldsSeq("a=x@1 b=x@2 ab=x@3 a=x@4 c=x@11 a=x@12 a=x@30") {
		windowSend(t, d, windowIn, record)
	}
	ctx, view, at := t.Context(), streams.Query(d, counts), time.UnixMilli
	expectWindows(t, view.All(ctx), "a[0,10]=2", "a[10,20]=1", "a[30,40]=1", "ab[0,10]=1", "b[0,10]=1", "c[10,20]=1")
	expectWindows(t, view.Reverse().Range(ctx, windowKey{Key: "ab"}, windowKey{Key: "b"}), "b[0,10]=1", "ab[0,10]=1")
	expectWindows(t, view.During(at(0), at(9)).Prefix(ctx, windowKey{Key: "a"}), "a[0,10]=2", "ab[0,10]=1")
	expectWindows(t, streams.Fetch(ctx, view, "a", at(1), at(30)), "a[10,20]=1", "a[30,40]=1")
	expectWindows(t, streams.Fetch(ctx, view.Reverse(), "a", time.Time{}, at(29)), "a[10,20]=1", "a[0,10]=2")
	expectWindows(t, streams.Query(d, counts.Filter(func(_ windowKey, n int64) bool { return n > 1 })).All(ctx), "a[0,10]=2")
	expectWindows(t, streams.Fetch(ctx, streams.Query(d, visits), "a", at(5), at(6)), "a[1,12]=3")
	for key, want := range map[windowKey]int64{windowOf("a", 1, 12): 3, windowOf("a", 4, 12): 0, windowOf("a", 1, 4): 0} {
		if n, ok, err := streams.Query(d, visits).Get(ctx, key); n != want || ok != (want > 0) || err != nil {
			t.Errorf("%s has %d, %v, %v; want %d", windowText(key), n, ok, err, want)
		}
	}
	if _, _, err := streams.Query(d, plain).During(at(0), at(1)).Get(ctx, "a"); err == nil {
		t.Error("a table without windows was queried by time")
	}
}

func TestWindowsExpire(t *testing.T) {
	top := streams.NewTopology()
	counts := streams.CountWindows(streams.ReadStream(top, windowIn), "w", streams.Tumbling(time.Minute).Retain(2*time.Minute))
	d := streamtest.New(t, top, &streamtest.Options{Partitions: 1, Disk: true})
	for minute := range int64(10) {
		sendAt(d, windowIn, "k", "", minute*60_000)
	}
	kept := []string{"k[420000,480000]=1", "k[480000,540000]=1", "k[540000,600000]=1"}
	expectWindows(t, streams.Query(d, counts).All(t.Context()), kept...)
	d.Restart()
	d.CloseWindows()
	expectWindows(t, streams.Query(d, counts).All(t.Context()), kept...)
}

func windowPair(l, r streams.Maybe[string]) (string, error) { return l.Value + "|" + r.Value, nil }

func TestJoinOfFinalWindowsWaitsForTheSlowerSide(t *testing.T) {
	top := streams.NewTopology()
	w := streams.Tumbling(windowMillis(10)).Grace(0).Final()
	left := streams.ReduceWindows(streams.ReadStream(top, windowIn), "l", w, windowConcat)
	right := streams.ReduceWindows(streams.ReadStream(top, windowOther), "r", w, windowConcat)
	both := streams.JoinTables(left, right, "both", streams.Outer(windowPair))
	windowsTo(both)
	if text := top.String(); strings.Contains(text, "Repartition") {
		t.Errorf("the join shuffles:\n%s", text)
	}
	d := streamtest.New(t, top, nil)
	windowSend(t, d, windowOther, "k=x@2")
	windowSend(t, d, windowIn, "k=a@1")
	windowSend(t, d, windowIn, "k=b@3600000") // far past the retention
	expect(t, d, windowOut, "k[0,10]=a|@1")
	windowSend(t, d, windowOther, "k=y@3")
	windowSend(t, d, windowOther, "k=z@10")
	expect(t, d, windowOut, "k[0,10]=a|xy@3")
	if got, _, err := streams.Query(d, both).Get(t.Context(), windowOf("k", 0, 10)); got != "a|xy" || err != nil {
		t.Errorf("the joined row is %q, %v", got, err)
	}
	for range settling {
		windowSend(t, d, windowIn, "k=b@3600000")
		windowSend(t, d, windowOther, "k=z@3600000")
	}
	expectWindows(t, streams.Query(d, both).All(t.Context()))
}

func TestWindowedRowsAreFoundFromAnyTask(t *testing.T) {
	asks := streams.Topic[windowKey, string]{Name: "asks"}
	notes := streams.Topic[windowKey, string]{Name: "notes"}
	top := streams.NewTopology()
	words := streams.ReduceWindows(streams.ReadStream(top, windowIn), "w", streams.Tumbling(windowMillis(10)), windowConcat)
	answers := streams.Join(streams.ReadStream(top, asks), words, "answers", streams.Inner(windowConcat)).Latest("answered")
	noted := streams.JoinTables(words, streams.ReadTable(top, "notes", notes), "noted", streams.Inner(windowConcat))
	copied := words.Updates().Latest("copied")
	d := streamtest.New(t, top, nil)
	for _, key := range strings.Fields("a b c d e f") {
		window := windowOf(key, 0, 10)
		sendAt(d, windowIn, key, key, 1)
		sendAt(d, asks, window, "?", 2)
		sendAt(d, notes, window, "!", 2)
		var got []string
		for _, table := range []streams.Table[windowKey, string]{answers, noted, copied} {
			value, _, err := streams.Query(d, table).Get(t.Context(), window)
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, value)
		}
		if want := []string{"?" + key, key + "!", key}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
