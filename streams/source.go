package streams

import (
	"fmt"
	"reflect"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/serde"
)

// ReadStream reads a topic as a stream of events. Records with a null value are dropped and
// counted, unless V is a Maybe.
func ReadStream[K, V any](t *Topology, from Topic[K, V]) Stream[K, V] {
	in, value := readTopic(t, "ReadStream", from, func(at scope, value codec[V], next emit[K, V]) emit[K, Maybe[V]] {
		return func(key K, v Maybe[V], s stamp) error {
			if !v.OK && !value.nullable() {
				at.Count(graph.NullValue)
				return nil
			}
			return next(key, v.Value, s)
		}
	})
	return Stream[K, V]{in, value}
}

// ReadTable reads a topic as a table: each record replaces the row with its key, and a tombstone deletes it.
func ReadTable[K, V any](t *Topology, name string, from Topic[K, V]) Table[K, V] {
	changes, value := readChanges(t, "ReadTable", from)
	table := materialize(changes, value, "ReadTable", name)
	table.rows.store.Source = changes.out.Node
	return table
}

func readChanges[K, V any](t *Topology, op string, from Topic[K, V]) (flow[K, Maybe[V]], serde.Serde[V]) {
	return readTopic(t, op, from, func(_ scope, _ codec[V], next emit[K, Maybe[V]]) emit[K, Maybe[V]] { return next })
}

// readTopic adds a source, whose decoded records go through what wire returns.
func readTopic[K, V, V2 any](
	t *Topology, op string, from Topic[K, V], wire func(scope, codec[V], emit[K, V2]) emit[K, Maybe[V]],
) (flow[K, V2], serde.Serde[V]) {
	t.checkTopic(from.Name)
	key, value := codecFor(t, from.Key), codecFor(t, from.Value)
	blank := source[K, V]{topic: from, keys: key, values: value}
	blank.topicKeys, blank.topicValues = onTopic(t, from.Name, key, value)
	_, registered := t.serdes[reflect.TypeFor[V]()]
	format := value.serde.Format()
	infallible := from.Value.Format() == "" && !registered && (format == "bytes" || format == "string")
	n := &graph.Node{Op: op, Input: from.Read.input(t, from.Name)}
	n.Input.Decoder = func() graph.Loader { return new(blank) }
	n.Wire = func(rt graph.Runtime, next func(int) []any) []any {
		s := blank
		s.unread = infallible && from.Adjust == nil && from.Time == nil && readsKeysOnly(n)
		s.next = wire(scopeOf(rt, n), value, fanOut[K, V2](next(0)))
		return []any{&s}
	}
	return flow[K, V2]{t: t, out: graph.Outlet{Node: t.add(n)}, key: key.serde}, value.serde
}

// readsKeysOnly reports whether all that follows a source drops the values.
func readsKeysOnly(n *graph.Node) bool {
	for _, child := range n.Children {
		if child.Node.Op != "Keys" || child.Node.Downstream(func(n *graph.Node) bool { return n.Parks }) {
			return false
		}
	}
	return true
}

func (o ReadOptions) input(t *Topology, topic string) *graph.Input {
	at, group := !o.StartAt.IsZero(), o.StartFromGroup != ""
	if o.StartAtEnd && (at || group) || at && group {
		t.mistake("topic %q is given more than one place to start", topic)
	}
	return &graph.Input{
		Topic: topic, LoadFirst: o.LoadFirst, Forward: o.Forward, SkipLost: o.SkipLost,
		Start: graph.Start{Latest: o.StartAtEnd, At: o.StartAt, Group: o.StartFromGroup},
	}
}

// source decodes one partition of a user's topic.
type source[K, V any] struct {
	topic  Topic[K, V]
	keys   codec[K]
	values codec[V]
	next   emit[K, Maybe[V]]

	topicKeys   codec[K]
	topicValues codec[V]
	// unread says that nothing needs the values, and that decoding one cannot fail.
	unread bool

	key   K
	value Maybe[V]
	buf   []byte
}

func (s *source[K, V]) Decode(r *record.Record, settled bool) (key []byte, at int64, err error) {
	keys := &s.topicKeys
	if settled { // a forwarded record has its value as it came, but the key that Decode returned
		keys = &s.keys
	}
	if s.key, err = keys.decode(r.Key); err != nil {
		return nil, 0, fmt.Errorf("key: %w", err)
	}
	if !s.unread {
		if s.value.Value, err = s.topicValues.decode(r.Value); err != nil {
			return nil, 0, fmt.Errorf("value: %w", err)
		}
	}
	s.value.OK = r.Value != nil
	if settled {
		return r.Key, r.Time, nil
	}
	keyed, at := r.Key != nil, r.Time
	if s.topic.Adjust != nil || s.topic.Time != nil {
		if keyed, at, err = s.adjust(r); err != nil {
			return nil, 0, err
		}
	}
	if keyed {
		// A key is placed and stored by the bytes that this job would write, whatever the producer wrote.
		key, err = s.keys.encode(&s.buf, s.key)
	}
	return key, at, err
}

func (s *source[K, V]) adjust(r *record.Record) (keyed bool, ms int64, err error) {
	var key Maybe[K]
	var at time.Time
	if s.topic.Adjust != nil {
		if key, at, err = s.topic.Adjust(Record[K, Maybe[V]]{s.key, s.value, timeOf(r.Time), r.Headers}); err != nil {
			return false, 0, err
		}
		if key.OK {
			s.key = key.Value
		}
	}
	keyed = key.OK || r.Key != nil
	switch {
	case s.topic.Time != nil && (s.value.OK || s.values.nullable()):
		at = s.topic.Time(s.key, s.value.Value)
	case at.IsZero() && !s.value.OK:
		return keyed, record.NoTime, nil // its Kafka timestamp may be on another scale than its neighbours' event times
	case at.IsZero():
		return keyed, r.Time, nil
	}
	ms, err = eventTime(at)
	return keyed, ms, err
}

// eventTime checks a time that user code gave.
func eventTime(at time.Time) (int64, error) {
	if at.IsZero() {
		return 0, fmt.Errorf("the event time is missing (%v)", at)
	}
	if year := at.UTC().Year(); year < 1970 || year > 9999 {
		return 0, fmt.Errorf("the event time %v is outside the years 1970 to 9999", at)
	}
	return at.UnixMilli(), nil
}

func (s *source[K, V]) Emit(st stamp) error { return s.next(s.key, s.value, st) }

func (s *source[K, V]) Row(dst []byte, st stamp) ([]byte, error) {
	if !s.value.OK {
		return nil, nil
	}
	return s.values.append(layout.AppendRowHead(dst, st.Time, int64(st.From)), s.value.Value)
}
