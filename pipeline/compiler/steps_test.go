package compiler

import (
	"context"
	"fmt"
	"math/big"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

type Key = plan.Key

// job runs a pipeline. A record is written "key value", with "-" for Kafka's null.
type job struct {
	*plan.Job
	tb     testing.TB
	driver *streamtest.Driver
}

func start(tb testing.TB, text string, partitions int) *job {
	tb.Helper()
	p := mustLoad(tb, "app: test\n"+text)
	return &job{p, tb, streamtest.New(tb, p.Topology, &streamtest.Options{Partitions: partitions})}
}

func raw(topic string) streams.Topic[Key, Key] { return streams.Topic[Key, Key]{Name: topic} }

func orNull(text string) Key {
	if text == "-" {
		return Key{}
	}
	return Key{Value: text, OK: true}
}

func orDash(k Key) string {
	if !k.OK {
		return "-"
	}
	return k.Value
}

func (j *job) send(topic string, records ...string) {
	j.tb.Helper()
	for _, r := range records {
		key, value, _ := strings.Cut(r, " ")
		streamtest.SendRecord(j.driver, raw(topic), streams.Record[Key, Key]{
			Key: orNull(key), Value: orNull(value), Time: time.UnixMilli(1000), Headers: []streams.Header{{Key: "via", Value: []byte("web")}},
		})
	}
}

// expect checks all that a topic has received since the last call.
func (j *job) expect(topic string, want ...string) {
	j.tb.Helper()
	var got []string
	for _, r := range streamtest.Read(j.driver, raw(topic)) {
		got = append(got, orDash(r.Key)+" "+orDash(r.Value))
		j.holdToTypes(topic, r.Value)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		j.tb.Errorf("%s (-want +got):\n%s", topic, diff)
	}
}

// holdToTypes makes every test of a step also one of the type that the plan gives its results.
func (j *job) holdToTypes(topic string, value Key) {
	j.tb.Helper()
	var planned []jsontype.Type
	for _, n := range j.Nodes {
		if w, ok := n.Op.(plan.Write); ok && w.Topic == topic && w.Encoding.Value == "json" {
			planned = append(planned, n.Types.Value)
		}
	}
	if planned == nil || !value.OK {
		return
	}
	var written jsontype.Survey
	written.Add([]byte(value.Value))
	if misfits := written.Type().Misfits(jsontype.Union(planned...), "value", "the plan"); misfits != nil {
		j.tb.Errorf("%s has %s: %q", topic, value.Value, misfits)
	}
}

func TestStatelessSteps(t *testing.T) {
	j := start(t, `
sources: {orders: {}}
steps:
  - filter: value.paid
  - to: paid
  - flat_map: value.items
  - key_by: value.sku
  - map: '{sku: key, cost: value.price * 3, at: time, via: headers.via}'
  - to: lines
  - map: 'value.cost > 1 ? value.cost : nil'
  - to: dear
`, 1)
	j.send("orders",
		`- {"paid":true, "items":[{"sku":7,"price":0.1},{"price":1.50}]}`, `b {"paid":false}`, `c {}`, `d -`, `e {"paid":true}`)
	j.expect("paid", `- {"paid":true, "items":[{"sku":7,"price":0.1},{"price":1.50}]}`, `e {"paid":true}`)
	j.expect("lines", `7 {"sku":"7","cost":0.3,"at":1000,"via":"web"}`, `- {"sku":null,"cost":4.5,"at":1000,"via":"web"}`)
	j.expect("dear", `7 -`, `- 4.5`)
}

func TestMergeTakesEachStreamOnceWhateverItsFormat(t *testing.T) {
	j := start(t, `
sources: {notes: {format: string}, events: {}}
steps:
  - {from: events, name: small, filter: value.n < 5}
  - merge: [notes, small]
  - key_by: '"all"'
  - {name: last, latest: {}}
  - to: out
  - {from: notes, merge: [events]}
  - key_by: '"all"'
  - {name: last-of-all, latest: {}}
  - to: all
`, 1)
	j.send("events", `a {"n":1}`, `a {"n":9}`)
	j.send("notes", `b say "hi"`)
	j.expect("out", `all {"n":1}`, `all "say \"hi\""`)
	j.expect("all", `all {"n":1}`, `all {"n":9}`, `all "say \"hi\""`)
}

func TestAggregateAsSinksAndQueriesSeeIt(t *testing.T) {
	j := start(t, `
sources: {in: {time: value.t}}
steps:
  - key_by: value.k
  - name: stats
    aggregate:
      n: {count: true}
      big: {count: (value.x ?? 0) > 0.15}
      sum: {sum: value.x}
      avg: {avg: value.x}
      min: {min: value.x}
      max: {max: value.x}
      first: {first: value.x}
      last: {last: value.x}
  - to: out
`, 3)
	j.send("in", `- {"k":"a","t":10}`, `- {"k":"a","t":30,"x":0.1}`, `- {"t":35,"x":5}`)
	j.driver.Restart()
	j.send("in", `- {"k":"a","t":20,"x":0.2}`)
	const final = `{"n":3,"big":1,"sum":0.3,"avg":0.15,"min":0.1,"max":0.2,"first":0.2,"last":0.1}`
	var got []string
	for _, r := range streamtest.Read(j.driver, raw("out")) {
		got = append(got, fmt.Sprint(r.Key.Value, "@", r.Time.UnixMilli(), " ", r.Value.Value))
	}
	want := []string{
		`a@10 {"n":1,"big":0,"sum":null,"avg":null,"min":null,"max":null,"first":null,"last":null}`,
		`a@30 {"n":2,"big":0,"sum":0.1,"avg":0.1,"min":0.1,"max":0.1,"first":0.1,"last":0.1}`,
		`a@30 ` + final,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if v, _, err := streams.Query(j.driver, j.Tables["stats"]).Get(context.Background(), orNull("a")); v != final {
		t.Errorf("the query gave %s, %v", v, err)
	}
}

func TestTotalsEqualAPlainComputation(t *testing.T) {
	for seed := range uint64(5) {
		j := start(t, `
sources: {in: {key: value.account}}
steps:
  - {name: totals, aggregate: {total: {sum: value.amount}}}
  - to: out
`, 3)
		r, totals := rand.New(rand.NewPCG(seed, 0)), map[int]*big.Rat{}
		for range 200 {
			account, amount := r.IntN(7), big.NewRat(r.Int64N(2e17)-1e17, 100)
			if totals[account] == nil {
				totals[account] = new(big.Rat)
			}
			total := strings.TrimSuffix(strings.TrimRight(totals[account].Add(totals[account], amount).FloatString(2), "0"), ".")
			j.send("in", fmt.Sprintf(`- {"account":%d,"amount":%s}`, account, amount.FloatString(2)))
			if j.expect("out", fmt.Sprintf(`%d {"total":%s}`, account, total)); t.Failed() {
				t.Fatalf("seed %d", seed)
			}
			if r.IntN(40) == 0 {
				j.driver.Restart()
			}
		}
	}
}

func TestTablesAreFilteredMappedAndDeletedFrom(t *testing.T) {
	j := start(t, `
sources: {people: {as: table, key: 'key ?? value.id', time: value.at}}
steps:
  - filter: value.age >= 18
  - map: value.name
  - to: {topic: adults, format: string}
`, 1)
	j.send("people", `- {"id":1,"age":17,"name":"Ana","at":1}`, `- {"id":1,"age":18,"name":"Ana","at":2}`, `1 {"age":19,"at":3}`,
		`2 {"age":40,"name":"Rui","at":4}`, `2 {"age":4,"name":"Rui","at":5}`, `2 -`, `3 {"age":50,"name":"Eva","at":6}`, `3 -`)
	j.expect("adults", `1 Ana`, `1 -`, `2 Rui`, `2 -`, `3 Eva`, `3 -`)
}

func TestLatestTakesTheTombstonesOfItsSource(t *testing.T) {
	j := start(t, `
sources: {status: {key: lower(key)}}
steps:
  - {name: now, latest: {}}
  - to: out
  - {from: status, map: value.on}
  - to: others
`, 1)
	j.send("status", `A {"on":1}`, `a {"on":2}`, `a -`, `b {"on":3}`, `b null`)
	j.expect("out", `a {"on":1}`, `a {"on":2}`, `a -`, `b {"on":3}`, `b -`)
	if _, found, err := streams.Query(j.driver, j.Tables["now"]).Get(context.Background(), orNull("a")); found || err != nil {
		t.Errorf("the deleted key was found: %t, %v", found, err)
	}
	j.expect("others", `a 1`, `a 2`, `b 3`)
}

func TestKeyFormats(t *testing.T) {
	const long256 = "\x00\x00\x00\x00\x00\x00\x01\x00"
	j := start(t, `
sources: {longs: {key_format: long}, objects: {key_format: json}, bytes: {key: key}}
steps:
  - {from: longs, name: n, aggregate: {next: {max: key + 1}}}
  - to: as-text
  - to: {topic: as-long, key_format: long}
  - {from: objects, map: key.b}
  - to: {topic: as-json, key_format: json}
  - key_by: '[key.a, value]'
  - map: key[1]
  - to: pairs
  - {from: bytes, to: copy}
`, 3)
	j.send("longs", long256+" 1")
	j.expect("as-text", `256 {"next":257}`)
	j.expect("as-long", long256+` {"next":257}`)
	j.send("objects", `{"b":2,"a":1.0} 0`)
	j.expect("as-json", `{"a":1,"b":2} 2`)
	j.expect("pairs", `[1,2] 2`)
	j.send("bytes", "\xff\x00 1")
	j.expect("copy", "\xff\x00 1")
}

const summing = `
sources: {in: {}}
steps:
  - filter: value.ok ?? true
  - name: totals
    aggregate: {n: {count: true}, total: {sum: value.x}}
  - to: out
`

func TestSkippedRecordsLeaveNothingBehind(t *testing.T) {
	j := start(t, "on_error: skip"+summing, 1)
	j.send("in", `a {"x":9223372036854775806}`, `a {"x":2}`, `a {"x":`, `a {"x":"1"}`, `a {"ok":1}`, `a {"x":1}`)
	j.expect("out", `a {"n":1,"total":9223372036854775806}`, `a {"n":2,"total":9223372036854775807}`)
}

func TestRecordErrorsNameTheStep(t *testing.T) {
	for value, want := range map[string]string{
		`{"x":`:     `step "in" failed on topic "in", partition 0, offset 1: value: decoding as json`,
		`{"ok":1}`:  "job.yaml:5\" failed on topic \"in\", partition 0, offset 1: `value.ok ?? true` gives 1",
		`{"x":"1"}`: "step \"totals\" failed on topic \"in\", partition 0, offset 1: field total: sum needs a number, but `value.x` gives \"1\"",
		`{"x":1}`:   `step "totals" failed on topic "in", partition 0, offset 1: field total: overflow`,
	} {
		p := mustLoad(t, "app: test\n"+summing)
		var got []string
		p.Topology.OnError(func(e *streams.RecordError) error {
			got = append(got, e.Error())
			return nil
		})
		j := &job{p, t, streamtest.New(t, p.Topology, &streamtest.Options{Partitions: 1})}
		j.send("in", `a {"x":9223372036854775807}`, "a "+value)
		if len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%s: got %q, want %q", value, got, want)
		}
	}
}

func TestHeadersPassThroughStatelessSteps(t *testing.T) {
	running := memrun.New(graphOf(t, `
sources: {in: {}}
steps: [filter: value.n > 0, map: "[value.n, 2]", flat_map: value, key_by: value, to: out]`), memrun.Options{Partitions: 1, Now: 2e12})
	defer running.Stop()
	headers := []record.Header{{Key: "traceparent", Value: []byte("00-1-2-01")}, {Key: "tracestate", Value: []byte("shop=1")}}
	running.Produce("in", 0, record.Record{Time: 1e12, Value: []byte(`{"n":1}`), Headers: headers})
	if err := running.Settle(); err != nil {
		t.Fatal(err)
	}
	if out := running.Read("out", 0); len(out) != 2 || !reflect.DeepEqual(out[0].Headers, headers) || !reflect.DeepEqual(out[1].Headers, headers) {
		t.Errorf("the sink has %v", out)
	}
}
