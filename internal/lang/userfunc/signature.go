package userfunc

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// checkSignature returns the rest of a sentence that begins with the function's name.
func checkSignature(fn reflect.Value) error {
	if !fn.IsValid() || fn.Kind() == reflect.Func && fn.IsNil() {
		return errors.New("is nil: give a Go function, such as strings.ToUpper")
	}
	t, errorType := fn.Type(), reflect.TypeFor[error]()
	if t.Kind() != reflect.Func {
		return fmt.Errorf("is of type %v: give a Go function, such as strings.ToUpper", t)
	}
	if n := t.NumOut(); n == 0 || n > 2 || t.Out(0) == errorType || n == 2 && t.Out(1) != errorType {
		return fmt.Errorf("is a %v: it must return one value, or a value and an error", t)
	}
	for _, part := range append(slices.Collect(t.Ins()), t.Out(0)) {
		if bad := withoutJSON(part, map[reflect.Type]bool{}); bad != nil {
			return fmt.Errorf("is a %v, and JSON has no form for %v: use text, numbers, bool, time.Time, any, "+
				"or slices, maps and structs with exported fields", t, bad)
		}
	}
	return nil
}

// withoutJSON returns a type within t that encoding/json would refuse or leave empty, or nil.
func withoutJSON(t reflect.Type, seen map[reflect.Type]bool) reflect.Type {
	if seen[t] || HasOwnForm(t) {
		return nil
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return t
	case reflect.Interface:
		if t.NumMethod() > 0 {
			return t
		}
	case reflect.Map:
		if key := reflect.Zero(t.Key()); key.Kind() != reflect.String && !key.CanInt() && !key.CanUint() && !HasOwnForm(t.Key()) {
			return t
		}
		return withoutJSON(t.Elem(), seen)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return withoutJSON(t.Elem(), seen)
	case reflect.Struct:
		return fieldWithoutJSON(t, seen)
	default:
	}
	return nil
}

func fieldWithoutJSON(t reflect.Type, seen map[reflect.Type]bool) reflect.Type {
	empty := t.NumField() > 0
	for _, field := range reflect.VisibleFields(t) {
		if !field.IsExported() || field.Tag.Get("json") == "-" {
			continue
		}
		if empty = false; field.Anonymous && field.Type.Kind() == reflect.Struct {
			continue // its own fields are listed too
		}
		if bad := withoutJSON(field.Type, seen); bad != nil {
			return bad
		}
	}
	if empty {
		return t
	}
	return nil
}

// HasOwnForm says whether a type has methods that encoding/json uses in place of its own rules.
func HasOwnForm(t reflect.Type) bool {
	switch reflect.New(t).Interface().(type) {
	case json.Marshaler, json.Unmarshaler, encoding.TextMarshaler, encoding.TextUnmarshaler:
		return true
	}
	return false
}
