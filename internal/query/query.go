// Package query asks stores for their committed rows, as bytes: the part of a query that
// is the same for every type, and for every task that it has to visit.
package query

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/levada-streams/levada/internal/kv"
	"github.com/levada-streams/levada/internal/record"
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
	// Scattered says that any task may hold Key, and not only the one that owns it.
	Scattered bool
	// Segments is the width of the store's segments. The node that answers fills it in.
	Segments int64
	// Stale lets a standby answer that is at most MaxLag offsets behind.
	Stale  bool
	MaxLag int64
}

// Everything returns a request with no bounds, for the caller to narrow.
func Everything() Request {
	return Request{Since: record.NoTime, Until: record.EndOfTime, Limit: PageRows}
}

const (
	// PageRows is the most rows that one request may ask for.
	PageRows = 1000
	// PageBytes bounds the keys and values of a page of several rows.
	PageBytes = 1 << 20
)

// Answerer answers a request from a store with one particular key layout. It returns Limit rows unless there are no more.
type Answerer func(store kv.Reader, q Request) ([]Row, error)

// Page is one task's answer to a request.
type Page struct {
	Rows []Row
	// More says that rows may follow the last. A page with More is never empty.
	More bool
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

// Page answers a request with as many rows as fit in PageBytes, and at least one if there is any.
// It reads a few first, and then as many as their size leaves room for.
func (answer Answerer) Page(store kv.Reader, q Request) (Page, error) {
	const few = 16
	var page []Row
	limit, size := q.Limit, 0
	for q.Limit = min(limit, few); ; {
		rows, err := answer(store, q)
		if err != nil {
			return Page{}, err
		}
		checked := len(page)
		if page == nil {
			page = rows
		} else {
			page = append(page, rows...)
		}
		for i := checked; i < len(page); i++ {
			if size += len(page[i].Key) + len(page[i].Value); size > PageBytes && i > 0 {
				return Page{Rows: slices.Clone(page[:i]), More: true}, nil
			}
		}
		if len(rows) < q.Limit || len(page) >= limit || size > PageBytes {
			return Page{Rows: page, More: len(rows) >= q.Limit}, nil
		}
		q.After = &page[len(page)-1]
		q.Limit = min(limit-len(page), (PageBytes-size)/(size/len(page)+1)+1)
	}
}

// Source is where a running job's stores can be asked, from any goroutine.
type Source interface {
	// Tasks returns how many parts the store has.
	Tasks(ctx context.Context, store string) (int, error)
	Ask(ctx context.Context, store string, task int32, q Request) (Page, error)
}
