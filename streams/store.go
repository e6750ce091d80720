package streams

import (
	"bytes"
	"cmp"
	"errors"
	"iter"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/serde"
)

// Store is a processor's own ordered map. Each task has a part of its own, which may hold any keys.
// Values are copied in and out, so a change to one counts only once it is Put.
type Store[K, V any] struct {
	spec    *storeSpec[K, V]
	reverse bool
}

type storeSpec[K, V any] struct {
	*shared
	keys   codec[K]
	values codec[V]
	rows   rows[K, V]
	keep   int64 // the history of a VersionedStore
}

// NewStore declares a store, to be given to one processor or several. Its serdes go by type; see Register.
func NewStore[K, V any](t *Topology, name string) Store[K, V] {
	keys, values := codecFor(t, serde.Serde[K]{}), codecFor(t, serde.Serde[V]{})
	rows := plainRows(t, name, keys, values)
	rows.store.Kind = "key-value" // unlike a table's, its keys need not be in the tasks that own them
	return Store[K, V]{spec: &storeSpec[K, V]{share(t, rows.store), keys, values, rows, 0}}
}

// storePart is one task's part of a Store.
type storePart struct {
	kv.Store
	expiry      *expiry
	keyBuf, buf []byte
}

func (s Store[K, V]) attachTo(p *processor) {
	spec := s.spec
	if spec == nil {
		p.refuseZero()
		return
	}
	spec.attach(p, func(env *Env) {
		part := common(env, spec.shared, func() *storePart {
			return &storePart{Store: env.at.Store(spec.store), expiry: spec.openExpiry(env).lingering()}
		})
		env.parts[spec] = part
		spec.expireIn(env, part.expiry)
	})
	spec.allowTTL(p)
}

func (s Store[K, V]) readRows() rows[K, V] {
	if s.spec == nil {
		return rows[K, V]{}
	}
	return s.spec.rows
}

func (s Store[K, V]) find(env *Env, key K) (*storePart, []byte, error) {
	part, err := partOf[*storePart](env, s.spec)
	if err != nil {
		return nil, nil, err
	}
	b, err := storedKey(s.spec.keys, &part.keyBuf, key)
	return part, b, err
}

// live parses a stored row, and reports whether its TTL, if it has one, is still running for the current record.
func (s Store[K, V]) live(env *Env, stored []byte) (layout.Row, bool, error) {
	row, err := layout.ParseRow(stored)
	return row, err == nil && s.spec.lasts(env, row), err
}

// Get returns the value of a key, and whether it has one.
func (s Store[K, V]) Get(env *Env, key K) (value V, ok bool, err error) {
	part, b, err := s.find(env, key)
	if err != nil {
		return value, false, err
	}
	stored, err := part.Get(kv.Plain, b)
	if stored == nil && err == nil && part.expiry != nil && env.doing == onRecord { // the record may be from before it expired
		stored, err = part.Get(lapsedSegment, b)
	}
	if stored == nil {
		return value, false, err
	}
	row, ok, err := s.live(env, stored)
	if ok {
		value, err = s.spec.values.parse(row.Value)
	}
	return value, ok && err == nil, err
}

// Put sets the value of a key. The row has the event time of the record or timer being handled.
func (s Store[K, V]) Put(env *Env, key K, value V) error {
	part, b, err := s.find(env, key)
	if err != nil {
		return err
	}
	at := env.rowTime()
	if part.buf, err = rowOver(env, s.spec.store, s.spec.values, part.buf, value, kv.Plain, b); err != nil {
		return err
	}
	if err := cmp.Or(part.expiry.bury(b), part.expiry.writing(b, at)); err != nil {
		return err
	}
	return part.Put(kv.Plain, b, part.buf)
}

// rowOver encodes, in buf, the row that a processor is about to put under a key.
func rowOver[V any](env *Env, s *graph.Store, values codec[V], buf []byte, value V, segment int64, key []byte) ([]byte, error) {
	buf = layout.AppendRowHead(buf[:0], env.rowTime(), 0)
	return valueOver(env, s, values, buf, value, segment, key)
}

