package actors_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

// beside returns a job like j whose input is a new topic, for a table.
func (j *job) beside(partitions int, settings ...string) *job {
	other := *j
	other.input = j.Topic(partitions, settings...)
	other.in.Name = other.input[0].Topic
	return &other
}

// rowNumber is the number in the table's row, or -1 if there is no row.
var rowNumber = streams.Left(func(_ string, row streams.Maybe[string]) (int64, error) {
	if !row.OK {
		return -1, nil
	}
	return strconv.ParseInt(row.Value, 10, 64)
})

func TestAGlobalTableIsLoadedBeforeTheStream(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	rates := j.beside(3)
	j.send("a=k0", "b=k1", "c=k9", "d=k10")
	for range 5 {
		rates.send(repeat(10, 2000)...)
	}
	rates.send("k0=7", "k1=8", "k9=9")
	top := streams.NewTopology()
	table := streams.ReadGlobalTable(top, "rates", rates.in)
	streams.JoinGlobal(streams.ReadStream(top, j.in), table, func(_, v string) (string, bool) { return v, true }, rowNumber).To(j.out)
	j.finish(top, removeState)
	want := map[string][]int64{"a": {7}, "b": {8}, "c": {9}, "d": {-1}}
	rig.Equal(t, j.output(), want)

	n := j.start(top)
	rig.Must(t, n.WaitReady(j.Ctx))
	rates.send("k10=10")
	awaitRow(j, streams.Query(n, table), "k10", "10")
	_, at, err := read(j.Ctx, streams.Query(n, table), "k10")
	rig.Must(t, err)
	rig.Equal(t, at.Offset, -1) // the table has three partitions
}

func awaitRow(j *job, view streams.View[string, string], key, want string) {
	j.t.Helper()
	kafkatest.Wait(j.t, fmt.Sprintf("%s to be %s", key, want), func() bool {
		got, _, _ := view.Get(j.Ctx, key)
		return got == want
	})
}

func TestATableIsRestoredFromItsCompactedTopic(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	restored := func(from *job) *streams.Topology {
		top := streams.NewTopology()
		streams.Join(streams.ReadStream(top, j.in), streams.ReadTable(top, "n", from.in), "j", rowNumber).To(j.out)
		top.Configure("n", streams.StoreOptions{Changelog: streams.RestoreFromSource})
		return top
	}
	rates := j.beside(2, "cleanup.policy", "compact")
	rates.send("a=1", "b=2", "a=3")
	j.finish(restored(rates), removeState)

	j.sent = 10
	j.send("a=x", "b=x", "c=x")
	rates.sent = 20
	rates.send("a=4")
	n := j.finish(restored(rates))
	rig.Equal(t, j.output(), map[string][]int64{"a": {3}, "b": {2}, "c": {-1}})
	rig.Equal(t, n.Counters()["restored"], 3)
	topics, err := j.Topics(j.Ctx, j.changelog(0).Topic)
	rig.Must(t, err)
	rig.Equal(t, len(topics), 0)

	j.config.ID += "-other"
	wantError(t, j.start(restored(j.beside(2))).wait(), "compact")
}
