package cut

import (
	"bytes"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/state"
)

// Room is where work that may exceed memory is done.
type Room struct {
	Dir string
	// Memory is the whole budget, in bytes.
	Memory int64
}

// Scratch is a store for the time of one piece of work. Its file has no name, so that a crash leaves nothing behind.
type Scratch struct {
	kv.Backed
	set   kv.Set
	path  string
	limit int64
}

// pageSize is about how many bytes are replayed or visited between two looks at the memory.
const pageSize = 256 << 10

// Open returns an empty one.
func (r Room) Open() (*Scratch, error) {
	s := &Scratch{path: filepath.Join(r.Dir, "scratch-"+rand.Text()), limit: r.Memory / 4}
	var err error
	if s.set, err = state.Open([]kv.Spec{{Name: "scratch", Path: s.path}}); err != nil {
		return nil, err
	}
	s.Backed = s.set.Store("scratch")
	s.set.Hurry(true)
	return s, nil
}

// Close gives its memory and its disk back.
func (s *Scratch) Close() {
	_ = s.set.Close(true) // nothing in it is needed
}

// Set is Put within the budget. It must not be called during a Scan.
func (s *Scratch) Set(segment int64, key, value []byte) error {
	if err := s.Put(segment, key, value); err != nil {
		return err
	}
	s.set.Keep()
	return s.relieve()
}

// relieve writes to disk and evicts as the budget requires.
func (s *Scratch) relieve() error {
	u := s.set.Usage()
	if u.Uncommitted+u.Unflushed+u.Cached <= s.limit {
		return nil
	}
	if u.Uncommitted+u.Unflushed > s.limit/2 {
		if err := s.Seal(nil, 0); err != nil {
			return err
		}
		s.Commit(-1, kv.Checkpoint{})
		if flush := s.set.Flush(); flush != nil {
			err := flush()
			if s.set.Flushed(err); err != nil {
				return err
			}
			_ = os.Remove(s.path) // where an open file cannot be, Close does it
		}
	}
	s.set.Trim(s.limit / 2)
	return s.set.Err()
}

// replay applies the changelog records that read visits.
func (s *Scratch) replay(read func(visit func(*record.Record) error) error) error {
	var page record.Batch
	empty := page.Mark()
	apply := func() error {
		defer page.Cut(empty)
		return errors.Join(s.Replay(&page, kv.Checkpoint{}), s.relieve())
	}
	err := read(func(r *record.Record) error {
		if page.Append(r); page.Size() < pageSize {
			return nil
		}
		return apply()
	})
	if err != nil {
		return err
	}
	return apply()
}

// Each visits the rows of a segment in order. visit may read and Set.
func (s *Scratch) Each(segment int64, visit func(key, value []byte) error) error {
	for from := []byte{}; from != nil; {
		var page [][2][]byte
		size, r := 0, kv.Range{Segment: segment, From: from}
		from = nil
		err := s.Scan(r, func(key, value []byte) bool {
			page = append(page, [2][]byte{append([]byte{}, key...), append([]byte{}, value...)})
			if size += len(key) + len(value) + 64; size >= pageSize {
				from = layout.Successor(bytes.Clone(key))
			}
			return from == nil
		})
		for i := 0; i < len(page) && err == nil; i++ {
			err = visit(page[i][0], page[i][1])
		}
		if err != nil {
			return err
		}
		if err := s.relieve(); err != nil {
			return err
		}
	}
	return nil
}
