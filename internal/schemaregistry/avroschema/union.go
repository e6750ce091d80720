package avroschema

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"github.com/iskorotkov/avro/v2"

	"github.com/levada-streams/levada/internal/schemaregistry"
)

// mark names the branch of the value that r.out has from start on, where writing it back could take another.
// A record that has rivals is always named, so that a filter on its name does not depend on their fields or their order.
func (r *reader) mark(union *avro.UnionSchema, branch avro.Schema, start int, at schemaregistry.Pointer) {
	switch t := branch.Type(); {
	case t == avro.Array || t == avro.Boolean:
	case t == avro.Record && count(union, avro.Record)+count(union, avro.Map) > 1:
		r.out = schemaregistry.AppendName(r.out[:len(r.out)-1], schemaregistry.TypeMark)
		r.out, _ = schemaregistry.AppendText(r.out, nameOf(branch)) // it came from JSON, so it is UTF-8
		r.out = append(r.out, '}')
	case t == avro.Record:
	case t == avro.Map && count(union, avro.Record) > 0, t != avro.Map && mistaken(union, branch, r.out[start:]):
		r.marks.Add(at, nameOf(branch))
	}
}

func count(union *avro.UnionSchema, t avro.Type) (n int) {
	for _, branch := range union.Types() {
		if resolved(branch).Type() == t {
			n++
		}
	}
	return n
}

// mistaken reports whether a number or a text would be written as another branch than its own.
func mistaken(union *avro.UnionSchema, branch avro.Schema, text []byte) bool {
	first := slices.IndexFunc(union.Types(), func(s avro.Schema) bool { return s.Type() != avro.Null })
	if resolved(union.Types()[first]) == branch {
		return false
	}
	var trial writer
	v, err := decode(text)
	if err != nil || trial.union(union, v, nil, 0) != nil {
		return true
	}
	i, _ := binary.Varint(trial.out)
	return resolved(union.Types()[i]) != branch
}

// untag takes apart a value that Save has wrapped. It returns any other as it is, with no name.
func untag(v any) (branch string, inner any) {
	if object, ok := v.(map[string]any); ok && len(object) == 1 {
		for name, inner := range object {
			if branch, ok := strings.CutPrefix(name, tag); ok {
				return branch, inner
			}
		}
	}
	return "", v
}

// called finds a branch by its full name, or else as Avro resolves names: by an alias, or without the namespace.
func called(union *avro.UnionSchema, name string) int {
	if name == "" {
		return -1
	}
	if i := slices.IndexFunc(union.Types(), func(s avro.Schema) bool { return nameOf(s) == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(union.Types(), func(s avro.Schema) bool {
		named, ok := resolved(s).(avro.NamedSchema)
		return ok && (slices.Contains(named.Aliases(), name) || named.Name() == name[strings.LastIndex(name, ".")+1:])
	})
}

// union takes the branch that is named, or else the first that fits. A number is rounded, or made text, only if no
// other branch takes it. A record that names itself is never written as one of its rivals.
func (w *writer) union(s *avro.UnionSchema, v any, at schemaregistry.Pointer, depth int) error {
	name, _ := w.marks[string(at)].(string)
	if w.saved {
		name, v = untag(v)
	}
	preferred, onlyThatRecord := called(s, name), false
	object, _ := v.(map[string]any)
	if own, ok := object[schemaregistry.TypeMark].(string); ok && !w.saved && name != string(avro.Map) {
		name, preferred, onlyThatRecord = own, called(s, own), count(s, avro.Record) > 1
	}
	number, isNumber := v.(json.Number)
	rank := func(i int, t avro.Type) int {
		switch {
		case i == preferred && w.saved:
			return 0
		case isNumber && t == avro.Double && rounds(number, 64):
			return 2
		case isNumber && t == avro.Float && rounds(number, 32):
			return 3
		case isNumber && t == avro.String:
			return 4
		case i == preferred:
			return 0
		case onlyThatRecord && (t == avro.Record || preferred >= 0 || t != avro.Map):
			return -1
		}
		return 1
	}
	start, failure := len(w.out), error(nil)
	for turn := range 5 {
		for i, branch := range s.Types() {
			if (v == nil) != (branch.Type() == avro.Null) || rank(i, resolved(branch).Type()) != turn {
				continue
			}
			w.long(i)
			err := w.value(branch, v, at, depth)
			if err == nil {
				return nil
			}
			w.out, failure = w.out[:start], cmp.Or(failure, err)
		}
	}
	switch {
	case onlyThatRecord && preferred < 0:
		return fmt.Errorf("it is a %.100s, and the union has no record of that name: give the right one that alias, or set %q to its name", name, schemaregistry.TypeMark)
	case failure == nil:
		return misfit(s, v)
	}
	return failure
}

// rounds reports whether a float of that many bits would read back as another number.
func rounds(number json.Number, bits int) bool {
	f, err := strconv.ParseFloat(string(number), bits)
	if err != nil || len(number) > 2*schemaregistry.MaxDigits {
		return true
	}
	text := strconv.FormatFloat(f, 'f', -1, bits)
	if text == string(number) {
		return false
	}
	given, _, err := apd.NewFromString(string(number))
	kept, _, _ := apd.NewFromString(text)
	return err != nil || given.Cmp(kept) != 0
}
