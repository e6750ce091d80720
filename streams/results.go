package streams

import (
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/serde"
)

// joined is the stored result of a join of tables, while the topology is built.
type joined[K, O any] struct {
	value serde.Serde[O]
	rows  rows[K, O]
	open  func(at scope, next emit[K, change[O]]) setResult[K, O]
}

// setResult stores a key's result and passes it on. A deletion of no row is passed on only if always is set.
type setResult[K, O any] func(key K, result Maybe[O], s stamp, always bool) error

// plainResults gives n, a join, the store for its results.
func plainResults[K, O any](t *Topology, n *graph.Node, keys codec[K]) joined[K, O] {
	values := codecFor(t, serde.Serde[O]{})
	rows := plainRows(t, n.Name, keys, values)
	n.Stores = append(n.Stores, rows.store)
	t.allowTTL(rows.store, n)
	return joined[K, O]{values.serde, rows, func(at scope, next emit[K, change[O]]) setResult[K, O] {
		r := &results[K, O]{at: at, values: values, store: at.Store(rows.store), past: openPast(at, rows.store), needOld: *rows.needOld, next: next}
		r.expiry = openExpiry(at, rows.store, emitDeletion(keys, values, r.needOld, next))
		keyer := keyer[K]{at: at, codec: keys}
		return func(key K, result Maybe[O], s stamp, always bool) error {
			b, err := keyer.bytes(key, s)
			if b == nil {
				return err
			}
			return r.set(kv.Plain, b, key, result, s, always)
		}
	}}
}

// results keeps the rows of a join in one task.
type results[K, O any] struct {
	at      scope
	values  codec[O]
	store   kv.Store
	expiry  *expiry
	past    *layout.Past
	needOld bool
	next    emit[K, change[O]]
	buf     []byte
}

func (r *results[K, O]) set(segment int64, stored []byte, key K, result Maybe[O], s stamp, always bool) error {
	old, err := r.store.Get(segment, stored)
	if err != nil || old == nil && !result.OK && !always {
		return err
	}
	c := change[O]{now: result}
	if r.needOld {
		was, err := parseRow(&r.values, old)
		if err != nil {
			return err
		}
		c.was, c.wasAt = was.maybe(), was.timeOr(s.Time)
	}
	if err := replacing(r.past, stored, s.Time); err != nil {
		return err
	}
	s.Extra = nil             // either side may yet change it
	s.From = r.at.Partition() // a key's results are in order, whichever partitions caused them
	var value []byte
	if result.OK {
		if err := r.expiry.writing(stored, s.Time); err != nil {
			return err
		}
		if value, err = r.values.append(layout.AppendRowHead(r.buf[:0], s.Time, int64(s.From)), result.Value); err != nil {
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
func placedAs[K, V any](t Table[K, V], key serde.Serde[K], name string) Table[K, V] {
	if !t.flow.moved && t.flow.key.Same(key) {
		return t
	}
	changes := Changes(t).flow
	changes.key, changes.moved = key, true
	return materialize(changes, t.value, "Copy", name)
}
