package layout

import (
	"bytes"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

// closingPage is how many entries a Closing reads at once.
const closingPage = 128

// closedKey holds the last entry that was closed.
var closedKey = []byte("closed")

// Closing lists a store's windows by (end, start, key), so that each can be closed once, in order. Entries
// leave with their segments, and a key of metadata marks how far closing has got. No window may be added behind it.
type Closing struct {
	store    kv.Store
	segments Segments
	next     int64 // a hint: no open window ends earlier
	buf      []byte
	// page is what due last returned, and entries has its bytes.
	page    [][]byte
	entries []byte

	inherited inherited // once Open has read it
}

// NewClosing returns the list in a store that l lays out. It reads nothing yet.
func NewClosing(store kv.Store, l Windows) *Closing {
	return &Closing{store: store, segments: l.Segments, next: record.NoTime}
}

// entry is valid until the next call.
func (c *Closing) entry(key []byte, w Window) []byte {
	c.buf = append(AppendWindow(append(c.buf[:0], closingTag), w), key...)
	return c.buf
}

// Add lists an open window.
func (c *Closing) Add(key []byte, w Window) error {
	c.next = min(c.next, w.End)
	return c.store.Put(c.segments.Of(w.End), c.entry(key, w), []byte{})
}

// Remove takes an open window off the list.
func (c *Closing) Remove(key []byte, w Window) error {
	return c.store.Put(c.segments.Of(w.End), c.entry(key, w), nil)
}

// Open reads how far the tasks from before a rescale had got. Closed and ClosedBefore need it.
func (c *Closing) Open() (err error) {
	c.inherited, err = readInherited(c.store, closedKey)
	return err
}

// Closed reports whether Close has got as far as a window, in this task or before a rescale.
func (c *Closing) Closed(key []byte, w Window) (bool, error) {
	last, err := c.store.Get(kv.Metadata, closedKey)
	return bytes.Compare(c.entry(key, w), last) <= 0 || c.ClosedBefore(key, w), err
}

// ClosedBefore reports whether a window had its turn in a task that had its key before a rescale.
func (c *Closing) ClosedBefore(key []byte, w Window) bool {
	return c.inherited != nil && bytes.Compare(c.entry(key, w), c.inherited.of(key)) <= 0
}

// EndBefore returns the end of the last window for which ClosedBefore can be true, or record.NoTime.
func (c *Closing) EndBefore(key []byte) int64 {
	if c.inherited == nil {
		return record.NoTime
	}
	if last := c.inherited.of(key); len(last) > 0 {
		if w, _, err := CutWindow(last[1:]); err == nil {
			return w.End
		}
	}
	return record.NoTime
}

// LastEnd returns the end of the last window that is closed, or record.NoTime.
func (c *Closing) LastEnd() (int64, error) {
	last, err := c.store.Get(kv.Metadata, closedKey)
	if len(last) == 0 {
		return record.NoTime, err
	}
	w, _, err := CutWindow(last[1:])
	return w.End, err
}

// Pass marks as closed every window that ends at a time or before. None of those may be open.
func (c *Closing) Pass(end int64) error {
	all := c.entry(nil, Window{Start: record.EndOfTime, End: end})
	if last, err := c.store.Get(kv.Metadata, closedKey); err != nil || bytes.Compare(all, last) <= 0 {
		return err
	}
	return c.store.Put(kv.Metadata, closedKey, all)
}

// Close marks as closed, and then visits, each open window that ends at lastEnd or before. Once full reports true it
// returns false, having visited at least one, and the next call goes on. Call it outside any unit of work.
func (c *Closing) Close(lastEnd int64, full func() bool, visit func(key []byte, w Window) error) (done bool, err error) {
	for visited := false; c.next <= lastEnd; {
		page, next, err := c.due(lastEnd)
		if err != nil {
			return false, err
		}
		for _, entry := range page {
			if visited && full() {
				return false, nil
			}
			w, key, _ := CutWindow(entry[1:]) // due has checked it
			if err := c.store.Put(kv.Metadata, closedKey, entry); err != nil {
				return false, err
			}
			if err := visit(key, w); err != nil {
				return false, err
			}
			visited = true
		}
		c.next = next
	}
	return true, nil
}

// due returns a page of the open entries up to lastEnd, and the end of the entry that follows them.
func (c *Closing) due(lastEnd int64) (_ [][]byte, next int64, bad error) {
	last, err := c.store.Get(kv.Metadata, closedKey)
	if err != nil {
		return nil, 0, err
	}
	r := kv.Range{From: AppendTime([]byte{closingTag}, c.next), To: []byte{closingTag + 1}}
	if bytes.Compare(last, r.From) >= 0 {
		r.From = Successor(last)
	}
	const never = 2 * record.EndOfTime
	next, c.page, c.entries = never, c.page[:0], c.entries[:0]
	for _, r.Segment = range c.segments.Between(c.store.Segments(), c.next, record.EndOfTime) {
		err := c.store.Scan(r, func(entry, _ []byte) bool {
			var w Window
			if w, _, bad = CutWindow(entry[1:]); bad != nil || w.End > lastEnd || len(c.page) == closingPage {
				next = w.End
				return false
			}
			c.entries = append(c.entries, entry...)
			c.page = append(c.page, c.entries[len(c.entries)-len(entry):])
			return true
		})
		if err != nil {
			return nil, 0, err
		}
		if next != never {
			break
		}
	}
	return c.page, next, bad
}
