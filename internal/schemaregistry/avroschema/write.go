package avroschema

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"

	"github.com/iskorotkov/avro/v2"

	"github.com/levada-streams/levada/internal/schemaregistry"
)

// writer makes one payload from decoded JSON.
type writer struct {
	out    []byte
	values int
	// saved says that the JSON comes from Save, perhaps of an earlier schema, and is to be resolved as a record would be.
	saved bool
	marks map[string]any // of the record in hand
}

func (w *writer) long(n int) { w.out = binary.AppendVarint(w.out, int64(n)) }

func appendBytes[T string | []byte](dst []byte, b T) []byte {
	return append(binary.AppendVarint(dst, int64(len(b))), b...)
}

func (w *writer) value(s avro.Schema, v any, at schemaregistry.Pointer, depth int) (err error) {
	if w.values++; w.values > 2*schemaregistry.MaxValues { // branches that were tried count too
		return schemaregistry.ErrValues
	} else if depth > schemaregistry.MaxDepth {
		return schemaregistry.ErrDepth
	}
	object, isObject := v.(map[string]any)
	switch s := resolved(s).(type) {
	case *avro.UnionSchema:
		return w.union(s, v, at, depth)
	case *avro.RecordSchema:
		if isObject {
			return w.record(s, object, at[len(at):], depth)
		}
	case *avro.ArraySchema:
		if items, ok := v.([]any); ok {
			return w.block(len(items), func(i int) error { return w.value(s.Items(), items[i], at.Index(i), depth+1) })
		}
	case *avro.MapSchema:
		if isObject {
			keys := slices.Sorted(maps.Keys(object)) // equal values get equal bytes
			return w.block(len(keys), func(i int) error {
				w.out = appendBytes(w.out, keys[i])
				return w.value(s.Values(), object[keys[i]], at.Name(keys[i]), depth+1)
			})
		}
	default:
		return w.scalar(s, v)
	}
	return misfit(s, v)
}

func misfit(s avro.Schema, v any) error {
	name := nameOf(s)
	if l := logical(s); l != nil {
		name = string(l.Type())
	}
	text, _ := json.Marshal(v)
	return fmt.Errorf("%.60s does not fit the type %s", text, name)
}

func (w *writer) block(n int, item func(int) error) error {
	if n > 0 {
		w.long(n)
	}
	for i := range n {
		if err := item(i); err != nil {
			return err
		}
	}
	w.long(0)
	return nil
}

func (w *writer) record(s *avro.RecordSchema, object map[string]any, at schemaregistry.Pointer, depth int) error {
	defer func(outer map[string]any) { w.marks = outer }(w.marks)
	w.marks, _ = object[schemaregistry.TypesMark].(map[string]any)
	if !w.saved {
		for _, name := range slices.Sorted(maps.Keys(object)) {
			if fieldIndex(s, name) < 0 && !schemaregistry.IsMark(name) {
				return schemaregistry.InField(name, fmt.Errorf("the schema's %s has no such field", s.Name()))
			}
		}
	}
	for _, f := range s.Fields() {
		v, ok := object[f.Name()]
		for _, alias := range f.Aliases() {
			if !ok && w.saved {
				v, ok = object[alias]
			}
		}
		if !ok && f.HasDefault() {
			w.out = appendDefault(w.out, f.Type(), f.Default())
		} else if err := w.value(f.Type(), v, at.Name(f.Name()), depth+1); err != nil && ok {
			return schemaregistry.InField(f.Name(), err)
		} else if err != nil {
			return schemaregistry.InField(f.Name(), errors.New("it is missing, and has no default"))
		}
	}
	return nil
}

