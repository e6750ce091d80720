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
)

// Store is a processor's own ordered map. Each task has a part of its own, which may hold any keys.
// Values are copied in and out, so a change to one counts only once it is Put.
type Store[K, V any] struct {
	_       [0]*Record[K, V]
	spec    *storeSpec
	reverse bool
}

type storeSpec struct {
	*shared
	keys   *codec
	values *codec
	rows   rows
	keep   int64 // the history of a VersionedStore
}

// NewStore declares a store, to be given to one processor or several. Its serdes go by type; see Register.
// Processors that share a store run in the same tasks.
func NewStore[K, V any](t *Topology, name string) Store[K, V] {
	return Store[K, V]{spec: newStore(t, name, unchosen[K](), unchosen[V]())}
}

func newStore(t *Topology, name string, keys, values *codec) *storeSpec {
	keys, values = codecFor(t, keys), codecFor(t, values)
	rows := plainRows(t, name, keys, values)
	rows.store.Kind = "key-value" // unlike a table's, its keys need not be in the tasks that own them
	return &storeSpec{share(t, rows.store), keys, values, rows, 0}
}

// storePart is one task's part of a Store or a VersionedStore.
type storePart struct {
	kv.Store
	spec        *storeSpec
	expiry      *expiry
	key, value  slot
	read        readRow
	keyBuf, buf []byte

	// These are set for a VersionedStore.
	retention
	versions *layout.Versions
}

func (spec *storeSpec) open(env *Env) *storePart {
	return &storePart{
		Store: env.at.Store(spec.store), spec: spec, expiry: spec.openExpiry(env),
		key: spec.keys.slot(), value: spec.values.slot(), read: spec.rows.reader(),
	}
}

func (s Store[K, V]) attachTo(p *processor) { s.spec.attachTo(p) }

func (spec *storeSpec) attachTo(p *processor) {
	if spec == nil {
		p.refuseZero()
		return
	}
	spec.attach(p, func(env *Env) {
		part := common(env, spec.shared, func() *storePart {
			part := spec.open(env)
			part.expiry.lingering()
			return part
		})
		env.parts[spec] = part
		spec.expireIn(env, part.expiry)
	})
	spec.allowTTL(p)
}

func (s Store[K, V]) readRows() rowsOf[K, V] {
	if s.spec == nil {
		return nil
	}
	return &s.spec.rows
}

// findKey returns the task's part of a store, and a key's bytes.
func findKey[K any](env *Env, spec *storeSpec, key K) (*storePart, []byte, error) {
	part, err := partOf[*storePart](env, spec)
	if err != nil {
		return nil, nil, err
	}
	b, err := storedKey(spec.keys, &part.keyBuf, lend(part.key, key))
	return part, b, err
}

// live parses a stored row, and reports whether its TTL, if it has one, is still running for the current record.
func (spec *storeSpec) live(env *Env, stored []byte) (layout.Row, bool, error) {
	row, err := layout.ParseRow(stored)
	return row, err == nil && spec.lasts(env, row), err
}

// Get returns the value of a key, and whether it has one.
func (s Store[K, V]) Get(env *Env, key K) (value V, ok bool, err error) {
	part, b, err := findKey(env, s.spec, key)
	if err != nil {
		return value, false, err
	}
	found, err := part.get(env, b)
	return maybeOf[V](found).Value, found != nil, err
}

func (p *storePart) get(env *Env, key []byte) (ref, error) {
	stored, err := p.Get(kv.Plain, key)
	if stored == nil && err == nil && p.expiry != nil && env.doing == onRecord { // the record may be from before it expired
		stored, err = p.Get(lapsedSegment, key)
	}
	if stored == nil {
		return nil, err
	}
	row, ok, err := p.spec.live(env, stored)
	if !ok {
		return nil, err
	}
	return p.value.parse(row.Value)
}

