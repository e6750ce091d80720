package compiler

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
)

func TestAChangeTopicMeetsPlainKeys(t *testing.T) {
	for _, settings := range []string{"", ", as: global_table", ", key: value.id", ", key: key.id", ", key: key", ", topic: [users, more]"} {
		t.Run(settings, func(t *testing.T) {
			j := start(t, `
sources: {orders: {}, users: {envelope: debezium`+settings+`}}
steps:
  - {from: orders, join: {with: users, kind: left, value: "[right?.city]"}}
  - to: by-key
  - {from: orders, name: by-field, join: {with: users, on: value.user, kind: left, value: "[right?.city]"}}
  - to: by-field
`, 3)
			order := func(city string) {
				t.Helper()
				j.send("orders", `7 {"user":7}`)
				j.expect("by-key", "7 ["+city+"]")
				j.expect("by-field", "7 ["+city+"]")
			}
			j.send("users", `{"id":7} {"op":"r","after":{"id":7,"city":"Faro"}}`, `{"serverName":"shop"} {"ts_ms":1}`)
			order(`"Faro"`)
			j.send("users", `{"id":7} {"op":"u","before":null,"after":{"id":7,"city":"Beja"}}`)
			j.driver.Restart()
			order(`"Beja"`)
			j.send("users", `{"id":7} {"op":"d","before":null}`)
			order("null")
			j.send("users", `{"id":7} {"op":"c","after":{"id":7,"city":"Faro"}}`, `{"id":7} -`)
			order("null")
		})
	}
}

func TestADecimalWithNoSchemaIsRefused(t *testing.T) {
	const refused = "looks like a decimal in base64"
	for _, c := range []struct {
		fields, event string
		passes        bool
	}{
		{"", `{"op":"c","after":{"credit":"B8Y="}}`, false},
		{"", `{"op":"c","after":{"credit":{"scale":2,"value":"Hg=="}}}`, false},
		{", fields: {credit: number}", `{"op":"c","after":{"credit":"B8Y="}}`, false},
		{", fields: {code: text}", `{"op":"c","after":{"code":"B8Y="}}`, true},
		{"", `{"op":"c","after":{"city":"Faro","sum":"1+1=","uuid":"AAECAwQFBgcICQoLDA0ODw=="}}`, true},
		{"", `{"schema":{"type":"struct"},"payload":{"op":"c","after":{"code":"B8Y="}}}`, true},
	} {
		j := start(t, "sources: {in: {envelope: debezium"+c.fields+"}}\nsteps: [to: out]", 1)
		j.send("in", `{"id":7} `+c.event)
		if err := j.driver.Err(); c.passes && err != nil || !c.passes && !strings.Contains(fmt.Sprint(err), refused) {
			t.Errorf("%s%s: got %v", c.event, c.fields, err)
		}
	}
}

func TestADecimalThatReachesNoResultIsNotRefused(t *testing.T) {
	const join = "{from: other, join: {with: in"
	for _, c := range []struct {
		source, steps, key string
		passes             bool
	}{
		{"", "{from: in, filter: value.id > 0}, {map: '{city: value.city}'}", `{"id":7}`, true},
		{"", "{from: in, name: n, group_by: value.city, aggregate: {n: {count: true}}}", `{"id":7}`, true},
		{", as: stream", "{from: in, name: n, aggregate: {n: {sum: value.id}}}", `{"id":7}`, true},
		{"", join + ", value: '[left.credit, right.city]'}}", `{"id":7}`, true},

		{"", "{from: in, map: value.city}", `{"credit":"B8Y="}`, false},
		{", key: value.credit", "{from: in, map: value.city}", `{"id":7}`, false},
		{"", "{from: in, filter: value.id > 0}", `{"id":7}`, false},
		{"", "{from: in, filter: value.credit != nil}, {map: value.city}", `{"id":7}`, false},
		{"", "{from: in, map: '{row: value}'}", `{"id":7}`, false},
		{"", "{from: in, map: 'value[lower(\"CREDIT\")]'}", `{"id":7}`, false},
		{"", "{from: in, name: n, group_by: value.credit, aggregate: {n: {count: true}}}", `{"id":7}`, false},
		{"", "{from: in, name: n, group_by: value.city, aggregate: {n: {collect: value.credit}}}", `{"id":7}`, false},
		{"", join + ", value: right.credit}}", `{"id":7}`, false},
		{"", join + "}}", `{"id":7}`, false},
	} {
		j := start(t, "sources: {other: {}, in: {envelope: debezium"+c.source+"}}\nsteps: [{from: other, to: copy}, "+c.steps+", {to: out}]", 1)
		j.send("in", c.key+` {"op":"c","after":{"id":7,"city":"Faro","credit":"B8Y="}}`)
		if err := j.driver.Err(); c.passes && err != nil || !c.passes && !strings.Contains(fmt.Sprint(err), "looks like a decimal") {
			t.Errorf("%s%s with the key %s: got %v", c.steps, c.source, c.key, err)
		}
	}
}

