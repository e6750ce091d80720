package avroschema

import (
	"slices"

	"github.com/iskorotkov/avro/v2"

	"github.com/levada-streams/levada/internal/lang/jsontype"
)

// Gives implements schemaregistry.Typed.
func (s *Schema) Gives() jsontype.Type {
	return typer{records: map[string]jsontype.Type{}}.of(s.Root)
}

// Takes implements schemaregistry.Typed.
func (s *Schema) Takes() jsontype.Type {
	return typer{writing: true, records: map[string]jsontype.Type{}}.of(s.Root)
}

type typer struct {
	writing bool
	records map[string]jsontype.Type // by name; one that holds itself is any object there
}

func (t typer) of(s avro.Schema) jsontype.Type {
	switch s := resolved(s).(type) {
	case *avro.RecordSchema:
		return t.record(s)
	case *avro.ArraySchema:
		return jsontype.ArrayOf(t.of(s.Items()))
	case *avro.MapSchema:
		return jsontype.MapOf(t.of(s.Values()))
	case *avro.UnionSchema:
		var branches []jsontype.Type
		for _, branch := range s.Types() {
			branches = append(branches, t.of(branch))
		}
		return jsontype.Union(branches...)
	default:
		return jsontype.Of(t.scalar(s))
	}
}

func (t typer) record(s *avro.RecordSchema) jsontype.Type {
	if known, ok := t.records[s.FullName()]; ok {
		return known
	}
	t.records[s.FullName()] = jsontype.Of(jsontype.Object)
	var fields []jsontype.Field
	for _, f := range s.Fields() {
		optional := t.writing && (f.HasDefault() || takesNull(f.Type()))
		fields = append(fields, jsontype.Field{Name: f.Name(), Type: t.of(f.Type()), Always: !optional})
	}
	t.records[s.FullName()] = jsontype.ObjectOf(jsontype.Closed, fields...)
	return t.records[s.FullName()]
}

func takesNull(s avro.Schema) bool {
	union, ok := s.(*avro.UnionSchema)
	return s.Type() == avro.Null || ok && slices.ContainsFunc(union.Types(), takesNull)
}

func (t typer) scalar(s avro.Schema) jsontype.Kinds {
	_, isClock := clockOf(logical(s))
	_, isDecimal := logical(s).(*avro.DecimalLogicalSchema)
	switch kind := s.Type(); {
	case kind == avro.Null:
		return 0
	case kind == avro.Boolean:
		return jsontype.Bool
	case t.writing && (isClock || kind == avro.String):
		return jsontype.Text | jsontype.Number
	case isDecimal, !isClock && slices.Contains([]avro.Type{avro.Int, avro.Long, avro.Float, avro.Double}, kind):
		return jsontype.Number
	}
	return jsontype.Text
}
