package schemaregistry_test

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/levada-streams/levada/internal/schemaregistry"
	"github.com/levada-streams/levada/internal/schemaregistry/avroschema"
)

const (
	deposit    = `{"type":"record","name":"Deposit","namespace":"bank","fields":[{"name":"n","type":"int"}]}`
	withdrawal = `{"type":"record","name":"Withdrawal","namespace":"bank","fields":[{"name":"n","type":"int"}]}`
	events     = `[` + deposit + `,` + withdrawal + `]`
	javasNaN   = "\x00\x00\x00\x00\x00\x00\xf8\x7f"
)

func holding(kind string) string { return record(`{"name":"x","type":` + kind + `}`) }

func long(n int64) string { return string(binary.AppendVarint(nil, n)) }

// roundTrip wants a payload to read as a value, and that to be written as the payload.
func roundTrip(t *testing.T, schema schemaregistry.Schema, payload, value string) {
	t.Helper()
	expect(t, outcome(schema.Read(schema, []byte(payload))), value)
	if back := outcome(schema.Write(nil, []byte(value))); back != payload {
		t.Errorf("%s is written as %q, want %q", value, back, payload)
	}
}

func TestAvroIsWrittenBackAsItWasRead(t *testing.T) {
	for _, c := range []struct{ schema, payload, value string }{
		{events, "\x00\x02", `{"n":1,"$type":"bank.Deposit"}`},
		{events, "\x02\x02", `{"n":1,"$type":"bank.Withdrawal"}`},
		{`["null",` + deposit + `]`, "\x02\x02", `{"n":1}`},
		{holding(`[` + deposit + `,{"type":"map","values":"int"}]`), "\x02\x02\x02n\x02\x00", `{"x":{"n":1},"$types":{"/x":"map"}}`},
		{holding(`["int","long"]`), "\x00\x02", `{"x":1}`},
		{holding(`["int","long"]`), "\x02\x02", `{"x":1,"$types":{"/x":"long"}}`},
		{holding(`["int","long"]`), "\x02" + long(1<<40), `{"x":1099511627776}`},
		{holding(`["string","double"]`), "\x02" + javasNaN, `{"x":"NaN","$types":{"/x":"double"}}`},
		{holding(`[` + millis + `,"string"]`), "\x02\x142025-04-03", `{"x":"2025-04-03","$types":{"/x":"string"}}`},
		{
			holding(`{"type":"map","values":{"type":"array","items":["string","bytes"]}}`), "\x02\x06a/b\x04\x00\x00\x02\x00\x00\x00",
			`{"x":{"a/b":["",""]},"$types":{"/x/a~1b/1":"bytes"}}`,
		},
		{
			`{"type":"record","name":"O","fields":[{"name":"a","type":["int","long"]},{"name":"in","type":` + holding(`["int","long"]`) +
				`},{"name":"x","type":["int","long"]}]}`,
			"\x02\x02\x02\x04\x00\x06", `{"a":1,"in":{"x":2,"$types":{"/x":"long"}},"x":3,"$types":{"/a":"long"}}`,
		},
		{
			`{"type":"record","name":"1st-value","namespace":"shop-db","fields":[{"name":"a-\"b",
				"type":{"type":"enum","name":"e-1","symbols":["in-stock"]}}]}`, "\x00", `{"a-\"b":"in-stock"}`,
		},
		{`"bytes"`, "hello", `"aGVsbG8="`},
		{`"bytes"`, "", `""`},
		{`["null","bytes"]`, "\x02\x02h", `"aA=="`},
		{millis, long(math.MaxInt64), `"Y292278994-08-17T07:12:55.807Z"`},
		{millis, long(math.MinInt64), `"-292275055-05-16T16:47:04.192Z"`},
		{millis, long(253402300800000), `"Y000010000-01-01T00:00:00.000Z"`},
		{`{"type":"long","logicalType":"timestamp-nanos"}`, long(math.MaxInt64), `9223372036854775807`},
	} {
		roundTrip(t, compile(avro, c.schema), c.payload, c.value)
	}
}

func TestAvroTakesWhatAPipelineMakes(t *testing.T) {
	const most = "9223372036854775807"
	for _, c := range []struct{ schema, give, want string }{
		{`[` + withdrawal + `,` + deposit + `]`, `{"n":1,"$type":"other.Deposit"}`, `{"n":1,"$type":"bank.Deposit"}`},
		{events, `{"n":1}`, `{"n":1,"$type":"bank.Deposit"}`},
		{events, `{"n":1,"$type":"bank.Fee"}`, "!the union has no record of that name"},
		{`[` + holding(`"string"`) + `,` + deposit + `]`, `{"x":"a","$type":"Deposit"}`, "!Deposit has no such field"},
		{deposit, `{"n":1,"$type":"bank.Withdrawal","$types":{"/n":"long"}}`, `{"n":1}`},
		{holding(`["float","double"]`), `{"x":1234567.89,"$types":{"/x":"float"}}`, `{"x":1234567.89}`},
		{holding(`["int","string"]`), `{"x":"a","$types":{"/x":"int"}}`, `{"x":"a"}`},
		{holding(`{"type":"map","values":"int"}`), `{"x":{"b":1},"x":{"a":1,"a":2}}`, `{"x":{"a":2}}`},
		{millis, most, `"Y292278994-08-17T07:12:55.807Z"`},
		{millis, `"+292278994-08-17T07:12:55.807Z"`, `"Y292278994-08-17T07:12:55.807Z"`},
		{millis, `"Y292278994-08-17T07:12:55.808Z"`, "!does not fit"},
		{millis, `1743688800000000`, "!does not fit"},
		{
			record(`{"name":"a","type":["long","null"],"default":` + most + `},{"name":"b","type":{"type":"array","items":"long"},"default":[` + most + `]},
				{"name":"c","default":{},"type":{"type":"record","name":"I","fields":[{"name":"n","type":"long","default":9007199254740993}]}}`),
			`{}`, `{"a":` + most + `,"b":[` + most + `],"c":{"n":9007199254740993}}`,
		},
	} {
		schema := compile(avro, c.schema)
		value, err := schema.Write(nil, []byte(c.give))
		if err == nil {
			value, err = schema.Read(schema, value)
		}
		expect(t, outcome(value, err), c.want)
	}
	_, err := avro.Compile(schemaregistry.Source{Text: record(`{"name":"$type","type":"int"}`)})
	expect(t, outcome(nil, err), "!kept for a union's branch")
}

func TestAvroTimesAfterTheYear0SortAsTheirText(t *testing.T) {
	seed := rand.Uint64()
	random, schema := rand.New(rand.NewPCG(seed, 0)), compile(avro, millis)
	for range 2000 {
		a, b := random.Int64()>>random.IntN(40), random.Int64()>>random.IntN(40)
		x, y := must(schema.Read(schema, []byte(long(a)))), must(schema.Read(schema, []byte(long(b))))
		if (a < b) != (string(x) < string(y)) || outcome(schema.Write(nil, x)) != long(a) {
			t.Fatalf("seed %d: %d is %s, and %d is %s", seed, a, x, b, y)
		}
	}
}

func TestASavedBranchIsFoundByItsAlias(t *testing.T) {
	old := must(avroschema.Compile(schemaregistry.Source{Text: events}))
	now := must(avroschema.Compile(schemaregistry.Source{Text: strings.Replace(events, `"Withdrawal"`, `"Payout","aliases":["Withdrawal"]`, 1)}))
	expect(t, outcome(now.Restore(must(old.Save(old, []byte("\x02\x02"))))), "\x02\x02")
}
