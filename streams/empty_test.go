package streams_test

import (
	"fmt"
	"testing"

	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

// An operator's first value meets a buffer that is still nil, and one that encodes to no bytes must not be taken for a deletion.
func TestAnEmptyFirstValueIsARow(t *testing.T) {
	in, out, counts := streams.Topic[string, string]{Name: "in"}, streams.Topic[string, string]{Name: "out"}, streams.Topic[string, int64]{Name: "counts"}
	top := streams.NewTopology()
	rows := streams.ReadTable(top, "rows", in)
	rows.Coalesce().To(out)
	streams.AggregateTable(rows, "count", func(string, string) string { return "all" },
		func(_ string, n int64, _ string) (int64, error) { return n + 1, nil },
		func(_ string, n int64, _ string) (int64, error) { return n - 1, nil }).To(counts)
	d := streamtest.New(t, top, nil)
	streamtest.Send(d, in, "a", "")

	var got []string
	for _, r := range streamtest.ReadChanges(d, out) {
		got = append(got, fmt.Sprint("row ", r.Value.OK))
	}
	for _, r := range streamtest.Read(d, counts) {
		got = append(got, fmt.Sprint("count ", r.Value))
	}
	if want := "[row true count 1]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
