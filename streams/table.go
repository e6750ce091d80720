package streams

import (
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
)

// Table is the latest value of each key, and the sequence of its updates.
type Table[K, V any] struct {
	_     [0]func(K, V)
	table *table
}

// table is a Table without its types. Like a flow, it is not changed once it has been handed out.
type table struct {
	flow *flow // its operators take an emitChange
	rows rows
}

//go:noinline
func (t Table[K, V]) erased() *table {
	if t.table == nil {
		return &table{flow: zeroFlow[K, V]()}
	}
	return t.table
}

// change is one update of a table's row. A value is nil where there is no row.
type change struct {
	now ref
	// was is filled in only if an operator downstream has asked through rows.needOld.
	was ref
	// wasAt is the time of a window's result that was.
	wasAt int64
}

// rows is how to read a table's current rows. A filtered or mapped table has no store of its own,
// and works on those of its parent.
type rows struct {
	store *graph.Store
	// needOld is shared by all tables that are derived from one store.
	needOld *bool
	// needAll is nil unless the table is coalesced, so that a look-up may find a row that no update ever shows.
	// It says that a join may have stored such a row, and must hear of every update.
	needAll *bool
	// lookup returns, for one task, the function that finds a key's value and its time.
	lookup func(at scope) lookUp
	// asOf is lookup at a time, by the table's history if that is versioned, and else by its past. It is nil if there is neither.
	asOf    func(at scope) lookUpAsOf
	history *history
	// windows is nil unless the rows are kept by window.
	windows *windowTable
	// ranked says that they are those of a Top.
	ranked bool
	// narrow makes a request ask for one key. bound gives the bytes by which a key is ordered.
	narrow func(q *query.Request, key ref) error
	bound  func(key ref) ([]byte, error)
	// text is for a key that is given as text; of a windowed one, it covers the inner key.
	text keyText
	// reader returns a function for one goroutine, which decodes queried rows.
	reader func() readRow
	// keyReader is reader for the key alone.
	keyReader func() func(query.Row) (ref, error)
}

// What these functions return is valid until they are called again. A value is nil if there is no such row.
type (
	lookUp func(key ref) (value ref, time int64, err error)
	// lookUpAsOf says with expired that there is no row, but that there may have been one.
	lookUpAsOf func(key ref, time int64) (value ref, expired bool, err error)
	readRow    func(query.Row) (entry, error)
)

// entry is a row that has been read.
type entry = Record[ref, ref]

// plainRows describes a new store with one row for each key.
func plainRows(t *Topology, name string, keys, values *codec) rows {
	store := t.addStore(&graph.Store{Name: name, Kind: "table", Formats: formatsOf(keys, values), Meaning: meaningOf(keys, values), Answer: layout.AnswerRows})
	store.Emit = emitRows(keys, values)
	bound := func(key ref) ([]byte, error) { return keys.encode(new([]byte), key) }
	plain := rows{
		store: store, needOld: new(bool), bound: bound, text: keyTextOf(keys),
		lookup: func(at scope) lookUp { return lookUpIn(at.Store(store), store, keys, values) },
		asOf:   func(at scope) lookUpAsOf { return pastRows(at, store, keys, values) },
		narrow: func(q *query.Request, key ref) (err error) {
			q.Key, err = bound(key)
			return err
		},
		keyReader: func() func(query.Row) (ref, error) {
			keys := keys.slot()
			return func(r query.Row) (ref, error) { return keys.decode(r.Key) }
		},
		reader: func() readRow {
			keys, values := keys.slot(), values.slot()
			return func(r query.Row) (out entry, err error) {
				out.Time = timeOf(r.Time)
				if out.Key, err = keys.decode(r.Key); err == nil {
					out.Value, err = values.parse(r.Value)
				}
				return out, err
			}
		},
	}
	plain.list(t, name, values)
	return plain
}

// emitRows makes the Emit of a store.
func emitRows(keys, values *codec) func(graph.Runtime, []any) func(key, row []byte) error {
	return func(rt graph.Runtime, handlers []any) func(key, row []byte) error {
		keys, values, next := keys.slot(), values.slot(), fanOut[change](handlers)
		return func(stored, row []byte) error {
			key, err := keys.decode(stored)
			if err != nil {
				return err
			}
			value, time, err := values.row(row)
			if err != nil {
				return err
			}
			return next(key, change{now: value}, stamp{Time: time, PartitionTime: record.NoTime, From: rt.Sender()})
		}
	}
}

// storesOf leaves out a table that is the zero value.
func storesOf(tables ...*table) (stores []*graph.Store) {
	for _, t := range tables {
		if t.rows.store != nil {
			stores = append(stores, t.rows.store)
		}
	}
	return stores
}

