package postgres_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	pgserver "github.com/levada-streams/levada/internal/testing/postgres"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/postgres/pgsink"
)

// task gives a sink batches, as the owner of one partition does.
type task struct {
	graph.Receiver
	graph.Batch
	t *testing.T
}

// task takes a sink that has no name, URL or table.
func (db *database) task(s pgsink.Sink) *task {
	s.Name, s.URL, s.Table = "sink", db.url, "t"
	top := streams.NewTopology()
	s.Attach(streams.ReadStream(top, streams.Topic[string, string]{Name: "in"}), "", nil)
	g, err := graph.Of(top)
	rig.Must(db.t, err)
	receiver := g.Nodes[len(g.Nodes)-2].Input.Shuffle.Async.Open()
	db.t.Cleanup(receiver.Close)
	return &task{receiver, graph.Batch{Job: "job", Log: "first", Partitions: 2, Skips: true}, db.t}
}

// try sends records from an offset on, each as it waits in the repartition.
func (k *task) try(from int64, records ...string) (graph.Receipt, error) {
	b := k.Batch
	b.From, b.To = from, from+int64(len(records))
	for i, r := range records {
		b.Records = append(b.Records, graph.Parcel{Offset: from + int64(i), Value: []byte(r)})
	}
	return k.Receive(k.t.Context(), &b)
}

func (k *task) send(from int64, records ...string) graph.Receipt {
	k.t.Helper()
	receipt, err := k.try(from, records...)
	rig.Must(k.t, err)
	return receipt
}

// ends returns the error with which a batch ends the job.
func (k *task) ends(from int64, records ...string) error {
	k.t.Helper()
	_, err := k.try(from, records...)
	if !errors.As(err, new(step.FatalError)) {
		k.t.Fatalf("the job goes on after the error %v", err)
	}
	return err
}

var upserts = pgsink.Sink{Upsert: true, Keyed: true}

const keyed = "CREATE TABLE t (k text PRIMARY KEY, n int CHECK (n >= 0))"

func put(key string, n int) string { return fmt.Sprintf(`{"key":%q,"value":{"n":%d}}`, key, n) }
func gone(key string) string       { return fmt.Sprintf(`{"key":%q,"deleted":true,"value":null}`, key) }

