package streams

import (
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
)

// joined is the stored result of a join of tables, while the topology is built.
type joined struct {
	values *codec
	rows   rows
	open   func(at scope, next emitChange) setResult
}

// setResult stores a key's result and passes it on. A deletion of no row is passed on only if always is set.
type setResult func(key, result ref, s stamp, always bool) error

// plainResults gives n, a join, the store for its results.
func plainResults(t *Topology, n *graph.Node, keys, results *codec) joined {
	values := codecFor(t, results)
	rows := plainRows(t, n.Name, keys, values)
	n.Stores = append(n.Stores, rows.store)
	t.allowTTL(rows.store, n)
	return joined{values, rows, func(at scope, next emitChange) setResult {
		r := &resultStore{at: at, values: values.slot(), store: at.Store(rows.store), past: openPast(at, rows.store), needOld: *rows.needOld, next: next}
		r.expiry = openExpiry(at, rows.store, emitDeletion(keys, values, r.needOld, next))
		keyer := keys.keyer(at)
		return func(key, result ref, s stamp, always bool) error {
			b, err := keyer.bytes(key, s)
			if b == nil {
				return err
			}
			return r.set(kv.Plain, b, key, result, s, always)
		}
	}}
}

// resultStore keeps the rows of a join in one task.
type resultStore struct {
	at      scope
	values  slot
	store   kv.Store
	expiry  *expiry
	past    *layout.Past
	needOld bool
	next    emitChange
	buf     []byte
}

func (r *resultStore) set(segment int64, stored []byte, key, result ref, s stamp, always bool) error {
	old, err := r.store.Get(segment, stored)
	if err != nil || old == nil && result == nil && !always {
		return err
	}
	c := change{now: result}
	if r.needOld {
		if c.was, c.wasAt, err = r.values.row(old); err != nil {
			return err
		}
		if old == nil {
			c.wasAt = s.Time
		}
	}
	if err := replacing(r.past, stored, s.Time); err != nil {
		return err
	}
	s = s.WithoutExtra()   // either side may yet change it
	s.From = r.at.Sender() // a key's results are in order, whichever partitions caused them
	var value []byte
	if result != nil {
		if err := r.expiry.writing(stored, s.Time); err != nil {
			return err
		}
		if value, err = r.values.append(layout.AppendRowHead(r.buf[:0], s.Time, int64(s.From)), result); err != nil {
			return err
		}
		r.buf = value
	}
	if old != nil || value != nil {
		if err := r.store.Put(segment, stored, value); err != nil {
			return err
		}
	}
	return r.next(key, c, s)
}

// placedAs returns t with each row in the task that owns its key in the given format: t itself, or a copy of that name.
func placedAs(t *table, key *codec, name string) *table {
	if !t.flow.moved && t.flow.key.same(key) {
		return t
	}
	changes := t.asStream("Changes", t.flow.value, func(next emit) emit { return next })
	changes.key, changes.moved = key, true
	return materialize(changes, t.flow.value, "Copy", name)
}
