package postgres_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/deadletter"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/postgres"
	"github.com/levada-streams/levada/streams/streamtest"
)

// job runs on topics in memory. They are given ids, so that its sinks do write.
type job struct {
	*memrun.Job
	t *testing.T
}

func newJob(t *testing.T, topology *streams.Topology, o memrun.Options) job {
	t.Helper()
	g, err := graph.Of(topology)
	rig.Must(t, err)
	o.Partitions, o.Dir, o.Now = 2, t.TempDir(), 2e12
	o.Faults.Plan = func(p *graph.Plan) {
		for _, topic := range p.Topics {
			p.IDs[topic.Name] = topic.Name
		}
	}
	j := job{memrun.New(g, o), t}
	t.Cleanup(j.Stop)
	return j
}

// give takes lines of a topic, a key, a time in seconds and a value, with - for null. It runs the job to their end.
func (j job) give(lines string) error {
	bytesOf := func(text string) []byte {
		if text == "-" {
			return nil
		}
		return []byte(text)
	}
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		parts := strings.SplitN(strings.TrimSpace(line), " ", 4)
		at, err := time.ParseDuration(parts[2] + "s")
		rig.Must(j.t, err)
		partition := int32(-1)
		if parts[1] == "-" {
			partition = 0
		}
		j.Produce(parts[0], partition, record.Record{Key: bytesOf(parts[1]), Time: 1e12 + at.Milliseconds(), Value: bytesOf(parts[3])})
	}
	return j.Finish(false)
}

func (j job) deadLetters() (letters []deadletter.Failure) {
	for _, e := range j.Read("dead", 0) {
		l, err := deadletter.Parse(&e.Record)
		rig.Must(j.t, err)
		letters = append(letters, l)
	}
	return letters
}

func (j job) redrive() {
	for i, l := range j.deadLetters() {
		j.Redrive(l, j.Read("dead", 0)[i].Record)
	}
	rig.Must(j.t, j.Finish(false))
}