func TestValuesConvertByTheirColumns(t *testing.T) {
	db := newDatabase(t, "CREATE DOMAIN short AS varchar(3); CREATE DOMAIN shorter AS short; CREATE DOMAIN moment AS timestamp; CREATE TYPE mood AS ENUM ('fine');"+
		"CREATE DOMAIN price AS numeric(9,2); CREATE DOMAIN fee AS price")
	k := db.task(pgsink.Sink{})
	const refused = "refused"
	for i, c := range [][3]string{
		{"numeric", "12345678901234567890.123456789012345678", "12345678901234567890.123456789012345678"},
		{"numeric(10,2)", `"19.9"`, "19.90"},
		{"numeric(10,2)", "19.9900", "19.99"},
		{"numeric(10,2)", "19.995", refused},
		{"numeric(10,2)", `"1e-3"`, refused},
		{"numeric(10,2)", "0.30000000000000004", "0.30"},
		{"numeric(10,2)", "-59.96999999999999", "-59.97"},
		{"numeric(10,2)", "-2.7755575615628914e-17", "0.00"},
		{"numeric(12,2)", "12345678.910000306", "12345678.91"},
		{"numeric(10,2)", "1.00000001", refused},
		{"numeric(10,2)", "0.3333333333333333", refused},
		{"numeric(20,2)", "1234567890123456.781", refused},
		{"numeric(30,18)", "0.1000000000000000005", refused},
		{"numeric(10,2)", `"NaN"`, "NaN"},
		{"numeric(10)", "0.5", refused},
		{"numeric(10,-2)", "0", "0"},
		{"numeric(10,-2)", "150", refused},
		{"numeric(10,2)[]", "[1.5, null]", "{1.50,NULL}"},
		{"numeric(10,2)[]", "[1.5, 1.555]", refused},
		{"numeric(10,2)[]", `"{1.555}"`, refused},
		{"fee", "1.55", "1.55"},
		{"fee", "1.555", refused},
		{"fee[]", "[1.555]", refused},
		{"money", "19.99", "$19.99"},
		{"money", "19.999", refused},
		{"money[]", "[19.999]", refused},
		{"bigint", "9223372036854775807", "9223372036854775807"},
		{"bigint", "9223372036854775808", refused},
		{"integer", "62.00", "62"},
		{"integer", "1e3", "1000"},
		{"integer", "1.5", refused},
		{"integer", "1e99999999999", refused},
		{"integer", "null", "-"},
		{"float8", "0.1", "0.1"},
		{"boolean", "true", "t"},
		{"text", `"'); DROP TABLE t; --\né"`, "'); DROP TABLE t; --\né"},
		{"text", `{"a": 1.10}`, `{"a":1.10}`},
		{"text", `"a\u0000"`, refused},
		{"varchar(3)", `"four"`, refused},
		{"char(3)", `"abc"`, "abc"},
		{"shorter", `"four"`, refused},
		{"shorter", `"one"`, "one"},
		{"mood", `"fine"`, "fine"},
		{"jsonb", `"text"`, `"text"`},
		{"jsonb", `{"a":[1.10]}`, `{"a": [1.10]}`},
		{"timestamptz", "1700000000123", "2023-11-14 22:13:20.123+00"},
		{"timestamptz", `"1700000000123"`, "2023-11-14 22:13:20.123+00"},
		{"timestamptz", `"2025-04-03 14:00"`, "2025-04-03 14:00:00+00"},
		{"timestamp", `"2025-04-03T14:00:00+02:00"`, "2025-04-03 12:00:00"},
		{"timestamp", `"2025-04-03 14:00:00+02"`, "2025-04-03 12:00:00"},
		{"timestamp", `"2025-04-03 14:00 Europe/Berlin"`, "2025-04-03 12:00:00"},
		{"timestamp", `"2025-04-03 14:00"`, "2025-04-03 14:00:00"},
		{"timestamp[]", `["2025-04-03T14:00+0200"]`, `{"2025-04-03 12:00:00"}`},
		{"timestamptz", "1700000000", refused},
		{"timestamptz", "1700000000123456", refused},
		{"timestamptz", `"20250403140500"`, refused},
		{"timestamptz", "0", "1970-01-01 00:00:00+00"},
		{"timestamptz", `"infinity"`, "infinity"},
		{"date", "1700000000123", "2023-11-14"},
		{"date", "864000000", "1970-01-11"},
		{"date", "20250403", refused},
		{"date", `"20250403"`, "2025-04-03"},
		{"date", `"03.04.2025"`, "2025-04-03"},
		{"date", `"25/04/2025"`, "2025-04-25"},
		{"date", `"03/04/2025"`, refused},
		{"date", `"03/04/05"`, refused},
		{"interval", `"90 seconds"`, "00:01:30"},
		{"interval", "90", refused},
		{"interval", `"90"`, refused},
		{"time", `"2:05 PM"`, "14:05:00"},
		{"time", `"14:05+02"`, refused},
		{"name", `"` + strings.Repeat("n", 64) + `"`, refused},
		{`"char"`, `"ab"`, refused},
		{"moment[]", `["2025-04-03 14:00+02"]`, `{"2025-04-03 12:00:00"}`},
		{"short[]", `["four"]`, refused},
		{"bytea", `"AQI="`, `\x0102`},
		{"bytea", `"\\x0102"`, `\x0102`},
		{"text[]", `["a,b", "\"\\", null, "NULL"]`, `{"a,b","\"\\",NULL,"NULL"}`},
		{"int[]", "[[1, 2.0], [3, 4]]", "{{1,2},{3,4}}"},
		{"varchar(3)[]", `["four"]`, refused},
	} {
		db.exec(`DROP TABLE IF EXISTS t; CREATE TABLE t ("a ""b" ` + c[0] + ")")
		got := append(make([]string, 0, 1), refused)
		receipt := k.send(int64(i), `{"value":{"a \"b":`+c[1]+`}}`)
		if len(receipt.Refused) == 0 {
			got = db.rows("SELECT * FROM t")
		}
		if !slices.Equal(got, c[2:]) {
			t.Errorf("%s as %s gives %q %v, want %q", c[1], c[0], got, receipt.Refused, c[2])
		}
	}
}

