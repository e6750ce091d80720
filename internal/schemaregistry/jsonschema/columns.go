package jsonschema

import (
	"cmp"

	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/schemaregistry"
)

var columnTypes = map[jsontype.Kinds]string{jsontype.Bool: "bool", jsontype.Number: "numeric", jsontype.Text: "text"}

func (s *schema) Columns() (columns []schemaregistry.Column) {
	for _, f := range s.Gives().Fields() {
		columns = append(columns, schemaregistry.Column{Name: f.Name, Type: cmp.Or(columnTypes[f.Type.Kinds()], "jsonb")})
	}
	return columns
}
