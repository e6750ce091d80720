// Package avro reads and writes topics in Avro, in Confluent's wire format.
//
// Go types map to schemas as in github.com/iskorotkov/avro/v2, by `avro:"name"` tags. A record is read with the schema
// whose id it holds, and resolved to the serde's. One is written with the serde's schema, which is registered
// under TOPIC-value or TOPIC-key if it is not there. Stores and internal topics need no registry.
//
// A *big.Rat with more digits after the point than the schema's scale is refused.
// Importing this package sets the library's SkipNameValidation for the whole program, since registries hold names with hyphens.
package avro

import (
	"crypto/sha256"
	"errors"
	"fmt"

	library "github.com/iskorotkov/avro/v2"

	"github.com/levada-streams/levada/internal/schemaregistry"
	"github.com/levada-streams/levada/internal/schemaregistry/avroschema"
	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/serde/registry"
)

// Value returns the serde for values of a schema. Its format is "avro" whatever the schema: state holds values by
// their fields' names, and is read with the defaults and aliases of the schema that the job has now.
func Value[T any](r *registry.Client, schema string) (serde.Serde[T], error) {
	c, err := newCodec[T](r, schema)
	if err != nil {
		return serde.Serde[T]{}, err
	}
	return serde.New("avro", c.save, c.restore).WithTopicForm(func(topic string, key bool) (serde.Serde[T], error) {
		if key {
			return serde.Serde[T]{}, errors.New("avro.Value is not for keys, which a change of schema would split: use avro.Key")
		}
		return c.onTopic(topic, key)
	}), nil
}

// Key returns the serde for keys of a schema. Keys that resolve to the same value are the same key, whatever ids
// they were written with. Its format names the schema, so a job with state refuses another, under which its keys
// would have other bytes. Keys of the schema "string" or "long" have the format and bytes of serde.Default.
func Key[T any](r *registry.Client, schema string) (serde.Serde[T], error) {
	c, err := newCodec[T](r, schema)
	if err != nil {
		return serde.Serde[T]{}, err
	}
	sum := sha256.Sum256([]byte(c.schema.Canonical))
	s := serde.New(fmt.Sprintf("avro key %x", sum[:6]), c.appendKey, c.unmarshal)
	if c.schema.Canonical == `"string"` || c.schema.Canonical == `"long"` {
		s, err = serde.Default[T]() // so that they join with plain keys
	}
	return s.WithTopicForm(c.onTopic), err
}

type codec[T any] struct {
	client *schemaregistry.Client
	text   string
	schema *avroschema.Schema
	bound  library.Schema // the same, for api
	api    library.API
	// decimals says that the schema has one.
	decimals bool
}

func newCodec[T any](r *registry.Client, text string) (*codec[T], error) {
	if r == nil {
		return nil, errors.New("avro: the registry is nil")
	}
	schema, err := avroschema.Compile(schemaregistry.Source{Text: text})
	if err != nil {
		return nil, fmt.Errorf("avro: %w", err)
	}
	bound, err := avroschema.ForGoTypes(text)
	if err != nil {
		return nil, fmt.Errorf("avro: %w", err)
	}
	// Check has seen that each length is true before the Avro library allocates it.
	api := library.Config{MaxByteSliceSize: -1, DisableBlockSizeHeader: true}.Freeze()
	return &codec[T]{(*schemaregistry.Client)(r), text, schema, bound, api, hasDecimals(bound)}, nil
}

func (c *codec[T]) onTopic(topic string, key bool) (serde.Serde[T], error) {
	subject := &schemaregistry.Subject{
		Client: c.client, Format: avroschema.Format, Topic: topic, Key: key, Own: c.schema, Source: schemaregistry.Source{Text: c.text},
	}
	datum := c.append
	if key {
		datum = c.appendKey
	}
	return serde.New("avro", func(dst []byte, v T) ([]byte, error) {
		dst, _, err := subject.Header(dst)
		if err != nil {
			return nil, err
		}
		out, err := datum(dst, v)
		if err != nil {
			return nil, err
		}
		return c.schema.Payload(out, len(dst)), nil
	}, func(data []byte) (T, error) { return c.decode(topic, key, data) }), nil
}

func (c *codec[T]) decode(topic string, key bool, data []byte) (v T, err error) {
	opened, payload, err := c.client.Open(topic, key, data, avroschema.Format)
	if err != nil {
		return v, err
	}
	writer := opened.(*avroschema.Schema)
	if writer.Canonical == c.schema.Canonical {
		return c.unmarshal(writer.Datum(payload))
	}
	saved, err := c.schema.Save(writer, writer.Datum(payload))
	if err != nil {
		return v, err
	}
	return c.restore(saved)
}

func (c *codec[T]) append(dst []byte, v T) ([]byte, error) {
	datum, err := c.marshal(v)
	return append(dst, datum...), err
}

// appendKey takes the way through JSON, which puts the entries of maps in order.
func (c *codec[T]) appendKey(dst []byte, v T) ([]byte, error) {
	saved, err := c.save(nil, v)
	if err != nil {
		return nil, err
	}
	datum, err := c.schema.Restore(saved)
	return append(dst, datum...), err
}

func (c *codec[T]) unmarshal(datum []byte) (v T, err error) {
	if err = c.schema.Check(datum); err == nil {
		err = c.api.Unmarshal(c.bound, datum, &v)
	}
	return v, err
}

func (c *codec[T]) save(dst []byte, v T) ([]byte, error) {
	datum, err := c.marshal(v)
	if err != nil {
		return nil, err
	}
	saved, err := c.schema.Save(c.schema, datum)
	return append(dst, saved...), err
}

func (c *codec[T]) restore(saved []byte) (v T, err error) {
	datum, err := c.schema.Restore(saved)
	if err != nil {
		return v, err
	}
	return c.unmarshal(datum)
}
