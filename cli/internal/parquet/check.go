package parquet

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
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
