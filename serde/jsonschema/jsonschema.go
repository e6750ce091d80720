// Package jsonschema reads and writes topics in JSON that has a JSON Schema, in Confluent's wire format.
package jsonschema

import (
	"errors"
	"fmt"

	"github.com/levada-streams/levada/internal/schemaregistry"
	"github.com/levada-streams/levada/internal/schemaregistry/jsonschema"
	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/serde/registry"
)

// New returns a serde for keys or values, which are checked against schema when they are read and written.
// The schema is registered under TOPIC-value or TOPIC-key if it is not there. If it is empty, a record is checked
// against the schema whose id it holds, and written with its subject's.
//
// Stores and internal topics hold what serde.JSON gives, under its format, and need no registry.
func New[T any](r *registry.Client, schema string) (_ serde.Serde[T], err error) {
	if r == nil {
		return serde.Serde[T]{}, errors.New("jsonschema: the registry is nil")
	}
	source, plain := schemaregistry.Source{Text: schema}, serde.JSON[T]()
	var own schemaregistry.Schema
	if schema != "" {
		if own, err = jsonschema.Format.Compile(source); err != nil {
			return serde.Serde[T]{}, fmt.Errorf("jsonschema: %w", err)
		}
	}
	return plain.WithTopicForm(func(topic string, key bool) (serde.Serde[T], error) {
		subject := &schemaregistry.Subject{Client: (*schemaregistry.Client)(r), Format: jsonschema.Format, Topic: topic, Key: key, Own: own, Source: source}
		encode := func(dst []byte, v T) ([]byte, error) {
			value, err := plain.Encode(nil, v)
			if err != nil {
				return nil, err
			}
			return subject.Encode(dst, value)
		}
		decode := func(data []byte) (v T, err error) {
			if data, err = subject.Decode(data); err != nil {
				return v, err
			}
			return plain.Decode(data)
		}
		return serde.New(jsonschema.Format.Name, encode, decode), nil
	}), nil
}
