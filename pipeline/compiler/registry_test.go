package compiler

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/internal/schemaregistry"
)

const firstID = "\x00\x00\x00\x00\x01"

// startWithSchemas gives each subject a schema with the id 1.
func startWithSchemas(t *testing.T, text string, schemas map[string]sr.Schema) *job {
	fake := srfake.New()
	t.Cleanup(fake.Close)
	for subject, schema := range schemas {
		fake.SeedSchema(subject, 1, 1, schema)
	}
	j := start(t, text, 1)
	client, err := schemaregistry.New(schemaregistry.Config{URL: fake.URL()})
	if err == nil {
		err = j.UseRegistry(client)
	}
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func TestAUnionKeepsItsBranchThroughStepsAndState(t *testing.T) {
	schema := sr.Schema{Schema: `{"type":"record","name":"Entry","namespace":"bank-db","fields":[{"name":"fee-cents","type":["int","long"]},
		{"name":"event","type":[{"type":"record","name":"In","fields":[{"name":"cents","type":"int"}]},
			{"type":"record","name":"Out","fields":[{"name":"cents","type":"int"}]}]}]}`}
	j := startWithSchemas(t, `
sources: {entries: {format: avro}}
steps:
  - {name: last, latest: {}}
  - to: {topic: copy, format: avro}
  - from: entries
    name: balance
    aggregate:
      fees: {sum: 'value["fee-cents"]'}
      cents: {sum: 'value.event.$type == "bank-db.Out" ? -value.event.cents : value.event.cents'}
  - to: balances
`, map[string]sr.Schema{"entries-value": schema, "copy-value": schema})
	in, out := "a "+firstID+"\x00\x02\x00\x0e", "a "+firstID+"\x02\x02\x02\x04"
	j.send("entries", in, out)
	j.expect("copy", in, out)
	j.expect("balances", `a {"fees":1,"cents":7}`, `a {"fees":2,"cents":5}`)
}

func TestAProtobufTimestampIsATime(t *testing.T) {
	schema := sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; import "google/protobuf/timestamp.proto";
		message Visit { google.protobuf.Timestamp from = 1; google.protobuf.Timestamp to = 2; }`}
	j := startWithSchemas(t, `
sources: {visits: {format: protobuf, time: value.to}}
steps:
  - filter: value.from < value.to
  - {name: span, aggregate: {from: {min: value.from}, to: {max: value.to}}}
  - to: {topic: spans, format: protobuf}
  - {from: visits, map: '{to: time}'}
  - to: {topic: times, format: protobuf}
`, map[string]sr.Schema{"visits-value": schema, "spans-value": schema, "times-value": schema})
	const whole, half, later = "\x02\x08\x01", "\x08\x08\x01\x10\x80\xca\xb5\xee\x01", "\x08\x08\x01\x10\x81\xca\xb5\xee\x01" // 1 s, 1.5 s, and 1 ns more
	visit := func(from, to string) string { return "a " + firstID + "\x00\x0a" + from + "\x12" + to }
	j.send("visits", visit(whole, half), visit(half, later), visit(half, whole))
	j.expect("spans", visit(whole, half), visit(whole, later))
	at := func(to string) string { return "a " + firstID + "\x00\x12" + to }
	j.expect("times", at(half), at(half), at(whole))
}

func TestEachTopicOfASourceHasItsOwnIDs(t *testing.T) {
	j := startWithSchemas(t, `
sources: {sales: {topic: [eu, us], format: avro}}
steps: [{to: all}]
`, map[string]sr.Schema{"eu-value": {Schema: `"int"`}, ":.us:us-value": {Schema: `"bytes"`}})
	j.send("eu", "a "+firstID+"\x02")
	j.send("us", "a "+firstID+"\x02")
	j.expect("all", `a 1`, `a "Ag=="`)
}

func TestPlainJSONReadsTheFramingOfJSONSchema(t *testing.T) {
	j := start(t, `
sources: {orders: {key_format: json, as: table}}
steps: [{to: out}]
`, 1)
	j.send("orders", firstID+`"a" `+firstID+`{"n":1}`, `"b" {"n":2}`)
	j.expect("out", `"a" {"n":1}`, `"b" {"n":2}`)
	for _, avro := range []string{firstID + "2", firstID + "\x06abc", firstID} {
		if _, v, err := (plan.Sink{Encoding: plan.DefaultEncoding}).Show(&record.Record{Value: []byte(avro)}); err == nil || !strings.Contains(err.Error(), "set its format to avro") {
			t.Errorf("%q gave %s, %v", avro, v, err)
		}
	}
}