func (w *writer) scalar(s avro.Schema, v any) error {
	text, isText := v.(string)
	number, isNumber := v.(json.Number)
	decimal, isDecimal := logical(s).(*avro.DecimalLogicalSchema)
	switch t := s.Type(); {
	case t == avro.Null && v == nil:
	case t == avro.Boolean && v == true:
		w.out = append(w.out, 1)
	case t == avro.Boolean && v == false:
		w.out = append(w.out, 0)
	case t == avro.String && (isText || isNumber): // a file's column of codes may have been taken for numbers
		w.out = appendBytes(w.out, text+string(number))
	case t == avro.Enum && isText:
		i, err := symbol(s.(*avro.EnumSchema), text, w.saved)
		w.long(i)
		return err
	case t == avro.Int || t == avro.Long:
		n, ok := integer(s, v)
		if !ok || t == avro.Int && n != int64(int32(n)) {
			return misfit(s, v)
		}
		w.out = binary.AppendVarint(w.out, n)
	case (t == avro.Float || t == avro.Double) && (isNumber || text == "NaN" || text == "Infinity" || text == "-Infinity"):
		f, err := strconv.ParseFloat(text+string(number), map[avro.Type]int{avro.Float: 32, avro.Double: 64}[t])
		if err != nil {
			return misfit(s, v)
		} else if math.IsNaN(f) && !w.saved { // stored keys have Go's bits
			f = schemaregistry.NaN
		}
		w.out = appendFloat(w.out, t, f)
	case isDecimal && isNumber:
		n, ok := schemaregistry.Scaled(string(number), decimal.Scale())
		if !ok || len(new(big.Int).Abs(n).String()) > decimal.Precision() {
			return fmt.Errorf("%.60s does not fit a decimal of %d digits with %d after the point: round it first", number, decimal.Precision(), decimal.Scale())
		}
		size := 0
		if fixed, ok := s.(*avro.FixedSchema); ok {
			size = fixed.Size()
		}
		return w.bytes(s, schemaregistry.TwosComplement(n, size), v)
	case (t == avro.Bytes || t == avro.Fixed) && isText && !isDecimal:
		b, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return fmt.Errorf("%.60q is not base64, as bytes must be", text)
		}
		return w.bytes(s, b, v)
	default:
		return misfit(s, v)
	}
	return nil
}

func (w *writer) bytes(s avro.Schema, b []byte, v any) error {
	if fixed, ok := s.(*avro.FixedSchema); !ok {
		w.out = appendBytes(w.out, b)
	} else if w.out = append(w.out, b...); len(b) != fixed.Size() {
		return misfit(s, v)
	}
	return nil
}

func appendFloat(dst []byte, t avro.Type, f float64) []byte {
	if t == avro.Float {
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f)))
	}
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
}

func integer(s avro.Schema, v any) (int64, bool) {
	if c, ok := clockOf(logical(s)); ok {
		return c.parse(v)
	}
	number, _ := v.(json.Number)
	return whole(number)
}

func whole(number json.Number) (int64, bool) {
	if n, err := number.Int64(); err == nil {
		return n, true
	}
	n, ok := schemaregistry.Scaled(string(number), 0)
	if !ok || !n.IsInt64() {
		return 0, false
	}
	return n.Int64(), true
}

// appendDefault encodes a default, which the Avro library has checked and given the Go type that it uses for s.
func appendDefault(dst []byte, s avro.Schema, def any) []byte {
	v := reflect.ValueOf(def)
	switch s := resolved(s).(type) {
	case *avro.UnionSchema:
		return appendDefault(append(dst, 0), s.Types()[0], def)
	case *avro.RecordSchema:
		for _, f := range s.Fields() {
			dst = appendDefault(dst, f.Type(), def.(map[string]any)[f.Name()])
		}
	case *avro.ArraySchema:
		for _, item := range def.([]any) {
			dst = appendDefault(binary.AppendVarint(dst, 1), s.Items(), item)
		}
		dst = append(dst, 0)
	case *avro.MapSchema:
		entries := def.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			dst = appendDefault(appendBytes(binary.AppendVarint(dst, 1), key), s.Values(), entries[key])
		}
		dst = append(dst, 0)
	case *avro.EnumSchema:
		dst = binary.AppendVarint(dst, int64(slices.Index(s.Symbols(), v.String())))
	case *avro.FixedSchema:
		for i := range v.Len() {
			dst = append(dst, byte(v.Index(i).Uint()))
		}
	default:
		switch s.Type() {
		case avro.Boolean:
			dst = append(dst, map[bool]byte{true: 1}[v.Bool()])
		case avro.Int, avro.Long:
			dst = binary.AppendVarint(dst, v.Int())
		case avro.Float, avro.Double:
			dst = appendFloat(dst, s.Type(), v.Float())
		case avro.String:
			dst = appendBytes(dst, v.String())
		case avro.Bytes:
			dst = appendBytes(dst, v.Bytes())
		}
	}
	return dst
}
