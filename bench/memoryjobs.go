package main

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/streams"
)

// inflation reads records of 200 kB that zstd packs into 400 bytes each, and writes their checksums.
func inflation(records int) memoryCase {
	const size, noise = 200_000, 348
	checksum := func(value []byte) []byte { return fmt.Appendf(nil, "%08x", crc32.ChecksumIEEE(value)) }
	return memoryCase{records: max(records*6/100, 1), load: loadCompressed, workload: workload{
		name: "zstd batches", partitions: 1, inputs: []string{"in"},

		generate: func(n int) iter.Seq2[string, *record.Record] {
			return func(yield func(string, *record.Record) bool) {
				random, r := rand.NewChaCha8([32]byte{}), record.Record{Key: []byte("k"), Value: make([]byte, size)}
				for i := range n {
					_, _ = random.Read(r.Value[:noise]) // It never fails.
					if r.Time = firstTime + int64(i); !yield("in", &r) {
						return
					}
				}
			}
		},

		levada: func(id string) *streams.Topology {
			t := streams.NewTopology()
			in := streams.ReadStream(t, streams.Topic[string, []byte]{Name: id + "-in"})
			streams.MapValues(in, func(_ string, value []byte) ([]byte, error) { return checksum(value), nil }).
				To(streams.Topic[string, []byte]{Name: id + "-out"})
			return t
		},

		expect: func(input iter.Seq2[string, *record.Record]) iter.Seq[*record.Record] {
			return func(yield func(*record.Record) bool) {
				for _, in := range input {
					if !yield(&record.Record{Key: in.Key, Value: checksum(in.Value), Time: in.Time}) {
						return
					}
				}
			}
		},
	}}
}

// loadCompressed writes batches of 50 records. Levada's own producer would end a batch at 1 MB before compression.
func loadCompressed(ctx context.Context, j job, records int) error {
	const perBatch = 50
	producer, err := kgo.NewClient(kgo.SeedBrokers(j.Brokers...), kgo.ProducerBatchCompression(kgo.ZstdCompression()),
		kgo.ProducerBatchMaxBytes(16<<20), kgo.ManualFlushing())
	if err != nil {
		return err
	}
	defer producer.Close()
	var sent kgo.FirstErrPromise
	n := 0
	for input, r := range j.generate(records) {
		producer.Produce(ctx, &kgo.Record{Topic: j.ID + "-" + input, Key: r.Key, Value: bytes.Clone(r.Value), Timestamp: time.UnixMilli(r.Time)}, sent.Promise())
		if n++; n%perBatch == 0 || n == records {
			if err := producer.Flush(ctx); err != nil {
				return err
			}
		}
	}
	return sent.Err()
}

// fanOut stores so many orders under one key, and then joins one payment of 3 kB with them all.
func fanOut(orders int) memoryCase {
	return memoryCase{records: orders + 1, workload: workload{
		name: "One record joins many", partitions: 1, inputs: []string{"orders", "payments"},

		generate: func(n int) iter.Seq2[string, *record.Record] {
			return func(yield func(string, *record.Record) bool) {
				for i := range n {
					input, r := "orders", record.Record{Key: []byte("k"), Value: fmt.Appendf(nil, "order %08d", i), Time: firstTime + int64(i)}
					if i == orders {
						input, r.Value = "payments", bytes.Repeat([]byte("pay"), 1000)
					}
					if !yield(input, &r) {
						return
					}
				}
			}
		},

		levada: streamJoin(time.Duration(orders+1)*time.Millisecond, tempo{}).levada,

		expect: func(input iter.Seq2[string, *record.Record]) iter.Seq[*record.Record] {
			return func(yield func(*record.Record) bool) {
				var stored [][]byte
				for name, r := range input {
					if name == "orders" {
						stored = append(stored, r.Value)
						continue
					}
					for _, order := range stored {
						if !yield(&record.Record{Key: r.Key, Value: slices.Concat(order, r.Value), Time: r.Time}) {
							return
						}
					}
				}
			}
		},
	}}
}

// tinyHops counts four clicks in each partition, in windows that start every second. At 100,000 records they last a day.
func tinyHops(records int) memoryCase {
	const partitions, step = 8, time.Second
	size := time.Duration(max(records*864/1000, 1)) * step
	var users [partitions]int // one for each partition
	for user := 1; slices.Contains(users[:], 0); user++ {
		users[record.Place(fmt.Appendf(nil, userPrefix+"%06d", user), partitions)] = user
	}
	return memoryCase{records: 4 * partitions, workload: workload{
		name: "Hopping by a second", partitions: partitions, inputs: []string{"clicks"},

		generate: func(n int) iter.Seq2[string, *record.Record] {
			return clicksBy(n, func(i int, _ *rand.Rand) int { return users[i%partitions] })
		},

		levada: func(id string) *streams.Topology {
			t := streams.NewTopology()
			clicks := streams.ReadStream(t, streams.Topic[string, []byte]{Name: id + "-clicks"})
			streams.CountWindows(clicks, "counts", streams.Hopping(size, step).Grace(0)).To(windowedOutput(id, size))
			return t
		},

		expect: func(input iter.Seq2[string, *record.Record]) iter.Seq[*record.Record] {
			return keyedCount.expect(func(yield func(string, *record.Record) bool) {
				var windowed record.Record
				for name, r := range input {
					for back := time.Duration(0); back < size; back += step {
						windowed.Key, windowed.Time = appendWindowKey(windowed.Key[:0], r.Key, r.Time-back.Milliseconds(), step), r.Time
						if !yield(name, &windowed) {
							return
						}
					}
				}
			})
		},
	}}
}
