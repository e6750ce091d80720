package kafka

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"sync"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/internal/model/record"
)

var (
	errOldFormat = permanent(errors.New("the records are in the format of Kafka before 0.11: copy them to a new topic"))
	errMalformed = errors.New("a batch of records is malformed")
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
)

// Where the parts of a batch end, in bytes from its start.
const lengthEnd, magicEnd, checksumEnd = 12, 17, 21

// The attributes of a batch.
const codecBits, logAppendTime, transactional, control = 0x07, 0x08, 0x10, 0x20

// decoded is what a read-committed reader gets from one partition of a fetch response.
type decoded struct {
	batch      *record.Batch // nil if there are no records
	sets, wire int           // how many of Kafka's batches those came from, and their size there
	next       int64
	truncated  bool // a batch did not fit in the bytes asked for
	compressed bool
	// earlier has the pieces that come before batch, and earlierSize their bytes.
	earlier     []record.Fetched
	earlierSize int
}

func (d *decoded) size() int { return d.earlierSize + d.batch.Size() }

// nextBatch reads the first batch of a response's bytes. It gives nil if that is not whole, as the last need not be.
func nextBatch(data []byte) (b *kmsg.RecordBatch, rest []byte, err error) {
	if len(data) < magicEnd {
		return nil, data, nil
	}
	size := lengthEnd + int64(binary.BigEndian.Uint32(data[lengthEnd-4:]))
	switch b = new(kmsg.RecordBatch); {
	case data[magicEnd-1] < 2:
		return nil, nil, errOldFormat
	case size > int64(len(data)):
		return nil, data, nil
	case b.ReadFrom(data[:size]) != nil || b.LastOffsetDelta < 0:
		return nil, nil, errMalformed
	case crc32.Checksum(data[checksumEnd:size], castagnoli) != uint32(b.CRC):
		return nil, nil, fmt.Errorf("the batch at offset %d does not match its checksum", b.FirstOffset)
	}
	return b, data[size:], nil
}

// decode copies out the committed data records at or after from. It stops once compressed ones have grown to about room bytes,
// or for the sake of a whole batch to what spare returns.
func decode(block *kmsg.FetchResponseTopicPartition, from int64, room int, spare func() int) (decoded, error) {
	d, aborted := decoder{decoded: decoded{next: from}, spare: sync.OnceValue(spare)}, newAbortFilter(block.AbortedTransactions)
	for data := block.RecordBatches; len(data) > 0 && (!d.compressed || d.size() < room); {
		b, rest, err := nextBatch(data)
		if d.truncated = b == nil; d.truncated {
			return d.decoded, err
		}
		end, whole := b.FirstOffset+int64(b.LastOffsetDelta)+1, true
		if aborted.admits(b) && end > d.next && b.NumRecords > 0 { // compaction may have emptied it
			d.capacity = len(data)
			if whole, err = d.add(b, room); err != nil {
				return decoded{}, err
			}
			d.sets, d.wire = d.sets+1, d.wire+len(data)-len(rest)
		}
		if !whole {
			break
		}
		d.next, data = max(d.next, end), rest
	}
	return d.decoded, nil
}

// decoder copies one partition's records.
type decoder struct {
	decoded
	capacity int // a guess at the size of all that are left
	spare    func() int
	names    headerNames
	out      record.Record
}

// add copies a batch's records from next on, and reports whether that was all of them.
func (d *decoder) add(b *kmsg.RecordBatch, room int) (whole bool, err error) {
	if codec := sarama.CompressionCodec(b.Attributes & codecBits); codec != sarama.CompressionNone {
		d.compressed, d.capacity = true, min(4*d.capacity, max(room, d.capacity), pieceSize*5/4)
		return d.addCompressed(b, codec, room)
	}
	for i, at := int32(0), 0; i < b.NumRecords; i++ {
		size, start := number(b.Records, at)
		var raw []byte
		raw, at = field(b.Records, start, size)
		if err := d.addRecord(b, raw); err != nil {
			return false, err
		}
	}
	return true, nil
}

