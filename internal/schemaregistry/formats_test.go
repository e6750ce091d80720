package schemaregistry_test

import (
	"encoding/binary"
	"errors"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	library "github.com/iskorotkov/avro/v2"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/levada-streams/levada/internal/schemaregistry"
	"github.com/levada-streams/levada/internal/schemaregistry/avroschema"
	"github.com/levada-streams/levada/internal/schemaregistry/jsonschema"
	"github.com/levada-streams/levada/internal/schemaregistry/protoschema"
)

var avro, protobuf, jsonSchema = avroschema.Format, protoschema.Format, jsonschema.Format

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func compile(f *schemaregistry.Format, text string) schemaregistry.Schema {
	return must(f.Compile(schemaregistry.Source{Text: text}))
}

// outcome is the JSON, or else the error.
func outcome(value []byte, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return string(value)
}

// expect wants exactly a value, or an error that holds the text after "!".
func expect(t *testing.T, got, want string) {
	t.Helper()
	part, fails := strings.CutPrefix(want, "!")
	if got != want && (!fails || !strings.HasPrefix(got, "error: ") || !strings.Contains(got, part)) {
		t.Errorf("got %.400s\nwant %s", got, want)
	}
}

func record(fields string) string { return `{"type":"record","name":"R","fields":[` + fields + `]}` }

const (
	money     = `{"type":"bytes","logicalType":"decimal","precision":22,"scale":2}`
	millis    = `{"type":"long","logicalType":"timestamp-millis"}`
	linked    = `{"type":"record","name":"L","fields":[{"name":"next","type":["null","L"]}]}`
	protoHead = `syntax = "proto3"; package shop; import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto"; `
	order     = protoHead + `message Order { int64 id = 1; uint64 big = 2; optional string note = 3; map<string, Order> parts = 4;
		google.protobuf.Timestamp paid_at = 5; google.protobuf.Int64Value fee = 6; repeated Order more = 7; repeated sint32 ns = 8; }`
)