func TestJobsFillTheirTables(t *testing.T) {
	const to = "to: {postgres: URL, table: t}"
	const with = " WITH (connector = 'postgres', url = URL, table = 't'"
	const source = "CREATE SOURCE s (k text, n numeric, at timestamptz, WATERMARK FOR at AS at);"
	for name, c := range map[string]struct{ job, columns, input, want string }{
		"a stream is appended": {
			"{app: a, sources: {s: {}}, steps: [" + to + "]}", "key text, n numeric",
			"s a 0 {\"n\":0.10}\ns a 0 {\"n\":0.10}\ns - 0 {}", "a|0.10 a|0.10 -|-",
		},
		"a stream without keys is upserted in order": {
			"{app: a, sources: {s: {}}, steps: [to: {postgres: URL, table: t, mode: upsert}]}", "id int PRIMARY KEY, n int",
			`s - 0 {"id":1,"n":1}` + "\n" + `s - 0 {"id":1,"n":2}` + "\n" + `s - 0 {"id":1,"n":3}`, "1|3",
		},
		"a table's deletions follow": {
			"{app: a, sources: {s: {as: table}}, steps: [" + to + "]}", "id int PRIMARY KEY, n int",
			`s 1 0 {"id":1,"n":1}` + "\n" + `s 2 0 {"n":2}` + "\ns 1 1 -", "2|2",
		},
		"the fields of a key have their columns": {
			"{app: a, sources: {s: {key: '{x: value.x, y: key}'}}, steps: [{name: g, aggregate: {n: {count: true}}}, " + to + "]}",
			"y text, x int, n int, note text, PRIMARY KEY (x, y)", `s a 0 {"x":1}` + "\n" + `s a 0 {"x":1}`, "a|1|2|-",
		},
		"sessions that merge leave one row": {
			"{app: a, sources: {s: {}}, steps: [{name: g, window: {session: 10s}, aggregate: {n: {count: true}}}, " + to + "]}",
			"who text, window_start timestamptz, window_end bigint, n int, PRIMARY KEY (who, window_start)",
			"s a 0 {}\ns a 1 {}\ns a 20 {}\ns a 10 {}", "a|2001-09-09 01:46:40+00|1000000020000|4",
		},
		"a group in SQL goes with its last row": {
			"CREATE TABLE s (id int PRIMARY KEY, k text, n numeric); CREATE SINK o AS SELECT k, sum(n) AS total FROM s GROUP BY k" + with + ")",
			"k text PRIMARY KEY, total numeric",
			`s 1 0 {"id":1,"k":"a","n":0.1}` + "\n" + `s 2 0 {"id":2,"k":"b","n":0.2}` + "\n" + `s 1 1 {"id":1,"k":"b","n":0.1}`, "b|0.3",
		},
		"rows that SQL only adds are appended": {
			source + "CREATE SINK o AS SELECT k, at, ARRAY[n] AS ns, INTERVAL '1 day' AS d FROM s" + with + ")", "key text, k text, at timestamptz, ns numeric[], d interval",
			`s x 0 {"k":"a","n":1.50,"at":1000000000000}`, "-|a|2001-09-09 01:46:40+00|{1.50}|1 day",
		},
		"or upserted if the format says so": {
			source + "CREATE SINK o AS SELECT k, n FROM s" + with + ", primary_key = 'k') FORMAT UPSERT ENCODE JSON", "k text PRIMARY KEY, n int",
			`s x 0 {"k":"a","n":1,"at":1000000000000}` + "\n" + `s x 0 {"k":"a","n":2,"at":1000000000000}`, "a|2",
		},
		"closed windows in SQL can be appended": {
			source + "CREATE SINK o AS SELECT window_start, count(*) AS n FROM TUMBLE(s, at, INTERVAL '10s') GROUP BY 1 EMIT ON WINDOW CLOSE" + with +
				") FORMAT PLAIN ENCODE JSON", "window_start timestamptz, n int",
			`s x 0 {"at":1000000000000}` + "\n" + `s x 0 {"at":1000000001000}` + "\n" + `s x 0 {"at":1000000020000}`, "2001-09-09 01:46:40+00|2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, "CREATE TABLE t ("+c.columns+")")
			load := db.pipeline
			if strings.HasPrefix(c.job, "CREATE") {
				load = db.sql
			}
			j := newJob(t, load(c.job), memrun.Options{})
			rig.Must(t, j.give(c.input))
			rig.Must(t, j.Advance(2*time.Minute)) // for the other partition to fall idle
			rig.Equal(t, strings.Join(db.rows("SELECT * FROM t ORDER BY 1"), " "), c.want)
		})
	}
}

func TestAMismatchIsNamedBeforeTheFirstRow(t *testing.T) {
	const windows = "{app: a, sources: {s: {}}, steps: [{name: g, window: {tumbling: 1s}, aggregate: {total: {count: true}}}, to: {postgres: URL, table: t}]}"
	const bounds = "window_start bigint, window_end bigint, "
	const groups = "CREATE SOURCE s (k text); CREATE SINK t AS SELECT k, count(*) AS n FROM s GROUP BY k WITH (connector = 'postgres', url = URL)"
	db := newDatabase(t, "")
	for _, c := range [][3]string{
		{windows, "", "there is no such table"},
		{windows, bounds + "k text, total int", "it has no primary key"},
		{windows, bounds + "k text PRIMARY KEY, total int", "does not tell a key's windows apart"},
		{windows, bounds + "total int, PRIMARY KEY (window_start)", "no column for the key"},
		{windows, bounds + "k text, totals int, PRIMARY KEY (k, window_start)", `no column for the field "total": did you mean "totals"?`},
		{windows, bounds + "k text, total int, more int NOT NULL, PRIMARY KEY (k, window_start)", `"more" is NOT NULL`},
		{"{app: a, sources: {s: {}}, steps: [map: '{n: [1]}', to: {postgres: URL, table: t}]}", "n int", "its column is of type integer"},
		{groups, "k text, n int, PRIMARY KEY (k, n)", "its primary key is (k, n), but the rows are told apart by (k)"},
	} {
		if db.exec("DROP TABLE IF EXISTS t"); c[1] != "" {
			db.exec("CREATE TABLE t (" + c[1] + ")")
		}
		load := db.pipeline
		if c[0] == groups {
			load = db.sql
		}
		mentions(t, newJob(t, load(c[0]), memrun.Options{}).Settle(), `table "t" in PostgreSQL`, c[2])
	}
}

