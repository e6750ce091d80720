package streams

import (
	"fmt"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// To writes the stream to a topic, which is created if it is missing.
func (s Stream[K, V]) To(topic Topic[K, V]) {
	sink(s.flow, topic, func(w *writer[K, V]) emit[K, V] {
		return func(key K, value V, st stamp) error { return w.write(key, some(value), st) }
	})
}

// To writes every update of the table to a topic, deletions as tombstones. The topic is created if it is missing.
func (t Table[K, V]) To(topic Topic[K, V]) {
	if s := t.rows.store; s != nil && t.rows.windows == nil { // the rows that the topic has are not written again
		s.Meaning.Add("step above the rows in "+topic.Name, "", t.derivation())
	}
	sink(t.flow, topic, func(w *writer[K, V]) emit[K, change[V]] {
		return func(key K, c change[V], st stamp) error { return w.write(key, c.now, st) }
	})
}

// ToOneOf writes each record to the topic that choose names. A name that is not among the topics is a record error.
func (s Stream[K, V]) ToOneOf(choose func(Record[K, V]) string, topics ...Topic[K, V]) {
	t := s.flow.topology()
	t.need("ToOneOf", choose == nil)
	if len(topics) == 0 {
		t.mistake("ToOneOf was given no topics")
	}
	out, openers := &graph.Output{}, map[string]func(scope) *writer[K, V]{}
	for _, topic := range topics {
		if openers[topic.Name] != nil {
			t.mistake("ToOneOf was given topic %q twice", topic.Name)
		}
		out.Topics, openers[topic.Name] = append(out.Topics, topic.Name), writerTo(t, topic)
	}
	then(s.flow, &graph.Node{Op: "ToOneOf", Output: out}, func(at scope, _ emit[K, V]) emit[K, V] {
		writers := map[string]*writer[K, V]{}
		for _, name := range out.Topics {
			writers[name] = openers[name](at)
		}
		return func(key K, value V, st stamp) error {
			at.enter()
			name := choose(recordOf(key, value, st))
			if w := writers[name]; w != nil {
				return w.write(key, some(value), st)
			}
			return fmt.Errorf("topic %q was chosen, but the sink's topics are %q", name, out.Topics)
		}
	})
}

func sink[K, In, V any](in flow[K, In], topic Topic[K, V], wire func(*writer[K, V]) emit[K, In]) {
	open := writerTo(in.topology(), topic)
	n := &graph.Node{Op: "To", Output: &graph.Output{Topics: []string{topic.Name}}}
	then(in, n, func(at scope, _ emit[K, V]) emit[K, In] { return wire(open(at)) })
}

// writer encodes records for one topic in one task.
type writer[K, V any] struct {
	at     scope
	topic  Topic[K, V]
	keys   codec[K]
	values codec[V]
	sink   graph.Sink

	out              record.Record
	keyBuf, valueBuf []byte
}

// writerTo settles a topic's serdes, and returns the function that opens it in a task.
func writerTo[K, V any](t *Topology, topic Topic[K, V]) func(scope) *writer[K, V] {
	t.checkTopic(topic.Name)
	keys, values := onTopic(t, topic.Name, codecFor(t, topic.Key), codecFor(t, topic.Value))
	return func(at scope) *writer[K, V] {
		return &writer[K, V]{at: at, topic: topic, keys: keys, values: values, sink: at.Sink(topic.Name)}
	}
}

func (w *writer[K, V]) write(key K, value Maybe[V], s stamp) (err error) {
	w.at.enter()
	w.out.Time, w.out.Headers, w.out.Value = s.Time, s.Headers, nil
	if w.out.Key, err = w.keys.encodeKey(&w.keyBuf, key, s); err != nil {
		return fmt.Errorf("key: %w", err)
	}
	if value.OK {
		if w.out.Value, err = w.values.encode(&w.valueBuf, value.Value); err != nil {
			return fmt.Errorf("value: %w", err)
		}
	}
	partition := -1
	if w.topic.Partition != nil {
		n := w.sink.Partitions()
		if partition = w.topic.Partition(key, value, n); partition < 0 || partition >= n {
			return fmt.Errorf("the partitioner chose partition %d, but topic %q has %d", partition, w.topic.Name, n)
		}
	}
	return w.sink.Write(int32(partition), &w.out)
}
