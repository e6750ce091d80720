// Package protofile knows a Protobuf schema as far as a record's framing needs: a payload starts with the path of its
// message among those of the schema's file. That takes none of the file's imports, so a program with generated types
// links no copies of them.
package protofile

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/bufbuild/protocompile/ast"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/levada-streams/levada/internal/schemaregistry"
)

// Format is Protobuf whose values are bare messages.
var Format = &schemaregistry.Format{
	Name: "protobuf", Type: sr.TypeProtobuf,
	Compile: func(s schemaregistry.Source) (schemaregistry.Schema, error) { return NewOutline(s.Text, s.Message) },
	AsRegistered: func(own schemaregistry.Schema, text string) (schemaregistry.Schema, error) {
		return NewOutline(text, string(own.(*Outline).Message))
	},
}

// RootName stands for the name of a schema's own file, which a registry does not keep.
const RootName = "schema"

// Outline is the messages of a file, and one of them to write. It is a confluent.Schema.
type Outline struct {
	Message protoreflect.FullName
	path    []byte // of Message, as a payload has it
	// Confluent numbers the messages that the text declares. Those that a map or a group gives rise to are only in all.
	declared, all []message
}

type message struct {
	name   protoreflect.FullName
	entry  bool // of a map
	inner  []message
	fields []*descriptorpb.FieldDescriptorProto
}

// NewOutline reads a schema. The message to write may lack its package, and is the first if it is empty.
func NewOutline(text, toWrite string) (*Outline, error) {
	found, err := Parse(RootName, text)
	if err != nil {
		return nil, fmt.Errorf("not a Protobuf schema: %w", err)
	}
	always := func(*descriptorpb.DescriptorProto) bool { return true }
	file, declared := found.Proto, always // a registry spells out each message of a descriptor
	if source := found.ParseResult; source != nil {
		file, declared = source.FileDescriptorProto(), func(m *descriptorpb.DescriptorProto) bool {
			_, ok := source.MessageNode(m).(*ast.MessageNode)
			return ok
		}
	}
	pkg := protoreflect.FullName(file.GetPackage())
	o := &Outline{declared: list(pkg, file.GetMessageType(), declared), all: list(pkg, file.GetMessageType(), always)}
	if len(o.declared) == 0 {
		return nil, errors.New("the schema has no message")
	}
	toWrite = cmp.Or(toWrite, string(o.declared[0].name))
	for _, name := range []protoreflect.FullName{protoreflect.FullName(toWrite), pkg.Append(protoreflect.Name(toWrite))} {
		if path := pathTo(name, o.declared); path != nil {
			o.Message, o.path = name, appendPath(nil, path)
			return o, nil
		}
	}
	return nil, fmt.Errorf("the schema has no message %s", toWrite)
}

func list(parent protoreflect.FullName, among []*descriptorpb.DescriptorProto, counts func(*descriptorpb.DescriptorProto) bool) (messages []message) {
	for _, m := range among {
		if counts(m) {
			name := parent.Append(protoreflect.Name(m.GetName()))
			messages = append(messages, message{name, isEntry(m), list(name, m.GetNestedType(), counts), m.GetField()})
		}
	}
	return messages
}

func pathTo(name protoreflect.FullName, among []message) []int64 {
	for i, m := range among {
		if inner := pathTo(name, m.inner); m.name == name || inner != nil {
			return slices.Insert(inner, 0, int64(i))
		}
	}
	return nil
}

func appendPath(dst []byte, path []int64) []byte {
	if len(path) == 1 && path[0] == 0 {
		return append(dst, 0)
	}
	dst = binary.AppendVarint(dst, int64(len(path)))
	for _, i := range path {
		dst = binary.AppendVarint(dst, i)
	}
	return dst
}

// Open returns the name of the message in a payload, and its bytes.
//
// Some writers, such as Confluent's for Go, count the entries of maps whatever the text says, and a descriptor may stand
// for a text that does not declare them. A path is therefore tried in those ways too, if it leads to no message,
// or to one that cannot have the payload's fields.
func (o *Outline) Open(payload []byte) (protoreflect.FullName, []byte, error) {
	if m, data, ok := follow(o.declared, payload); ok {
		if other, _, ok := follow(o.all, payload); ok && other.name != m.name && !m.fits(data) && other.fits(data) {
			m = other
		}
		return m.name, data, nil
	}
	for _, among := range [][]message{o.all, withoutEntries(o.declared)} {
		if m, data, ok := follow(among, payload); ok {
			return m.name, data, nil
		}
	}
	return "", nil, errors.New("it names a message that its schema does not have")
}

// fits reports whether m declares each field in data, and as text or bytes just those that come with a length.
func (m *message) fits(data []byte) bool {
	for len(data) > 0 {
		number, wire, size := protowire.ConsumeField(data)
		i := slices.IndexFunc(m.fields, func(f *descriptorpb.FieldDescriptorProto) bool { return f.GetNumber() == int32(number) })
		if size < 0 || i < 0 {
			return false
		}
		// A message or an enum has only a name here, and repeated numbers may be packed.
		f := m.fields[i]
		scalar := f.TypeName == nil && f.GetLabel() != descriptorpb.FieldDescriptorProto_LABEL_REPEATED
		sized := f.GetType() == descriptorpb.FieldDescriptorProto_TYPE_STRING || f.GetType() == descriptorpb.FieldDescriptorProto_TYPE_BYTES
		if scalar && sized != (wire == protowire.BytesType) {
			return false
		}
		data = data[size:]
	}
	return true
}

func withoutEntries(among []message) (others []message) {
	for _, m := range among {
		if !m.entry {
			others = append(others, message{name: m.name, inner: withoutEntries(m.inner), fields: m.fields})
		}
	}
	return others
}

func follow(among []message, payload []byte) (found message, data []byte, ok bool) {
	steps, size := binary.Varint(payload)
	if size <= 0 || steps < 0 || len(among) == 0 {
		return found, nil, false
	}
	found, payload = among[0], payload[size:]
	for range steps {
		i, size := binary.Varint(payload)
		if size <= 0 || i < 0 || i >= int64(len(among)) {
			return found, nil, false
		}
		found, payload = among[i], payload[size:]
		among = found.inner
	}
	return found, payload, !found.entry
}

// Read checks the message's name, because the bytes of another would often decode, as nonsense.
func (o *Outline) Read(writer schemaregistry.Schema, payload []byte) ([]byte, error) {
	written, data, err := writer.(*Outline).Open(payload)
	if err == nil && written != o.Message {
		err = fmt.Errorf("it is a %s, not a %s", written, o.Message)
	}
	return data, err
}

// Write implements confluent.Schema.
func (o *Outline) Write(dst, message []byte) ([]byte, error) {
	return append(append(dst, o.path...), message...), nil
}
