package streams

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/serde"
)

// Register sets the serde for T wherever a topic, stream or store has none of its own.
// Call it before the operators that need it.
func Register[T any](t *Topology, s serde.Serde[T]) {
	typ := reflect.TypeFor[T]()
	if where, used := t.defaulted[typ]; used {
		t.mistake("the serde for %v is registered after %s used the default; register it first", typ, where)
	}
	if s.Format() == "" {
		t.mistake("the serde registered for %v is the zero value", typ)
	}
	t.serdes[typ] = s
}

// composite is a type of this package whose serde is made from that of its type argument.
type composite interface {
	// serdeIn returns a serde.Serde of the receiver's type.
	serdeIn(t *Topology) any
}

// serdeFor returns given, or if that is zero the serde that T has in t.
func serdeFor[T any](t *Topology, given serde.Serde[T]) serde.Serde[T] {
	if given.Format() != "" {
		return given
	}
	typ := reflect.TypeFor[T]()
	if s, ok := t.serdes[typ].(serde.Serde[T]); ok {
		return s
	}
	if c, ok := any(new(T)).(composite); ok {
		if s, ok := c.serdeIn(t).(serde.Serde[T]); ok { // not so for a user's type that only embeds one
			return s
		}
	}
	s, err := serde.Default[T]()
	if err != nil {
		t.mistake("%v", err)
	}
	t.defaulted[typ] = t.caller()
	return s
}

// codec is a serde that also knows about Kafka's null, which only a Maybe can stand for.
type codec[T any] struct {
	serde  serde.Serde[T]
	absent func(T) bool // nil unless T is a Maybe
	// These are set on one task's copy for a store of aggregates.
	dropped  [][]string
	survival *survival
}

func codecFor[T any](t *Topology, given serde.Serde[T]) codec[T] {
	c := codec[T]{serde: serdeFor(t, given)}
	if m, ok := any(new(T)).(interface{ absence() any }); ok {
		c.absent, _ = m.absence().(func(T) bool)
	}
	return c
}

// optionalCodec is codecFor for a type that need not have a serde. If it has none, the codec's has no format.
func optionalCodec[T any](at scope, given serde.Serde[T]) codec[T] {
	scratch := NewTopology()
	scratch.serdes = at.topology().serdes
	return codecFor(scratch, given)
}

// onTopic returns the codecs for the records of a user's topic, which may differ from those for stores and shuffles.
func onTopic[K, V any](t *Topology, topic string, keys codec[K], values codec[V]) (codec[K], codec[V]) {
	var keyErr, valueErr error
	keys.serde, keyErr = keys.serde.OnTopic(topic, true)
	values.serde, valueErr = values.serde.OnTopic(topic, false)
	if err := errors.Join(keyErr, valueErr); err != nil {
		t.mistake("topic %q: %v", topic, err)
	}
	return keys, values
}

// wrapped applies wrap both to a serde and to its form on a topic.
func wrapped[T, U any](s serde.Serde[T], wrap func(serde.Serde[T]) serde.Serde[U]) serde.Serde[U] {
	if s.Format() == "" {
		return serde.Serde[U]{}
	}
	return wrap(s).WithTopicForm(func(topic string, key bool) (serde.Serde[U], error) {
		form, err := s.OnTopic(topic, key)
		return wrap(form), err
	})
}

func formatsOf[K, V any](key codec[K], value codec[V]) graph.Formats {
	return graph.Formats{Key: key.serde.Format(), Value: value.serde.Format()}
}

// nullable reports whether T has a value that stands for null.
func (c codec[T]) nullable() bool { return c.absent != nil }

// encode returns the bytes of v, or nil for null. They live in *buf until it is used again.
func (c codec[T]) encode(buf *[]byte, v T) ([]byte, error) {
	if c.absent != nil && c.absent(v) {
		return nil, nil
	}
	b, err := c.serde.Encode((*buf)[:0], v)
	if err != nil {
		return nil, fmt.Errorf("encoding as %s: %w", c.serde.Format(), err)
	}
	*buf = b
	return b, nil
}

// encodeKey is encode for a record's key, which its stamp may say is null.
func (c codec[T]) encodeKey(buf *[]byte, key T, s stamp) ([]byte, error) {
	if s.NullKey {
		return nil, nil
	}
	return c.encode(buf, key)
}

// decode gives the zero value for null.
func (c codec[T]) decode(data []byte) (v T, err error) {
	if data == nil {
		return v, nil
	}
	if v, err = c.serde.Decode(data); err != nil {
		err = fmt.Errorf("decoding as %s: %w", c.serde.Format(), err)
	}
	return v, err
}

// append encodes v for a store or a shuffle, where null is not available: a Maybe gets a leading flag.
func (c codec[T]) append(dst []byte, v T) ([]byte, error) {
	if c.absent != nil {
		if c.absent(v) {
			return append(dst, 0), nil
		}
		dst = append(dst, 1)
	}
	dst, err := c.serde.Encode(dst, v)
	if err != nil {
		return nil, fmt.Errorf("encoding as %s: %w", c.serde.Format(), err)
	}
	return dst, nil
}

// parse reads what append wrote.
func (c codec[T]) parse(data []byte) (v T, err error) {
	switch {
	case c.absent == nil && data == nil:
		return c.decode([]byte{})
	case c.absent == nil:
		return c.decode(data)
	case len(data) == 0:
		return v, errors.New("a stored optional value has no flag")
	case data[0] == 0:
		return v, nil
	}
	return c.decode(data[1:])
}

// maybe is parse for bytes that are nil when there is no value.
func (c codec[T]) maybe(data []byte) (Maybe[T], error) {
	if data == nil {
		return Maybe[T]{}, nil
	}
	v, err := c.parse(data)
	return Maybe[T]{v, err == nil}, err
}