func TestADateCannotStandForAnotherWindowOrKey(t *testing.T) {
	for name, c := range map[string]struct {
		sink                  pgsink.Sink
		column, whole, partly string
	}{
		"a window that starts at midnight in Berlin": {
			pgsink.Sink{Windowed: true}, "window_start",
			`{"window_start":1743638400000,"window_end":1743724800000,"value":{"n":1}}`,
			`{"window_start":1743717600000,"window_end":1743804000000,"value":{"n":2}}`,
		},
		"groups by the hour": {
			pgsink.Sink{Upsert: true, KeyFields: []string{"at"}}, "at",
			`{"value":{"at":"2025-04-03T00:00:00+00:00","n":1}}`,
			`{"value":{"at":"2025-04-03T01:00:00+00:00","n":2}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, "CREATE TABLE t ("+c.column+" date PRIMARY KEY, n int)")
			mentions(t, errors.New(db.task(c.sink).send(0, c.whole, c.partly).Refused[1]), "timestamptz")
			db.expect("SELECT * FROM t", "2025-04-03|1")
		})
	}
}

func TestTheBoundsOfAWindowAreAlwaysMilliseconds(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE t (window_start timestamptz, n int)")
	db.task(pgsink.Sink{Windowed: true}).send(0, `{"window_start":108000000,"window_end":111600000,"value":{"n":1}}`)
	db.expect("SELECT * FROM t", "1970-01-02 06:00:00+00|1")
}

func TestWhyNoHostAnswersIsOnTheErrorsFirstLine(t *testing.T) {
	db := &database{t: t, url: "postgres:///shop?host=" + t.TempDir() + "," + t.TempDir()}
	_, err := db.task(upserts).try(0)
	first, _, _ := strings.Cut(fmt.Sprint(err), "\n")
	mentions(t, errors.New(first), "failed to connect", "dial error")
}

func TestEachKeysLastChangeInABatchCounts(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE t (k numeric PRIMARY KEY, n int)")
	k := db.task(upserts)
	k.send(0, put("1", 1), put("2", 1), put("3", 1))
	k.send(3, put("1", 2), gone("1"), gone("2"), put("2", 3), put("2", 4), put("4", 1), gone("4"), gone("5"))
	db.expect("SELECT * FROM t ORDER BY k", "2|4", "3|1")
}

func TestTwoKeysNeverShareARow(t *testing.T) {
	db := newDatabase(t, "CREATE DOMAIN price AS numeric(9,2)")
	k := db.task(upserts)
	for i, c := range [][3]string{
		{"int", `"7"`, `"07"`},
		{"int", `"70"`, `" 70"`},
		{"bigint", `"0"`, `"-0"`},
		{"numeric", `"1.5"`, `"1.50"`},
		{"numeric(9,2)", "1.230", "1.234"},
		{"numeric(9,2)", "0.3", "0.30000000000000004"},
		{"numeric(9,-1)", "10", "11"},
		{"price", "1.23", "1.234"},
		{"real", "16777216", "16777217"},
		{"float8", "0.1", "0.10000000000000000001"},
		{"timestamptz(0)", "1700000000000", "1700000000123"},
		{"uuid", `"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`, `"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"`},
		{"date", `"2025-04-03"`, `"03.04.2025"`},
		{"timestamptz", `"2025-04-03T12:00:00.12+00:00"`, `"2025-04-03T14:00:00.12+02:00"`},
		{"timestamp", `"2025-04-03T12:00:00"`, `"2025-04-03 12:00"`},
		{"char(3)", `"a"`, `"a "`},
		{"boolean", "true", `"yes"`},
		{"timestamptz", `"2025-04-03T12:00:00Z"`, `"2025-04-03T12:00:00+00:00"`},
		{"timestamptz", `"2025-04-03T12:00:00+00:00"`, `"2025-04-03T12:00:00"`},
		{"timestamp", `"2025-04-03T00:00:00"`, `"2025-04-03"`},
		{"date", `"2025-04-03"`, `"1743638400000"`},
		{"date", `"1743638400000"`, "1743638400000"},
		{"timestamptz", `"2025-04-04T00:00:00Z"`, `"2025-04-03T24:00:00Z"`},
		{"timestamptz", `"2025-04-04T00:00:00Z"`, `"2025-04-03T23:59:60Z"`},
		{"timestamptz", `"2025-04-04T00:00:00Z"`, `"2025-04-04T00:00:00.0000000001Z"`},
		{"time", `"14:05:00"`, `"14:05"`},
		{"time(0)", `"14:05:00"`, `"14:05:00.1"`},
		{"int", "7", `"7"`},
		{"text", `"7"`, "7"},
		{"boolean", "true", `"true"`},
		{"varchar(1)", `"a"`, `"a "`},
		{"bytea", `"/w=="`, `"\\xff"`},
		{"bytea", `"/w=="`, `"/x=="`},
		{"bytea", `"\\xff"`, `"\\xFF"`},
		{"inet", `"::1"`, `"0::1"`},
	} {
		k.Log = fmt.Sprint("run ", i)
		db.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (k " + c[0] + " PRIMARY KEY, n int)")
		refused := k.send(0, `{"key":`+c[1]+`,"value":{"n":1}}`, `{"key":`+c[2]+`,"value":{"n":2}}`).Refused
		explained := strings.Contains(refused[1], "share a row") || strings.Contains(refused[1], "would round it")
		if got := db.rows("SELECT n FROM t"); !slices.Equal(got, []string{"1"}) || !explained {
			t.Errorf("%s and %s as %s give %q, and the refusals %v", c[1], c[2], c[0], got, refused)
		}
	}
}

func TestATypeWithSpellingsOfItsOwnTakesNoKeys(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE t (k interval PRIMARY KEY, n int)")
	mentions(t, db.task(upserts).send(0, put("1 hour", 1), put("60 minutes", 2)).Refused, "share a row")
	db.expect("SELECT n FROM t")
}

func TestASpellingHoldsForAllTasksAndThroughARescale(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE t (k timestamptz PRIMARY KEY, n int)")
	const zoned, bare = "2025-04-03T00:00:00Z", "2025-04-03"
	db.task(upserts).send(0, put(zoned, 1))
	other := db.task(upserts)
	other.Partition = 1
	mentions(t, other.send(0, put(bare, 2)).Refused[0], "as a date alone, and earlier ones with Z")

	rescaled := db.task(upserts)
	rescaled.Log, rescaled.Follows = "second", []graph.Stretch{
		{Place: graph.Place{Log: "first", Offset: 1}, End: 1}, {Place: graph.Place{Log: "first", Partition: 1, Offset: 1}, End: 1},
	}
	mentions(t, rescaled.send(0, gone(bare), put("2025-04-04T00:00:00Z", 3)).Refused[0], "share a row")
	db.expect("SELECT n FROM t ORDER BY k", "1", "3")
}

func TestTasksThatStartTogetherAgreeOnASpelling(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE t (k timestamptz PRIMARY KEY, n int); CREATE TABLE gate ()")
	db.exec(`CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM FROM gate; RETURN NEW; END';
		CREATE TRIGGER pass BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION pass()`)
	tasks := []*task{db.task(upserts), db.task(upserts)}
	tasks[0].send(0)
	db.exec("BEGIN; LOCK gate")
	var both sync.WaitGroup
	var receipts [2]graph.Receipt
	var errs [2]error
	for i, key := range []string{"2025-04-03T00:00:00Z", "2025-04-03"} {
		tasks[i].Partition = int32(i)
		both.Go(func() { receipts[i], errs[i] = tasks[i].try(0, put(key, i)) })
	}
	kafkatest.Wait(t, "both to be under way", func() bool {
		db.exec("SELECT pg_stat_clear_snapshot()")
		return db.count("pg_stat_activity WHERE application_name = current_setting('application_name') AND wait_event_type = 'Lock'") == 2
	})
	db.exec("COMMIT")
	both.Wait()
	rig.Must(t, errors.Join(errs[:]...))
	rig.Equal(t, len(receipts[0].Refused)+len(receipts[1].Refused), 1)
}

func TestARefusedLoginEndsTheJob(t *testing.T) {
	pgserver.Need(t)
	t.Parallel()
	server, err := pgserver.Start(false)
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, server.Close()) })
	db := newDatabaseOn(t, server, keyed+"; CREATE ROLE clerk LOGIN PASSWORD 'right'")
	rig.Must(t, os.WriteFile(db.rows("SHOW hba_file")[0], []byte("local all clerk scram-sha-256\nlocal all all trust\n"), 0o600))
	loaded := db.rows("SELECT pg_conf_load_time()")[0]
	db.exec("SELECT pg_reload_conf()")
	kafkatest.Wait(t, "the server to ask for passwords", func() bool { return db.rows("SELECT pg_conf_load_time()")[0] != loaded })

	for login, cause := range map[string]string{
		"&user=clerk&password=hunter2": "password authentication failed", "&user=nobody": `"nobody" does not exist`, "&dbname=none": `"none" does not exist`,
	} {
		err := (&database{t: t, url: db.url + login}).task(upserts).ends(0, put("a", 1))
		if mentions(t, err, "refuses the login", cause); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password is in: %v", err)
		}
	}
}