// Put sets the value of a key. The row has the event time of the record or timer being handled.
func (s Store[K, V]) Put(env *Env, key K, value V) error {
	part, b, err := findKey(env, s.spec, key)
	if err != nil {
		return err
	}
	return part.put(env, b, lend(part.value, value))
}

func (p *storePart) put(env *Env, key []byte, value ref) (err error) {
	at := env.rowTime()
	if p.buf, err = rowOver(env, p.spec.store, p.spec.values, p.buf, value, kv.Plain, key); err != nil {
		return err
	}
	if err := cmp.Or(p.expiry.bury(key), p.expiry.writing(key, at)); err != nil {
		return err
	}
	return p.Put(kv.Plain, key, p.buf)
}

// rowOver encodes, in buf, the row that a processor is about to put under a key.
func rowOver(env *Env, s *graph.Store, values *codec, buf []byte, value ref, segment int64, key []byte) ([]byte, error) {
	buf = layout.AppendRowHead(buf[:0], env.rowTime(), 0)
	return valueOver(env, s, values, buf, value, segment, key)
}

// valueOver appends a value, with those fields of the row under a key that only another version of the job knows.
func valueOver(env *Env, s *graph.Store, values *codec, dst []byte, value ref, segment int64, key []byte) ([]byte, error) {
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
	part, b, err := findKey(env, s.spec, key)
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
	return records[K, V](s.spec.scan(env, s.reverse, func(*storePart, *kv.Range) error { return nil }))
}

// Range is All for the keys from one to another, both included.
func (s Store[K, V]) Range(env *Env, from, to K) iter.Seq2[Record[K, V], error] {
	return records[K, V](s.spec.scan(env, s.reverse, func(part *storePart, r *kv.Range) (err error) {
		r.From, r.To, err = keyRange(part.key, from, to)
		return err
	}))
}

// Prefix is All for the keys whose bytes start with those of prefix. It refuses keys that are stored as JSON.
func (s Store[K, V]) Prefix(env *Env, prefix K) iter.Seq2[Record[K, V], error] {
	return records[K, V](s.spec.scan(env, s.reverse, func(part *storePart, r *kv.Range) (err error) {
		r.From, err = storedKey(s.spec.keys, new([]byte), lend(part.key, prefix))
		r.To = layout.PrefixEnd(r.From)
		return cmp.Or(s.spec.store.CheckPrefix(), err)
	}))
}

func (spec *storeSpec) scan(env *Env, reverse bool, narrow func(*storePart, *kv.Range) error) entries {
	return func(yield func(entry, error) bool) {
		r := kv.Range{Segment: kv.Plain, Reverse: reverse}
		part, err := partOf[*storePart](env, spec)
		if err == nil {
			err = narrow(part, &r)
		}
		var bad error
		stopped := false
		if err == nil && (r.To == nil || bytes.Compare(r.From, r.To) < 0) {
			err = part.Scan(r, func(key, stored []byte) bool {
				row, ok, err := spec.live(env, stored)
				var read entry
				if ok {
					read, err = part.read(query.Row{Key: notNull(key), Value: row.Value, Time: row.Time})
				}
				bad, stopped = err, ok && err == nil && !yield(read, nil)
				return bad == nil && !stopped
			})
		}
		if err = errors.Join(err, bad); err != nil && !stopped {
			yield(entry{}, err)
		}
	}
}

// keyRange returns the bounds of a scan over the keys from one to another, both included.
func keyRange[K any](keys slot, from, to K) (first, end []byte, err error) {
	if first, err = storedKey(keys.codec, new([]byte), lend(keys, from)); err != nil {
		return nil, nil, err
	}
	last, err := storedKey(keys.codec, new([]byte), lend(keys, to))
	return first, layout.Successor(last), err
}

// notNull keeps an empty key from being taken for a null one.
func notNull(key []byte) []byte {
	if key == nil {
		return []byte{}
	}
	return key
}
