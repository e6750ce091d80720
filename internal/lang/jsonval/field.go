package jsonval

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Field finds one field in objects.
type Field struct{ name, ending string }

// NewField prepares the look-up of a name.
func NewField(name string) Field { return Field{name, name + `"`} }

// Of returns the field's value in an object, or Null. Of two with one name, the last counts.
// The object has been checked, so this only looks for where its parts end.
func (f Field) Of(object Value) Value {
	text, found := string(object), Null
	for i := skipGap(text, 1); i < len(text) && text[i] == '"'; {
		nameEnd, escaped := textEnd(text, i)
		start := skipGap(text, nameEnd)
		end := valueEnd(text, start)
		if end <= start {
			break
		}
		name := text[i+1 : nameEnd-1]
		if escaped {
			name = object[i:nameEnd].Text()
		}
		if name == f.name {
			if found = object[start:end]; !strings.Contains(text[end:], f.ending) && strings.IndexByte(text[end:], '\\') < 0 {
				break // which is quicker to tell than where the other parts end
			}
		}
		i = skipGap(text, end)
	}
	return found
}

// Pick finds several fields in one pass, and sets found[i] to the one called names[i], or to "" if v has none.
// With anyCase, a field whose name differs only in case stands in for a missing one.
func (v Value) Pick(names []string, anyCase bool, found []Value) {
	clear(found[:len(names)])
	text, missing := string(v), len(names)
	for i := skipGap(text, 1); text[0] == '{' && i < len(text) && text[i] == '"'; {
		nameEnd, escaped := textEnd(text, i)
		start := skipGap(text, nameEnd)
		end := valueEnd(text, start)
		name := text[i+1 : nameEnd-1]
		if escaped {
			name = v[i:nameEnd].Text()
		}
		for j, wanted := range names {
			if len(wanted) == len(name) && (wanted == name || anyCase && found[j] == "" && strings.EqualFold(wanted, name)) {
				if found[j] == "" {
					missing--
				}
				found[j] = v[start:end]
			}
		}
		if missing == 0 {
			if missing--; lacks(text[end:], names) { // which is quicker to tell than where the other parts end
				return
			}
		}
		i = skipGap(text, end)
	}
}

// lacks says that none of the names can be spelled in text.
func lacks(text string, names []string) bool {
	for _, name := range names {
		if strings.Contains(text, name) {
			return false
		}
	}
	return strings.IndexByte(text, '\\') < 0
}

// skipGap goes past the space and punctuation between two parts of an object.
func skipGap(text string, i int) int {
	for i < len(text) && (text[i] <= ' ' || text[i] == ':' || text[i] == ',') {
		i++
	}
	return i
}

// textEnd returns the index after the string that opens at i.
func textEnd(text string, i int) (end int, escaped bool) {
	for i++; i < len(text); i++ {
		if text[i] == '"' {
			return i + 1, escaped
		}
		if text[i] == '\\' {
			escaped = true
			i++
		}
	}
	return len(text), escaped
}

// valueEnd returns the index after the value of a field, which starts at i.
func valueEnd(text string, i int) int {
	if i < len(text) && text[i] == '"' {
		i, _ = textEnd(text, i)
		return i
	}
	if i < len(text) && (text[i] == '{' || text[i] == '[') {
		return nestedEnd(text, i)
	}
	for i < len(text) && text[i] > ' ' && text[i] != ',' && text[i] != '}' {
		i++
	}
	return i
}

func nestedEnd(text string, i int) int {
	for depth := 0; i < len(text); {
		switch text[i] {
		case '"':
			i, _ = textEnd(text, i)
			continue
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if i++; depth == 0 {
			break
		}
	}
	return i
}

// With returns an object that has v's fields, but for any of that name, and then the given one.
// Any other v becomes the field called value.
func (v Value) With(name string, field Value) Value {
	text := v.without(len(name)+len(field), func(own string) bool { return own == name })
	return Value(append(append(append(AppendQuote(text, name), ':'), field...), '}'))
}

// WithAll is With for each field of an object, which has some and no space around them.
func (v Value) WithAll(fields Value) Value {
	names := make([]string, 0, 8)
	gjson.Parse(string(fields)).ForEach(func(name, _ gjson.Result) bool {
		names = append(names, name.Str)
		return true
	})
	return Value(append(v.without(len(fields), func(own string) bool { return slices.Contains(names, own) }), fields[1:]...))
}

// without starts an object with those of v's fields that are not replaced, and leaves room for so many bytes more.
func (v Value) without(room int, replaced func(name string) bool) []byte {
	text := append(make([]byte, 0, len(v)+room+16), '{')
	if v.Kind() != KindObject {
		if replaced("value") {
			return text
		}
		return append(append(append(text, `"value":`...), v...), ',')
	}
	gjson.Parse(string(v)).ForEach(func(own, value gjson.Result) bool {
		if !replaced(own.Str) {
			text = append(append(append(append(text, own.Raw...), ':'), value.Raw...), ',')
		}
		return true
	})
	return text
}
