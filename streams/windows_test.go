package streams_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

type windowKey = streams.Windowed[string]

var (
	windowIn    = streams.Topic[string, string]{Name: "in"}
	windowOther = streams.Topic[string, string]{Name: "other"}
	windowOut   = streams.Topic[string, string]{Name: "out"}
	windowLate  = streams.Topic[string, string]{Name: "late"}
)

func windowMillis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

func windowOf(key string, start, end int64) windowKey {
	return windowKey{Key: key, Start: time.UnixMilli(start).UTC(), End: time.UnixMilli(end).UTC()}
}

func windowText(k windowKey) string {
	return fmt.Sprintf("%s[%d,%d]", k.Key, k.Start.UnixMilli(), k.End.UnixMilli())
}

func windowConcat(a, b string) (string, error) { return a + b, nil }

// windowsTo writes a table's changes to windowOut with keys like "k[0,10]", and "-" for a deletion.
func windowsTo[V any](table streams.Table[windowKey, V]) {
	streams.Map(streams.Changes(table), func(k windowKey, v streams.Maybe[V]) (string, string, error) {
		if !v.OK {
			return windowText(k), "-", nil
		}
		return windowText(k), fmt.Sprint(v.Value), nil
	}).To(windowOut)
}

// windowSend sends records like "k=v@t".
func windowSend(t *testing.T, d *streamtest.Driver, to streams.Topic[string, string], record string) {
	t.Helper()
	var key, value string
	var at int64
	if _, err := fmt.Sscan(strings.NewReplacer("=", " ", "@", " ").Replace(record), &key, &value, &at); err != nil {
		t.Fatal(err)
	}
	sendAt(d, to, key, value, at)
}

func TestWindowedReduce(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		name          string
		windows       streams.Windows
		in, out, late string
	}{
		{
			"tumbling with grace", streams.Tumbling(10 * ms).Grace(5 * ms),
			"k=a@3 k=b@14 k=c@1 j=d@15 k=e@9",
			"k[0,10]=a@3 k[10,20]=b@14 k[0,10]=ac@3 j[10,20]=d@15", "k=e@9",
		},
		{
			"tumbling, final, in order of end", streams.Tumbling(10 * ms).Grace(20 * ms).Final(),
			"a=x@12 k=a@3 j=b@4 k=c@5 k=d@40 k=e@6",
			"j[0,10]=b@4 k[0,10]=ac@5 a[10,20]=x@12", "k=e@6",
		},
		{
			"hopping takes a late record into the windows that are open", streams.Hopping(10*ms, 5*ms).Grace(0),
			"k=a@2 k=b@11 k=c@7",
			"k[0,10]=a@2 k[5,15]=b@11 k[10,20]=b@11 k[5,15]=bc@11", "k=c@7",
		},
		{
			"sliding", streams.Sliding(10 * ms).Grace(50 * ms),
			"k=a@20 k=b@25 k=c@22",
			"k[10,20]=a@20 k[21,31]=b@25 k[15,25]=ab@25 k[21,31]=bc@25 k[15,25]=abc@25 k[12,22]=ac@22 k[23,33]=b@25", "",
		},
		{
			"sliding windows start at 0 or later", streams.Sliding(10 * ms).Grace(50 * ms),
			"k=a@5 k=b@2 k=c@7",
			"k[0,10]=a@5 k[3,13]=a@5 k[0,10]=ab@5 k[3,13]=ac@7 k[6,16]=c@7 k[0,10]=abc@7", "",
		},
		{
			"sliding windows made later hold a record that missed its own", streams.Sliding(10 * ms).Grace(0).Final(),
			"j=x@25 k=a@22 k=b@26 j=y@100 k=c@50",
			"j[15,25]=x@25 k[16,26]=ab@26 k[23,33]=b@26", "k=a@22 k=c@50",
		},
		{
			"sessions merge", streams.Sessions(5 * ms).Grace(20 * ms),
			"k=a@10 k=b@10 k=c@20 k=d@15 k=e@12",
			"k[10,10]=a@10 k[10,10]=ab@10 k[20,20]=c@20 k[10,10]=-@10 k[20,20]=-@20 k[10,20]=abcd@20 k[10,20]=-@20 k[10,20]=abcde@20", "",
		},
		{
			"a closed session is never reopened", streams.Sessions(5 * ms).Grace(0).Retain(time.Hour).Final(),
			"k=a@10 j=x@15 k=b@11 j=y@17 k=c@14 k=d@2 j=z@100",
			"k[10,11]=ab@11 k[14,14]=c@14 j[15,17]=xy@17", "k=d@2",
		},
	} {
		for _, restart := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/restart=%v", c.name, restart), func(t *testing.T) {
				top := streams.NewTopology()
				in := streams.ReadStream(top, windowIn).OnLate(func(late streams.Stream[string, string]) { late.To(windowLate) })
				windowsTo(streams.ReduceWindows(in, "w", c.windows, windowConcat))
				d := streamtest.New(t, top, &streamtest.Options{Partitions: 1, Disk: restart})
				for record := range strings.FieldsSeq(c.in) {
					if windowSend(t, d, windowIn, record); restart {
						d.Restart()
					}
				}
				expect(t, d, windowOut, strings.Fields(c.out)...)
				late := append([]string(nil), strings.Fields(c.late)...)
				expect(t, d, windowLate, late...)
				expectCount(t, d, "late", int64(len(late)))
			})
		}
	}
}

