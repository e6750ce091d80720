// Package jsonval holds the values that flow through a pipeline. A value stays JSON
// text, so its numbers and the order of its fields pass through untouched, and a field
// is parsed only when an expression names it.
package jsonval

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/internal/lang/words"
)

// MaxDepth bounds how deeply arrays and objects nest.
const MaxDepth = 256

var errTooDeep = fmt.Errorf("the value nests more than %d levels deep", MaxDepth)

// Value is the text of one valid JSON value, with no space around it.
type Value string

// The values that JSON names.
const (
	Null  Value = "null"
	True  Value = "true"
	False Value = "false"
)

// Kind is a JSON type, worded for use in a message.
type Kind string

// The JSON types.
const (
	KindNull   Kind = "null"
	KindBool   Kind = "true or false"
	KindNumber Kind = "a number"
	KindText   Kind = "text"
	KindArray  Kind = "an array"
	KindObject Kind = "an object"
)

// Parse checks that data is one JSON value, and copies it.
func Parse(data []byte) (Value, error) { return ParseText(string(data)) }

// ParseText checks that text is one JSON value.
func ParseText(text string) (Value, error) {
	if isFlat(text) || Value(text).IsInteger(18) {
		return Value(text), nil
	}
	if tooDeep(text) { // first, as gjson recurses without a bound
		return "", errTooDeep
	}
	if !gjson.Valid(text) {
		var reason json.RawMessage
		return "", fmt.Errorf("%.60q is not JSON: %w", text, json.Unmarshal([]byte(text), &reason))
	}
	if !utf8.ValidString(text) {
		return "", fmt.Errorf("%.60q is not UTF-8, as JSON must be", text)
	}
	return Value(strings.TrimSpace(text)), nil
}

func tooDeep(text string) bool {
	if len(text) <= MaxDepth || strings.Count(text, "{")+strings.Count(text, "[") <= MaxDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(text) && depth <= MaxDepth; i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > MaxDepth
}

// Kind returns v's type.
func (v Value) Kind() Kind {
	switch v[0] {
	case 'n':
		return KindNull
	case 't', 'f':
		return KindBool
	case '"':
		return KindText
	case '[':
		return KindArray
	case '{':
		return KindObject
	}
	return KindNumber
}

// IsInteger says that v is a whole number of at most so many digits, in its only plain spelling. v may be empty.
func (v Value) IsInteger(digits int) bool {
	text := strings.TrimPrefix(string(v), "-")
	if text == "" || len(text) > digits || text[0] == '0' && v != "0" {
		return false
	}
	for i := range len(text) {
		if text[i]-'0' > 9 {
			return false
		}
	}
	return true
}

// IsPlainText says that v is a text in UTF-8 with no escape. v may be empty.
func (v Value) IsPlainText() bool {
	return v != "" && words.TextEnd(string(v), 0) == len(v)
}

// Elements yields the elements of an array.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		gjson.Parse(string(v)).ForEach(func(_, e gjson.Result) bool { return yield(Value(e.Raw)) })
	}
}

// Members yields the names and values of an object, and nothing of any other value.
func (v Value) Members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		text := string(v)
		for i := skipGap(text, 1); i < len(text) && text[0] == '{' && text[i] == '"'; {
			nameEnd, _ := textEnd(text, i)
			start := skipGap(text, nameEnd)
			end := valueEnd(text, start)
			if end <= start || !yield(v[i:nameEnd].Text(), v[start:end]) {
				return
			}
			i = skipGap(text, end)
		}
	}
}

// Text returns the content of text, and the JSON of anything else.
func (v Value) Text() string {
	switch {
	case v[0] == '{' || v[0] == '[':
		return v.Compact()
	case v[0] != '"':
		return string(v)
	case strings.IndexByte(string(v), '\\') < 0:
		return string(v[1 : len(v)-1])
	}
	return gjson.Parse(string(v)).Str
}

// Compact returns v without space between its parts.
func (v Value) Compact() string {
	var out bytes.Buffer
	if !strings.ContainsAny(string(v), " \t\r\n") || json.Compact(&out, []byte(v)) != nil {
		return string(v)
	}
	return out.String()
}

// Brief returns the start of v, for a message.
func (v Value) Brief() string {
	text := v.Compact()
	if start := fmt.Sprintf("%.60s", text); start != text {
		return start + "…"
	}
	return text
}

// MarshalJSON returns v itself.
func (v Value) MarshalJSON() ([]byte, error) { return []byte(v), nil }

// Decode returns v as nil, bool, int, uint64, float64, string, []any or map[string]any. A number that none of those holds stays a Value.
func (v Value) Decode() any {
	switch v[0] {
	case 'n':
		return nil
	case 't', 'f':
		return v == True
	case '"':
		return v.Text()
	case '[':
		list := []any{}
		for e := range v.Elements() {
			list = append(list, e.Decode())
		}
		return list
	case '{':
		object := map[string]any{}
		gjson.Parse(string(v)).ForEach(func(name, e gjson.Result) bool {
			object[name.Str] = Value(e.Raw).Decode()
			return true
		})
		return object
	}
	return decodeNumber(string(v))
}

func decodeNumber(text string) any {
	if !strings.ContainsAny(text, ".eE") {
		if n, err := strconv.Atoi(text); err == nil {
			return n
		}
		if n, err := strconv.ParseUint(text, 10, 64); err == nil {
			return n
		}
	}
	f, _ := strconv.ParseFloat(text, 64) // infinite if out of range, which Encode refuses
	const safeDigits = 15
	if len(text) > safeDigits {
		exact, err := decimal.Parse(text)
		if nearest, infinite := decimal.Float(f); err == nil && infinite == nil && nearest.Cmp(exact) != 0 {
			return Value(text)
		}
	}
	return f
}