func (d *decoder) addRecord(b *kmsg.RecordBatch, raw []byte) error {
	if len(raw) == 0 {
		return errMalformed
	}
	time, at := number(raw, 1) // after its attributes, which are unused
	offset, at := number(raw, at)
	out := &d.out
	if out.Time = b.FirstTimestamp + time; b.Attributes&logAppendTime != 0 {
		out.Time = b.MaxTimestamp
	}
	if out.Offset = b.FirstOffset + offset; out.Offset < d.next && at <= len(raw) {
		return nil
	}
	size, at := number(raw, at)
	out.Key, at = field(raw, at, size)
	size, at = number(raw, at)
	out.Value, at = field(raw, at, size)
	headers, at := number(raw, at)
	for out.Headers = out.Headers[:0]; int64(len(out.Headers)) < headers && at <= len(raw); {
		var name, value []byte
		size, at = number(raw, at)
		name, at = field(raw, at, size)
		size, at = number(raw, at)
		value, at = field(raw, at, size)
		out.Headers = append(out.Headers, record.Header{Key: d.names.at(len(out.Headers), name), Value: value})
	}
	if at > len(raw) || out.Offset == math.MaxInt64 {
		return errMalformed
	}
	if d.batch == nil {
		d.batch = record.NewBatch(d.capacity)
	}
	d.batch.Append(out)
	d.next = out.Offset + 1
	return nil
}

// The next two read a part of a record, and are small enough to be inlined. If it is cut short, next is past the end of data.

func number(data []byte, at int) (n int64, next int) {
	var u uint64
	for shift := 0; at < len(data) && shift < 64; shift += 7 {
		b := data[at]
		if u, at = u|uint64(b&0x7f)<<(shift&63), at+1; b < 0x80 {
			return int64(u>>1) ^ -int64(u&1), at
		}
	}
	return -1, len(data) + 1
}

// field takes a negative size for null.
func field(data []byte, at int, size int64) (_ []byte, next int) {
	if size < 0 {
		return nil, at
	} else if size > int64(len(data)-at) {
		return nil, len(data) + 1
	}
	next = at + int(size)
	return data[at:next:next], next
}

// headerNames saves making a string for each header: most records have the headers of the one before.
type headerNames []string

func (n *headerNames) at(i int, key []byte) string {
	if i == len(*n) {
		*n = append(*n, "")
	}
	if (*n)[i] != string(key) {
		(*n)[i] = string(key)
	}
	return (*n)[i]
}

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

// abortFilter follows, batch by batch, which producers are inside an aborted transaction.
type abortFilter struct {
	ahead []abortedTransaction
	open  map[int64]bool
}

func newAbortFilter(aborted []abortedTransaction) abortFilter {
	slices.SortFunc(aborted, func(a, b abortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return abortFilter{ahead: aborted, open: map[int64]bool{}}
}

// admits reports whether the batch holds committed data. It must see every batch, in order.
func (f *abortFilter) admits(b *kmsg.RecordBatch) bool {
	for len(f.ahead) > 0 && f.ahead[0].FirstOffset <= b.FirstOffset+int64(b.LastOffsetDelta) {
		f.open[f.ahead[0].ProducerID] = true
		f.ahead = f.ahead[1:]
	}
	if b.Attributes&control == 0 {
		return b.Attributes&transactional == 0 || !f.open[b.ProducerID]
	}
	// A marker's key is a version and a type, of two bytes each.
	var marker kmsg.Record
	if marker.ReadFrom(b.Records) == nil && len(marker.Key) >= 4 && binary.BigEndian.Uint16(marker.Key[2:]) == uint16(sarama.ControlRecordAbort) {
		delete(f.open, b.ProducerID)
	}
	return false
}
