// Package jsontype says what a JSON value can be, as far as that is known before a job starts.
//
// A Type errs on the wide side: what it rules out never happens, and what it allows need not. Any value may be null.
package jsontype

import (
	"slices"
	"strings"
)

// Kinds is a set of JSON's kinds of value. The empty one leaves only null.
type Kinds uint8

// The kinds.
const (
	Bool Kinds = 1 << iota
	Number
	Text
	Array
	Object

	All = Bool | Number | Text | Array | Object
)

// Rest says what is known of the fields that an object's type does not list.
type Rest uint8

// The choices, from the least known to the most.
const (
	// Open objects may have any others.
	Open Rest = iota
	// Unseen says that the values at hand have no others, though a pipeline may be written for values that do.
	Unseen
	// Closed objects have none but marks, such as $type.
	Closed
)

// Field is one field of an object.
type Field struct {
	Name string
	Type Type
	// Always says that every object has it, if only as null.
	Always bool
}

// Type is immutable. The zero value allows anything.
type Type struct {
	not   Kinds
	parts *parts // nil if nothing is known of what arrays and objects hold
}

type parts struct {
	element Type
	fields  []Field
	index   map[string]int
	rest    Rest
	others  Type // of the fields that are not listed
	size    int  // how many types it holds, at any depth
}

// mostParts keeps a type from doubling with each step or schema that names another twice. A larger one forgets its depths.
const mostParts = 10_000

// Of returns the type of any value of those kinds.
func Of(kinds Kinds) Type { return Type{not: All &^ kinds} }

// ArrayOf returns the type of arrays of such elements.
func ArrayOf(element Type) Type { return build(Array, parts{element: element}) }

// MapOf returns the type of objects whose fields have any names and one type.
func MapOf(values Type) Type { return build(Object, parts{others: values}) }

// ObjectOf returns the type of objects with those fields. Of two with one name, the last counts.
func ObjectOf(rest Rest, fields ...Field) Type {
	p := parts{fields: fields, rest: rest}
	if rest != Open {
		p.others = Of(0)
	}
	return build(Object, p)
}

func build(kinds Kinds, p parts) Type {
	size := p.element.size() + p.others.size()
	for _, f := range p.fields {
		size += f.Type.size()
	}
	keep := func(t Type) Type {
		if size > mostParts {
			t.parts = nil
		}
		p.size += t.size()
		return t
	}
	fields := p.fields
	p.size, p.fields, p.index = 0, nil, make(map[string]int, len(fields))
	p.element, p.others = keep(p.element), keep(p.others)
	for _, f := range fields {
		f.Type = keep(f.Type)
		if i, repeated := p.index[f.Name]; repeated {
			p.fields[i] = f
		} else {
			p.index[f.Name], p.fields = len(p.fields), append(p.fields, f)
		}
	}
	return Type{All &^ kinds, &p}
}

var noParts parts

func (t Type) inner() *parts {
	if t.parts == nil {
		return &noParts
	}
	return t.parts
}

func (t Type) size() int { return 1 + t.inner().size }

// Kinds returns those that a value can have.
func (t Type) Kinds() Kinds { return All &^ t.not }

// Never says that a value is of none of those kinds. It is false if the value is always null, which shows nothing.
func (t Type) Never(kinds Kinds) bool { return t.Kinds() != 0 && t.Kinds()&kinds == 0 }

// Element returns the type of an array's elements.
func (t Type) Element() Type { return t.inner().element }

// Fields returns those that are listed, in order. The caller must not change them.
func (t Type) Fields() []Field { return t.inner().fields }

// Names returns the names of Fields.
func (t Type) Names() (names []string) {
	for _, f := range t.Fields() {
		names = append(names, f.Name)
	}
	return names
}

// Rest says whether an object can have fields that are not listed.
func (t Type) Rest() Rest { return t.inner().rest }

// Field returns what an object has under a name, and whether the type lists that.
func (t Type) Field(name string) (f Field, listed bool) {
	p := t.inner()
	if i, listed := p.index[name]; listed {
		return p.fields[i], true
	}
	if isMark(name) {
		return Field{Name: name}, true
	}
	return Field{Name: name, Type: p.others}, false
}

// isMark knows the fields by which a record with a schema names the branches of its unions.
func isMark(name string) bool { return strings.HasPrefix(name, "$type") }

// Union returns the type of a value that has any one of those.
func Union(types ...Type) Type {
	all := Of(0)
	for _, t := range types {
		all = union(all, t)
	}
	return all
}

func union(a, b Type) Type {
	kinds := a.Kinds() | b.Kinds()
	switch {
	case a.parts == b.parts, b.Kinds()&(Array|Object) == 0:
		return Type{All &^ kinds, a.parts}
	case a.Kinds()&(Array|Object) == 0:
		return Type{All &^ kinds, b.parts}
	}
	var p parts
	switch {
	case b.Kinds()&Object == 0:
		p = *a.inner()
	case a.Kinds()&Object == 0:
		p = *b.inner()
	default:
		p.rest, p.others = min(a.Rest(), b.Rest()), union(a.inner().others, b.inner().others)
		added := slices.DeleteFunc(b.Names(), func(name string) bool { _, both := a.inner().index[name]; return both })
		for _, name := range append(a.Names(), added...) {
			x, _ := a.Field(name)
			y, _ := b.Field(name)
			p.fields = append(p.fields, Field{name, union(x.Type, y.Type), x.Always && y.Always})
		}
	}
	p.element = Of(0)
	for _, t := range []Type{a, b} {
		if t.Kinds()&Array != 0 {
			p.element = union(p.element, t.Element())
		}
	}
	return build(kinds, p)
}
