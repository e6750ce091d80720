package streams

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
)

// windowKeys takes the keys of a windowed table apart, and puts them together.
type windowKeys struct {
	outer *goType // a Windowed
	inner *codec
}

// split returns the inner key's bytes, which live in *buf, or nil if it is null.
func (k windowKeys) split(buf *[]byte, windowed ref) ([]byte, layout.Window, error) {
	key, start, end := k.outer.windowed(windowed)
	inner, err := k.inner.encode(buf, key)
	return inner, layout.Window{Start: start.UnixMilli(), End: end.UnixMilli()}, err
}

// joiner returns the function that undoes split. Its result is valid until the next call.
func (k windowKeys) joiner() func(inner []byte, w layout.Window) (ref, error) {
	keys, windowed := k.inner.slot(), k.outer.windowMaker()
	return func(inner []byte, w layout.Window) (ref, error) {
		key, err := keys.decode(inner)
		if err != nil {
			return nil, err
		}
		return windowed(key, w), nil
	}
}

// windowTable is what sets a windowed table's store apart: rows are placed by their inner key, and expire.
type windowTable struct {
	of *Windows // nil unless an aggregate fills it
	windowKeys
	layout    layout.Windows // of a new store
	keepAfter int64          // how long after its end a window may be dropped
	final     bool           // look-ups see closed windows only
	updates   bool           // a window has a result before it closes
	shared    bool           // all keys have the same windows
	// users are the Timed nodes that write or look up rows. The slowest decides what has expired.
	users []*graph.Node
}

// expirer returns, for one task, the function that drops what has expired.
func (t *windowTable) expirer(rt graph.Runtime, s *graph.Store) func() {
	least, store, segments := leastTime(rt, t.users), rt.Store(s), layout.Segments(rt.Layout(s).Segments)
	return func() {
		if _, now := least(); now != record.EndOfTime { // when time ends, the last windows stay for queries
			store.DropBefore(segments.Of(now - t.keepAfter))
		}
	}
}

// windowRows describes a store with one row for each key and window.
func windowRows(top *Topology, store *graph.Store, t *windowTable, values *codec) rows {
	byWindow := rows{
		store: store, needOld: new(bool), windows: t, text: keyTextOf(t.inner),
		lookup: func(at scope) lookUp {
			return lookUpWindows(at, t, t.layout.In(at.Layout(store).Segments), at.Store(store), values.slot())
		},
		narrow: func(q *query.Request, key ref) (err error) {
			var w layout.Window
			q.Key, w, err = t.split(new([]byte), key)
			q.Since, q.Until, q.Exact = w.Start, w.End, true
			return err
		},
		bound: func(key ref) ([]byte, error) {
			inner, _, err := t.split(new([]byte), key)
			return inner, err
		},
		keyReader: func() func(query.Row) (ref, error) {
			join := t.joiner()
			return func(r query.Row) (ref, error) { return join(r.Key, layout.Window{Start: r.Start, End: r.End}) }
		},
		reader: func() readRow {
			join, values := t.joiner(), values.slot()
			return func(r query.Row) (out entry, err error) {
				out.Time = timeOf(r.Time)
				if out.Key, err = join(r.Key, layout.Window{Start: r.Start, End: r.End}); err == nil {
					out.Value, err = values.parse(r.Value)
				}
				return out, err
			}
		},
	}
	byWindow.list(top, store.Name, values)
	return byWindow
}

func lookUpWindows(at scope, t *windowTable, laidOut layout.Windows, store kv.Store, values slot) lookUp {
	closing := layout.NewClosing(store, laidOut)
	at.OnStart(closing.Open)
	var keyBuf, buf []byte
	return func(key ref) (ref, int64, error) {
		inner, w, err := t.split(&keyBuf, key)
		if inner == nil {
			return nil, 0, err
		}
		if t.final {
			if closed, err := closing.Closed(inner, w); !closed || err != nil {
				return nil, 0, err
			}
		}
		var segment int64
		segment, buf = laidOut.Locate(buf[:0], inner, w)
		stored, err := store.Get(segment, buf)
		if err != nil {
			return nil, 0, err
		}
		return values.row(stored)
	}
}

// During returns a view of a windowed table or store whose scans give only the windows that start
// from one time to another, both included, or the sessions that overlap them.
//
// The rows of a windowed table come by key and then by end. Range and Prefix look only at the Key of their arguments, and After
// at the window too. A query sees open windows, even Final ones, and may see an expired one until its segment is dropped; see
// [Windows.Retain].
func (v View[K, V]) During(from, to time.Time) View[K, V] {
	v.view.during(from, to)
	return v
}

func (v *view) during(from, to time.Time) {
	v.request.Since, v.request.Until = from.UnixMilli(), to.UnixMilli()
	if s := v.rows.store; s != nil && v.rows.windows == nil {
		v.refused = fmt.Errorf("%q does not keep its rows by window, so it cannot be queried by time", s.Name)
	}
}

// Fetch yields one key's windows that start from one time to another, both included, or its
// sessions that overlap them. They come in the order of their ends.
func Fetch[K, V any](ctx context.Context, v View[Windowed[K], V], key K, from, to time.Time) iter.Seq2[Record[Windowed[K], V], error] {
	return records[Windowed[K], V](v.view.fetch(ctx, &Windowed[K]{Key: key}, from, to))
}

func (v view) fetch(ctx context.Context, key ref, from, to time.Time) entries {
	v.during(from, to)
	return v.run(ctx, func(q *query.Request) (err error) {
		if q.Key, err = v.rows.bound(key); err == nil && q.Key == nil {
			err = errors.New("a null key cannot be queried")
		}
		return err
	})
}
