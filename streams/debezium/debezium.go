// Package debezium reads the topics that Debezium writes, as the rows of the tables that they follow.
package debezium

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/schemaregistry"
	"github.com/levada-streams/levada/internal/schemaregistry/avroschema"
	"github.com/levada-streams/levada/internal/schemaregistry/changes"
	"github.com/levada-streams/levada/internal/schemaregistry/connect"
	"github.com/levada-streams/levada/internal/schemaregistry/jsonschema"
	"github.com/levada-streams/levada/internal/schemaregistry/protoschema"
	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/serde/registry"
	"github.com/levada-streams/levada/streams"
)

// Topic returns a change topic for reading, in which an insertion, an update and a snapshot give the new row, and a deletion
// is a tombstone. The records may be JSON, with or without their schemas. With a registry, which may be nil, they may also
// be in Avro, Protobuf or JSON Schema.
//
// K and V are decoded as by [serde.JSON]. K is the value of a primary key that has one column, and else a struct of the
// columns. As a string it takes any key's text. For a stream from a table that has no primary key, it is struct{}.
// Where a record has a schema, a decimal is a number, which a json.Number keeps exact, and a timestamp fits a time.Time.
//
// An event that a table cannot follow, such as a truncation, is a record error. The topic's Time and Adjust see the row.
// For envelopes of another kind, write a Topic.Unwrap of your own.
func Topic[K, V any](name string, r *registry.Client) streams.Topic[K, V] {
	read, keys, rows := reader(name, (*schemaregistry.Client)(r), reflect.TypeFor[K]()), serde.JSON[K](), serde.JSON[V]()
	unwrap := func(in streams.Record[[]byte, []byte]) (key streams.Maybe[K], row streams.Maybe[V], err error) {
		k, v, err := read(in.Key, in.Value)
		if key.OK = k != jsonval.Null; err == nil && key.OK {
			if key.Value, err = keys.Decode([]byte(k)); err != nil {
				err = fmt.Errorf("key: %s: %w", k.Brief(), err)
			}
		}
		if row.OK = v != jsonval.Null; err == nil && row.OK {
			if row.Value, err = rows.Decode([]byte(v)); err != nil {
				err = fmt.Errorf("value: after: %w", err)
			}
		}
		return key, row, err
	}
	return streams.Topic[K, V]{Name: name, Unwrap: unwrap}
}

var errNoKey = errors.New("the change event has no key: give its table a primary key, or name its columns in the connector's " +
	"message.key.columns; a stream can do without, with struct{} for the type of its keys")

// reader returns the function that gives a record's key, spelled for the given type, and its new row.
func reader(topic string, client *schemaregistry.Client, keys reflect.Type) func(key, value []byte) (k, row jsonval.Value, err error) {
	events := changes.Reader{Keys: decoder(client, topic, true), Values: decoder(client, topic, false)}
	return func(key, value []byte) (k, row jsonval.Value, err error) {
		e, err := events.Read(key, value)
		switch k = e.PlainKey(); {
		case err != nil || keys == reflect.TypeFor[struct{}]():
			k = jsonval.Null
		case k == jsonval.Null && e.Op != changes.Nothing && e.Op != changes.Tombstone:
			err = errNoKey
		case k != jsonval.Null:
			k, err = spell(k, keys)
		}
		return k, e.After, err
	}
}

// spell makes text of a key for a string, and a number of text for a number, which is how a tombstone from MongoDB has one.
func spell(key jsonval.Value, t reflect.Type) (jsonval.Value, error) {
	text, err := key.Key()
	if t.Kind() == reflect.String {
		return jsonval.Quote(text), err
	} else if t.Kind() >= reflect.Int && t.Kind() <= reflect.Float64 && err == nil {
		return jsonval.ParseText(text)
	}
	return key, err
}

// decoder tells by each record's first byte whether it needs the registry.
func decoder(client *schemaregistry.Client, topic string, key bool) connect.Decoder {
	plain := connect.JSON()
	registered := connect.Registered(func(data []byte) (jsonval.Value, schemaregistry.Schema, error) {
		writer, payload, err := client.Open(topic, key, data, avroschema.Format, protoschema.Format, jsonschema.Format)
		if err == nil {
			payload, err = writer.Read(writer, payload)
		}
		if err != nil {
			return "", nil, err
		}
		v, err := jsonval.Parse(payload)
		return v, writer, err
	})
	return func(data []byte) (jsonval.Value, *connect.Type, error) {
		if client != nil && schemaregistry.Framed(data) {
			return registered(data)
		}
		return plain(data)
	}
}
