package layout

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
)

// Window is the bounds of a window or a session.
type Window struct{ Start, End int64 }

// The first byte of a key in a store of windows.
const (
	baseTag       = 'b'
	closingTag    = 'c'
	draftTag      = 'd'
	entryTag      = 'e'
	collectionTag = 'i'
	memberTag     = 'm'
	windowTag     = 'w'
)

// Windows lays out a store of windows or sessions: a Row under (key, end, start), in the segment of the end.
type Windows struct {
	Segments Segments
	// Size is that of every window, or 0 for sessions.
	Size int64
	// Spread is how much longer or shorter than Size a calendar's window may be.
	Spread int64

	drafts bool
}

// Drafts returns a second set of rows in the same store, which queries do not see.
func (l Windows) Drafts() Windows {
	l.drafts = true
	return l
}

func (l Windows) tag() byte {
	if l.drafts {
		return draftTag
	}
	return windowTag
}

func (l Windows) prefix(dst, key []byte) []byte { return AppendKey(append(dst, l.tag()), key) }

// In returns l for a store whose segments have the given width.
func (l Windows) In(segments int64) Windows {
	l.Segments = Segments(segments)
	return l
}

// LatestEnd returns the end of the latest window of any key, or record.NoTime. It reads a whole segment.
func (l Windows) LatestEnd(store kv.Reader) (latest int64, err error) {
	latest = record.NoTime
	for _, segment := range slices.Backward(store.Segments()) {
		err = store.Scan(kv.Range{Segment: segment, From: []byte{windowTag}}, func(stored, _ []byte) bool {
			w, _, _ := CutWindow(stored[max(len(stored)-2*TimeSize, 0):])
			latest = max(latest, w.End)
			return true
		})
		if latest != record.NoTime || err != nil {
			break
		}
	}
	return latest, err
}

// Locate returns the segment of a key's window, and appends its stored key to dst.
func (l Windows) Locate(dst, key []byte, w Window) (segment int64, stored []byte) {
	return l.Segments.Of(w.End), AppendWindow(l.prefix(dst, key), w)
}

// AppendWindow appends a window's end and its start.
func AppendWindow(dst []byte, w Window) []byte { return AppendTime(AppendTime(dst, w.End), w.Start) }

// CutWindow undoes AppendWindow at the start of stored. rest points into stored.
func CutWindow(stored []byte) (w Window, rest []byte, err error) {
	if w.End, rest, err = CutTime(stored); err == nil {
		w.Start, rest, err = CutTime(rest)
	}
	return w, rest, err
}

// Scan visits, in order, the windows of key that end from one time to another, both included, until
// visit returns false. The row's Value is valid during the visit only.
func (l Windows) Scan(store kv.Reader, key []byte, firstEnd, lastEnd int64, visit func(Window, Row) bool) error {
	from := l.prefix(make([]byte, 0, 2*(len(key)+3+TimeSize)), key)
	skip := len(from)
	from = AppendTime(from, firstEnd)
	to := AppendTime(append(from[len(from):], from[:skip]...), lastEnd+1)
	var bad error
	more := true
	each := func(stored, value []byte) bool {
		var w Window
		var row Row
		if w, _, bad = CutWindow(stored[skip:]); bad == nil {
			row, bad = ParseRow(value)
		}
		more = bad == nil && visit(w, row)
		return more
	}
	for _, segment := range l.Segments.Between(store.Segments(), firstEnd, lastEnd) {
		if err := store.Scan(kv.Range{Segment: segment, From: from, To: to}, each); err != nil {
			return err
		}
		if !more {
			break
		}
	}
	return bad
}

