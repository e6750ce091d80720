package stats_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/stats"
	"github.com/levada-streams/levada/streams/streamtest"
)

func TestOverFollowsItsFrameThroughACorrection(t *testing.T) {
	top, same := streams.NewTopology(), func(n int64) int64 { return n }
	in, out := streams.Topic[string, int64]{Name: "in"}, streams.Topic[string, streams.Framed[int64, stats.Summary]]{Name: "out"}
	stats.Over(streams.ReadStream(top, in), "o", streams.Rows(2), stats.Median("m", same), stats.First("f", same), stats.Last("l", same)).To(out)
	d := streamtest.New(t, top, &streamtest.Options{Partitions: 1})
	for _, n := range []int64{1, 2, 6, 4} {
		streamtest.SendRecord(d, in, streams.Record[string, int64]{Key: "k", Value: n, Time: time.UnixMilli(n)})
	}
	var got []string
	for _, r := range streamtest.Read(d, out) {
		got = append(got, fmt.Sprintf("{%d %v}", r.Value.Value, r.Value.Aggregate))
	}
	want := []string{`{1 {"m":1,"f":1,"l":1}}`, `{2 {"m":1.5,"f":1,"l":2}}`, `{6 {"m":4,"f":2,"l":6}}`, `{4 {"m":3,"f":2,"l":4}}`, `{6 {"m":5,"f":4,"l":6}}`}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
