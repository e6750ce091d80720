// Package connect gives Kafka Connect's logical types the spelling that Avro's have here: a decimal is a number,
// and a date or a timestamp is text. Connect's converters leave them as bytes and counts, and name them in the schema.
package connect

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/levada-streams/levada/internal/lang/jsontype"
)

// Type is the parts of a schema whose values need converting. It is nil if there are none.
type Type struct {
	logical *logical
	scale   int
	fields  map[string]*Type
	items   *Type
}

// Unstated is the type of JSON that comes with no schema.
var Unstated = new(Type)

// Typed is a schemaregistry.Schema that can tell which logical types a converter has named in it.
type Typed interface{ ConnectType() *Type }

// Logical returns the type of that name. scale is that of a decimal.
func Logical(name string, scale int) *Type {
	if l := logicals[name]; l != nil {
		return &Type{logical: l, scale: scale}
	}
	return nil
}

// ArrayOf returns the type of an array.
func ArrayOf(items *Type) *Type {
	if items == nil {
		return nil
	}
	return &Type{items: items}
}

// With adds a field to the type of an object, and returns that.
func (t *Type) With(name string, field *Type) *Type {
	if field == nil {
		return t
	}
	if t == nil {
		t = &Type{fields: map[string]*Type{}}
	}
	t.fields[name] = field
	return t
}

// Field returns the type of an object's field.
func (t *Type) Field(name string) *Type {
	if t == nil {
		return nil
	}
	return t.fields[name]
}

// Gives returns the type of what Convert makes of such values.
func (t *Type) Gives(raw jsontype.Type) jsontype.Type {
	switch {
	case t == nil:
		return raw
	case t.logical != nil:
		return jsontype.Of(t.logical.gives)
	case t.items != nil && raw.Kinds() == jsontype.Array:
		return jsontype.ArrayOf(t.items.Gives(raw.Element()))
	case raw.Kinds() != jsontype.Object:
		return jsontype.Type{}
	}
	fields := slices.Clone(raw.Fields())
	for i, f := range fields {
		fields[i].Type = t.fields[f.Name].Gives(f.Type)
	}
	return jsontype.ObjectOf(raw.Rest(), fields...)
}

// parseType reads the schema that Connect's JSON converter writes beside a payload.
func parseType(schema gjson.Result) (t *Type) {
	if t = Logical(schema.Get("name").Str, int(schema.Get("parameters.scale").Int())); t != nil {
		return t
	}
	if items := schema.Get("items"); items.IsObject() {
		return ArrayOf(parseType(items))
	}
	for _, field := range schema.Get("fields").Array() {
		t = t.With(field.Get("field").Str, parseType(field))
	}
	return t
}
