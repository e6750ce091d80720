package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/levada-streams/levada/devbroker"
	"github.com/levada-streams/levada/internal/files/sorted"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/record"
)

// printAll prints records, each a topic, a key and a value in JSON, and flushes them.
func printAll(t *testing.T, p rowPrinter, records ...[3]string) {
	t.Helper()
	for _, r := range records {
		must(t, p.print([]cell{{topicColumn, jsonval.Value(r[0])}, {keyColumn, jsonval.Value(r[1])}, {valueColumn, jsonval.Value(r[2])}}))
	}
	must(t, p.flush())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCSVHasOneHeaderAndNoFormula(t *testing.T) {
	var out strings.Builder
	p := newCSV(t.Context(), &out, shape{columns: []column{topicColumn, keyColumn}}, false)
	p.waiting.Limit = 100
	printAll(t, p, [3]string{`"a"`, `"=1+1"`, `{"n":-2.50,"s":"-2"}`}, [3]string{`"a"`, `"k"`, `null`}, [3]string{`"a"`, `null`, `"\tx"`})
	printAll(t, p,
		[3]string{`"b"`, `"7"`, `{"s":" @x","key":true,"+h":{"a":["b"]},"window_start":1000}`},
		[3]string{`"b"`, `"a;=b"`, `{"s":"two\nlines","n":null,"s ":"\r"}`})
	must(t, p.close())
	equal(t, out.String(), `topic,key,n,s,value.key,'+h,window_start,"value.s ",value,deleted
a,'=1+1,-2.50,'-2,,,,,,
a,k,,,,,,,,true
a,,,,,,,,"'`+"\t"+`x",
b,"7",,' @x,true,"{""a"":[""b""]}",1970-01-01T00:00:01Z,,,
b,"a;=b",,"two
lines",,,,"'`+"\r"+`",,
`)
}

func TestCSVOfAFollowedTopicLosesNoField(t *testing.T) {
	var out strings.Builder
	p := newCSV(t.Context(), &out, shape{columns: []column{keyColumn}, endless: true}, true)
	printAll(t, p)
	printAll(t, p, [3]string{`"t"`, `"\u001b[2J"`, `{"a":1}`})
	printAll(t, p, [3]string{`"t"`, `"k"`, `{"b":2,"a":3}`}, [3]string{`"t"`, `"k"`, `null`})
	equal(t, out.String(), "key,a,deleted,other_fields\n\\x1b[2J,1,,\nk,3,,\"{\"\"b\"\":2}\"\nk,,true,\n")
}

func TestPlainRowsInEachForm(t *testing.T) {
	s := shape{plain: true, columns: []column{{name: "n"}, {name: "value", nth: 1}, {name: "n", nth: 2}}}
	row := []cell{{s.columns[0], "-1"}, {s.columns[1], `{"a":1}`}, {s.columns[2], jsonval.Null}}
	var out strings.Builder
	for _, p := range []rowPrinter{&jsonPrinter{lines{w: &out}}, newTable(&out, s), newCSV(t.Context(), &out, s, false)} {
		must(t, p.print(row))
		must(t, p.close())
	}
	equal(t, out.String(), `{"n":-1,"value":{"a":1},"n":null}
 n  value       n
-1  {"a":1}  null
n,value,n_2
-1,"{""a"":1}",
`)
}

const copyJob = "app: copy\nsources: {in: {time: 0}}\nsteps: [{to: out}]\n"

func TestCSVIsReadBackWithItsTypes(t *testing.T) {
	t.Parallel()
	values := []string{
		`{"zip":"12","n":-1.50,"on":true,"s":"a, \"b\"\n c","no":"NA","word":"true"}`,
		`{"zip":"13","n":12345678901234567,"on":null,"s":" é;|","no":"null","word":"false"}`,
	}
	run := levada("run", writeFile(t, "copy.yaml", copyJob), "--input=in=-")
	printed := run.with("-o", "csv").reading(strings.Join(values, "\n")).exits(t, 0).stdout.String()
	for i, value := range values {
		values[i] = `null={"time":"1970-01-01T00:00:00Z","key":null,` + value[1:]
	}
	equal(t, run.reading(printed).exits(t, 0).pairs(), values)
}

func TestAFolderIsOneSource(t *testing.T) {
	t.Parallel()
	dir := filepath.Dir(writeFile(t, "a.csv", "Zip,Unit Price\n1,2\n"))
	for name, text := range map[string]string{"b.csv": "unit_price,new,ZIP\n3,x,007\n", "_SUCCESS": "done\n", "c.jsonl": `{"zip":9}`} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	equal(t, levada("run", writeFile(t, "copy.yaml", copyJob), "--input=in="+dir).exits(t, 0).pairs(), []string{
		`null={"Zip":"1","Unit Price":2}`, `null={"Zip":"007","Unit Price":3,"new":"x"}`, `null={"zip":9}`,
	})
}

func TestAFailureNamesItsFileAmongMany(t *testing.T) {
	t.Parallel()
	dir := filepath.Dir(writeFile(t, "a.csv", "at,user,page\n2026-01-01,a,/\n"))
	must(t, os.WriteFile(filepath.Join(dir, "b.csv"), []byte("PAGE,user,at\n/,b,2026-01-01\n/,c,soon\n"), 0o600))
	levada("run", clicks, "--input=clicks="+dir+"/*.csv").exits(t, exitFailed).says("b.csv:3: ")
}

func TestACaseReadsAPattern(t *testing.T) {
	t.Parallel()
	c, dir := withCases(t, "cases: [{name: a, input: {in: '*.csv'}, expect: {out: [{value: {n: 8}}, {value: {n: 10}}]}}]")
	must(t, os.WriteFile(dir+"more.csv", []byte("n\n5\n"), 0o600))
	c.exits(t, 0)
}

func TestFinalRowsEqualAMap(t *testing.T) {
	const seed = 3
	random := rand.New(rand.NewPCG(seed, 0))
	keys := []string{"", "a", "a\x00", "a\x00\x00b", "a b", "long key of 1", "long key of 2"}
	f := finalRows{order: sorted.Items{Limit: 2 << 10}}
	defer f.order.Close()
	last := map[[2]int]string{}
	for offset := range 2000 {
		key, window := random.IntN(len(keys)), random.IntN(20)
		r := &record.Record{Key: []byte(keys[key]), Offset: int64(offset), Headers: record.WithWindow(nil, int64(window)*100, 5000, "")}
		if delete(last, [2]int{key, window}); random.IntN(3) > 0 {
			r.Value = fmt.Append(nil, offset)
			last[[2]int{key, window}] = string(r.Value)
		}
		must(t, f.add(r, shownRecord{key: jsonval.Quote(keys[key]), value: compact(r.Value)}))
	}
	var got, want []string
	for _, id := range slices.SortedFunc(maps.Keys(last), func(a, b [2]int) int { return slices.Compare(a[:], b[:]) }) {
		want = append(want, last[id])
	}
	must(t, f.each(t.Context(), func(r shownRecord) error { got = append(got, string(r.value)); return nil }))
	if !slices.Equal(got, want) || f.order.Runs() < 10 {
		t.Errorf("seed %d, with %d runs on disk:\n got %v\nwant %v", seed, f.order.Runs(), got, want)
	}
}

func TestFinalRowsAcrossPartitionsAndWithABareTombstone(t *testing.T) {
	f := finalRows{topic: "t", order: sorted.Items{Limit: sortMemory}}
	for _, r := range []struct {
		partition  int32
		time       int64
		key, value string
	}{
		{0, 9, "a", "1"}, {0, 5, "a", "2"}, {0, 1, "b", `{"window_start":1,"window_end":2}`}, {0, 1, "b", ""}, {1, 4, "a", "3"},
	} {
		raw := &record.Record{Key: []byte(r.key), Time: r.time}
		if r.value != "" {
			raw.Value = json.RawMessage(r.value)
		}
		shown, err := showFunc(showAny).record(record.Partition{Index: r.partition}, raw)
		must(t, err)
		must(t, f.add(raw, shown))
	}
	var got []jsonval.Value
	err := f.each(t.Context(), func(r shownRecord) error { got = append(got, r.value); return nil })
	equal(t, got, []jsonval.Value{"2"})
	equal(t, fmt.Sprint(err), `topic "t", partition 0, offset 0: --final cannot tell which window of the key "b" this tombstone deletes, since it has no header levada.window`)
}

func TestFinalLeavesOutDeletedKeysAndKeepsRecordsWithNone(t *testing.T) {
	t.Parallel()
	job := writeFile(t, "job.yaml", `
app: job
sources: {in: {key: value.k}}
steps:
  - to: all
  - {name: sums, aggregate: {n: {sum: value.n}}}
  - filter: value.n < 10
  - to: small
`)
	p := levada("run", job, "--input=in=-", "--final").reading("k,n\nb,1\n,2\nc,3\na,4\n,5\nb,6\nc,7\n").exits(t, 0)
	equal(t, p.pairs(), []string{
		`null={"k":null,"n":2}`, `null={"k":null,"n":5}`, `"a"={"k":"a","n":4}`, `"b"={"k":"b","n":6}`, `"c"={"k":"c","n":7}`,
		`"a"={"n":4}`, `"b"={"n":7}`,
	})
}

func TestParquetFromAFileAndFromAPipe(t *testing.T) {
	t.Parallel()
	type click struct {
		At         int64 `parquet:"at,timestamp(nanosecond)"`
		User, Page string
	}
	var file bytes.Buffer
	must(t, parquet.Write(&file, []click{{15e17, "bo", "/"}, {1e18, "ana", "/"}}))
	const want = "time,key,clicks,last_user\n2017-07-14T02:40:00Z,/,2,bo\n"
	run := levada("run", clicks, "--final", "--output=csv")
	equal(t, run.with("--input=clicks="+writeFile(t, "part-0", file.String())).exits(t, 0).stdout.String(), want)
	equal(t, run.with("--input=clicks=-").reading(file.String()).exits(t, 0).stdout.String(), want)
	run.with("--input=clicks=-").reading(file.String()[:100]).exits(t, exitWrong).says("standard input: the Parquet file lacks its footer")
}

const windowsJob = `
app: job
sources: {in: {topic: job-in, key: value.k, time: value.at, time_format: unix}}
steps:
  - {name: sessions, window: {session: 10s}, aggregate: {n: {sum: value.n}}}
  - to: job-sessions
  - map: value.n
  - to: job-bare
  - {name: minutes, from: in, window: {tumbling: 1m}, aggregate: {n: {sum: value.n}}}
  - key_by: key + "!"
  - map: value.n
  - to: job-stream
  - {name: last, from: minutes, aggregate: {window_start: {max: value.window_start}, window_end: {max: value.window_end}}}
  - to: job-table
`

// The last row joins the first two sessions of a, long after its third began.
const windowsRows = "k,at,n\na,0,1\na,16,2\nb,20,16\na,70,4\na,8,8\n"

var finalSessions = []string{
	`"a"={"n":11,"window_start":0,"window_end":16000}`, `"a"={"n":4,"window_start":70000,"window_end":70000}`,
	`"b"={"n":16,"window_start":20000,"window_end":20000}`,
	`"a"=11`, `"a"=4`, `"b"=16`,
}

func TestFinalHasARowForEachWindow(t *testing.T) {
	t.Parallel()
	run := levada("run", writeFile(t, "job.yaml", windowsJob), "--input=in=-", "--final", "--sort-by-time=false")
	for _, partitions := range []string{"1", "3"} {
		equal(t, run.with("--partitions", partitions).reading(windowsRows).exits(t, 0).pairs(), slices.Concat(finalSessions, []string{
			`"a!"=11`, `"a!"=4`, `"b!"=16`,
			`"a"={"window_start":60000,"window_end":120000}`, `"b"={"window_start":0,"window_end":60000}`,
		}))
	}
}

func TestFinalGoesByTheLastOfTwoWindows(t *testing.T) {
	t.Parallel()
	job := writeFile(t, "job.yaml", `
app: job
sources: {in: {key: value.k, time: value.at, time_format: unix}}
steps:
  - {name: minutes, window: {tumbling: 1m}, aggregate: {n: {sum: value.n}}}
  - {name: hours, window: {tumbling: 1h}, aggregate: {n: {sum: value.n}}}
  - to: out
`)
	equal(t, levada("run", job, "--input=in=-", "--final").reading(windowsRows).exits(t, 0).pairs(),
		[]string{`"a"={"n":15,"window_start":0,"window_end":3600000}`, `"b"={"n":16,"window_start":0,"window_end":3600000}`})
}

func TestFinalRefusesAStreamOfSessionsThatGrow(t *testing.T) {
	t.Parallel()
	run := func(emit string) call {
		job := strings.Replace(windowsJob, "tumbling: 1m", "session: 10s, emit: "+emit, 1)
		return levada("run", writeFile(t, "job.yaml", job), "--input=in=-").reading(windowsRows)
	}
	run("updates").exits(t, 0)
	run("updates").with("--final").exits(t, exitWrong).says("job.yaml:9: --final cannot tell which of these sessions have grown into others")
	equal(t, run("final").with("--final").exits(t, 0).pairs()[len(finalSessions):][:3], []string{`"a!"=11`, `"a!"=4`, `"b!"=16`})
}

func TestAHeartbeatIsNotBlamedOnAMissingKey(t *testing.T) {
	t.Parallel()
	job := writeFile(t, "job.yaml", "app: job\nsources: {in: {envelope: debezium, key: value.id}}\nsteps: [{to: out}]\n")
	p := levada("run", job, "--input=in=-").reading(`{"op":"c","after":{"id":1}}`+"\n"+`{"ts_ms":5}`).exits(t, 0)
	p.says("1 with a null key; a change event that is about no row, such as a heartbeat, counts as one with a null key\n")
}

func TestConsumeKnowsWhichSessionWasDeleted(t *testing.T) {
	t.Parallel()
	broker, err := devbroker.Start(devbroker.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, broker.Close()) })
	brokers := "--brokers=" + broker.Addrs()[0]
	levada("produce", "job-in", brokers, "--key=value.k").reading(windowsRows).exits(t, 0)
	levada("run", writeFile(t, "job.yaml", windowsJob), brokers, "--until-end", "--state-dir", t.TempDir()).exits(t, 0)
	final := func(topic string) []string {
		return levada("consume", topic, brokers, "--until-end", "--final").exits(t, 0).pairs()
	}
	equal(t, slices.Concat(final("job-sessions"), final("job-bare")), finalSessions)

	// The windows' header reaches this job's topic too, where it must not count.
	next := writeFile(t, "next.yaml", "app: next\nsources: {job-bare: {}}\nsteps: [{key_by: '0'}, {map: '1'}, {to: next}]\n")
	levada("run", next, brokers, "--until-end", "--state-dir", t.TempDir()).exits(t, 0)
	equal(t, final("next"), []string{`"0"=1`})
}
