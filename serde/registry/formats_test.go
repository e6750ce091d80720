package registry_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/genproto/googleapis/type/date"
	"google.golang.org/genproto/googleapis/type/date_range"
	"google.golang.org/protobuf/types/known/apipb"

	"github.com/levada-streams/levada/serde/avro"
	"github.com/levada-streams/levada/serde/protobuf"
)

const header = "\x00\x00\x00\x00\x01"

func TestAvroThatJavaWritesSurvivesAStore(t *testing.T) {
	type row struct {
		Name  string    `avro:"first-name"`
		Until time.Time `avro:"until"`
		N     any       `avro:"n"`
		When  any       `avro:"when"`
		Tags  []string  `avro:"tags"`
	}
	const millis = `{"type":"long","logicalType":"timestamp-millis"}`
	_, client := newRegistry(t)
	stored := must(avro.Value[row](client, `{"type":"record","name":"Value","namespace":"shop-db","fields":[{"name":"first-name","type":"string"},
		{"name":"until","type":`+millis+`},{"name":"n","type":["int","long"]},{"name":"when","type":[{"type":"int","logicalType":"date"},`+millis+`]},
		{"name":"tags","type":["null",{"type":"array","items":"string"}]}]}`))
	wire := must(stored.OnTopic("t", false))
	want := row{"Ana", time.UnixMilli(math.MaxInt64), int64(1), map[string]any{"long.timestamp-millis": time.UnixMilli(1)}, []string{}}
	const java = header + "\x06Ana\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01\x02\x02\x02\x02\x02\x00"
	equal(t, string(must(wire.Encode(nil, want))), java)
	equal(t, must(stored.Decode(must(stored.Encode(nil, must(wire.Decode([]byte(java))))))), want)
}

func TestTheSchemaBytesHasNoLengthOnATopic(t *testing.T) {
	_, client := newRegistry(t)
	wire := must(must(avro.Key[[]byte](client, `"bytes"`)).OnTopic("t", true))
	equal(t, string(must(wire.Encode(nil, []byte("ab")))), header+"ab")
	equal(t, string(must(wire.Decode([]byte(header+"ab")))), "ab")
	equal(t, must(must(must(avro.Value[string](client, `"string"`)).OnTopic("t", false)).Decode([]byte(header+"ab"))), "ab")
}

// These formats and bytes are in users' stores.
func TestStoredAvroKeysKeepTheirBytes(t *testing.T) {
	_, client := newRegistry(t)
	keys := must(avro.Key[map[string]any](client, `{"type":"record","name":"R","fields":[{"name":"at","type":{"type":"long","logicalType":"timestamp-nanos"}},
		{"name":"d","type":"double"},{"name":"u","type":["int","long"]},{"name":"m","type":{"type":"long","logicalType":"timestamp-millis"}}]}`))
	key := must(keys.Encode(nil, map[string]any{"at": int64(5), "d": math.NaN(), "u": int64(1), "m": int64(7)}))
	equal(t, fmt.Sprintf("%s %x", keys.Format(), key), "avro key dac0136208a9 0a010000000000f87f02020e")
	raw := must(avro.Key[[]byte](client, `"bytes"`))
	equal(t, fmt.Sprintf("%s %x", raw.Format(), must(raw.Encode(nil, []byte("ab")))), "avro key 9ae507a9dd39 046162")
}

func TestProtobufIsReadWhateverItsSchemaImports(t *testing.T) {
	fake, client := newRegistry(t)
	fake.SeedSchema("t-value", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; package google.protobuf;
		import "confluent/meta.proto"; import "google/type/money.proto";
		message Method { string name = 1 [(confluent.field_meta).doc = "x"]; google.type.Money fee = 20; }`})
	methods := must(must(protobuf.New[*apipb.Method](client)).OnTopic("t", false))
	equal(t, must(methods.Decode([]byte(header+"\x00\x0a\x03pay"))).GetName(), "pay")
}

func TestAProtobufSchemaIsFoundWithoutReferencesToBuiltInImports(t *testing.T) {
	fake, client := newRegistry(t)
	ranges, value := must(protobuf.New[*date_range.DateRange](client)), &date_range.DateRange{Start: &date.Date{Year: 5}}
	must(must(ranges.OnTopic("new", true)).Encode(nil, value))
	registered, _ := fake.GetSchema("new-key", 1)
	equal(t, len(registered.References), 1)

	fake.SeedSchema("java-key", 1, 9, sr.Schema{Type: sr.TypeProtobuf, Schema: registered.Schema.Schema})
	equal(t, string(must(must(ranges.OnTopic("java", true)).Encode(nil, value))), "\x00\x00\x00\x00\x09\x00\x0a\x02\x08\x05")
}
