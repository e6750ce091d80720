package record

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"
	"sync"
)

// Batch is a run of records packed into one buffer. It holds no pointers for the
// collector to follow, and its Size is what it really costs. The zero value is empty.
type Batch struct {
	data []byte
	end  Mark
}

// Mark is a place in a batch, to which the batch can be cut back.
type Mark struct {
	size, count  int
	offset, time int64 // of the record before; each record is stored as a difference
}

// Buffers come in sizes a quarter of a doubling apart, each with its own pool, so that
// one that is reused neither wastes much nor has to grow.
const smallest = 256

var buffers [4 * 64]sync.Pool

// sizeClass rounds a size up to that of a buffer, and returns which pool has those.
func sizeClass(size int) (class, rounded int) {
	size = max(size, smallest)
	shift := bits.Len(uint(size-1)) - 3
	steps := (size-1)>>shift + 1
	return 4*shift + steps - 4, steps << shift
}

func takeBuffer(size int) []byte {
	class, rounded := sizeClass(size)
	if buffer, ok := buffers[class].Get().(*[]byte); ok {
		return *buffer
	}
	return make([]byte, 0, rounded)
}

func giveBuffer(buffer []byte) {
	if class, rounded := sizeClass(cap(buffer)); rounded == cap(buffer) {
		buffer = buffer[:0]
		buffers[class].Put(&buffer)
	}
}

// NewBatch returns an empty batch with room for size bytes, reusing released memory if it can.
func NewBatch(size int) *Batch {
	if size == 0 {
		return new(Batch)
	}
	return &Batch{data: takeBuffer(size)}
}

// BatchOfSize returns a batch whose Bytes the caller is to fill with those of another. It can be read, but has no Len.
func BatchOfSize(size int) *Batch { return &Batch{data: takeBuffer(size)[:size]} }

// Bytes returns the packed records.
func (b *Batch) Bytes() []byte { return b.data }

// Release gives the batch's memory up for reuse. Neither it nor records read from it may be used again.
func (b *Batch) Release() {
	giveBuffer(b.data)
	*b = Batch{}
}

// Len is the number of records. A nil batch has none.
func (b *Batch) Len() int {
	if b == nil {
		return 0
	}
	return b.end.count
}

// Size is the number of bytes that the records take. A nil batch takes none.
func (b *Batch) Size() int {
	if b == nil {
		return 0
	}
	return len(b.data)
}

// Mark returns the current end of the batch.
func (b *Batch) Mark() Mark { return b.end }

// Cut removes every record appended after m was taken.
func (b *Batch) Cut(m Mark) { b.data, b.end = b.data[:m.size], m }

// Append copies r to the end of the batch.
func (b *Batch) Append(r *Record) {
	d := binary.AppendVarint(b.data, r.Offset-b.end.offset)
	d = binary.AppendVarint(d, r.Time-b.end.time)
	d = appendField(appendField(d, r.Key), r.Value)
	d = binary.AppendUvarint(d, uint64(len(r.Headers)))
	for _, h := range r.Headers {
		d = append(binary.AppendUvarint(d, uint64(len(h.Key))+1), h.Key...)
		d = appendField(d, h.Value)
	}
	b.data = d
	b.end = Mark{size: len(d), count: b.end.count + 1, offset: r.Offset, time: r.Time}
}

// Concat returns a new batch with the records of others, none of which is empty.
func Concat(batches []*Batch) *Batch {
	size := 0
	for _, b := range batches {
		size += b.Size() + 2*binary.MaxVarintLen64
	}
	all := NewBatch(size)
	for _, b := range batches {
		c := b.Cursor() // only its first record's differences change
		d := binary.AppendVarint(all.data, c.varint()-all.end.offset)
		d = binary.AppendVarint(d, c.varint()-all.end.time)
		all.data = append(d, b.data[c.at:]...)
		all.end = Mark{size: len(all.data), count: all.end.count + b.end.count, offset: b.end.offset, time: b.end.time}
	}
	return all
}

// appendField writes the length plus one, so that zero can stand for null.
func appendField(dst, field []byte) []byte {
	if field == nil {
		return append(dst, 0)
	}
	return append(binary.AppendUvarint(dst, uint64(len(field))+1), field...)
}

// All yields the records in order, through one Record that it overwrites each time.
func (b *Batch) All() iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		var r Record
		for c := b.Cursor(); c.Next(&r); {
			if !yield(&r) {
				return
			}
		}
	}
}

// Cursor reads a batch from its first record.
type Cursor struct {
	data         []byte
	at           int
	offset, time int64
}

// Cursor returns a cursor over the records that the batch holds now.
func (b *Batch) Cursor() Cursor {
	if b == nil {
		return Cursor{}
	}
	return Cursor{data: b.data}
}

// Done reports whether every record has been read.
func (c *Cursor) Done() bool { return c.at == len(c.data) }

// Next reads the next record into r, or reports that there is none.
// The key and the value point into the batch; the headers are copies.
func (c *Cursor) Next(r *Record) bool {
	if c.Done() {
		return false
	}
	var headers uint64
	r.Key, r.Value, headers = c.upToHeaders()
	r.Offset, r.Time, r.Headers = c.offset, c.time, nil
	for range headers {
		r.Headers = append(r.Headers, Header{Key: string(c.field()), Value: bytes.Clone(c.field())})
	}
	return true
}

// Keys reads the keys of the next records into keys, and returns how many there were.
func (c *Cursor) Keys(keys [][]byte) (n int) {
	for ; n < len(keys) && !c.Done(); n++ {
		var headers uint64
		keys[n], _, headers = c.upToHeaders()
		for range 2 * headers {
			c.field()
		}
	}
	return n
}

// upToHeaders reads a record as far as the count of its headers.
func (c *Cursor) upToHeaders() (key, value []byte, headers uint64) {
	data := c.data
	offset, at := uvarint(data, c.at)
	time, at := uvarint(data, at)
	size, at := uvarint(data, at)
	key, at = field(data, at, size)
	size, at = uvarint(data, at)
	value, at = field(data, at, size)
	headers, c.at = uvarint(data, at)
	c.offset, c.time = c.offset+signed(offset), c.time+signed(time)
	return key, value, headers
}

// uvarint is binary.Uvarint for bytes that are known to be sound, and is small enough to be inlined.
func uvarint(data []byte, at int) (n uint64, next int) {
	for shift := 0; ; shift += 7 {
		b := data[at]
		if n, at = n|uint64(b&0x7f)<<(shift&63), at+1; b < 0x80 {
			return n, at
		}
	}
}

func signed(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }

// field takes the size as appendField wrote it.
func field(data []byte, at int, size uint64) (_ []byte, next int) {
	if size == 0 {
		return nil, at
	}
	next = at + int(size) - 1
	return data[at:next:next], next
}

func (c *Cursor) varint() int64 {
	var n uint64
	n, c.at = uvarint(c.data, c.at)
	return signed(n)
}

func (c *Cursor) field() (content []byte) {
	size, at := uvarint(c.data, c.at)
	content, c.at = field(c.data, at, size)
	return content
}
