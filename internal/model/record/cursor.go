package record

import (
	"bytes"
	"encoding/binary"
)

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
	if c.data[c.at] == spelledOut {
		c.readSpelledOut(r)
		return true
	}
	word := binary.LittleEndian.Uint64(c.data[c.at:])
	r.Key, c.at = field(c.data, c.at+wordSize, word>>8&0xff)
	r.Value, c.at = field(c.data, c.at, word>>16&0xffff)
	c.offset, c.time = c.offset+int64(word&0xff), c.time+int64(word)>>32
	r.Offset, r.Time, r.Headers = c.offset, c.time, nil
	return true
}

func (c *Cursor) readSpelledOut(r *Record) {
	var headers uint64
	r.Key, r.Value, headers = c.upToHeaders()
	r.Offset, r.Time, r.Headers = c.offset, c.time, nil
	for range headers {
		r.Headers = append(r.Headers, Header{Key: string(c.field()), Value: bytes.Clone(c.field())})
	}
}

// Keys reads the keys of the next records into keys, and returns how many there were.
func (c *Cursor) Keys(keys [][]byte) (n int) {
	for ; n < len(keys) && !c.Done(); n++ {
		if c.data[c.at] != spelledOut {
			word := binary.LittleEndian.Uint64(c.data[c.at:])
			keys[n], c.at = field(c.data, c.at+wordSize, word>>8&0xff)
			_, c.at = field(c.data, c.at, word>>16&0xffff)
			c.offset, c.time = c.offset+int64(word&0xff), c.time+int64(word)>>32
			continue
		}
		var headers uint64
		keys[n], _, headers = c.upToHeaders()
		for range 2 * headers {
			c.field()
		}
	}
	return n
}

// upToHeaders reads a record that is spelled out as far as the count of its headers.
func (c *Cursor) upToHeaders() (key, value []byte, headers uint64) {
	c.at++
	c.offset += signed(c.uvarint())
	c.time += signed(c.uvarint())
	return c.field(), c.field(), c.uvarint()
}

func (c *Cursor) uvarint() uint64 {
	n, size := binary.Uvarint(c.data[c.at:])
	c.at += size
	return n
}

func signed(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }

// field takes the size as sizeOf gives it.
func field(data []byte, at int, size uint64) (_ []byte, next int) {
	if size == 0 {
		return nil, at
	}
	next = at + int(size) - 1
	return data[at:next:next], next
}

func (c *Cursor) field() (content []byte) {
	size := c.uvarint()
	content, c.at = field(c.data, c.at, size)
	return content
}
