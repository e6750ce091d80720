package streams_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

type maybeKey = streams.Maybe[string]

var (
	parkedTopic = streams.Topic[maybeKey, string]{Name: "test-late"}
	keylessLeft = streams.Topic[maybeKey, string]{Name: sjLeft.Name}
)

// expectParked compares the newly parked records with lines like "k=v@t".
func expectParked(t *testing.T, d *streamtest.Driver, cause string, want ...string) {
	t.Helper()
	var got []string
	for _, r := range streamtest.ReadChanges(d, parkedTopic) {
		got = append(got, fmt.Sprintf("%s=%s@%d", r.Key.Value, r.Value.Value, r.Time.UnixMilli()))
		if !slices.ContainsFunc(r.Headers, func(h streams.Header) bool { return strings.Contains(string(h.Value), cause) }) {
			t.Errorf("no header says %q: %s", cause, r.Headers)
		}
	}
	procSame(t, got, want)
}

func TestARecordWithNoKeyIsParkedUnlessAnInnerJoinHasNoMatchForIt(t *testing.T) {
	right := func(top *streams.Topology) textStream { return streams.ReadStream(top, sjRight) }
	for name, c := range map[string]struct {
		step   func(*streams.Topology, textStream)
		missed bool
	}{
		"count":   {step: func(_ *streams.Topology, s textStream) { streams.Count(s, "n") }},
		"two":     {step: func(_ *streams.Topology, s textStream) { streams.Count(s, "n"); joinAll(s) }},
		"windows": {step: func(_ *streams.Topology, s textStream) { streams.CountWindows(s, "n", streams.Tumbling(time.Hour)) }},
		"latest":  {step: func(_ *streams.Topology, s textStream) { s.Latest("n") }},
		"versions": {step: func(top *streams.Topology, s textStream) {
			s.Latest("n")
			top.Configure("n", streams.StoreOptions{History: time.Hour})
		}},
		"dedupe": {step: func(_ *streams.Topology, s textStream) {
			streams.DedupePerKey(s, "n", func(_, v string) string { return v }, time.Hour)
		}},
		"over": {step: func(_ *streams.Topology, s textStream) { joinedOver(s, streams.Rows(2)) }},
		"processor": {step: func(top *streams.Topology, s textStream) {
			store := streams.NewStore[string, string](top, "store")
			streams.Process(s, "n", procAppend(store), store)
		}},
		"left join": {step: func(top *streams.Topology, s textStream) { streams.Join(s, right(top).Latest("t"), "n", sjLefty) }},
		"outer join": {step: func(top *streams.Topology, s textStream) {
			streams.JoinStreams(right(top), s, "n", sjWindow(1, 1, 0), sjOuter)
		}},
		"inner join": {func(top *streams.Topology, s textStream) { streams.Join(s, right(top).Latest("t"), "n", sjInner) }, true},
		"inner side": {func(top *streams.Topology, s textStream) {
			streams.JoinStreams(right(top), s, "n", sjWindow(1, 1, 0), sjLefty)
		}, true},
	} {
		for _, moved := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " moved=", moved), func(t *testing.T) {
				top := streams.NewTopology()
				in := streams.ReadStream(top, sjLeft)
				if moved { // a merge with a stream whose keys have changed needs a repartition
					other := streams.ReadStream(top, streams.Topic[string, string]{Name: "other"})
					in = in.Merge(streams.KeyBy(other, func(_, v string) string { return v }))
				}
				c.step(top, in)
				d := streamtest.New(t, top, nil)
				sendAt(d, keylessLeft, maybeKey{}, "500", 7)
				if d.Restart(); c.missed {
					expectParked(t, d, "")
				} else {
					expectParked(t, d, "has no key", "=500@7")
				}
				expectCount(t, d, "late", 0)
			})
		}
	}
}

func TestARecordThatLosesItsKeyIsParkedAsItWasRead(t *testing.T) {
	top, b := withLetters(), &bug{}
	in := streams.ReadStream(top, lettersIn).Peek(b.check)
	streams.Count(streams.KeyBy(in, func(_, _ string) maybeKey { return maybeKey{} }), "n")
	d := streamtest.New(t, top, nil)
	sendAt(d, lettersIn, "k", "500", 7)
	sendAt(d, lettersIn, "k", "bad", 8)
	expectParked(t, d, "has no key", "k=500@7")
	b.mended = true
	expectRedriven(t, d, 1)
	expectParked(t, d, "has no key", "k=bad@8")
	expectCount(t, d, "null_key", 2)
}

func TestAWindowsResultThatLosesItsKeyIsParked(t *testing.T) {
	top := streams.NewTopology()
	windows := streams.ReduceWindows(streams.ReadStream(top, windowIn), "w", streams.Tumbling(time.Second).Final(), windowConcat)
	streams.KeyBy(windows.Updates(), func(windowKey, string) maybeKey { return maybeKey{} }).Latest("n")
	d := streamtest.New(t, top, onePartition)
	sendAll(t, d, windowIn, "k=a@1 k=b@2")
	d.CloseWindows()
	if parked := streamtest.Read(d, parkedTopic); len(parked) != 1 || !strings.HasSuffix(parked[0].Value, "ab") {
		t.Errorf("parked %v", parked)
	}
}

func TestATableParksARowWithNoKeyButNotSuchADeletion(t *testing.T) {
	top := streams.NewTopology()
	streams.ReadTable(top, "t", sjLeft)
	d := streamtest.New(t, top, onePartition)
	streamtest.Delete(d, keylessLeft, maybeKey{})
	sendAt(d, keylessLeft, maybeKey{}, "500", 7)
	expectParked(t, d, "has no key", "=500@7")
	expectCount(t, d, "null_key", 2)
}
