package partitions

import (
	"container/heap"
	"slices"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

const (
	// A sender's records are held in chunks of a size between these.
	leastChunk, mostChunk = 2 << 10, 32 << 10
	// maxTaken bounds the list that is committed with an offset.
	maxTaken = 8
)

// sorter puts the records of a repartition in order. Each sender wrote its own in order, so that is a merge of a lane
// for each. What it holds is not state: the task commits the offset of the earliest held record, with a list of those
// after it that have been taken, and the next owner reads the rest again.
type sorter struct {
	lanes laneHeap // those that have records
	bytes int      // in memory
	// jammed says that the next record to read goes before one that its sender wrote earlier, as after someone has
	// moved that sender's offsets. It is read once the sender's lane is empty.
	jammed *lane
}

// lane holds one sender's records.
type lane struct {
	head   head
	last   step.Position
	cursor record.Cursor // after the head
	warmed int           // how many records from the head on the stores have been told of
	// reading has the head. The records after those are in chunks, and then in writing.
	reading, writing *record.Batch
	chunks           []chunk
}

// chunk is some of a lane's records, in memory or else in the spool.
type chunk struct {
	batch   *record.Batch
	spooled extent
}

func (l *lane) empty() bool { return !l.head.ready }

// first returns the lane whose head is the earliest, or nil.
func (s *sorter) first() *lane {
	if len(s.lanes) == 0 {
		return nil
	}
	return s.lanes[0]
}

// earliestOffset returns the least offset of a held record, or the given one if that is less.
func (s *sorter) earliestOffset(offset int64) int64 {
	for _, l := range s.lanes {
		offset = min(offset, l.head.raw.Offset)
	}
	return offset
}

// hold copies a record, with its envelope, to the end of its sender's lane.
func (s *sorter) hold(t *Task, l *lane, r *record.Record, at step.Position, senders int) error {
	size := min(max(t.budget.held/(4*senders), leastChunk), mostChunk)
	if w := l.writing; w != nil && w.Size()+r.Size()+32 > size {
		c := chunk{batch: w}
		if l.writing = nil; s.bytes > t.budget.held {
			var err error
			if c.spooled, err = t.spool.write(w.Bytes()); err != nil {
				return err
			}
			s.bytes, c.batch = s.bytes-w.Size(), nil
			w.Release()
		}
		l.chunks = append(l.chunks, c)
	}
	if l.writing == nil {
		l.writing = record.NewBatch(size)
	}
	s.bytes -= l.writing.Size()
	l.writing.Append(r)
	s.bytes, l.last = s.bytes+l.writing.Size(), at
	if !l.empty() {
		return nil
	}
	err := s.readOn(t, l)
	heap.Push(&s.lanes, l)
	return err
}

// pop drops the earliest record.
func (s *sorter) pop(t *Task) error {
	l := s.lanes[0]
	err := s.readOn(t, l)
	if l.empty() {
		heap.Pop(&s.lanes)
	} else if len(s.lanes) > 1 {
		heap.Fix(&s.lanes, 0)
	}
	return err
}

// readOn gives a lane its next head, if it has one.
func (s *sorter) readOn(t *Task, l *lane) (err error) {
	h := &l.head
	if h.ready = false; l.cursor.Done() {
		if l.reading != nil {
			s.bytes -= l.reading.Size()
			l.reading.Release()
		}
		if len(l.chunks) == 0 {
			l.reading, l.writing = l.writing, nil
		} else {
			c := l.chunks[0]
			if l.chunks[0], l.chunks, l.reading = (chunk{}), l.chunks[1:], c.batch; c.batch == nil {
				if l.reading, err = t.spool.read(c.spooled); err != nil {
					return err
				}
				s.bytes += l.reading.Size()
			}
		}
		l.cursor, l.warmed = l.reading.Cursor(), 0
	}
	if l.warmed--; l.warmed <= 0 && !l.cursor.Done() {
		l.warmed = t.setup.Stores.Warm(l.cursor)
	}
	if h.at = l.cursor; !l.cursor.Next(&h.raw) {
		return nil
	}
	h.ready = true
	return h.unwrap()
}

type laneHeap []*lane

func (h *laneHeap) Len() int      { return len(*h) }
func (h *laneHeap) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }

func (h *laneHeap) Less(i, j int) bool {
	a, b := &(*h)[i].head, &(*h)[j].head
	order := a.envelope.position.Compare(b.envelope.position)
	return order < 0 || order == 0 && a.raw.Offset < b.raw.Offset
}

func (h *laneHeap) Push(x any) {
	l, _ := x.(*lane)
	*h = append(*h, l)
}

func (h *laneHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// taken says which records have been processed, of those after an input's committed offset. Whenever the earliest held
// record is taken, so has been every record that was read by then and is no later. That usually says all that the
// list said before, so it stays short however many senders there are.
type taken []step.Taken

func within(t *step.Taken, p step.Position, offset int64) bool {
	order := p.Compare(t.Position)
	return order < 0 || order == 0 && offset <= t.At
}

func (list taken) has(p step.Position, offset int64) bool {
	for i := range list {
		if offset < list[i].Below && within(&list[i], p, offset) {
			return true
		}
	}
	return false
}

func (list *taken) add(t step.Taken) {
	kept := (*list)[:0]
	for _, old := range *list {
		if old.Below > t.Below || !within(&t, old.Position, old.At) {
			kept = append(kept, old)
		}
	}
	*list = append(kept, t)
}

// from drops what says nothing about the records from an offset on.
func (list *taken) from(offset int64) {
	*list = slices.DeleteFunc(*list, func(t step.Taken) bool { return t.Below <= offset })
}

// sortMore moves the next fetch's records to their lanes, and reports whether that got the input anywhere.
func (in *input) sortMore(t *Task) (moved bool, err error) {
	s, before := in.sorter, in.next
	if in.overdue() {
		return false, nil
	}
	s.jammed = nil
	for fetches := len(in.queue); fetches > 0 && in.advance(t, &in.head); {
		h, whole := &in.head, in.head.raw
		if err := h.unwrap(); err != nil {
			return false, in.unreadable(h, err)
		}
		if l := &in.senders.get(h.envelope.sender).held; !l.empty() && h.envelope.position.Compare(l.last) < 0 {
			s.jammed, in.cursor = l, h.at
			return true, nil
		}
		from := in.senders.saw(&h.envelope, whole.Offset)
		if !in.taken.has(h.envelope.position, whole.Offset) {
			if err := s.hold(t, &from.held, &whole, h.envelope.position, in.senders.live); err != nil {
				return false, err
			}
		}
		if in.next = whole.Offset + 1; len(in.queue) < fetches {
			break
		}
	}
	in.senders.applyReports(in.next)
	return in.next > before, nil
}

// overdue reports whether the held records have to be taken before more are read, whoever may have earlier ones.
func (in *input) overdue() bool {
	s := in.sorter
	if len(in.taken) > maxTaken {
		in.taken.from(in.resumeAt())
	}
	return s.jammed != nil && !s.jammed.empty() || len(in.taken) > maxTaken && s.first() != nil
}
