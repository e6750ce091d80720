package jsonval

import (
	"slices"
	"strings"
)

// Field returns the value of a field of an object, or Null. Of two with one name, the last counts.
func (v Value) Field(name string) Value {
	m := borrowMemo()
	found := m.of(v).find(name)
	if m.release(); found == "" {
		return Null
	}
	return found
}

// Pick sets found[i] to the field called names[i], or to "" if v has none.
// With anyCase, a field whose name differs only in case stands in for a missing one.
func (v Value) Pick(names []string, anyCase bool, found []Value) {
	m := borrowMemo()
	x := m.of(v)
	for i, name := range names {
		if found[i] = x.find(name); found[i] == "" && anyCase {
			found[i] = x.findInAnyCase(name)
		}
	}
	m.release()
}

// With returns an object that has v's fields, but for any of that name, and then the given one.
// Any other v becomes the field called value.
func (v Value) With(name string, field Value) Value {
	return v.WithAll(Value(append(append(append(AppendQuote(append(make([]byte, 0, 64), '{'), name), ':'), field...), '}')))
}

// WithAll is With for each field of an object, which has some.
func (v Value) WithAll(fields Value) Value {
	if v.Kind() != KindObject {
		v = `{"value":` + v + `}`
	}
	m := borrowMemo()
	defer m.release()
	added := m.of(fields)
	names := make([]string, 0, 8)
	for i := range added.members {
		names = append(names, added.name(&added.members[i]))
	}
	var text strings.Builder
	text.Grow(len(v) + len(fields))
	members := append(make([]member, 0, 8), added.members...) // which the next index may replace
	old := m.of(v)
	both := m.vacate(old)
	for i := range old.members {
		if kept := &old.members[i]; !slices.Contains(names, old.name(kept)) {
			both.add(&text, v, kept)
		}
	}
	for i := range members {
		both.add(&text, fields, &members[i])
	}
	text.WriteByte('}')
	both.object = Value(text.String())
	return both.object
}

// add writes a field of another object to the text of this one.
func (x *index) add(text *strings.Builder, from Value, m *member) {
	if len(x.members) == 0 {
		text.WriteByte('{')
	} else {
		text.WriteByte(',')
	}
	at, name, value := uint32(text.Len()), m.nameEnd-m.nameStart, m.end-m.start
	if m.start == m.nameEnd+1 {
		text.WriteString(string(from[m.nameStart:m.end]))
	} else {
		text.WriteString(string(from[m.nameStart:m.nameEnd]))
		text.WriteByte(':')
		text.WriteString(string(from[m.start:m.end]))
	}
	x.note(text.String(), member{at, at + name, at + name + 1, at + name + 1 + value}, strings.IndexByte(string(from[m.nameStart:m.nameEnd]), '\\') >= 0)
}

// Names are those of the fields of the objects that one expression builds.
type Names struct{ buckets }

// NamesOf takes them in their order.
func NamesOf(names []string) *Names {
	var x index
	for _, name := range names {
		quoted := string(Quote(name))
		x.note(quoted, member{nameEnd: uint32(len(quoted))}, strings.Contains(quoted, `\`))
	}
	return &Names{x.buckets}
}

// Built is like the function of that name, for an object with no spaces. It spares the next look-up a scan: bounds has where each value starts and ends.
func (n *Names) Built(text []byte, bounds []uint32) (Value, error) {
	v, err := Built(text)
	if err != nil {
		return "", err
	}
	m := borrowMemo()
	x, nameStart := m.vacate(nil), uint32(1)
	for ; len(bounds) > 1; bounds = bounds[2:] {
		x.members = append(x.members, member{nameStart, bounds[0] - 1, bounds[0], bounds[1]})
		nameStart = bounds[1] + 1
	}
	x.object, x.buckets = v, n.buckets
	m.release()
	return v, nil
}
