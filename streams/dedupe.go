package streams

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// Dedupe drops a record if one with the same id has passed, and their event times are at most within apart. A dropped record is
// counted as a duplicate, and does not prolong that time. A record whose id is an absent Maybe always passes.
//
// Records are repartitioned by id, whatever their keys. [DedupePerKey] avoids that, and keeps each key's order.
//
// An id is remembered for as long as [StoreOptions.Retain] says. A record so far behind its partition that its twin may have
// been forgotten is late. within is part of the stored state: to change it, give the operator a new name.
func Dedupe[K, V, ID any](s Stream[K, V], name string, id func(K, V) ID, within time.Duration) Stream[K, V] {
	return Stream[K, V]{flow: dedupe(s.erased().need("Dedupe", id == nil), name, unchosen[ID](), pickingAlways(id), within)}
}

func dedupe(s *flow, name string, ids *codec, id picking, within time.Duration) *flow {
	t := s.topology()
	byID := s.mapped("Identify", ids, unchosen[whole](), func(toID, toWhole, key, value ref, st stamp) error {
		*toWhole.(*whole) = whole{key: key, value: value, nullKey: st.NullKey()}
		id(toID, key, value)
		return nil
	})
	keys, values, ids := codecFor(t, s.key), codecFor(t, s.value), codecFor(t, ids)
	placed := shuffle(byID, wholeCodec(keys, values), &graph.Shuffle{Name: name, Meaning: meaningOf(keys, values)})
	n, seen := seenNode(t, "Dedupe", name, within, ids.format)
	ids.describeKey(n.Stores[0].Meaning, "id")
	out := then(placed, n, func(at scope, next emit) emit {
		judge, late := seen(at), lateRecords(at, at.port(1), keys, values, twinForgotten)
		var buf []byte
		return func(id, value ref, st stamp) error {
			at.enter()
			b, err := ids.encode(&buf, id)
			if err != nil {
				return fmt.Errorf("id: %w", err)
			}
			w := value.(*whole)
			st = st.WithNullKey(w.nullKey)
			return route(judge(b, &st), w.key, w.value, st, next, late)
		}
	})
	out.key, out.value, out.moved = keys, s.value, true
	s.routeLate(n, 1)
	return out
}

// DedupePerKey is Dedupe among the records of each key: a repeat has the same key and the same id.
func DedupePerKey[K, V, ID any](s Stream[K, V], name string, id func(K, V) ID, within time.Duration) Stream[K, V] {
	return Stream[K, V]{flow: dedupePerKey(s.erased().need("DedupePerKey", id == nil), name, unchosen[ID](), pickingAlways(id), within)}
}

func dedupePerKey(s *flow, name string, ids *codec, id picking, within time.Duration) *flow {
	t := s.topology()
	in := s.placed(name)
	keyCodec, ids := codecFor(t, in.key), codecFor(t, ids)
	n, seen := seenNode(t, "DedupePerKey", name, within, keyCodec.format+", "+ids.format)
	keyCodec.describeKey(n.Stores[0].Meaning, "key")
	ids.describeKey(n.Stores[0].Meaning, "id")
	out := then(in, n, func(at scope, next emit) emit {
		keys, picked, judge := keyCodec.keyer(at), id.open(ids), seen(at)
		late := lateRecords(at, at.port(1), keyCodec, s.value, twinForgotten)
		var both []byte
		return func(key, value ref, st stamp) error {
			k, err := keys.need(key, st)
			if k == nil {
				return err
			}
			b, err := picked.of(key, value)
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

func route(v verdict, key, value ref, s stamp, next, late emit) error {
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
		Layout: graph.Layout{Slack: max(usualSlack(seen.Within), seen.Within)}, Meaning: graph.Meaning{}, Move: moveBy(moveSeen(op == "DedupePerKey")),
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
type whole struct {
	key, value ref
	nullKey    bool
	// keys and values are where a decoded one has its parts.
	keys, values slot
}

// wholeCodec writes a flag for a null key, the key's length (4 bytes), the key and the value.
func wholeCodec(keys, values *codec) *codec {
	const head = 5
	encode := func(dst []byte, v ref) (_ []byte, err error) {
		w, start := v.(*whole), len(dst)
		if dst = append(dst, make([]byte, head)...); w.nullKey {
			dst[start] = 1
		} else if dst, err = keys.append(dst, w.key); err != nil {
			return nil, err
		}
		binary.BigEndian.PutUint32(dst[start+1:], uint32(len(dst)-start-head))
		return values.append(dst, w.value)
	}
	decode := func(into ref, data []byte) (err error) {
		if len(data) < head || int64(binary.BigEndian.Uint32(data[1:])) > int64(len(data)-head) {
			return errors.New("the record is cut short")
		}
		w := into.(*whole)
		if w.keys.room == nil {
			w.keys, w.values = keys.slot(), values.slot()
		}
		end := head + int(binary.BigEndian.Uint32(data[1:]))
		if w.key, w.nullKey = keys.zero, data[0] == 1; !w.nullKey {
			if w.key, err = w.keys.parse(data[head:end]); err != nil {
				return err
			}
		}
		w.value, err = w.values.parse(data[end:])
		return err
	}
	return &codec{goType: typeFor[whole](), format: keys.format + ", " + values.format, enc: encode, dec: decode}
}
