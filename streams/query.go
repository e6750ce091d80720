package streams

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/query"
)

// ErrUnavailable says that no copy of a store could answer a query. It never means "not found".
var ErrUnavailable = query.ErrUnavailable

// Host is a job that can be queried: an *actors.App or a *streamtest.Driver.
type Host interface {
	query.Host
}

// Queryable is a table or a store.
type Queryable[K, V any] interface {
	readRows() rows[K, V]
}

func (t Table[K, V]) readRows() rows[K, V] { return t.rows }

// View reads a table or store of a running job. It sees committed data only.
type View[K, V any] struct {
	host    Host
	rows    rows[K, V]
	request query.Request
	limit   int // of a scan's rows, or 0
	observe func(query.Position)
	refused error // why the view cannot be read
}

// Reading says which copy of a task's state a query has read, and how fresh that was.
type Reading struct {
	// Stage and Partition name the task, and Node the node that answered for it.
	Stage     string
	Partition int32
	Node      string
	// Offset says that the answer reflects at least all records before it, in the task's partition of the
	// store's changelog, or in a global table's topic. It is -1 for a global table of several partitions,
	// a store with no changelog, and in streamtest.
	Offset int64
	// Standby says that a standby answered, which was Lag offsets behind its changelogs when it last fetched.
	Standby bool
	Lag     int64
}

// Query returns a view of a table or store, through the handle that building it gave.
func Query[K, V any](h Host, of Queryable[K, V]) View[K, V] {
	return View[K, V]{host: h, rows: of.readRows(), request: query.Everything()}
}

// Reverse returns a view whose scans run from the last key to the first.
func (v View[K, V]) Reverse() View[K, V] {
	v.request.Reverse = !v.request.Reverse
	return v
}

// Stale returns a view that a standby may answer too, if it is at most maxLag changelog offsets behind.
// Such a view answers while an owner is down, and a later answer may be older than an earlier one.
func (v View[K, V]) Stale(maxLag int64) View[K, V] {
	if v.request.Stale, v.request.MaxLag = true, maxLag; maxLag < 0 {
		v.refused = fmt.Errorf("a query cannot allow a lag of %d: give 0 or more", maxLag)
	}
	return v
}

// Observe returns a view that calls see each time a task has answered, also with no rows,
// on the query's goroutine and before those rows are given.
func (v View[K, V]) Observe(see func(Reading)) View[K, V] {
	if v.observe = nil; see != nil {
		v.observe = func(p query.Position) { see(Reading(p)) }
	}
	return v
}

// After returns a view whose scans resume after a key, in the view's direction. The key need not be there.
func (v View[K, V]) After(key K) View[K, V] {
	if v.rows.store == nil {
		return v
	}
	var at query.Request
	err := v.narrow(&at, key)
	v.request.After = &query.Row{Key: at.Key, Start: at.Since, End: at.Until}
	v.refused = cmp.Or(v.refused, err)
	return v
}

// Limit returns a view whose scans end after n rows, and fetch no more than that from a task at a time.
func (v View[K, V]) Limit(n int) View[K, V] {
	if v.limit, v.request.Limit = n, min(n, query.PageRows); n < 1 {
		v.refused = fmt.Errorf("a query cannot be limited to %d rows: give 1 or more", n)
	}
	return v
}

// narrow makes a request ask for one key.
func (v *View[K, V]) narrow(q *query.Request, key K) error {
	if err := v.rows.narrow(q, key); err != nil || q.Key != nil {
		return err
	}
	return errors.New("a null key cannot be queried")
}

// Get returns the value of a key, and whether it has one.
func (v View[K, V]) Get(ctx context.Context, key K) (value V, ok bool, err error) {
	q := v.request
	q.After, q.Limit = nil, 1
	if err := v.check(); err != nil {
		return value, false, err
	}
	if err := v.narrow(&q, key); err != nil {
		return value, false, err
	}
	page, err := query.AskOwner(ctx, query.SourceOf(v.host), v.rows.store.Name, q)
	if err != nil {
		return value, false, err
	}
	if v.observe != nil {
		v.observe(page.Position)
	}
	if len(page.Rows) > 0 {
		if r, ok, err := v.rows.typed(page.Rows[0]); ok || err != nil {
			return r.Value, ok, err
		}
	}
	if v.rows.store.Scattered {
		return v.getAnywhere(ctx, q)
	}
	return value, false, nil
}

// getAnywhere finds a key that a processor has stored in another task than its owner.
func (v View[K, V]) getAnywhere(ctx context.Context, q query.Request) (value V, ok bool, err error) {
	v.request = q
	for r, err := range v.All(ctx) {
		return r.Value, err == nil, err
	}
	return value, false, nil
}

func (v *View[K, V]) check() error {
	if v.rows.store == nil {
		return errors.New("the table or store to query is the zero value")
	}
	return v.refused
}

// All yields every row, in the order of the keys' bytes. An error ends the sequence.
// A long scan reads a page at a time, so it is not one snapshot.
func (v View[K, V]) All(ctx context.Context) iter.Seq2[Record[K, V], error] {
	return v.run(ctx, func(*query.Request) error { return nil })
}

// Range is All for the keys from one to another, both included.
func (v View[K, V]) Range(ctx context.Context, from, to K) iter.Seq2[Record[K, V], error] {
	return v.run(ctx, func(q *query.Request) (err error) {
		if q.From, err = v.rows.bound(from); err != nil {
			return err
		}
		last, err := v.rows.bound(to)
		q.To = layout.Successor(last)
		return err
	})
}

// Prefix is All for the keys whose bytes start with those of prefix. It refuses keys that are stored as JSON.
func (v View[K, V]) Prefix(ctx context.Context, prefix K) iter.Seq2[Record[K, V], error] {
	return v.run(ctx, func(q *query.Request) (err error) {
		q.From, err = v.rows.bound(prefix)
		q.To = layout.PrefixEnd(q.From)
		return cmp.Or(v.rows.store.CheckPrefix(), err)
	})
}

func (v View[K, V]) run(ctx context.Context, narrow func(*query.Request) error) iter.Seq2[Record[K, V], error] {
	return func(yield func(Record[K, V], error) bool) {
		q, err := v.request, v.check()
		if err == nil {
			q.Scattered = v.rows.store.Scattered
			err = narrow(&q)
		}
		if err != nil {
			yield(Record[K, V]{}, err)
			return
		}
		given := 0
		for row, err := range query.Run(ctx, query.SourceOf(v.host), v.rows.store.Name, q, v.observe) {
			var r Record[K, V]
			var ok bool
			if err == nil {
				r, ok, err = v.rows.typed(row)
			}
			if !ok && err == nil {
				continue
			}
			if given++; !yield(r, err) || err != nil || given == v.limit {
				return
			}
		}
	}
}
