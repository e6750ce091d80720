package streams

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/serde"
)

// windowKeys takes a Windowed apart, for code that knows it only as some W.
type windowKeys[W any] struct {
	// format and text are those of the inner key.
	format string
	// inner is its serde, and sameInner that serde's Same.
	inner     any
	sameInner func(other any) bool
	text      keyText
	// split returns the inner key's bytes, which live in *buf, or nil if it is null.
	split func(buf *[]byte, key W) ([]byte, layout.Window, error)
	join  func(inner []byte, w layout.Window) (W, error)
}

func windowKeysOf[K any](keys codec[K]) windowKeys[Windowed[K]] {
	return windowKeys[Windowed[K]]{
		format: keys.serde.Format(), text: keyTextOf(keys), inner: keys.serde,
		sameInner: func(other any) bool {
			s, _ := other.(serde.Serde[K])
			return keys.serde.Same(s)
		},
		split: func(buf *[]byte, key Windowed[K]) ([]byte, layout.Window, error) {
			inner, err := keys.encode(buf, key.Key)
			return inner, layout.Window{Start: key.Start.UnixMilli(), End: key.End.UnixMilli()}, err
		},
		join: func(inner []byte, w layout.Window) (Windowed[K], error) {
			key, err := keys.decode(inner)
			return windowed(key, w), err
		},
	}
}

// windowTable is what sets a windowed table's store apart: rows are placed by their inner key, and expire.
type windowTable[W any] struct {
	windowKeys[W]
	layout    layout.Windows // of a new store
	keepAfter int64          // how long after its end a window may be dropped
	final     bool           // look-ups see closed windows only
	updates   bool           // a window has a result before it closes
	// users are the Timed nodes that write or look up rows. The slowest decides what has expired.
	users []*graph.Node
}

// expirer returns, for one task, the function that drops what has expired.
func (t *windowTable[W]) expirer(rt graph.Runtime, s *graph.Store) func() {
	least, store, segments := leastTime(rt, t.users), rt.Store(s), layout.Segments(rt.Layout(s).Segments)
	return func() {
		if _, now := least(); now != record.EndOfTime { // when time ends, the last windows stay for queries
			store.DropBefore(segments.Of(now - t.keepAfter))
		}
	}
}

// windowRows describes a store with one row for each key and window.
func windowRows[W, V any](top *Topology, store *graph.Store, t *windowTable[W], values codec[V]) rows[W, V] {
	byWindow := rows[W, V]{
		store: store, needOld: new(bool), windows: t, text: t.text,
		lookup: func(at scope) func(W) (Maybe[V], int64, error) {
			return lookUpWindows(t, t.layout.In(at.Layout(store).Segments), openRows(at, store, values))
		},
		narrow: func(q *query.Request, key W) (err error) {
			var w layout.Window
			q.Key, w, err = t.split(new([]byte), key)
			q.Since, q.Until, q.Exact = w.Start, w.End, true
			return err
		},
		bound: func(key W) ([]byte, error) {
			inner, _, err := t.split(new([]byte), key)
			return inner, err
		},
		typed: func(r query.Row) (out Record[W, V], ok bool, err error) {
			out.Time = timeOf(r.Time)
			if out.Key, err = t.join(r.Key, layout.Window{Start: r.Start, End: r.End}); err == nil {
				out.Value, err = values.parse(r.Value)
			}
			return out, err == nil, err
		},
	}
	byWindow.list(top, store.Name, values)
	return byWindow
}

func lookUpWindows[W, V any](t *windowTable[W], laidOut layout.Windows, stored *rowStore[V]) func(W) (Maybe[V], int64, error) {
	closing := layout.NewClosing(stored.Store, laidOut)
	var keyBuf, buf []byte
	return func(key W) (none Maybe[V], _ int64, _ error) {
		inner, w, err := t.split(&keyBuf, key)
		if inner == nil {
			return none, 0, err
		}
		if t.final {
			if closed, err := closing.Closed(inner, w); !closed || err != nil {
				return none, 0, err
			}
		}
		var segment int64
		segment, buf = laidOut.Locate(buf[:0], inner, w)
		r, err := stored.get(segment, buf)
		if r == nil || err != nil {
			return none, 0, err
		}
		return some(r.value), r.time, nil
	}
}

// During returns a view of a windowed table or store whose scans give only the windows that start
// from one time to another, both included, or the sessions that overlap them.
func (v View[K, V]) During(from, to time.Time) View[K, V] {
	v.request.Since, v.request.Until = from.UnixMilli(), to.UnixMilli()
	if s := v.rows.store; s != nil && v.rows.windows == nil {
		v.refused = fmt.Errorf("%q does not keep its rows by window, so it cannot be queried by time", s.Name)
	}
	return v
}

// Fetch yields one key's windows that start from one time to another, both included, or its
// sessions that overlap them. They come in the order of their ends.
func Fetch[K, V any](ctx context.Context, v View[Windowed[K], V], key K, from, to time.Time) iter.Seq2[Record[Windowed[K], V], error] {
	return v.During(from, to).run(ctx, func(q *query.Request) (err error) {
		if q.Key, err = v.rows.bound(Windowed[K]{Key: key}); err == nil && q.Key == nil {
			err = errors.New("a null key cannot be queried")
		}
		return err
	})
}