// Answer is the store's query.Answerer. Since and Until select the windows that start
// between them, or the sessions that overlap them.
func (l Windows) Answer(store kv.Reader, q query.Request) ([]query.Row, error) {
	l.Segments = cmp.Or(Segments(q.Segments), l.Segments)
	firstEnd, lastEnd := l.ends(q)
	r := l.keyRange(q, firstEnd, lastEnd)
	segments := slices.Clone(l.Segments.Between(store.Segments(), firstEnd, lastEnd))
	if q.Reverse {
		slices.Reverse(segments)
	}
	var rows []query.Row
	for _, r.Segment = range segments {
		found, err := l.answerSegment(store, r, q, firstEnd, lastEnd)
		if err != nil {
			return nil, err
		}
		rows = append(rows, found...)
		slices.SortFunc(rows, func(a, b query.Row) int {
			if q.Reverse {
				return b.Compare(&a)
			}
			return a.Compare(&b)
		})
		var enough bool
		if rows, enough = q.Cut(rows); !enough {
			continue
		}
		if q.Key != nil {
			break // one key's windows are in the order of their segments
		}
		if last := l.storedKey(&rows[len(rows)-1]); q.Reverse {
			r.From = last
		} else {
			r.To = last
		}
	}
	return rows, nil
}

func (l Windows) storedKey(r *query.Row) []byte {
	_, stored := l.Locate(nil, r.Key, Window{r.Start, r.End})
	return stored
}

// ends returns the first and last end that a window in the answer may have.
func (l Windows) ends(q query.Request) (first, last int64) {
	since, until := min(max(q.Since, record.NoTime), record.EndOfTime), min(max(q.Until, record.NoTime), record.EndOfTime)
	switch {
	case q.Exact:
		return until, until
	case l.Size == 0:
		return since, record.EndOfTime
	}
	return since + l.Size - l.Spread, until + l.Size + l.Spread
}

func (l Windows) keyRange(q query.Request, firstEnd, lastEnd int64) kv.Range {
	r := kv.Range{From: l.prefix(nil, q.From), To: []byte{l.tag() + 1}, Reverse: q.Reverse}
	if q.Key != nil {
		r.From, r.To = AppendTime(l.prefix(nil, q.Key), firstEnd), AppendTime(l.prefix(nil, q.Key), lastEnd+1)
	} else if q.To != nil {
		r.To = l.prefix(nil, q.To)
	}
	if q.After != nil && q.Reverse {
		r.To = l.storedKey(q.After)
	} else if q.After != nil {
		r.From = Successor(l.storedKey(q.After))
	}
	return r
}

// answerSegment returns the first rows of a range that q asks for.
func (l Windows) answerSegment(store kv.Reader, r kv.Range, q query.Request, firstEnd, lastEnd int64) (rows []query.Row, bad error) {
	if bytes.Compare(r.From, r.To) >= 0 {
		return nil, nil
	}
	size := 0
	err := store.Scan(r, func(stored, value []byte) bool {
		var row query.Row
		if row, bad = parseWindowRow(stored, value); bad != nil {
			return false
		}
		if l.starts(&q, row.Start) && row.End >= firstEnd && row.End <= lastEnd {
			row.Value = bytes.Clone(row.Value)
			rows, size = append(rows, row), size+row.Size()
		}
		return !q.Enough(len(rows), size)
	})
	if err != nil {
		return nil, err
	}
	return rows, bad
}

// starts reports whether q asks for a window with that start.
func (l Windows) starts(q *query.Request, start int64) bool {
	if q.Exact {
		return start == q.Since
	}
	return start <= q.Until && (start >= q.Since || l.Size == 0)
}

// parseWindowRow gives a row whose Value points into value.
func parseWindowRow(stored, value []byte) (query.Row, error) {
	key, rest, err := CutKey(nil, stored[1:])
	if err != nil {
		return query.Row{}, err
	}
	w, _, err := CutWindow(rest)
	if err != nil {
		return query.Row{}, err
	}
	row, err := ParseRow(value)
	return query.Row{Key: key, Value: row.Value, Time: row.Time, Start: w.Start, End: w.End}, err
}
