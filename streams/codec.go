package streams

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/model/direct"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/serde"
)

// Register sets the serde for T wherever a topic, stream or store has none of its own.
// Call it before the operators that need it.
//
// A key or value uses the serde that it arrived with, else the one registered for its type, else [serde.Default].
//
// An aggregate must come back from its bytes as it was, or a restart would change it. Each task reads back its first 256
// aggregates and every 256th after that, and ends the job if one differs. An Equal method on the type decides what counts as
// the same.
func Register[T any](t *Topology, s serde.Serde[T]) {
	t.register(codecOf(s))
}

func (t *Topology) register(c *codec) {
	if where, used := t.defaulted[c.rtype]; used {
		t.mistake("the serde for %v is registered after %s used the default; register it first", c.rtype, where)
	}
	if !c.chosen() {
		t.mistake("the serde registered for %v is the zero value", c.rtype)
	}
	t.serdes[c.rtype] = c
}

// codec is a type with a serde that works on refs. It also knows about Kafka's null, which only a Maybe can stand for.
type codec struct {
	*goType
	format string // empty if the serde has yet to be chosen
	enc    func(dst []byte, v ref) ([]byte, error)
	dec    func(into ref, data []byte) error
	// lend, if set, is dec for a value that may point into the data.
	lend func(into ref, data []byte) error
	// view, if set, is encode with no copy. It gives nil for an absent value.
	view func(v ref) []byte
	// onTopic is nil if the bytes are the same on every topic.
	onTopic func(topic string, key bool) (*codec, error)

	// A codec that was made from a serde.Serde has that. One that was made by around has its inner codec.
	serde any
	wraps *codec

	// These are set on one task's copy for a store of aggregates.
	dropped  [][]string
	survival *survival
}

//go:noinline
func codecOf[T any](s serde.Serde[T]) *codec {
	f := funcsOf(s)
	enc := func(dst []byte, v ref) ([]byte, error) { return f.Encode(dst, *v.(*T)) }
	dec := func(into ref, data []byte) (err error) {
		*into.(*T), err = f.Decode(data)
		return err
	}
	if f.EncodeFrom != nil {
		enc = func(dst []byte, v ref) ([]byte, error) { return f.EncodeFrom(dst, v.(*T)) }
		dec = func(into ref, data []byte) error { return f.DecodeInto(into.(*T), data) }
	}
	var lend func(ref, []byte) error
	if f.Lend != nil {
		lend = func(into ref, data []byte) error { return f.Lend(into.(*T), data) }
	}
	var view func(ref) []byte
	if f.View != nil {
		view = func(v ref) []byte { return f.View(v.(*T)) }
	}
	return &codec{
		goType: typeFor[T](), format: s.Format(), serde: s, enc: enc, dec: dec, lend: lend, view: view,
		onTopic: func(topic string, key bool) (*codec, error) {
			form, err := s.OnTopic(topic, key)
			return codecOf(form), err
		},
	}
}

// unchosen returns the codec of a T that has no serde yet.
//
//go:noinline
func unchosen[T any]() *codec { return &codec{goType: typeFor[T]()} }

func (c *codec) chosen() bool { return c.format != "" }

// same reports whether two codecs are known to give the same bytes: their formats have the same name, or one's serde is a copy of the other's.
func (c *codec) same(other *codec) bool {
	words := strings.FieldsFunc(c.format, func(r rune) bool { return strings.ContainsRune(" ,?", r) }) // one format may wrap another
	return c.format == other.format &&
		(c == other || !slices.Contains(words, direct.Unnamed) || c.serde != nil && other.serde != nil && direct.Of(c.serde) == direct.Of(other.serde))
}

// codecFor returns given, or if that is unchosen the codec that its type has in t.
func codecFor(t *Topology, given *codec) *codec {
	if given.chosen() {
		return given
	}
	if c := t.serdes[given.rtype]; c != nil {
		return c
	}
	if given.inner != nil {
		return given.around(codecFor(t, &codec{goType: given.inner}))
	}
	c, err := given.standard()
	if err != nil {
		t.mistake("%v", err)
	}
	t.defaulted[given.rtype] = t.caller()
	return c
}

// around returns the codec of t, a Maybe or a Windowed, that has the bytes of MaybeSerde or WindowedSerde.
func (t *goType) around(inner *codec) *codec {
	c := &codec{goType: t, wraps: inner}
	switch {
	case !inner.chosen():
		return c
	case t.optional != nil:
		c.wrapInMaybe(inner)
	default:
		c.wrapInWindow(inner)
	}
	c.onTopic = func(topic string, key bool) (*codec, error) {
		form, err := inner.forTopic(topic, key)
		return t.around(form), err
	}
	return c
}

