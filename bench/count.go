package main

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math/rand/v2"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/streams"
)

// count sets Levada beside Kafka Streams on the simplest stateful job.
var count = duel("Keyed count: 8 partitions, 100,000 keys, 100-byte values, exactly once, every update emitted",
	size{Records: 5_000_000, WarmUp: 2_000_000, Repeats: 3}, keyedCount)

var keyedCount = workload{
	name:       "count",
	partitions: 8,
	inputs:     []string{"clicks"},
	generate:   clicks,
	memoryHeap: rocksHeap, // 100,000 counts fit.

	levada: func(id string) *streams.Topology {
		t := streams.NewTopology()
		clicks := streams.ReadStream(t, streams.Topic[string, []byte]{Name: id + "-clicks"})
		streams.Count(clicks, "counts").To(streams.Topic[string, int64]{Name: id + "-out"})
		return t
	},

	java: `
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.*;

class Job {
    static void build(StreamsBuilder builder, String id) {
        builder.stream(id + "-clicks", Consumed.with(Serdes.String(), Serdes.ByteArray()))
            .groupByKey()
            .count(Materialized.as("counts"))
            .toStream()
            .to(id + "-out", Produced.with(Serdes.String(), Serdes.Long()));
    }
}`,

	expect: func(input iter.Seq2[string, *record.Record]) iter.Seq[*record.Record] {
		return func(yield func(*record.Record) bool) {
			counts := map[string]uint64{}
			var out record.Record
			for _, in := range input {
				counts[string(in.Key)]++
				out.Key, out.Time = in.Key, in.Time
				out.Value = binary.BigEndian.AppendUint64(out.Value[:0], counts[string(in.Key)])
				if !yield(&out) {
					return
				}
			}
		}
	},
}

// clicks yields a click a millisecond, by one of 100,000 equally likely users.
// Each value is 100 bytes of JSON.
func clicks(n int) iter.Seq2[string, *record.Record] {
	return clicksBy(n, func(_ int, random *rand.Rand) int { return random.IntN(100_000) })
}

const userPrefix = "user-"

// clicksBy lets user choose who makes the click numbered i.
func clicksBy(n int, user func(i int, random *rand.Rand) int) iter.Seq2[string, *record.Record] {
	return func(yield func(string, *record.Record) bool) {
		random := rand.New(rand.NewPCG(1, 2))
		var r record.Record
		for i := range n {
			r.Time = firstTime + int64(i)
			r.Key = fmt.Appendf(r.Key[:0], userPrefix+"%06d", user(i, random))
			r.Value = fmt.Appendf(r.Value[:0], `{"user":"%s","page":"/shop/products/%05d","cents":%d,"time":%d,"ref":"ad-01"}`,
				r.Key, random.IntN(100_000), 1000+random.IntN(9000), r.Time)
			if !yield("clicks", &r) {
				return
			}
		}
	}
}
