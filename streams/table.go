package streams

import (
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/serde"
)

// Table is the latest value of each key, and the sequence of its updates.
type Table[K, V any] struct {
	flow  flow[K, change[V]]
	value serde.Serde[V] // the one that the values arrived with, or zero
	rows  rows[K, V]
}

// change is one update of a table's row.
type change[V any] struct {
	now Maybe[V]
	// was is filled in only if an operator downstream has asked through rows.needOld.
	was Maybe[V]
	// wasAt is the time of a window's result that was.
	wasAt int64
}

// rows is how to read a table's current rows. A filtered or mapped table has no store of its own,
// and works on those of its parent.
type rows[K, V any] struct {
	store *graph.Store
	// needOld is shared by all tables that are derived from one store.
	needOld *bool
	// needAll is nil unless the table is coalesced, so that a look-up may find a row that no update ever shows.
	// It says that a join may have stored such a row, and must hear of every update.
	needAll *bool
	// lookup returns, for one task, the function that finds a key's value and its time.
	lookup func(at scope) func(K) (Maybe[V], int64, error)
	// asOf is lookup at a time, by the table's history if that is versioned, and else by its past. It is nil if there is neither.
	asOf    func(at scope) func(K, int64) (row Maybe[V], expired bool, err error)
	history *history
	// windows is nil unless the rows are kept by window.
	windows *windowTable[K]
	// narrow makes a request ask for one key. bound gives the bytes by which a key is ordered.
	narrow func(q *query.Request, key K) error
	bound  func(key K) ([]byte, error)
	// text is for a key that is given as text; of a windowed one, it covers the inner key.
	text keyText
	// typed decodes a queried row, or reports that it is not in the table.
	typed func(query.Row) (Record[K, V], bool, error)
}

// plainRows describes a new store with one row for each key.
func plainRows[K, V any](t *Topology, name string, keys codec[K], values codec[V]) rows[K, V] {
	store := t.addStore(&graph.Store{Name: name, Kind: "table", Formats: formatsOf(keys, values), Meaning: meaningOf(keys, values), Answer: layout.AnswerRows})
	bound := func(key K) ([]byte, error) { return keys.encode(new([]byte), key) }
	plain := rows[K, V]{
		store: store, needOld: new(bool), bound: bound, text: keyTextOf(keys),
		lookup: func(at scope) func(K) (Maybe[V], int64, error) {
			stored := openRows(at, store, values)
			missed := missesOf(store, stored)
			var buf []byte
			return func(key K) (Maybe[V], int64, error) {
				b, err := keys.encode(&buf, key)
				if b == nil {
					return Maybe[V]{}, 0, err
				}
				r, err := stored.get(kv.Plain, b)
				if err == nil && r == nil {
					err = missed(b)
				}
				if r == nil || err != nil {
					return Maybe[V]{}, 0, err
				}
				return some(r.value), r.time, nil
			}
		},
		asOf: func(at scope) func(K, int64) (Maybe[V], bool, error) { return pastRows(at, store, keys, values) },
		narrow: func(q *query.Request, key K) (err error) {
			q.Key, err = bound(key)
			return err
		},
		typed: func(r query.Row) (out Record[K, V], ok bool, err error) {
			out.Time = timeOf(r.Time)
			if out.Key, err = keys.decode(r.Key); err == nil {
				out.Value, err = values.parse(r.Value)
			}
			return out, err == nil, err
		},
	}
	plain.list(t, name, values)
	return plain
}

// missesOf returns what a task calls with each key that a join does not find among a store's rows.
func missesOf(s *graph.Store, rows kv.Reader) func(key []byte) error {
	if s.Missed == nil {
		return func([]byte) error { return nil }
	}
	return s.Missed(rows)
}

// Updates returns the table's updates as a stream, without its deletions. Those of a windowed table stay its results:
// an aggregate further on replaces a window's earlier one, and does not add the two.
func (t Table[K, V]) Updates() Stream[K, V] {
	return Stream[K, V]{asStream(t, "Updates", func(m Maybe[V]) (V, bool) { return m.Value, m.OK }), t.value}
}

