package jsonschema

import (
	"maps"
	"slices"

	validator "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/levada-streams/levada/internal/lang/jsontype"
)

func (s *schema) Gives() jsontype.Type { return typer{}.of(s.compiled) }

func (s *schema) Takes() jsontype.Type { return s.Gives() }

// typer has the schemas that it has met. One that holds itself is anything there.
type typer map[*validator.Schema]jsontype.Type

var kindsByName = map[string]jsontype.Kinds{
	"boolean": jsontype.Bool, "number": jsontype.Number, "integer": jsontype.Number,
	"string": jsontype.Text, "array": jsontype.Array, "object": jsontype.Object,
}

func (t typer) of(s *validator.Schema) jsontype.Type {
	if _, met := t[s]; !met && s != nil {
		t[s] = jsontype.Type{}
		t[s] = t.visit(s)
	}
	return t[s]
}

// visit goes by one keyword where several apply. A value must fit them all, so any one gives a type that is wide enough.
func (t typer) visit(s *validator.Schema) jsontype.Type {
	switch {
	case s.Types != nil || s.Properties != nil:
		return t.plain(s)
	case s.Ref != nil:
		return t.of(s.Ref)
	case len(s.AnyOf)+len(s.OneOf) > 0:
		var branches []jsontype.Type
		for _, branch := range slices.Concat(s.AnyOf, s.OneOf) {
			branches = append(branches, t.of(branch))
		}
		return jsontype.Union(branches...)
	case len(s.AllOf) > 0:
		return t.of(s.AllOf[0])
	case s.Enum != nil && !slices.ContainsFunc(s.Enum.Values, func(v any) bool { _, text := v.(string); return !text }):
		return jsontype.Of(jsontype.Text)
	}
	return jsontype.Type{}
}

func (t typer) plain(s *validator.Schema) jsontype.Type {
	kinds := jsontype.All
	if s.Types != nil {
		kinds = 0
		for _, name := range s.Types.ToStrings() {
			kinds |= kindsByName[name]
		}
	}
	all := jsontype.Of(kinds &^ (jsontype.Array | jsontype.Object))
	if kinds&jsontype.Array != 0 {
		items, _ := s.Items.(*validator.Schema)
		if items == nil && len(s.PrefixItems) == 0 {
			items = s.Items2020
		}
		all = jsontype.Union(all, jsontype.ArrayOf(t.of(items)))
	}
	if kinds&jsontype.Object != 0 {
		all = jsontype.Union(all, t.object(s))
	}
	return all
}

func (t typer) object(s *validator.Schema) jsontype.Type {
	var fields []jsontype.Field
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		fields = append(fields, jsontype.Field{Name: name, Type: t.of(s.Properties[name]), Always: slices.Contains(s.Required, name)})
	}
	if s.AdditionalProperties == false && len(s.PatternProperties) == 0 {
		return jsontype.ObjectOf(jsontype.Closed, fields...)
	}
	return jsontype.ObjectOf(jsontype.Open, fields...)
}