func TestWildTimestampClosesNoWindow(t *testing.T) {
	top := streams.NewTopology()
	var failures []error
	top.OnError(func(e *streams.RecordError) error {
		failures = append(failures, e)
		return nil
	})
	windowsTo(streams.CountWindows(streams.ReadStream(top, windowIn), "w", streams.Tumbling(time.Minute)))
	d := streamtest.New(t, top, onePartition)
	sendAt(d, windowIn, "a", "", 10_000)
	sendAt(d, windowIn, "b", "", d.Now().AddDate(70, 0, 0).UnixMilli())
	sendAt(d, windowIn, "a", "", 20_000)
	expect(t, d, windowOut, "a[0,60000]=1@10000", "a[0,60000]=2@20000")
	if len(failures) != 1 {
		t.Errorf("record errors: %v; want one", failures)
	}
}

func TestClosedWindowStaysClosedAfterRestart(t *testing.T) {
	top := streams.NewTopology()
	counts := streams.CountWindows(streams.ReadStream(top, windowIn), "w", streams.Tumbling(10*time.Second).Grace(0))
	windowsTo(counts)
	d := streamtest.New(t, top, onePartition)
	for _, at := range []int64{1000, 2000, 15_000} {
		sendAt(d, windowIn, "k", "", at)
	}
	d.Restart()
	sendAt(d, windowIn, "k", "", 3000)
	expect(t, d, windowOut, "k[0,10000]=1@1000", "k[0,10000]=2@2000", "k[10000,20000]=1@15000")
	expectCount(t, d, "late", 1)
	if n, _, err := streams.Query(d, counts).Get(t.Context(), windowOf("k", 0, 10_000)); n != 2 || err != nil {
		t.Errorf("the first window has %d, %v; want 2", n, err)
	}
}

func TestOwnPartitionMakesRecordLateWhileAnotherHoldsTimeBack(t *testing.T) {
	top := streams.NewTopology()
	byValue := streams.KeyBy(streams.ReadStream(top, windowIn), func(_, v string) string { return v })
	windowsTo(streams.CountWindows(byValue, "w", streams.Tumbling(windowMillis(10)).Grace(0).Final()))
	d := streamtest.New(t, top, nil)
	for _, record := range []string{"k=x@1", "k=x@15", "k=x@2"} {
		windowSend(t, d, windowIn, record)
	}
	expect(t, d, windowOut)
	d.CloseWindows()
	expect(t, d, windowOut, "x[0,10]=1@1", "x[10,20]=1@15")
	expectCount(t, d, "late", 1)
}

func TestSkippedRecordLeavesNoTraceInAnyWindow(t *testing.T) {
	add := func(_ string, sum []string, v string) ([]string, error) {
		if v == "bad" && len(sum) == 0 {
			return nil, fmt.Errorf("%s came first", v)
		}
		return append(sum, v), nil
	}
	top := streams.NewTopology()
	top.OnError(func(*streams.RecordError) error { return nil })
	windowsTo(streams.AggregateWindows(streams.ReadStream(top, windowIn), "w", streams.Hopping(windowMillis(10), windowMillis(5)).Final(), add))
	d := streamtest.New(t, top, onePartition)
	for _, record := range []string{"k=a@2", "k=bad@7", "k=b@3"} {
		windowSend(t, d, windowIn, record)
	}
	d.CloseWindows()
	expect(t, d, windowOut, "k[0,10]=[a b]@3")
	expectCount(t, d, "skipped", 1)
}