func TestChangesAsAStream(t *testing.T) {
	events := []string{
		`{"a":1,"b":2} {"op":"c","after":{"n":1}}`, `{"a":1,"b":2} {"op":"u","after":{"n":2}}`, `{"a":1,"b":2} {"op":"d"}`, `- {"ts_ms":1}`,
	}
	j := start(t, "sources: {in: {envelope: debezium, as: stream, key: value.n}}\nsteps: [to: out]", 1)
	j.send("in", events...)
	j.expect("out", `1 {"n":1}`, `2 {"n":2}`)
	j = start(t, "sources: {in: {envelope: debezium, as: stream}}\nsteps: [{name: last, latest: {}}, to: out]", 1)
	j.send("in", events...)
	j.expect("out", `{"a":1,"b":2} {"n":1}`, `{"a":1,"b":2} {"n":2}`, `{"a":1,"b":2} -`)
}

func TestAKeyOutsideThePrimaryKeyNeedsTheOldRow(t *testing.T) {
	const text, row = "sources: {in: {envelope: debezium, key: value.mail}}\nsteps: [to: out]", `{"id":7,"mail":"a"}`
	j := start(t, text, 1)
	j.send("in", `{"id":7} {"op":"c","after":`+row+`}`, `{"id":7} {"op":"u","before":`+row+`,"after":`+row+`}`,
		`{"id":7} {"op":"d","before":`+row+`}`, `{"id":7} -`)
	j.expect("out", "a "+row, "a "+row, "a -")

	for event, want := range map[string]string{
		`{"id":7} {"op":"u","before":null,"after":` + row + `}`:                "value.mail is not in the primary key",
		`{"id":7} {"op":"d","before":{"id":7,"mail":""}}`:                      "value.mail is not in the primary key",
		`{"id":7} {"op":"u","before":{"id":7,"mail":"b"},"after":` + row + `}`: "changes the row's key from b to a",
		`- {"op":"u","before":{"id":7,"mail":"b"},"after":` + row + `}`:        "changes the row's key from b to a",
		`- {"op":"d","before":{"id":7,"mail":""}}`:                             "`value.mail` finds no key",
		`- {"op":"c","after":{"id":7}}`:                                        "`value.mail` finds no key",
		`- {"op":"t"}`:                                                         "the table was truncated",
	} {
		j := start(t, text, 1)
		if j.send("in", event); !strings.Contains(fmt.Sprint(j.driver.Err()), want) {
			t.Errorf("%s: got %v, want %s", event, j.driver.Err(), want)
		}
	}
}

func TestChangesInAvroWithATimestampInAZone(t *testing.T) {
	schema := sr.Schema{Schema: `{"type":"record","name":"Envelope","fields":[{"name":"op","type":"string"},{"name":"after","type":["null",
		{"type":"record","name":"Value","fields":[{"name":"at","type":{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}}]}]}]}`}
	j := startWithSchemas(t, `
sources: {in: {envelope: debezium, as: stream, format: avro, key_format: string, time: value.at, time_zone: "-01:00"}}
steps: [map: "[value.at, time]", to: out]
`, map[string]sr.Schema{"in-value": schema})
	j.send("in", "k "+firstID+"\x02c\x02\x0a")
	j.expect("out", `k ["1970-01-01T00:00:00.000005",3600000]`)
}

