package delta

import (
	"errors"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// A WindowEnd returns the end of the window that a row is a result of, in milliseconds. Rows with one key must have one end.
//
// An operator that is given one keeps its state by windows, and drops that of a window once nothing above can change the window's
// rows. What it has emitted for them stands. Its repartitions carry time for that, and each key has the end after it.
type WindowEnd func(Row) (int64, error)

// after returns the route with the window's end after each key. w may be nil.
func (w WindowEnd) after(to route) route {
	if w == nil {
		return to
	}
	return func(r Row) (string, Row, error) {
		key, sent, err := to(r)
		if err != nil {
			return key, sent, err
		}
		end, err := w(r)
		return string(layout.AppendTime([]byte(key), end)), sent, err
	}
}

// Each span of time has segmentsPerSpan segments, which stand for those that the operator would have if it never expired.
const segmentsPerSpan = 8

var spans = layout.SegmentsFor(0)

// windowStore is the part of a store that has one span of windows.
type windowStore struct {
	kv.Store
	first int64
}

func firstSegmentAt(time int64) int64 { return spans.Of(time) * segmentsPerSpan }

func (s *windowStore) Get(segment int64, key []byte) ([]byte, error) {
	return s.Store.Get(s.first+segment, key)
}

func (s *windowStore) Put(segment int64, key, value []byte) error {
	return s.Store.Put(s.first+segment, key, value)
}

func (s *windowStore) Cell(segment int64, key []byte) (kv.Cell, error) {
	return s.Store.Cell(s.first+segment, key)
}

func (s *windowStore) Scan(r kv.Range, visit func(key, value []byte) bool) error {
	r.Segment += s.first
	return s.Store.Scan(r, visit)
}

// enter points the task's store at the window of a key, if it has windows.
func (t *task) enter(key []byte) error {
	if t.windows == nil {
		return nil
	}
	end, _, err := layout.CutTime(key[max(len(key)-layout.TimeSize, 0):])
	t.windows.first = firstSegmentAt(end)
	return err
}

var errExpired = errors.New("a row has changed after its window was dropped")

// enterKept is enter for a change, which no window should send once it has passed its safe time on.
func (t *task) enterKept(key []byte) error {
	if err := t.enter(key); err != nil || t.windows == nil || t.windows.first >= t.firstKept() {
		return err
	}
	return errExpired
}

func (t *task) firstKept() int64 {
	if t.clock.Safe == record.EndOfTime {
		return 0
	}
	return firstSegmentAt(t.clock.Safe)
}

// expire must wait until no chore is left.
func (t *task) expire() {
	if t.windows != nil {
		t.windows.DropBefore(t.firstKept())
	}
}
