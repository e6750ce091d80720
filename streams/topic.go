package streams

import (
	"errors"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/serde"
)

// Topic is a Kafka topic with the types of its keys and values.
type Topic[K, V any] struct {
	Name  string
	Key   serde.Serde[K] // zero: by type
	Value serde.Serde[V] // zero: by type

	// Time gives the event time of a record that is read. Nil means its Kafka timestamp.
	Time func(K, V) time.Time
	// Adjust replaces the key of a record that is read, if it returns one, and its time, unless it
	// returns the zero time. It runs before Time, and sees tombstones too. A record whose new key is
	// already in the right partition is not repartitioned.
	Adjust func(r Record[K, Maybe[V]]) (key Maybe[K], at time.Time, err error)
	// Unwrap is for a topic whose records are envelopes, as in package debezium. It reads each record before Adjust, in place
	// of Key and Value, which then serve for the job's own topics and state. It only borrows the bytes, which are nil for null.
	// An absent key is null, and an absent value a tombstone. A record with neither is dropped and moves no time.
	// A table that is read with Unwrap emits no deletion of a row that it does not have.
	Unwrap func(Record[[]byte, []byte]) (Maybe[K], Maybe[V], error)
	// Read says how the topic is read.
	Read ReadOptions

	// Partition chooses the partition of a record that is written. Nil hashes the key as Java's producer does.
	// The value is absent for a tombstone.
	Partition func(key K, value Maybe[V], partitions int) int
}

// ReadOptions says how a topic is read. The zero value reads it from its earliest offset.
type ReadOptions struct {
	// A job that has never read the topic starts at its end, at the first record whose Kafka timestamp
	// is StartAt or later, or where the consumer group StartFromGroup has got to. Set at most one.
	StartAtEnd     bool
	StartAt        time.Time
	StartFromGroup string
	// LoadFirst reads the topic to its end before any that is joined or merged with it, whatever their timestamps.
	LoadFirst bool
	// Forward repartitions the topic from the start, rather than once a key is found in the wrong partition.
	Forward bool
	// SkipLost goes on from the oldest record left when Kafka has deleted unread ones, rather than ending the job.
	SkipLost bool
}

// Record is a key and a value with their event time and headers.
type Record[K, V any] struct {
	Key     K
	Value   V
	Time    time.Time
	Headers []Header
}

// Header is a Kafka record header: struct{ Key string; Value []byte }.
type Header = record.Header

// stamp is what travels from operator to operator beside a key and a value.
type stamp = graph.Stamp

func timeOf(ms int64) time.Time { return time.UnixMilli(ms).UTC() }

// anyTopic is a Topic without its types. A function is nil if the Topic's is.
type anyTopic struct {
	name       string
	key, value *codec
	read       ReadOptions
	time       func(key, value ref) time.Time
	// adjust writes the new key, if there is one, to into.
	adjust    func(into, key, value ref, r *record.Record) (keyed bool, at time.Time, err error)
	partition func(key, value ref, partitions int) int
	// unwrap writes to key and value, and says which of them the record has.
	unwrap func(key, value ref, r *record.Record) (keyed, valued bool, err error)
}

//go:noinline
func (topic Topic[K, V]) erased() *anyTopic {
	t := &anyTopic{name: topic.Name, key: codecOf(topic.Key), value: codecOf(topic.Value), read: topic.Read}
	if f := topic.Time; f != nil {
		t.time = func(key, value ref) time.Time { return f(*key.(*K), *value.(*V)) }
	}
	if f := topic.Adjust; f != nil {
		t.adjust = func(into, key, value ref, r *record.Record) (bool, time.Time, error) {
			adjusted, at, err := f(Record[K, Maybe[V]]{*key.(*K), maybeOf[V](value), timeOf(r.Time), r.Headers})
			if adjusted.OK {
				*into.(*K) = adjusted.Value
			}
			return adjusted.OK, at, err
		}
	}
	if f := topic.Unwrap; f != nil {
		t.unwrap = func(key, value ref, r *record.Record) (bool, bool, error) {
			k, v, err := f(Record[[]byte, []byte]{r.Key, r.Value, timeOf(r.Time), r.Headers})
			*key.(*K), *value.(*V) = k.Value, v.Value
			return k.OK, v.OK, err
		}
	}
	if f := topic.Partition; f != nil {
		t.partition = func(key, value ref, partitions int) int { return f(*key.(*K), maybeOf[V](value), partitions) }
	}
	return t
}

// codecIn gives package streamtest the topic's encoding.
func (topic *anyTopic) codecIn(t *Topology) graph.TopicCodec {
	scratch := NewTopology() // so that a test's own topics leave no mark on t
	scratch.serdes = t.serdes
	keys, values := onTopic(scratch, topic.name, codecFor(scratch, topic.key), codecFor(scratch, topic.value))
	refused := errors.Join(scratch.mistakes...)
	decode := func(c *codec, data []byte) (any, error) {
		decoded, err := c.slot().decode(data)
		if err != nil {
			return nil, err
		}
		return c.valueOf(decoded), nil
	}
	return graph.TopicCodec{
		Encode: func(key, value any) (k, v []byte, err error) {
			if refused != nil {
				return nil, nil, refused
			}
			if k, err = keys.encode(new([]byte), keys.refTo(key)); err == nil && value != nil {
				v, err = values.encode(new([]byte), values.refTo(value))
			}
			return k, v, err
		},
		Decode: func(k, v []byte) (key, value any, err error) {
			if refused != nil {
				return nil, nil, refused
			}
			if key, err = decode(keys, k); err == nil && (v != nil || values.nullable()) {
				value, err = decode(values, v)
			}
			return key, value, err
		},
	}
}
