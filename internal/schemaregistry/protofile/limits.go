package protofile

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/levada-streams/levada/internal/schemaregistry"
)

// Unmarshal fills a message, unless that would pass the limits. values has the count of its record so far.
func Unmarshal(data []byte, into proto.Message, discardUnknown bool, values *int) error {
	if err := count(data, into.ProtoReflect().Descriptor(), 0, values); err != nil {
		return err
	}
	return proto.UnmarshalOptions{DiscardUnknown: discardUnknown, RecursionLimit: 2 * schemaregistry.MaxDepth}.Unmarshal(data, into)
}

// count adds up what unmarshaling would allocate: an empty message takes two bytes here, and hundreds in memory.
func count(data []byte, message protoreflect.MessageDescriptor, depth int, values *int) error {
	if depth > schemaregistry.MaxDepth {
		return schemaregistry.ErrDepth
	}
	for len(data) > 0 {
		number, kind, tagSize := protowire.ConsumeTag(data)
		if tagSize < 0 {
			return protowire.ParseError(tagSize)
		}
		size := protowire.ConsumeFieldValue(number, kind, data[tagSize:])
		if size < 0 {
			return protowire.ParseError(size)
		}
		var inner []byte
		switch kind {
		case protowire.BytesType:
			inner, _ = protowire.ConsumeBytes(data[tagSize:])
		case protowire.StartGroupType:
			inner, _ = protowire.ConsumeGroup(number, data[tagSize:])
		}
		data = data[tagSize+size:]
		*values++
		switch field := message.Fields().ByNumber(number); {
		case field == nil:
		case field.Message() != nil:
			if err := count(inner, field.Message(), depth+1, values); err != nil {
				return err
			}
		case field.IsList():
			*values += packed(field.Kind(), inner)
		}
		if *values > schemaregistry.MaxValues {
			return schemaregistry.ErrValues
		}
	}
	return nil
}

// packed counts the numbers in a packed list.
func packed(kind protoreflect.Kind, data []byte) (n int) {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind:
		return 0
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return len(data) / 4
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return len(data) / 8
	}
	for _, b := range data {
		if b < 0x80 {
			n++
		}
	}
	return n
}
