package kafka

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/internal/model/record"
)

const (
	// maxBatchBytes keeps a batch under a broker's default limit. A larger record travels alone.
	maxBatchBytes = 1<<20 - 1024
	// maxBatchRecords bounds what a reader has to fetch and check before it gets to a batch's first record.
	maxBatchRecords = 8192
	// These bound the bytes that framing adds on the wire.
	recordFraming, headerFraming = 24, 6

	noTimestamp = -1
	// lastTimestamp is in 2262. Go's clients pass times through nanoseconds, which end there.
	lastTimestamp = math.MaxInt64/int64(time.Millisecond) - 1

	// batchHead is the size of what a batch has before its records.
	batchHead = 61
)

// encoder writes a produce request in Kafka's format. Its memory serves one request after another.
type encoder struct {
	request []byte
	deflater
	// The request counts its topics at the first of these places, and its last topic's partitions at the second.
	topicsAt, partitionsAt int
	topic                  string
}

// encoders has those that are not in use. Most requests get the same one: a pool alone would grow one for each core.
type encoders struct {
	usual atomic.Pointer[encoder]
	spare sync.Pool
}

func (es *encoders) take() *encoder {
	e := es.usual.Swap(nil)
	if e == nil {
		e, _ = es.spare.Get().(*encoder)
	}
	return e
}

// give leaves one that an outsize record has grown to the pool, which the collector empties.
func (es *encoders) give(e *encoder) {
	if max(cap(e.request), cap(e.plain)) > 2*maxRequestBytes || !es.usual.CompareAndSwap(nil, e) {
		es.spare.Put(e)
	}
}

// begin starts a request, and leaves room for the head that sarama writes.
func (e *encoder) begin(head int) {
	e.request = append(e.request[:0], make([]byte, head+4)...)
	e.topicsAt, e.partitionsAt = head, 0
}

// add appends a shipment's next batch. Those of one topic must be added one after another.
func (e *encoder) add(s *shipment, from Identity) (parcel, error) {
	if e.partitionsAt == 0 || s.partition.Topic != e.topic {
		e.topic = s.partition.Topic
		e.request = append(binary.BigEndian.AppendUint16(e.request, uint16(len(e.topic))), e.topic...)
		e.partitionsAt, e.request = len(e.request), binary.BigEndian.AppendUint32(e.request, 0)
		increment(e.request[e.topicsAt:])
	}
	increment(e.request[e.partitionsAt:])
	e.request = binary.BigEndian.AppendUint32(e.request, uint32(s.partition.Index))
	start := len(e.request) + 4 // after the batch's size
	e.request = append(e.request, make([]byte, 4+batchHead)...)

	p, err := e.addRecords(s)
	if err == nil {
		e.request, err = e.deflate(e.request, start+batchHead)
	}
	if err != nil {
		return parcel{}, err
	}
	binary.BigEndian.PutUint32(e.request[start-4:], uint32(len(e.request)-start))
	p.writeHead(e.request[start:], e.codec, from, s.sequence)
	return p, nil
}

func increment(count []byte) { binary.BigEndian.PutUint32(count, binary.BigEndian.Uint32(count)+1) }

// addRecords appends as many of a shipment's records as fit in a batch, but at least one.
func (e *encoder) addRecords(s *shipment) (parcel, error) {
	p, dst := parcel{after: s.cursor}, e.request
	var r record.Record
	for most := min(s.left, maxBatchRecords); p.records < most && p.after.Next(&r); p.records++ {
		size := r.Size() + recordFraming + headerFraming*len(r.Headers)
		if p.size+size > s.maxBytes && p.records > 0 {
			p.after = s.cursor // keeping the cursor from before each record would cost more than this
			for range p.records {
				p.after.Next(&r)
			}
			break
		}
		if r.Time == record.NoTime {
			r.Time = noTimestamp
		}
		if r.Time < noTimestamp || r.Time > lastTimestamp {
			return parcel{}, permanent(fmt.Errorf("a record's time is %d ms: Kafka records must lie between 1970 and 2262", r.Time))
		}
		if p.records == 0 {
			p.first, p.latest = r.Time, r.Time
		}
		dst = appendRecord(dst, &r, int64(p.records), r.Time-p.first)
		p.size, p.latest = p.size+size, max(p.latest, r.Time)
	}
	e.request = dst
	return p, nil
}

