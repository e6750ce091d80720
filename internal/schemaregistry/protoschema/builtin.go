package protoschema

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	// These register the files of google/type that Confluent's registry has built in.
	_ "google.golang.org/genproto/googleapis/type/calendarperiod"
	_ "google.golang.org/genproto/googleapis/type/color"
	_ "google.golang.org/genproto/googleapis/type/date"
	_ "google.golang.org/genproto/googleapis/type/datetime"
	_ "google.golang.org/genproto/googleapis/type/dayofweek"
	_ "google.golang.org/genproto/googleapis/type/decimal"
	_ "google.golang.org/genproto/googleapis/type/expr"
	_ "google.golang.org/genproto/googleapis/type/fraction"
	_ "google.golang.org/genproto/googleapis/type/interval"
	_ "google.golang.org/genproto/googleapis/type/latlng"
	_ "google.golang.org/genproto/googleapis/type/money"
	_ "google.golang.org/genproto/googleapis/type/month"
	_ "google.golang.org/genproto/googleapis/type/phone_number"
	_ "google.golang.org/genproto/googleapis/type/postaladdress"
	_ "google.golang.org/genproto/googleapis/type/quaternion"
	_ "google.golang.org/genproto/googleapis/type/timeofday"

	"github.com/levada-streams/levada/internal/schemaregistry/protofile"
)

// metaNumber is that of the option confluent.field_meta, and of its like on other things.
const metaNumber = 1088

// confluentFiles declares the names and numbers that schemas take from Confluent's two files.
// The Go module that has them also holds a Kafka client in C.
var confluentFiles = map[string]string{
	"confluent/type/decimal.proto": `syntax = "proto3"; package confluent.type;
		message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
	"confluent/meta.proto": `syntax = "proto3"; package confluent; import "google/protobuf/descriptor.proto";
		message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }` +
		metaOn("File", "file") + metaOn("Message", "message") + metaOn("Field", "field") + metaOn("Enum", "enum") + metaOn("EnumValue", "enum_value"),
}

func metaOn(options, name string) string {
	return fmt.Sprintf("extend google.protobuf.%sOptions { Meta %s_meta = %d; }", options, name, metaNumber)
}

// builtIn finds an import that Confluent's serializers register no reference for. protocompile adds google/protobuf.
func builtIn(name string) (found protocompile.SearchResult, err error) {
	if text, ok := confluentFiles[name]; ok {
		return protofile.Parse(name, text)
	}
	if file, err := protoregistry.GlobalFiles.FindFileByPath(name); err == nil && strings.HasPrefix(name, "google/type/") {
		// It is linked anew, in case the schema has its own copy of what this one imports.
		return protocompile.SearchResult{Proto: protodesc.ToFileDescriptorProto(file)}, nil
	}
	return found, fmt.Errorf("the import %q is not among the schema's references in the registry, and nothing is fetched from elsewhere", name)
}

// builtInMessages are those that an Any may hold although its schema does not import them.
var builtInMessages = sync.OnceValue(func() messages {
	names := slices.Collect(maps.Keys(confluentFiles))
	for _, name := range []string{"any", "duration", "empty", "field_mask", "struct", "timestamp", "wrappers"} {
		names = append(names, "google/protobuf/"+name+".proto")
	}
	protoregistry.GlobalFiles.RangeFilesByPackage("google.type", func(file protoreflect.FileDescriptor) bool {
		names = append(names, file.Path())
		return true
	})
	all, err := link(nil, names...)
	if err != nil {
		panic(err) // no input has a part in this
	}
	return all
})

// checkShapes refuses a schema's own version of a message that is read and written here by its fields' names, unless it has those fields.
func (all messages) checkShapes() error {
	for name, own := range all {
		if !underValue(own) {
			continue
		}
		if known := builtInMessages()[name]; known == nil || shape(own) != shape(known) {
			return fmt.Errorf("its %s has other fields than the well-known message of that name", name)
		}
	}
	return nil
}

func shape(message protoreflect.MessageDescriptor) string {
	var fields []string
	for i := range message.Fields().Len() {
		f := message.Fields().Get(i)
		text := fmt.Sprint(f.Number(), f.Name(), f.Kind(), f.IsList(), f.IsMap())
		if f.IsMap() {
			text += shape(f.Message())
		} else if f.Message() != nil {
			text += string(f.Message().FullName())
		}
		fields = append(fields, text)
	}
	slices.Sort(fields)
	return strings.Join(fields, ";")
}
