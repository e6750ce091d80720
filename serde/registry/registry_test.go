package registry_test

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/types/known/apipb"

	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/serde/avro"
	"github.com/levada-streams/levada/serde/jsonschema"
	"github.com/levada-streams/levada/serde/protobuf"
	"github.com/levada-streams/levada/serde/registry"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newRegistry(t *testing.T) (*srfake.Registry, *registry.Client) {
	fake := srfake.New()
	t.Cleanup(fake.Close)
	return fake, must(registry.New(registry.Config{URL: fake.URL()}))
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

const (
	orderV1 = `{"type":"record","name":"Order","fields":[{"name":"note","type":["null","string"]},
		{"name":"sum","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}}]}`
	orderV2 = `{"type":"record","name":"Order","fields":[{"name":"currency","type":"string","default":"EUR"},{"name":"note","type":["null","string"]},
		{"name":"total","aliases":["sum"],"type":{"type":"bytes","logicalType":"decimal","precision":12,"scale":4}}]}`
	accountV1 = `{"type":"record","name":"Account","fields":[{"name":"id","type":"long"}]}`
	accountV2 = `{"type":"record","name":"Account","fields":[{"name":"id","type":"long"},{"name":"zone","type":"int","default":0}]}`
)

type (
	oldOrder struct {
		Note *string  `avro:"note"`
		Sum  *big.Rat `avro:"sum"`
	}
	order struct {
		Currency string   `avro:"currency"`
		Note     *string  `avro:"note"`
		Total    *big.Rat `avro:"total"`
	}
	account struct {
		ID int64 `avro:"id"`
	}
)

func (o order) String() string {
	return fmt.Sprint(o.Total.FloatString(4), " ", o.Currency, " ", *o.Note)
}

func TestAvroRecordsAndStateOutliveTheirSchema(t *testing.T) {
	fake, client := newRegistry(t)
	old, now := must(avro.Value[oldOrder](client, orderV1)), must(avro.Value[order](client, orderV2))
	value := oldOrder{new("gift"), big.NewRat(1999, 100)}
	written := must(must(old.OnTopic("orders", false)).Encode(nil, value))
	equal(t, must(must(now.OnTopic("orders", false)).Decode(written)).String(), "19.9900 EUR gift")

	fake.Close()
	equal(t, now.Format(), old.Format())
	equal(t, must(now.Decode(must(old.Encode(nil, value)))).String(), "19.9900 EUR gift")
}

func TestAvroRefusesADecimalThatItWouldCut(t *testing.T) {
	_, client := newRegistry(t)
	const cents = `{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}`
	orders := must(avro.Value[oldOrder](client, orderV1))
	lists := must(avro.Value[map[string][]*big.Rat](client, `{"type":"map","values":{"type":"array","items":`+cents+`}}`))
	type wrapped struct{ oldOrder }
	embedding, untyped := must(avro.Value[wrapped](client, orderV1)), must(avro.Value[any](client, orderV1))
	for sum, fits := range map[string]bool{"19.99": true, "-20": true, "19.999": false, "-0.001": false, "1/3": false} {
		n, _ := new(big.Rat).SetString(sum)
		_, stored := orders.Encode(nil, oldOrder{Sum: n})
		_, sent := must(orders.OnTopic("orders", false)).Encode(nil, oldOrder{Sum: n})
		_, nested := lists.Encode(nil, map[string][]*big.Rat{"a": {big.NewRat(1, 2), n}})
		_, embedded := embedding.Encode(nil, wrapped{oldOrder{Sum: n}})
		_, inAny := untyped.Encode(nil, oldOrder{Sum: n})
		for _, err := range []error{stored, sent, nested, embedded, inAny} {
			if (err == nil) != fits || !fits && !strings.Contains(err.Error(), "round it first") {
				t.Errorf("%s: %v", sum, err)
			}
		}
	}
}

func TestKeysWithDifferentIDsAreOneKey(t *testing.T) {
	fake, client := newRegistry(t)
	keys, orders := must(avro.Key[account](client, accountV1)), must(avro.Value[order](client, orderV2))
	in, out := streams.Topic[account, order]{Name: "in", Key: keys, Value: orders}, streams.Topic[account, order]{Name: "out", Key: keys, Value: orders}
	top := streams.NewTopology()
	streams.ReadTable(top, "orders", in).To(out)
	d := streamtest.New(t, top, nil)

	// Another producer has a later schema, whose bytes hash to other partitions.
	later := must(must(avro.Key[account](client, accountV2)).OnTopic("other", true))
	raw := streams.Topic[[]byte, order]{Name: "in", Value: orders}
	var want []string
	for id := range int64(6) {
		streamtest.Send(d, in, account{id}, order{"USD", new("x"), big.NewRat(id, 1)})
		streamtest.Delete(d, raw, must(later.Encode(nil, account{id})))
		want = append(want, fmt.Sprint(id, " true"), fmt.Sprint(id, " false"))
	}
	var got []string
	for _, r := range streamtest.ReadChanges(d, out) {
		got = append(got, fmt.Sprint(r.Key.ID, r.Value.OK))
	}
	equal(t, got, want)
	equal(t, fake.SubjectExists("out-key") && fake.SubjectExists("out-value"), true)
	equal(t, keys.Format() == must(avro.Key[account](client, accountV2)).Format(), false)
	equal(t, must(avro.Key[string](client, `{"type":"string"}`)).Format(), serde.String().Format())
}

func TestProtobufChecksTheMessagesName(t *testing.T) {
	_, client := newRegistry(t)
	methods := must(must(protobuf.New[*apipb.Method](client)).OnTopic("t", false))
	written := must(methods.Encode(nil, &apipb.Method{Name: "pay"}))
	equal(t, must(methods.Decode(written)).GetName(), "pay")
	_, err := must(must(protobuf.New[*apipb.Mixin](client)).OnTopic("t", false)).Decode(written)
	equal(t, fmt.Sprint(err), "it is a google.protobuf.Method, not a google.protobuf.Mixin")
}

func TestJSONSchemaChecksWhatIsWritten(t *testing.T) {
	_, client := newRegistry(t)
	accounts := must(must(jsonschema.New[account](client, `{"properties":{"ID":{"minimum":1}}}`)).OnTopic("t", false))
	written := must(accounts.Encode(nil, account{1<<53 + 1}))
	equal(t, string(written), "\x00\x00\x00\x00\x01"+`{"ID":9007199254740993}`)
	equal(t, must(accounts.Decode(written)), account{1<<53 + 1})
	_, err := accounts.Encode(nil, account{0})
	equal(t, strings.Contains(fmt.Sprint(err), "'/ID': minimum"), true)
}
