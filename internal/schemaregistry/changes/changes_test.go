package changes_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/levada-streams/levada/internal/schemaregistry/changes"
	"github.com/levada-streams/levada/internal/schemaregistry/connect"
)

// read gives an event's op, key and new row, or its error. An empty key or value is null.
func read(key, value string, z connect.Zoneless) string {
	bytesOf := func(text string) []byte {
		if text == "" {
			return nil
		}
		return []byte(text)
	}
	r := changes.Reader{Keys: connect.JSON(), Values: connect.JSON(), Zoneless: z}
	e, err := r.Read(bytesOf(key), bytesOf(value))
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%s %s %s", []string{"nothing", "insert", "update", "delete", "tombstone"}[e.Op], e.PlainKey(), e.After)
}

func TestEvents(t *testing.T) {
	const id, oid = `{"id":7}`, `{"id":"{\"$oid\": \"65bc\"}"}`
	for _, c := range []struct{ key, value, want string }{
		{id, `{"before":null,"after":{"id":7},"op":"c"}`, `insert 7 {"id":7}`},
		{id, `{"after":{"id":7,"n":"__debezium_unavailable_value"},"op":"r"}`, `insert 7 {"id":7,"n":"__debezium_unavailable_value"}`},
		{id, `{"before":{"id":7.0},"after":{"id":7},"op":"u"}`, `update 7 {"id":7}`},
		{id, `{"before":{"id":7},"after":null,"op":"d"}`, `delete 7 null`},
		{id, ``, `tombstone 7 null`},
		{id, `{"schema":null,"payload":null}`, `tombstone 7 null`},
		{`{"schema":{"type":"struct"},"payload":{"id":7}}`, `{"payload":{"after":{"id":7},"op":"c"},"schema":{}}`, `insert 7 {"id":7}`},
		{`{"schema":"public","payload":1}`, ``, `tombstone {"schema":"public","payload":1} null`},
		{`7`, `{"after":{"id":7},"op":"c"}`, `insert 7 {"id":7}`},
		{``, `{"after":{"id":7},"op":"c"}`, `insert null {"id":7}`},
		{`{"id":"\"a\""}`, `{"after":{"id":"\"a\""},"op":"c"}`, `insert "\"a\"" {"id":"\"a\""}`},

		{`{"prefix":"p"}`, `{"op":"m","message":{"prefix":"p","content":""}}`, `nothing null null`},
		{`{"serverName":"shop"}`, `{"ts_ms":5}`, `nothing null null`},
		{`{"id":"571"}`, `{"status":"BEGIN","id":"571","event_count":null}`, `nothing null null`},

		{id, `{"before":{"n":"old"},"after":{"id":7,"n":"__debezium_unavailable_value"},"op":"u"}`, `update 7 {"id":7,"n":"old"}`},
		{id, `{"after":{"n":"see __debezium_unavailable_value","a":[95,1]},"op":"u"}`, `update 7 {"n":"see __debezium_unavailable_value","a":[95,1]}`},

		{
			oid, `{"op":"c","after":` + strconv.Quote(`{"_id": {"$oid": "65bc"}, "n": [{"$numberLong": "9007199254740993"}, {"$numberDecimal": "0.10"}, `+
				`{"$numberDouble": "NaN"}], "at": {"$date": 1500}, "old": {"$date": {"$numberLong": "-1"}}, "ref": {"$ref": "a", "$id": 1}, "none": {}}`) + `}`,
			`insert "65bc" {"_id":"65bc","n":[9007199254740993,0.10,"NaN"],"at":"1970-01-01T00:00:01.500Z","old":"1969-12-31T23:59:59.999Z",` +
				`"ref":{"$ref":"a","$id":1},"none":{}}`,
		},
		{`{"id":"1004"}`, `{"op":"d","source":{"connector":"mongodb"}}`, `delete 1004 null`},
		{oid, `{"op":"d"}`, `delete "65bc" null`},
		{oid, ``, `tombstone "65bc" null`},
		{`{"id":"\"ana\""}`, ``, `tombstone "ana" null`},
		{`{"id":"1.0"}`, ``, `tombstone "1.0" null`},
	} {
		if got := read(c.key, c.value, connect.AsUTC); got != c.want {
			t.Errorf("%s %s:\n got %s\nwant %s", c.key, c.value, got, c.want)
		}
	}
}

