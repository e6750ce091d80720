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
	readRows() rowsOf[K, V]
}

// rowsOf is rows with the types that Query infers. They are nil for the zero value of a table or store.
type rowsOf[K, V any] *rows

func (t Table[K, V]) readRows() rowsOf[K, V] { return &t.erased().rows }

// View reads a table or store of a running job, on any node, whichever holds the rows. It sees committed data only.
//
// Unless the view is [View.Stale], only a task's owner answers, so an answer is never older than one that came before it. An
// owner that is frozen or cut off from Kafka stops answering before another node takes over. A query waits through a start or a
// hand-over for 5 seconds a page, or until its context ends, and then fails with [ErrUnavailable]. Each node answers for a
// global table from its own copy.
//
// A task's part of a processor's store may hold any keys, so Get asks the task that owns the key and then all the others. If
// several tasks hold one key, a scan yields each one's row, and After that key skips them all.
//
// A key may have any bytes, or none, but a null key is an error. A row from another node may have 64 MiB.
type View[K, V any] struct {
	_    [0]func(K, V)
	view view
}

// view is a View without its types.
type view struct {
	host    Host
	rows    rows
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
	v := View[K, V]{view: view{host: h, request: query.Everything()}}
	if rows := of.readRows(); rows != nil {
		v.view.rows = *rows
	}
	return v
}

// Reverse returns a view whose scans run from the last key to the first.
func (v View[K, V]) Reverse() View[K, V] {
	v.view.request.Reverse = !v.view.request.Reverse
	return v
}

// Stale returns a view that a standby may answer too, if it was at most maxLag changelog offsets behind at its last fetch. Such
// a view answers while an owner is down. An answer may be older than an earlier one, and may show only part of a commit.
//
// A copy on the asking node is asked first, then the owner, and the other standbys if that fails or takes 25 ms. A standby
// answers only once it has caught up after its start or a rebuild, and only while its node reaches Kafka. It has no copy of a
// store without a changelog.
func (v View[K, V]) Stale(maxLag int64) View[K, V] {
	v.view.stale(maxLag)
	return v
}

func (v *view) stale(maxLag int64) {
	if v.request.Stale, v.request.MaxLag = true, maxLag; maxLag < 0 {
		v.refused = fmt.Errorf("a query cannot allow a lag of %d: give 0 or more", maxLag)
	}
}

// Observe returns a view that calls see each time a task has answered, also with no rows,
// on the query's goroutine and before those rows are given.
func (v View[K, V]) Observe(see func(Reading)) View[K, V] {
	v.view.observeBy(see)
	return v
}

func (v *view) observeBy(see func(Reading)) {
	if v.observe = nil; see != nil {
		v.observe = func(p query.Position) { see(Reading(p)) }
	}
}

// After returns a view whose scans resume after a key, in the view's direction. The key need not be there.
func (v View[K, V]) After(key K) View[K, V] {
	v.view.after(&key)
	return v
}

func (v *view) after(key ref) {
	if v.rows.store == nil {
		return
	}
	var at query.Request
	err := v.narrow(&at, key)
	v.request.After = &query.Row{Key: at.Key, Start: at.Since, End: at.Until}
	v.refused = cmp.Or(v.refused, err)
}

// Limit returns a view whose scans end after n rows, and fetch no more than that from a task at a time.
func (v View[K, V]) Limit(n int) View[K, V] {
	v.view.limitTo(n)
	return v
}

func (v *view) limitTo(n int) {
	if v.limit, v.request.Limit = n, min(n, query.PageRows); n < 1 {
		v.refused = fmt.Errorf("a query cannot be limited to %d rows: give 1 or more", n)
	}
}

// narrow makes a request ask for one key.
func (v *view) narrow(q *query.Request, key ref) error {
	if err := v.rows.narrow(q, key); err != nil || q.Key != nil {
		return err
	}
	return errors.New("a null key cannot be queried")
}

// Get returns the value of a key, and whether it has one.
func (v View[K, V]) Get(ctx context.Context, key K) (value V, ok bool, err error) {
	found, err := v.view.get(ctx, &key)
	return maybeOf[V](found).Value, found != nil, err
}

