package parquet

import (
	"encoding/binary"
	"math/bits"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// counts steps through a page's encodings, in which a few bytes can stand for billions of values, and holds them to its header.
// What is merely cut short is left for the library to find.
type counts struct {
	column *pq.Column
	values int64
	rest   []byte
	err    error
}

const oldDictionary = format.PlainDictionary //nolint:staticcheck // writers still use it

// padding is how many values a writer may add to fill its last run.
const padding = 1 << 16

func (c *counts) take(n int64) (part []byte) {
	n = min(n, int64(len(c.rest)))
	part, c.rest = c.rest[:n], c.rest[n:]
	return part
}

// number reads an unsigned varint, and gives no more than it takes to be refused.
func (c *counts) number() int64 {
	n, size := binary.Uvarint(c.rest)
	if size <= 0 {
		c.rest = nil
		return 0
	}
	c.rest = c.rest[size:]
	return int64(min(n, 1<<40))
}

func (c *counts) afterLength() []byte {
	if length := c.take(4); len(length) == 4 {
		return c.take(int64(binary.LittleEndian.Uint32(length)))
	}
	return nil
}

func (c *counts) fits(n int64) bool {
	if n > c.values+padding && c.err == nil {
		c.err = damaged("a page of %d values encodes %d or more", c.values, n)
	}
	return c.err == nil
}

func (c *counts) levelsAfterLength(most int, encoding format.Encoding) {
	if most == 0 {
		return
	}
	if levels := c.afterLength(); encoding == format.RLE {
		c.levels(most, levels)
	}
}

func (c *counts) levels(most int, encoded []byte) {
	if most > 0 {
		c.runs(encoded, int64(bits.Len(uint(most))))
	}
}

// runs checks those of values with a width in bits. Each is one value repeated, or groups of 8 that are packed.
func (c *counts) runs(encoded []byte, width int64) {
	in := counts{rest: encoded}
	for total := int64(0); len(in.rest) > 0 && c.fits(total); c.fits(total) {
		if header := in.number(); header&1 == 1 {
			total += header >> 1 * 8
			in.take(header >> 1 * width)
		} else if header > 0 {
			total += header >> 1
			in.take((width + 7) / 8)
		}
	}
}

func (c *counts) data(encoding format.Encoding) {
	switch encoding {
	case format.RLE:
		if c.column.Type().Kind() == pq.Boolean {
			c.runs(c.afterLength(), 1)
		} else {
			c.runs(c.rest, 0) // the library knows no width for these
		}
	case oldDictionary, format.RLEDictionary:
		if width := c.take(1); len(width) == 1 {
			c.runs(c.rest, int64(width[0]))
		}
	case format.DeltaBinaryPacked:
		c.deltas()
	case format.DeltaLengthByteArray:
		c.lengths(1)
	case format.DeltaByteArray:
		c.lengths(2)
	}
}

// deltas steps over a list of differences, which has blocks of small blocks, each with its own width.
func (c *counts) deltas() {
	block, parts, left := c.number(), c.number(), c.number()
	if c.number(); !c.fits(left) || parts == 0 || block < parts {
		return
	}
	for left--; left > 0 && len(c.rest) > 0; {
		c.number()
		for _, width := range c.take(parts) {
			if left > 0 {
				c.take(block / parts * int64(width) / 8)
				left -= block / parts
			}
		}
	}
}

// lengths adds up some lists of differences, which together say how long each text is.
func (c *counts) lengths(lists int) {
	var total int64
	for range lists {
		list := c.rest
		if c.deltas(); c.err != nil {
			return
		}
		lengths, err := pq.DeltaBinaryPacked.DecodeInt32(nil, list)
		if err != nil {
			c.err = damaged("a page's lengths do not decode (%w)", err)
			return
		}
		for _, n := range lengths {
			total += int64(uint32(n))
		}
	}
	if total > maxPage {
		c.err = errTooLarge
	}
}