func TestNonsenseWindowsAreRefused(t *testing.T) {
	type stream = streams.Stream[string, string]
	count := func(w streams.Windows) func(stream) { return func(s stream) { streams.CountWindows(s, "w", w) } }
	add := func(_, a, v string) (string, error) { return a + v, nil }
	for want, build := range map[string]func(stream){
		"zero value":             count(streams.Windows{}),
		"must be positive":       count(streams.Tumbling(0)),
		"at most the size":       count(streams.Hopping(time.Second, time.Minute)),
		"more than 100000":       count(streams.Hopping(time.Hour, time.Millisecond)),
		"cannot be negative":     count(streams.Sliding(time.Second).Grace(-time.Second)),
		"is shorter than":        count(streams.Sessions(time.Second).Grace(time.Second).Retain(time.Second)),
		"number of milliseconds": count(streams.Tumbling(time.Microsecond)),
		"use AggregateSessions":  func(s stream) { streams.AggregateWindows(s, "w", streams.Sessions(time.Second), add) },
		"use AggregateWindows":   func(s stream) { streams.AggregateSessions(s, "w", streams.Sliding(time.Second), add, windowConcat) },
		"nil function":           func(s stream) { streams.ReduceWindows(s, "w", streams.Tumbling(time.Second), nil) },
		"OnLate is not followed": func(s stream) { count(streams.Tumbling(time.Second))(s.OnLate(func(stream) {}).Merge()) },
		"a part of":              func(s stream) { streams.Cogroup("w", streams.Part[string, string]{}, streams.PartOf(s, "p", add)) },
		"already used":           func(s stream) { streams.Cogroup("w", streams.PartOf(s, "p", add), streams.PartOf(s, "p", add)) },
	} {
		top := streams.NewTopology()
		build(streams.ReadStream(top, windowIn))
		if err := top.Validate(); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "windows_test.go:") {
			t.Errorf("got %v; want a mistake with its line and %q", err, want)
		}
	}
}

func TestWindowedKeysHaveKafkaStreamsBytes(t *testing.T) {
	key := windowOf("k", 0x100, 0x10a)
	for size, want := range map[time.Duration]string{0: "6b000000000000010a0000000000000100", windowMillis(10): "6b0000000000000100"} {
		s := streams.WindowedSerde(serde.String(), size)
		data, err := s.Encode(nil, key)
		if got := fmt.Sprintf("%x", data); got != want || err != nil {
			t.Errorf("size %v: got %s, %v; want %s", size, got, err, want)
		}
		if back, err := s.Decode(data); back != key || err != nil {
			t.Errorf("size %v: decoded %v, %v", size, back, err)
		}
		if _, err := s.Decode(data[:7]); err == nil {
			t.Errorf("size %v: a short key was decoded", size)
		}
	}
	if _, err := streams.WindowedSerde(serde.String(), time.Second).Encode(nil, key); err == nil {
		t.Error("a window of another size was encoded without its end")
	}
}

func TestCogroup(t *testing.T) {
	numbers := streams.Topic[string, int64]{Name: "numbers"}
	type part = streams.Part[string, string]
	run := func(t *testing.T, onLate bool, build func(words, numbers part)) *streamtest.Driver {
		top := streams.NewTopology()
		words := streams.KeyBy(streams.ReadStream(top, windowIn), func(k, _ string) string { return strings.ToLower(k) })
		if onLate {
			words = words.OnLate(func(late streams.Stream[string, string]) { late.To(windowLate) })
		}
		build(
			streams.PartOf(words, "words", func(_, sum, v string) (string, error) { return sum + v, nil }),
			streams.PartOf(streams.ReadStream(top, numbers), "numbers", func(_, sum string, n int64) (string, error) { return fmt.Sprint(sum, n), nil }))
		d := streamtest.New(t, top, onePartition)
		windowSend(t, d, windowIn, "K=a@1")
		sendAt(d, numbers, "k", 7, 4)
		windowSend(t, d, windowIn, "K=b@30")
		sendAt(d, numbers, "k", 8, 31)
		windowSend(t, d, windowIn, "K=c@2")
		d.CloseWindows()
		return d
	}
	t.Run("plain", func(t *testing.T) {
		d := run(t, false, func(a, b part) { streams.Cogroup("c", a, b).To(windowOut) })
		expect(t, d, windowOut, "k=a@1", "k=a7@4", "k=a7b@30", "k=a7b8@31", "k=a7b8c@31")
	})
	t.Run("windows", func(t *testing.T) {
		d := run(t, true, func(a, b part) {
			windowsTo(streams.CogroupWindows("c", streams.Tumbling(windowMillis(10)).Grace(0).Final(), a, b))
		})
		expect(t, d, windowOut, "k[0,10]=a7@4", "k[30,40]=b8@31")
		expect(t, d, windowLate, "k=c@2")
		expectCount(t, d, "late", 1)
	})
	t.Run("sessions", func(t *testing.T) {
		d := run(t, false, func(a, b part) {
			windowsTo(streams.CogroupSessions("c", streams.Sessions(windowMillis(5)).Grace(time.Second).Final(), windowConcat, a, b))
		})
		expect(t, d, windowOut, "k[1,4]=a7c@4", "k[30,31]=b8@31")
	})
}