func TestValuesComeBackAsTheReaderSeesThem(t *testing.T) {
	for _, c := range []struct {
		format                     *schemaregistry.Format
		writer, reader, give, want string
	}{
		{avro, `"long"`, "", "-9223372036854775807", "-9223372036854775807"},
		{avro, `"long"`, "", "9223372036854775808", "!does not fit the type long"},
		{avro, `"int"`, "", "1.5", "!does not fit"},
		{avro, `"int"`, `["null","double"]`, "2e3", "2000"},
		{avro, `"long"`, `"int"`, "1", "!written as long"},
		{avro, money, "", "-12345678901234567890.1", "-12345678901234567890.10"},
		{avro, money, "", "0", "0.00"},
		{avro, money, "", "0.001", "!round it first"},
		{avro, money, "", "1e20", "!22 digits"},
		{avro, money, strings.Replace(money, `"scale":2`, `"scale":4`, 1), "1.28", "1.28"},
		{avro, `{"type":"fixed","name":"F","size":4,"logicalType":"decimal","precision":6,"scale":1}`, "", "-0.1", "-0.1"},
		{avro, millis, "", `"2025-04-03T14:00:00.5+01:00"`, `"2025-04-03T13:00:00.500Z"`},
		{avro, `{"type":"long","logicalType":"timestamp-micros"}`, "", "1500", `"1970-01-01T00:00:01.500000Z"`},
		{avro, `{"type":"int","logicalType":"date"}`, "", `"1969-12-31"`, `"1969-12-31"`},
		{avro, `{"type":"array","items":["null","string","long"]}`, "", `[null,"7",7]`, `[null,"7",7]`},
		{avro, `{"type":"array","items":["float","double","long"]}`, "", `[1234567.89,9007199254740993,0.5]`, `[1234567.89,9007199254740993,0.5]`},
		{avro, `["string","float","double"]`, "", "0.12345678901234567890", "0.12345678901234568"},
		{avro, `{"type":"map","values":"double"}`, "", `{"b\n":"NaN","a":0.1}`, `{"a":0.1,"b\u000a":"NaN"}`},
		{avro, `{"type":"enum","name":"E","symbols":["A","B"]}`, `{"type":"enum","name":"E","symbols":["Z","A"],"default":"Z"}`, `"B"`, `"Z"`},
		{avro, linked, linked + " ", `{"next":{}}`, `{"next":{"next":null}}`},
		{avro, record(`{"name":"a","type":"int"}`), "", `{"a":1,"b":2}`, "!field b: the schema's R has no such field"},
		{avro, record(`{"name":"a","type":"int"}`), "", `{}`, "!field a: it is missing"},
		{
			avro, record(`{"name":"gone","type":"string"},{"name":"a","type":"int"}`),
			record(`{"name":"b","aliases":["a"],"type":"long"},{"name":"c","type":{"type":"array","items":"string"},"default":["x"]},
				{"name":"d","type":["null","int"],"default":null},{"name":"e","type":` + money + `,"default":"\u0001"}`),
			`{"gone":"x","a":1}`, `{"b":1,"c":["x"],"d":null,"e":0.01}`,
		},
		{
			protobuf, order, "", `{"id":9007199254740993,"big":18446744073709551615,"paid_at":"2025-04-03T14:00:00Z","fee":7,"ns":[-1]}`,
			`{"id":9007199254740993,"big":18446744073709551615,"note":null,"parts":{},"paid_at":"2025-04-03T14:00:00.000000000Z","fee":7,"more":[],"ns":[-1]}`,
		},
		{protobuf, order, protoHead + `message Other {} message Order { int64 number = 1; bool new = 20; }`, `{"id":1,"note":"x"}`, `{"number":1,"new":false}`},
		{protobuf, order, protoHead + `message Refund { int64 id = 1; }`, `{"id":1}`, "!it is a shop.Order"},
		{protobuf, order, "", `{"idd":1}`, "!unknown field"},
		{jsonSchema, `{"type":"integer"}`, "", "9007199254740993", "9007199254740993"},
		{jsonSchema, `{}`, `{"required":["a"]}`, "{}", "!missing property 'a'"},
		{jsonSchema, `{}`, "", "1e999999", "!too many digits"},
		{jsonSchema, `{}`, "", strings.Repeat("[", 101), "!nested"},
	} {
		writer := compile(c.format, c.writer)
		reader := writer
		if c.reader != "" {
			reader = compile(c.format, c.reader)
		}
		value, err := writer.Write(nil, []byte(c.give))
		if err == nil {
			value, err = reader.Read(writer, value)
		}
		expect(t, outcome(value, err), c.want)
	}
}

func TestAMapThatTheRegistryHasSpelledOutIsAMap(t *testing.T) {
	const short = protoHead + `message Order { map<string, int64> fees = 1; }`
	spelled := func(fields string) string {
		return protoHead + `message Order { repeated .shop.Order.FeesEntry fees = 1; message FeesEntry { option map_entry = true; ` + fields + ` } }`
	}
	long, err := protobuf.Compile(schemaregistry.Source{Text: spelled(`string key = 1; int64 value = 2;`)})
	if err != nil {
		t.Fatal(err)
	}
	const value = `{"fees":{"card":3}}`
	expect(t, outcome(long.Read(long, must(compile(protobuf, short).Write(nil, []byte(value))))), value)
	expect(t, outcome(compile(protobuf, short).Read(long, must(long.Write(nil, []byte(value))))), value)

	for fields, want := range map[string]string{
		`string key = 1;`:                           "!a key and a value",
		`bytes key = 1; int64 value = 2;`:           "!a key and a value",
		`string key = 1; repeated int64 value = 2;`: "!a key and a value",
		`string key = 1; int64 value = 1;`:          "!same tag",
	} {
		_, err := protobuf.Compile(schemaregistry.Source{Text: spelled(fields)})
		expect(t, outcome(nil, err), want)
	}
}

