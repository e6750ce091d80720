package schemaregistry_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/levada-streams/levada/internal/schemaregistry"
	"github.com/levada-streams/levada/internal/schemaregistry/protofile"
)

const imports = protoHead + `import "google/protobuf/struct.proto"; import "google/protobuf/any.proto"; import "google/protobuf/duration.proto";
	import "google/type/money.proto"; import "confluent/meta.proto"; import "confluent/type/decimal.proto"; `

func messageOf(fields string) string {
	return imports + `message M { ` + fields + ` } message Fee { int64 cents = 1; }`
}

// inField returns a field that holds bytes or a message.
func inField(number protowire.Number, content string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), content))
}

func packed(url, content string) string { return inField(1, url) + inField(2, content) }

func TestProtobufIsWrittenBackAsItWasRead(t *testing.T) {
	for _, c := range []struct{ fields, message, value string }{
		{`double x = 1;`, "\x09" + javasNaN, `{"x":"NaN"}`},
		{`map<bool, double> x = 1;`, inField(1, "\x08\x01\x11"+javasNaN), `{"x":{"true":"NaN"}}`},
		{`google.protobuf.Value x = 1;`, inField(1, "\x11"+javasNaN), `{"x":"NaN","$types":{"/x":"double"}}`},
		{`google.protobuf.Value x = 1;`, inField(1, inField(3, "NaN")), `{"x":"NaN"}`},
		{`google.protobuf.ListValue x = 1;`, inField(1, inField(1, "\x08\x00")+inField(1, inField(5, ""))), `{"x":[null,{}]}`},
		{`oneof o { google.protobuf.Value x = 1; int32 n = 2; }`, "\x10\x01", `{"x":null,"n":1}`},
		{`google.protobuf.Timestamp x = 1;`, inField(1, "\x08\x01"), `{"x":"1970-01-01T00:00:01.000000000Z"}`},
		{`google.protobuf.Duration x = 1;`, inField(1, "\x08\x01"), `{"x":"1s"}`},
		{`google.protobuf.Any x = 1;`, inField(1, packed("a/shop.Fee", "\x08\x05")), `{"x":{"@type":"a/shop.Fee","cents":5}}`},
		{`google.protobuf.Any x = 1;`, inField(1, packed("a/google.type.Date", "\x08\x05")), `{"x":{"@type":"a/google.type.Date","year":5,"month":0,"day":0}}`},
		{`google.protobuf.Any x = 1;`, inField(1, packed("a/b.C", "\x08\x05")), `{"x":{"@type":"a/b.C","type_url":"a/b.C","value":"CAU="}}`},
		{`google.protobuf.Any x = 1;`, inField(1, ""), `{"x":{"@type":"","type_url":"","value":""}}`},
		{`google.type.Money x = 1;`, inField(1, "\x10\x05"), `{"x":{"currency_code":"","units":5,"nanos":0}}`},
		{`confluent.type.Decimal x = 1 [(confluent.field_meta).doc = "gross"];`, inField(1, "\x0a\x02\x04\xe2\x10\x04\x18\x02"), `{"x":12.50}`},
	} {
		roundTrip(t, compile(protobuf, messageOf(c.fields)), "\x00"+c.message, c.value)
	}
}

