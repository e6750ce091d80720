package serde

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"unicode/utf8"
	"unsafe"

	fastjson "github.com/goccy/go-json"
)

// maxDepth is how deep the decoder lets arrays and objects nest.
const maxDepth = 10_000

// JSON encodes by the rules and struct tags of encoding/json. Its format is
// "json". Map keys are sorted, so equal values have equal bytes, and nothing is
// escaped for HTML.
//
// A number that is decoded into an interface becomes a json.Number, which keeps
// every digit. Encoding refuses what could not be read back the same: a string
// that is not UTF-8, and nesting more than 10,000 deep.
//
// It is quickest for a struct of int, int64, string and bool fields, and of other such structs, whose tags have no options,
// when the text has just those fields, in their order. Decoding costs several times more for a type that holds a float32
// or a field with the option "string", and somewhat more for one that holds an interface.
//
// Unlike [Default], JSON takes any type, and leaves out unexported fields.
func JSON[T any]() Serde[T] {
	scratches := newScratches(func() any { return new(T) })
	usual := templateOf(reflect.TypeFor[T]())
	encode := func(dst []byte, v *T) ([]byte, error) {
		s := scratches.Get().(*jsonScratch)
		value := s.value.(*T)
		*value = *v
		dst, err := s.encode(dst)
		*value = *new(T)
		scratches.Put(s)
		return dst, err
	}
	decode := jsonDecoder[T]()
	s := New("json", func(dst []byte, v T) ([]byte, error) {
		if out, ok := usual.write(dst, unsafe.Pointer(&v)); ok {
			return out, nil
		}
		return encode(dst, &v)
	}, func(data []byte) (v T, _ error) {
		if usual.read(unframed(data), unsafe.Pointer(&v), false) {
			return v, nil
		}
		return decode(data)
	})
	s.funcs.EncodeFrom = func(dst []byte, v *T) ([]byte, error) {
		if out, ok := usual.write(dst, unsafe.Pointer(v)); ok {
			return out, nil
		}
		return encode(dst, v)
	}
	into := func(lend bool) func(*T, []byte) error {
		return func(v *T, data []byte) (err error) {
			if !usual.read(unframed(data), unsafe.Pointer(v), lend) {
				*v, err = decode(data)
			}
			return err
		}
	}
	s.funcs.DecodeInto, s.funcs.Lend = into(false), into(true)
	return s
}

// jsonScratch holds what encoding would otherwise allocate for every record.
type jsonScratch struct {
	value   any // points to the value
	out     []byte
	encoder *fastjson.Encoder
}

// newScratches returns a pool of *jsonScratch.
//
//go:noinline
func newScratches(newValue func() any) *sync.Pool {
	return &sync.Pool{New: func() any {
		s := &jsonScratch{value: newValue()}
		s.encoder = fastjson.NewEncoder(s)
		s.encoder.SetEscapeHTML(false)
		return s
	}}
}

func (s *jsonScratch) Write(p []byte) (int, error) {
	s.out = append(s.out, p...)
	return len(p), nil
}

// keepInvalidUTF8 lets encode see broken text, which the library would replace in silence.
var keepInvalidUTF8 = []fastjson.EncodeOptionFunc{fastjson.DisableNormalizeUTF8()}

// separatorStart begins U+2028 and U+2029, which encoding/json escapes, and keepInvalidUTF8 does not.
var separatorStart = []byte("\u2028")[:2]

func hasSeparator(text []byte) bool {
	return bytes.Contains(text, separatorStart) && (bytes.ContainsRune(text, '\u2028') || bytes.ContainsRune(text, '\u2029'))
}

func (s *jsonScratch) encode(dst []byte) ([]byte, error) {
	s.out = dst
	err := s.encoder.EncodeWithOption(s.value, keepInvalidUTF8...)
	if err == nil {
		err = readable(s.out[len(dst):])
	}
	if err == nil && hasSeparator(s.out[len(dst):]) {
		s.out = dst
		err = s.encoder.Encode(s.value)
	}
	out := s.out
	if s.out = nil; err != nil {
		return nil, fmt.Errorf("serde: encoding %v as JSON: %w", reflect.TypeOf(s.value).Elem(), err)
	}
	return out[:len(out)-1], nil // The encoder ends each value with a newline.
}

// readable refuses text that would be stored well and fail only on the way back.
func readable(text []byte) error {
	if !utf8.Valid(text) {
		return errors.New("a string in it is not UTF-8: hold such data in a []byte")
	}
	if len(text) > 2*maxDepth && depth(text) > maxDepth {
		return fmt.Errorf("its depth is more than %d", maxDepth)
	}
	return nil
}

// depth measures the nesting of well-formed JSON.
func depth(text []byte) (deepest int) {
	open, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			open++
			deepest = max(deepest, open)
		case c == ']' || c == '}':
			open--
		}
	}
	return deepest
}
