package avroschema

import (
	"cmp"
	"slices"

	"github.com/iskorotkov/avro/v2"

	"github.com/levada-streams/levada/internal/schemaregistry"
)

var (
	plainColumns = map[avro.Type]string{
		avro.Boolean: "bool", avro.Int: "int4", avro.Long: "int8", avro.Float: "float4", avro.Double: "float8",
		avro.String: "text", avro.Enum: "text", avro.Bytes: "text", avro.Fixed: "text",
	}
	logicalColumns = map[avro.LogicalType]string{
		avro.Decimal: "numeric", avro.Date: "date", avro.TimestampMillis: "timestamptz", avro.TimestampMicros: "timestamptz",
		avro.LocalTimestampMillis: "timestamp", avro.LocalTimestampMicros: "timestamp",
	}
)

// Columns implements schemaregistry.Tabular.
func (s *Schema) Columns() (columns []schemaregistry.Column) {
	if record, ok := resolved(s.Root).(*avro.RecordSchema); ok {
		for _, f := range record.Fields() {
			columns = append(columns, schemaregistry.Column{Name: f.Name(), Type: columnType(resolved(f.Type()))})
		}
	}
	return columns
}

func columnType(s avro.Schema) string {
	if union, ok := s.(*avro.UnionSchema); ok {
		if branches := slices.DeleteFunc(slices.Clone(union.Types()), takesNull); len(branches) == 1 {
			s = resolved(branches[0])
		}
	}
	if l := logical(s); l != nil && logicalColumns[l.Type()] != "" {
		return logicalColumns[l.Type()]
	}
	return cmp.Or(plainColumns[s.Type()], "jsonb")
}
