package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

const headSize, tailSize = int64(len(signature) + 1), 8 + sha256.Size

var errDamaged = errors.New("is damaged or cut short: its checksum does not match")

// Backup is one that has been found whole.
type Backup struct {
	Index
	// Sum tells it from all others.
	Sum string

	file    *os.File
	records *io.SectionReader
}

// Open reads all of a file, and refuses one that is no backup, or not as it was written.
func Open(path string) (*Backup, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	b := &Backup{file: file}
	if err := b.check(); err != nil {
		b.Close()
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return b, nil
}

// Close releases the file.
func (b *Backup) Close() { _ = b.file.Close() }

func (b *Backup) check() error {
	info, err := b.file.Stat()
	if err != nil {
		return fmt.Errorf("cannot be read: %w", err)
	}
	head, tail, size := make([]byte, headSize), make([]byte, tailSize), info.Size()
	if _, _ = b.file.ReadAt(head, 0); !bytes.HasPrefix(head, []byte(signature)) {
		return errors.New("is not a backup of Levada's")
	}
	if format := head[headSize-1]; format > version {
		return fmt.Errorf("has format %d: it was %w", format, kv.ErrNewerFormat)
	}
	if size < headSize+tailSize {
		return errDamaged
	}
	hash := sha256.New()
	_, err = io.Copy(hash, io.NewSectionReader(b.file, 0, size-sha256.Size))
	if _, failed := b.file.ReadAt(tail, size-tailSize); err != nil || failed != nil {
		return fmt.Errorf("cannot be read: %w", errors.Join(err, failed))
	}
	length := binary.BigEndian.Uint64(tail)
	if !bytes.Equal(hash.Sum(nil), tail[8:]) || length > uint64(min(size-headSize-tailSize, maxIndex)) {
		return errDamaged
	}
	index := size - tailSize - int64(length)
	b.Sum, b.records = hex.EncodeToString(tail[8:16]), io.NewSectionReader(b.file, headSize, index-headSize)
	if err := json.NewDecoder(io.NewSectionReader(b.file, index, int64(length))).Decode(&b.Index); err != nil {
		return fmt.Errorf("has an index that cannot be read: %w", err)
	}
	return nil
}

// Each visits the records in the order in which they were added. It can be called once.
func (b *Backup) Each(visit Add) error {
	packed, err := zstd.NewReader(b.records, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
	if err != nil {
		return err
	}
	defer packed.Close()
	var frame bytes.Buffer
	for range b.Records {
		var size uint32
		frame.Reset()
		if err = binary.Read(packed, binary.BigEndian, &size); err == nil {
			_, err = io.CopyN(&frame, packed, int64(min(size, maxFrame)))
		}
		role, rest, noRole := layout.CutKey(nil, frame.Bytes())
		time, rest, noTime := layout.CutTime(rest)
		w, noRecord := layout.ParseWaiting(rest)
		if err := errors.Join(err, noRole, noTime, noRecord); err != nil {
			return fmt.Errorf("%s has a record that cannot be read: %w", b.file.Name(), err)
		}
		if err := visit(string(role), w.From, &record.Record{Time: time, Key: w.Key, Value: w.Value, Headers: w.Headers}); err != nil {
			return err
		}
	}
	return nil
}
