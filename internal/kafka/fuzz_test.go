package kafka

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// withChecksums mends each whole batch, so that a fuzzer's changes get past them.
func withChecksums(batches []byte) []byte {
	batches = slices.Clone(batches)
	for rest := batches; len(rest) > 21; {
		size := 12 + int64(binary.BigEndian.Uint32(rest[8:]))
		if size <= 21 || size > int64(len(rest)) {
			break
		}
		binary.BigEndian.PutUint32(rest[17:], crc32.Checksum(rest[21:size], crc32.MakeTable(crc32.Castagnoli)))
		rest = rest[size:]
	}
	return batches
}

func FuzzFetchedBatches(f *testing.F) {
	var batches []byte
	for i, attributes := range []int16{0, transactional, transactional | control, transactional} {
		r := kmsg.Record{Key: make([]byte, 4), Value: []byte("v"), Headers: []kmsg.Header{{Key: "h"}}}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		batch := kmsg.RecordBatch{FirstOffset: int64(i), Magic: 2, Attributes: attributes, ProducerID: 7, NumRecords: 1, Records: r.AppendTo(nil)}
		batch.Length = int32(len(batch.AppendTo(nil)) - 12)
		batches = batch.AppendTo(batches)
		f.Add(slices.Clone(batches), int64(i/2))
	}
	f.Fuzz(func(t *testing.T, batches []byte, from int64) {
		d, err := decode(&kmsg.FetchResponseTopicPartition{
			RecordBatches: withChecksums(batches), AbortedTransactions: []abortedTransaction{{ProducerID: 7, FirstOffset: 1}},
		}, from, 1<<20, func() int { return 0 })
		if err == nil && d.next < from {
			t.Fatalf("a read from %d went back to %d", from, d.next)
		}
		if d.batch == nil {
			return
		}
		for r := range d.batch.All() {
			if r.Offset < from {
				t.Fatalf("a read from %d gave offset %d", from, r.Offset)
			}
		}
	})
}
