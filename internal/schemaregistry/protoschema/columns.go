package protoschema

import (
	"cmp"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/levada-streams/levada/internal/schemaregistry"
)

// columnTypes goes by the name of a field's kind, or of its message.
var columnTypes = map[string]string{
	"bool": "bool", "string": "text", "bytes": "text", "enum": "text", "float": "float4", "double": "float8",
	"int32": "int4", "sint32": "int4", "sfixed32": "int4",
	"int64": "int8", "sint64": "int8", "sfixed64": "int8", "uint32": "int8", "fixed32": "int8",
	"uint64": "numeric", "fixed64": "numeric", string(decimalName): "numeric", string(timestampName): "timestamptz",
}

func (s *schema) Columns() (columns []schemaregistry.Column) {
	fields := s.messages[s.outline.Message].Fields()
	for i := range fields.Len() {
		columns = append(columns, schemaregistry.Column{Name: string(fields.Get(i).Name()), Type: columnType(fields.Get(i))})
	}
	return columns
}

func columnType(f protoreflect.FieldDescriptor) string {
	switch m := f.Message(); {
	case f.IsList() || f.IsMap():
		return "jsonb"
	case m == nil:
		return columnTypes[f.Kind().String()]
	case isWrapper(m):
		return columnType(m.Fields().Get(0))
	default:
		return cmp.Or(columnTypes[string(m.FullName())], "jsonb")
	}
}
