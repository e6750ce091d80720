package protoschema

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/schemaregistry/protofile"
)

// Gives allows for every message of the file, since each record says which one it is.
func (s *schema) Gives() jsontype.Type {
	t := typer{key: s.key, known: map[protoreflect.FullName]jsontype.Type{}}
	all := []jsontype.Type{t.message(s.messages[s.outline.Message])}
	for _, name := range slices.Sorted(maps.Keys(s.messages)) {
		if m := s.messages[name]; m.ParentFile().Path() == protofile.RootName && !m.IsMapEntry() {
			all = append(all, t.message(m))
		}
	}
	return jsontype.Union(all...)
}

func (s *schema) Takes() jsontype.Type {
	return typer{writing: true, known: map[protoreflect.FullName]jsontype.Type{}}.message(s.messages[s.outline.Message])
}

type typer struct {
	key, writing bool
	known        map[protoreflect.FullName]jsontype.Type // a message that holds itself is any object there
}

func (t typer) message(m protoreflect.MessageDescriptor) jsontype.Type {
	name := m.FullName()
	switch known, ok := t.known[name]; {
	case ok:
		return known
	case isWrapper(m):
		return t.field(m.Fields().Get(0))
	case name == timestampName && t.writing:
		return jsontype.Of(jsontype.Text | jsontype.Number)
	case name == timestampName:
		return jsontype.Of(jsontype.Text)
	case name == decimalName && t.writing:
		return jsontype.Of(jsontype.Number | jsontype.Object)
	case name == decimalName && !t.key:
		return jsontype.Of(jsontype.Number)
	case wellKnown(m):
		return jsontype.Type{}
	}
	t.known[name] = jsontype.Of(jsontype.Object)
	var fields []jsontype.Field
	for i := range m.Fields().Len() {
		f := m.Fields().Get(i)
		field := jsontype.Field{Name: string(f.Name()), Type: t.field(f), Always: !t.writing}
		if fields = append(fields, field); t.writing {
			fields = append(fields, jsontype.Field{Name: f.JSONName(), Type: field.Type}, jsontype.Field{Name: f.TextName(), Type: field.Type})
		}
	}
	t.known[name] = jsontype.ObjectOf(jsontype.Closed, fields...)
	return t.known[name]
}

func (t typer) field(f protoreflect.FieldDescriptor) jsontype.Type {
	switch {
	case f.IsMap():
		return jsontype.MapOf(t.value(f.MapValue()))
	case f.IsList():
		return jsontype.ArrayOf(t.value(f))
	}
	return t.value(f)
}

func (t typer) value(f protoreflect.FieldDescriptor) jsontype.Type {
	switch kind := f.Kind(); {
	case f.Message() != nil:
		return t.message(f.Message())
	case kind == protoreflect.BoolKind:
		return jsontype.Of(jsontype.Bool)
	case kind == protoreflect.StringKind || kind == protoreflect.BytesKind:
		return jsontype.Of(jsontype.Text)
	case t.writing, kind == protoreflect.EnumKind: // protojson takes a number in quotes, and a symbol that the schema lacks is read as its number
		return jsontype.Of(jsontype.Number | jsontype.Text)
	}
	return jsontype.Of(jsontype.Number)
}
