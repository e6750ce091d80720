package jsonval

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/internal/lang/words"
)

// MaxSize bounds the bytes of a value that an expression builds.
const MaxSize = 64 << 20

// ErrTooLarge says that a value outgrew MaxSize.
var ErrTooLarge = fmt.Errorf("the value is larger than %d MiB", MaxSize>>20)

// Object is an object whose fields keep their order: a name, its value, the next name, and so on.
type Object []any

// Encode turns what an expression yields into a Value. A map's fields come sorted by name.
func Encode(x any) (Value, error) {
	switch x := x.(type) {
	case Value:
		return x, nil
	case decimal.Number:
		return Value(x.String()), nil
	case bool:
		if x {
			return True, nil
		}
		return False, nil
	}
	text, err := appendAny(make([]byte, 0, 128), x, 0)
	if err != nil {
		return "", err
	}
	return Built(text)
}

// Built copies JSON that was put together from Values, which add their own depth to it.
func Built(text []byte) (Value, error) {
	v := Value(text)
	if tooDeep(string(v)) {
		return "", errTooDeep
	}
	return v, nil
}

func appendAny(dst []byte, x any, depth int) ([]byte, error) {
	if depth > MaxDepth {
		return nil, errTooDeep
	}
	if len(dst) > MaxSize {
		return nil, ErrTooLarge
	}
	switch x := x.(type) {
	case nil:
		return append(dst, Null...), nil
	case Value:
		return append(dst, x...), nil
	case bool:
		return strconv.AppendBool(dst, x), nil
	case string:
		return AppendQuote(dst, x), nil
	case int:
		return strconv.AppendInt(dst, int64(x), 10), nil
	case float64:
		return AppendFloat(dst, x)
	case decimal.Number:
		return x.Append(dst), nil
	case time.Time:
		return AppendQuote(dst, x.Format(time.RFC3339Nano)), nil
	case time.Duration:
		return AppendQuote(dst, x.String()), nil
	case Object:
		return appendObject(dst, x, depth)
	}
	switch v := reflect.ValueOf(x); {
	case v.CanInt():
		return strconv.AppendInt(dst, v.Int(), 10), nil
	case v.CanUint():
		return strconv.AppendUint(dst, v.Uint(), 10), nil
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Array:
		return appendArray(dst, v, depth)
	case v.Kind() == reflect.Map:
		return appendObject(dst, Sorted(v), depth)
	}
	return nil, fmt.Errorf("JSON has no form for a %T", x)
}

func appendArray(dst []byte, list reflect.Value, depth int) (_ []byte, err error) {
	dst = append(dst, '[')
	for i := range list.Len() {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = appendAny(dst, list.Index(i).Interface(), depth+1); err != nil {
			return nil, err
		}
	}
	return append(dst, ']'), nil
}

func appendObject(dst []byte, o Object, depth int) (_ []byte, err error) {
	dst = append(dst, '{')
	for i := 0; i < len(o); i += 2 {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(AppendQuote(dst, fieldName(o[i])), ':')
		if dst, err = appendAny(dst, o[i+1], depth+1); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

func fieldName(key any) string {
	if name, ok := key.(string); ok {
		return name
	}
	return fmt.Sprint(key)
}

// Sorted returns the fields of a map of any type, in order of name.
func Sorted(m reflect.Value) Object {
	pairs := make([][2]any, 0, m.Len())
	for key, value := range m.Seq2() {
		pairs = append(pairs, [2]any{key.Interface(), value.Interface()})
	}
	slices.SortFunc(pairs, func(a, b [2]any) int { return strings.Compare(fieldName(a[0]), fieldName(b[0])) })
	o := make(Object, 0, 2*len(pairs))
	for _, pair := range pairs {
		o = append(o, pair[0], pair[1])
	}
	return o
}

// AppendFloat adds the shortest text that reads back as f.
func AppendFloat(dst []byte, f float64) ([]byte, error) {
	switch size := math.Abs(f); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return nil, fmt.Errorf("JSON has no form for %v: look for a division by zero", f)
	case f == 0:
		return append(dst, '0'), nil
	case size < 1e-6 || size >= 1e21:
		return strconv.AppendFloat(dst, f, 'e', -1, 64), nil
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64), nil
}

// Quote returns text as a Value.
func Quote(text string) Value { return Value(AppendQuote(make([]byte, 0, 64), text)) }

// AppendQuote adds text as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func AppendQuote(dst []byte, text string) []byte {
	const hex = "0123456789abcdef"
	plain := words.PlainEnd(text, 0)
	dst = append(append(dst, '"'), text[:plain]...)
	if text = text[plain:]; text != "" {
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c == '\n':
			dst = append(dst, `\n`...)
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}
