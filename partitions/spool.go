package partitions

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"

	"github.com/levada-streams/levada/internal/model/record"
)

// spoolFileSize is the size at which a spool begins another file, so that one which is never empty still frees space.
const spoolFileSize = 64 << 20

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// spool keeps on disk the held records that do not fit in memory. Its files have no names, so none outlives the process.
type spool struct {
	dir   string
	files map[*spoolFile]bool
	last  *spoolFile
}

type spoolFile struct {
	*os.File
	size   int64
	unread int // extents
}

// extent is one write to a spool, which can be read once.
type extent struct {
	file      *spoolFile
	at        int64
	size, sum uint32
}

func (s *spool) write(data []byte) (extent, error) {
	if s.last == nil || s.last.size >= spoolFileSize {
		file, err := os.CreateTemp(s.dir, "spool-")
		if err != nil {
			return extent{}, spoolError(err)
		}
		s.last = &spoolFile{File: file}
		s.files[s.last] = true
		if err := os.Remove(file.Name()); err != nil {
			return extent{}, spoolError(err)
		}
	}
	f := s.last
	e := extent{f, f.size, uint32(len(data)), crc32.Checksum(data, castagnoli)}
	if _, err := f.WriteAt(data, f.size); err != nil {
		return extent{}, spoolError(err)
	}
	f.size, f.unread = f.size+int64(len(data)), f.unread+1
	return e, nil
}

func (s *spool) read(e extent) (*record.Batch, error) {
	batch := record.BatchOfSize(int(e.size))
	if _, err := e.file.ReadAt(batch.Bytes(), e.at); err != nil {
		return nil, spoolError(err)
	}
	if crc32.Checksum(batch.Bytes(), castagnoli) != e.sum {
		return nil, spoolError(errors.New("the disk gave other bytes back"))
	}
	if e.file.unread--; e.file.unread == 0 {
		s.drop(e.file)
	}
	return batch, nil
}

func (s *spool) drop(f *spoolFile) {
	if delete(s.files, f); f == s.last {
		s.last = nil
	}
	_ = f.Close()
}

func (s *spool) close() {
	for f := range s.files {
		s.drop(f)
	}
}

func spoolError(err error) error {
	return fmt.Errorf("keep records on disk while they wait for earlier ones: %w", err)
}
