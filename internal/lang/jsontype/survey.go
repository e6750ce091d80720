package jsontype

import (
	"strings"

	"github.com/tidwall/gjson"
)

// The limits that keep a Survey small where names are data, as in an object by user id. Past them it knows less.
const (
	mostSurveyed  = 1000 // fields of one object
	deepestSurvey = 16
)

// Survey finds the type of the values that it is shown. The zero value has seen none.
type Survey struct {
	root   sighting
	fields int
}

// sighting is what has been seen at one place in the values.
type sighting struct {
	name    string
	kinds   Kinds
	element *sighting
	fields  []*sighting
	index   map[string]*sighting
	skipped bool // some of what it holds has not been looked at

	objects int // how many there were here
	in      int // how many of the objects around it had it, counted up to the first that did not
}

// Add takes valid JSON.
func (s *Survey) Add(value []byte) { s.add(&s.root, gjson.ParseBytes(value), 0) }

func (s *Survey) add(at *sighting, v gjson.Result, depth int) {
	switch v.Type {
	case gjson.Null:
	case gjson.True, gjson.False:
		at.kinds |= Bool
	case gjson.Number:
		at.kinds |= Number
	case gjson.String:
		at.kinds |= Text
	case gjson.JSON:
		if depth == deepestSurvey {
			at.kinds, at.skipped = All, true
		} else if v.IsArray() {
			s.addArray(at, v, depth)
		} else {
			s.addObject(at, v, depth)
		}
	}
}

func (s *Survey) addArray(at *sighting, array gjson.Result, depth int) {
	if at.kinds |= Array; at.element == nil {
		at.element = new(sighting)
	}
	array.ForEach(func(_, element gjson.Result) bool {
		s.add(at.element, element, depth+1)
		return true
	})
}

func (s *Survey) addObject(at *sighting, object gjson.Result, depth int) {
	if at.kinds |= Object; at.index == nil {
		at.index = map[string]*sighting{}
	}
	i := 0
	object.ForEach(func(name, v gjson.Result) bool {
		if field := s.field(at, i, name.Str); field != nil {
			if field.in == at.objects {
				field.in++
			}
			s.add(field, v, depth+1)
		}
		i++
		return true
	})
	at.objects++
}

// field returns nil past the limits. Objects mostly have their fields in one order, so it first tries the i-th.
func (s *Survey) field(at *sighting, i int, name string) *sighting {
	if i < len(at.fields) && at.fields[i].name == name {
		return at.fields[i]
	}
	if field := at.index[name]; field != nil {
		return field
	}
	if len(at.fields) == mostSurveyed || s.fields == mostParts {
		at.skipped = true
		return nil
	}
	field := &sighting{name: strings.Clone(name)} // or it would keep the whole value
	at.fields, at.index[field.name] = append(at.fields, field), field
	s.fields++
	return field
}

// Type returns the narrowest type that has every value so far.
func (s *Survey) Type() Type { return s.root.sum() }

func (at *sighting) sum() Type {
	p := parts{rest: Unseen, others: Of(0)}
	if at.skipped {
		p = parts{}
	}
	if at.element != nil {
		p.element = at.element.sum()
	}
	for _, f := range at.fields {
		p.fields = append(p.fields, Field{f.name, f.sum(), f.in == at.objects})
	}
	return build(at.kinds, p)
}