type stamped struct {
	At time.Time `json:"at"`
}

type visit struct {
	stamped
	Page   string
	Secret string `json:"-"`
}

func goJob(url string) *streams.Topology {
	t := streams.NewTopology()
	visits := streams.ReadStream(t, streams.Topic[string, visit]{Name: "visits"})
	postgres.Append(visits, "to-log", postgres.Table{URL: url, Name: "log"})
	postgres.Upsert(streams.CountWindows(visits, "hourly", streams.Tumbling(time.Hour)), "to-hourly", postgres.Table{URL: url, Name: "Hourly"})
	return t
}

const goTables = `CREATE TABLE log (at timestamp, page text); CREATE TABLE "Hourly" (who text, window_end timestamptz, value int, PRIMARY KEY (who, window_end))`

func TestAJobInGoWritesStreamsAndTables(t *testing.T) {
	db := newDatabase(t, goTables)
	j := newJob(t, goJob(db.url), memrun.Options{})
	rig.Must(t, j.give(`visits ana 0 {"at":"2025-04-03T14:00:00+02:00","Page":"/a"}`+"\n"+`visits ana 1 {"at":"2025-04-03T14:00:00Z","Page":"/b"}`))
	db.expect("SELECT * FROM log ORDER BY 1", "2025-04-03 12:00:00|/a", "2025-04-03 14:00:00|/b")
	db.expect(`SELECT * FROM "Hourly"`, "ana|2001-09-09 02:00:00+00|2")

	db.exec("ALTER TABLE log DROP at")
	mentions(t, newJob(t, goJob(db.url), memrun.Options{}).Settle(), `sink "to-log"`, `no column for the field "at"`)
}

func TestStreamtestWritesNothing(t *testing.T) {
	db := newDatabase(t, goTables)
	d := streamtest.New(t, goJob(db.url), nil)
	streamtest.Send(d, streams.Topic[string, visit]{Name: "visits"}, "ana", visit{})
	rig.Equal(t, d.Counters()["processed"], 3)
	db.expect("SELECT count(*), to_regclass('levada_positions') FROM log", "0|-")
}

func TestAURLThatCannotBeReadIsNotShown(t *testing.T) {
	for _, url := range []string{
		"postgres://u:hunter2@localhost:port/db", "postgres://u:12/hunter2@localhost/db", "postgres://u:a@hunter2@localhost/db",
		"postgres://u:hunter2%zz@localhost/db", "host=localhost password=a hunter2", "postgres://localhost/db?password=hunter2&sslmode=odd", "",
	} {
		err := goJob(url).Validate()
		if mentions(t, err, "jobs_test.go:", "cannot be read"); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password is in: %v", err)
		}
	}
}

const checked = "CREATE TABLE t (key text PRIMARY KEY, n int CONSTRAINT small CHECK (n < 10))"

const threeRows = `s a 0 {"n":1}` + "\n" + `s b 0 {"n":10}` + "\n" + `s c 0 {"n":2}`