func TestProtobufTakesWhatAPipelineMakes(t *testing.T) {
	const (
		when  = `google.protobuf.Timestamp paid_at = 1;`
		cents = `confluent.type.Decimal x = 1 [(confluent.field_meta) = {params: [{key: "scale", value: "2"}, {key: "precision", value: "4"}]}];`
	)
	for _, c := range []struct{ fields, give, want string }{
		{when, `{"paid_at":1500}`, `{"paid_at":"1970-01-01T00:00:01.500000000Z"}`},
		{when, `{"paidAt":"2025-04-03 14:00:00"}`, `{"paid_at":"2025-04-03T14:00:00.000000000Z"}`},
		{when, `{"paid_at":"2025-04-03T14:00:00.5+01:00"}`, `{"paid_at":"2025-04-03T13:00:00.500000000Z"}`},
		{when, `{"paid_at":1743688800000000}`, "!field paid_at: 1743688800000000 is not a time"},
		{when, `{"paid_at":1,"paidAt":2}`, "!paid_at twice"},
		{when, `{"$type":"bank.Deposit","$types":{"/n":"long"}}`, `{"paid_at":null}`},
		{`int32 n = 1;`, `{"n":1,"n":2}`, "!n twice"},
		{`map<string, int32> x = 1;`, `{"x":{"a":1,"a":2}}`, "!duplicate map key"},
		{`map<int32, Fee> x = 1;`, `{"x":{"1":{},"01":{}}}`, "!twice"},
		{`google.protobuf.Struct x = 1;`, `{"x":{"a":1,"a":2}}`, "!twice"},
		{`oneof o { Fee x = 1; int32 n = 2; }`, `{"x":{},"n":1}`, "!both n and x"},
		{`repeated Fee x = 1;`, `{"x":[null]}`, "!null is not an object"},
		{`google.protobuf.Any x = 1;`, `{"x":{"@type":"a/b.C","n":1}}`, "!declare or import it"},
		{`google.protobuf.Any x = 1;`, `{"x":{"cents":1}}`, `!"@type"`},
		{`google.protobuf.Any x = 1;`, `{"x":{"type_url":"a/shop.Fee","value":"CAU="}}`, `{"x":{"@type":"a/shop.Fee","cents":5}}`},
		{cents, `{"x":12.5}`, `{"x":12.50}`},
		{cents, `{"x":0.001}`, "!round it first"},
		{cents, `{"x":100}`, "!4 digits"},
		{cents, `{"x":{"value":"DA==","scale":-2}}`, `{"x":1200}`},
	} {
		schema := compile(protobuf, messageOf(c.fields))
		value, err := schema.Write(nil, []byte(c.give))
		if err == nil {
			value, err = schema.Read(schema, value)
		}
		expect(t, outcome(value, err), c.want)
	}
	old := compile(protobuf, `syntax = "proto2"; message M { required Inner a = 1; optional group Part = 2 { optional int32 n = 3; }
		message Inner { required int32 n = 1; } }`)
	roundTrip(t, old, "\x00\x0a\x02\x08\x01\x13\x18\x02\x14", `{"a":{"n":1},"part":{"n":2}}`)
	expect(t, outcome(old.Write(nil, []byte(`{"a":{}}`))), "!required field")
}

// The JSON of a key is the key of stored rows.
func TestKeysKeepTheirSpelling(t *testing.T) {
	key := func(f *schemaregistry.Format, text string) schemaregistry.Schema {
		return must(f.Compile(schemaregistry.Source{Text: text, Key: true}))
	}
	roundTrip(t, key(protobuf, messageOf(`google.protobuf.Timestamp at = 1; confluent.type.Decimal n = 2; google.protobuf.Any x = 3;`)),
		"\x00"+inField(1, "\x08\x01")+inField(2, "\x0a\x01\x05")+inField(3, packed("a/shop.Fee", "\x08\x05")),
		`{"at":"1970-01-01T00:00:01Z","n":{"value":"BQ==","precision":0,"scale":0},"x":{"type_url":"a/shop.Fee","value":"CAU="}}`)
	schema := key(avro, record(`{"name":"a","type":["int","long"]},{"name":"b","type":`+events+`}`))
	expect(t, outcome(schema.Read(schema, []byte("\x02\x02\x02\x02"))), `{"a":1,"b":{"n":1}}`)
}

func TestAnAnyIsWithinTheLimitsOfItsRecord(t *testing.T) {
	schema := compile(protobuf, messageOf(`repeated google.protobuf.Any x = 1; repeated int32 ns = 2;`))
	deep := ""
	for range 150 {
		deep = inField(1, packed("a/shop.M", deep))
	}
	wide := strings.Repeat(inField(1, packed("a/shop.M", inField(2, strings.Repeat("\x01", 100_000)))), 3)
	for message, want := range map[string]string{deep: "!nested", wide: "!values", inField(1, packed("a/shop.Fee", "\x08")): "!shop.Fee in an Any"} {
		expect(t, outcome(schema.Read(schema, []byte("\x00"+message))), want)
	}
}

func TestAWellKnownNameWithOtherFieldsIsRefused(t *testing.T) {
	_, err := protobuf.Compile(schemaregistry.Source{Text: `syntax = "proto3"; package google.protobuf; message Timestamp { string seconds = 1; }`})
	expect(t, outcome(nil, err), "!other fields than the well-known message")
}

