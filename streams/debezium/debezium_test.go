package debezium_test

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/schemaregistry"
	"github.com/levada-streams/levada/internal/schemaregistry/avroschema"
	"github.com/levada-streams/levada/internal/schemaregistry/jsonschema"
	"github.com/levada-streams/levada/internal/schemaregistry/protoschema"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/serde/registry"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/debezium"
	"github.com/levada-streams/levada/streams/streamtest"
)

// raw is the change topic as Debezium writes it.
var raw = streams.Topic[string, string]{Name: "shop.public.customers"}

func TestATableFollowsItsChangesAndDeletesOnce(t *testing.T) {
	type customer struct{ City string }
	top, out := streams.NewTopology(), streams.Topic[string, customer]{Name: "out"}
	streams.ReadTable(top, "customers", debezium.Topic[string, customer](raw.Name, nil)).To(out)
	d := streamtest.New(t, top, &streamtest.Options{Partitions: 1})
	streamtest.Send(d, raw, `{"id":7}`, `{"op":"r","after":{"id":7,"city":"Faro"}}`)
	streamtest.Send(d, raw, `{"serverName":"shop"}`, `{"ts_ms":1}`)
	streamtest.Send(d, raw, `{"id":7}`, `{"op":"d","before":{"id":7,"city":""}}`)
	streamtest.Delete(d, raw, `{"id":7}`)
	streamtest.Send(d, raw, `{"id":8,"area":"s"}`, `{"op":"c","after":{"id":8,"city":"Faro"}}`)
	streamtest.Delete(d, raw, `{"area":"s","id":8}`) // compaction has taken the deletion
	var got []string
	for _, r := range streamtest.ReadChanges(d, out) {
		got = append(got, r.Key+"="+r.Value.Value.City)
	}
	if diff := cmp.Diff([]string{"7=Faro", "7=", `{"area":"s","id":8}=Faro`, `{"area":"s","id":8}=`}, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestATableWithNoPrimaryKeyIsOnlyAStream(t *testing.T) {
	keyless := streams.Topic[streams.Maybe[string], string]{Name: raw.Name}
	top, out := streams.NewTopology(), streams.Topic[string, map[string]int]{Name: "out"}
	rows := streams.ReadStream(top, debezium.Topic[struct{}, map[string]int](raw.Name, nil))
	streams.KeyBy(rows, func(struct{}, map[string]int) string { return "all" }).To(out)
	d := streamtest.New(t, top, nil)
	streamtest.Send(d, keyless, streams.Maybe[string]{}, `{"op":"c","after":{"n":1}}`)
	if got := streamtest.Read(d, out); len(got) != 1 || got[0].Value["n"] != 1 {
		t.Errorf("got %v", got)
	}

	top = streams.NewTopology()
	streams.ReadTable(top, "t", debezium.Topic[int64, map[string]int](raw.Name, nil))
	d = streamtest.New(t, top, nil)
	streamtest.Send(d, keyless, streams.Maybe[string]{}, `{"op":"c","after":{"n":1}}`)
	if err := d.Err(); !strings.Contains(fmt.Sprint(err), "the change event has no key") {
		t.Errorf("got %v", err)
	}
}

func TestTheFormatsOfARegistry(t *testing.T) {
	const want = `{"id":7,"price":19.99,"rate":1.999,"born":"1970-01-03","at":"1970-01-01T00:00:01.500000Z"}`
	for _, c := range []struct {
		format          *schemaregistry.Format
		key, value, row string
	}{
		{
			avroschema.Format, `{"type":"record","name":"Key","fields":[{"name":"id","type":"int"}]}`,
			`{"type":"record","name":"Envelope","namespace":"shop.public.customers","fields":[
				{"name":"before","default":null,"type":["null",{"type":"record","name":"Value","fields":[
					{"name":"id","type":"int"},
					{"name":"price","type":{"type":"bytes","logicalType":"decimal","scale":2,"precision":9,
						"connect.name":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"2"}}},
					{"name":"rate","type":{"type":"record","name":"VariableScaleDecimal","namespace":"io.debezium.data",
						"fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}},
					{"name":"born","type":["null",{"type":"int","connect.name":"io.debezium.time.Date"}]},
					{"name":"at","type":[{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"},"null"]}]}]},
				{"name":"after","default":null,"type":["null","Value"]},{"name":"op","type":"string"}]}`,
			`{"id":7,"price":19.99,"rate":{"scale":3,"value":"B88="},"born":2,"at":1500000}`,
		},
		{
			jsonschema.Format, `{"type":"object"}`,
			`{"type":"object","properties":{"after":{"oneOf":[{"type":"null"},{"$ref":"#/definitions/shop.Value"}]}},
			"definitions":{"shop.Value":{"type":"object","properties":{
				"price":{"title":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"2"}},
				"rate":{"type":"object","title":"io.debezium.data.VariableScaleDecimal"},
				"born":{"oneOf":[{"type":"null"},{"type":"integer","title":"io.debezium.time.Date"}]},
				"at":{"type":"integer","title":"io.debezium.time.MicroTimestamp"}}}}}`,
			`{"id":7,"price":"B88=","rate":{"scale":3,"value":"B88="},"born":2,"at":1500000}`,
		},
		{
			protoschema.Format, `syntax = "proto3"; message Key { int32 id = 1; }`,
			`syntax = "proto3"; package shop; import "confluent/type/decimal.proto"; import "google/type/date.proto";
			message Envelope {
				Value before = 1; Value after = 2; string op = 3;
				message Value {
					int32 id = 1; confluent.type.Decimal price = 2; VariableScaleDecimal rate = 3; google.type.Date born = 4; string at = 5;
					message VariableScaleDecimal { int32 scale = 1; bytes value = 2; }
				}
			}`,
			`{"id":7,"price":19.99,"rate":{"scale":3,"value":"B88="},"born":{"year":1970,"month":1,"day":3},"at":"1970-01-01T00:00:01.500000Z"}`,
		},
	} {
		t.Run(c.format.Name, func(t *testing.T) {
			server := srfake.New()
			defer server.Close()
			client, err := registry.New(registry.Config{URL: server.URL()})
			if err != nil {
				t.Fatal(err)
			}
			encode := func(key bool, schema, value string) string {
				s := &schemaregistry.Subject{Client: (*schemaregistry.Client)(client), Format: c.format, Topic: raw.Name, Key: key}
				var data []byte
				s.Source.Text = schema
				if s.Own, err = c.format.Compile(s.Source); err == nil {
					data, err = s.Encode(nil, []byte(value))
				}
				if err != nil {
					t.Fatal(err)
				}
				return string(data)
			}
			top := streams.NewTopology()
			table := streams.ReadTable(top, "t", debezium.Topic[int64, json.RawMessage](raw.Name, client))
			d, key := streamtest.New(t, top, nil), encode(true, c.key, `{"id":7}`)
			streamtest.Send(d, raw, key, encode(false, c.value, `{"op":"c","after":`+c.row+`}`))
			if got, _, err := streams.Query(d, table).Get(t.Context(), 7); string(got) != want || err != nil {
				t.Errorf("got %s, %v\nwant %s", got, err, want)
			}
			streamtest.Send(d, raw, key, encode(false, c.value, `{"op":"d","before":`+c.row+`}`))
			if got, found, err := streams.Query(d, table).Get(t.Context(), 7); found || err != nil {
				t.Errorf("got %s, %v after the deletion", got, err)
			}
		})
	}
}

type account struct {
	Branch  string      `json:"branch"`
	Balance json.Number `json:"balance"`
	At      time.Time   `json:"at"`
}

func (a account) cents() int64 {
	cents, _ := json.Number(strings.Replace(string(a.Balance), ".", "", 1)).Int64()
	return cents
}

func TestTotalsEqualTheDatabasesUnderChaos(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { checkTotals(t, seed) })
	}
}

