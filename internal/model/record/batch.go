package record

import (
	"encoding/binary"
	"iter"
	"math"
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

// Most records start with one word, which has these from its lowest bits up: the difference of the offset in one byte,
// the size of the key in one, that of the value in two, and the difference of the time in four. A size is the length plus
// one, so that zero can stand for null. Any other record starts with the byte spelledOut, and then has varints.
const wordSize, spelledOut = 8, 0xff

// Append copies r to the end of the batch.
func (b *Batch) Append(r *Record) {
	offset, time, keySize, valueSize := r.Offset-b.end.offset, r.Time-b.end.time, sizeOf(r.Key), sizeOf(r.Value)
	if uint64(offset) >= spelledOut || keySize > math.MaxUint8 || valueSize > math.MaxUint16 || time != int64(int32(time)) || len(r.Headers) > 0 {
		b.spellOut(r)
	} else {
		room := b.extend(wordSize + len(r.Key) + len(r.Value))
		binary.LittleEndian.PutUint64(room, uint64(offset)|keySize<<8|valueSize<<16|uint64(time)<<32)
		copy(room[wordSize:], r.Key)
		copy(room[wordSize+len(r.Key):], r.Value)
	}
	b.end = Mark{size: len(b.data), count: b.end.count + 1, offset: r.Offset, time: r.Time}
}

// extend adds so many bytes, and returns them.
func (b *Batch) extend(size int) []byte {
	start := len(b.data)
	if start+size > cap(b.data) {
		b.grow(size)
	}
	b.data = b.data[:start+size]
	return b.data[start:]
}

// grow moves to a buffer that a pool will take back. A cursor may still read the old one.
func (b *Batch) grow(more int) {
	b.data = append(takeBuffer(len(b.data)*5/4+more), b.data...)
}

func (b *Batch) spellOut(r *Record) {
	d := binary.AppendVarint(append(b.data, spelledOut), r.Offset-b.end.offset)
	d = binary.AppendVarint(d, r.Time-b.end.time)
	d = appendField(appendField(d, r.Key), r.Value)
	d = binary.AppendUvarint(d, uint64(len(r.Headers)))
	for _, h := range r.Headers {
		d = append(binary.AppendUvarint(d, uint64(len(h.Key))+1), h.Key...)
		d = appendField(d, h.Value)
	}
	b.data = d
}

// Concat returns a new batch with the records of others, none of which is empty.
func Concat(batches []*Batch) *Batch {
	size := 0
	for _, b := range batches {
		size += b.Size() + 3*binary.MaxVarintLen64
	}
	all := NewBatch(size)
	for _, b := range batches {
		c, count := b.Cursor(), all.end.count+b.end.count
		var first Record // only its differences change
		c.Next(&first)
		all.Append(&first)
		all.data = append(all.data, b.data[c.at:]...)
		all.end = Mark{size: len(all.data), count: count, offset: b.end.offset, time: b.end.time}
	}
	return all
}

func sizeOf(field []byte) uint64 {
	if field == nil {
		return 0
	}
	return uint64(len(field)) + 1
}

func appendField(dst, field []byte) []byte {
	return append(binary.AppendUvarint(dst, sizeOf(field)), field...)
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
