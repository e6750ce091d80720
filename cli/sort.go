package cli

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

// sortMemory is how many bytes of rows are sorted at a time.
const sortMemory = 16 << 20

// sorter orders any number of rows by time in bounded memory: it writes sorted runs to
// a temporary file, then merges them. Rows of equal time keep their order.
type sorter struct {
	limit int
	// packed has the rows of the next run, each after its length, and held says where.
	packed []byte
	held   []heldRow
	rows   int64 // ever added
	spool  *os.File
	ends   []int64 // of the runs in the spool
}

type heldRow struct {
	time       int64
	start, end int
}

// add keeps a copy of r.
func (s *sorter) add(r row) error {
	start := len(s.packed)
	b := append(s.packed, 0, 0, 0, 0)
	for _, n := range [...]int64{r.Time, int64(r.File), int64(r.Line)} {
		b = binary.AppendVarint(b, n)
	}
	for _, field := range [...][]byte{r.Key, r.Value} {
		if field == nil { // which Kafka tells from empty
			b = binary.AppendVarint(b, -1)
		} else {
			b = append(binary.AppendVarint(b, int64(len(field))), field...)
		}
	}
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-4))
	s.packed, s.held, s.rows = b, append(s.held, heldRow{r.Time, start, len(b)}), s.rows+1
	const perRow = 24
	if len(s.packed)+perRow*len(s.held) < s.limit {
		return nil
	}
	if err := s.spill(); err != nil {
		return fmt.Errorf("sort on disk (TMPDIR says where): %w", err)
	}
	return nil
}

// unpack gives a row that points into b.
func unpack(b []byte) (r row) {
	number := func() int64 {
		n, size := binary.Varint(b)
		b = b[size:]
		return n
	}
	field := func() (field []byte) {
		if n := number(); n >= 0 {
			field, b = b[:n], b[n:]
		}
		return field
	}
	r.Time, r.File, r.Line, r.Key, r.Value = number(), int(number()), int(number()), field(), field()
	return r
}

// writeRun writes the held rows in order, and forgets them.
func (s *sorter) writeRun(to io.Writer) error {
	slices.SortFunc(s.held, func(a, b heldRow) int { return cmp.Or(cmp.Compare(a.time, b.time), a.start-b.start) })
	w := bufio.NewWriter(to)
	for _, r := range s.held {
		_, _ = w.Write(s.packed[r.start:r.end]) // Flush returns any error
	}
	s.packed, s.held = s.packed[:0], s.held[:0]
	return w.Flush()
}

func (s *sorter) spill() (err error) {
	if s.spool == nil {
		if s.spool, err = os.CreateTemp("", "levada-sort-"); err != nil {
			return err
		}
	}
	if err := s.writeRun(s.spool); err != nil {
		return err
	}
	end, err := s.spool.Seek(0, io.SeekCurrent)
	s.ends = append(s.ends, end)
	return err
}

// drain visits all rows in order. A row's bytes are valid during its visit.
func (s *sorter) drain(visit func(row) error) error {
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
		if err := visit(open[0].head); err != nil {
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

func (s *sorter) close() {
	if s.spool != nil {
		_ = s.spool.Close()
		_ = os.Remove(s.spool.Name())
	}
}

type run struct {
	index int
	in    *bufio.Reader
	buf   []byte
	head  row
}

func (r *run) next() (bool, error) {
	r.buf = slices.Grow(r.buf[:0], 4)[:4]
	_, err := io.ReadFull(r.in, r.buf)
	if errors.Is(err, io.EOF) {
		return false, nil
	} else if err == nil {
		size := int(binary.BigEndian.Uint32(r.buf))
		r.buf = slices.Grow(r.buf[:0], size)[:size]
		_, err = io.ReadFull(r.in, r.buf)
	}
	if err != nil {
		return false, fmt.Errorf("read sorted rows back: %w", err)
	}
	r.head = unpack(r.buf)
	return true, nil
}

// runs is a heap, with the earliest head on top.
type runs []*run

func (h *runs) Len() int      { return len(*h) }
func (h *runs) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }

func (h *runs) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	return cmp.Or(cmp.Compare(a.head.Time, b.head.Time), cmp.Compare(a.index, b.index)) < 0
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
