package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/jackc/pgx/v5"

	"github.com/levada-streams/levada/internal/testing/postgres"
)

// databaseVariable gives the engine's process the URL of the server.
const databaseVariable = "LEVADA_BENCH_POSTGRES"

// toPostgres measures the sink in each mode, on a server of its own that waits for its disk.
var toPostgres = benchmark{
	size: size{Records: 1_000_000, WarmUp: 200_000, Repeats: 3},

	workloads: func(size) []workload {
		return []workload{
			sinkTo("append", `- to: {postgres: "${`+databaseVariable+`}", table: "${JOB}"}`),
			sinkTo("upsert", `- {name: totals, aggregate: {clicks: {count: true}, cents: {sum: value.cents}}}
- to: {postgres: "${`+databaseVariable+`}", table: "${JOB}"}`),
		}
	},

	run: func(ctx context.Context, s session, ws []workload) (err error) {
		server, err := postgres.Start(true)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, server.Close()) }()
		db, err := pgx.Connect(ctx, server.URL())
		if err != nil {
			return err
		}
		defer db.Close(ctx)
		if err := os.Setenv(databaseVariable, server.URL()); err != nil {
			return err
		}
		columns := []column{{title: ws[0].name}, {title: ws[1].name}}
		for range s.Repeats {
			for i, w := range ws {
				m, err := s.sinkTrial(ctx, w, db)
				if err != nil {
					return fmt.Errorf("%s: %w", w.name, err)
				}
				columns[i].runs = append(columns[i].runs, m)
			}
		}
		s.raceHeading("Rows into PostgreSQL, from a pipeline file: 8 partitions, 100,000 keys, 100-byte values")
		return report(s.out, []row{{"Rows a second", 0, throughputRow.value}, eachRow, brokerRow, memoryRow}, columns)
	},
}

// sinkTables have the columns of each workload's table, and the query that gives each user's clicks and cents.
var sinkTables = map[string]struct{ columns, totals string }{
	"append": {`("user" text, page text, cents bigint, time timestamptz, ref text)`, `SELECT "user", count(*), sum(cents) FROM %s GROUP BY 1`},
	"upsert": {`("user" text PRIMARY KEY, clicks bigint, cents bigint)`, `SELECT "user", clicks, cents FROM %s`},
}

func sinkTo(mode, steps string) workload {
	return workload{
		name: mode, partitions: 8, inputs: []string{"clicks"}, generate: clicks,
		pipeline: "app: ${JOB}\nsources:\n  clicks:\n    topic: ${JOB}-clicks\nsteps:\n" + steps,
	}
}

// sinkTrial is trial for a job whose output is a table. A sink commits an offset only after the database has, so the usual wait suffices.
func (s session) sinkTrial(ctx context.Context, w workload, db *pgx.Conn) (m measurement, err error) {
	j, err := s.newJob(ctx, w)
	if err != nil {
		return m, err
	}
	table := pgx.Identifier{j.ID}.Sanitize()
	if _, err := db.Exec(ctx, "CREATE TABLE "+table+sinkTables[w.name].columns); err != nil {
		return m, err
	}
	ends, err := s.load(ctx, j, 0, s.WarmUp)
	if err != nil {
		return m, err
	}
	c, err := startChild(ctx, s.levada(w).command(j))
	if err != nil {
		return m, err
	}
	defer func() { err = c.finish(err) }()
	if err := s.awaitCommits(c.alive, j.ID, ends); err != nil {
		return m, err
	}
	shuffles, err := s.shuffles(j)
	if err == nil {
		err = s.awaitDrained(c.alive, j, ends, shuffles)
	}
	if err != nil {
		return m, err
	}
	g, err := s.shutGate(j.ID, j.partitionsOf(j.inputs...))
	if err != nil {
		return m, err
	}
	defer g.close()
	if ends, err = s.load(c.alive, j, s.WarmUp, s.WarmUp+s.Records); err != nil {
		return m, err
	}
	m.records = s.Records
	if err := s.measure(j, c, g, func() error { return s.awaitDrained(c.alive, j, ends, shuffles) }, &m); err != nil {
		return m, fmt.Errorf("measuring: %w", err)
	}
	if err := checkTotals(ctx, db, fmt.Sprintf(sinkTables[w.name].totals, table), s.WarmUp+s.Records); err != nil {
		return m, err
	}
	_, err = db.Exec(ctx, "DROP TABLE "+table)
	return m, errors.Join(err, s.remove(ctx, j))
}

// checkTotals compares what a query gives for each user with the first n clicks.
func checkTotals(ctx context.Context, db *pgx.Conn, query string, n int) error {
	type total struct{ clicks, cents int64 }
	want := map[string]total{}
	for _, in := range clicks(n) {
		var click struct{ Cents int64 }
		_ = json.Unmarshal(in.Value, &click) // Every click is JSON.
		sum := want[string(in.Key)]
		want[string(in.Key)] = total{sum.clicks + 1, sum.cents + click.Cents}
	}
	var user string
	var got total
	rows, _ := db.Query(ctx, query) // Its error comes with the rows.
	_, err := pgx.ForEachRow(rows, []any{&user, &got.clicks, &got.cents}, func() error {
		if got != want[user] {
			return fmt.Errorf("the table has %+v for %s, and not %+v", got, user, want[user])
		}
		delete(want, user)
		return nil
	})
	if err == nil && len(want) > 0 {
		err = fmt.Errorf("the table lacks %d users", len(want))
	}
	return err
}
