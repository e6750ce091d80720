package streams_test

import (
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

// tenSecondCounts counts all records together, through a repartition. A record's key is its partition.
func tenSecondCounts(t *testing.T, o streams.TimeOptions) (d *streamtest.Driver, in streams.Topic[int, string], out streams.Topic[int64, int64]) {
	in = streams.Topic[int, string]{Name: "in", Partition: func(key int, _ streams.Maybe[string], _ int) int { return key }}
	out = streams.Topic[int64, int64]{Name: "out"}
	top := streams.NewTopology()
	top.ConfigureTime(o)
	all := streams.KeyBy(streams.ReadStream(top, in), func(int, string) string { return "all" })
	counts := streams.CountWindows(all, "n", streams.Tumbling(10*time.Second).Final())
	streams.KeyBy(counts.Updates(), func(w streams.Windowed[string], _ int64) int64 { return w.Start.Unix() }).To(out)
	return streamtest.New(t, top, &streamtest.Options{Partitions: 2, PartitionsOf: map[string]int{"out": 1}}), in, out
}

func TestAWindowClosesWhenEveryPartitionHasPassedIt(t *testing.T) {
	d, in, out := tenSecondCounts(t, streams.TimeOptions{})
	sendAt(d, in, 0, "", 1000)
	sendAt(d, in, 0, "", 95_000)
	d.Restart()
	sendAt(d, in, 1, "", 2000)
	expect(t, d, out)
	sendAt(d, in, 1, "", 10_000)
	expect(t, d, out, "0=2@2000")
	expectCount(t, d, "late", 0)
}

func TestASilentPartitionStopsHoldingTheOthersBack(t *testing.T) {
	d, in, out := tenSecondCounts(t, streams.TimeOptions{IdleAfter: 20 * time.Second})
	sendAt(d, in, 0, "", 1000)
	d.Advance(15 * time.Second)
	sendAt(d, in, 0, "", 12_000)
	expect(t, d, out)
	d.Advance(5 * time.Second)
	expect(t, d, out, "0=1@1000")

	sendAt(d, in, 1, "", 3000) // it corrects its window, and the partition counts again
	sendAt(d, in, 0, "", 25_000)
	expect(t, d, out, "0=2@3000")
	expectCount(t, d, "late", 0)

	d.Advance(time.Hour)
	expect(t, d, out, "10=1@12000") // the last window stays open
}

func TestTimeFollowsTheWallClockOnceAllIsQuiet(t *testing.T) {
	d, in, out := tenSecondCounts(t, streams.TimeOptions{IdleAfter: 20 * time.Second, AdvanceWhenIdle: true})
	sendAt(d, in, 0, "", 1000)
	sendAt(d, in, 1, "", 4000)
	d.Advance(25 * time.Second)
	expect(t, d, out)
	d.Advance(time.Second)
	expect(t, d, out, "0=2@4000")
}

func TestCloseWindowsEndsTime(t *testing.T) {
	d, in, out := tenSecondCounts(t, streams.TimeOptions{})
	sendAt(d, in, 0, "", 1000)
	sendAt(d, in, 0, "", 21_000)
	d.CloseWindows()
	expect(t, d, out, "0=1@1000", "20=1@21000")
}

func TestBadEventTimesAreRecordErrorsThatShowTheValue(t *testing.T) {
	for text, want := range map[string]string{
		"":                     "missing",
		"1969-12-31T23:59:59Z": "1969-12-31 23:59:59",
		"2100-01-01T01:00:01Z": "2100-01-01T01:00:01Z is more than 1h0m0s ahead",
	} {
		in := streams.Topic[string, string]{Name: "in", Time: func(_, value string) time.Time {
			at, _ := time.Parse(time.RFC3339, value)
			return at
		}}
		top := streams.NewTopology()
		streams.Count(streams.ReadStream(top, in), "n")
		d := streamtest.New(t, top, nil)
		streamtest.Send(d, in, "k", text)
		if err := d.Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the time %q gave the error %v, want one with %q", text, err, want)
		}
	}
}
