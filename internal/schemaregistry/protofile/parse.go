package protofile

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"github.com/bufbuild/protocompile/walk"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// Parse takes a file as source code or, as a registry also does, as a descriptor in base64. It needs none of its imports.
func Parse(name, text string) (found protocompile.SearchResult, err error) {
	file := new(descriptorpb.FileDescriptorProto)
	if b, err := base64.StdEncoding.DecodeString(text); err != nil || proto.Unmarshal(b, file) != nil {
		found.ParseResult, err = parseSource(name, text)
		return found, err
	}
	file.Name = &name
	return protocompile.SearchResult{Proto: file}, nil
}

// entryOption marks the message that stands for a map's entry. Confluent's registry and serializers have long
// spelled a map out as a list of those, which protoc and protocompile refuse.
const entryOption = "map_entry"

func parseSource(name, text string) (parser.Result, error) {
	tree, err := parser.Parse(name, strings.NewReader(text), reporter.NewHandler(nil))
	if err != nil {
		return nil, err
	}
	lenient := reporter.NewReporter(func(err reporter.ErrorWithPos) error {
		if strings.Contains(err.Error(), entryOption+" option should not be set") {
			return nil
		}
		return err
	}, nil)
	result, err := parser.ResultFromAST(tree, true, reporter.NewHandler(lenient))
	if errors.Is(err, reporter.ErrInvalidSource) { // all that was reported was let pass
		err = walk.DescriptorProtos(result.FileDescriptorProto(), checkEntry)
	}
	return result, err
}

func isEntry(message *descriptorpb.DescriptorProto) bool {
	options := message.GetOptions()
	return options.GetMapEntry() || slices.ContainsFunc(options.GetUninterpretedOption(), func(o *descriptorpb.UninterpretedOption) bool {
		return len(o.GetName()) > 0 && o.GetName()[0].GetNamePart() == entryOption
	})
}

// checkEntry refuses an entry that no map could have: the library would panic on its records.
func checkEntry(name protoreflect.FullName, d proto.Message) error {
	message, _ := d.(*descriptorpb.DescriptorProto)
	if !isEntry(message) {
		return nil
	}
	is := func(f *descriptorpb.FieldDescriptorProto, number int32) bool {
		return f.GetNumber() == number && f.GetLabel() != descriptorpb.FieldDescriptorProto_LABEL_REPEATED
	}
	noKeys := []protoreflect.Kind{protoreflect.DoubleKind, protoreflect.FloatKind, protoreflect.BytesKind, protoreflect.GroupKind}
	f := message.GetField()
	if len(f) != 2 || !is(f[0], 1) || !is(f[1], 2) || f[0].Type == nil || slices.Contains(noKeys, protoreflect.Kind(f[0].GetType())) {
		return fmt.Errorf("message %s is marked as a map's entry, and must have just a key and a value", name)
	}
	return nil
}
