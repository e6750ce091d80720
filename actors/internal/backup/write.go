package backup

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/zstd"

	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// Add puts a record of the topic with a role in the backup. It only borrows the record.
type Add func(role string, partition int32, r *record.Record) error

// Write makes a backup of the records that fill adds, and of the index that it returns. The path has the whole backup, or what it had before.
func Write(path string, fill func(Add) (Index, error)) (err error) {
	if err := refuseOtherFile(path); err != nil {
		return err
	}
	partial := path + ".partial"
	if err := os.Remove(partial); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, name := createUnnamed(filepath.Dir(path))
	if file == nil {
		if file, err = os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
			return err
		}
	}
	buffered := bufio.NewWriter(file)
	if err = write(buffered, fill); err == nil {
		err = errors.Join(buffered.Flush(), file.Sync())
	}
	if err == nil && name != nil {
		err = name(partial)
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(partial) // it may have no name
		return err
	}
	if err := os.Rename(partial, path); err != nil {
		return err
	}
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = errors.Join(folder.Sync(), folder.Close()) // not every system can
	}
	return nil
}

func refuseOtherFile(path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	head := make([]byte, len(signature))
	info, err := file.Stat()
	if err != nil || info.Mode().IsRegular() && info.Size() == 0 {
		return err
	}
	if _, _ = file.ReadAt(head, 0); string(head) != signature {
		return fmt.Errorf("%s exists and is no backup, so it is not replaced", path)
	}
	return nil
}

func write(file io.Writer, fill func(Add) (Index, error)) error {
	hash := sha256.New()
	out := io.MultiWriter(file, hash)
	if _, err := out.Write(append([]byte(signature), version)); err != nil {
		return err
	}
	packed, err := zstd.NewWriter(out, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(window), zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		return err
	}
	var frame []byte
	var records int64
	index, err := fill(func(role string, partition int32, r *record.Record) error {
		frame = layout.AppendTime(layout.AppendKey(append(frame[:0], 0, 0, 0, 0), []byte(role)), r.Time)
		frame = layout.Waiting{Key: r.Key, Value: r.Value, From: partition, Headers: r.Headers}.Append(frame)
		binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
		records++
		_, err := packed.Write(frame)
		return err
	})
	if err := errors.Join(err, packed.Close()); err != nil {
		return err
	}
	index.Records = records
	text, err := json.Marshal(index)
	if err != nil {
		return err
	}
	if _, err := out.Write(binary.BigEndian.AppendUint64(text, uint64(len(text)))); err != nil {
		return err
	}
	_, err = file.Write(hash.Sum(nil))
	return err
}
