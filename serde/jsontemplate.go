package serde

import (
	"cmp"
	"encoding"
	"encoding/binary"
	"encoding/json"
	"math/bits"
	"reflect"
	"regexp"
	"strconv"
	"unicode/utf8"
	"unsafe"
)

// A template is the JSON of a struct with blanks for its values. It suits a struct of integers, strings, booleans and other
// such structs, and text that has each field in its turn, with no white space and no escapes. That is how programs
// write JSON, and comparing it with the template is much quicker than looking up names. All else is left to the libraries.
type template struct {
	blanks []blank
	end    string // the text after the last
}

type blank struct {
	before string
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
		p.blanks, p.end = append(p.blanks, blank{p.end, reflect.Int64, offset}), ""
	case kind == reflect.String, kind == reflect.Bool:
		p.blanks, p.end = append(p.blanks, blank{p.end, kind, offset}), ""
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

// read fills the struct at v, and reports whether the text fits. If not, some of the fields may have been set.
func (p *template) read(text []byte, v unsafe.Pointer) bool {
	if p == nil {
		return false
	}
	for i := range p.blanks {
		b := &p.blanks[i]
		if len(text) <= len(b.before) || string(text[:len(b.before)]) != b.before {
			return false
		}
		var size int
		field := unsafe.Add(v, b.offset)
		switch text = text[len(b.before):]; b.kind {
		case reflect.Int64:
			*(*int64)(field), size = readInteger(text)
		case reflect.String:
			*(*string)(field), size = readString(text)
		default:
			*(*bool)(field), size = readBool(text)
		}
		if size == 0 {
			return false
		}
		text = text[size:]
	}
	return string(text) == p.end
}

// readInteger, like the two after it, returns a size of zero for what it does not know.
func readInteger(text []byte) (n int64, size int) {
	start := 0
	if text[0] == '-' {
		start = 1
	}
	for size = start; size < len(text) && text[size]-'0' <= 9; size++ {
		n = 10*n + int64(text[size]-'0')
	}
	const safeDigits = 18
	if digits := size - start; digits == 0 || digits > safeDigits || digits > 1 && text[start] == '0' {
		return 0, 0
	}
	return n * int64(1-2*start), size
}

func readString(text []byte) (s string, size int) {
	n, ascii := unescaped(text[1:])
	if text[0] != '"' || 1+n == len(text) || text[1+n] != '"' || !ascii && !utf8.Valid(text[1:1+n]) {
		return "", 0
	}
	return string(text[1 : 1+n]), n + 2
}

func readBool(text []byte) (b bool, size int) {
	b = text[0] == 't'
	if word := strconv.FormatBool(b); len(text) >= len(word) && string(text[:len(word)]) == word {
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
		switch dst = append(dst, b.before...); b.kind {
		case reflect.Int64:
			dst = strconv.AppendInt(dst, *(*int64)(field), 10)
		case reflect.String:
			s := *(*string)(field)
			text := unsafe.Slice(unsafe.StringData(s), len(s))
			if n, ascii := unescaped(text); n < len(s) || !ascii && (!utf8.Valid(text) || hasSeparator(text)) {
				return nil, false
			}
			dst = append(append(append(dst, '"'), s...), '"')
		default:
			dst = strconv.AppendBool(dst, *(*bool)(field))
		}
	}
	return append(dst, p.end...), true
}

// unescaped counts the bytes before the first quote, backslash or control character, and says if they are sure to be ASCII.
func unescaped(text []byte) (n int, ascii bool) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	var seen uint64
	for ; n+8 <= len(text); n += 8 {
		// Subtracting sets the high bit of the first byte that is less than what is subtracted.
		w := binary.LittleEndian.Uint64(text[n:])
		seen |= w
		if found := (((w ^ '"'*ones) - ones) | ((w ^ '\\'*ones) - ones) | (w - ' '*ones)) &^ w & highs; found != 0 {
			return n + bits.TrailingZeros64(found)/8, seen&highs == 0
		}
	}
	for ; n < len(text) && text[n] != '"' && text[n] != '\\' && text[n] >= ' '; n++ {
		seen |= uint64(text[n])
	}
	return n, seen&highs == 0
}
