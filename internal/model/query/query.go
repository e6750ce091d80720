// Package query asks stores for their committed rows, as bytes: the part of a query that
// is the same for every type, and for every task that it has to visit.
package query

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

// ErrUnavailable says that no copy of a store could answer.
var ErrUnavailable = errors.New("no copy of the store can answer now")

// Row is one entry of a store. The receiver owns its bytes.
type Row struct {
	Key, Value []byte
	Time       int64
	Start, End int64 // of its window, if it has one
}

// Compare orders rows by key, then by the end and the start of their windows.
func (r *Row) Compare(other *Row) int {
	return cmp.Or(bytes.Compare(r.Key, other.Key), cmp.Compare(r.End, other.End), cmp.Compare(r.Start, other.Start))
}

// Size is about what the row takes in memory.
func (r *Row) Size() int {
	const overhead = 128
	return len(r.Key) + len(r.Value) + overhead
}

func sizeOf(rows []Row) (size int) {
	for i := range rows {
		size += rows[i].Size()
	}
	return size
}

// position returns a copy of the row's key and window.
func (r *Row) position() *Row { return &Row{Key: bytes.Clone(r.Key), Start: r.Start, End: r.End} }

// Request asks one task's part of a store for rows, in the order of Row.Compare or its reverse.
type Request struct {
	// Key, if not nil, asks for that key alone. Otherwise From is included and To is not; a nil To has no bound.
	Key, From, To []byte
	// Since and Until bound the times of windows, both included. A versioned store answers as of Until.
	Since, Until int64
	// Exact asks for the one window that starts at Since and ends at Until.
	Exact   bool
	Reverse bool
	// After, if not nil, is the last row of the page before.
	After *Row
	Limit int
	// Bytes, unless it is 0, bounds the Size of a page's rows. The first is given whatever its size, unless Peek is set.
	Bytes int
	Peek  bool
	// Scattered says that any task may hold Key, and not only the one that owns it.
	Scattered bool
	// Segments is the width of the store's segments. The node that answers fills it in.
	Segments int64
	// Stale lets a standby answer that is at most MaxLag offsets behind.
	Stale  bool
	MaxLag int64
	// Dated asks for a page that reflects no record from its Offset on.
	Dated bool
}

// Everything returns a request with no bounds, for the caller to narrow.
func Everything() Request {
	return Request{Since: record.NoTime, Until: record.EndOfTime, Limit: PageRows}
}

// Point reports whether the request is for one row of one task. Such a request never waits behind scans.
func (q *Request) Point() bool { return q.Key != nil && q.Limit == 1 && !q.Scattered }

// Enough reports whether so many rows, of that Size in all, answer the request even if there are more.
func (q *Request) Enough(rows, size int) bool {
	return rows >= q.Limit || q.Bytes > 0 && size > q.Bytes
}

// Cut returns the first rows that are Enough, or all of them and false.
func (q *Request) Cut(rows []Row) (_ []Row, enough bool) {
	size := 0
	for i := range rows {
		if size += rows[i].Size(); q.Enough(i+1, size) {
			clear(rows[i+1:])
			return rows[:i+1], true
		}
	}
	return rows, false
}

const (
	// PageRows is the most rows that one request may ask for.
	PageRows = 1000
	// PageBytes bounds the Size of a page of several rows.
	PageBytes = 1 << 20
)

// Answerer answers a request from a store with one particular key layout. It stops once it has Enough rows.
type Answerer func(store kv.Reader, q Request) ([]Row, error)

// Page is one task's answer to a request.
type Page struct {
	Rows []Row
	// More says that rows may follow the last. A page with More has rows, or a Next.
	More bool
	// Next, if not nil, is the key and window of the row that follows, for which there was no room.
	Next *Row
	// Offsets is for a Dated page of a global table, which has one for each partition. It never leaves its node.
	Offsets map[int32]int64
	Position
}

// Position says which copy of a task's state gave a page. streams.Reading documents the fields.
type Position struct {
	Stage     string
	Partition int32
	Node      string
	Offset    int64
	Standby   bool
	Lag       int64
}

// Page answers a request with as many rows as fit in its Bytes, and in PageBytes.
func (answer Answerer) Page(store kv.Reader, q Request) (Page, error) {
	q.Bytes = min(cmp.Or(q.Bytes, PageBytes), PageBytes)
	rows, err := answer(store, q)
	if err != nil {
		return Page{}, err
	}
	n, size := len(rows), sizeOf(rows)
	page := Page{Rows: rows, More: q.Enough(n, size)}
	if size > q.Bytes && (n > 1 || q.Peek) {
		page.Rows, page.Next = rows[:n-1], rows[n-1].position()
		rows[n-1] = Row{}
	}
	return page, nil
}

// Source is where a running job's stores can be asked, from any goroutine.
type Source interface {
	// Tasks returns how many parts the store has.
	Tasks(ctx context.Context, store string) (int, error)
	Ask(ctx context.Context, store string, task int32, q Request) (Page, error)
}
