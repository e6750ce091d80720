package streams_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
)

type benchSum struct{ Records, Bytes int64 }

// BenchmarkOperators shows the time and the allocations of a record on each of the usual paths. The values are strings,
// so that little of either goes to their serde.
func BenchmarkOperators(b *testing.B) {
	type stream = streams.Stream[string, string]
	var (
		left, right = streams.Topic[string, string]{Name: "left"}, streams.Topic[string, string]{Name: "right"}
		texts       = streams.Topic[string, string]{Name: "out"}
		counts      = streams.Topic[string, int64]{Name: "out"}
		windows     = streams.Topic[streams.Windowed[string], int64]{Name: "out"}
		first       = streams.Inner(func(l, _ string) (string, error) { return l, nil })
	)
	size := func(_ string, v string) (int64, error) { return int64(len(v)), nil }
	add := func(_ string, sum benchSum, v string) (benchSum, error) {
		return benchSum{sum.Records + 1, sum.Bytes + int64(len(v))}, nil
	}
	for _, job := range []struct {
		name  string
		build func(t *streams.Topology, in stream)
	}{
		{"map", func(_ *streams.Topology, in stream) {
			streams.MapValues(in.Filter(func(_, v string) bool { return v != "" }), size).To(counts)
		}},
		{"count", func(_ *streams.Topology, in stream) { streams.Count(in, "n").To(counts) }},
		{"coalesce", func(_ *streams.Topology, in stream) { streams.Count(in, "n").Coalesce().To(counts) }},
		{"aggregate", func(_ *streams.Topology, in stream) {
			streams.MapTable(streams.Aggregate(in, "n", add), func(_ string, s benchSum) (int64, error) { return s.Bytes, nil }).To(counts)
		}},
		{"repartition", func(_ *streams.Topology, in stream) {
			streams.KeyBy(in, func(_, v string) string { return v }).Repartition("n", 0).To(texts)
		}},
		{"tumbling", func(_ *streams.Topology, in stream) {
			streams.CountWindows(in, "n", streams.Tumbling(time.Minute)).To(windows)
		}},
		{"final", func(_ *streams.Topology, in stream) {
			streams.CountWindows(in, "n", streams.Tumbling(time.Minute).Final()).To(windows)
		}},
		{"sessions", func(_ *streams.Topology, in stream) {
			streams.CountWindows(in, "n", streams.Sessions(time.Minute)).To(windows)
		}},
		{"table", func(t *streams.Topology, in stream) {
			streams.Join(in, streams.ReadTable(t, "rows", right), "n", first).To(texts)
		}},
		{"streams", func(t *streams.Topology, in stream) {
			streams.JoinStreams(in, streams.ReadStream(t, right), "n", streams.JoinWindow{After: time.Second, Strict: true}, first).To(texts)
		}},
		{"process", func(t *streams.Topology, in stream) {
			store := streams.NewStore[string, int64](t, "seen")
			streams.ProcessValues(in, "n", func(env *streams.Env, emit streams.Handler[string, int64]) (streams.Handler[string, string], error) {
				return func(r streams.Record[string, string]) error {
					n, _, err := store.Get(env, r.Key)
					if err == nil {
						err = store.Put(env, r.Key, n+1)
					}
					if err != nil {
						return err
					}
					return emit(streams.Record[string, int64]{Key: r.Key, Value: n})
				}, nil
			}, store).To(counts)
		}},
	} {
		b.Run(job.name, func(b *testing.B) {
			t := streams.NewTopology()
			job.build(t, streams.ReadStream(t, left))
			benchmarkOperators(b, t, job.name == "table" || job.name == "streams")
		})
	}
}

// benchmarkOperators sends a record each millisecond, over 1,000 keys. With twoSides, every fourth is also on the right.
func benchmarkOperators(b *testing.B, t *streams.Topology, twoSides bool) {
	g, err := graph.Of(t)
	if err != nil {
		b.Fatal(err)
	}
	job := memrun.New(g, memrun.Options{Partitions: 1, Dir: b.TempDir(), Now: 1 << 40, Memory: 1 << 30})
	defer job.Stop()
	for i := range b.N {
		r := record.Record{Key: fmt.Append(nil, "key-", i%1000), Value: []byte("a value"), Time: int64(i)}
		if job.Produce("left", 0, r); twoSides && i%4 == 0 {
			job.Produce("right", 0, r)
		}
	}
	b.ReportAllocs()
	b.ResetTimer()
	if err := job.Settle(); err != nil {
		b.Fatal(err)
	}
}