func TestASlipInAnAvroSchemasJSONIsFoundByItsLine(t *testing.T) {
	_, err := avro.Compile(schemaregistry.Source{Text: record("\n" + `{"name":"a","type":"int"},`)})
	expect(t, outcome(nil, err), "!line 2 is not JSON")
}

func TestAvroBytesAreThoseOfTheLibrary(t *testing.T) {
	text := record(`{"name":"sum","type":` + money + `},{"name":"at","type":` + millis + `},{"name":"note","type":["null","string"]},
		{"name":"ns","type":{"type":"array","items":"float"}}`)
	schema, theirs := compile(avro, text), must(library.ParseWithCache(text, "", new(library.SchemaCache)))
	value := map[string]any{"sum": big.NewRat(-129, 100), "at": time.UnixMilli(1), "note": "é", "ns": []float32{0.1}}
	const want = `{"sum":-1.29,"at":"1970-01-01T00:00:00.001Z","note":"é","ns":[0.1]}`
	expect(t, outcome(schema.Read(schema, must(library.Marshal(theirs, value)))), want)
	expect(t, outcome(schema.Write(nil, []byte(want))), string(must(library.Config{DisableBlockSizeHeader: true}.Freeze().Marshal(theirs, value))))
}

func TestThePathOfAProtobufMessageIsConfluents(t *testing.T) {
	source := schemaregistry.Source{Text: protoHead + `message A {} message B { message C {} }`, Message: "B.C"}
	got := must(must(protobuf.Compile(source)).Write(nil, []byte("{}")))
	expect(t, string(got), string(must(new(sr.ConfluentHeader).AppendEncode(nil, 1, []int{1, 0}))[5:]))
}

func TestHostileRecordsMeetALimit(t *testing.T) {
	nested := ""
	for range 200 {
		nested = "\x3a" + string(binary.AppendUvarint(nil, uint64(len(nested)))) + nested
	}
	for _, c := range []struct {
		format          *schemaregistry.Format
		schema, payload string
		want            error
	}{
		{avro, `{"type":"array","items":"null"}`, string(binary.AppendVarint(nil, 1<<60)), schemaregistry.ErrValues},
		{avro, `{"type":"array","items":"null"}`, strings.Repeat(string(binary.AppendVarint(nil, 200_000)), 1000), schemaregistry.ErrValues},
		{avro, linked, strings.Repeat("\x02", 1<<20), schemaregistry.ErrDepth},
		{protobuf, order, "\x00" + nested, schemaregistry.ErrDepth},
		{protobuf, order, "\x00" + strings.Repeat("\x3a\x00", 300_000), schemaregistry.ErrValues},
	} {
		schema := compile(c.format, c.schema)
		if _, err := schema.Read(schema, []byte(c.payload)); !errors.Is(err, c.want) {
			t.Errorf("%.60s: got %v, want %v", c.schema, err, c.want)
		}
	}
	text := compile(avro, `"string"`)
	expect(t, outcome(text.Read(text, binary.AppendVarint(nil, 1<<40))), "!ends too soon")
}

func TestWhatRandomBytesDecodeToIsWrittenBackTheSame(t *testing.T) {
	seed := rand.Uint64()
	random := rand.New(rand.NewPCG(seed, 0))
	schema := compile(avro, `{"type":"array","items":["null","int",`+linked+`,"boolean","string"]}`)
	for range 20_000 {
		payload := make([]byte, random.IntN(8))
		for i := range payload {
			payload[i] = byte(random.IntN(10))
		}
		if value, err := schema.Read(schema, payload); err == nil {
			if again := outcome(schema.Read(schema, must(schema.Write(nil, value)))); again != string(value) {
				t.Fatalf("seed %d: %s became %s", seed, value, again)
			}
		}
	}
}
