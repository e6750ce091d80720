package streams

import (
	"reflect"
	"time"

	"github.com/levada-streams/levada/serde"
)

// ref points to a key or a value of the user's type. It holds a *K or a *V, or nil where a row may be absent.
//
// A ref is lent for one call. The receiver does not change what it points to, and makes a copy to keep it. An operator
// makes room for its own results once in each task, so passing a record on allocates nothing.
type ref any

// goType is all that the operators know about one of the user's types.
type goType struct {
	rtype reflect.Type
	zero  ref // shared by all tasks, and never written to
	new   func() ref
	copy  func(to, from ref)
	// valueOf returns what a ref points to, and refTo does the reverse. Both allocate.
	valueOf func(ref) any
	refTo   func(any) ref
	// newRow and newHeld make a struct and the room for its value, which is zero, in one allocation.
	newRow  func() *row
	newHeld func() *heldChange
	// standard returns the codec of the type's default serde.
	standard func() (*codec, error)

	// inner is the T of a Maybe[T] or a Windowed[T], and nil for any other type.
	inner *goType
	// absent and optional are set for a Maybe, and windowed for a Windowed. The last two point to its fields.
	absent   func(ref) bool
	optional func(ref) (value ref, ok *bool)
	windowed func(ref) (key ref, start, end *time.Time)
}

// composite is a type of this package whose serde is made from that of its type argument.
type composite interface {
	// expose sets inner and the functions that go with it, unless t is a user's type that only embeds the receiver.
	expose(t *goType)
}

//go:noinline
func typeFor[T any]() *goType {
	t := &goType{
		rtype: reflect.TypeOf((*T)(nil)).Elem(), zero: new(T),
		new:     func() ref { return new(T) },
		copy:    func(to, from ref) { *to.(*T) = *from.(*T) },
		valueOf: func(r ref) any { return *r.(*T) },
		refTo: func(value any) ref {
			typed, _ := value.(T)
			return &typed
		},
		newRow: func() *row {
			both := new(struct {
				row  row
				room T
			})
			both.row.value = &both.room
			return &both.row
		},
		newHeld: func() *heldChange {
			both := new(struct {
				held heldChange
				room T
			})
			both.held.now = &both.room
			return &both.held
		},
		standard: func() (*codec, error) {
			s, err := serde.Default[T]()
			return codecOf(s), err
		},
	}
	if c, ok := t.zero.(composite); ok {
		c.expose(t)
	}
	return t
}

func (t *goType) clone(r ref) ref {
	c := t.new()
	t.copy(c, r)
	return c
}

// maybeOf gives an absent value for nil.
func maybeOf[T any](r ref) Maybe[T] {
	if r == nil {
		return Maybe[T]{}
	}
	return Maybe[T]{*r.(*T), true}
}

func recordOf[K, V any](key, value ref, s stamp) Record[K, V] {
	return Record[K, V]{*key.(*K), *value.(*V), timeOf(s.Time), s.Headers()}
}