// appendRecord takes the record's offset and time as differences from those of its batch's first.
func appendRecord(dst []byte, r *record.Record, offset, time int64) []byte {
	if len(r.Key)+len(r.Value) <= shortRecord && len(r.Headers) == 0 {
		return appendShortRecord(dst, r, offset, time)
	}
	size := 1 + numberSize(time) + numberSize(offset) + fieldSize(r.Key) + fieldSize(r.Value) + numberSize(int64(len(r.Headers)))
	for _, h := range r.Headers {
		size += fieldSize(h.Key) + fieldSize(h.Value)
	}
	at, end := len(dst), len(dst)+numberSize(int64(size))+size
	dst = slices.Grow(dst, end-at)[:end]
	at = putNumber(dst, at, int64(size))
	dst[at] = 0 // its attributes are unused
	at = putNumber(dst, putNumber(dst, at+1, time), offset)
	at = putNumber(dst, at, length(r.Key))
	at = putNumber(dst, at+copy(dst[at:], r.Key), length(r.Value))
	at = putNumber(dst, at+copy(dst[at:], r.Value), int64(len(r.Headers)))
	for _, h := range r.Headers {
		at = putNumber(dst, at, int64(len(h.Key)))
		at = putNumber(dst, at+copy(dst[at:], h.Key), length(h.Value))
		at += copy(dst[at:], h.Value)
	}
	return dst
}

// shortRecord is the most bytes of key and value with which all of a record's sizes are below 64, and so take one byte each.
const shortRecord = 63 - 1 - binary.MaxVarintLen64 - binary.MaxVarintLen16 - 3

// appendShortRecord need not work out the size first.
func appendShortRecord(dst []byte, r *record.Record, offset, time int64) []byte {
	start := len(dst)
	dst = slices.Grow(dst, 64)
	room := dst[start : start+64]
	at := putNumber(room, putNumber(room, 2, time), offset)
	at = putNumber(room, at, length(r.Key))
	at = putNumber(room, at+copy(room[at:], r.Key), length(r.Value))
	at += copy(room[at:], r.Value)
	room[0], room[1], room[at] = byte(2*at), 0, 0 // its size, its attributes and its headers
	return dst[:start+at+1]
}

// putNumber writes a varint, and returns the place after it.
func putNumber(dst []byte, at int, n int64) int {
	u := uint64(n<<1 ^ n>>63)
	for ; u >= 0x80; u, at = u>>7, at+1 {
		dst[at] = byte(u) | 0x80
	}
	dst[at] = byte(u)
	return at + 1
}

func length(field []byte) int64 {
	if field == nil {
		return -1
	}
	return int64(len(field))
}

func numberSize(n int64) int { return (bits.Len64(uint64(n<<1^n>>63)|1) + 6) / 7 }

func fieldSize[T string | []byte](field T) int { return numberSize(int64(len(field))) + len(field) }

// writeHead fills in the start of a batch whose records are in place.
func (p *parcel) writeHead(batch []byte, codec sarama.CompressionCodec, from Identity, sequence int32) {
	attributes := uint16(codec)
	if from.TransactionalID != nil {
		attributes |= transactional
	}
	be := binary.BigEndian
	head := be.AppendUint64(batch[:0], 0) // the broker gives the offset
	head = be.AppendUint32(head, uint32(len(batch)-lengthEnd))
	head = be.AppendUint32(head, math.MaxUint32) // and the leader's epoch
	head = be.AppendUint32(append(head, 2), 0)   // the format, and room for the checksum
	head = be.AppendUint16(head, attributes)
	head = be.AppendUint32(head, uint32(p.records-1))
	head = be.AppendUint64(head, uint64(p.first))
	head = be.AppendUint64(head, uint64(p.latest))
	head = be.AppendUint64(head, uint64(from.ID))
	head = be.AppendUint16(head, uint16(from.Epoch))
	head = be.AppendUint32(head, uint32(sequence))
	head = be.AppendUint32(head, uint32(p.records))
	be.PutUint32(head[magicEnd:], crc32.Checksum(batch[checksumEnd:], castagnoli))
}
