package streams

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strings"
)

// go-cmp would do this job, but it lists methods by reflection. That keeps the linker from dropping any unused method,
// which adds a fifth to every user's binary and to the time of each link.

// maxNesting is where a comparison stops, so that it ends on values that refer to themselves.
const maxNesting = 10_000

// comparison finds the first difference between a value and its copy that a fold could see.
type comparison struct {
	depth int
	// followed has the pairs of pointers that have been compared.
	followed map[[2]any]bool
}

// difference describes that difference by its path from the values, or returns "" if there is none. Both must be addressable.
func (c *comparison) difference(was, is reflect.Value) string {
	c.depth++
	defer func() { c.depth-- }()
	same, known := judge(was, is)
	switch kind := was.Kind(); {
	case known:
	case c.depth > maxNesting:
		same = true
	case kind == reflect.Struct:
		return c.ofFields(was, is)
	case kind == reflect.Pointer:
		if pair := [2]any{was.Interface(), is.Interface()}; !c.followed[pair] {
			c.followed[pair] = true
			return c.difference(was.Elem(), is.Elem())
		}
		same = true
	case kind == reflect.Interface && was.Elem().Type() == is.Elem().Type():
		return c.difference(addressable(was.Elem()), addressable(is.Elem()))
	case (kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map) && was.Len() == is.Len():
		return c.ofElements(was, is)
	}
	if same {
		return ""
	}
	return fmt.Sprintf(" is %.60s, and comes back as %.60s", fmt.Sprintf("%#v", was), fmt.Sprintf("%#v", is))
}

// judge compares two values if that takes no look at their parts.
func judge(was, is reflect.Value) (same, known bool) {
	kind := was.Kind()
	if (kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Func) && (was.IsNil() || is.IsNil()) {
		return was.IsNil() == is.IsNil(), true
	}
	switch a, b := was.Addr().Interface(), is.Addr().Interface(); a := a.(type) {
	case *big.Rat:
		return a.Cmp(b.(*big.Rat)) == 0, true
	case *big.Float:
		return a.Cmp(b.(*big.Float)) == 0, true
	case *json.RawMessage:
		x, _ := json.Marshal(append(json.RawMessage(nil), *a...)) // which leaves the space out, and gives null for none
		y, _ := json.Marshal(append(json.RawMessage(nil), *b.(*json.RawMessage)...))
		return bytes.Equal(x, y), true
	}
	if equal := was.MethodByName("Equal"); kind != reflect.Interface && equal.IsValid() {
		if t := equal.Type(); t.NumIn() == 1 && t.NumOut() == 1 && is.Type().AssignableTo(t.In(0)) && t.Out(0).Kind() == reflect.Bool {
			return equal.Call([]reflect.Value{is})[0].Bool(), true
		}
	}
	switch kind {
	case reflect.Struct, reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Array, reflect.Map, reflect.Func:
		return false, false
	}
	return was.Equal(is) || was.CanFloat() && math.IsNaN(was.Float()) && math.IsNaN(is.Float()), true
}

func (c *comparison) ofFields(was, is reflect.Value) string {
	for i := range was.NumField() {
		f := was.Type().Field(i)
		if f.Name == "sizeCache" || strings.HasPrefix(f.Type.PkgPath(), "google.golang.org/protobuf/internal") {
			continue // Protobuf's own bookkeeping in a message
		}
		// Without NewAt, the methods of an unexported field could not be called.
		a, b := reflect.NewAt(f.Type, was.Field(i).Addr().UnsafePointer()), reflect.NewAt(f.Type, is.Field(i).Addr().UnsafePointer())
		if d := c.difference(a.Elem(), b.Elem()); d != "" {
			return "." + f.Name + d
		}
	}
	return ""
}

// ofElements takes an empty slice or map for the same as a nil one.
func (c *comparison) ofElements(was, is reflect.Value) string {
	if was.Kind() != reflect.Map {
		for i := range was.Len() {
			if d := c.difference(was.Index(i), is.Index(i)); d != "" {
				return fmt.Sprintf("[%d]%s", i, d)
			}
		}
		return ""
	}
	for key, value := range was.Seq2() {
		d := " does not come back"
		if back := is.MapIndex(key); back.IsValid() {
			d = c.difference(addressable(value), addressable(back))
		}
		if d != "" {
			return fmt.Sprintf("[%#v]%s", key, d)
		}
	}
	return ""
}

func addressable(v reflect.Value) reflect.Value {
	own := reflect.New(v.Type()).Elem()
	own.Set(v)
	return own
}
