package compiler

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/partitions/memrun"
)

// version is a generated job: a source, a filter, a map, and then totals or, for a table, perhaps only a sink.
type version struct {
	shape            string // totals, windows, groups or mirror
	by, at           string // the columns of the key and the time
	least, scale     int
	spare, spaced    bool
	fields           map[string]int // each sums x plus this
	window, copiesTo string
}

func (v version) isTable() bool { return v.shape == "groups" || v.shape == "mirror" }

func (v version) text() string {
	as, spare, gap := "stream", "", ""
	if v.isTable() {
		as = "table"
	}
	if v.spare {
		spare = ", spare: value.n + 7"
	}
	if v.spaced {
		gap = "  "
	}
	var fields []string
	for _, name := range slices.Sorted(maps.Keys(v.fields)) {
		fields = append(fields, fmt.Sprintf("%s: {sum: (value.x)%s+ %d}", name, gap, v.fields[name]))
	}
	totals := "aggregate: {" + strings.Join(fields, ", ") + "}"
	text := fmt.Sprintf("sources: {in: {as: %s, time: value.%s}}\nsteps:\n- filter: value.n >=%s%d\n- map: '{x: value.n *%[3]s%[5]d, by: value.%s%s}'\n",
		as, v.at, gap, v.least, v.scale, v.by, spare)
	return text + map[string]string{
		"totals":  "- key_by: value.by\n- {name: s, " + totals + "}\n",
		"windows": "- key_by: value.by\n- {name: s, window: {tumbling: 1m" + v.window + "}, " + totals + "}\n",
		"groups":  "- {name: s, group_by: value.by, " + totals + "}\n",
	}[v.shape] + "- to: out\n" + v.copiesTo
}

// changed returns the next version, what has changed, and whether that must be accepted.
func (v version) changed(r *rand.Rand) (_ version, what string, safe bool) {
	v.fields = maps.Clone(v.fields)
	switch r.IntN(10) {
	case 0:
		v.least += 1 + r.IntN(20)
		return v, "the filter", false
	case 1:
		v.scale++
		return v, "the map", false
	case 2:
		v.by = map[string]string{"a": "b", "b": "a"}[v.by]
		return v, "the key", false
	case 3:
		v.at = map[string]string{"t": "u", "u": "t"}[v.at]
		return v, "the time", false
	case 4:
		v.fields["f0"]++
		return v, "a sum", v.shape == "mirror"
	case 5:
		v.fields[fmt.Sprint("f", len(v.fields))] = 0
		return v, "another field", v.shape != "groups"
	case 6:
		v.spare = !v.spare
		return v, "a field that nothing reads", true
	case 7:
		v.copiesTo += fmt.Sprintf("- to: copy%d\n", r.Int())
		return v, "another sink", true
	case 8:
		v.window = []string{"", ", grace: 5m", ", grace: 0s", ", emit: final", ", retain: 1h, grace: 1m, emit: final"}[r.IntN(5)]
		return v, "grace, retain or emit", true
	}
	v.spaced = !v.spaced
	return v, "the spacing", true
}

// input is a record, and the version that processed it.
type input struct {
	key     string
	columns map[string]int
	by      version
}

// arithmetic gives every record the meaning of the last version. Only the list of fields goes by its day's.
func arithmetic(last version, all []input) map[string]int {
	if last.isTable() {
		rows := map[string]input{}
		for _, in := range all {
			in.by = last
			rows[in.key] = in
		}
		all = slices.Collect(maps.Values(rows))
	}
	want := map[string]int{}
	for _, in := range all {
		x, key := in.columns["n"]*last.scale, fmt.Sprint(in.columns[last.by])
		switch {
		case in.columns["n"] < last.least:
			continue
		case last.shape == "mirror":
			want[in.key+" x"], want[in.key+" by"] = x, in.columns[last.by]
			continue
		case last.shape == "windows":
			key += fmt.Sprint("@", in.columns[last.at]/60_000*60_000)
		}
		for name := range in.by.fields {
			want[key+" "+name] += x + last.fields[name]
		}
	}
	return want
}

func finalRows(job *memrun.Job) map[string]int {
	rows, got := map[string]map[string]*int{}, map[string]int{}
	for p := range job.Partitions("out") {
		for _, e := range job.Read("out", p) {
			var row map[string]*int
			_ = json.Unmarshal(e.Value, &row)
			if start := row[plan.WindowStart]; start != nil {
				rows[fmt.Sprint(string(e.Key), "@", *start)] = row
			} else {
				rows[string(e.Key)] = row
			}
		}
	}
	for key, row := range rows {
		for name, n := range row {
			if n != nil && !slices.Contains([]string{plan.WindowStart, plan.WindowEnd, "spare"}, name) {
				got[key+" "+name] = *n
			}
		}
	}
	return got
}

