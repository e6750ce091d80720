package streams_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

// Each result here has a kilobyte, so that one record's results take several units of work.
var kilobyte = strings.Repeat(".", 1024)

func TestARecordWithManyPartnersMeetsEachOnceAndInOrder(t *testing.T) {
	const partners = 3000
	top := streams.NewTopology()
	streams.JoinStreams(streams.ReadStream(top, sjLeft), streams.ReadStream(top, sjRight), "j", streams.JoinWindow{Before: time.Hour, After: time.Hour},
		streams.Inner(func(l, r string) (string, error) { return l + r + kilobyte, nil })).To(sjOut)
	d := streamtest.New(t, top, &streamtest.Options{Partitions: 1, Disk: true})
	var want, got []string
	for i := range partners {
		sendAt(d, sjRight, "k", fmt.Sprint(i), int64(i))
	}
	for _, left := range []string{"a", "b"} {
		sendAt(d, sjLeft, "k", left, partners)
		for i := range partners {
			want = append(want, fmt.Sprint(left, i))
		}
		d.Restart()
	}
	sendAt(d, sjRight, "k", "last", partners)
	for _, r := range streamtest.Read(d, sjOut) {
		got = append(got, strings.TrimSuffix(r.Value, kilobyte))
	}
	if diff := cmp.Diff(append(want, "alast", "blast"), got); diff != "" {
		t.Error(diff)
	}
}

func TestAFailureLateInAHeavyRecordCostsOneResult(t *testing.T) {
	const partners = 3000
	top := streams.NewTopology()
	top.OnError(func(*streams.RecordError) error { return streams.ErrSkip })
	streams.JoinStreams(streams.ReadStream(top, sjLeft), streams.ReadStream(top, sjRight), "j", streams.JoinWindow{Before: time.Hour, After: time.Hour},
		streams.Inner(func(l, r string) (string, error) {
			if r == "2000" {
				return "", errors.New("no")
			}
			return l + r + kilobyte, nil
		})).To(sjOut)
	d := streamtest.New(t, top, onePartition)
	for i := range partners {
		sendAt(d, sjRight, "k", fmt.Sprint(i), int64(i))
	}
	sendAt(d, sjLeft, "k", "a", partners)
	if results := len(streamtest.Read(d, sjOut)); results != partners-1 {
		t.Errorf("there are %d results", results)
	}
	expectCount(t, d, "skipped", 1)
}

func TestARecordInManyWindowsIsAddedToEachOnce(t *testing.T) {
	const windows = 2000
	top := streams.NewTopology()
	windowsTo(streams.ReduceWindows(streams.ReadStream(top, windowIn), "w", streams.Hopping(windowMillis(windows), windowMillis(1)).Final(), windowConcat))
	d := streamtest.New(t, top, &streamtest.Options{Partitions: 1, Disk: true})
	sendAt(d, windowIn, "k", "a"+kilobyte, 10_000)
	d.Restart()
	sendAt(d, windowIn, "k", "b"+kilobyte, 11_000)
	d.CloseWindows()
	got := map[string]int{}
	for _, r := range streamtest.Read(d, windowOut) {
		got[strings.ReplaceAll(r.Value, ".", "")]++
	}
	if diff := cmp.Diff(map[string]int{"a": 1000, "ab": 1000, "b": 1000}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheManyLightRecordsThatOneBecomesAreDividedToo(t *testing.T) {
	const parts, windows = 500, 100
	top, updates, inTheUnit := streams.NewTopology(), 0, 0
	in := streams.ReadStream(top, windowIn)
	many := streams.FlatMapValues(in, func(_, v string) ([]string, error) { return slices.Repeat([]string{v}, parts), nil })
	counts := streams.CountWindows(many, "w", streams.Hopping(windowMillis(windows), windowMillis(1)))
	streams.MapValues(streams.Changes(counts), func(windowKey, streams.Maybe[int64]) (string, error) {
		updates++
		return "an update", nil
	}).To(streams.Topic[windowKey, string]{Name: "updates"})
	in.Peek(func(_, _ string) error {
		inTheUnit = updates
		return nil
	})
	sendAt(streamtest.New(t, top, &streamtest.Options{Partitions: 1}), windowIn, "k", "v", 10_000)
	if updates != parts*windows || inTheUnit > updates/2 {
		t.Errorf("%d updates, %d of them in the record's own unit", updates, inTheUnit)
	}
}
