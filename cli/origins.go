package cli

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/levada-streams/levada/cli/internal/datafile"
	"github.com/levada-streams/levada/streams"
)

// origins remembers on disk which line became which record of a topic, so that a file run
// can name the line of a record that fails. The topic must be new, and have no other writer.
type origins struct {
	paths []datafile.Entry
	spool *os.File
	w     *bufio.Writer
}

func newOrigins(dir string, paths []datafile.Entry) (*origins, error) {
	spool, err := os.CreateTemp(dir, "origins-")
	if err != nil {
		return nil, err
	}
	return &origins{paths: paths, spool: spool, w: bufio.NewWriter(spool)}, nil
}

func (o *origins) close() { _ = o.spool.Close() }

func (o *origins) add(partition int32, file, line int) error {
	entry := o.w.AvailableBuffer()
	for _, n := range []int{int(partition), file, line} {
		entry = binary.AppendVarint(entry, int64(n))
	}
	_, err := o.w.Write(entry)
	return err
}

// locate restates a record's failure by file and line. If it cannot, it returns the failure as it is.
func (o *origins) locate(failed *streams.RecordError) error {
	flushErr := o.w.Flush()
	if _, err := o.spool.Seek(0, io.SeekStart); errors.Join(flushErr, err) != nil {
		return failed
	}
	r := bufio.NewReader(o.spool)
	for before := failed.Offset; ; {
		partition, _ := binary.ReadVarint(r)
		file, _ := binary.ReadVarint(r)
		line, err := binary.ReadVarint(r)
		if err != nil {
			return failed
		}
		if partition != int64(failed.Partition) {
			continue
		}
		if before--; before < 0 {
			return fmt.Errorf("%s:%d: %w", fileName(o.paths[file]), line, failed)
		}
	}
}
