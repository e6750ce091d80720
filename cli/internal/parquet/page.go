package parquet

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// pageChecker reads each page before the library does, which believes every size and count that it finds there.
type pageChecker struct {
	in   io.ReaderAt
	size int64

	stored, plain []byte
	zstd          *zstd.Decoder // made on first need
}

// pageHeader is the part of format.PageHeader that says how much memory the page needs.
type pageHeader struct {
	Type       format.PageType `thrift:"1,required"`
	Size       int32           `thrift:"2,required"`
	Compressed int32           `thrift:"3,required"`
	V1         struct {
		Values      int32           `thrift:"1,required"`
		Encoding    format.Encoding `thrift:"2,required"`
		Definitions format.Encoding `thrift:"3,required"`
		Repetitions format.Encoding `thrift:"4,required"`
	} `thrift:"5,optional"`
	Dictionary struct {
		Values   int32           `thrift:"1,required"`
		Encoding format.Encoding `thrift:"2,required"`
	} `thrift:"7,optional"`
	V2 struct {
		Values       int32             `thrift:"1,required"`
		Nulls        int32             `thrift:"2,required"`
		Encoding     format.Encoding   `thrift:"4,required"`
		Definitions  int32             `thrift:"5,required"` // the bytes of these levels, which are never compressed
		Repetitions  int32             `thrift:"6,required"`
		IsCompressed thrift.Null[bool] `thrift:"7,optional"`
	} `thrift:"8,optional"`
}

var errTooLarge = fmt.Errorf("the file is damaged, or a page is past the limit of %d MiB or %d values", maxPage>>20, maxValues)

// check goes through one column's pages in one row group. The library reads up to their end, whatever the count of values says.
func (c *pageChecker) check(column *pq.Column, chunk *format.ColumnMetaData) error {
	switch chunk.Codec {
	case format.Uncompressed, format.Snappy, format.Gzip, format.Zstd, format.Lz4Raw, format.Brotli:
	default:
		return fmt.Errorf("the compression %v is not read; write the file with Snappy, gzip, Zstandard, LZ4_RAW or Brotli", chunk.Codec)
	}
	at := chunk.DataPageOffset
	if chunk.DictionaryPageOffset != 0 {
		at = chunk.DictionaryPageOffset
	}
	if at < 0 || chunk.TotalCompressedSize < 0 || chunk.TotalCompressedSize > c.size-at {
		return damaged("a row group lies outside it")
	}
	section := io.NewSectionReader(c.in, at, chunk.TotalCompressedSize)
	r, values := bufio.NewReader(section), chunk.NumValues
	for decoder := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(r)); ; {
		if _, err := r.Peek(1); errors.Is(err, io.EOF) {
			return nil
		}
		var h pageHeader
		if err := decoder.Decode(&h); err != nil {
			return damaged("a page's header does not decode (%w)", err)
		}
		read, _ := section.Seek(0, io.SeekCurrent)
		if err := h.check(column, section.Size()-read+int64(r.Buffered()), values); err != nil {
			return err
		}
		values -= int64(h.V1.Values) + int64(h.V2.Values)
		c.stored = slices.Grow(c.stored[:0], int(h.Compressed))[:h.Compressed]
		if _, err := io.ReadFull(r, c.stored); err != nil {
			return err
		}
		if err := c.checkContent(column, chunk.Codec, &h); err != nil {
			return err
		}
	}
}

// check takes how many bytes and values are left in the row group.
func (h *pageHeader) check(column *pq.Column, room, values int64) error {
	v2, most := h.V2, int64(max(h.V1.Values, h.V2.Values, h.Dictionary.Values))
	switch {
	case min(h.Compressed, h.Size, h.V1.Values, h.Dictionary.Values, v2.Values, v2.Nulls, v2.Definitions, v2.Repetitions) < 0,
		int64(h.Compressed) > room, int64(h.V1.Values)+int64(v2.Values) > values,
		v2.Nulls > v2.Values, int64(v2.Definitions)+int64(v2.Repetitions) > int64(h.Compressed):
		return damaged("a page does not fit its row group")
	case max(h.Size, h.Compressed) > maxPage, most > maxValues, most*widthOf(column) > maxPage:
		return errTooLarge
	}
	return nil
}

// widthOf returns the bytes that the library sets aside for each value.
func widthOf(column *pq.Column) int64 {
	if t := column.Type(); t.Kind() != pq.ByteArray {
		return int64(t.EstimateSize(1))
	}
	return 4 // for its offset
}

func (c *pageChecker) checkContent(column *pq.Column, codec format.CompressionCodec, h *pageHeader) error {
	data, page := c.stored, counts{column: column}
	if h.Type == format.DataPageV2 {
		page.values, page.rest = int64(h.V2.Values), data
		page.levels(column.MaxRepetitionLevel(), page.take(int64(h.V2.Repetitions)))
		page.levels(column.MaxDefinitionLevel(), page.take(int64(h.V2.Definitions)))
		if compressed, stated := h.V2.IsCompressed.Get(); stated && !compressed {
			codec = format.Uncompressed
		}
		data = page.rest
	}
	var err error
	if page.rest, err = c.decompress(codec, data, int(h.Size)); err != nil {
		return damaged("a page does not decompress (%w)", err)
	}
	switch h.Type {
	case format.DataPage:
		page.values = int64(h.V1.Values)
		page.levelsAfterLength(column.MaxRepetitionLevel(), h.V1.Repetitions)
		page.levelsAfterLength(column.MaxDefinitionLevel(), h.V1.Definitions)
		page.data(h.V1.Encoding)
	case format.DataPageV2:
		page.data(h.V2.Encoding)
	case format.DictionaryPage:
		if page.values = int64(h.Dictionary.Values); h.Dictionary.Encoding != oldDictionary {
			page.data(h.Dictionary.Encoding)
		}
	}
	return page.err
}

var errLonger = errors.New("it is longer than its header says")

// decompress gives at most size bytes, which are valid until the next call.
func (c *pageChecker) decompress(codec format.CompressionCodec, data []byte, size int) (_ []byte, err error) {
	if codec == format.Uncompressed || len(data) == 0 {
		return data, nil
	}
	c.plain = slices.Grow(c.plain[:0], size)
	room := c.plain[:size:size]
	var stream io.Reader
	switch codec {
	case format.Snappy:
		if n, _ := snappy.DecodedLen(data); n > size {
			return nil, errLonger
		}
		return snappy.Decode(room, data)
	case format.Lz4Raw:
		n, err := lz4.UncompressBlock(data, room)
		return room[:n], err
	case format.Zstd:
		if c.zstd == nil { // with these options it starts no goroutine, and so need not be closed
			if c.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)); err != nil {
				return nil, err
			}
		}
		return c.zstd.DecodeAll(data, room[:0])
	case format.Gzip:
		if stream, err = gzip.NewReader(bytes.NewReader(data)); err != nil {
			return nil, err
		}
	default:
		stream = brotli.NewReader(bytes.NewReader(data))
	}
	out := bytes.NewBuffer(c.plain)
	if _, err = out.ReadFrom(io.LimitReader(stream, int64(size)+1)); out.Len() > size {
		return nil, errLonger
	}
	c.plain = out.Bytes()
	return c.plain, err
}
