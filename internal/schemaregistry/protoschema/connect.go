package protoschema

import (
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/levada-streams/levada/internal/schemaregistry/connect"
)

// ConnectType implements connect.Typed. Connect's converter writes one message to a file, and names no logical type on a number.
func (s *schema) ConnectType() *connect.Type {
	return connectType(s.messages[s.outline.Message], map[protoreflect.FullName]*connect.Type{})
}

// connectType notes each message in seen, since one may be used many times, or within itself.
func connectType(m protoreflect.MessageDescriptor, seen map[protoreflect.FullName]*connect.Type) (t *connect.Type) {
	switch {
	case m == nil:
		return nil
	case m.FullName() == connect.ProtobufDate:
		return connect.Logical(connect.ProtobufDate, 0)
	case m.FullName() == decimalName || m.Name() == "VariableScaleDecimal": // a key has the former as its fields
		return connect.Logical(connect.VariableScale, 0)
	}
	if t, ok := seen[m.FullName()]; ok {
		return t
	}
	seen[m.FullName()] = nil
	for i := range m.Fields().Len() {
		switch f := m.Fields().Get(i); {
		case f.IsList():
			t = t.With(string(f.Name()), connect.ArrayOf(connectType(f.Message(), seen)))
		case !f.IsMap():
			t = t.With(string(f.Name()), connectType(f.Message(), seen))
		}
	}
	seen[m.FullName()] = t
	return t
}