func TestAKeysCollationMustTellTextsApart(t *testing.T) {
	db := newDatabase(t, `CREATE COLLATION anycase (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		CREATE TABLE t (k text COLLATE anycase PRIMARY KEY, n int)`)
	_, err := db.task(upserts).try(0)
	mentions(t, err, "share a row")
}

func TestAFieldThatHasGoneLeavesNoStaleValue(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE t (k text PRIMARY KEY, n int, m int, id serial, twice int GENERATED ALWAYS AS (2 * n) STORED)")
	k := db.task(upserts)
	k.send(0, `{"key":"a","value":{"N":1,"m":1}}`, `{"key":"b","value":{"id":7}}`)
	k.send(2, put("a", 2))
	db.expect("SELECT * FROM t ORDER BY k", "a|2|-|1|4", "b|-|-|7|-")
}

func TestARowThatDoesNotFitIsRefusedWithItsCause(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE t (k text PRIMARY KEY, total int, twice int GENERATED ALWAYS AS (2 * total) STORED)")
	k := db.task(upserts)
	for i, c := range [][2]string{
		{`{"key":"a","value":{"totl":1}}`, `no column for the field "totl": did you mean "total"?`},
		{`{"key":"a","value":{"twice":1}}`, "always generated"},
		{`{"key":"a","value":{"total":1,"Total":2}}`, "differ only in case"},
		{`{"key":"a","value":{"k":"b"}}`, "its deletion would not find it"},
		{`{"key":{"id":1},"value":{}}`, `the key does not fit: it has no column for the field "id"`},
		{`{"key":{"total":1},"value":{}}`, "must have just the fields of the key"},
		{`{"value":{"total":1}}`, `nothing for the column "k"`},
		{`{"key":"a","value":7}`, `no column for the field "value"`},
		{`{"key":"a","value":null}`, "no row"},
	} {
		mentions(t, k.send(int64(i), c[0]).Refused[int64(i)], c[1])
	}
	db.expect("SELECT * FROM t")
}

