package streams_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

var queried = streams.Topic[string, string]{Name: "queried"}

func keysOfScan[K, V any](t *testing.T, scan iter.Seq2[streams.Record[K, V], error]) []K {
	t.Helper()
	keys := []K{}
	for r, err := range scan {
		rig.Must(t, err)
		keys = append(keys, r.Key)
	}
	return keys
}

func TestAScanResumesAfterAnyKey(t *testing.T) {
	top := streams.NewTopology()
	table := streams.ReadTable(top, "rows", queried)
	d := streamtest.New(t, top, nil)
	keys := []string{"", "\x00", "a", "b", "b/", "ba", "c", "d", "\xff"}
	for _, key := range keys {
		streamtest.Send(d, queried, key, "v")
	}
	ctx, view := t.Context(), streams.Query(d, table)
	for _, after := range append([]string{"bb", "\xff\xff"}, keys...) {
		for _, reverse := range []bool{false, true} {
			v := view.After(after)
			if reverse {
				v = v.Reverse()
			}
			want := func(from, to string) []string {
				left := slices.DeleteFunc(slices.Clone(keys), func(k string) bool { return k < from || k > to || k == after || (k < after) != reverse })
				if reverse {
					slices.Reverse(left)
				}
				return left
			}
			rig.Equal(t, keysOfScan(t, v.All(ctx)), want("", "\xff"))
			rig.Equal(t, keysOfScan(t, v.Range(ctx, "a", "c")), want("a", "c"))
			rig.Equal(t, keysOfScan(t, v.Prefix(ctx, "b")), want("b", "ba"))
		}
		if _, ok, err := view.After(after).Get(ctx, "b"); !ok || err != nil {
			t.Errorf("after %q, Get gave %v, %v", after, ok, err)
		}
	}
}

func TestPagesOfWindowsAddUpToTheScan(t *testing.T) {
	type window = streams.Windowed[string]
	top := streams.NewTopology()
	counts := streams.CountWindows(streams.ReadStream(top, queried), "n", streams.Tumbling(time.Minute).Retain(time.Hour))
	d := streamtest.New(t, top, nil)
	for i := range 80 {
		key := []string{"", "a", "a\x00", "b"}[i%4]
		streamtest.SendRecord(d, queried, streams.Record[string, string]{Key: key, Time: time.Unix(int64(i)*15, 0)})
	}
	ctx, forward := t.Context(), streams.Query(d, counts)
	for _, view := range []streams.View[window, int64]{forward, forward.Reverse()} {
		all := keysOfScan(t, view.All(ctx))
		rig.Equal(t, len(all), 80)
		for i, after := range all {
			rig.Equal(t, keysOfScan(t, view.After(after).Limit(3).All(ctx)), all[i+1:min(i+4, len(all))])
			rest := slices.DeleteFunc(slices.Clone(all[i+1:]), func(w window) bool { return w.Key != "a" || w.Start.Unix() < 120 || w.Start.Unix() > 600 })
			rig.Equal(t, keysOfScan(t, streams.Fetch(ctx, view.After(after), "a", time.Unix(120, 0), time.Unix(600, 0))), rest)
		}
	}
}

func TestAPageIsBoundedByRowsAndByBytes(t *testing.T) {
	for _, c := range []struct{ rows, size, pages int }{{2500, 1, 3}, {25, 100_000, 3}} {
		top := streams.NewTopology()
		table := streams.ReadTable(top, "rows", queried)
		d := streamtest.New(t, top, &streamtest.Options{Partitions: 1})
		var want []string
		d.Together(func() {
			for i := range c.rows {
				want = append(want, fmt.Sprintf("%04d", i))
				streamtest.Send(d, queried, want[i], strings.Repeat("v", c.size))
			}
		})
		pages := 0
		view := streams.Query(d, table).Observe(func(streams.Reading) { pages++ })
		rig.Equal(t, keysOfScan(t, view.All(t.Context())), want)
		rig.Equal(t, pages, c.pages)

		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		var last error
		for _, err := range view.All(ctx) {
			last = err
		}
		if !errors.Is(last, context.Canceled) {
			t.Errorf("a scan whose context had ended gave %v", last)
		}
	}
}

func TestALimitCountsTheRowsThatPassAFilter(t *testing.T) {
	top := streams.NewTopology()
	odd := streams.ReadTable(top, "rows", queried).Filter(func(k, _ string) bool { return k[0]%2 == 1 })
	d := streamtest.New(t, top, nil)
	for key := range strings.SplitSeq("0123456789", "") {
		streamtest.Send(d, queried, key, "v")
	}
	view := streams.Query(d, odd)
	rig.Equal(t, keysOfScan(t, view.Limit(4).All(t.Context())), []string{"1", "3", "5", "7"})
	for want, bad := range map[string]streams.View[string, string]{"limited to 0": view.Limit(0), "lag of -1": view.Stale(-1)} {
		if _, _, err := bad.Get(t.Context(), "1"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
