package streams

import (
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/serde"
)

// beside reports whether both tables are windowed, with their rows placed by the same inner keys.
func (t *windowTable[W]) beside(other *windowTable[W]) bool {
	return t != nil && other != nil && t.sameInner(other.inner)
}

// windowResults gives n, a join of two windowed tables, a store for its results that is windowed too.
// It keeps a window as long as either side does, and they keep theirs until the join's time has caught up.
func windowResults[W, O any](t *Topology, n *graph.Node, l, r *windowTable[W], outer bool) joined[W, O] {
	n.Timed = true
	l.users, r.users = append(l.users, n), append(r.users, n)
	table := &windowTable[W]{windowKeys: l.windowKeys, layout: l.layout, keepAfter: max(l.keepAfter, r.keepAfter), users: []*graph.Node{n}}
	table.updates = l.updates || r.updates || outer
	if table.layout.Segments = max(l.layout.Segments, r.layout.Segments); l.layout.Size != r.layout.Size {
		table.layout.Size = 0
	}
	values := codecFor(t, serde.Serde[O]{})
	store := t.addStore(&graph.Store{
		Name: n.Name, Kind: "joined windows", Layout: graph.Layout{Segments: int64(table.layout.Segments)},
		Formats: graph.Formats{Key: table.format, Value: values.serde.Format()}, Segmented: true, Answer: table.layout.Answer,
	})
	store.Meaning = graph.Meaning{}
	values.describe(store.Meaning, "value")
	n.Stores = append(n.Stores, store)
	rows := windowRows(t, store, table, values)
	return joined[W, O]{values.serde, rows, func(at scope, next emit[W, change[O]]) setResult[W, O] {
		out := &results[W, O]{at: at, values: values, store: at.Store(store), needOld: *rows.needOld, next: next}
		expire, laidOut := table.expirer(at, store), table.layout.In(at.Layout(store).Segments)
		at.Clock(n).Advance = func() (bool, error) {
			expire()
			return true, nil
		}
		var keyBuf, buf []byte
		return func(key W, result Maybe[O], s stamp, always bool) error {
			at.enter()
			inner, w, err := table.split(&keyBuf, key)
			if inner == nil {
				return err
			}
			var segment int64
			segment, buf = laidOut.Locate(buf[:0], inner, w)
			return out.set(segment, buf, key, result, s, always)
		}
	}}
}

// keepFor holds expiry back until time has passed an outlet, or that is idle.
func (t *windowTable[W]) keepFor(top *Topology, name string, out graph.Outlet) {
	t.users = append(t.users, top.add(&graph.Node{
		Op: "KeepWindows", Name: name + ":windows", Stores: t.users[0].Stores,
		Timed: true, Follows: []graph.Outlet{out, {Node: t.users[0]}},
		Wire: func(graph.Runtime, func(int) []any) []any { return nil },
	}))
}

// inWindow is a value on its way to the task of its key's inner key.
type inWindow[V any] struct {
	window layout.Window
	value  V
}

// placedByInnerKey repartitions a stream with windowed keys to the tasks in which a windowed table has their rows.
func placedByInnerKey[W, V any](s Stream[W, V], keys windowKeys[W], name string) flow[W, V] {
	t := s.flow.topology()
	apart := then(s.flow, &graph.Node{Op: "InnerKey", Retractions: graph.Passes}, func(at scope, next emit[[]byte, inWindow[V]]) emit[W, V] {
		var buf []byte
		return func(key W, value V, st stamp) error {
			at.enter()
			inner, w, err := keys.split(&buf, key)
			if err != nil {
				return err
			}
			if inner == nil || st.NullKey {
				at.Count(graph.NullKey)
				return nil
			}
			return next(inner, inWindow[V]{w, value}, st)
		}
	})
	apart.key = encodedAs(keys.format)
	placed := shuffle(apart, codecFor(t, inWindowSerde(codecFor(t, s.value))), &graph.Shuffle{Name: name})
	whole := then(placed, &graph.Node{Op: "WindowedKey", Retractions: graph.Passes}, func(at scope, next emit[W, V]) emit[[]byte, inWindow[V]] {
		return func(inner []byte, v inWindow[V], st stamp) error {
			at.enter()
			key, err := keys.join(inner, v.window)
			if err != nil {
				return err
			}
			return next(key, v.value, st)
		}
	})
	whole.moved = true
	return whole
}

func inWindowSerde[V any](values codec[V]) serde.Serde[inWindow[V]] {
	return serde.New("window, "+values.serde.Format(),
		func(dst []byte, v inWindow[V]) ([]byte, error) {
			return values.append(layout.AppendWindow(dst, v.window), v.value)
		},
		func(data []byte) (v inWindow[V], err error) {
			if v.window, data, err = layout.CutWindow(data); err == nil {
				v.value, err = values.parse(data)
			}
			return v, err
		})
}
