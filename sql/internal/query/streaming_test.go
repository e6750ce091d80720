package query

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/testing/postgres"
)

// streamingQueries has each with one that means the same to PostgreSQL.
var streamingQueries = [][2]string{
	{
		"SELECT window_start, window_end, k, count(*), avg(v), max(at) FROM TUMBLE(a, at, '1 minute') WHERE v > 0 GROUP BY 1, 2, 3",
		"SELECT w AS window_start, w + '1 minute' AS window_end, k, count(*), avg(v), max(at) FROM a, date_trunc('minute', at) w WHERE v > 0 GROUP BY 1, 2, 3",
	},
	{
		"SELECT window_end, count(DISTINCT k) FROM TUMBLE(a, at, '1 minute') GROUP BY window_end HAVING window_end > '2024-01-01 00:02'",
		"SELECT date_trunc('minute', at) + '1 minute' AS window_end, count(DISTINCT k) FROM a WHERE at >= '2024-01-01 00:02' GROUP BY 1",
	},
	{
		"SELECT id, window_start FROM TUMBLE(a, at, '1 minute', '15 seconds')",
		"SELECT id, date_bin('1 minute', at, '2000-01-01 00:00:15') AS window_start FROM a",
	},
	{
		"SELECT k, v, window_start, sum(id) FROM HOP(a, at, '20 seconds', '50 seconds') GROUP BY k, v, window_start",
		"SELECT k, v, w AS window_start, sum(id) FROM a JOIN generate_series('2023-12-31 23:59'::timestamptz, '2024-01-01 01:00', '20 seconds') w " +
			"ON at >= w AND at < w + '50 seconds' GROUP BY k, v, w",
	},
	{
		"SELECT k, window_start, window_end, count(*) FROM SESSION(a, at, '15 seconds') GROUP BY k, window_start, window_end",
		"SELECT k, min(at) AS window_start, max(at) + '15 seconds' AS window_end, count(*) FROM (" +
			"SELECT *, count(*) FILTER (WHERE gap > '15 seconds') OVER (PARTITION BY k ORDER BY at) AS n FROM (" +
			"SELECT *, at - lag(at) OVER (PARTITION BY k ORDER BY at) AS gap FROM a)) GROUP BY k, n",
	},
	{"SELECT a.id, b.id FROM a, b WHERE a.k = b.k AND b.at > a.at - interval '5.0005 seconds' AND a.at + '20 seconds' >= b.at AND a.v <> b.v"},
	{"SELECT a.id, x.id FROM a JOIN a x ON x.at BETWEEN a.at + '1 second' AND a.at + '9 seconds'"},
	{"SELECT a.id, b.id FROM a LEFT JOIN b ON a.k = b.k AND b.at BETWEEN a.at AND a.at + '10 seconds'"},
	{"SELECT a.id, b.id, b.v IS NULL FROM a RIGHT JOIN (SELECT id, k, at, 1 AS v FROM b) b ON a.k = b.k AND b.at > a.at AND b.at < a.at + '20 seconds' AND a.v = b.v"},
	{"SELECT a.id, b.id FROM a FULL JOIN b ON a.k = b.k AND b.at BETWEEN a.at - interval '9 seconds' AND a.at + '10 seconds' AND a.v <> b.v"},
	{"SELECT a.id, x.id FROM a LEFT JOIN a x ON x.at BETWEEN a.at + '1 second' AND a.at + '9 seconds' AND a.v > 0"},
	{"SELECT a.k, count(*), max(b.id) FROM a LEFT JOIN b ON a.k = b.k AND b.at BETWEEN a.at AND a.at + '10 seconds' WHERE b.v IS DISTINCT FROM 1 GROUP BY 1"},
}

// With a watermark, rows are out of order within its delay. Without one they are in any order.
func TestStreamingEqualsPostgreSQL(t *testing.T) {
	conn := postgres.ConnectFrom(t, 18)
	for _, kind := range []string{"timed", "stream"} {
		t.Run(kind, func(t *testing.T) {
			const columns = "id int, k int, v int, at timestamptz"
			f, random := newFixture(t, kind+" a: "+columns, kind+" b: "+columns), rand.New(rand.NewPCG(19, 0))
			for i, q := range streamingQueries {
				f.view(fmt.Sprint("v", i), q[0])
			}
			f.start(2)
			for id := range 160 {
				seconds := 2*id + random.IntN(10)
				if kind == "stream" {
					seconds = random.IntN(320)
				}
				at := time.Date(2024, 1, 1, 0, 0, seconds, 0, time.UTC).Format(time.RFC3339)
				f.put(pick(random, "a", "b"), fmt.Sprint(id), fmt.Sprintf(`{"id":%d,"k":%s,"v":%d,"at":%q}`, id, pick(random, "1", "2", "null"), random.IntN(3), at))
			}
			f.must(f.run.Finish(true))
			f.copyTo(conn)
			for i, q := range streamingQueries {
				if q[1] == "" {
					q[1] = q[0]
				}
				f.compare(conn, fmt.Sprint("v", i), q[1])
			}
		})
	}
}

func (f *fixture) expect(view string, rows ...string) {
	f.t.Helper()
	if got := f.answer(view)[1:]; !slices.Equal(got, rows) {
		f.t.Errorf("%s has %q, and should have %q", view, got, rows)
	}
}

func TestAWatermarkClosesWindowsAndCutsRowsOff(t *testing.T) {
	f := newFixture(t, "timed a: at timestamptz")
	f.view("v", "SELECT to_char(window_start, 'MI'), count(*) FROM TUMBLE(a, at, '1 minute') GROUP BY window_start EMIT ON WINDOW CLOSE")
	f.start(1)
	send := func(times ...string) {
		for _, at := range times {
			f.put("a", "key", `{"at":"2024-01-01T00:`+at+`Z"}`)
		}
		f.must(f.run.Finish(false))
	}
	send("00:30", "01:05", "00:59")
	f.expect("v")
	send("01:11", "00:58")
	f.expect("v", "00|2")
}

func TestAJoinAsOfTakesTheRowOfTheRecordsTime(t *testing.T) {
	f := newFixture(t, "timed orders: id int, currency bigint, at timestamptz", "versioned rates: currency int, rate int, at timestamptz")
	f.view("priced", "SELECT id, rate FROM orders o JOIN rates FOR SYSTEM_TIME AS OF o.at USING (currency)")
	f.view("high", "SELECT id, rate FROM orders o LEFT JOIN rates FOR SYSTEM_TIME AS OF o.at r ON r.currency = o.currency AND rate > 10")
	f.start(2)
	f.put("rates", "1", `{"currency":1,"rate":10,"at":"2024-01-01T00:00:10Z"}`)
	f.put("rates", "1", `{"currency":1,"rate":20,"at":"2024-01-01T00:00:20Z"}`)
	for id, order := range []string{`1,"at":"2024-01-01T00:00:05Z"`, `1,"at":"2024-01-01T00:00:21Z"`, `1,"at":"2024-01-01T00:00:19Z"`, `null,"at":"2024-01-01T00:00:22Z"`} {
		f.put("orders", "key", fmt.Sprintf(`{"id":%d,"currency":%s}`, id, order))
	}
	f.must(f.run.Finish(true))
	f.expect("priced", "1|20", "2|10")
	f.expect("high", "0|null", "1|20", "2|null", "3|null")
}
