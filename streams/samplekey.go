package streams

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
)

// If a key's bytes change, its row is not found again and a second one begins. The name of a format need not show that, so a
// store's fingerprint has the bytes of a made-up key. How that is made must never change, or every job would be refused.

// sampleKey describes the bytes of the made-up key, or is "" if the serde does not take it.
func (c *codec) sampleKey() (text string) {
	defer func() { _ = recover() }() // a serde need not expect a key that its job never has
	key := c.new()
	makeUp(reflect.ValueOf(key).Elem(), "", nil)
	data, err := c.enc(nil, key)
	if err != nil {
		return ""
	} else if len(data) > 40 {
		return fmt.Sprintf("%q and so on, with the hash %x", data[:24], xxhash.Sum64(data))
	}
	return fmt.Sprintf("%q", data)
}

// makeUp gives each exported field a value that depends only on its path, so that no two are likely to be the same.
func makeUp(v reflect.Value, path string, outer []reflect.Type) {
	t, n := v.Type(), 1000+xxhash.Sum64String(path)%9000
	if t.Size() == 1 {
		n = 17 + n%100
	}
	switch inner := append(outer, t); {
	case slices.Contains(outer, t):
	case t == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Date(2001, 1, int(n), 16, 5, 6, 789_123_456, time.UTC)))
	case v.CanInt():
		v.SetInt(int64(n))
	case v.CanUint():
		v.SetUint(n)
	case v.CanFloat():
		v.SetFloat(float64(n) + 0.125)
	case t.Kind() == reflect.Bool:
		v.SetBool(true)
	case t.Kind() == reflect.String:
		v.SetString(fmt.Sprintf(" Key é%d", n)) // which trimming, a change of case and another character set would each alter
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		makeUp(v.Elem(), path, inner)
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Array:
		if t.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(t, 2, 2))
		}
		for i := range v.Len() {
			makeUp(v.Index(i), fmt.Sprint(path, "[", i, "]"), inner)
		}
	case t.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
			case field.Anonymous && name == "" && field.Type.Kind() == reflect.Struct:
				makeUp(value, path, inner)
			case field.IsExported():
				makeUp(value, path+"."+cmp.Or(name, field.Name), inner)
			}
		}
	}
}
