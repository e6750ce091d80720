package schemaregistry

import "strconv"

// Plain JSON does not always say which branch of a union a value is. These two members of the record or the message
// around it then do, so that the value itself stays what an expression expects.
const (
	// TypeMark holds the name of the record that it is in.
	TypeMark = "$type"
	// TypesMark holds an object, with the name of a branch under the JSON Pointer to each value that needs one.
	TypesMark = "$types"
)

// IsMark reports whether a member of an object is one of those, and not a field.
func IsMark(name string) bool { return name == TypeMark || name == TypesMark }

// Pointer is a JSON Pointer, from the nearest record or message. Like a slice, one shares its memory with
// those that are made from it, which suits a walk that goes depth first.
type Pointer []byte

// Name goes into a field, or an entry of a map.
func (p Pointer) Name(name string) Pointer {
	p = append(p, '/')
	for _, c := range []byte(name) {
		switch c {
		case '~':
			p = append(p, "~0"...)
		case '/':
			p = append(p, "~1"...)
		default:
			p = append(p, c)
		}
	}
	return p
}

// Index goes into an element of an array.
func (p Pointer) Index(i int) Pointer { return strconv.AppendInt(append(p, '/'), int64(i), 10) }

// Marks gathers the TypesMark of one record or message.
type Marks []byte

// Add notes the branch of a value.
func (m *Marks) Add(at Pointer, branch string) {
	if len(*m) == 0 {
		*m = append(*m, '{')
	}
	*m = appendQuoted(AppendName(*m, string(at)), branch)
}

// AppendTo adds the member to an open object, if there is anything to say.
func (m Marks) AppendTo(dst []byte) []byte {
	if len(m) == 0 {
		return dst
	}
	return append(append(AppendName(dst, TypesMark), m...), '}')
}