// Changes is Updates with the deletions, which have absent values.
func Changes[K, V any](t Table[K, V]) Stream[K, Maybe[V]] {
	return Stream[K, Maybe[V]]{asStream(t, "Changes", func(m Maybe[V]) (Maybe[V], bool) { return m, true }), MaybeSerde(t.value)}
}

// Filter keeps the rows for which keep is true. A row that stops passing is deleted.
func (t Table[K, V]) Filter(keep func(K, V) bool) Table[K, V] {
	t.flow.topology().need("Filter", keep == nil)
	out := derive(t, "Filter", true, func(key K, value V) (Maybe[V], error) {
		if !keep(key, value) {
			return Maybe[V]{}, nil
		}
		return some(value), nil
	})
	out.value = t.value
	return out
}

// MapTable gives each row a new value. The result is not stored: f runs again for each look-up and query.
func MapTable[K, V, V2 any](t Table[K, V], f func(K, V) (V2, error)) Table[K, V2] {
	t.flow.topology().need("MapTable", f == nil)
	return derive(t, "MapTable", false, func(key K, value V) (Maybe[V2], error) {
		mapped, err := f(key, value)
		return some(mapped), err
	})
}

// derive makes a table whose rows are a function of another's. One that filters needs old
// values, so as not to delete again and again a row that it never had.
func derive[K, V, V2 any](t Table[K, V], op string, filters bool, f func(K, V) (Maybe[V2], error)) Table[K, V2] {
	apply := func(key K, m Maybe[V]) (Maybe[V2], error) {
		if !m.OK {
			return Maybe[V2]{}, nil
		}
		return f(key, m.Value)
	}
	if filters {
		t.rows.askForOld()
	}
	updates := thenKeyed(t.flow, &graph.Node{Op: op}, func(at scope, next emit[K, change[V2]]) emit[K, change[V]] {
		drops := filters && (t.rows.needAll == nil || !*t.rows.needAll)
		return func(key K, c change[V], s stamp) (err error) {
			at.enter()
			out := change[V2]{wasAt: c.wasAt}
			if out.now, err = apply(key, c.now); err != nil {
				return err
			}
			if out.was, err = apply(key, c.was); err != nil {
				return err
			}
			if drops && !out.now.OK && !out.was.OK {
				return nil
			}
			return next(key, out, s)
		}
	})
	return Table[K, V2]{flow: updates, rows: deriveRows(t.rows, apply)}
}

func deriveRows[K, V, V2 any](in rows[K, V], apply func(K, Maybe[V]) (Maybe[V2], error)) rows[K, V2] {
	return rows[K, V2]{
		store: in.store, needOld: in.needOld, needAll: in.needAll, narrow: in.narrow, bound: in.bound, windows: in.windows,
		text: in.text, history: in.history, asOf: deriveAsOf(in, apply),
		lookup: func(at scope) func(K) (Maybe[V2], int64, error) {
			find := in.lookup(at)
			return func(key K) (Maybe[V2], int64, error) {
				found, time, err := find(key)
				if err != nil {
					return Maybe[V2]{}, 0, err
				}
				mapped, err := apply(key, found)
				return mapped, time, err
			}
		},
		typed: func(row query.Row) (Record[K, V2], bool, error) {
			r, ok, err := in.typed(row)
			if err != nil {
				return Record[K, V2]{}, false, err
			}
			mapped, err := apply(r.Key, Maybe[V]{r.Value, ok})
			return Record[K, V2]{Key: r.Key, Value: mapped.Value, Time: r.Time}, mapped.OK, err
		},
	}
}

// askForOld makes the table's updates carry the value that they replace.
func (r rows[K, V]) askForOld() {
	if r.needOld != nil {
		*r.needOld = true
	}
}

// askForAll is for an operator that stores what it looks up.
func (r rows[K, V]) askForAll() {
	if r.needAll != nil {
		*r.needAll = true
	}
}