// optionalCodec is codecFor for a type that need not have a serde. If it has none, the codec's has no format.
func optionalCodec(at scope, given *codec) *codec {
	scratch := NewTopology()
	scratch.serdes = at.topology().serdes
	return codecFor(scratch, given)
}

// onTopic returns the codecs for the records of a user's topic, which may differ from those for stores and shuffles.
func onTopic(t *Topology, topic string, keys, values *codec) (*codec, *codec) {
	keys, keyErr := keys.forTopic(topic, true)
	values, valueErr := values.forTopic(topic, false)
	if err := errors.Join(keyErr, valueErr); err != nil {
		t.mistake("topic %q: %v", topic, err)
	}
	return keys, values
}

func (c *codec) forTopic(topic string, key bool) (*codec, error) {
	if c.onTopic == nil {
		return c, nil
	}
	return c.onTopic(topic, key)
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

func formatsOf(key, value *codec) graph.Formats {
	return graph.Formats{Key: key.format, Value: value.format}
}

// nullable reports whether the type has a value that stands for null.
func (c *codec) nullable() bool { return c.absent != nil }

// encode returns the bytes of v, or nil for null. They live in *buf until it is used again.
func (c *codec) encode(buf *[]byte, v ref) ([]byte, error) {
	if c.absent != nil && c.absent(v) {
		return nil, nil
	}
	b, err := c.enc((*buf)[:0], v)
	if err != nil {
		return nil, fmt.Errorf("encoding as %s: %w", c.format, err)
	}
	*buf = b
	return notNull(b), nil
}

// encodeKey is encode for a record's key, which its stamp may say is null.
func (c *codec) encodeKey(buf *[]byte, key ref, s stamp) ([]byte, error) {
	if s.NullKey() {
		return nil, nil
	} else if c.view != nil {
		return c.view(key), nil
	}
	return c.encode(buf, key)
}

// append encodes v for a store or a shuffle, where null is not available: a Maybe gets a leading flag.
func (c *codec) append(dst []byte, v ref) ([]byte, error) {
	if c.absent != nil {
		if c.absent(v) {
			return append(dst, 0), nil
		}
		dst = append(dst, 1)
	}
	dst, err := c.enc(dst, v)
	if err != nil {
		return nil, fmt.Errorf("encoding as %s: %w", c.format, err)
	}
	return notNull(dst), nil
}

// slot is a codec with room for one value. What it decodes is valid until it decodes again, so each task has its own.
type slot struct {
	*codec
	room ref
}

func (c *codec) slot() slot { return slot{c, c.new()} }

// decode gives the zero value for null.
func (s slot) decode(data []byte) (ref, error) {
	if data == nil {
		return s.zero, nil
	}
	if err := s.dec(s.room, data); err != nil {
		return nil, fmt.Errorf("decoding as %s: %w", s.format, err)
	}
	return s.room, nil
}

// parse reads what append wrote.
func (s slot) parse(data []byte) (ref, error) {
	switch {
	case s.absent == nil:
		return s.decode(notNull(data))
	case len(data) == 0:
		return nil, errors.New("a stored optional value has no flag")
	case data[0] == 0:
		return s.zero, nil
	}
	return s.decode(data[1:])
}

// maybe is parse for bytes that are nil when there is no value.
func (s slot) maybe(data []byte) (ref, error) {
	if data == nil {
		return nil, nil
	}
	return s.parse(data)
}

// row is maybe for a stored row, and also returns its time.
func (s slot) row(stored []byte) (value ref, time int64, err error) {
	if stored == nil {
		return nil, 0, nil
	}
	head, err := layout.ParseRow(stored)
	if err == nil {
		value, err = s.parse(head.Value)
	}
	return value, head.Time, err
}

// funcsOf returns the functions inside a Serde. For one that it lacks there is its method, which says so.
func funcsOf[T any](s serde.Serde[T]) (f direct.Funcs[T]) {
	if inside := direct.Of(s).(*direct.Funcs[T]); inside != nil {
		f = *inside
	}
	if f.Encode == nil {
		f.Encode = s.Encode
	}
	if f.Decode == nil {
		f.Decode = s.Decode
	}
	return f
}
