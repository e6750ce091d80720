package compiler

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/graph"
	asking "github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/sql/internal/query"
	"github.com/levada-streams/levada/streams"
)

// compile writes job.sql, and any other files as pairs of a name and a text, in a new current folder.
func compile(t *testing.T, text string, files ...string) (*plan.Job, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	for files = append(files, "job.sql", text); len(files) > 0; files = files[2:] {
		must(t, os.WriteFile(files[0], []byte(files[1]), 0o600))
	}
	return LoadForFiles("job.sql")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if diff := cmp.Diff(strings.TrimSpace(want), strings.TrimSpace(got)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// run gives a job records, each a line "topic key value" with - for null. It returns, likewise, what the sinks get and the views end with.
func run(t *testing.T, job *plan.Job, input string) string {
	t.Helper()
	g, err := graph.Of(job.Topology)
	must(t, err)
	running := memrun.New(g, memrun.Options{Partitions: 1, Dir: t.TempDir(), Now: 2e12})
	defer running.Stop()
	bytesOf := func(text string) []byte {
		if text == "-" {
			return nil
		}
		return []byte(text)
	}
	for line := range strings.Lines(strings.TrimSpace(input)) {
		parts := strings.SplitN(strings.TrimSpace(line), " ", 3)
		running.Produce(parts[0], 0, record.Record{
			Key: bytesOf(parts[1]), Value: bytesOf(parts[2]), Time: 1e12, Headers: []record.Header{{Key: "via", Value: []byte("test")}},
		})
		if err := running.Settle(); err != nil {
			return err.Error()
		}
	}
	must(t, running.Finish(true))
	var out strings.Builder
	for _, sink := range job.Sinks {
		for _, e := range running.Read(sink.Topic, 0) {
			key, value, err := sink.Show(&e.Record)
			must(t, err)
			fmt.Fprintf(&out, "%s %s %s\n", sink.Topic, key, value)
		}
	}
	for _, name := range job.SQL.Views {
		for row, err := range streams.Query(asking.HostOf(running), job.Tables[name]).All(t.Context()) {
			must(t, err)
			fmt.Fprintf(&out, "%s %s %s\n", name, strings.ReplaceAll(row.Key.Value, "\x00", "NUL"), row.Value)
		}
	}
	if err := job.StandingError(t.Context(), asking.HostOf(running)); err != nil {
		out.WriteString(err.Error())
	}
	return out.String()
}

func TestJobs(t *testing.T) {
	const numbers, table = "CREATE SOURCE s (k text, n int);\n", "CREATE TABLE t (id int PRIMARY KEY, n int);\n"
	const timed = "CREATE SOURCE s (t timestamp, n int, WATERMARK FOR t AS t - INTERVAL '2s');"
	for _, c := range []struct{ name, text, input, want string }{{
		"a sink of added rows has no keys, and a tombstone adds none",
		numbers + "CREATE SINK out AS SELECT n + 1 AS m, k FROM s WHERE n > 0",
		`s a {"K":"x","n":1}
		s b -
		s c {"n":0}
		s d {"n":1}`,
		`out null {"m":2,"k":"x"}
out null {"m":2,"k":null}`,
	}, {
		"a group is written under its key, which may be null",
		numbers + "CREATE MATERIALIZED VIEW v (k, total) AS SELECT k, sum(n) FROM s GROUP BY k; CREATE SINK out FROM v",
		`s - {"k":"a","n":1}
		s - {"n":5}
		s - {"k":"a","n":2}`,
		`out {"k":"a"} {"k":"a","total":1}
out {"k":null} {"k":null,"total":5}
out {"k":"a"} {"k":"a","total":3}
v NUL {"k":null,"total":5}
v a {"k":"a","total":3}`,
	}, {
		"a tombstone deletes by a plain key or by an object",
		table + "CREATE SINK out AS SELECT * FROM t WITH (primary_key = 'ID') KEY ENCODE TEXT",
		`t - {"id":1,"n":1}
		t - {"id":2,"n":2}
		t x {"id":1.0,"n":3}
		t 1 -
		t {"id":2} -
		t 3 -`,
		`out "1" {"id":1,"n":1}
out "2" {"id":2,"n":2}
out "1" {"id":1,"n":3}
out "1" null
out "2" null`,
	}, {
		"a tombstone's key may be a JSON string",
		"CREATE TABLE t (id text PRIMARY KEY); CREATE MATERIALIZED VIEW v AS SELECT * FROM t",
		`t "a" {"id":"a"}
		t 1.0 {"id":"1.0"}
		t "b" {"id":"b"}
		t "a" -
		t 1.0 -`,
		`v b {"id":"b"}`,
	}, {
		"a global table gives the row that it has now",
		numbers + `CREATE TABLE g (id int PRIMARY KEY, label text) WITH (global = true);
			CREATE SINK out AS SELECT k, label FROM s LEFT JOIN g FOR SYSTEM_TIME AS OF PROCTIME() ON n % 10 = id`,
		`g 1 {"id":1,"LABEL":"one"}
		s - {"k":"a","n":11}
		s - {"k":"b"}
		g 1 -
		s - {"k":"c","n":1}`,
		`out null {"k":"a","label":"one"}
out null {"k":"b","label":null}
out null {"k":"c","label":null}`,
	}, {
		"a table without deletes may have any keys",
		"CREATE TABLE t (id int PRIMARY KEY, n int) WITH (deletes = false); CREATE MATERIALIZED VIEW v AS SELECT * FROM t",
		`t 100 {"id":1,"n":1}
		t 101 {"id":1,"n":2}`,
		`v 1 {"id":1,"n":2}`,
	}, {
		"a key of two columns",
		"CREATE TABLE t (a text, b int, PRIMARY KEY (a, b)); CREATE MATERIALIZED VIEW v AS SELECT * FROM t",
		`t - {"a":"x","b":1}
		t - {"a":"x","b":2}
		t {"b":1,"a":"x"} -`,
		`v ["x",2] {"a":"x","b":2}`,
	}, {
		"a key of several columns is in their order, however the rows are kept",
		numbers + `CREATE MATERIALIZED VIEW v AS SELECT k, n, count(*) FROM s GROUP BY k, n;
		CREATE MATERIALIZED VIEW w AS SELECT n, k, count(*) FROM s GROUP BY k, n`,
		`s - {"k":"a"}`,
		`v ["a",null] {"k":"a","n":null,"count":1}
w [null,"a"] {"n":null,"k":"a","count":1}`,
	}, {
		"a key that only the record has",
		"CREATE TABLE t (n int, PRIMARY KEY (id)) INCLUDE KEY AS id FORMAT UPSERT ENCODE JSON; CREATE MATERIALIZED VIEW v AS SELECT * FROM t",
		`t a {"n":1}
		t {"id":"a"} {"n":2}
		t {"id":"a"} -`,
		`v a {"n":1,"id":"a"}`,
	}, {
		"final windows are added",
		timed + "CREATE SINK out AS SELECT window_start AS at, avg(n)::int FROM TUMBLE(s, t, '1s') GROUP BY 1 EMIT ON WINDOW CLOSE FORMAT PLAIN ENCODE JSON",
		`s - {"t":0,"n":1}
		s - {"t":999,"n":3}
		s - {"t":1000,"n":5}`,
		`out {"at":"1970-01-01T00:00:00"} {"at":"1970-01-01T00:00:00","avg":2}
out {"at":"1970-01-01T00:00:01"} {"at":"1970-01-01T00:00:01","avg":5}`,
	}, {
		"a session that is merged away is deleted",
		timed + "CREATE SINK out AS SELECT window_start AS at, count(*) FROM SESSION(s, t, '1s') GROUP BY 1",
		`s - {"t":2000}
		s - {"t":1000}`,
		`out {"at":"1970-01-01T00:00:02"} {"at":"1970-01-01T00:00:02","count":1}
out {"at":"1970-01-01T00:00:02"} null
out {"at":"1970-01-01T00:00:01"} {"at":"1970-01-01T00:00:01","count":2}`,
	}, {
		"change events",
		"CREATE TABLE t (id int PRIMARY KEY, n int, twice AS n * 2) FORMAT DEBEZIUM ENCODE JSON; CREATE SINK out AS SELECT sum(twice) FROM t HAVING count(*) > 0",
		`t {"id":1} {"op":"c","after":{"id":1,"n":1}}
		t {"id":1} {"op":"u","after":{"id":1,"n":4}}
		t {"id":1} {"op":"d","before":{"id":1}}
		t {"id":1} -`,
		`out {} {"sum":2}
out {} {"sum":8}
out {} null`,
	}, {
		"generated and included columns",
		`CREATE SOURCE s (n int, half numeric(4,1) AS n / 2.0, more AS half + 1, tag AS k || via, WATERMARK FOR at AS at)
			INCLUDE KEY AS k INCLUDE TIMESTAMP AS at INCLUDE HEADER 'via' AS via;
		CREATE SINK out AS SELECT half, more, tag, at FROM s`,
		`s a {"n":3,"half":9}`,
		`out null {"half":1.5,"more":2.5,"tag":"atest","at":"2001-09-09T01:46:40+00:00"}`,
	}, {
		"a column that is called key is not the record's",
		"CREATE SOURCE s (key text); CREATE SINK out FROM s WITH (primary_key = 'key') KEY ENCODE TEXT",
		`s a {"key":"b"}`,
		`out "b" {"key":"b"}`,
	}, {
		"plain text",
		"CREATE SOURCE s (line text, size AS length(line)) FORMAT PLAIN ENCODE TEXT; CREATE SINK out AS SELECT line || size FROM s FORMAT PLAIN ENCODE TEXT",
		`s - a "b"`,
		`out null "a \"b\"5"`,
	}, {
		"a record that fails is skipped before it changes its table",
		"SET on_error = skip; CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL); CREATE MATERIALIZED VIEW v AS SELECT * FROM t",
		`t - {"id":1,"n":1}
		t - {"id":1}
		t - {"n":2}`,
		`v 1 {"id":1,"n":1}`,
	}, {
		"an error stands only while its row does",
		table + "CREATE MATERIALIZED VIEW v AS SELECT id, 6 / n AS q FROM t",
		`t - {"id":1,"n":0}
		t - {"id":1,"n":2}`,
		`v 1 {"id":1,"q":3}`,
	}, {
		"the error of a group's only row goes with it",
		table + "CREATE MATERIALIZED VIEW v AS SELECT sum(6 / n) FROM t",
		`t - {"id":1,"n":0}
		t - {"id":1,"n":2}`,
		`v [] {"sum":3}`,
	}, {
		"an error stands",
		table + "CREATE MATERIALIZED VIEW v AS SELECT id, 6 / n AS q FROM t",
		`t - {"id":1,"n":0}`,
		`job.sql:2:26: division by zero`,
	}} {
		t.Run(c.name, func(t *testing.T) {
			job, err := compile(t, c.text)
			must(t, err)
			equal(t, run(t, job, c.input), c.want)
		})
	}
}

func TestATombstoneDeletesItsRowOrThereIsARecordError(t *testing.T) {
	const byText, byNumber = "CREATE TABLE t (id text PRIMARY KEY)", "CREATE TABLE t (id int PRIMARY KEY)"
	for _, c := range []struct{ table, input, want string }{
		{byText, `t {"other":1} -`, `does not have the column "id"`},
		{byText, "t \x00\x00\x00\x00\x01a -", "KEY ENCODE"},
		{byText, "t - -", "the tombstone has no key"},
		{byText, "t - null", "the tombstone has no key"},
		{byText, `t user-7 {"id":"7"}`, `the record's key is "user-7" and its PRIMARY KEY is "7"`},
		{byNumber, `t 8 {"id":7}`, `the record's key is "8" and its PRIMARY KEY is "7"`},
		{byNumber + " KEY ENCODE JSON", `t {"id":8} {"id":7}`, "its tombstone would not delete it"},
		{byNumber, "t user-7 {\"id\":7}\nt user-7 -", `invalid input syntax for type integer: "user-7"`},
		{byText + " WITH (deletes = false)", "t user-7 {\"id\":\"7\"}\nt user-7 -", "the record is a tombstone"},
	} {
		job, err := compile(t, c.table)
		must(t, err)
		if got := run(t, job, c.input); !strings.Contains(got, c.want) {
			t.Errorf("%s on %q gave %q, want %q", c.table, c.input, got, c.want)
		}
	}
}

func TestARowInWindowsFromBefore1970Fails(t *testing.T) {
	job, err := compile(t, `CREATE SOURCE s (t timestamp, WATERMARK FOR t AS t);
		CREATE MATERIALIZED VIEW v AS SELECT to_char(window_start, 'SS') AS start FROM HOP(s, t, '2s', '5s') GROUP BY window_start`)
	must(t, err)
	if got := run(t, job, `s - {"t":2999}`); !strings.Contains(got, "its times must be from 1970-01-01T00:00:03Z on") {
		t.Errorf("got %q", got)
	}
	if got := run(t, job, `s - {"t":3000}`); strings.Count(got, `"start"`) != 2 {
		t.Errorf("got %q, want the windows from 0 and 2", got)
	}
}

func TestEveryStoreHasTheTasksThatAreSet(t *testing.T) {
	job, err := compile(t, `CREATE SOURCE s (k int, at timestamp, WATERMARK FOR at AS at);
		CREATE TABLE t (id int PRIMARY KEY, n int);
		CREATE MATERIALIZED VIEW unkeyed AS SELECT n FROM s JOIN t ON k = id;
		CREATE MATERIALIZED VIEW paired AS SELECT count(*) FROM s a JOIN s b ON a.k = b.k AND b.at BETWEEN a.at AND a.at + '1s';
		CREATE SINK priced AS SELECT n, count(*) FROM s JOIN t FOR SYSTEM_TIME AS OF at ON k = id GROUP BY n;
		SET tasks = 3`)
	must(t, err)
	g, err := graph.Of(job.Topology)
	must(t, err)
	running := memrun.New(g, memrun.Options{Partitions: 2, Dir: t.TempDir(), Now: 2e12})
	defer running.Stop()
	must(t, running.Finish(true))
	for _, store := range g.Stores {
		if tasks := running.Partitions(memrun.App + "-" + store.Name + "-changelog"); tasks != 3 {
			t.Errorf("%s has %d tasks", store.Name, tasks)
		}
	}
	for _, bad := range []string{"0", "10001", "1.5", "many"} {
		_, err := compile(t, "SET tasks = "+bad)
		equal(t, fmt.Sprint(err), `job.sql:1:5: tasks cannot be "`+bad+`": give a number from 1 to 10000`)
	}
}

func TestAGlobalTableIsOnlyLookedUp(t *testing.T) {
	const sources = "CREATE SOURCE s (n int, at timestamp, WATERMARK FOR at AS at); CREATE TABLE g (id int PRIMARY KEY) WITH (global = true);"
	for text, want := range map[string]string{
		"CREATE SINK out AS SELECT count(*) FROM g":                                    "can only be joined",
		"CREATE SINK out AS SELECT n FROM s JOIN g ON n = id":                          "can only be joined",
		"CREATE SINK out FROM g":                                                       "can only be joined",
		"CREATE SINK out AS SELECT n FROM s JOIN g FOR SYSTEM_TIME AS OF at ON n = id": "only the rows that it has now",
		"CREATE SOURCE other (n int) WITH (global = true)":                             "global is for a table",
	} {
		if _, err := compile(t, sources+text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestANullKeyCannotBeALong(t *testing.T) {
	job, err := compile(t, "CREATE SOURCE s (k bigint); CREATE SINK out AS SELECT k, count(*) FROM s GROUP BY k KEY ENCODE LONG")
	must(t, err)
	if got := run(t, job, "s - {}"); !strings.Contains(got, "use KEY ENCODE JSON") {
		t.Errorf("got %q", got)
	}
}

func TestColumnsComeFromASchema(t *testing.T) {
	for encoding, c := range map[string]struct{ schema, want string }{
		"AVRO": {`{"type":"record","name":"R","fields":[{"name":"userId","type":"long"},{"name":"tags","type":{"type":"array","items":"int"}},
			{"name":"at","type":["null",{"type":"long","logicalType":"timestamp-millis"}]}]}`, "userId bigint, tags jsonb, at timestamp with time zone"},
		"PROTOBUF": {`syntax = "proto3"; import "google/protobuf/timestamp.proto";
			message R { uint64 userId = 1; repeated int32 tags = 2; google.protobuf.Timestamp at = 3; }`, "userId numeric, tags jsonb, at timestamp with time zone"},
		"JSON_SCHEMA": {`{"properties":{"userId":{"type":"integer"},"at":{"type":"string"}}}`, "at text, userId numeric"},
	} {
		text := "CREATE SOURCE s FORMAT PLAIN ENCODE " + encoding + " (schema.location = 'schema'); CREATE SINK out AS SELECT userid FROM s"
		_, err := compile(t, text, "schema", c.schema)
		must(t, err)
		script, err := NewScript(text + "; SELECT * FROM s")
		must(t, err)
		script.c.compile()
		equal(t, describe(script.c.names["s"].relation.Columns), c.want)
	}
}

func describe(columns []query.Column) string {
	var all []string
	for _, c := range columns {
		all = append(all, c.Name+" "+c.Type.String())
	}
	return strings.Join(all, ", ")
}

func TestASurveyGoesByEveryRow(t *testing.T) {
	for values, want := range map[string]string{
		`1|null|-9223372036854775808`:               "bigint",
		`1|9223372036854775808`:                     "numeric",
		`1|0.5|2`:                                   "numeric",
		`0.5|"NaN"`:                                 "double precision",
		`true|null`:                                 "boolean",
		`"2026-03-02"|"2026/03/04"`:                 "date",
		`"2026-03-02"|"2026-03-02 09:00"`:           "timestamp without time zone",
		`"2026-03-02 09:00"|"2026-03-02T09:00:00Z"`: "timestamp with time zone",
		`"2026-03-02"|"2026-02-30"`:                 "text",
		`"2026-03-02"|"today"`:                      "text",
		`"2026-03-02-07"`:                           "text",
		`"03/02/2026"`:                              "text",
		`1|"1"`:                                     "text",
		`null`:                                      "text",
		`1|[1]`:                                     "jsonb",
	} {
		var s Survey
		for value := range strings.SplitSeq(values, "|") {
			must(t, s.Add([]byte(`{"c":`+value+`}`)))
		}
		equal(t, values+": "+describe(s.columns()), values+": c "+want)
	}
}

func TestEveryMistakeIsListed(t *testing.T) {
	_, err := compile(t, `SET idle_afer = '1 minute'; SET max_future = 5;
CREATE SOURCE s (k text, n int, at timestamptz);
CREATE SOURCE a (n int, n text, t nosuch) WITH (topik = 'a', properties.bootstrap.server = 'x');
CREATE SOURCE b (n int PRIMARY KEY) WITH (topic = 's');
CREATE TABLE c (n int) FORMAT UPSERT ENCODE XML;
CREATE SOURCE d (n int, m AS o + 1, o AS n);
CREATE SOURCE e (n bigint, WATERMARK FOR n AS n);
CREATE SOURCE f (t timestamp, WATERMARK FOR t AS t + INTERVAL '1s');
CREATE SOURCE g;
CREATE VIEW broken AS SELECT FROM WHERE;
CREATE VIEW quiet AS SELECT * FROM broken, a;
CREATE VIEW s AS SELECT k, n AS k FROM s;
CREATE SINK x AS SELECT k, count(*) FROM s GROUP BY k FORMAT PLAIN ENCODE JSON;
CREATE SINK y FROM s WITH (primary_key = 'kk');
CREATE SINK z FROM s FORMAT UPSERT ENCODE JSON;
CREATE SINK w FROM s WITH (primary_key = 'k, n') KEY ENCODE TEXT;
CREATE VIEW u AS SELECT * FROM w;
SELECT 1`)
	equal(t, fmt.Sprint(err), `job.sql:1:5: unknown setting "idle_afer": did you mean "idle_after"?
job.sql:1:33: max_future cannot be "5": write a length of time such as '90 seconds' or '1 day', or none to turn it off
job.sql:3:25: the column "n" is declared twice
job.sql:3:35: the type nosuch is unknown or not supported
job.sql:3:49: unknown option "topik": did you mean "topic"?
job.sql:3:62: unknown option "properties.bootstrap.server": the brokers and the login are flags of the command, such as --brokers
job.sql:4:15: s already reads the topic "s": any number of views can select from it
job.sql:4:18: these rows are only added, so they cannot have a PRIMARY KEY: for records that replace one another, write CREATE TABLE
job.sql:5:31: FORMAT UPSERT needs a PRIMARY KEY, to tell which row a record changes
job.sql:5:45: ENCODE cannot be "xml": choose from json, avro, protobuf, json_schema, text
job.sql:6:30: "o" is generated further on: a generated column can name only those before it
job.sql:7:42: a WATERMARK is for a timestamp, and "n" is bigint: declare it as timestamptz, which also reads milliseconds since 1970
job.sql:8:31: a WATERMARK is its column less a constant interval, as in WATERMARK FOR t AS t - INTERVAL '5 seconds'
job.sql:9:15: g has no columns: list them, as in (id bigint, name text), or name a schema, as in FORMAT PLAIN ENCODE AVRO (schema.location = 'FILE')
job.sql:10:35: syntax error at or near "WHERE": if it is meant as a name, write "where"
job.sql:12:13: "s" is already defined, at job.sql:2:15
job.sql:12:13: s has two columns called "k": name one of them with AS
job.sql:13:62: the rows of x change, and FORMAT PLAIN can only add records: write FORMAT UPSERT, or end a query on windows with EMIT ON WINDOW CLOSE
job.sql:14:28: there is no column "kk": did you mean "k"?
job.sql:15:29: FORMAT UPSERT needs to know which records replace one another: add WITH (primary_key = 'COLUMNS')
job.sql:16:61: KEY ENCODE TEXT takes one column, and the key of w has 2
job.sql:17:32: "w" is a sink, which cannot be read: give its query to a view, and read that
job.sql:18:1: a query on its own has nowhere to put its rows: begin it with CREATE MATERIALIZED VIEW name AS, or CREATE SINK name AS`)
}

func TestASourceThatOnlyWindowsReadIsRead(t *testing.T) {
	for _, windows := range []string{"TUMBLE(s, at, INTERVAL '1 hour')", "HOP(s, at, INTERVAL '1 hour', INTERVAL '2 hours')", "SESSION(s, at, INTERVAL '1 hour')"} {
		job, err := compile(t, `CREATE SOURCE s (k text, at timestamptz, WATERMARK FOR at AS at);
CREATE MATERIALIZED VIEW v AS SELECT k, window_start, window_end, count(*) FROM `+windows+` GROUP BY 1, 2, 3`)
		must(t, err)
		equal(t, strings.Join(job.Warnings, "\n"), "")
	}
}

func TestWhatNothingReadsIsLeftOut(t *testing.T) {
	job, err := compile(t, `CREATE SOURCE s (n int); CREATE SOURCE idle (n int);
CREATE VIEW unread AS SELECT count(*) FROM s; CREATE SINK out FROM s`)
	must(t, err)
	equal(t, strings.Join(job.Warnings, "\n"), `job.sql:1:40: nothing reads idle, so it is left out
job.sql:2:13: nothing reads unread, so it is left out`)
	if !strings.HasSuffix(job.Explain(), "Repartitions: none\nState that grows without bound: none\n") || len(job.Sources) != 1 {
		t.Errorf("the plan is:\n%s", job.Explain())
	}
}

func TestHeadersPassThroughStatelessSteps(t *testing.T) {
	_, running := start(t, "CREATE SOURCE s (n int); CREATE SINK out AS SELECT m FROM s, unnest(ARRAY[n, 2]) m WHERE n > 0 UNION ALL SELECT n FROM s",
		memrun.Options{Partitions: 1})
	headers := []record.Header{{Key: "traceparent", Value: []byte("00-1-2-01")}, {Key: "tracestate", Value: []byte("shop=1")}}
	running.Produce("s", 0, record.Record{Time: 1e12, Value: []byte(`{"n":1}`), Headers: headers})
	must(t, running.Settle())
	var got []string
	for _, e := range running.Read("out", 0) {
		got = append(got, fmt.Sprintf("%s", e.Headers))
	}
	equal(t, strings.Join(got, ""), strings.Repeat("[{traceparent 00-1-2-01} {tracestate shop=1}]", 3))
}
