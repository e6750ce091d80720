package schemaregistry_test

import (
	"testing"

	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/schemaregistry"
)

// Each value is written and read back, so the types are held to what the formats do.
func TestTypesOfSchemas(t *testing.T) {
	for _, c := range []struct {
		format                      *schemaregistry.Format
		schema, value, gives, takes string
	}{
		{avro, record(`{"name":"a","type":` + money + `},{"name":"at","type":` + millis + `},{"name":"u","type":["null","int","bytes"]}`),
			`{"a":1.5,"at":5}`, "{a: number, at: text, u: number|text}", "{a: number, at: number|text, u: number|text}"},
		{avro, linked, `{"next":{"next":null}}`, "{next: object}", "{next: object}"},
		{avro, `[` + record(`{"name":"a","type":"boolean"}`) + `,` + linked + `]`, `{"a":true}`, "{a: bool, next: object}", "{a: bool, next: object}"},
		{avro, `{"type":"array","items":{"type":"enum","name":"E","symbols":["A"]}}`, `["A"]`, "[text]", "[text]"},
		{protobuf, order, `{"id":"1","paidAt":5,"fee":2,"more":[{}],"parts":{"a":{}}}`,
			"{id: number, big: number, note: text, parts: object, paid_at: text, fee: number, more: [object], ns: [number]}",
			"{id: number|text, big: number|text, note: text, parts: object, paid_at: number|text, paidAt: number|text, " +
				"fee: number|text, more: [object], ns: [number|text]}"},
		{protobuf, protoHead + `message A { bool a = 1; } message B { bytes b = 1; }`, `{"a":true}`, "{a: bool, b: text}", "{a: bool}"},
		{jsonSchema, `{"type":"object","additionalProperties":false,"definitions":{"n":{"type":["integer","null"]}},"properties":{
			"a":{"$ref":"#/definitions/n"},"b":{"anyOf":[{"enum":["x"]},{"type":"array","items":{"type":"boolean"}}]},"c":{"$ref":"#"}}}`,
			`{"a":1,"b":[true],"c":{}}`, "{a: number, b: text|[bool], c: any}", "{a: number, b: text|[bool], c: any}"},
		{jsonSchema, `{"type":"object","properties":{"a":{"type":"array","items":[{"type":"string"}]}}}`,
			`{"a":["x",1],"z":1}`, "{a: [any], …}", "{a: [any], …}"},
	} {
		schema := compile(c.format, c.schema)
		gives, takes := schema.(schemaregistry.Typed).Gives(), schema.(schemaregistry.Typed).Takes()
		expect(t, gives.String(), c.gives)
		expect(t, takes.String(), c.takes)
		var written, read jsontype.Survey
		written.Add([]byte(c.value))
		read.Add(must(schema.Read(schema, must(schema.Write(nil, []byte(c.value))))))
		if misfits := append(written.Type().Misfits(takes, "written", "Takes"), read.Type().Misfits(gives, "read", "Gives")...); misfits != nil {
			t.Errorf("%s: %q", c.schema, misfits)
		}
	}
}
