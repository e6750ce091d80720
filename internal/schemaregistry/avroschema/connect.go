package avroschema

import (
	"fmt"
	"strconv"

	"github.com/iskorotkov/avro/v2"

	"github.com/levada-streams/levada/internal/schemaregistry/connect"
)

// ConnectType implements connect.Typed.
func (s *Schema) ConnectType() *connect.Type { return connectType(s.Root, map[string]*connect.Type{}) }

// connectType notes each record in seen, since one may be used many times, or within itself.
func connectType(s avro.Schema, seen map[string]*connect.Type) (t *connect.Type) {
	switch s := resolved(s).(type) {
	case *avro.UnionSchema:
		if branches := s.Types(); s.Nullable() {
			_, value := s.Indices()
			return connectType(branches[value], seen)
		}
	case *avro.ArraySchema:
		return connect.ArrayOf(connectType(s.Items(), seen))
	case *avro.RecordSchema:
		if t, ok := seen[s.FullName()]; ok {
			return t
		}
		if t = connect.Logical(s.FullName(), 0); t != nil {
			return t
		}
		seen[s.FullName()] = nil
		for _, f := range s.Fields() {
			t = t.With(f.Name(), connectType(f.Type(), seen))
		}
		seen[s.FullName()] = t
	case *avro.PrimitiveSchema:
		name, _ := s.Prop("connect.name").(string)
		parameters, _ := s.Prop("connect.parameters").(map[string]any)
		scale, _ := strconv.Atoi(fmt.Sprint(parameters["scale"]))
		return connect.Logical(name, scale)
	}
	return t
}
