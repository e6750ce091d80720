// Package schemaregistry speaks Confluent's wire format: a zero byte, the id of a schema in a registry, and a payload.
// Its subpackages read and write the payloads of one format each, as plain JSON.
package schemaregistry

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/levada-streams/levada/internal/lang/jsontype"
)

// What one record may cost to decode, whatever its bytes claim.
const (
	MaxDepth  = 100
	MaxValues = 250_000
	MaxJSON   = 16 << 20
)

// The errors for passing those limits.
var (
	ErrDepth  = fmt.Errorf("it is nested more than %d deep", MaxDepth)
	ErrValues = fmt.Errorf("it holds more than %d values", MaxValues)
	ErrJSON   = fmt.Errorf("it takes more than %d MiB as JSON", MaxJSON>>20)
)

// Format is a language of schemas.
type Format struct {
	Name    string
	Type    sr.SchemaType
	Compile func(Source) (Schema, error)
	// AsRegistered, if not nil, fits a schema to the text that the registry has for it, which is what readers go by.
	AsRegistered func(own Schema, text string) (Schema, error)
}

// Source is the text of a schema.
type Source struct {
	Text    string
	Imports []Import // all that it refers to, each after those that it needs itself
	Message string   // the Protobuf message to write; empty for the first
	// OnlyWriter says that the schema serves only to read what was written with it.
	OnlyWriter bool
	// Key says that the schema is for keys. Their JSON is the key of stored rows, so its spelling never changes:
	// it has no marks, and a Protobuf Timestamp, Any or Decimal is not spelled as in a value.
	Key bool
}

// Import is a schema that another refers to by Name.
type Import struct {
	Name, Text string
	Needs      []string // the names that it refers to; only registering reads them
	Direct     bool     // the Source itself refers to it; likewise
	BuiltIn    bool     // Confluent's registry has it without a reference; likewise
}

// Schema is a compiled Source. It is safe for concurrent use. Its values are JSON, except in package protofile.
type Schema interface {
	// Read returns what this schema makes of a payload that was written with another of its format, or with itself.
	Read(writer Schema, payload []byte) ([]byte, error)
	// Write appends the payload for a value. It refuses a value that it would have to change.
	Write(dst, value []byte) ([]byte, error)
}

// Typed is a Schema whose values are JSON.
type Typed interface {
	// Gives returns the type of what Read returns. A float counts as a number, though a NaN or an infinity is text.
	Gives() jsontype.Type
	// Takes returns a type that has all that Write accepts. A field that it always has must be given.
	Takes() jsontype.Type
}

const headerSize = 5

// Framed reports whether data starts as the wire format does.
func Framed(data []byte) bool { return len(data) >= headerSize && data[0] == 0 }

// Unframed returns the JSON that follows the header of a record with a JSON Schema, and any other data as it is.
// Only a registry can tell a number there from Avro, whose 25 is the byte of the digit 2, so a number keeps its header.
func Unframed(data []byte) []byte {
	if id, payload, err := split(data); err == nil && id > 0 && len(payload) > 0 && strings.IndexByte(`{["tfn`, payload[0]) >= 0 {
		return payload
	}
	return data
}

var errUnframed = errors.New("it does not start with a zero byte and a schema's id: was it written without a registry?")

func split(data []byte) (id int, payload []byte, err error) {
	if !Framed(data) {
		return 0, nil, errUnframed
	}
	return int(int32(binary.BigEndian.Uint32(data[1:]))), data[headerSize:], nil
}

func appendHeader(dst []byte, id int) []byte {
	return binary.BigEndian.AppendUint32(append(dst, 0), uint32(id))
}

// fieldError says where in a record something is wrong.
type fieldError struct {
	path string
	err  error
}

func (e *fieldError) Error() string { return fmt.Sprintf("field %.200s: %v", e.path, e.err) }
func (e *fieldError) Unwrap() error { return e.err }

// InField puts a field's name before an error's path.
func InField(name string, err error) error {
	if inner, ok := errors.AsType[*fieldError](err); ok {
		return &fieldError{name + "." + inner.path, inner.err}
	}
	return &fieldError{name, err}
}