func checkTotals(t *testing.T, seed uint64) {
	const columns = `"fields":[{"field":"balance","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}},` +
		`{"field":"at","name":"io.debezium.time.Timestamp"}]`
	random := rand.New(rand.NewPCG(seed, 0))
	top, topic := streams.NewTopology(), debezium.Topic[int64, account](raw.Name, nil)
	if seed%2 == 0 {
		topic.Time = func(_ int64, a account) time.Time { return a.At }
	}
	totals := streams.AggregateTable(streams.ReadTable(top, "accounts", topic), "totals",
		func(_ int64, a account) string { return a.Branch },
		func(_ string, sum int64, a account) (int64, error) { return sum + a.cents(), nil },
		func(_ string, sum int64, a account) (int64, error) { return sum - a.cents(), nil })
	totals.To(streams.Topic[string, int64]{Name: "totals"})
	g, err := graph.Of(top)
	if err != nil {
		t.Fatal(err)
	}
	partitions, live := 1+random.IntN(4), random.IntN(2) == 0
	job := memrun.New(g, memrun.Options{Partitions: partitions, Dir: t.TempDir(), Now: 1e12, Chaos: random, Rescales: true, CrashEvery: 150})
	defer job.Stop()

	type row struct {
		branch string
		cents  int16
	}
	database := map[int]row{}
	send := func(id int, payload string) { // at times in no order
		r := record.Record{Key: fmt.Appendf(nil, `{"id":%d}`, id), Time: random.Int64N(1e9)}
		if payload != "" {
			r.Value = []byte(`{"schema":{"fields":[{"field":"after",` + columns + `}]},"payload":` + payload + `}`)
		}
		job.Produce(raw.Name, record.Place(r.Key, partitions), r)
		for n := random.IntN(8); live && n > 0; n-- {
			job.Act()
		}
	}
	put := func(op string, id int, r row) {
		database[id] = r
		send(id, fmt.Sprintf(`{"op":%q,"after":{"id":%d,"branch":%q,"balance":%q,"at":%d}}`,
			op, id, r.branch, base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint16(nil, uint16(r.cents))), random.Int64N(1e9)))
	}
	for i := range 150 {
		id, next := random.IntN(12), row{string(rune('a' + random.IntN(4))), int16(random.IntN(20000) - 10000)}
		switch old, exists := database[id]; {
		case i%25 == 0:
			send(id, `{"ts_ms":1}`)
		case !exists:
			put([]string{"c", "r"}[i%2], id, next)
		case random.IntN(3) > 0:
			put("u", id, next)
		default:
			delete(database, id)
			for _, payload := range [][]string{{`{"op":"d"}`}, {`{"op":"d"}`, ""}, {""}}[random.IntN(3)] {
				send(id, payload)
			}
			if i%3 == 0 { // its primary key has changed
				put("c", 100+i, old)
			}
		}
	}
	if err := job.Finish(true); err != nil {
		t.Fatal(err)
	}
	want, got := map[string]int64{}, map[string]int64{}
	for _, r := range database {
		want[r.branch] += int64(r.cents)
	}
	for _, e := range job.Read("totals", 0) {
		if delete(got, string(e.Key)); e.Value != nil {
			got[string(e.Key)] = int64(binary.BigEndian.Uint64(e.Value))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
