package nexmark

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/postgres"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/sql"
)

// refused has the queries that Levada does not run, with a part of what it says.
var refused = map[string]string{
	"q12": "proctime", // its windows go by the wall clock, so a replay would give another answer
}

const tables = `
CREATE TABLE people (id bigint, name text, email text, creditCard text, city text, state text, time timestamptz, extra text);
CREATE TABLE auctions (id bigint, item text, description text, initialBid bigint, reserve bigint, time timestamptz, expires timestamptz,
  seller bigint, category bigint, extra text);
CREATE TABLE bids (auction bigint, bidder bigint, price bigint, channel text, url text, time timestamptz, extra text);
CREATE TABLE side (id bigint, label text);
CREATE FUNCTION count_char(s text, c text) RETURNS bigint RETURN length(s) - length(replace(s, c, ''));`

// inPostgres says in PostgreSQL's own words what those for streaming mean. The side table never changes, so it is the same at any time.
var inPostgres = [][2]string{
	{`TUMBLE\((\w+), time, (INTERVAL '[^']+')\)`, `HOP($1, time, $2, $2)`},
	{`HOP\((\w+), time, (INTERVAL '[^']+'), (INTERVAL '[^']+')\)`, `(SELECT *, window_start + $3 AS window_end
		FROM $1, generate_series(date_bin($2, time, 'epoch') - $3 + $2, time, $2) window_start)`},
	{`SESSION\(bids, time, (INTERVAL '[^']+')\)`, `(SELECT *, min(time) OVER s AS window_start, max(time) OVER s + $1 AS window_end
		FROM (SELECT *, count(*) FILTER (WHERE gap > $1) OVER (PARTITION BY bidder ORDER BY time) AS n
			FROM (SELECT *, time - lag(time) OVER (PARTITION BY bidder ORDER BY time) AS gap FROM bids))
		WINDOW s AS (PARTITION BY bidder, n))`},
	{`FOR SYSTEM_TIME AS OF \S+`, ``},
}

// sample is 25 seconds of events, with a part of the bids and of the side table.
func sample() (events []event) {
	for e := range (Query{Inputs: []string{people, auctions, bids, side}}).events {
		switch id, _ := e.key.(int64); {
		case e.time >= firstTime+25_000:
			return events
		case e.topic == bids && e.time%7 != 0, e.topic == side && (id%2 == 1 || id > 3000):
		default:
			value, _ := json.Marshal(e.value)
			e.value = json.RawMessage(value)
			events = append(events, e)
		}
	}
	return events
}

func loadPostgres(t *testing.T, events []event) *pgx.Conn {
	db := postgres.ConnectFrom(t, 18)
	if _, err := db.Exec(t.Context(), tables); err != nil {
		t.Fatal(err)
	}
	times, names := regexp.MustCompile(`:\d{13}`), strings.NewReplacer("creditCard", "creditcard", "initialBid", "initialbid")
	rows := map[string][]string{}
	for _, e := range events {
		row := names.Replace(times.ReplaceAllStringFunc(string(e.value.(json.RawMessage)), func(digits string) string {
			ms, _ := strconv.ParseInt(digits[1:], 10, 64)
			return time.UnixMilli(ms).UTC().Format(`:"` + time.RFC3339Nano + `"`)
		}))
		if e.topic == side {
			row = fmt.Sprintf(`{"id":%d,%s`, e.key, row[1:])
		}
		rows[e.topic] = append(rows[e.topic], row)
	}
	for table, rows := range rows {
		insert := fmt.Sprintf(`INSERT INTO %s SELECT * FROM json_populate_recordset(NULL::%[1]s, $1)`, table)
		if _, err := db.Exec(t.Context(), insert, "["+strings.Join(rows, ",")+"]"); err != nil {
			t.Fatal(err)
		}
	}
	return db
}

func TestSQLGivesPostgreSQLsAnswers(t *testing.T) {
	text, err := os.ReadFile("queries.sql")
	if err != nil {
		t.Fatal(err)
	}
	parts := regexp.MustCompile(`(?m)^-- q\d+:.*`).Split(string(text), -1)
	if len(parts) != 1+23 {
		t.Fatalf("found %d queries", len(parts)-1)
	}
	events := sample()
	db := loadPostgres(t, events)
	for i, query := range parts[1:] {
		name := fmt.Sprint("q", i)
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), name+".sql")
			if err := os.WriteFile(path, []byte(parts[0]+"CREATE MATERIALIZED VIEW answer AS"+query), 0o600); err != nil {
				t.Fatal(err)
			}
			job, err := sql.Load(path, sql.Func("count_char", strings.Count))
			if why := refused[name]; why != "" && err != nil && strings.Contains(err.Error(), why) {
				return
			} else if why != "" || err != nil {
				t.Fatalf("got %v, want %q", err, why)
			}
			want, got := postgresAnswer(t, db, query), answer(t, job, events)
			slices.Sort(want)
			slices.Sort(got)
			if len(want) == 0 || !slices.Equal(want, got) {
				t.Errorf("PostgreSQL has %d rows, and Levada %d:\n%.2000s", len(want), len(got), cmp.Diff(want, got))
			}
		})
	}
}

func postgresAnswer(t *testing.T, db *pgx.Conn, query string) (answer []string) {
	for _, words := range inPostgres {
		query = regexp.MustCompile(words[0]).ReplaceAllString(query, words[1])
	}
	rows, _ := db.Query(t.Context(), "SELECT to_json(q)::text FROM ("+strings.TrimRight(query, ";\n")+") q")
	texts, err := pgx.CollectRows(rows, pgx.RowTo[jsonval.Value])
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range texts {
		answer = append(answer, text.Compact())
	}
	return answer
}

func answer(t *testing.T, job *sql.Job, events []event) (answer []string) {
	const partitions = 3
	g, err := graph.Of(job.Topology)
	if err != nil {
		t.Fatal(err)
	}
	run := memrun.New(g, memrun.Options{Partitions: partitions, Dir: t.TempDir(), Now: 2 * firstTime})
	defer run.Stop()
	for _, e := range events {
		key := appendKey(nil, e.key)
		run.Produce("nexmark-"+e.topic, record.Place(key, partitions), record.Record{Key: key, Time: e.time, Value: e.value.(json.RawMessage)})
	}
	if err := run.Finish(true); err != nil {
		t.Fatal(err)
	}
	for row, err := range sql.Query[json.RawMessage](query.HostOf(run), job, "answer").All(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		answer = append(answer, string(row))
	}
	return answer
}
