package userfunc

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

var errNoValue = errors.New("it is null or missing, which would pass for zero: give it a value with ??, or take a pointer")

// checkFilled takes a value that has been decoded into a t, and refuses it if a part of the t was left at zero for want of a value.
func checkFilled(v jsonval.Value, t reflect.Type) error {
	switch kind := t.Kind(); {
	case v == jsonval.Null && !canBeNil(t) && !zeroIsNull(t):
		return errNoValue
	case v.Kind() != jsonval.KindArray && v.Kind() != jsonval.KindObject || HasOwnForm(t):
	case kind == reflect.Pointer:
		return checkFilled(v, t.Elem())
	case kind == reflect.Slice || kind == reflect.Array:
		return checkElements(v, t)
	case kind == reflect.Map:
		for name, member := range v.Members() {
			if err := checkFilled(member, t.Elem()); err != nil {
				return fmt.Errorf("field %.60q: %w", name, err)
			}
		}
	case kind == reflect.Struct:
		return checkFields(v, t)
	}
	return nil
}

// zeroIsNull reports whether t has a null of its own, as the nullable types of database libraries do.
func zeroIsNull(t reflect.Type) bool {
	text, err := json.Marshal(reflect.New(t).Interface())
	return err == nil && jsonval.Value(text) == jsonval.Null
}

func checkElements(array jsonval.Value, t reflect.Type) error {
	n := 0
	for element := range array.Elements() {
		if err := checkFilled(element, t.Elem()); err != nil {
			return fmt.Errorf("element %d: %w", n, err)
		}
		n++
	}
	if t.Kind() == reflect.Array && n != t.Len() {
		return fmt.Errorf("its length is %d, not %d", n, t.Len())
	}
	return nil
}

// checkFields lets a field be null or missing if its tag says that this stands for zero.
func checkFields(object jsonval.Value, t reflect.Type) error {
	var whole []int // the last field whose own fields, if it is embedded, are not those of the object
	for _, field := range reflect.VisibleFields(t) {
		if whole != nil && slices.Equal(field.Index[:min(len(whole), len(field.Index))], whole) {
			continue
		}
		tag := field.Tag.Get("json")
		name, options, _ := strings.Cut(tag, ",")
		if field.Anonymous && name == "" && field.Type.Kind() == reflect.Struct {
			continue // its own fields come next
		}
		if whole = field.Index; tag == "-" || !field.IsExported() {
			continue
		}
		name = cmp.Or(name, field.Name)
		var found [1]jsonval.Value
		object.Pick([]string{name}, true, found[:])
		v := cmp.Or(found[0], jsonval.Null)
		if v == jsonval.Null && (strings.Contains(options, "omitempty") || strings.Contains(options, "omitzero")) {
			continue
		} else if err := checkFilled(v, field.Type); err != nil {
			return fmt.Errorf("field %q: %w", name, err)
		}
	}
	return nil
}
