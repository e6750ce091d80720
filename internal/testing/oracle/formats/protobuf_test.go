package formats

import (
	"bytes"
	"testing"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/levada-streams/levada/internal/schemaregistry"
	"github.com/levada-streams/levada/internal/schemaregistry/protoschema"
)

const shop = `syntax = "proto3"; package shop;
	import "google/protobuf/timestamp.proto"; import "google/protobuf/struct.proto"; import "google/protobuf/any.proto";
	import "google/protobuf/wrappers.proto"; import "google/type/money.proto"; import "confluent/type/decimal.proto";
	message Times { repeated google.protobuf.Timestamp at = 1; }
	message Odd { repeated double d = 1; float f = 2; google.protobuf.DoubleValue w = 3; google.protobuf.Struct s = 4; }
	message Order {
		map<string, int64> fees = 1;
		message Line { map<int32, google.protobuf.Timestamp> seen = 1; message Tax { int64 cents = 1; } }
		message Note { string text = 1; }
	}
	message Box { google.protobuf.Any item = 1; }
	message Price { google.type.Money money = 1; confluent.type.Decimal exact = 2; }`

// descriptors compiles shop for Java, which has no parser of its own. Each file comes after its imports.
func descriptors(t *testing.T) []byte {
	texts := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{
		"shop.proto": shop,
		"confluent/type/decimal.proto": `syntax = "proto3"; package confluent.type;
			message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
	})}
	linked := protocompile.ResolverFunc(func(name string) (found protocompile.SearchResult, err error) {
		found.Desc, err = protoregistry.GlobalFiles.FindFileByPath(name)
		return found, err
	})
	compiler := protocompile.Compiler{Resolver: protocompile.CompositeResolver{texts, linked}}
	root := protoreflect.FileDescriptor(must(compiler.Compile(t.Context(), "shop.proto"))[0])
	var set descriptorpb.FileDescriptorSet
	for i := range root.Imports().Len() {
		set.File = append(set.File, protodesc.ToFileDescriptorProto(root.Imports().Get(i)))
	}
	set.File = append(set.File, protodesc.ToFileDescriptorProto(root))
	return must(proto.Marshal(&set))
}

func (j java) protobufExamples(t *testing.T) {
	files := descriptors(t)
	for _, c := range []struct{ message, java, want string }{
		{
			"shop.Times", `at {} at {seconds: 1743688800 nanos: 500000000} at {seconds: -1 nanos: 1}`,
			`{"at":["1970-01-01T00:00:00.000000000Z","2025-04-03T14:00:00.500000000Z","1969-12-31T23:59:59.000000001Z"]}`,
		},
		{
			"shop.Odd", `d: [nan, inf, -inf, -0.0] f: nan w {value: nan} s {fields {key: "a" value {number_value: -inf}}}`,
			`{"d":["NaN","Infinity","-Infinity",-0],"f":"NaN","w":"NaN","s":{"a":"-Infinity"},"$types":{"/s/a":"double"}}`,
		},
		{"shop.Odd", `s {fields {key: "a" value {string_value: "NaN"}}}`, `{"d":[],"f":0,"w":null,"s":{"a":"NaN"}}`},
		{"shop.Order.Line", `seen {key: 1 value {seconds: 1}}`, `{"seen":{"1":"1970-01-01T00:00:01.000000000Z"}}`},
		{"shop.Order.Line.Tax", `cents: 9007199254740993`, `{"cents":9007199254740993}`},
		{"shop.Order.Note", `text: "é"`, `{"text":"é"}`},
		{"shop.Box", `item {[levada.example/shop.Order.Line.Tax] {cents: 5}}`, `{"item":{"@type":"levada.example/shop.Order.Line.Tax","cents":5}}`},
		{
			"shop.Box", `item {[levada.example/google.protobuf.Timestamp] {seconds: 1}}`,
			`{"item":{"@type":"levada.example/google.protobuf.Timestamp","value":"1970-01-01T00:00:01.000000000Z"}}`,
		},
		{"shop.Box", `item {type_url: "x/other.T" value: "\010\001"}`, `{"item":{"@type":"x/other.T","type_url":"x/other.T","value":"CAE="}}`},
		{
			"shop.Price", `money {currency_code: "EUR" units: 12 nanos: 500000000} exact {value: "\373\036" precision: 4 scale: 2}`,
			`{"money":{"currency_code":"EUR","units":12,"nanos":500000000},"exact":-12.50}`,
		},
	} {
		payload := j.payload(t, ask{"files": files, "message": c.message, "text": c.java})
		schema := must(protoschema.Format.Compile(schemaregistry.Source{Text: shop, Message: c.message}))
		if got, err := schema.Read(schema, payload); string(got) != c.want {
			t.Errorf("%s reads as %s (%v), want %s", c.java, got, err, c.want)
		}
		back := must(schema.Write(nil, []byte(c.want)))
		if again := j.payload(t, ask{"files": files, "payload": back}); !bytes.Equal(back, payload) || !bytes.Equal(again, payload) {
			t.Errorf("%s: Java wrote %x, Levada %x, and Java read that as %x", c.java, payload, back, again)
		}
	}
}