func TestEventsThatATableCannotFollow(t *testing.T) {
	cases := map[string]string{
		`{"op":"t"}`:              "the table was truncated",
		`{"op":"x"}`:              `the op "x" is none of`,
		`{"id":7,"ts_ms":5}`:      "has no op",
		`{"status":"END"}`:        "has no op",
		`[1]`:                     "has no op",
		`{"op":"c"`:               "is not JSON",
		`{"op":"u","after":null}`: "must have the new row",
		`{"op":"c","after":5}`:    "after: 5 is not a row",
		`{"op":"c","after":"[]"}`: `after: "[]" is not a row`,
		`{"op":"u","after":null,"source":{"connector":"mongodb"}}`: "change_streams_update_full",
		`{"op":"u","before":{"id":6},"after":{"id":7}}`:            "changes the row's key from 6 to 7",
	}
	for _, placeholder := range []string{
		`"__debezium_unavailable_value"`, `["__debezium_unavailable_value"]`, `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`,
		`{"__debezium_unavailable_value": "__debezium_unavailable_value"}`,
		`[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]`,
	} {
		cases[`{"op":"u","before":{"id":7,"notes":""},"after":{"id":7,"notes":`+placeholder+`}}`] = `the column "notes" has __debezium_unavailable_value`
	}
	for value, want := range cases {
		if got := read(`{"id":7}`, value, connect.AsUTC); !strings.Contains(got, want) {
			t.Errorf("%s:\n got %s\nwant %s", value, got, want)
		}
	}
}

func TestLogicalTypes(t *testing.T) {
	const decimal = `"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`
	wrapped := func(schema, value string) (key, event string) {
		row := `"type":"struct","fields":[{"field":"c",` + schema + `}]`
		return `{"schema":{` + row + `},"payload":{"c":` + value + `}}`,
			`{"schema":{"fields":[{"field":"after",` + row + `}]},"payload":{"op":"c","after":{"c":` + value + `}}}`
	}
	for _, c := range []struct {
		schema, value, want string
		zoneless            connect.Zoneless
	}{
		{schema: decimal, value: `"B88="`, want: `19.99`},
		{schema: decimal, value: `"+DE="`, want: `-19.99`},
		{schema: decimal, value: `"AQAAAAAAAAAB"`, want: `184467440737095516.17`},
		{schema: decimal, value: `19.90`, want: `19.90`},
		{schema: decimal, value: `null`, want: `null`},
		{schema: `"type":"array","items":{` + decimal + `}`, value: `["AQ==",null]`, want: `[0.01,null]`},
		{schema: `"name":"io.debezium.data.VariableScaleDecimal"`, value: `{"scale":3,"value":"B88="}`, want: `1.999`},
		{schema: `"type":"bytes"`, value: `"B88="`, want: `"B88="`},
		{schema: `"name":"io.debezium.time.Date"`, value: `-1`, want: `"1969-12-31"`},
		{schema: `"name":"org.apache.kafka.connect.data.Timestamp"`, value: `1500`, want: `"1970-01-01T00:00:01.500Z"`},
		{schema: `"name":"io.debezium.time.MicroTimestamp"`, value: `1529507596945104`, want: `"2018-06-20T15:13:16.945104Z"`},
		{schema: `"name":"io.debezium.time.NanoTimestamp"`, value: `1`, want: `"1970-01-01T00:00:00.000000001Z"`},
		{schema: `"name":"io.debezium.time.Timestamp"`, value: `0`, want: `"1970-01-01T00:00:00.000"`, zoneless: connect.AsLocal},
	} {
		key, event := wrapped(c.schema, c.value)
		if got, want := read(key, event, c.zoneless), `insert `+c.want+` {"c":`+c.want+`}`; got != want {
			t.Errorf("%s:\n got %s\nwant %s", c.schema, got, want)
		}
	}
	key, event := wrapped(decimal, `"19.99"`)
	if got, want := read(key, event, connect.AsUTC), `value: after: field c: "19.99" is not a decimal's bytes in base64`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
