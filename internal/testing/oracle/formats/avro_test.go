package formats

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/levada-streams/levada/internal/schemaregistry"
	"github.com/levada-streams/levada/internal/schemaregistry/avroschema"
	"github.com/levada-streams/levada/serde/avro"
	"github.com/levada-streams/levada/serde/registry"
)

const (
	millis     = `{"type":"long","logicalType":"timestamp-millis"}`
	micros     = `{"type":"long","logicalType":"timestamp-micros"}`
	date       = `{"type":"int","logicalType":"date"}`
	money      = `{"type":"bytes","logicalType":"decimal","precision":30,"scale":2}`
	deposit    = `{"type":"record","name":"Deposit","fields":[{"name":"cents","type":["int","long"]}]}`
	withdrawal = `{"type":"record","name":"Withdrawal","fields":[{"name":"cents","type":["int","long"]}]}`
	state      = `{"type":"enum","name":"State","symbols":["OPEN","PAID"]}`
)

func holding(kind string) string {
	return `{"type":"record","name":"R","fields":[{"name":"x","type":` + kind + `}]}`
}

// passes takes Java's payload through a pipeline's JSON, which it returns, and through a Go value and its stored form.
// Java must read what comes out of each as the record that it wrote.
func (j java) passes(t *testing.T, client *registry.Client, text string, payload []byte) string {
	t.Helper()
	check := func(way string, back []byte, err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%s, %x %s: %v", text, payload, way, err)
		}
		if again := j.payload(t, ask{"avro": text, "payload": append([]byte{}, back...)}); !bytes.Equal(again, payload) {
			t.Fatalf("%s %s: Java wrote\n%x and got back\n%x", text, way, payload, again)
		}
	}
	schema := must(avroschema.Compile(schemaregistry.Source{Text: text}))
	value, err := schema.Read(schema, payload)
	var back []byte
	if err == nil {
		back, err = schema.Write(nil, value)
	}
	check("as "+string(value), back, err)

	stored := must(avro.Value[any](client, text))
	wire := must(stored.OnTopic("t", false))
	header, _ := must2((&schemaregistry.Subject{
		Client: (*schemaregistry.Client)(client), Format: avroschema.Format, Topic: "t", Own: schema, Source: schemaregistry.Source{Text: text},
	}).Header(nil))
	v, err := wire.Decode(append(header, payload...))
	if err == nil {
		back, err = wire.Encode(nil, must(stored.Decode(must(stored.Encode(nil, v)))))
	}
	check("in Go", bytes.TrimPrefix(back, header), err)
	return string(value)
}

func must2[A, B any](a A, b B, err error) (A, B) { return must(a, err), b }

func newClient(t *testing.T) *registry.Client {
	fake := srfake.New()
	t.Cleanup(fake.Close)
	return must(registry.New(registry.Config{URL: fake.URL()}))
}

func (j java) avroExamples(t *testing.T) {
	for _, c := range []struct{ schema, java, want string }{
		{`[` + deposit + `,` + withdrawal + `]`, `{"Withdrawal":{"cents":{"int":5}}}`, `{"cents":5,"$type":"Withdrawal"}`},
		{holding(`["null","int","long"]`), `{"x":{"long":5}}`, `{"x":5,"$types":{"/x":"long"}}`},
		{holding(`["float","double"]`), `{"x":{"double":0.5}}`, `{"x":0.5,"$types":{"/x":"double"}}`},
		{holding(`["string","bytes"]`), `{"x":{"bytes":""}}`, `{"x":"","$types":{"/x":"bytes"}}`},
		{holding(`["string",` + state + `]`), `{"x":{"State":"PAID"}}`, `{"x":"PAID","$types":{"/x":"State"}}`},
		{holding(`["null","string","long"]`), `{"x":{"long":7}}`, `{"x":7}`},
		{holding(`[` + date + `,` + millis + `]`), `{"x":{"long":1}}`, `{"x":"1970-01-01T00:00:00.001Z"}`},
		{holding(`["null",{"type":"array","items":"int"}]`), `{"x":{"array":[]}}`, `{"x":[]}`},
		{holding(money), `{"x":"\u00ff\u007f"}`, `{"x":-1.29}`},
		{
			`{"type":"record","name":"Value","namespace":"shop-db.public","fields":[{"name":"first-name","type":"string"}]}`,
			`{"first-name":"Ana"}`, `{"first-name":"Ana"}`,
		},
		{`"bytes"`, `"hello"`, `"aGVsbG8="`},
		{`"bytes"`, `""`, `""`},
		{money, `"\u0004\u00e2"`, `12.50`},
		{millis, `9223372036854775807`, `"Y292278994-08-17T07:12:55.807Z"`},
		{millis, `-9223372036854775808`, `"-292275055-05-16T16:47:04.192Z"`},
		{micros, `9223372036854775807`, `"Y000294247-01-10T04:00:54.775807Z"`},
		{date, `2147483647`, `"Y005881580-07-11"`},
	} {
		if got := j.passes(t, newClient(t), c.schema, j.payload(t, ask{"avro": c.schema, "text": c.java})); got != c.want {
			t.Errorf("%s reads as %s, want %s", c.java, got, c.want)
		}
	}
}

// randomAvro has Java make up the records, for a schema in which most branches could be taken for another.
func (j java) randomAvro(t *testing.T) {
	const schema = `{"type":"record","name":"R","fields":[
		{"name":"number","type":["null","double","float","long","int"]},
		{"name":"text","type":["string","bytes",` + state + `,{"type":"fixed","name":"F","size":3}]},
		{"name":"when","type":["string",` + date + `,` + millis + `]},
		{"name":"clock","type":[{"type":"int","logicalType":"time-millis"},"boolean"]},
		{"name":"events","type":{"type":"array","items":[` + deposit + `,` + withdrawal + `,{"type":"map","values":["long","int"]}]}},
		{"name":"tags","type":{"type":"map","values":["null","State","string",{"type":"array","items":["long","int"]}]}},
		{"name":"until","type":["null",` + micros + `]}]}`
	client := newClient(t)
	for seed := range 200 {
		j.passes(t, client, schema, j.payload(t, ask{"avro": schema, "seed": seed * 7919}))
	}
}
