// Package avroschema turns Avro payloads into plain JSON and back.
//
// The Avro library parses the schemas. The bytes are walked here, because its decoders believe the counts in a record,
// nest without limit, and resolve a decimal without regard to its scale.
package avroschema

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/iskorotkov/avro/v2"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/levada-streams/levada/internal/schemaregistry"
)

// Format is Avro.
var Format = &schemaregistry.Format{Name: "avro", Type: sr.TypeAvro, Compile: func(s schemaregistry.Source) (schemaregistry.Schema, error) {
	schema, err := Compile(s)
	if err != nil {
		return nil, err
	}
	return schema, nil
}}

// Schema is a confluent.Schema.
type Schema struct {
	Root avro.Schema
	// Canonical is equal for schemas that give the same bytes the same meaning.
	Canonical string
	key       bool
}

// Compile parses a schema.
func Compile(s schemaregistry.Source) (*Schema, error) {
	p, schema := parser{onlyWriter: s.OnlyWriter}, &Schema{key: s.Key}
	for _, imported := range s.Imports {
		if _, err := p.parse(imported.Text); err != nil {
			return nil, fmt.Errorf("its reference %s: %w", imported.Name, err)
		}
		schema.Canonical += imported.Text // the canonical form has only a reference's name
	}
	var err error
	if schema.Root, err = p.parse(s.Text); err != nil {
		return nil, fmt.Errorf("not an Avro schema: %w", err)
	}
	schema.Canonical += schema.Root.String()
	return schema, nil
}

// Datum returns the Avro in a record's payload. They differ for the schema "bytes", whose length Confluent leaves out.
func (s *Schema) Datum(payload []byte) []byte {
	if s.Root.Type() == avro.Bytes {
		return appendBytes(nil, payload)
	}
	return payload
}

// Payload is the reverse of Datum, for the Avro that b has from start on. It works in place.
func (s *Schema) Payload(b []byte, start int) []byte {
	if s.Root.Type() != avro.Bytes {
		return b
	}
	_, size := binary.Varint(b[start:])
	return slices.Delete(b, start, start+size)
}

// Read implements confluent.Schema.
func (s *Schema) Read(writer schemaregistry.Schema, payload []byte) ([]byte, error) {
	from := writer.(*Schema)
	return s.read(reader{in: from.Datum(payload), marked: !s.key}, from)
}

// Write implements confluent.Schema.
func (s *Schema) Write(dst, value []byte) ([]byte, error) {
	out, err := s.write(writer{out: dst}, value)
	if err != nil {
		return nil, err
	}
	return s.Payload(out, len(dst)), nil
}

// Save is Read, but of a datum and for Restore: each value of a union is wrapped in the name of its branch.
func (s *Schema) Save(writer *Schema, datum []byte) ([]byte, error) {
	return s.read(reader{in: datum, tagged: true}, writer)
}

// Restore returns the datum for what this schema, or an earlier one, has saved.
func (s *Schema) Restore(saved []byte) ([]byte, error) { return s.write(writer{saved: true}, saved) }

// Check reports whether a datum is whole and within the limits, and so safe for the library.
func (s *Schema) Check(datum []byte) error {
	r := reader{in: datum}
	return r.end(r.skip(s.Root, 0))
}

func (s *Schema) read(r reader, writer *Schema) ([]byte, error) {
	r.out = make([]byte, 0, 64+min(4*len(r.in), 1<<16))
	err := r.end(r.value(writer.Root, s.Root, make(schemaregistry.Pointer, 0, pointerRoom), 0))
	return r.out, err
}

func (s *Schema) write(w writer, value []byte) ([]byte, error) {
	v, err := decode(value)
	if err == nil {
		err = w.value(s.Root, v, make(schemaregistry.Pointer, 0, pointerRoom), 0)
	}
	return w.out, err
}

// pointerRoom lets most records be walked with one allocation for all their pointers.
const pointerRoom = 128

// decode keeps a number's digits. Of two members with one name, the last counts.
func decode(text []byte) (v any, err error) {
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	err = d.Decode(&v)
	return v, err
}

func resolved(s avro.Schema) avro.Schema {
	if ref, ok := s.(*avro.RefSchema); ok {
		return ref.Schema()
	}
	return s
}

// nameOf names a branch of a union.
func nameOf(s avro.Schema) string {
	if named, ok := resolved(s).(avro.NamedSchema); ok {
		return named.FullName()
	}
	return string(s.Type())
}

// tag goes before the name of a branch in saved JSON.
const tag = "$"

func logical(s avro.Schema) avro.LogicalSchema {
	if l, ok := s.(avro.LogicalTypeSchema); ok {
		return l.Logical()
	}
	return nil
}

// symbol returns the index of an enum's symbol, or of its default if that may stand in.
func symbol(enum *avro.EnumSchema, name string, orDefault bool) (int, error) {
	i := slices.Index(enum.Symbols(), name)
	if i < 0 && orDefault && enum.HasDefault() {
		i = slices.Index(enum.Symbols(), enum.Default())
	}
	if i < 0 {
		return 0, fmt.Errorf("%.60q is not a symbol of %s", name, enum.Name())
	}
	return i, nil
}
