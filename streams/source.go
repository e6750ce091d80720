package streams

import (
	"fmt"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// ReadStream reads a topic as a stream of events. Records with a null value are dropped and
// counted, unless V is a Maybe. A topology reads each topic once; the result may feed many operators.
func ReadStream[K, V any](t *Topology, from Topic[K, V]) Stream[K, V] {
	return Stream[K, V]{flow: readStream(t, from.erased())}
}

func readStream(t *Topology, from *anyTopic) *flow {
	return readTopic(t, "ReadStream", from, func(at scope, values *codec, next emit) emit {
		return func(key, value ref, s stamp) error {
			if value != nil {
				return next(key, value, s)
			}
			if values.nullable() {
				return next(key, values.zero, s)
			}
			at.Count(graph.NullValue)
			return nil
		}
	})
}

// ReadTable reads a topic as a table: each record replaces the row with its key, and a tombstone deletes it.
//
// The records of one partition apply in the order of their offsets. Between partitions, as after the topic has grown, their
// times decide, and a deletion is remembered until the table's watermark has passed it. An update that loses is counted as
// superseded.
func ReadTable[K, V any](t *Topology, name string, from Topic[K, V]) Table[K, V] {
	return Table[K, V]{table: readTable(t, name, from.erased())}
}

func readTable(t *Topology, name string, from *anyTopic) *table {
	changes := readChanges(t, "ReadTable", from)
	out := materialize(changes, changes.value, "ReadTable", name)
	out.rows.store.Source = changes.out.Node
	return out
}

func readChanges(t *Topology, op string, from *anyTopic) *flow {
	return readTopic(t, op, from, func(_ scope, _ *codec, next emit) emit { return next })
}

// readTopic adds a source, whose decoded records go through what wire returns. The value of a tombstone is nil.
func readTopic(t *Topology, op string, from *anyTopic, wire func(at scope, values *codec, next emit) emit) *flow {
	t.checkTopic(from.name)
	keys, values := codecFor(t, from.key), codecFor(t, from.value)
	topicKeys, topicValues := keys, values
	if from.unwrap == nil {
		topicKeys, topicValues = onTopic(t, from.name, keys, values)
	}
	open := func() *source {
		return &source{topic: from, keys: keys.slot(), values: values, topicKeys: topicKeys.slot(), topicValues: topicValues.slot()}
	}
	infallible := !from.value.chosen() && t.serdes[values.rtype] == nil && (values.format == "bytes" || values.format == "string")
	n := &graph.Node{Op: op, Input: from.read.input(t, from.name)}
	n.Input.Decoder, n.Input.Unwraps = func() graph.Loader { return open() }, from.unwrap != nil
	n.Wire = func(rt graph.Runtime, next func(int) []any) []any {
		s := open()
		unseen := from.unwrap == nil && from.adjust == nil && from.time == nil
		if s.unread = infallible && unseen && readsKeysOnly(n); unseen && topicValues.lend != nil && onlyCounts(n) {
			lending := *topicValues
			lending.dec, s.topicValues.codec = lending.lend, &lending
		}
		s.next = wire(scopeOf(rt, n), values, fanOut[ref](next(0)))
		return []any{s}
	}
	return &flow{t: t, out: graph.Outlet{Node: t.add(n)}, key: keys, value: values}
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

// onlyCounts reports whether no function of the user's sees a source's values, and nothing keeps one but as bytes.
func onlyCounts(n *graph.Node) bool {
	return !slices.ContainsFunc(n.Children, func(c graph.Inlet) bool {
		return c.Node.Op != "Keys" && (c.Node.Op != "Count" && c.Node.Op != "CountWindows" || passesLate(c.Node))
	})
}

// passesLate reports whether an aggregate gives its late records to other operators.
func passesLate(n *graph.Node) bool {
	return slices.ContainsFunc(n.Children, func(c graph.Inlet) bool { return c.Node.Parents[c.Parent].Port != 0 })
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
type source struct {
	topic  *anyTopic
	keys   slot
	values *codec
	next   emit

	topicKeys, topicValues slot
	// unread says that nothing needs the values, and that decoding one cannot fail.
	unread bool

	key, value     ref
	buf, forwarded []byte
}

func (s *source) Decode(r *record.Record, settled bool) (key []byte, at int64, err error) {
	if s.topic.unwrap != nil && !settled {
		return s.unwrap(r)
	}
	keys := &s.topicKeys
	if settled { // a forwarded record has its value as it came, but the key that Decode returned
		keys = &s.keys
	}
	if s.key, err = keys.decode(r.Key); err != nil {
		return nil, 0, fmt.Errorf("key: %w", err)
	}
	switch {
	case r.Value == nil:
		s.value = nil
	case s.unread:
		s.value = s.values.zero
	default:
		if s.value, err = s.topicValues.decode(r.Value); err != nil {
			return nil, 0, fmt.Errorf("value: %w", err)
		}
	}
	if settled {
		return r.Key, r.Time, nil
	}
	return s.settle(r, r.Key != nil)
}

// settle returns the key and the time of a record that has been decoded.
func (s *source) settle(r *record.Record, keyed bool) (key []byte, at int64, err error) {
	if at = r.Time; s.topic.adjust != nil || s.topic.time != nil {
		if keyed, at, err = s.adjust(r, keyed); err != nil {
			return nil, 0, err
		}
	}
	if keyed {
		// A key is placed and stored by the bytes that this job would write, whatever the producer wrote.
		key, err = s.keys.encodeKey(&s.buf, s.key, stamp{})
	}
	return key, at, err
}

func (s *source) adjust(r *record.Record, hadKey bool) (keyed bool, ms int64, err error) {
	var at time.Time
	if s.topic.adjust != nil {
		if keyed, at, err = s.topic.adjust(s.keys.room, s.key, s.value, r); err != nil {
			return false, 0, err
		}
		if keyed {
			s.key = s.keys.room
		}
	}
	keyed = keyed || hadKey
	switch {
	case s.topic.time != nil && s.value != nil:
		at = s.topic.time(s.key, s.value)
	case s.topic.time != nil && s.values.nullable():
		at = s.topic.time(s.key, s.values.zero)
	case at.IsZero() && s.value == nil:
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

func (s *source) Emit(st stamp) error { return s.next(s.key, s.value, st) }

func (s *source) Row(dst []byte, st stamp) ([]byte, error) {
	if s.value == nil {
		return nil, nil
	}
	return s.values.append(layout.AppendRowHead(dst, st.Time, int64(st.From)), s.value)
}