func lookUpIn(rows kv.Reader, s *graph.Store, keys, values *codec) lookUp {
	missed, found := missesOf(s, rows), values.slot()
	var buf []byte
	return func(key ref) (ref, int64, error) {
		b, err := keys.encode(&buf, key)
		if b == nil {
			return nil, 0, err
		}
		stored, err := rows.Get(kv.Plain, b)
		if err == nil && stored == nil {
			err = missed(b)
		}
		if err != nil {
			return nil, 0, err
		}
		return found.row(stored)
	}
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
	in := t.erased()
	out := in.asStream("Updates", in.flow.value, withoutDeletions)
	if in.rows.ranked {
		out.ranks = in.rows.store.Name
	}
	return Stream[K, V]{flow: out}
}

// refuseStaleRanks notes a mistake if f, which is to leave the job, has the ranks of a Top but not their deletions.
func (f *flow) refuseStaleRanks() {
	if f.ranks != "" {
		f.topology().mistake("a row that leaves %q would keep its rank at the receiver, since Updates has no deletions; "+
			"call To on the table itself, or take it as a stream with Changes", f.ranks)
	}
}

func withoutDeletions(next emit) emit {
	return func(key, value ref, s stamp) error {
		if value == nil {
			return nil
		}
		return next(key, value, s)
	}
}

// Changes is Updates with the deletions, which have absent values.
func Changes[K, V any](t Table[K, V]) Stream[K, Maybe[V]] {
	return Stream[K, Maybe[V]]{flow: t.erased().changes(typeFor[Maybe[V]]())}
}

func (t *table) changes(maybe *goType) *flow {
	return t.asStream("Changes", maybe.around(t.flow.value), func(next emit) emit {
		room := maybe.new()
		inner, ok := maybe.optional(room)
		*ok = true
		return func(key, value ref, s stamp) error {
			if value == nil {
				return next(key, maybe.zero, s)
			}
			maybe.inner.copy(inner, value)
			return next(key, room, s)
		}
	})
}

// Filter keeps the rows for which keep is true. A row that stops passing is deleted. The result is not stored: keep runs again
// for each look-up and query, and must give the same answer for the same row.
func (t Table[K, V]) Filter(keep func(K, V) bool) Table[K, V] {
	in := t.erased()
	in.flow.need("Filter", keep == nil)
	return Table[K, V]{table: in.derive("Filter", true, in.flow.value, func(_, key, value ref) (ref, error) {
		if !keep(*key.(*K), *value.(*V)) {
			return nil, nil
		}
		return value, nil
	})}
}

// MapTable gives each row a new value. The result is not stored: f runs again for each look-up and query, and must give the
// same value for the same row.
func MapTable[K, V, V2 any](t Table[K, V], f func(K, V) (V2, error)) Table[K, V2] {
	in := t.erased()
	in.flow.need("MapTable", f == nil)
	return Table[K, V2]{table: in.derive("MapTable", false, unchosen[V2](), func(room, key, value ref) (_ ref, err error) {
		*room.(*V2), err = f(*key.(*K), *value.(*V))
		return room, err
	})}
}

// deriving returns a row's value in a derived table, or nil if it has none there. It may write that to room.
type deriving func(room, key, value ref) (ref, error)

// apply also takes a nil value.
func (f deriving) apply(room, key, value ref) (ref, error) {
	if value == nil {
		return nil, nil
	}
	return f(room, key, value)
}

// derive makes a table whose rows are a function of another's. One that filters needs old
// values, so as not to delete again and again a row that it never had.
func (t *table) derive(op string, filters bool, values *codec, f deriving) *table {
	if filters {
		t.rows.askForOld()
	}
	updates := then(t.flow, &graph.Node{Op: op}, func(at scope, next emitChange) emitChange {
		drops := filters && (t.rows.needAll == nil || !*t.rows.needAll)
		now, was := values.new(), values.new()
		return func(key ref, c change, s stamp) (err error) {
			at.enter()
			if c.now, err = f.apply(now, key, c.now); err != nil {
				return err
			}
			if c.was, err = f.apply(was, key, c.was); err != nil {
				return err
			}
			if drops && c.now == nil && c.was == nil {
				return nil
			}
			return next(key, c, s)
		}
	})
	updates.value = values
	return &table{updates, deriveRows(t.rows, values, f)}
}

func deriveRows(in rows, values *codec, f deriving) rows {
	out := in
	out.asOf = deriveAsOf(in, values, f)
	out.lookup = func(at scope) lookUp {
		find, room := in.lookup(at), values.new()
		return func(key ref) (ref, int64, error) {
			found, time, err := find(key)
			if err == nil {
				found, err = f.apply(room, key, found)
			}
			return found, time, err
		}
	}
	out.reader = func() readRow {
		read, room := in.reader(), values.new()
		return func(row query.Row) (entry, error) {
			r, err := read(row)
			if err != nil {
				return entry{}, err
			}
			r.Value, err = f.apply(room, r.Key, r.Value)
			return r, err
		}
	}
	return out
}

// askForOld makes the table's updates carry the value that they replace.
func (r rows) askForOld() {
	if r.needOld != nil {
		*r.needOld = true
	}
}

// askForAll is for an operator that stores what it looks up.
func (r rows) askForAll() {
	if r.needAll != nil {
		*r.needAll = true
	}
}
