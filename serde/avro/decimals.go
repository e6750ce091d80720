package avro

import (
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"

	library "github.com/iskorotkov/avro/v2"
)

// marshal refuses a decimal with more digits after the point than its schema has, which the library would cut off in silence.
func (c *codec[T]) marshal(v T) ([]byte, error) {
	datum, err := c.api.Marshal(c.bound, v)
	if err != nil || !c.decimals {
		return datum, err
	}
	var written T
	if err := c.api.Unmarshal(c.bound, datum, &written); err != nil {
		return nil, err
	}
	if cut := cutDecimal(reflect.ValueOf(v), reflect.ValueOf(written)); cut != nil {
		return nil, fmt.Errorf("avro: %s has more digits after the point than its decimal in the schema: round it first", strings.TrimRight(cut.FloatString(18), "0"))
	}
	return datum, nil
}

func hasDecimals(s library.Schema) bool {
	return strings.Contains(s.String(), `"logicalType":"decimal"`)
}

// cutDecimal returns the first number in a value that differs from the one at its place in what was written, or nil.
func cutDecimal(given, written reflect.Value) (cut *big.Rat) {
	given, written = content(given), content(written)
	if !given.IsValid() || !written.IsValid() {
		return nil
	}
	switch kind := given.Kind(); {
	case given.Type() != written.Type() || given.Type() == reflect.TypeFor[big.Rat](): // a struct in an any comes back as a map
		back := numbersIn(nil, written)
		for _, number := range numbersIn(nil, given) {
			if !slices.ContainsFunc(back, func(n *big.Rat) bool { return n.Cmp(number) == 0 }) {
				return number
			}
		}
	case kind == reflect.Struct:
		for i := 0; i < given.NumField() && cut == nil; i++ {
			if isWritten(given.Type().Field(i)) {
				cut = cutDecimal(given.Field(i), written.Field(i))
			}
		}
	case kind == reflect.Slice && given.Type().Elem().Kind() != reflect.Uint8:
		for i := 0; i < min(given.Len(), written.Len()) && cut == nil; i++ {
			cut = cutDecimal(given.Index(i), written.Index(i))
		}
	case kind == reflect.Map:
		for entry := given.MapRange(); cut == nil && entry.Next(); {
			cut = cutDecimal(entry.Value(), written.MapIndex(entry.Key()))
		}
	}
	return cut
}

// numbersIn appends all that a value holds.
func numbersIn(found []*big.Rat, v reflect.Value) []*big.Rat {
	switch v = content(v); {
	case !v.IsValid():
	case v.Type() == reflect.TypeFor[big.Rat]():
		number, _ := reflect.TypeAssert[big.Rat](v)
		found = append(found, &number)
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if isWritten(field) {
				found = numbersIn(found, value)
			}
		}
	case v.Kind() == reflect.Map, v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		for _, element := range v.Seq2() {
			found = numbersIn(found, element)
		}
	}
	return found
}

func isWritten(f reflect.StructField) bool {
	return (f.IsExported() || f.Anonymous) && f.Tag.Get("avro") != "-"
}

func content(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return v
}
