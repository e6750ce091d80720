package main

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
)

// inSQL runs each of three jobs from SQL and from a pipeline file.
var inSQL = benchmark{
	size: size{Records: 2_000_000, WarmUp: 500_000, Repeats: 3},
	workloads: func(size) (ws []workload) {
		for _, j := range twinJobs {
			w := workload{inputs: []string{"clicks"}, partitions: 8, generate: j.generate}
			fromSQL, fromFile := w, w
			fromSQL.name, fromSQL.sql, fromSQL.expect = j.name+" from SQL", j.sql, j.expect(true)
			fromFile.name, fromFile.pipeline, fromFile.expect = j.name+" from a pipeline file", j.pipeline, j.expect(false)
			ws = append(ws, fromSQL, fromFile)
		}
		return ws
	},
	run: func(ctx context.Context, s session, ws []workload) error {
		if s.WarmUp < leastSQLWarmUp {
			return fmt.Errorf("the warm-up must be at least %d records, so that a window closes in its rehearsal", leastSQLWarmUp)
		}
		columns, err := s.race(ctx, s.onLevada(ws))
		if err != nil {
			return err
		}
		s.raceHeading("The same jobs from SQL and from a pipeline file: 8 partitions, 100-byte values")
		t := table{Columns: []string{sqlColumn, pipelineColumn}}
		for i, j := range twinJobs {
			t.add(j.label(), eachRow.decimals, eachRow.values(columns[2*i:2*i+2])...)
		}
		return s.out.show(t)
	},
}

const leastSQLWarmUp = 20_000

const sqlColumn, pipelineColumn = "SQL", "Pipeline file"

// twinJob is one job in both languages. Their outputs differ only in how they spell a time.
type twinJob struct {
	name, sql, pipeline string
	generate            func(n int) iter.Seq2[string, *record.Record]
	expect              func(fromSQL bool) expectation
}

type expectation = func(iter.Seq2[string, *record.Record]) iter.Seq[*record.Record]

func (j twinJob) label() string { return j.name + ": " + eachRow.label }

func sqlTargets() (all []target) {
	for _, j := range twinJobs {
		all = append(all, target{Workload: "sql", Label: j.name + ": CPU, over the pipeline file's", AtMost: 1.1, measure: func(tables []table) float64 {
			return median(tables, j.label(), sqlColumn) / median(tables, j.label(), pipelineColumn)
		}})
	}
	return all
}

const (
	clicksInSQL  = `CREATE SOURCE clicks ("user" text, page text, cents bigint, time timestamptz%s) WITH (topic = '${JOB}-clicks');`
	outInSQL     = ` WITH (topic = '${JOB}-out', primary_key = 'user') KEY ENCODE TEXT;`
	clicksInFile = "app: ${JOB}\nidle_after: never\nsources: {clicks: {topic: '${JOB}-clicks'%s}}\nsteps:\n"
	outInFile    = "\n- to: ${JOB}-out"
)

func sqlJob(watermark, query string) string {
	return "SET idle_after = never;" + fmt.Sprintf(clicksInSQL, watermark) + "CREATE SINK out AS " + query + outInSQL
}

var twinJobs = []twinJob{{
	name: "Keyed sum", generate: clicks,
	sql: sqlJob("", `SELECT "user", sum(cents) AS total FROM clicks GROUP BY "user"`),
	pipeline: fmt.Sprintf(clicksInFile, "") + `
- key_by: value.user
- {name: totals, aggregate: {total: {sum: value.cents}}}
- map: '{user: key, total: value.total}'` + outInFile,
	expect: func(bool) expectation {
		return eachClick(func() func(plainClick) string {
			totals := map[string]int64{}
			return func(c plainClick) string {
				totals[c.User] += c.Cents
				return fmt.Sprintf(`{"user":%q,"total":%d}`, c.User, totals[c.User])
			}
		})
	},
}, {
	name: "Filter and projection", generate: clicks,
	sql: sqlJob("", `SELECT "user", page, cents * 2 AS doubled FROM clicks WHERE cents >= 5500`),
	pipeline: fmt.Sprintf(clicksInFile, "") + `
- filter: value.cents >= 5500
- map: '{user: value.user, page: value.page, doubled: value.cents * 2}'
- key_by: value.user` + outInFile,
	expect: func(bool) expectation {
		return eachClick(func() func(plainClick) string {
			return func(c plainClick) string {
				if c.Cents < 5500 {
					return ""
				}
				return fmt.Sprintf(`{"user":%q,"page":%q,"doubled":%d}`, c.User, c.Page, 2*c.Cents)
			}
		})
	},
}, {
	name: "Windowed count",
	generate: func(n int) iter.Seq2[string, *record.Record] {
		return clicksBy(n, func(_ int, random *rand.Rand) int { return random.IntN(100) })
	},
	sql: sqlJob(", WATERMARK FOR time AS time", `SELECT "user", window_start, count(*) AS clicks
		FROM TUMBLE(clicks, time, INTERVAL '500 ms') GROUP BY "user", window_start EMIT ON WINDOW CLOSE`),
	pipeline: fmt.Sprintf(clicksInFile, ", time: value.time") + `
- key_by: value.user
- {name: counts, window: {tumbling: 500ms, grace: 0s, emit: final}, aggregate: {clicks: {count: true}}}
- map: '{user: key, window_start: value.window_start, clicks: value.clicks}'` + outInFile,
	expect: closedWindows,
}}

// closedWindows expects each user's count in the windows that every partition has passed.
func closedWindows(fromSQL bool) expectation {
	const size, partitions = 500, 8
	return func(input iter.Seq2[string, *record.Record]) iter.Seq[*record.Record] {
		return func(yield func(*record.Record) bool) {
			type count struct{ clicks, last int64 }
			var reached [partitions]int64
			windows := map[int64]map[string]count{}
			for _, in := range input {
				start := in.Time - in.Time%size
				if reached[record.Place(in.Key, partitions)] = in.Time; windows[start] == nil {
					windows[start] = map[string]count{}
				}
				windows[start][string(in.Key)] = count{windows[start][string(in.Key)].clicks + 1, in.Time}
			}
			for start := int64(firstTime); start+size <= slices.Min(reached[:]); start += size {
				bound := fmt.Sprint(start)
				if fromSQL {
					bound = time.UnixMilli(start).UTC().Format(`"2006-01-02T15:04:05.999-07:00"`)
				}
				for user, c := range windows[start] {
					value := fmt.Appendf(nil, `{"user":%q,"window_start":%s,"clicks":%d}`, user, bound, c.clicks)
					if !yield(&record.Record{Key: []byte(user), Time: c.last, Value: value}) {
						return
					}
				}
			}
		}
	}
}

type plainClick struct {
	User, Page string
	Cents      int64
}

// eachClick expects under each click's key the value that a function gives for it, if any.
func eachClick(start func() func(plainClick) string) expectation {
	return func(input iter.Seq2[string, *record.Record]) iter.Seq[*record.Record] {
		return func(yield func(*record.Record) bool) {
			valueOf := start()
			for _, in := range input {
				var c plainClick
				_ = json.Unmarshal(in.Value, &c) // Every click is JSON.
				if value := valueOf(c); value != "" && !yield(&record.Record{Key: in.Key, Time: in.Time, Value: []byte(value)}) {
					return
				}
			}
		}
	}
}
