package streams_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

// A second reader of the input keeps a count from tallying, so the two jobs take different paths to the same output.
func TestTalliesChangeNoFinalCount(t *testing.T) {
	const ms = time.Millisecond
	for name, w := range map[string]streams.Windows{
		"tumbling":   streams.Tumbling(20 * ms),
		"hopping":    streams.Hopping(20*ms, 7*ms),
		"no grace":   streams.Hopping(20*ms, 7*ms).Grace(0),
		"strict":     streams.Sessions(8 * ms).Grace(0),
		"sessions":   streams.Sessions(6 * ms),
		"with grace": streams.Sessions(4 * ms).Grace(9 * ms),
	} {
		for seed := range uint64(12) {
			t.Run(fmt.Sprintf("%s/seed=%d", name, seed), func(t *testing.T) {
				want, got := finalCounts(t, w, seed, false), finalCounts(t, w, seed, true)
				if diff := cmp.Diff(want, got); diff != "" || len(want) < 20 {
					t.Errorf("%d results (-direct +tallied):\n%s", len(want), diff)
				}
			})
		}
	}
}

func finalCounts(t *testing.T, w streams.Windows, seed uint64, tallied bool) (results []string) {
	top := streams.NewTopology()
	in := streams.ReadStream(top, tablesLeft)
	combinedFlat(streams.CountWindows(in, "n", w.Final())).To(tablesOut)
	if !tallied {
		in.Filter(func(_, _ string) bool { return false }).To(tablesOut)
	}
	g, err := graph.Of(top)
	if err != nil {
		t.Fatal(err)
	}
	job := memrun.New(g, memrun.Options{
		Partitions: 1, Dir: t.TempDir(), Now: 1e12, Chaos: rand.New(rand.NewPCG(seed, 1)), Rescales: true, CrashEvery: 60, CommitInterval: 50 * time.Millisecond,
	})
	defer job.Stop()

	random, now := rand.New(rand.NewPCG(seed, 2)), int64(0)
	for range 1500 {
		key, at := random.IntN(1+random.IntN(1+int(seed*seed*seed))), now // a few hot keys, and enough others to share slots
		switch random.IntN(20) {
		case 0:
			now += random.Int64N(12)
		case 1, 2, 3:
			at = max(now-random.Int64N(25), 0)
		case 4, 5, 6, 7:
			now++
		}
		job.Produce(tablesLeft.Name, 0, record.Record{Key: fmt.Append(nil, key), Value: []byte("v"), Time: at})
		if random.IntN(20) == 0 {
			job.Act()
		}
	}
	if err := job.Finish(true); err != nil {
		t.Fatal(err)
	}
	for _, r := range job.Read(tablesOut.Name, 0) {
		results = append(results, fmt.Sprintf("%s=%s@%d", r.Key, r.Value, r.Time))
	}
	return results
}

// A count's values point into the fetched bytes, so whatever takes a late one must get its own.
func TestALateRecordOfACountKeepsItsStrings(t *testing.T) {
	type visit struct{ Page, From string }
	visits := streams.Topic[string, visit]{Name: "visits"}
	for _, taken := range []bool{false, true} {
		top, want := streams.NewTopology(), visit{"/late", "search"}
		in := streams.ReadStream(top, visits)
		var got []visit
		if taken {
			in = in.OnLate(func(late streams.Stream[string, visit]) {
				late.Peek(func(_ string, v visit) error { got = append(got, v); return nil })
			})
		}
		streams.CountWindows(in, "n", streams.Tumbling(time.Second).Grace(0))
		d := streamtest.New(t, top, onePartition)
		sendAt(d, visits, "k", visit{"/next", "direct"}, 2000)
		sendAt(d, visits, "k", want, 1)
		for range 10 {
			sendAt(d, visits, "k", visit{"/more", "social"}, 2000)
		}
		for _, r := range streamtest.Read(d, streams.Topic[string, visit]{Name: parkedTopic.Name}) {
			got = append(got, r.Value)
		}
		if len(got) != 1 || got[0] != want {
			t.Errorf("with OnLate %v, the late records are %v", taken, got)
		}
	}
}

// A correction has its key's tally stored first. That must stay stored, though the correction is then undone.
func TestAFailedCorrectionCostsNoOtherRecordItsCount(t *testing.T) {
	top, b := withLetters(), &bug{}
	counts := streams.CountWindows(streams.ReadStream(top, lettersIn), "n", streams.Sessions(10*time.Millisecond).Final())
	combinedFlat(counts).Peek(func(session, _ string) error {
		if session == "100-101" {
			return b.check(session, "bad")
		}
		return nil
	}).To(lettersOut)
	d := streamtest.New(t, top, onePartition)
	d.Together(func() {
		for _, at := range []int64{100, 130, 131, 132, 101, 133} {
			sendAt(d, lettersIn, "k", "v", at)
		}
	})
	expectLetters(t, d, "k=v@101 from in/0:4")
	d.CloseWindows()
	expect(t, d, lettersOut, "100-100=1@100", "130-133=4@133")
}

// The record at 112 is too far on in its partition to link the session before it. That at 101 is too far from it to link it.
func TestATallyLinksNoSessionThatItsRecordsWouldNot(t *testing.T) {
	top := streams.NewTopology()
	in := lettersIn
	in.Partition = func(_ string, v streams.Maybe[string], _ int) int { return len(v.Value) - len("slow") }
	byValue := streams.Map(streams.ReadStream(top, in), func(_, v string) (string, string, error) { return v[:4], v, nil })
	combinedFlat(streams.CountWindows(byValue, "n", streams.Sessions(10*time.Millisecond).Grace(0).Final())).To(lettersOut)
	d := streamtest.New(t, top, &streamtest.Options{Partitions: 2})
	d.Together(func() {
		sendAt(d, in, "", "user", 100)
		sendAt(d, in, "", "user", 105)
		for range 10 {
			sendAt(d, in, "", "else.", 118)
		}
	})
	sendAt(d, in, "", "user.", 112)
	sendAt(d, in, "", "user", 101)
	d.CloseWindows()
	var got []string
	for _, r := range streamtest.Read(d, lettersOut) {
		got = append(got, r.Key+"="+r.Value)
	}
	slices.Sort(got)
	if diff := cmp.Diff([]string{"100-105=3", "112-112=1", "118-118=10"}, got); diff != "" {
		t.Errorf("sessions (-want +got):\n%s", diff)
	}
}

func TestAnAbsentFinalResultIsNotThatOfTheWindowBefore(t *testing.T) {
	top := streams.NewTopology()
	longest := func(_ string, _ streams.Maybe[int], v string) (streams.Maybe[int], error) {
		return streams.Maybe[int]{Value: len(v), OK: v != ""}, nil
	}
	combinedFlat(streams.AggregateWindows(streams.ReadStream(top, lettersIn), "n", streams.Tumbling(time.Second).Final(), longest)).To(lettersOut)
	d := streamtest.New(t, top, onePartition)
	sendAt(d, lettersIn, "a", "four", 1)
	sendAt(d, lettersIn, "b", "", 2)
	d.Restart()
	d.CloseWindows()
	expect(t, d, lettersOut, "0-1000={4 true}@1", "0-1000={0 false}@2")
}
