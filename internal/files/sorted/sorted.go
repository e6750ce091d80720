// Package sorted orders more items than memory holds.
package sorted

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// Items orders any number of items by the bytes of their keys, in bounded memory: it writes sorted
// runs to a temporary file, then merges them. Items with equal keys keep their order.
type Items struct {
	// Limit is how many bytes are sorted at a time.
	Limit int
	// Dir is where the file goes. Empty means the system's temporary folder.
	Dir string

	// packed has the items of the next run, each after the lengths of its key and data, and held says where.
	packed []byte
	held   []heldItem
	items  int64 // ever added
	spool  *os.File
	ends   []int64 // of the runs in the spool
}

const itemHeader = 8

// unpackItem returns parts of b, which starts with an item.
func unpackItem(b []byte) (key, data []byte) {
	keyEnd := itemHeader + binary.BigEndian.Uint32(b)
	return b[itemHeader:keyEnd], b[keyEnd:][:binary.BigEndian.Uint32(b[4:])]
}

type heldItem struct {
	prefix     uint64 // of the key, which settles most comparisons
	start, end int
}

// Add keeps a copy of the item.
func (s *Items) Add(key, data []byte) error {
	start := len(s.packed)
	b := binary.BigEndian.AppendUint32(s.packed, uint32(len(key)))
	b = binary.BigEndian.AppendUint32(b, uint32(len(data)))
	s.packed = append(append(b, key...), data...)
	var prefix [8]byte
	copy(prefix[:], key)
	s.held, s.items = append(s.held, heldItem{binary.BigEndian.Uint64(prefix[:]), start, len(s.packed)}), s.items+1
	const perItem = 24
	if len(s.packed)+perItem*len(s.held) < s.Limit {
		return nil
	}
	err := s.spill()
	if err != nil && s.Dir == "" {
		return fmt.Errorf("sort on disk (TMPDIR says where): %w", err)
	}
	return err
}

// writeRun writes the held items in order, and forgets them.
func (s *Items) writeRun(to io.Writer) error {
	slices.SortFunc(s.held, func(a, b heldItem) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		keyA, _ := unpackItem(s.packed[a.start:])
		keyB, _ := unpackItem(s.packed[b.start:])
		return cmp.Or(bytes.Compare(keyA, keyB), a.start-b.start)
	})
	w := bufio.NewWriter(to)
	for _, r := range s.held {
		_, _ = w.Write(s.packed[r.start:r.end]) // Flush returns any error
	}
	s.packed, s.held = s.packed[:0], s.held[:0]
	return w.Flush()
}

func (s *Items) spill() (err error) {
	if s.spool == nil {
		if s.spool, err = os.CreateTemp(s.Dir, "levada-sort-"); err != nil {
			return err
		}
		_ = os.Remove(s.spool.Name()) // so that a kill leaves nothing; where an open file cannot be, Close does it
	}
	if err := s.writeRun(s.spool); err != nil {
		return err
	}
	end, err := s.spool.Seek(0, io.SeekCurrent)
	s.ends = append(s.ends, end)
	return err
}

// Drain visits all items in order. An item's bytes are valid during its visit.
func (s *Items) Drain(visit func(key, data []byte) error) error {
	var sorted []io.Reader
	var start int64
	for _, end := range s.ends {
		sorted, start = append(sorted, io.NewSectionReader(s.spool, start, end-start)), end
	}
	last := bytes.NewBuffer(make([]byte, 0, len(s.packed)))
	_ = s.writeRun(last) // to memory
	s.packed, s.held = nil, nil

	var open runs
	for i, in := range append(sorted, last) {
		r := &run{index: i, in: bufio.NewReader(in)}
		if ok, err := r.next(); err != nil {
			return err
		} else if ok {
			heap.Push(&open, r)
		}
	}
	for len(open) > 0 {
		if err := visit(open[0].key, open[0].data); err != nil {
			return err
		}
		if ok, err := open[0].next(); err != nil {
			return err
		} else if ok {
			heap.Fix(&open, 0)
		} else {
			heap.Pop(&open)
		}
	}
	return nil
}

// Len counts the items that have been added.
func (s *Items) Len() int64 { return s.items }

// Runs counts the times that they have gone to disk.
func (s *Items) Runs() int { return len(s.ends) }

// Close gives the disk back.
func (s *Items) Close() {
	if s.spool != nil {
		_ = s.spool.Close()
		_ = os.Remove(s.spool.Name())
	}
}

type run struct {
	index     int
	in        *bufio.Reader
	buf       []byte
	key, data []byte // of the run's head
}

func (r *run) next() (bool, error) {
	header, err := r.in.Peek(itemHeader)
	if len(header) == 0 && errors.Is(err, io.EOF) {
		return false, nil
	} else if err == nil {
		size := itemHeader + int(binary.BigEndian.Uint32(header)) + int(binary.BigEndian.Uint32(header[4:]))
		r.buf = slices.Grow(r.buf[:0], size)[:size]
		_, err = io.ReadFull(r.in, r.buf)
	}
	if err != nil {
		return false, fmt.Errorf("read sorted rows back: %w", err)
	}
	r.key, r.data = unpackItem(r.buf)
	return true, nil
}

// runs is a heap, with the earliest head on top.
type runs []*run

func (h *runs) Len() int      { return len(*h) }
func (h *runs) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }

func (h *runs) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	return cmp.Or(bytes.Compare(a.key, b.key), cmp.Compare(a.index, b.index)) < 0
}

func (h *runs) Push(x any) {
	r, _ := x.(*run)
	*h = append(*h, r)
}

func (h *runs) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