const (
	withKeyword = protoHead + `message Order { map<string, int64> fees = 1; message Line { int32 n = 1; } message Note { int32 id = 1; } }`
	spelledOut  = protoHead + `message Order { repeated FeesEntry fees = 1;
		message FeesEntry { option map_entry = true; string key = 1; int64 value = 2; } message Line { int32 n = 1; } message Note { int32 id = 1; } }`
)

func TestAPathCountsTheMessagesThatTheTextDeclares(t *testing.T) {
	for _, c := range []struct{ schema, message, path, value string }{
		{withKeyword, "Order.Line", "\x04\x00\x00", `{"n":1}`},
		{withKeyword, "Order.Note", "\x04\x00\x02", `{"id":1}`},
		{spelledOut, "Order.Line", "\x04\x00\x02", `{"n":1}`},
	} {
		roundTrip(t, must(protobuf.Compile(schemaregistry.Source{Text: c.schema, Message: c.message})), c.path+"\x08\x01", c.value)
	}
	short, spelled := compile(protobuf, withKeyword), compile(protobuf, spelledOut)
	expect(t, outcome(short.Read(short, []byte("\x04\x00\x04\x08\x01"))), `{"id":1}`) // by a writer that counted the entry
	expect(t, outcome(short.Read(spelled, []byte("\x04\x00\x00\x08\x01"))), `{"n":1}`)
	expect(t, outcome(short.Read(short, []byte("\x04\x00\x06"))), "!does not have")
}

func TestThePayloadSettlesAPathThatWritersNumberDifferently(t *testing.T) {
	s := compile(protobuf, protoHead+`message Order { map<string, int64> fees = 1;
		message Line { int32 n = 1; int32 cents = 2; } message Note { string text = 1; } }`)
	const second = "\x04\x00\x02" // Note to Java, and Line to Go
	expect(t, outcome(s.Read(s, []byte(second+inField(1, "hi")))), `{"text":"hi"}`)
	expect(t, outcome(s.Read(s, []byte(second+"\x08\x01"))), `{"n":1,"cents":0}`)
	expect(t, outcome(s.Read(s, []byte(second+"\x10\x05"))), `{"n":0,"cents":5}`)
	expect(t, outcome(s.Read(s, []byte(second))), `{"text":""}`)
}

func TestAPathIsWrittenForTheTextThatTheRegistryHas(t *testing.T) {
	client := answering(t, sr.SubjectSchema{ID: 7, Version: 1, Schema: sr.Schema{Schema: withKeyword, Type: sr.TypeProtobuf}})
	source := schemaregistry.Source{Text: spelledOut, Message: "Order.Line"}
	for format, value := range map[*schemaregistry.Format]string{protobuf: `{"n":1}`, protofile.Format: "\x08\x01"} {
		s := &schemaregistry.Subject{Client: client, Format: format, Topic: "t", Own: must(format.Compile(source)), Source: source}
		expect(t, outcome(s.Encode(nil, []byte(value))), "\x00\x00\x00\x00\x07\x04\x00\x00\x08\x01")
	}
}

func FuzzWhatProtobufTakesIsReadBackTheSame(f *testing.F) {
	schema := compile(protobuf, messageOf(`google.protobuf.Timestamp t = 1; repeated google.protobuf.Any a = 2; google.protobuf.Struct s = 3;
		map<sint32, confluent.type.Decimal> d = 4; oneof o { M m = 5; double n = 6; google.protobuf.DoubleValue w = 7; }`))
	f.Add(`{"t":1500,"a":[{"@type":"a/shop.M","n":"NaN"},{"@type":"a/google.protobuf.Value","value":[1]},{"type_url":"a/b","value":"CAU="}]}`)
	f.Add(`{"s":{"a":["NaN",null,{}]},"$types":{"/s/a/0":"double"},"d":{"-1":1.50e1},"m":{"w":1,"t":"2025-04-03 14:00:00"}}`)
	f.Fuzz(func(t *testing.T, given string) {
		value, err := schema.Write(nil, []byte(given))
		if err == nil {
			value, err = schema.Read(schema, value)
		}
		if err == nil {
			expect(t, outcome(schema.Read(schema, must(schema.Write(nil, value)))), string(value))
		}
	})
}