// valueOver appends a value, with those fields of the row under a key that only another version of the job knows.
func valueOver[V any](env *Env, s *graph.Store, values codec[V], dst []byte, value V, segment int64, key []byte) ([]byte, error) {
	start, dropped := len(dst), env.at.Dropped(s)
	dst, err := values.append(dst, value)
	if err != nil || dropped == nil {
		return dst, err
	}
	stored, err := env.at.Store(s).Get(segment, key)
	if stored == nil {
		return dst, err
	}
	old, err := layout.ParseRow(stored)
	return keepDropped(dst, start, old.Value, dropped), err
}

// Delete removes a key, if it is there.
func (s Store[K, V]) Delete(env *Env, key K) error {
	part, b, err := s.find(env, key)
	if err != nil {
		return err
	}
	return cmp.Or(part.expiry.bury(b), part.Put(kv.Plain, b, nil))
}

// Reverse returns the same store, with scans that run from the last key to the first.
func (s Store[K, V]) Reverse() Store[K, V] {
	s.reverse = !s.reverse
	return s
}

// All yields the task's rows in the order of their keys' bytes. An error ends the sequence. The loop may write:
// a row that it changes or deletes ahead of the scan is seen as it is then, and one that it adds may be missed.
func (s Store[K, V]) All(env *Env) iter.Seq2[Record[K, V], error] {
	return s.scan(env, func(*kv.Range) error { return nil })
}

// Range is All for the keys from one to another, both included.
func (s Store[K, V]) Range(env *Env, from, to K) iter.Seq2[Record[K, V], error] {
	return s.scan(env, func(r *kv.Range) (err error) {
		r.From, r.To, err = keyRange(s.spec.keys, from, to)
		return err
	})
}

// Prefix is All for the keys whose bytes start with those of prefix. It refuses keys that are stored as JSON.
func (s Store[K, V]) Prefix(env *Env, prefix K) iter.Seq2[Record[K, V], error] {
	return s.scan(env, func(r *kv.Range) (err error) {
		r.From, err = storedKey(s.spec.keys, new([]byte), prefix)
		r.To = layout.PrefixEnd(r.From)
		return cmp.Or(s.spec.store.CheckPrefix(), err)
	})
}

func (s Store[K, V]) scan(env *Env, narrow func(*kv.Range) error) iter.Seq2[Record[K, V], error] {
	return func(yield func(Record[K, V], error) bool) {
		r := kv.Range{Segment: kv.Plain, Reverse: s.reverse}
		part, err := partOf[kv.Reader](env, s.spec)
		if err == nil {
			err = narrow(&r)
		}
		var bad error
		stopped := false
		if err == nil && (r.To == nil || bytes.Compare(r.From, r.To) < 0) {
			err = part.Scan(r, func(key, stored []byte) bool {
				row, ok, err := s.live(env, stored)
				var typed Record[K, V]
				if ok {
					typed, ok, err = s.spec.rows.typed(query.Row{Key: notNull(key), Value: row.Value, Time: row.Time})
				}
				bad, stopped = err, ok && !yield(typed, nil)
				return bad == nil && !stopped
			})
		}
		if err = errors.Join(err, bad); err != nil && !stopped {
			yield(Record[K, V]{}, err)
		}
	}
}

// keyRange returns the bounds of a scan over the keys from one to another, both included.
func keyRange[K any](keys codec[K], from, to K) (first, end []byte, err error) {
	if first, err = storedKey(keys, new([]byte), from); err != nil {
		return nil, nil, err
	}
	last, err := storedKey(keys, new([]byte), to)
	return first, layout.Successor(last), err
}

// notNull keeps an empty key from being taken for a null one.
func notNull(key []byte) []byte {
	if key == nil {
		return []byte{}
	}
	return key
}
