package userfunc

import (
	"encoding/json"
	"reflect"
	"time"

	"github.com/levada-streams/levada/internal/lang/jsontype"
)

// Takes returns the kinds of value that argument i can have.
func (f *Func) Takes(i int) jsontype.Kinds { return typeOf(f.Parameter(i), 0).Kinds() }

// Gives returns the type of the result. It allows anything if that may be a time.Time or a time.Duration.
func (f *Func) Gives() jsontype.Type { return typeOf(f.fn.Type().Out(0), 0) }

// deepestType ends the walk through a type that holds itself.
const deepestType = 8

func typeOf(t reflect.Type, depth int) jsontype.Type {
	if depth == deepestType || HasOwnForm(t) || t == reflect.TypeFor[time.Duration]() || t == reflect.TypeFor[json.Number]() {
		return jsontype.Type{}
	}
	switch t.Kind() {
	case reflect.Interface:
		return jsontype.Type{}
	case reflect.Pointer:
		return typeOf(t.Elem(), depth+1)
	case reflect.Bool:
		return jsontype.Of(jsontype.Bool)
	case reflect.String:
		return jsontype.Of(jsontype.Text)
	case reflect.Slice, reflect.Array:
		if t.Elem().Kind() == reflect.Uint8 { // which may be base64
			return jsontype.Of(jsontype.Text | jsontype.Array)
		}
		return jsontype.ArrayOf(typeOf(t.Elem(), depth+1))
	case reflect.Map:
		return jsontype.MapOf(typeOf(t.Elem(), depth+1))
	case reflect.Struct:
		return jsontype.Of(jsontype.Object)
	default:
		return jsontype.Of(jsontype.Number)
	}
}
