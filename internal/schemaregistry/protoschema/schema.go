// Package protoschema turns Protobuf payloads into plain JSON and back.
package protoschema

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/levada-streams/levada/internal/schemaregistry"
	"github.com/levada-streams/levada/internal/schemaregistry/protofile"
)

// Format is Protobuf.
var Format = &schemaregistry.Format{Name: "protobuf", Type: sr.TypeProtobuf, Compile: compile, AsRegistered: asRegistered}

// The messages whose JSON is not an object of their fields, and that protojson does not spell as an expression needs.
const (
	timestampName protoreflect.FullName = "google.protobuf.Timestamp"
	anyName       protoreflect.FullName = "google.protobuf.Any"
	structName    protoreflect.FullName = "google.protobuf.Struct"
	listName      protoreflect.FullName = "google.protobuf.ListValue"
	valueName     protoreflect.FullName = "google.protobuf.Value"
	decimalName   protoreflect.FullName = "confluent.type.Decimal"
)

type messages map[protoreflect.FullName]protoreflect.MessageDescriptor

type schema struct {
	outline  *protofile.Outline
	messages messages // of the file and of all that it imports
	key      bool
}

func compile(s schemaregistry.Source) (schemaregistry.Schema, error) {
	outline, err := protofile.NewOutline(s.Text, s.Message)
	if err != nil {
		return nil, err
	}
	texts := map[string]string{protofile.RootName: s.Text}
	for _, imported := range s.Imports {
		texts[imported.Name] = imported.Text
	}
	found, err := link(texts, protofile.RootName)
	if err == nil {
		err = found.checkShapes()
	}
	if err != nil {
		return nil, fmt.Errorf("not a Protobuf schema: %w", err)
	}
	return &schema{outline, found, s.Key}, nil
}

func asRegistered(own schemaregistry.Schema, text string) (_ schemaregistry.Schema, err error) {
	s := *own.(*schema)
	s.outline, err = protofile.NewOutline(text, string(s.outline.Message))
	return &s, err
}

// link compiles files, with their imports from texts or else from those that are built in.
func link(texts map[string]string, names ...string) (messages, error) {
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(
		func(name string) (protocompile.SearchResult, error) {
			if text, ok := texts[name]; ok {
				return protofile.Parse(name, text)
			}
			return builtIn(name)
		}))}
	files, err := compiler.Compile(context.Background(), names...)
	if err != nil {
		return nil, err
	}
	found, seen := messages{}, map[string]bool{}
	for _, file := range files {
		found.addFile(file, seen)
	}
	return found, nil
}

func (all messages) addFile(file protoreflect.FileDescriptor, seen map[string]bool) {
	if seen[file.Path()] {
		return
	}
	seen[file.Path()] = true
	all.add(file.Messages())
	for i := range file.Imports().Len() {
		all.addFile(file.Imports().Get(i).FileDescriptor, seen)
	}
}

func (all messages) add(some protoreflect.MessageDescriptors) {
	for i := range some.Len() {
		all[some.Get(i).FullName()] = some.Get(i)
		all.add(some.Get(i).Messages())
	}
}

// packedType finds the type that the URL in an Any names, or returns nil.
func packedType(url string, among ...messages) protoreflect.MessageDescriptor {
	name := protoreflect.FullName(url[strings.LastIndex(url, "/")+1:])
	for _, all := range among {
		if message := all[name]; message != nil {
			return message
		}
	}
	return builtInMessages()[name]
}

func (s *schema) Read(writer schemaregistry.Schema, payload []byte) ([]byte, error) {
	from := writer.(*schema)
	written, data, err := from.outline.Open(payload)
	if err != nil {
		return nil, err
	}
	read := s.messages[written]
	if read == nil {
		return nil, fmt.Errorf("it is a %s, which the reader's schema does not have", written)
	}
	r, message := reader{key: s.key, types: []messages{s.messages, from.messages}}, dynamicpb.NewMessage(read)
	if err := protofile.Unmarshal(data, message, true, &r.values); err != nil {
		return nil, err
	}
	return r.message(nil, message, nil, 0)
}

func (s *schema) Write(dst, value []byte) ([]byte, error) {
	if !json.Valid(value) { // gjson trusts its input
		return nil, errors.New("it is not JSON")
	}
	w, message := writer{types: s.messages}, dynamicpb.NewMessage(s.messages[s.outline.Message])
	if err := w.message(message, nil, gjson.ParseBytes(value), nil, 0); err != nil {
		return nil, fmt.Errorf("it does not fit %s: %w", s.outline.Message, err)
	}
	dst, err := s.outline.Write(dst, nil)
	if err != nil {
		return nil, err
	}
	return proto.MarshalOptions{Deterministic: true}.MarshalAppend(dst, message)
}

func field(m protoreflect.Message, name protoreflect.Name) protoreflect.FieldDescriptor {
	return m.Descriptor().Fields().ByName(name)
}

func isWrapper(message protoreflect.MessageDescriptor) bool {
	return message.ParentFile().Path() == "google/protobuf/wrappers.proto"
}

func wellKnown(message protoreflect.MessageDescriptor) bool {
	return message.FullName().Parent() == "google.protobuf"
}

// underValue reports whether an Any has a message of this type as its member "value", since that need not be an object.
func underValue(message protoreflect.MessageDescriptor) bool {
	switch message.FullName() {
	case timestampName, anyName, structName, listName, valueName, decimalName, "google.protobuf.Duration", "google.protobuf.FieldMask":
		return true
	}
	return isWrapper(message)
}
