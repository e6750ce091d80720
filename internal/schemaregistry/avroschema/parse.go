package avroschema

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/iskorotkov/avro/v2"

	"github.com/levada-streams/levada/internal/schemaregistry"
)

// Registries hold names that Avro's specification does not allow, such as Debezium's for a server called shop-db.
// The library has only this switch for them, which is the whole program's.
func init() { avro.SkipNameValidation = true }

// parser hands schemas to the library, edited where that would read them otherwise than Java does.
type parser struct {
	names      avro.SchemaCache // the library's own is shared, and would mix up the versions of a name
	onlyWriter bool
	editUnion  func([]any) []any // may be nil
}

// exactDefault is a property that takes a field's default past the library, which reads each number as a float64.
const exactDefault = "levada.default"

func (p *parser) parse(text string) (avro.Schema, error) {
	given := text
	if tree, err := decode([]byte(text)); err == nil && json.Valid([]byte(text)) {
		edited, _ := json.Marshal(p.edit(tree)) //nolint:errchkjson // it came from JSON
		text = string(edited)
	}
	root, err := avro.ParseWithCache(text, "", &p.names)
	if err == nil {
		return root, settle(root)
	}
	// The library takes text that is not JSON for the name of a type.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(given), new(any))); ok {
		return nil, fmt.Errorf("line %d is not JSON: %w", 1+strings.Count(given[:max(0, syntax.Offset-1)], "\n"), syntax)
	}
	return nil, fmt.Errorf("%.300s", err) //nolint:errorlint // it may quote the whole schema, so it is cut short
}

func (p *parser) edit(schema any) any {
	switch s := schema.(type) {
	case []any:
		for i, branch := range s {
			s[i] = p.edit(branch)
		}
		if p.editUnion != nil {
			return p.editUnion(s)
		}
	case map[string]any:
		if def, ok := s["default"]; ok && p.onlyWriter {
			// A registry accepts defaults that the library refuses, such as null for ["string", "null"].
			// They play no part in reading what the schema has written.
			delete(s, "default")
		} else if ok {
			text, _ := json.Marshal(def) //nolint:errchkjson // it came from JSON
			s[exactDefault] = string(text)
		}
		// Nanoseconds are a plain long in stored values, and in the name of a key's format.
		if kind := s["logicalType"]; kind == string(avro.TimestampNanos) || kind == string(avro.LocalTimestampNanos) {
			delete(s, "logicalType")
		}
		fields, _ := s["fields"].([]any)
		for _, field := range fields {
			p.edit(field)
		}
		for _, inner := range []string{"type", "items", "values"} {
			if s[inner] != nil {
				s[inner] = p.edit(s[inner])
			}
		}
	}
	return schema
}

// settle checks the fields' names, and gives each default its digits back.
func settle(schema avro.Schema) (err error) {
	switch s := schema.(type) {
	case *avro.UnionSchema:
		for _, branch := range s.Types() {
			err = errors.Join(err, settle(branch))
		}
	case *avro.ArraySchema:
		return settle(s.Items())
	case *avro.MapSchema:
		return settle(s.Values())
	case *avro.RecordSchema:
		for i, f := range s.Fields() {
			if schemaregistry.IsMark(f.Name()) {
				return fmt.Errorf("a field of %s is called %s, a name that is kept for a union's branch: rename it", s.Name(), f.Name())
			} else if err := settle(f.Type()); err != nil {
				return err
			}
			text, _ := f.Prop(exactDefault).(string)
			if given, err := decode([]byte(text)); err == nil && given != nil {
				def := exact(f.Type(), f.Default(), given)
				if _, isLong := def.(int64); !isLong {
					continue // it needed no change, or has had it in place
				}
				if s.Fields()[i], err = avro.NewField(f.Name(), f.Type(), avro.WithAliases(f.Aliases()), avro.WithDefault(def)); err != nil {
					return err
				}
			}
		}
	}
	return err
}

// exact puts the longs of a default, as it was given, into what the library has made of it.
func exact(schema avro.Schema, parsed, given any) any {
	object, _ := parsed.(map[string]any)
	members, _ := given.(map[string]any)
	switch s := resolved(schema).(type) {
	case *avro.UnionSchema:
		return exact(s.Types()[0], parsed, given)
	case *avro.ArraySchema:
		items, _ := parsed.([]any)
		for i := range items {
			items[i] = exact(s.Items(), items[i], given.([]any)[i])
		}
	case *avro.MapSchema:
		for key := range object {
			object[key] = exact(s.Values(), object[key], members[key])
		}
	case *avro.RecordSchema:
		for _, f := range s.Fields() {
			if member, ok := members[f.Name()]; ok {
				object[f.Name()] = exact(f.Type(), object[f.Name()], member)
			} else if object[f.Name()] != nil && f.Default() != nil {
				object[f.Name()] = f.Default()
			}
		}
	default:
		number, _ := given.(json.Number)
		if n, err := number.Int64(); err == nil && s.Type() == avro.Long {
			return n
		}
	}
	return parsed
}

// ForGoTypes parses a schema for the library's own encoder and decoder.
//
// In an interface the library gives a date and a timestamp the same Go type, and so too the two times of day. It then
// writes either as the first. A union of such gets a further branch that has no Go type and is never written,
// which makes the library name the branch of each value, as it does in a union of records.
func ForGoTypes(text string) (avro.Schema, error) {
	added := 0
	p := parser{editUnion: func(branches []any) []any {
		var instants, timesOfDay int
		for _, branch := range branches {
			object, _ := branch.(map[string]any)
			kind, _ := object["logicalType"].(string)
			if _, ok := clocks[avro.LogicalType(kind)]; ok {
				instants++
			} else if kind == string(avro.TimeMillis) || kind == string(avro.TimeMicros) {
				timesOfDay++
			}
		}
		if instants < 2 && timesOfDay < 2 {
			return branches
		}
		added++
		return append(branches, map[string]any{"type": "fixed", "name": fmt.Sprint("levada.Unused", added), "size": 1})
	}}
	return p.parse(text)
}