func TestARefusedRowEndsTheJobAndIsTriedAgainInTheNextRun(t *testing.T) {
	db := newDatabase(t, checked)
	const text = "{app: a, sources: {s: {}}, steps: [{name: out, to: {postgres: URL, table: t}}]}"
	mentions(t, newJob(t, db.pipeline(text), memrun.Options{}).give(threeRows), `"out"`, `violates check constraint "small"`)
	db.exec("ALTER TABLE t DROP CONSTRAINT small")
	// The same input gives the same log, all of which comes again, as after a crash before any commit.
	rig.Must(t, newJob(t, db.pipeline(text), memrun.Options{}).give(threeRows))
	db.expect("SELECT * FROM t ORDER BY 1", "a|1", "b|10", "c|2")
}

func TestADeadLetterIsFedBackToAnAppendButNotToAnUpsert(t *testing.T) {
	for mode, want := range map[string][]string{"append": {"a|1", "b|10", "c|2"}, "upsert": {"a|1", "c|2"}} {
		t.Run(mode, func(t *testing.T) {
			db := newDatabase(t, checked)
			j := newJob(t, db.pipeline("{app: a, on_error: {dead_letter: dead}, sources: {s: {}}, steps: [to: {postgres: URL, table: t, mode: "+mode+"}]}"), memrun.Options{})
			rig.Must(t, j.give(threeRows))
			rig.Equal(t, string(j.deadLetters()[0].Input.Value), `{"key":"b","value":{"n":10}}`)
			db.exec("ALTER TABLE t DROP CONSTRAINT small")
			j.redrive()
			db.expect("SELECT * FROM t ORDER BY 1", want...)
			if letters := j.deadLetters(); mode == "upsert" {
				mentions(t, letters[1].Cause, "might replace a later value")
			} else {
				rig.Equal(t, len(letters), 1)
			}
		})
	}
}

// chaosJob appends running totals, so that a rescale of their tasks moves the records of both sinks.
const chaosJob = `{app: a, on_error: {dead_letter: dead}, sources: {s: {}}, steps: [
  {name: running, over: {rows: 1}, aggregate: {one: {count: true}}}, map: '{id: value.id}', to: {postgres: URL, table: log},
  {name: counts, aggregate: {n: {count: true}}}, to: {postgres: URL, table: totals}]}`

// rising has an update that does not raise n leave a row in the table faults.
const rising = `
CREATE TABLE faults (what text);
CREATE FUNCTION rising() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO faults VALUES (OLD || ' then ' || NEW); RETURN NEW; END $$;
CREATE TRIGGER rising BEFORE UPDATE ON totals FOR EACH ROW WHEN (NEW.n <= OLD.n) EXECUTE FUNCTION rising();`

func TestEachRowIsWrittenOrRefusedOnceUnderChaos(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			db := newDatabase(t, "CREATE TABLE log (id int CHECK (id % 10 <> 3)); CREATE TABLE totals (k text PRIMARY KEY, n int);"+rising)
			random := rand.New(rand.NewPCG(seed, 1))
			j := newJob(t, db.pipeline(chaosJob), memrun.Options{Chaos: random, CrashEvery: 60, Rescales: true})
			var written, refused []string
			for id := range 150 {
				j.Produce("s", -1, record.Record{Key: fmt.Append(nil, "k", id%5), Value: fmt.Appendf(nil, `{"id":%d}`, id), Time: 1e12})
				if id%10 == 3 {
					refused = append(refused, fmt.Sprintf(`{"key":"k3","value":{"id":%d}}`, id))
				} else {
					written = append(written, fmt.Sprint(id))
				}
				for random.IntN(12) > 0 {
					j.Act()
				}
			}
			rig.Must(t, j.Finish(false))
			db.expect("SELECT * FROM log ORDER BY 1", written...)
			db.expect("SELECT * FROM totals ORDER BY 1", "k0|30", "k1|30", "k2|30", "k3|30", "k4|30")
			db.expect("SELECT * FROM faults")
			var letters []string
			for _, l := range j.deadLetters() {
				letters = append(letters, string(l.Input.Value))
			}
			rig.Equal(t, slices.Sorted(slices.Values(letters)), slices.Sorted(slices.Values(refused)))
		})
	}
}