func (v *view) get(ctx context.Context, key ref) (ref, error) {
	q := v.request
	q.After, q.Limit = nil, 1
	if err := v.check(); err != nil {
		return nil, err
	}
	if err := v.narrow(&q, key); err != nil {
		return nil, err
	}
	page, err := query.AskOwner(ctx, query.SourceOf(v.host), v.rows.store.Name, q)
	if err != nil {
		return nil, err
	}
	if v.observe != nil {
		v.observe(page.Position)
	}
	if len(page.Rows) > 0 {
		if r, err := v.rows.reader()(page.Rows[0]); r.Value != nil || err != nil {
			return r.Value, err
		}
	}
	if v.rows.store.Scattered {
		return v.getAnywhere(ctx, q)
	}
	return nil, nil
}

// getAnywhere finds a key that a processor has stored in another task than its owner.
func (v view) getAnywhere(ctx context.Context, q query.Request) (ref, error) {
	v.request = q
	for r, err := range v.run(ctx, everything) {
		return r.Value, err
	}
	return nil, nil
}

func everything(*query.Request) error { return nil }

func (v *view) check() error {
	if v.rows.store == nil {
		return errors.New("the table or store to query is the zero value")
	}
	return v.refused
}

// All yields every row, in the order of the keys' bytes. An error ends the sequence, possibly after some rows.
//
// A scan reads a page at a time from each task, so it is not one snapshot. A page has at most 1,000 rows or 1 MiB, and at least
// one row. The pages of a process's scans take 16 MiB in all, or up to twice that if a thousand scans have paused. Pages get
// smaller as more scans are open and as a table has more tasks, so scans slow down rather than take more memory. Beyond its
// pages, a scan holds the row that it is giving and two keys of every task.
//
// A process reads 4 pages from its stores at once. Its scans ask 32 tasks at a time, and one more for each scan, with 8 on each
// other node. The pages on their way to other nodes take an eighth of the memory budget, and 4 MiB at least. A scan never waits
// for another's loop, so scans may be nested, and Get waits for no scan.
func (v View[K, V]) All(ctx context.Context) iter.Seq2[Record[K, V], error] {
	return records[K, V](v.view.run(ctx, everything))
}

// Range is All for the keys from one to another, both included.
func (v View[K, V]) Range(ctx context.Context, from, to K) iter.Seq2[Record[K, V], error] {
	return records[K, V](v.view.between(ctx, &from, &to))
}

func (v view) between(ctx context.Context, from, to ref) entries {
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
	return records[K, V](v.view.prefixed(ctx, &prefix))
}

func (v view) prefixed(ctx context.Context, prefix ref) entries {
	return v.run(ctx, func(q *query.Request) (err error) {
		q.From, err = v.rows.bound(prefix)
		q.To = layout.PrefixEnd(q.From)
		return cmp.Or(v.rows.store.CheckPrefix(), err)
	})
}

func (v view) run(ctx context.Context, narrow func(*query.Request) error) entries {
	return func(yield func(entry, error) bool) {
		q, err := v.request, v.check()
		if err == nil {
			q.Scattered = v.rows.store.Scattered
			err = narrow(&q)
		}
		if err != nil {
			yield(entry{}, err)
			return
		}
		given, read := 0, v.rows.reader()
		for row, err := range query.Run(ctx, query.SourceOf(v.host), v.rows.store.Name, q, v.observe) {
			var r entry
			if err == nil {
				r, err = read(row)
			}
			if r.Value == nil && err == nil {
				continue
			}
			if given++; !yield(r, err) || err != nil || given == v.limit {
				return
			}
		}
	}
}

// entries is a scan of rows. Each is valid until the next, and an error ends the sequence.
type entries func(yield func(entry, error) bool)

//go:noinline
func records[K, V any](scan entries) iter.Seq2[Record[K, V], error] {
	return func(yield func(Record[K, V], error) bool) {
		scan(func(e entry, err error) bool { return yield(entryAs[K, V](e), err) })
	}
}

func entryAs[K, V any](e entry) Record[K, V] {
	return Record[K, V]{Key: maybeOf[K](e.Key).Value, Value: maybeOf[V](e.Value).Value, Time: e.Time}
}
