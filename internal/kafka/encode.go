package kafka

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/internal/model/record"
)

const (
	// maxBatchBytes keeps a batch under a broker's default limit. A larger record travels alone.
	maxBatchBytes = 1<<20 - 1024
	// maxBatchRecords bounds the slab: a sarama.Record is several times the size of a small record.
	maxBatchRecords = 8192
	// These bound the bytes that framing adds on the wire.
	recordFraming, headerFraming = 24, 6

	noTimestamp = -1
	// lastTimestamp is in 2262. sarama passes times through nanoseconds, which end there.
	lastTimestamp = math.MaxInt64/int64(time.Millisecond) - 1
)

// slab is the memory behind the records of one produce request.
type slab struct {
	records        []sarama.Record
	pointers       []*sarama.Record
	headers        []sarama.RecordHeader
	headerPointers []*sarama.RecordHeader
	headerKeys     []byte
}

var slabs = sync.Pool{New: func() any { return new(slab) }}

func (s *slab) release() {
	clear(s.records) // or they would keep their batches alive
	clear(s.headers)
	clear(s.pointers)
	*s = slab{s.records[:0], s.pointers[:0], s.headers[:0], s.headerPointers[:0], s.headerKeys[:0]}
	slabs.Put(s)
}

// encode makes a batch from at most maxRecords at the cursor, and as many as fit in maxBytes, but
// at least one. It moves the cursor past them. The batch borrows from the slab and from the cursor.
func (s *slab) encode(cursor *record.Cursor, maxRecords, maxBytes int) (batch *sarama.RecordBatch, size int, err error) {
	s.records = slices.Grow(s.records, maxRecords)
	s.pointers = slices.Grow(s.pointers, maxRecords)
	start := len(s.records)
	var r record.Record
	var first, latest int64
	for n := range maxRecords {
		before := *cursor
		if !cursor.Next(&r) {
			break
		}
		grown := size + r.Size() + recordFraming + headerFraming*len(r.Headers)
		if grown > maxBytes && n > 0 {
			*cursor = before
			break
		}
		size = grown
		if r.Time == record.NoTime {
			r.Time = noTimestamp
		}
		if r.Time < noTimestamp || r.Time > lastTimestamp {
			return nil, 0, permanent(fmt.Errorf("a record's time is %d ms: Kafka records must lie between 1970 and 2262", r.Time))
		}
		if n == 0 {
			first, latest = r.Time, r.Time
		}
		latest = max(latest, r.Time)

		s.records = s.records[:start+n+1] // spare room is always zero
		out := &s.records[start+n]
		out.Key, out.Value = r.Key, r.Value
		out.OffsetDelta, out.TimestampDelta = int64(n), time.Duration(r.Time-first)*time.Millisecond
		if len(r.Headers) > 0 {
			out.Headers = s.encodeHeaders(r.Headers)
		}
		s.pointers = append(s.pointers, out)
	}
	records := s.pointers[start:]
	return &sarama.RecordBatch{
		Version: 2, PartitionLeaderEpoch: -1, Records: records, LastOffsetDelta: int32(len(records) - 1),
		FirstTimestamp: toTime(first), MaxTimestamp: toTime(latest),
	}, size, nil
}

func (s *slab) encodeHeaders(headers []record.Header) []*sarama.RecordHeader {
	start := len(s.headerPointers)
	for _, h := range headers {
		key := []byte{} // a header's key may be empty, but not null
		if h.Key != "" {
			s.headerKeys = append(s.headerKeys, h.Key...)
			key = s.headerKeys[len(s.headerKeys)-len(h.Key):]
		}
		s.headers = append(s.headers, sarama.RecordHeader{Key: key, Value: h.Value})
		s.headerPointers = append(s.headerPointers, &s.headers[len(s.headers)-1])
	}
	return s.headerPointers[start:]
}

// toTime follows sarama, for which the zero Time is Kafka's "no timestamp".
func toTime(ms int64) time.Time {
	if ms == noTimestamp {
		return time.Time{}
	}
	return time.UnixMilli(ms)
}