func TestATaskThatWasReplacedChangesNothing(t *testing.T) {
	db := newDatabase(t, keyed)
	old, owner := db.task(upserts), db.task(upserts)
	old.send(0, put("a", 1))
	owner.send(0, put("a", 1), put("a", 2), put("b", 1), put("a", 3), gone("b"))
	old.send(1, put("a", 2), put("b", 1))
	db.expect("SELECT * FROM t", "a|3")
	db.expect("SELECT partition, next_offset, last_offset FROM levada_positions ORDER BY 1", "0|5|4", "1|0|-1")
}

func TestARefusalIsRememberedUntilKafkaHasIt(t *testing.T) {
	db := newDatabase(t, "CREATE TABLE known (n int PRIMARY KEY); INSERT INTO known VALUES (1);"+
		"CREATE TABLE t (n int REFERENCES known DEFERRABLE INITIALLY DEFERRED)")
	k, batch := db.task(pgsink.Sink{}), []string{put("a", 1), put("b", 2), put("c", 1)}
	first := k.send(0, batch...)
	mentions(t, first.Refused[1], "23503", "Key (n)=(2)")
	db.exec("INSERT INTO known VALUES (2)")
	rig.Equal(t, k.send(0, batch...), first)
	db.expect("SELECT * FROM t", "1", "1")
	k.Committed = 3
	k.send(3)
	db.expect("SELECT DISTINCT refused FROM levada_positions", "{}")
}

