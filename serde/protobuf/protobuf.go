// Package protobuf reads and writes topics in Protobuf, in Confluent's wire format.
package protobuf

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/levada-streams/levada/internal/schemaregistry"
	"github.com/levada-streams/levada/internal/schemaregistry/protofile"
	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/serde/registry"
)

// New returns a serde for keys or values of a generated type, as in New[*orderpb.Order](r). A record that is read
// must hold a message of that name. To write one, its file is registered under TOPIC-value or TOPIC-key if it is not
// there, and each of its imports under its path.
//
// Stores and internal topics hold the bare message, under the format "protobuf", and need no registry.
// A value keeps the fields that T does not know; a key loses them.
func New[T proto.Message](r *registry.Client) (serde.Serde[T], error) {
	var zero T
	if r == nil || any(zero) == nil {
		return serde.Serde[T]{}, errors.New("protobuf: New needs a registry, and a pointer to a generated type")
	}
	kind, client := zero.ProtoReflect().Type(), (*schemaregistry.Client)(r)
	message := kind.Descriptor()
	source, err := sourceOf(message.ParentFile())
	if err != nil {
		return serde.Serde[T]{}, fmt.Errorf("protobuf: %w", err)
	}
	source.Message = string(message.FullName())
	own, err := protofile.Format.Compile(source)
	if err != nil {
		return serde.Serde[T]{}, fmt.Errorf("protobuf: %w", err)
	}
	marshal := func(dst []byte, v T) ([]byte, error) {
		return proto.MarshalOptions{Deterministic: true}.MarshalAppend(dst, v)
	}
	restore := func(data []byte) (T, error) {
		v := kind.New().Interface().(T)
		return v, proto.Unmarshal(data, v)
	}
	return serde.New("protobuf", marshal, restore).WithTopicForm(func(topic string, key bool) (serde.Serde[T], error) {
		subject := &schemaregistry.Subject{Client: client, Format: protofile.Format, Topic: topic, Key: key, Own: own, Source: source}
		encode := func(dst []byte, v T) ([]byte, error) {
			dst, err := subject.Encode(dst, nil) // all that goes before the message
			if err != nil {
				return nil, err
			}
			return marshal(dst, v)
		}
		decode := func(data []byte) (T, error) {
			data, err := subject.Decode(data)
			if err != nil {
				return zero, err
			}
			v := kind.New().Interface().(T)
			return v, protofile.Unmarshal(data, v, key, new(int))
		}
		return serde.New("protobuf", encode, decode), nil
	}), nil
}

// sourceOf gives files as descriptors in base64, which a registry takes as it does source code.
func sourceOf(root protoreflect.FileDescriptor) (source schemaregistry.Source, err error) {
	var describe func(protoreflect.FileDescriptor) schemaregistry.Import
	describe = func(file protoreflect.FileDescriptor) schemaregistry.Import {
		b, failed := proto.MarshalOptions{Deterministic: true}.Marshal(protodesc.ToFileDescriptorProto(file))
		err = errors.Join(err, failed)
		described := schemaregistry.Import{Name: file.Path(), Text: base64.StdEncoding.EncodeToString(b)}
		described.BuiltIn = strings.HasPrefix(file.Path(), "confluent/") || strings.HasPrefix(file.Path(), "google/type/")
		for i := range file.Imports().Len() {
			imported := file.Imports().Get(i)
			if strings.HasPrefix(imported.Path(), "google/protobuf/") { // every registry has these
				continue
			}
			described.Needs = append(described.Needs, imported.Path())
			if !slices.ContainsFunc(source.Imports, func(i schemaregistry.Import) bool { return i.Name == imported.Path() }) {
				needed := describe(imported)
				source.Imports = append(source.Imports, needed)
			}
		}
		return described
	}
	described := describe(root)
	source.Text = described.Text
	for i, imported := range source.Imports {
		source.Imports[i].Direct = slices.Contains(described.Needs, imported.Name)
	}
	return source, err
}