// changeAtRandom runs a job through several versions, and says what went wrong. A refused change is undone.
func changeAtRandom(t *testing.T, seed uint64, tamper func(*graph.Graph)) (refusals int, fault string) {
	r := rand.New(rand.NewPCG(seed, 14))
	v := version{shape: []string{"totals", "windows", "groups", "mirror"}[seed%4], by: "a", at: "t", scale: 1, fields: map[string]int{"f0": 0}}
	partitions := 1 + r.IntN(3)
	job := memrun.New(graphOf(t, v.text()), memrun.Options{Partitions: partitions, Dir: t.TempDir(), Now: 1e12})
	defer job.Stop()
	_ = job.Settle() // a later call returns any error
	var all []input
	var history []string
	manifest, _ := graphOf(t, v.text()).Reconcile(graph.Manifest{}, graph.Facts{Partitions: map[string]int{"in": partitions}})
	for range 5 {
		for range 20 {
			now := len(all) * 7000
			in := input{fmt.Sprint("k", r.IntN(12)), map[string]int{"n": r.IntN(100), "a": r.IntN(3), "b": r.IntN(4), "t": now, "u": now + 30_000}, v}
			value, _ := json.Marshal(in.columns)
			job.Produce("in", record.Place([]byte(in.key), partitions), record.Record{Key: []byte(in.key), Value: value})
			all = append(all, in)
		}
		if err := job.Settle(); err != nil {
			return refusals, fmt.Sprint(history, err)
		}
		next, what, safe := v.changed(r)
		g := graphOf(t, next.text())
		tamper(g)
		amended, err := g.Reconcile(manifest, graph.Facts{Partitions: map[string]int{"in": partitions}})
		switch history = append(history, what); {
		case err == nil:
			job.Stop()
			job.Upgrade(g)
			v, manifest = next, amended
		case safe || !errors.As(err, new(*graph.ChangedError)):
			return refusals, fmt.Sprint(history, err)
		default:
			refusals++
		}
	}
	if err := job.Finish(true); err != nil {
		return refusals, fmt.Sprint(history, err)
	}
	if diff := cmp.Diff(arithmetic(v, all), finalRows(job)); diff != "" {
		return refusals, fmt.Sprintf("%q ended as\n%s%s", history, v.text(), diff)
	}
	return refusals, ""
}

func TestAChangeIsRefusedOrEndsAsArithmeticSays(t *testing.T) {
	refused := 0
	for seed := range uint64(200) {
		n, fault := changeAtRandom(t, seed, func(*graph.Graph) {})
		if refused += n; fault != "" {
			t.Fatalf("seed %d: %s", seed, fault)
		}
	}
	if refused == 0 {
		t.Error("no change was refused")
	}
}

func TestEachPartOfAFingerprintIsNeeded(t *testing.T) {
	for _, part := range []string{"key", "time", "selection of records", graph.Aggregates, "group", "aggregate", "filter on the table above", "filter of the rows in out", "rows in out"} {
		without := func(g *graph.Graph) {
			for _, s := range g.Stores {
				delete(s.Meaning, part)
			}
		}
		found := false
		for seed := uint64(0); seed < 200 && !found; seed++ {
			_, fault := changeAtRandom(t, seed, without)
			found = strings.Contains(fault, "ended as")
		}
		if !found {
			t.Errorf("no result was wrong without the %s", part)
		}
	}
}

