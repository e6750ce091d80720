package streams

import (
	"fmt"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// To writes the stream to a topic, which is created if it is missing.
func (s Stream[K, V]) To(topic Topic[K, V]) {
	s.erased().to(topic.erased())
}

func (f *flow) to(topic *anyTopic) {
	f.refuseStaleRanks()
	open := writerTo(f.topology(), topic)
	then(f, sinkNode(topic), func(at scope, _ emit) emit { return open(at).write })
}

// To writes every update of the table to a topic, deletions as tombstones. The topic is created if it is missing.
func (t Table[K, V]) To(topic Topic[K, V]) {
	t.erased().to(topic.erased())
}

func (t *table) to(topic *anyTopic) {
	if s := t.rows.store; s != nil && t.rows.windows == nil { // the rows that the topic has are not written again
		s.Meaning.Add("step above the rows in "+topic.name, "", t.derivation())
	}
	open, n := writerTo(t.flow.topology(), topic), sinkNode(topic)
	n.Output.Rows = true
	then(t.flow, n, func(at scope, _ emit) emitChange {
		w := open(at)
		return func(key ref, c change, st stamp) error { return w.write(key, c.now, st) }
	})
}

// ToOneOf writes each record to the topic that choose names. A name that is not among the topics is a record error.
func (s Stream[K, V]) ToOneOf(choose func(Record[K, V]) string, topics ...Topic[K, V]) {
	erased := make([]*anyTopic, len(topics))
	for i := range topics {
		erased[i] = topics[i].erased()
	}
	s.erased().need("ToOneOf", choose == nil).toOneOf(erased, func(key, value ref, st stamp) string {
		return choose(recordOf[K, V](key, value, st))
	})
}

func (f *flow) toOneOf(topics []*anyTopic, choose func(key, value ref, s stamp) string) {
	t := f.topology()
	if f.refuseStaleRanks(); len(topics) == 0 {
		t.mistake("ToOneOf was given no topics")
	}
	out, openers := &graph.Output{}, map[string]func(scope) *writer{}
	for _, topic := range topics {
		if openers[topic.name] != nil {
			t.mistake("ToOneOf was given topic %q twice", topic.name)
		}
		out.Topics, openers[topic.name] = append(out.Topics, topic.name), writerTo(t, topic)
	}
	then(f, &graph.Node{Op: "ToOneOf", Output: out}, func(at scope, _ emit) emit {
		writers := map[string]*writer{}
		for _, name := range out.Topics {
			writers[name] = openers[name](at)
		}
		return func(key, value ref, st stamp) error {
			at.enter()
			name := choose(key, value, st)
			if w := writers[name]; w != nil {
				return w.write(key, value, st)
			}
			return fmt.Errorf("topic %q was chosen, but the sink's topics are %q", name, out.Topics)
		}
	})
}

func sinkNode(topic *anyTopic) *graph.Node {
	return &graph.Node{Op: "To", Output: &graph.Output{Topics: []string{topic.name}}}
}

// writer encodes records for one topic in one task.
type writer struct {
	at     scope
	topic  *anyTopic
	keys   *codec
	values *codec
	sink   graph.Sink

	out              record.Record
	keyBuf, valueBuf []byte
}

// writerTo settles a topic's serdes, and returns the function that opens it in a task.
func writerTo(t *Topology, topic *anyTopic) func(scope) *writer {
	t.checkTopic(topic.name)
	keys, values := onTopic(t, topic.name, codecFor(t, topic.key), codecFor(t, topic.value))
	return func(at scope) *writer {
		return &writer{at: at, topic: topic, keys: keys, values: values, sink: at.Sink(topic.name)}
	}
}

func (w *writer) write(key, value ref, s stamp) (err error) {
	w.at.enter()
	w.out.Time, w.out.Headers, w.out.Value = s.Time, s.Headers(), nil
	if w.out.Key, err = w.keys.encodeKey(&w.keyBuf, key, s); err != nil {
		return fmt.Errorf("key: %w", err)
	}
	if value != nil {
		if w.out.Value, err = w.values.encode(&w.valueBuf, value); err != nil {
			return fmt.Errorf("value: %w", err)
		}
	}
	partition := -1
	if w.topic.partition != nil {
		n := w.sink.Partitions()
		if partition = w.topic.partition(key, value, n); partition < 0 || partition >= n {
			return fmt.Errorf("the partitioner chose partition %d, but topic %q has %d", partition, w.topic.name, n)
		}
	}
	return w.sink.Write(int32(partition), &w.out)
}
