package serde

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/levada-streams/levada/internal/lang/words"
)

// A template is the JSON of a struct with blanks for its values. It suits a struct of integers, strings, booleans and other
// such structs, and text that has each field in its turn, with no white space and no escapes. That is how programs
// write JSON, and comparing it with the template is much quicker than looking up names. All else is left to the libraries.
type template struct {
	blanks  []blank
	strings int    // how many of those are for one
	end     string // the text after the last
}

// mostShared is the most bytes that the strings of a record share, in one allocation. Whoever keeps one of them keeps all.
const mostShared = 1024

type blank struct {
	before words.Label
	kind   reflect.Kind // Int64, String or Bool
	offset uintptr      // of the field, in the outermost struct
}

// plainName matches a name that is spelled alike in a tag and in JSON, and so no tag with options.
var plainName = regexp.MustCompile(`^\w[\w-]*$`)

// templateOf returns nil unless the type suits one.
func templateOf(t reflect.Type) *template {
	p := new(template)
	if t.Kind() != reflect.Struct || !p.add(t, 0) {
		return nil
	}
	return p
}

func (p *template) add(t reflect.Type, offset uintptr) bool {
	if hasOwnJSON(t) {
		return false
	}
	switch kind := t.Kind(); {
	case kind == reflect.Struct:
		return p.addFields(t, offset)
	case kind == reflect.Int64, kind == reflect.Int && t.Size() == 8:
		p.blanks, p.end = append(p.blanks, blank{words.NewLabel(p.end), reflect.Int64, offset}), ""
	case kind == reflect.String, kind == reflect.Bool:
		p.blanks, p.end = append(p.blanks, blank{words.NewLabel(p.end), kind, offset}), ""
		if kind == reflect.String {
			p.strings++
		}
	default:
		return false
	}
	return true
}

func hasOwnJSON(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	_, marshals := p.MethodByName("MarshalJSON") // the library also calls forms of these that take a context
	_, unmarshals := p.MethodByName("UnmarshalJSON")
	return marshals || unmarshals || is[encoding.TextMarshaler](p) || is[encoding.TextUnmarshaler](p) || t == reflect.TypeFor[json.Number]()
}

func (p *template) addFields(t reflect.Type, offset uintptr) bool {
	p.end += "{"
	names := map[string]bool{}
	for field := range t.Fields() {
		name := cmp.Or(field.Tag.Get("json"), field.Name)
		if !field.IsExported() || field.Anonymous || !plainName.MatchString(name) || names[name] {
			return false
		}
		if len(names) > 0 {
			p.end += ","
		}
		if names[name], p.end = true, p.end+`"`+name+`":`; !p.add(field.Type, offset+field.Offset) {
			return false
		}
	}
	p.end += "}"
	return true
}

// read fills the struct at v, and reports whether the data fits. If not, some of the fields may have been set.
// With lend, its strings point into the data.
func (p *template) read(data []byte, v unsafe.Pointer, lend bool) bool {
	if p == nil {
		return false
	}
	text := unsafe.String(unsafe.SliceData(data), len(data))
	keep := lend // says that a string may be a part of text
	for i := range p.blanks {
		b := &p.blanks[i]
		if !b.before.Starts(text) {
			return false
		}
		var size int
		field := unsafe.Add(v, b.offset)
		switch text = text[len(b.before.Text):]; b.kind {
		case reflect.Int64:
			*(*int64)(field), size = readInteger(text)
		case reflect.String:
			if !keep && p.strings > 1 && len(text) <= mostShared {
				text, keep = strings.Clone(text), true
			}
			*(*string)(field), size = readString(text, keep)
		default:
			*(*bool)(field), size = readBool(text)
		}
		if size == 0 {
			return false
		}
		text = text[size:]
	}
	return text == p.end
}

// readInteger, like the two after it, returns a size of zero for what it does not know.
func readInteger(text string) (n int64, size int) {
	start := 0
	if text[0] == '-' {
		start = 1
	}
	const safeDigits = 18
	n, digits := words.Digits(text[start:])
	if digits == 0 || digits > safeDigits || digits > 1 && text[start] == '0' {
		return 0, 0
	}
	return n * int64(1-2*start), start + digits
}

func readString(text string, keep bool) (s string, size int) {
	if size = words.TextEnd(text, 0); size == 0 {
		return "", 0
	}
	if s = text[1 : size-1]; !keep {
		s = strings.Clone(s)
	}
	return s, size
}

func readBool(text string) (b bool, size int) {
	b = text[0] == 't'
	if word := strconv.FormatBool(b); strings.HasPrefix(text, word) {
		return b, len(word)
	}
	return false, 0
}

// write appends the struct at v, and reports whether it could.
func (p *template) write(dst []byte, v unsafe.Pointer) ([]byte, bool) {
	if p == nil {
		return nil, false
	}
	for i := range p.blanks {
		b := &p.blanks[i]
		field := unsafe.Add(v, b.offset)
		switch dst = append(dst, b.before.Text...); b.kind {
		case reflect.Int64:
			dst = strconv.AppendInt(dst, *(*int64)(field), 10)
		case reflect.String:
			s := *(*string)(field)
			if needsEscape(s) {
				return nil, false
			}
			dst = append(append(append(dst, '"'), s...), '"')
		default:
			dst = strconv.AppendBool(dst, *(*bool)(field))
		}
	}
	return append(dst, p.end...), true
}

// needsEscape is also true of text that is not UTF-8.
func needsEscape(s string) bool {
	rest := s[words.PlainEnd(s, 0):]
	return rest != "" && (!utf8.ValidString(rest) ||
		strings.ContainsFunc(rest, func(c rune) bool { return c < ' ' || c == '"' || c == '\\' || c == '\u2028' || c == '\u2029' }))
}
