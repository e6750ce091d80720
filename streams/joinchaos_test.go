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
)

type sjRecord struct {
	topic, key, value string // an empty value is a tombstone
	time              int64
}

// sjHistory returns records that span several segments, none more than disorder behind any before it.
func sjHistory(seed uint64, topic string, n int, disorder int64) []sjRecord {
	random := rand.New(rand.NewPCG(seed, uint64(len(topic))))
	records, now := make([]sjRecord, n), disorder
	for i := range records {
		now += random.Int64N(4)
		at := (now - random.Int64N(disorder+1)) * 1000
		records[i] = sjRecord{topic, fmt.Sprint("k", random.IntN(6)), fmt.Sprint(topic[:1], i), at}
	}
	return records
}

// sjChaos runs a topology to the end of time under settings that the seed picks, and compares its output, in any order.
// Unless the input is to be there from the start, it is written while the job runs.
func sjChaos(t *testing.T, top *streams.Topology, seed uint64, input []sjRecord, atStart bool, want []string) {
	t.Helper()
	top.ConfigureTime(streams.TimeOptions{IdleAfter: -1})
	g, err := graph.Of(top)
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(seed, 0))
	job := memrun.New(g, memrun.Options{
		Partitions: 2, Dir: t.TempDir(), Now: 1 << 40, Chaos: random, Rescales: true, CrashEvery: 150,
		Memory: []int64{0, 4 << 10}[seed%2], CommitInterval: time.Duration(random.IntN(30)) * time.Millisecond,
	})
	defer job.Stop()
	job.Grow("right", 2+int(seed/2%2))
	for _, r := range input {
		out := record.Record{Key: []byte(r.key), Time: r.time}
		if r.value != "" {
			out.Value = []byte(r.value)
		}
		job.Produce(r.topic, -1, out)
		for n := random.IntN(12); n > 0 && !atStart; n-- {
			job.Act()
		}
	}
	if err := job.Finish(true); err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	var got []string
	for _, e := range job.Read("out", 0) {
		got = append(got, fmt.Sprintf("%s=%s@%d", e.Key, e.Value, e.Time))
	}
	slices.Sort(got)
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), got); diff != "" {
		t.Fatalf("seed %d (-want +got):\n%s", seed, diff)
	}
}

// sjRace has one side wholly ahead of the other, or the two in step.
func sjRace(seed uint64, left, right []sjRecord) (input []sjRecord) {
	switch seed % 3 {
	case 0:
		return slices.Concat(left, right)
	case 1:
		return slices.Concat(right, left)
	}
	for i := range left {
		input = append(input, left[i], right[i])
	}
	return input
}

func TestJoinStreamsEqualsABatchJoinAtAnySpeed(t *testing.T) {
	for seed := range uint64(24) {
		before, after := int64(seed%5*2000)-2000, int64(5000)
		left, right := sjHistory(seed, "left", 150, 4), sjHistory(seed, "right", 150, 4)
		var want []string
		matched := map[sjRecord]bool{}
		for _, l := range left {
			for _, r := range right {
				if l.key == r.key && r.time >= l.time-before && r.time <= l.time+after {
					want = append(want, fmt.Sprintf("%s=%s+%s@%d", l.key, l.value, r.value, max(l.time, r.time)))
					matched[l], matched[r] = true, true
				}
			}
		}
		for _, r := range slices.Concat(left, right) {
			if format := map[string]string{"left": "%s=%s+none@%d", "right": "%s=none+%s@%d"}[r.topic]; !matched[r] {
				want = append(want, fmt.Sprintf(format, r.key, r.value, r.time))
			}
		}
		top := sjStreams(sjWindow(before, after, 4000), sjOuter)
		sjChaos(t, top, seed, sjRace(seed, left, right), false, want)
	}
}

func TestJoinWithGraceEqualsABatchJoinAtAnySpeed(t *testing.T) {
	for seed := range uint64(24) {
		left, right := sjHistory(seed, "left", 150, 6), sjHistory(seed, "right", 150, 4)
		for i := 0; i < len(right); i += 5 {
			right[i].value = ""
		}
		var want []string
		for _, l := range left {
			var row sjRecord
			for _, r := range right {
				if r.key == l.key && r.time <= l.time && r.time >= row.time {
					row = r
				}
			}
			want = append(want, fmt.Sprintf("%s=%s+%s@%d", l.key, l.value, sjShow(streams.Maybe[string]{Value: row.value, OK: row.value != ""}), l.time))
		}
		top, _ := sjTable(sjLefty, 4000, 4001)
		sjChaos(t, top, seed, sjRace(seed, left, right), false, want)
	}
}

// BenchmarkJoins shows the cost of a record as the number that a join keeps grows tenfold.
func BenchmarkJoins(b *testing.B) {
	for _, shape := range []string{"streams", "grace"} {
		for _, kept := range []int64{5_000, 50_000} {
			b.Run(fmt.Sprintf("%s/%d", shape, kept), func(b *testing.B) {
				top := sjStreams(sjWindow(kept/2, kept/2, 0), sjOuter)
				if shape == "grace" {
					top, _ = sjTable(sjLefty, kept, kept)
				}
				g, err := graph.Of(top)
				if err != nil {
					b.Fatal(err)
				}
				job := memrun.New(g, memrun.Options{Partitions: 1, Dir: b.TempDir(), Now: 1 << 40})
				defer job.Stop()
				for i := range b.N {
					key := i / 3 % int(kept)
					if shape == "grace" {
						key = i % 999
					}
					job.Produce([]string{"left", "right"}[i%2], 0, record.Record{Key: fmt.Append(nil, key), Value: []byte("v"), Time: int64(i)})
				}
				b.ResetTimer()
				if err := job.Settle(); err != nil {
					b.Fatal(err)
				}
			})
		}
	}
}
