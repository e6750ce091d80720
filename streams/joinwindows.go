package streams

import (
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
)

// beside reports whether both tables are windowed, with their rows placed by the same inner keys.
func (t *windowTable) beside(other *windowTable) bool {
	return t != nil && other != nil && t.inner.same(other.inner)
}

// windowResults gives n, a join of two windowed tables, a store for its results that is windowed too.
// It keeps a window as long as either side does, and they keep theirs until the join's time has caught up.
func windowResults(t *Topology, n *graph.Node, l, r *windowTable, results *codec, outer bool) joined {
	n.Timed = true
	l.users, r.users = append(l.users, n), append(r.users, n)
	table := &windowTable{windowKeys: l.windowKeys, layout: l.layout, keepAfter: max(l.keepAfter, r.keepAfter), users: []*graph.Node{n}}
	table.updates, table.shared = l.updates || r.updates || outer, l.shared && r.shared
	table.layout.Spread = max(l.layout.Spread, r.layout.Spread)
	if table.layout.Segments = max(l.layout.Segments, r.layout.Segments); l.layout.Size != r.layout.Size {
		table.layout.Size = 0
	}
	values := codecFor(t, results)
	store := t.addStore(&graph.Store{
		Name: n.Name, Kind: "joined windows", Layout: graph.Layout{Segments: int64(table.layout.Segments)},
		Formats: graph.Formats{Key: table.inner.format, Value: values.format}, Segmented: true, Answer: table.layout.Answer,
	})
	store.Meaning = graph.Meaning{}
	values.describe(store.Meaning, "value")
	n.Stores = append(n.Stores, store)
	rows := windowRows(t, store, table, values)
	return joined{values, rows, func(at scope, next emitChange) setResult {
		out := &resultStore{at: at, values: values.slot(), store: at.Store(store), needOld: *rows.needOld, next: next}
		expire, laidOut := table.expirer(at, store), table.layout.In(at.Layout(store).Segments)
		at.Clock(n).Advance = func() (bool, error) {
			expire()
			return true, nil
		}
		var keyBuf, buf []byte
		return func(key, result ref, s stamp, always bool) error {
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
func (t *windowTable) keepFor(top *Topology, name string, out graph.Outlet) {
	t.users = append(t.users, top.add(&graph.Node{
		Op: "KeepWindows", Name: name + ":windows", Stores: t.users[0].Stores,
		Timed: true, Follows: []graph.Outlet{out, {Node: t.users[0]}},
		Wire: func(graph.Runtime, func(int) []any) []any { return nil },
	}))
}

// inWindow is a value on its way to the task of its key's inner key.
type inWindow struct {
	window layout.Window
	value  ref
	values slot // where a decoded one has its value
}

// placedByInnerKey repartitions a stream with windowed keys to the tasks in which a windowed table has their rows.
func placedByInnerKey(s *flow, keys windowKeys, name string, needsKeys bool) *flow {
	t := s.topology()
	apart := then(s, &graph.Node{Op: "InnerKey", Retractions: graph.Passes}, func(at scope, next emit) emit {
		var buf, inner []byte
		var out inWindow
		return func(key, value ref, st stamp) (err error) {
			at.enter()
			if inner, out.window, err = keys.split(&buf, key); err != nil {
				return err
			}
			if inner == nil || st.NullKey() {
				if at.Count(graph.NullKey); needsKeys {
					parkKeyless(&at, nil, st)
				}
				return nil
			}
			out.value = value
			return next(&inner, &out, st)
		}
	})
	apart.key = encodedAs(keys.inner.format)
	placed := shuffle(apart, inWindowCodec(codecFor(t, s.value)), &graph.Shuffle{Name: name})
	whole := then(placed, &graph.Node{Op: "WindowedKey", Retractions: graph.Passes}, func(at scope, next emit) emit {
		join := keys.joiner()
		return func(inner, value ref, st stamp) error {
			at.enter()
			v := value.(*inWindow)
			key, err := join(*inner.(*[]byte), v.window)
			if err != nil {
				return err
			}
			return next(key, v.value, st)
		}
	})
	whole.key, whole.moved = &codec{goType: keys.outer}, true
	return whole
}

func inWindowCodec(values *codec) *codec {
	encode := func(dst []byte, value ref) ([]byte, error) {
		v := value.(*inWindow)
		return values.append(layout.AppendWindow(dst, v.window), v.value)
	}
	decode := func(into ref, data []byte) (err error) {
		v := into.(*inWindow)
		if v.values.room == nil {
			v.values = values.slot()
		}
		if v.window, data, err = layout.CutWindow(data); err == nil {
			v.value, err = v.values.parse(data)
		}
		return err
	}
	return &codec{goType: typeFor[inWindow](), format: "window, " + values.format, enc: encode, dec: decode}
}