func TestWhatDecidesTheContentsOfState(t *testing.T) {
	const (
		two    = "sources: {a: {}, b: {}}\nsteps:\n"
		tables = "sources: {a: {as: table}, b: {as: table}}\nsteps:\n"
		sum    = "- {name: s, aggregate: {n: {sum: value.n}}}\n"
		count  = "- {name: s, aggregate: {n: {count: true}}}\n"
		latest = "- {name: s, latest: {}}\n"
		pairs  = "- {name: s, join: {with: b, before: 1m, after: 1m, value: %s}}\n"
		keyed  = "sources: {a: {key_format: avro, key_schema: '%s'}}\nsteps:\n" + sum
	)
	schema := func(fields string) string {
		path := filepath.Join(t.TempDir(), "key.avsc")
		if err := os.WriteFile(path, []byte(`{"type":"record","name":"K","fields":[{"name":"id","type":"long"}`+fields+`]}`), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for _, c := range []struct{ job, was, now, want string }{
		{keyed, schema(""), schema("\n "), ""},
		{keyed, schema(""), schema(`,{"name":"zone","type":"int","default":0}`), "the key was `avro(key) by the schema"},
		{two + "- {from: a, map: '{n: %s}'}\n" + sum, "value.c", `value["c"]`, ""},
		{two + "- {from: a, map: '{n: %s}'}\n" + sum, "value.c.d", "value.c?.d", ""},
		{two + "- {from: a, map: '{n: %s}'}\n" + sum, "value.c", "value.c / 100", "the field n was `sum: value.c` and is now `sum: value.c / 100`"},
		{two + "- {from: a, map: %s}\n" + sum, "'{n: value.c * 2}'", "'{c: value.c * 2}'}\n- {map: '{n: value.c}'", ""},
		{two + "- {from: a, map: '{n: value.c * %s}'}\n- map: '{n: value.n * 2}'\n" + sum, "(1 + 2)", "1 + 2", "is now `sum: (value.c * 1 + 2) * 2`"},
		{two + "- {from: a, %s}\n" + sum, "map: value", "merge: [b]", ""},
		{two + "- {from: a, %s}\n" + sum, "map: value", "filter: value.paid", "was `every record` and is now `filter value.paid`"},
		{two + "- {from: a, filter: %s}\n" + sum, "value.x}\n- {filter: value.y", "value.y}\n- {filter: value.x", ""},
		{two + "- {from: a, filter: value.n > %s}\n" + latest, "1", "2", "is now `filter value.n > 2`"},
		{two + "- {from: a, filter: value.n > %s}\n- {name: s, dedupe: {within: 1m, by: value.id}}\n", "1", "2", "is now `filter value.n > 2`"},
		{two + "- {from: a, filter: value.n > %s}\n- to: out\n", "1", "2", ""},
		{two + "- {from: a, flat_map: %s}\n" + count, "value.sold", "value.returned", "is now `each(value.returned)`"},
		{"sources: {a: {}, b: {as: table}}\nsteps:\n- {from: a, join: {with: b, kind: %s}}\n" + count, "inner", "left", "was `has a row in b[key]`"},
		{two + "- {from: a, map: '{n: value.n%s}'}\n- merge: [b]\n" + sum, "", " / 100", "is now `sum: value.n / 100`"},
		{two + "- {from: a, map: '{n: value.n%s\n" + sum, "}'}", " / 100}'}\n- merge: [b]", "was `sum: value.n` and is now `sum: value.n / 100`"},
		{two + "- {from: a, name: w, window: {tumbling: 1m}, aggregate: {n: {count: true}}}\n- key_by: '1'\n- filter: value.n > %s\n" + sum, "1", "2", "w.n > 2"},
		{two + "- {from: a, map: '{%s}'}\n" + latest, "n: value.n", "n: value.n, m: 1", ""},
		{two + "- {from: a, map: '{%s}'}\n" + latest, "n: value.n", "m: value.n", "the field n of the value (`value.n`) has given way to the field m"},
		{two + "- {from: a, name: s, dedupe: {within: 1m, by: %s}}\n", "value.id", "value.ref", "the id was `value.id`"},
		{two + "- {from: a, flat_map: %s}\n" + sum, "value.sold", "value.returned", "each(value.returned).n"},
		{two + "- {from: a, filter: 'true'}\n" + pairs, "left", "right", ""},
		{two + "- {from: a, key_by: %s}\n" + fmt.Sprintf(pairs, "left"), "value.a", "value.b", "the left key was `value.a`"},
		{tables + "- {from: a, name: s, join: {with: b, %s}}\n", "kind: inner", "kind: left", "the kind was `inner`"},
		{tables + "- {from: a, name: s, join: {with: b, %s}}\n", "on: value.x", "on: value.y", "the reference was `a.x`"},
		{tables + "- {from: a, name: s, join: {with: b, value: %s}}\n", "left.n", "right.n", "the value was `a.n` and is now `b.n`"},
		{"sources: {a: {}, b: {as: table}}\nsteps:\n- {from: a, join: {with: b, on: %s, value: right}}\n" + sum, "value.x", "value.y", "b[value.y].n"},
		{"sources: {a: {as: table, key: %s}}\n", "value.x", "value.y", "the key was `value.x`"},
		{"sources: {a: {time: value.t%s}}\nsteps:\n" + sum, "", ", time_zone: Asia/Tokyo", "is now `value.t in Asia/Tokyo`"},
		{"sources: {a: {}}\nsteps:\n- {name: w, window: {tumbling: 1m, emit: final}, aggregate: {n: {count: true}}}\n- filter: value.n > %s\n- to: out\n", "5", "9", ""},
	} {
		facts := graph.Facts{Partitions: map[string]int{"a": 1, "b": 1}}
		manifest, _ := graphOf(t, fmt.Sprintf(c.job, c.was)).Reconcile(graph.Manifest{}, facts)
		now := graphOf(t, fmt.Sprintf(c.job, c.now))
		if _, err := now.Reconcile(manifest, facts); (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s from %s to %s: got %v, want %q", c.job, c.was, c.now, err, c.want)
		}
		now.Kept = []string{"s", "a"}
		if _, err := now.Reconcile(manifest, facts); err != nil {
			t.Errorf("%s, kept: %v", c.job, err)
		}
	}
}

func TestKeysThatCanNeverMeetAreRefused(t *testing.T) {
	for join, b := range map[string]string{
		"with: b":                        "as: table",
		"with: b, on: value.id":          "as: table, store: {history: 1h}",
		"with: b, kind: left":            "as: global_table",
		"with: b, before: 1m, after: 1m": "as: stream",
	} {
		for _, keys := range [][2]string{{`1`, `{"id":1}`}, {`{"id":1}`, `1`}} {
			j := start(t, "sources: {a: {}, b: {"+b+"}}\nsteps:\n- {from: a, name: j, join: {"+join+"}}\n- to: out\n", 1)
			_ = j.driver.Err()
			j.send("b", keys[1]+` {}`)
			j.send("a", keys[0]+` {"id":`+keys[0]+`}`)
			if err := j.driver.Err(); !strings.Contains(fmt.Sprint(err), "only one is an object") {
				t.Errorf("%s, %s, %s: got %v", join, b, keys, err)
			}
		}
	}
	j := start(t, "sources: {a: {}, b: {as: table, key_format: json, key: key.id}}\nsteps:\n"+
		"- {from: a, join: {with: b, on: value.id, kind: left, value: right}}\n- to: out\n", 1)
	j.send("b", `{"id":1} "Ana"`)
	j.send("a", `o1 {"id":1}`, `o2 {"id":2}`, `{"o":3} {}`)
	j.expect("out", `o1 "Ana"`, `o2 -`, `{"o":3} -`)
}

func TestATopOnATableThatHasRowsNeedsARebuild(t *testing.T) {
	const table = "sources: {in: {as: table}}\n"
	facts, ranked := graph.Facts{Partitions: map[string]int{"in": 1}}, graphOf(t, table+"steps: [{name: best, top: {n: 1, by: value}}]")
	before, _ := graphOf(t, table).Reconcile(graph.Manifest{}, facts)
	if _, err := ranked.Reconcile(before, facts); !strings.Contains(fmt.Sprint(err), "--rebuild best-ranking") {
		t.Errorf("adding it gave %v", err)
	}
	facts.Empty = map[string]bool{"in-changelog": true}
	after, err := ranked.Reconcile(before, facts)
	if facts.Empty = nil; err == nil {
		_, err = ranked.Reconcile(after, facts)
	}
	if err != nil {
		t.Errorf("adding it to an empty table, and going on, gave %v", err)
	}
}

func TestWhatIsAddedToAJobThatHasRunIsRefusedOrNamed(t *testing.T) {
	const job = "sources: {in: {}}\nsteps:\n- {name: s, aggregate: {n: {count: true}%s}}\n- to: out\n%s"
	facts := graph.Facts{Partitions: map[string]int{"in": 1}}
	before, _ := graphOf(t, fmt.Sprintf(job, "", "")).Reconcile(graph.Manifest{}, facts)
	for _, c := range []struct{ field, step, named, refused string }{
		{},
		{step: "- {from: in, to: events}"},
		{field: ", m: {max: value}", named: `in "s", the field m is new`},
		{step: "- to: copy", named: `the sink "copy" is new`},
		{step: "- {from: in, name: u, latest: {}}", named: `the store "u" is new`},
		{step: "- to: {postgres: 'postgres://localhost/db', table: totals, mode: upsert}", refused: "--rebuild postgres.totals"},
	} {
		now := graphOf(t, fmt.Sprintf(job, c.field, c.step))
		after, err := now.Reconcile(before, facts)
		if (err == nil) != (c.refused == "") || !strings.Contains(fmt.Sprint(err), c.refused) {
			t.Errorf("%+v: got %v", c, err)
		}
		if got := strings.Join(now.Shortfalls(before), "\n"); (got == "") != (c.named == "") || !strings.HasPrefix(got, c.named) {
			t.Errorf("%+v: named %q", c, got)
		}
		if _, err := now.Reconcile(after, facts); err != nil || now.Shortfalls(after) != nil {
			t.Errorf("%+v: the next start gave %v and %q", c, err, now.Shortfalls(after))
		}
	}
}
