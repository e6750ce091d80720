package memrun_test

import (
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/streams"
)

func TestTheSwitchToForwardingLosesAndDoublesNothing(t *testing.T) {
	eachSeed(t, func(t *testing.T, r *rand.Rand) {
		top := streams.NewTopology()
		in := streams.ReadStream(top, left)
		streams.Count(in, "n").To(streams.Topic[string, int64]{Name: "counts"})
		in.Latest("last")
		g, err := graph.Of(top)
		if err != nil {
			t.Fatal(err)
		}
		job := chaotic(t, r, g)
		job.Grow(left.Name, 1+r.IntN(4))

		wantCounts, wantLast := map[string][]uint64{}, map[string]string{}
		for i := range 300 {
			key, partition := strconv.Itoa(r.IntN(20)), int32(-1)
			switch n := job.Partitions(left.Name); r.IntN(150) {
			case 0:
				job.Grow(left.Name, n+1+r.IntN(2))
			case 1:
				partition = r.Int32N(int32(n))
			}
			wantCounts[key], wantLast[key] = append(wantCounts[key], uint64(len(wantCounts[key])+1)), strconv.Itoa(i)
			job.Produce(left.Name, partition, record.Record{Time: int64(i), Key: []byte(key), Value: []byte(wantLast[key])})
			for range r.IntN(12) {
				job.Act()
			}
		}
		if err := job.Finish(true); err != nil {
			t.Fatal(err)
		}

		counts, last := map[string][]uint64{}, map[string]string{}
		for _, e := range job.Read("counts", 0) {
			counts[string(e.Key)] = append(counts[string(e.Key)], binary.BigEndian.Uint64(e.Value))
		}
		for row, err := range query.Run(t.Context(), job, "last", query.Everything(), nil) {
			if err != nil {
				t.Fatal(err)
			}
			last[string(row.Key)] = string(row.Value)
		}
		if diff := cmp.Diff(wantCounts, counts) + cmp.Diff(wantLast, last); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}
