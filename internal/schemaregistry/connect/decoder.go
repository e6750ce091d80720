package connect

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/schemaregistry"
)

// A Decoder reads a key or a value that a converter has written, and gives its type. It is safe for concurrent use.
type Decoder func(data []byte) (jsonval.Value, *Type, error)

// mostTypes bounds what a Decoder remembers. A table's schema changes seldom, but any record may bring a new one.
const mostTypes = 256

// types remembers the Type of each schema.
type types struct {
	known sync.Map
	count atomic.Int64
}

func (ts *types) find(schema any) (*Type, bool) {
	t, ok := ts.known.Load(schema)
	found, _ := t.(*Type)
	return found, ok
}

func (ts *types) add(schema any, t *Type) *Type {
	if ts.count.Add(1)%mostTypes == 0 {
		ts.known.Clear()
	}
	ts.known.Store(schema, t)
	return t
}

// JSON reads what the JSON converter writes, with or without its schema beside the payload.
func JSON() Decoder {
	var seen types
	return func(data []byte) (jsonval.Value, *Type, error) {
		v, err := jsonval.Parse(schemaregistry.Unframed(data))
		if err != nil && schemaregistry.Framed(data) {
			err = fmt.Errorf("%w; it starts as a record with a schema does, and may need a registry and the format avro or protobuf", err)
		}
		if err != nil {
			return "", nil, err
		}
		schema, payload := Unwrap(v)
		if schema == jsonval.Null {
			return payload, Unstated, nil
		}
		t, ok := seen.find(schema)
		if !ok {
			t = seen.add(jsonval.Value(strings.Clone(string(schema))), parseType(gjson.Parse(string(schema))))
		}
		return payload, t, nil
	}
}

// Unwrap takes {"schema": …, "payload": …} apart. Any other value is its own payload, with a null schema.
func Unwrap(v jsonval.Value) (schema, payload jsonval.Value) {
	other := v.Kind() != jsonval.KindObject
	gjson.Parse(string(v)).ForEach(func(name, member gjson.Result) bool {
		switch {
		case name.Str == "schema" && (member.IsObject() || member.Type == gjson.Null):
			schema = jsonval.Value(member.Raw)
		case name.Str == "payload":
			payload = jsonval.Value(member.Raw)
		default:
			other = true
		}
		return !other
	})
	if other || schema == "" || payload == "" {
		return jsonval.Null, v
	}
	return schema, payload
}

// Registered makes a Decoder of a function that gives a record's JSON, and the schema that it was written with, or nil.
func Registered(decode func(data []byte) (jsonval.Value, schemaregistry.Schema, error)) Decoder {
	var seen types
	return func(data []byte) (jsonval.Value, *Type, error) {
		v, writer, err := decode(data)
		typed, ok := writer.(Typed)
		if err != nil || !ok {
			return v, nil, err
		}
		t, ok := seen.find(typed)
		if !ok {
			t = seen.add(typed, typed.ConnectType())
		}
		return v, t, nil
	}
}