// The events come with their keys as on Kafka, or as a file has them. Their times are in no order.
func TestGroupsOfAChangeTableAgreeWithArithmetic(t *testing.T) {
	for seed := range uint64(4 * *trials) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, fromFile := rand.New(rand.NewPCG(seed, 7)), seed%2 == 0
			job := mustLoad(t, `
app: test
sources: {in: {envelope: debezium, time: value.at`+[]string{", key: value.id", ""}[seed%2]+`}}
steps: [{name: totals, group_by: value.g, aggregate: {sum: {sum: value.n}, most: {max: value.n}}}, to: totals]
`)
			job.Sources[0].Envelope.OnFiles = fromFile
			g, err := graph.Of(job.Topology)
			if err != nil {
				t.Fatal(err)
			}
			run := memrun.New(g, memrun.Options{Partitions: 1 + random.IntN(4), Now: 1e9, Dir: t.TempDir(), Chaos: random, Rescales: true, CrashEvery: 300})
			defer run.Stop()
			database, convert, live := map[int][2]int{}, job.Sources[0].Converter(0), random.IntN(2) == 0
			for range 200 {
				id, row := random.IntN(20), [2]int{random.IntN(3), random.IntN(100) - 50}
				op := "c"
				if _, exists := database[id]; exists {
					op = "u"
				}
				event := fmt.Sprintf(`{"op":%q,"after":{"id":%d,"g":%d,"n":%d,"at":%d}}`, op, id, row[0], row[1], random.IntN(1e7))
				if database[id] = row; op == "u" && random.IntN(3) == 0 {
					event = fmt.Sprintf(`{"op":"d","before":{"id":%d,"g":0,"n":0,"at":0}}`, id)
					delete(database, id)
				}
				r := record.Record{Key: fmt.Appendf(nil, `{"id":%d}`, id), Value: []byte(event), Time: random.Int64N(1e7)}
				if fromFile {
					if r, err = convert(r.Value); err != nil {
						t.Fatal(err)
					}
				}
				run.Produce("in", -1, r)
				for n := 0; live && n < 4; n++ {
					run.Act()
				}
			}
			if err := run.Finish(true); err != nil {
				t.Fatal(err)
			}
			want := results{}
			for _, row := range database {
				group, n := fmt.Sprint(row[0]), float64(row[1])
				if old := want[group]; old != nil {
					want[group] = map[string]any{"sum": old["sum"].(float64) + n, "most": max(old["most"].(float64), n)}
				} else {
					want[group] = map[string]any{"sum": n, "most": n}
				}
			}
			(&trial{job, t, run}).expect("totals", want)
		})
	}
}

func TestAFileOfChangesNeedsAKeyAndKeepsItsOrder(t *testing.T) {
	job := mustLoad(t, "app: a\nsources: {users: {envelope: debezium, time: value.at}}\nsteps: [to: out]")
	if err := job.CheckFile("users"); !strings.Contains(fmt.Sprint(err), "job.yaml:2: a file has the change events of users without their keys") {
		t.Errorf("got %v", err)
	}
	if job.Sources[0].Sortable() {
		t.Error("a table's changes would be sorted by time")
	}
}

func TestTheSchemaOfChangesGivesTheTypesOfRows(t *testing.T) {
	schema := filepath.Join(t.TempDir(), "event.avsc")
	if err := os.WriteFile(schema, []byte(`{"type":"record","name":"Envelope","fields":[{"name":"after","type":["null",
		{"type":"record","name":"Value","fields":[{"name":"born","type":{"type":"int","connect.name":"io.debezium.time.Date"}},
			{"name":"price","type":{"type":"bytes","connect.name":"org.apache.kafka.connect.data.Decimal"}}]}]}]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for of, want := range map[string]string{"value.price": "", "value.prize": `did you mean "price"`, "value.born": "text"} {
		_, mistakes := loadText(t, fmt.Sprintf(`
app: a
sources: {in: {envelope: debezium, format: avro, schema: %q}}
steps: [{name: all, group_by: "1", aggregate: {sum: {sum: %s}}}]`, schema, of))
		if got := strings.Join(mistakes, "\n"); (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", of, got, want)
		}
	}
}
