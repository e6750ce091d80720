package postgres

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/streams"
)

// typeOf returns what encoding/json makes of a type, as far as the check at the start needs: the names of its fields, or that it has none.
func typeOf(t reflect.Type) jsontype.Type {
	t = pointedTo(t)
	switch methods := reflect.PointerTo(t); {
	case methods.Implements(reflect.TypeFor[json.Marshaler]()), t.Kind() == reflect.Map, t.Kind() == reflect.Interface, isOfStreams(t, "Maybe"):
		return jsontype.Type{}
	case methods.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return jsontype.Of(jsontype.Text)
	case t.Kind() == reflect.Struct:
		return jsontype.ObjectOf(jsontype.Closed, fieldsOf(t, map[reflect.Type]bool{})...)
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		return jsontype.Of(jsontype.Array | jsontype.Text)
	}
	return jsontype.Of(jsontype.Bool | jsontype.Number | jsontype.Text)
}

func fieldsOf(t reflect.Type, seen map[reflect.Type]bool) (fields []jsontype.Field) {
	seen[t] = true
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch inner := pointedTo(f.Type); {
		case f.Tag.Get("json") == "-":
		case f.Anonymous && name == "" && inner.Kind() == reflect.Struct:
			if !seen[inner] {
				fields = append(fields, fieldsOf(inner, seen)...)
			}
		case f.IsExported():
			fields = append(fields, jsontype.Field{Name: cmp.Or(name, f.Name)})
		}
	}
	return fields
}

func pointedTo(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// isOfStreams reports whether t is an instance of a generic type of package streams.
func isOfStreams(t reflect.Type, generic string) bool {
	return t.PkgPath() == reflect.TypeFor[streams.Topology]().PkgPath() && strings.HasPrefix(t.Name(), generic+"[")
}
