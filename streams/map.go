package streams

import (
	"github.com/levada-streams/levada/internal/model/graph"
)

// KeyBy gives each record a new key. The next operator that keeps state by key repartitions the stream.
func KeyBy[K, V, K2 any](s Stream[K, V], key func(K, V) K2) Stream[K2, V] {
	s.flow.topology().need("KeyBy", key == nil)
	keyed := rekey(s.flow, "KeyBy", func(k K, v V, _ stamp) (K2, V, error) { return key(k, v), v, nil })
	return Stream[K2, V]{keyed, s.value}
}

// KeyByRecord is KeyBy for a key that needs the record's time or headers, or can fail.
func KeyByRecord[K, V, K2 any](s Stream[K, V], key func(Record[K, V]) (K2, error)) Stream[K2, V] {
	s.flow.topology().need("KeyByRecord", key == nil)
	keyed := rekey(s.flow, "KeyByRecord", func(k K, v V, st stamp) (K2, V, error) {
		k2, err := key(recordOf(k, v, st))
		return k2, v, err
	})
	return Stream[K2, V]{keyed, s.value}
}

// Map gives each record a new key and value. Prefer MapValues, which needs no repartitioning.
func Map[K, V, K2, V2 any](s Stream[K, V], f func(K, V) (K2, V2, error)) Stream[K2, V2] {
	s.flow.topology().need("Map", f == nil)
	return Stream[K2, V2]{flow: rekey(s.flow, "Map", func(k K, v V, _ stamp) (K2, V2, error) { return f(k, v) })}
}

func rekey[K, V, K2, V2 any](in flow[K, V], op string, f func(K, V, stamp) (K2, V2, error)) flow[K2, V2] {
	out := then(in, &graph.Node{Op: op, Retractions: graph.Passes}, func(at scope, next emit[K2, V2]) emit[K, V] {
		return func(key K, value V, st stamp) error {
			at.enter()
			key2, value2, err := f(key, value, st)
			if err != nil {
				return err
			}
			st.NullKey = false
			return next(key2, value2, st)
		}
	})
	out.moved = true
	return out
}

// MapValues gives each record a new value.
func MapValues[K, V, V2 any](s Stream[K, V], f func(K, V) (V2, error)) Stream[K, V2] {
	s.flow.topology().need("MapValues", f == nil)
	return Stream[K, V2]{flow: revalue(s.flow, "MapValues", func(k K, v V, _ stamp) (V2, error) { return f(k, v) })}
}

// MapRecords is MapValues for a value that needs the record's time or headers.
func MapRecords[K, V, V2 any](s Stream[K, V], f func(Record[K, V]) (V2, error)) Stream[K, V2] {
	s.flow.topology().need("MapRecords", f == nil)
	return Stream[K, V2]{flow: revalue(s.flow, "MapRecords", func(k K, v V, st stamp) (V2, error) { return f(recordOf(k, v, st)) })}
}

func revalue[K, V, V2 any](in flow[K, V], op string, f func(K, V, stamp) (V2, error)) flow[K, V2] {
	return thenKeyed(in, &graph.Node{Op: op, Retractions: graph.Passes}, func(at scope, next emit[K, V2]) emit[K, V] {
		return func(key K, value V, st stamp) error {
			at.enter()
			value2, err := f(key, value, st)
			if err != nil {
				return err
			}
			return next(key, value2, st)
		}
	})
}

// FlatMapValues turns each record into any number with the same key.
func FlatMapValues[K, V, V2 any](s Stream[K, V], f func(K, V) ([]V2, error)) Stream[K, V2] {
	s.flow.topology().need("FlatMapValues", f == nil)
	return Stream[K, V2]{flow: thenKeyed(s.flow, &graph.Node{Op: "FlatMapValues", Retractions: graph.Passes}, func(at scope, next emit[K, V2]) emit[K, V] {
		return func(key K, value V, st stamp) error {
			at.enter()
			values, err := f(key, value)
			for i := 0; i < len(values) && err == nil; i++ {
				part := st
				part.Extra = st.Extra.Part(i)
				err = next(key, values[i], part)
			}
			return err
		}
	})}
}