func TestManyRefusalsAreSpreadOverTransactions(t *testing.T) {
	db := newDatabase(t, keyed)
	var batch []string
	for i := range 120 {
		batch = append(batch, put(fmt.Sprint(i), -1))
	}
	receipt := db.task(upserts).send(0, batch...)
	rig.Equal(t, []int64{receipt.Next, int64(len(receipt.Refused)), slices.Max(slices.Collect(maps.Keys(receipt.Refused)))}, []int64{100, 100, 99})
}

func TestOtherFailuresAreForARetry(t *testing.T) {
	db := newDatabase(t, keyed+`; CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE deadlock_detected; END $$`)
	k := db.task(upserts)
	k.send(0)
	for _, c := range [][2]string{
		{"CREATE TRIGGER fail BEFORE INSERT ON t EXECUTE FUNCTION fail()", "DROP TRIGGER fail ON t"},
		{"ALTER TABLE t RENAME TO away", "ALTER TABLE away RENAME TO t"},
	} {
		db.exec(c[0])
		if _, err := k.try(0, put("a", 1)); err == nil || errors.As(err, new(step.FatalError)) {
			t.Errorf("after %s the error is %v", c[0], err)
		}
		db.exec(c[1])
	}
	rig.Equal(t, k.send(0, put("a", 1), put("b", 1)).Next, 1) // it takes fewer rows for a while
	k.send(1, put("b", 1))
	db.expect("SELECT * FROM t ORDER BY k", "a|1", "b|1")
}

func TestADatabaseThatHasGoneBackEndsTheJob(t *testing.T) {
	for name, back := range map[string]string{"a little": "UPDATE levada_positions SET next_offset = 1", "to its start": "DROP TABLE levada_positions"} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, keyed)
			k := db.task(upserts)
			k.send(0, put("a", 1), put("b", 1))
			db.exec(back)
			err := k.ends(2, put("c", 1))
			mentions(t, err, "restored to an earlier moment")
			db.expect("SELECT k FROM t ORDER BY k", "a", "b")
			db.accept(err)
			k.send(2, put("c", 1))
			db.expect("SELECT k FROM t ORDER BY k", "a", "b", "c")
			mentions(t, k.ends(4), "its position in partition 0 is 3, and the job's is 4")
		})
	}
}

func TestANewRunNeedsAnEmptyTableAndShutsTheOldOneOut(t *testing.T) {
	db := newDatabase(t, keyed)
	old, reset, again := db.task(upserts), db.task(upserts), db.task(upserts)
	reset.Log, again.Log = "second", "third"
	old.send(0, put("a", 1))
	mentions(t, reset.ends(0, put("b", 1)), "another run of the job")
	db.exec("TRUNCATE t")
	reset.send(0, put("b", 1))
	mentions(t, old.ends(1, put("a", 2)), "taken it over")
	db.accept(again.ends(0, put("c", 1)))
	again.send(0, put("c", 1))
	db.expect("SELECT k FROM t ORDER BY k", "b", "c")
}

func TestOnlySinksThatAppendShareATable(t *testing.T) {
	db := newDatabase(t, keyed)
	first, second, third := db.task(pgsink.Sink{}), db.task(pgsink.Sink{}), db.task(upserts)
	second.Job, third.Job = "second", "third"
	first.send(0, put("a", 1))
	second.send(0, put("b", 1))
	mentions(t, third.ends(0, put("c", 1)), "writes it too")
	first.send(1, put("d", 1))
	db.expect("SELECT k FROM t ORDER BY k", "a", "b", "d")
}

func TestALogThatGoesOnFromAnotherChecksWhereTheTableIs(t *testing.T) {
	db := newDatabase(t, keyed)
	db.task(upserts).send(0, put("a", 1), put("b", 1))
	follow := func(log string, committed, end int64) *task {
		k := db.task(upserts)
		k.Log, k.Follows = log, []graph.Stretch{
			{Place: graph.Place{Log: "first", Offset: committed}, End: end}, {Place: graph.Place{Log: "first", Partition: 1}},
		}
		return k
	}
	mentions(t, follow("restored", 1, 1).ends(0), "after the backup")
	mentions(t, follow("rescaled", 3, 3).ends(0), "lacks rows")
}
