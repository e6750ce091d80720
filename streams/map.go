package streams

import (
	"cmp"

	"github.com/levada-streams/levada/internal/model/graph"
)

// KeyBy gives each record a new key. The next operator that keeps state by key repartitions the stream.
func KeyBy[K, V, K2 any](s Stream[K, V], key func(K, V) K2) Stream[K2, V] {
	rekey := func(to, _, k, v ref, _ stamp) error {
		*to.(*K2) = key(*k.(*K), *v.(*V))
		return nil
	}
	return Stream[K2, V]{flow: s.erased().need("KeyBy", key == nil).mapped("KeyBy", unchosen[K2](), nil, rekey)}
}

// KeyByRecord is KeyBy for a key that needs the record's time or headers, or can fail.
func KeyByRecord[K, V, K2 any](s Stream[K, V], key func(Record[K, V]) (K2, error)) Stream[K2, V] {
	rekey := func(to, _, k, v ref, st stamp) (err error) {
		*to.(*K2), err = key(recordOf[K, V](k, v, st))
		return err
	}
	return Stream[K2, V]{flow: s.erased().need("KeyByRecord", key == nil).mapped("KeyByRecord", unchosen[K2](), nil, rekey)}
}

// Map gives each record a new key and value. Prefer MapValues, which needs no repartitioning.
func Map[K, V, K2, V2 any](s Stream[K, V], f func(K, V) (K2, V2, error)) Stream[K2, V2] {
	both := func(toKey, toValue, key, value ref, _ stamp) (err error) {
		*toKey.(*K2), *toValue.(*V2), err = f(*key.(*K), *value.(*V))
		return err
	}
	return Stream[K2, V2]{flow: s.erased().need("Map", f == nil).mapped("Map", unchosen[K2](), unchosen[V2](), both)}
}

// MapValues gives each record a new value.
func MapValues[K, V, V2 any](s Stream[K, V], f func(K, V) (V2, error)) Stream[K, V2] {
	revalue := func(_, to, key, value ref, _ stamp) (err error) {
		*to.(*V2), err = f(*key.(*K), *value.(*V))
		return err
	}
	return Stream[K, V2]{flow: s.erased().need("MapValues", f == nil).mapped("MapValues", nil, unchosen[V2](), revalue)}
}

// MapRecords is MapValues for a value that needs the record's time or headers.
func MapRecords[K, V, V2 any](s Stream[K, V], f func(Record[K, V]) (V2, error)) Stream[K, V2] {
	revalue := func(_, to, key, value ref, st stamp) (err error) {
		*to.(*V2), err = f(recordOf[K, V](key, value, st))
		return err
	}
	return Stream[K, V2]{flow: s.erased().need("MapRecords", f == nil).mapped("MapRecords", nil, unchosen[V2](), revalue)}
}

// mapped gives each record the new key and value that write makes. Where a codec is nil, that part stays as it is.
func (f *flow) mapped(op string, keys, values *codec, write func(toKey, toValue, key, value ref, s stamp) error) *flow {
	out := then(f, &graph.Node{Op: op, Retractions: graph.Passes}, func(at scope, next emit) emit {
		var toKey, toValue ref
		if keys != nil {
			toKey = keys.new()
		}
		if values != nil {
			toValue = values.new()
		}
		return func(key, value ref, st stamp) error {
			at.enter()
			if err := write(toKey, toValue, key, value, st); err != nil {
				return err
			}
			if toKey != nil {
				key, st = toKey, st.WithNullKey(false)
			}
			if toValue != nil {
				value = toValue
			}
			return next(key, value, st)
		}
	})
	out.key, out.value, out.moved = cmp.Or(keys, f.key), cmp.Or(values, f.value), f.moved || keys != nil
	return out
}

// FlatMapValues turns each record into any number with the same key.
func FlatMapValues[K, V, V2 any](s Stream[K, V], f func(K, V) ([]V2, error)) Stream[K, V2] {
	spread := func(key, value ref, st stamp, next emit) error {
		values, err := f(*key.(*K), *value.(*V))
		for i := 0; i < len(values) && err == nil; i++ {
			part := st
			part = part.WithExtra(st.Extra().Part(i))
			err = next(key, &values[i], part)
		}
		return err
	}
	return Stream[K, V2]{flow: s.erased().need("FlatMapValues", f == nil).flatMapped(unchosen[V2](), spread)}
}

func (f *flow) flatMapped(values *codec, spread func(key, value ref, s stamp, next emit) error) *flow {
	out := then(f, &graph.Node{Op: "FlatMapValues", Retractions: graph.Passes}, func(at scope, next emit) emit {
		return func(key, value ref, st stamp) error {
			at.enter()
			return spread(key, value, st, next)
		}
	})
	out.value = values
	return out
}

// picking writes to into the key or id that a user's function picks for a record, and reports whether there is one.
type picking func(into, key, value ref) bool

func pickingAlways[K, V, K2 any](pick func(K, V) K2) picking {
	return func(into, key, value ref) bool {
		*into.(*K2) = pick(*key.(*K), *value.(*V))
		return true
	}
}

func pickingSome[K, V, K2 any](pick func(K, V) (K2, bool)) picking {
	return func(into, key, value ref) (ok bool) {
		*into.(*K2), ok = pick(*key.(*K), *value.(*V))
		return ok
	}
}

// picker picks keys in one task, and holds the last in its room.
type picker struct {
	slot
	pick picking
	buf  []byte
}

func (p picking) open(keys *codec) picker { return picker{slot: keys.slot(), pick: p} }

// of returns the bytes of the key that is picked for a row. They are nil for no row, no key or a null one.
func (p *picker) of(key, row ref) ([]byte, error) {
	if row == nil || !p.pick(p.room, key, row) {
		return nil, nil
	}
	return p.encode(&p.buf, p.room)
}
