package streams

import (
	"errors"
	"strings"

	"github.com/levada-streams/levada/internal/model/direct"
	"github.com/levada-streams/levada/serde"
)

// Maybe is a value that may be absent. As a topic's key or value, an absent one is Kafka's null.
//
// Without a Maybe as its value, a stream drops the records whose value is null. Operators that keep state by key park those
// whose key is null in the topic ID-late, except that in an inner join they just match nothing. They are counted as null_value
// and null_key.
type Maybe[T any] struct {
	Value T
	OK    bool
}

// MaybeSerde makes a serde for present values into one for a topic that also holds nulls.
func MaybeSerde[T any](s serde.Serde[T]) serde.Serde[Maybe[T]] { return wrapped(s, optional[T]) }

func optional[T any](s serde.Serde[T]) serde.Serde[Maybe[T]] {
	f := funcsOf(s)
	either := serde.New(s.Format()+"?",
		func(dst []byte, m Maybe[T]) ([]byte, error) {
			if !m.OK {
				return nil, errAbsent
			}
			return f.Encode(dst, m.Value)
		},
		func(data []byte) (Maybe[T], error) {
			v, err := f.Decode(data)
			return Maybe[T]{v, err == nil}, err
		})
	if f.View != nil {
		direct.Of(either).(*direct.Funcs[Maybe[T]]).View = func(m *Maybe[T]) []byte {
			if !m.OK {
				return nil
			}
			return f.View(&m.Value)
		}
	}
	return either
}

var errAbsent = errors.New("an absent value has no bytes")

func (*Maybe[T]) expose(t *goType) {
	if _, ok := t.zero.(*Maybe[T]); ok {
		t.inner = typeFor[T]()
		t.absent = func(r ref) bool { return !r.(*Maybe[T]).OK }
		t.optional = func(r ref) (ref, *bool) {
			m := r.(*Maybe[T])
			return &m.Value, &m.OK
		}
	}
}

// present returns the value in a Maybe, or nil.
func (t *goType) present(maybe ref) ref {
	if value, ok := t.optional(maybe); *ok {
		return value
	}
	return nil
}

func (c *codec) wrapInMaybe(inner *codec) {
	c.format = inner.format + "?"
	c.enc = func(dst []byte, maybe ref) ([]byte, error) {
		if value := c.present(maybe); value != nil {
			return inner.enc(dst, value)
		}
		return nil, errAbsent
	}
	c.dec = func(into ref, data []byte) error {
		value, ok := c.optional(into)
		*ok = true
		return inner.dec(value, data)
	}
}

// orNil is the codec of rows, for which a nil ref is the absent value.
func (c *codec) orNil() *codec {
	rows := *c.goType
	rows.zero, rows.absent = nil, func(r ref) bool { return r == nil }
	rows.valueOf = func(r ref) any {
		if r == nil {
			return Maybe[any]{}
		}
		return Maybe[any]{c.valueOf(r), true}
	}
	return &codec{goType: &rows, format: c.format + "?", enc: c.enc, dec: c.dec}
}

// required undoes MaybeSerde.
func required[T any](s serde.Serde[Maybe[T]]) serde.Serde[T] {
	return serde.New(strings.TrimSuffix(s.Format(), "?"),
		func(dst []byte, v T) ([]byte, error) { return s.Encode(dst, Maybe[T]{v, true}) },
		func(data []byte) (T, error) {
			m, err := s.Decode(data)
			return m.Value, err
		})
}
