// Package serde turns keys and values into the bytes that Kafka holds, and back.
//
// Strings, bytes and numbers have the same bytes as in Kafka's Java client, so
// topics can be shared with Java programs. Everything else is [JSON] by
// [Default], or an encoding of your own made with [New]. The subpackages have
// Avro, Protobuf and JSON Schema, with a schema registry.
package serde

import (
	"fmt"
	"reflect"

	"github.com/levada-streams/levada/internal/model/direct"
)

// A Serde encodes and decodes values of type T. It is safe for concurrent use.
// The zero Serde means "not chosen": it has no format, and its methods fail.
type Serde[T any] struct {
	format string
	funcs  *direct.Funcs[T] // also tells a Serde and its copies from any other
	form   func(topic string, key bool) (Serde[T], error)
}

func init() {
	direct.Of = func(serde any) any { return serde.(interface{ inside() any }).inside() }
}

func (s Serde[T]) inside() any { return s.funcs }

// New makes a Serde from two functions, which must be safe for concurrent use.
//
// format is a short, stable name for the encoding, "custom" if empty. It is
// stored with a job's state, so that a change of encoding is noticed.
// Give one: inputs whose key serdes have no name are repartitioned to meet,
// unless they share one Serde.
//
// enc appends v to dst and keeps neither. Keys are equal when their bytes are,
// so it must give equal keys equal bytes. dec only borrows data, and copies
// whatever it keeps. Either may be nil if values only go the other way.
func New[T any](format string, enc func(dst []byte, v T) ([]byte, error), dec func(data []byte) (T, error)) Serde[T] {
	if format == "" {
		format = direct.Unnamed
	}
	return Serde[T]{format: format, funcs: &direct.Funcs[T]{Encode: enc, Decode: dec}}
}

// WithTopicForm returns a Serde that is s in a job's stores and internal topics, and what form returns for the keys or
// values of a topic that the job reads or writes. That suits bytes which depend on the topic or on a schema registry.
func (s Serde[T]) WithTopicForm(form func(topic string, key bool) (Serde[T], error)) Serde[T] {
	s.form = form
	return s
}

// OnTopic returns the Serde for a topic's keys or values. That is s, unless it was made by [Serde.WithTopicForm].
func (s Serde[T]) OnTopic(topic string, key bool) (Serde[T], error) {
	if s.form == nil {
		return s, nil
	}
	return s.form(topic, key)
}

// Format names the encoding, such as "string", "long" or "json".
// It is empty only for the zero Serde.
func (s Serde[T]) Format() string { return s.format }

// Encode appends v to dst and returns the result, which the caller owns.
// On success that is never nil, which Kafka would take for a deletion.
// On failure it is dst, with nothing appended.
func (s Serde[T]) Encode(dst []byte, v T) ([]byte, error) {
	if s.funcs == nil || s.funcs.Encode == nil {
		return dst, lacks((*T)(nil), "an encoder")
	}
	out, err := s.funcs.Encode(dst, v)
	if err != nil {
		return dst, err
	}
	if out == nil {
		out = []byte{}
	}
	return out, nil
}

// Decode reads one value from the whole of data. The value shares no memory
// with data, which the caller may reuse at once.
func (s Serde[T]) Decode(data []byte) (T, error) {
	if s.funcs == nil || s.funcs.Decode == nil {
		var zero T
		return zero, lacks((*T)(nil), "a decoder")
	}
	return s.funcs.Decode(data)
}

//go:noinline
func lacks(pointer any, part string) error {
	return fmt.Errorf("serde: the Serde for %v lacks %s: give one to serde.New, or use serde.Default", reflect.TypeOf(pointer).Elem(), part)
}
