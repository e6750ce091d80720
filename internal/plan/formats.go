package plan

import (
	"fmt"
	"unicode/utf8"

	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/schemaregistry"
	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/streams"
)

// The formats that a topic's keys and values can have. Each reads as, and is written from, JSON.
var (
	jsonValues = serde.New("json",
		func(dst []byte, v jsonval.Value) ([]byte, error) { return append(dst, v...), nil },
		parseJSON)

	textValues = serde.New("string",
		func(dst []byte, v jsonval.Value) ([]byte, error) { return append(dst, v.Text()...), nil },
		func(data []byte) (jsonval.Value, error) {
			if !utf8.Valid(data) {
				return "", fmt.Errorf("%.60q is not UTF-8 text", data)
			}
			return jsonval.Quote(string(data)), nil
		})

	longs      = serde.Int64()
	longValues = serde.New("long",
		func(dst []byte, v jsonval.Value) ([]byte, error) {
			n, err := decimal.Parse(v.Text())
			if long, whole := n.Int64(); err == nil && whole {
				return longs.Encode(dst, long)
			}
			return nil, fmt.Errorf("%s is not a whole number of 64 bits", v.Brief())
		},
		func(data []byte) (jsonval.Value, error) {
			long, err := longs.Decode(data)
			return jsonval.Value(decimal.Int(long).String()), err
		})

	formats = map[string]serde.Serde[jsonval.Value]{"json": jsonValues, "string": textValues, "long": longValues}
)

// parseJSON also reads what a serializer for JSON Schema has written, without a registry and so without its check.
func parseJSON(data []byte) (jsonval.Value, error) {
	v, err := jsonval.Parse(schemaregistry.Unframed(data))
	if err != nil && schemaregistry.Framed(data) {
		err = fmt.Errorf("%w; it starts as a record with a schema does: if it is one, set its format to avro, protobuf or json_schema", err)
	}
	return v, err
}

// The names that a file may give, the default first.
var (
	ValueFormats = []string{"json", "string", "avro", "protobuf", "json_schema"}
	KeyFormats   = []string{"string", "long", "json", "avro", "protobuf", "json_schema"}
)

// Encoding is how a topic's records are written.
type Encoding struct {
	Key, Value             string      // the names of two formats
	KeySchema, ValueSchema *Registered // nil for a format that has none
}

// DefaultEncoding is JSON under a text key.
var DefaultEncoding = Encoding{Key: "string", Value: "json"}

func (e Encoding) same(other Encoding) bool {
	return e.Key == other.Key && e.Value == other.Value && e.KeySchema.same(other.KeySchema) && e.ValueSchema.same(other.ValueSchema)
}

func (e Encoding) keys() serde.Serde[jsonval.Value] {
	if e.KeySchema != nil {
		return e.KeySchema.serde
	}
	return formats[e.Key]
}

func (e Encoding) values() serde.Serde[jsonval.Value] {
	if e.ValueSchema != nil {
		return e.ValueSchema.serde
	}
	return formats[e.Value]
}

// stored is values, except that state holds JSON where the topic has a schema, and so outlives any change to that.
func (e Encoding) stored() serde.Serde[jsonval.Value] {
	if e.ValueSchema == nil {
		return e.values()
	}
	return jsonValues.WithTopicForm(e.values().OnTopic)
}

// jsonKey says that steps see a key as JSON. One with a schema is text if it is a string, and the text of its JSON if not.
func (e Encoding) jsonKey() bool { return !e.textKey() && e.KeySchema == nil }

// textKey says that a key's bytes are its text. They need not be UTF-8, and pass through as they are.
func (e Encoding) textKey() bool { return e.Key == "string" }

// keyOf gives the key that an expression stands for. Equal numbers give the same text.
func keyOf(e Expr, s *expression.Scope) (Key, error) {
	if own, ok := e.(*expression.Expression); ok && own.String() == "key" && !s.JSONKey {
		return Key{Value: s.Key, OK: s.HasKey}, nil // its bytes may not be UTF-8
	}
	v, err := e.Eval(*s)
	if err != nil || v == jsonval.Null {
		return Key{}, err
	}
	text, err := v.Key()
	return Key{Value: text, OK: err == nil}, err
}

func nullAsAbsent(_ Key, v jsonval.Value) (streams.Maybe[jsonval.Value], error) {
	return streams.Maybe[jsonval.Value]{Value: v, OK: v != jsonval.Null}, nil
}
