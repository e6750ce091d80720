package streams_test

import (
	"slices"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/streams"
)

func TestATaskKnowsWhenAFinalWindowIsAboutToClose(t *testing.T) {
	const hour = 3600_000
	for _, c := range []struct {
		windows   streams.Windows
		near, far []int64
	}{
		{streams.Tumbling(time.Hour), nil, []int64{hour}},
		{streams.Tumbling(time.Hour).Final(), []int64{hour - 500, hour, 2*hour + 500}, []int64{hour - 501, hour + 501}},
		{streams.Hopping(25*time.Second, 10*time.Second).Grace(2 * time.Second).Final(), []int64{7000, 27_000, 37_400}, []int64{25_000, 30_000}},
		{streams.Calendar(streams.Day, "Asia/Kathmandu").Final(), []int64{18*hour + hour/4}, []int64{18*hour + hour/5}},
		{streams.Sessions(time.Minute).Final(), []int64{1, 12_345}, nil},
	} {
		top := streams.NewTopology()
		streams.CountWindows(streams.ReadStream(top, windowIn), "n", c.windows)
		g, err := graph.Of(top)
		if err != nil {
			t.Fatal(err)
		}
		for _, at := range slices.Concat(c.near, c.far) {
			if near := slices.ContainsFunc(g.Nodes, func(n *graph.Node) bool { return n.Closes.Near(at, 500) }); near != slices.Contains(c.near, at) {
				t.Errorf("%v at %d: near is %t", c.windows, at, near)
			}
		}
	}
}
