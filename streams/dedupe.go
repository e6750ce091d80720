package streams

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/serde"
)

// Dedupe drops a record if one with the same id has passed, and their event times are at most within apart.
// Records are repartitioned by id, whatever their keys; DedupePerKey avoids that, and keeps each key's order.
//
// A record whose id is an absent Maybe always passes. A dropped one is counted as a duplicate. One that is so far behind
// its partition that its twin may have been forgotten is late; see [StoreOptions.Retain].
func Dedupe[K, V, ID any](s Stream[K, V], name string, id func(K, V) ID, within time.Duration) Stream[K, V] {
	t := s.flow.topology()
	t.need("Dedupe", id == nil)
	byID := rekey(s.flow, "Identify", func(key K, value V, st stamp) (ID, whole[K, V], error) {
		return id(key, value), whole[K, V]{key, value, st.NullKey}, nil
	})
	keys, values, ids := codecFor(t, s.flow.key), codecFor(t, s.value), codecFor(t, serde.Serde[ID]{})
	placed := shuffle(byID, wholeCodec(keys, values), &graph.Shuffle{Name: name, Meaning: meaningOf(keys, values)})
	n, seen := seenNode(t, "Dedupe", name, within, ids.serde.Format())
	ids.describeKey(n.Stores[0].Meaning, "id")
	out := s
	out.flow = then(placed, n, func(at scope, next emit[K, V]) emit[ID, whole[K, V]] {
		judge, late := seen(at), lateRecords(at, at.port(1), keys.serde, values.serde, twinForgotten)
		var buf []byte
		return func(id ID, w whole[K, V], st stamp) error {
			at.enter()
			b, err := ids.encode(&buf, id)
			if err != nil {
				return fmt.Errorf("id: %w", err)
			}
			st.NullKey = w.nullKey
			return route(judge(b, &st), w.key, w.value, st, next, late)
		}
	})
	out.flow.key, out.flow.moved = keys.serde, true
	s.routeLate(n, 1)
	return out
}

// DedupePerKey is Dedupe among the records of each key: a repeat has the same key and the same id.
func DedupePerKey[K, V, ID any](s Stream[K, V], name string, id func(K, V) ID, within time.Duration) Stream[K, V] {
	t := s.flow.topology()
	t.need("DedupePerKey", id == nil)
	in := s.placed(name)
	keyCodec, ids := codecFor(t, in.key), codecFor(t, serde.Serde[ID]{})
	n, seen := seenNode(t, "DedupePerKey", name, within, keyCodec.serde.Format()+", "+ids.serde.Format())
	keyCodec.describeKey(n.Stores[0].Meaning, "key")
	ids.describeKey(n.Stores[0].Meaning, "id")
	out := s
	out.flow = thenKeyed(in, n, func(at scope, next emit[K, V]) emit[K, V] {
		keys, judge := keyer[K]{at: at, codec: keyCodec}, seen(at)
		late := lateRecords(at, at.port(1), keyCodec.serde, s.value, twinForgotten)
		var idBuf, both []byte
		return func(key K, value V, st stamp) error {
			k, err := keys.bytes(key, st)
			if k == nil {
				return err
			}
			b, err := ids.encode(&idBuf, id(key, value))
			if err != nil {
				return fmt.Errorf("id: %w", err)
			}
			if b != nil {
				both = append(layout.AppendKey(both[:0], k), b...)
				b = both
			}
			return route(judge(b, &st), key, value, st, next, late)
		}
	})
	s.routeLate(n, 1)
	return out
}

const (
	dedupeKind    = "dedupe"
	twinForgotten = "an earlier record with its id may have been forgotten"
)

// verdict is what a dedupe makes of a record. The zero value drops it.
type verdict struct {
	first, late bool
	err         error
}

func route[K, V any](v verdict, key K, value V, s stamp, next, late emit[K, V]) error {
	switch {
	case v.first:
		return next(key, value, s)
	case v.late:
		return late(key, value, s)
	}
	return v.err
}

// seenNode makes an operator that remembers ids, and returns the function that opens its memory in a task.
// What that returns notes an id, which may be nil.
func seenNode(t *Topology, op, name string, within time.Duration, idFormat string) (*graph.Node, func(scope) func([]byte, *stamp) verdict) {
	if within < 0 {
		t.mistake("%q cannot look for repeats within %v; the least is 0, which means at the same time", name, within)
	}
	seen := layout.Seen{Within: max(t.millis(name, "duration", within), 0)}
	store := t.addStore(&graph.Store{
		Name: name, Kind: dedupeKind, Window: fmt.Sprintf("within %d ms", seen.Within), Formats: graph.Formats{Key: idFormat}, Segmented: true,
		Layout: graph.Layout{Slack: max(usualSlack(seen.Within), seen.Within)}, Meaning: graph.Meaning{},
	})
	n := &graph.Node{Op: op, Name: name, Stores: []*graph.Store{store}, Timed: true, Leap: graph.UsualLeap, Retractions: graph.Drops}
	t.checkRetain(name, seen.Within)
	return n, func(at scope) func([]byte, *stamp) verdict {
		slack := t.retainOf(name, seen.Within, store.Layout.Slack)
		seen, ids, clock, cutoff := seen, at.Store(store), at.Clock(n), openCutoff(at, store, slack, slack, false)
		clock.Advance = func() (bool, error) {
			if clock.Safe != record.EndOfTime {
				seen.Expire(ids, cutoff.settled())
			}
			return true, nil
		}
		return func(id []byte, s *stamp) (v verdict) {
			if id == nil || s.Time < cutoff.of(s) {
				return verdict{first: id == nil, late: id != nil}
			}
			if v.first, v.err = seen.Add(ids, id, s.Time); !v.first && v.err == nil {
				at.Count(graph.Duplicate)
			}
			return v
		}
	}
}

// whole is a record that travels under another key than its own.
type whole[K, V any] struct {
	key     K
	value   V
	nullKey bool
}

// wholeCodec writes a flag for a null key, the key's length (4 bytes), the key and the value.
func wholeCodec[K, V any](keys codec[K], values codec[V]) codec[whole[K, V]] {
	const head = 5
	encode := func(dst []byte, w whole[K, V]) (_ []byte, err error) {
		start := len(dst)
		if dst = append(dst, make([]byte, head)...); w.nullKey {
			dst[start] = 1
		} else if dst, err = keys.append(dst, w.key); err != nil {
			return nil, err
		}
		binary.BigEndian.PutUint32(dst[start+1:], uint32(len(dst)-start-head))
		return values.append(dst, w.value)
	}
	decode := func(data []byte) (w whole[K, V], err error) {
		if len(data) < head || int64(binary.BigEndian.Uint32(data[1:])) > int64(len(data)-head) {
			return w, errors.New("the record is cut short")
		}
		end := head + int(binary.BigEndian.Uint32(data[1:]))
		if w.nullKey = data[0] == 1; !w.nullKey {
			if w.key, err = keys.parse(data[head:end]); err != nil {
				return w, err
			}
		}
		w.value, err = values.parse(data[end:])
		return w, err
	}
	return codec[whole[K, V]]{serde: serde.New(keys.serde.Format()+", "+values.serde.Format(), encode, decode)}
}
