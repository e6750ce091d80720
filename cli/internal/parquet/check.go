package parquet

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// The library allocates as much as a file says it needs, and running out of memory
// cannot be recovered from. So what the file says is checked first.
const (
	maxRow    = 16 << 20 // as JSON
	maxPage   = 256 << 20
	maxValues = 64 << 20 // of a page
)

const magic, encryptedMagic = "PAR1", "PARE"

var errEncrypted = errors.New("the Parquet file is encrypted; write it again without encryption")

func checkFooter(in io.ReaderAt, size int64) error {
	var head [4]byte
	var tail [8]byte
	_, headErr := in.ReadAt(head[:], 0)
	_, _ = in.ReadAt(tail[:], max(4, size-8))
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	switch {
	case size == 0:
		return errors.New("the file is empty, which no Parquet file is; was its writing cut short?")
	case headErr != nil && !errors.Is(headErr, io.EOF):
		return headErr
	case string(head[:]) == encryptedMagic:
		return errEncrypted
	case string(head[:]) != magic:
		return errors.New("the file is not Parquet, although its name says so")
	case string(tail[4:]) != magic:
		return errors.New("the Parquet file lacks its footer; was it cut short, or is it still being written?")
	case length > size-12:
		return damaged("its footer is longer than the file")
	}
	footer := make([]byte, length)
	if _, err := in.ReadAt(footer, size-8-length); err != nil {
		return err
	}
	// Stepping over the other fields proves that each list is as long as it says.
	var few struct {
		Encryption format.EncryptionAlgorithm `thrift:"8,optional"`
	}
	if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReaderFromBytes(footer)).Decode(&few); err != nil {
		return damaged("its footer does not decode (%w)", err)
	} else if few.Encryption.Value != nil {
		return errEncrypted
	}
	return nil
}

// checkPages goes through the headers of one column's pages in one row group.
func checkPages(in io.ReaderAt, size int64, chunk *format.ColumnMetaData) error {
	switch chunk.Codec {
	case format.Uncompressed, format.Snappy, format.Gzip, format.Zstd, format.Lz4Raw, format.Brotli:
	default:
		return fmt.Errorf("the compression %v is not read; write the file with Snappy, gzip, Zstandard, LZ4_RAW or Brotli", chunk.Codec)
	}
	at := chunk.DataPageOffset
	if chunk.DictionaryPageOffset != 0 {
		at = chunk.DictionaryPageOffset
	}
	if at < 0 || chunk.TotalCompressedSize < 0 || chunk.TotalCompressedSize > size-at {
		return damaged("a row group lies outside it")
	}
	r := bufio.NewReaderSize(nil, 256)
	for end, values := at+chunk.TotalCompressedSize, chunk.NumValues; values > 0; {
		section := io.NewSectionReader(in, at, end-at)
		r.Reset(section)
		var header pageHeader
		if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(r)).Decode(&header); err != nil {
			return damaged("a page's header does not decode (%w)", err)
		}
		read, _ := section.Seek(0, io.SeekCurrent)
		at += read - int64(r.Buffered())
		data := int64(header.V1.Values) + int64(header.V2.Values)
		switch {
		case header.Compressed < 0, int64(header.Compressed) > end-at, header.Size < 0, data < 0, data > values:
			return damaged("a page does not fit its row group")
		case header.Size > maxPage, data > maxValues, header.Dictionary.Values > maxValues:
			return fmt.Errorf("the file is damaged, or a page is past the limit of %d MiB or %d values", maxPage>>20, maxValues)
		case chunk.Codec == format.Lz4Raw:
			if err := header.checkLZ4(r); err != nil {
				return damaged("a page does not decompress (%w)", err)
			}
		}
		at, values = at+int64(header.Compressed), values-data
	}
	return nil
}

// pageHeader is the part of format.PageHeader that says how much memory the page needs.
type pageHeader struct {
	Size       int32      `thrift:"2,required"`
	Compressed int32      `thrift:"3,required"`
	V1         valueCount `thrift:"5,optional"`
	Dictionary valueCount `thrift:"7,optional"`
	V2         struct {
		Values       int32             `thrift:"1,required"`
		Definitions  int32             `thrift:"5,required"` // the bytes of these levels, which are never compressed
		Repetitions  int32             `thrift:"6,required"`
		IsCompressed thrift.Null[bool] `thrift:"7,optional"`
	} `thrift:"8,optional"`
}

type valueCount struct {
	Values int32 `thrift:"1,required"`
}

// checkLZ4 decompresses the page, because the library answers a fault there by doubling its buffer without end.
func (h *pageHeader) checkLZ4(r io.Reader) error {
	if compressed, stated := h.V2.IsCompressed.Get(); stated && !compressed {
		return nil
	}
	page := make([]byte, h.Compressed)
	if _, err := io.ReadFull(r, page); err != nil {
		return err
	}
	levels := min(max(0, h.V2.Definitions+h.V2.Repetitions), h.Compressed)
	_, err := lz4.UncompressBlock(page[levels:], make([]byte, h.Size))
	return err
}
