package cli

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
)

const delays = `
app: delays
sources:
  flights: {time: value.date}
  airports: {as: ${AS}, key: value.iata}
steps:
  - from: flights
    filter: value.distance > 100
  - join: {with: airports, on: value.origin, kind: left, value: '{state: right?.state ?? "unknown", delay: left.delay}'}
  - key_by: value.state
  - name: by-state
    window: {tumbling: 24h, grace: 1h, emit: final}
    aggregate:
      flights: {count: true}
      late: {count: value.delay > 15}
      mean: {avg: value.delay}
  - to: delays-by-state
`

type dayOfFlights struct {
	Flights, Late int
	Mean          float64
	Start         int64 `json:"window_start"`
	End           int64 `json:"window_end"`
}

// inventFlights writes flights that are up to an hour out of order, and works out each state's days plainly.
func inventFlights(t *testing.T) (flights, airports string, days map[string]dayOfFlights) {
	t.Helper()
	random, table, states := rand.New(rand.NewPCG(1, 2)), "iata,state\n", map[string]string{}
	for i := range 30 {
		code := fmt.Sprintf("%dE%d", i/10, i%10) // text, although each would pass for a number
		states[code] = fmt.Sprint("S", i%4)
		table += code + "," + states[code] + "\n"
	}
	table += "LIS,\n"

	var rows []string
	days, sums, clock := map[string]dayOfFlights{}, map[string]int{}, time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
	for range 1500 {
		clock = clock.Add(time.Duration(random.IntN(20)) * time.Minute)
		at, origin := clock.Add(-time.Duration(random.IntN(60))*time.Minute), fmt.Sprintf("%dE%d", random.IntN(4), random.IntN(10))
		delay, distance := random.IntN(80)-20, random.IntN(900)
		rows = append(rows, fmt.Sprintf(`{"date":%q,"delay":%d,"distance":%d,"origin":%q}`, at.Format("2006/01/02 15:04"), delay, distance, origin))
		if distance <= 100 {
			continue
		}
		state, known := states[origin]
		if !known {
			state = "unknown"
		}
		start := at.Truncate(24 * time.Hour)
		key := fmt.Sprint(strconv.Quote(state), start.UnixMilli())
		day := days[key]
		if day.Flights++; delay > 15 {
			day.Late++
		}
		sums[key] += delay
		day.Mean, day.Start, day.End = float64(sums[key])/float64(day.Flights), start.UnixMilli(), start.AddDate(0, 0, 1).UnixMilli()
		days[key] = day
	}
	return writeFile(t, "flights.json", "["+strings.Join(rows, ",")+"]"), writeFile(t, "airports.csv", table), days
}

func TestJoinedWindowsOnFilesEqualAPlainComputation(t *testing.T) {
	flights, airports, want := inventFlights(t)
	run := levada("run", writeFile(t, "delays.yaml", delays), "--input", "flights="+flights, "--input", "airports="+airports)
	for _, c := range []struct{ as, partitions string }{{"global_table", "1"}, {"global_table", "8"}, {"table", "8"}} {
		run.env = []string{"AS=" + c.as}
		records, got := run.with("--partitions", c.partitions).exits(t, 0).records(), map[string]dayOfFlights{}
		for _, r := range records {
			var day dayOfFlights
			if err := json.Unmarshal(r.Value, &day); err != nil {
				t.Fatal(err)
			}
			got[fmt.Sprint(string(r.Key), day.Start)] = day
		}
		equal(t, got, want)
		equal(t, len(records), len(want))
	}
}

func TestATableWithoutTimeComesFirstThroughARepartition(t *testing.T) {
	file := writeFile(t, "sizes.yaml", `
app: sizes
sources:
  visits: {key: value.town, time: value.at}
  people: {as: table, key: value.id}
steps:
  - {from: people, name: towns, group_by: value.town, aggregate: {n: {count: true}}}
  - {from: visits, join: {with: towns, kind: left, value: 'right?.n'}}
  - to: out
`)
	people := "id,town\n"
	for id := range 3000 {
		people += fmt.Sprint(id, ",Faro\n")
	}
	run := levada("run", file, "--input", "people="+writeFile(t, "people.csv", people), "--input", "visits=-", "--partitions", "4")
	equal(t, run.reading("town,at\nFaro,0\nFaro,5\n").exits(t, 0).pairs(), []string{`"Faro"=3000`, `"Faro"=3000`})
}

const perSecond = `
app: ${APP:seconds}
sources:
  in: {topic: ${APP:seconds}-in, key: value.k, time: value.t}
steps:
  - name: counts
    window: {tumbling: 1s, grace: 0s, emit: final}
    aggregate: {n: {count: true}}
  - map: '[value.window_start, value.n]'
  - to: ${APP:seconds}-out
`

func TestAFileIsSortedUnlessItsOrderIsAskedForAndLateRowsArePrinted(t *testing.T) {
	const rows = "k,t\na,100\na,1100\na,200\n"
	run := levada("run", writeFile(t, "seconds.yaml", perSecond), "--input", "in=-", "--partitions", "5") // four stay empty
	p := run.reading(rows).exits(t, 0)
	equal(t, p.pairs(), []string{`"a"=[0,2]`, `"a"=[1000,1]`})
	equal(t, p.stderr.String(), "seconds: 3 rows in, 2 records out; 0 skipped, 0 late, 0 with a null key\n")

	p = run.with("--sort-by-time=false").reading(rows).exits(t, 0)
	equal(t, p.pairs(), []string{`"a"=[0,1]`, `"a"=[1000,1]`, `"a"={"k":"a","t":200}`})
	p.says("parked a late record in seconds-late")
	p.says("1 late, 0 with a null key; rows are late when a file is out of time order")
}

func TestWindowsStayOpenBetweenRunsUntilTimeIsEnded(t *testing.T) {
	j := newJob(t).of(t, perSecond)
	batch := func(rows string, flags ...string) []string {
		j.produce.with("--key", "value.k").reading("k,t\n"+rows).exits(t, 0)
		j.run.with("--until-end").with(flags...).exits(t, 0)
		return j.consume.with("--until-end").exits(t, 0).pairs()
	}
	equal(t, batch("a,100\na,1100\n"), []string{`"a"=[0,1]`})
	equal(t, batch("a,200\na,1200\na,2100\n"), []string{`"a"=[0,1]`, `"a"=[1000,2]`})

	changed := j.of(t, strings.Replace(perSecond, "count: true", "sum: value.t", 1))
	changed.run.with("--until-end").exits(t, exitFailed).says(`store "counts" cannot change its field n from count to sum`)

	all := []string{`"a"=[0,1]`, `"a"=[1000,2]`, `"a"=[2000,2]`}
	equal(t, batch("a,2200\n", "--close-windows"), all)
	j.produce.reading("k,t\na,3100\n").exits(t, 0)
	for _, again := range []call{j.run, j.run.with("--until-end")} {
		again.exits(t, exitFailed).says("under another app name")
	}
	equal(t, j.consume.with("--until-end").exits(t, 0).pairs(), all)
}

func TestCheckDrawsTheTopology(t *testing.T) {
	check := levada("check", writeFile(t, "seconds.yaml", perSecond))
	for form, start := range map[string]string{"text": "stage seconds-in\n", "mermaid": "flowchart "} {
		if got := check.with("--graph", form).exits(t, 0).stdout.String(); !strings.HasPrefix(got, start) || !strings.Contains(got, "counts") {
			t.Errorf("--graph %s gives\n%s", form, got)
		}
	}
	if got := check.with("--graph").exits(t, 0).stdout.String(); !strings.Contains(got, "2. counts: aggregate {") {
		t.Errorf("--graph gives\n%s", got)
	}
	check.with("--graph", "png").exits(t, exitWrong).says("give text or mermaid")
}

func TestFinalKeepsTheOtherResultsOfAKeyWhenOneIsWithdrawn(t *testing.T) {
	t.Parallel()
	job := writeFile(t, "job.yaml", `app: small
sources: {in: {key: value.k, time: value.at}}
steps:
  - {name: running, over: {rows: all}, aggregate: {total: {sum: value.n}}}
  - filter: value.total < 10
  - map: value.total
  - to: out
`)
	const input = "k,at,n\na,2026-03-02T09:00:01Z,1\na,2026-03-02T09:00:05Z,5\na,2026-03-02T09:00:02Z,2\na,2026-03-02T09:00:03Z,4\n"
	equal(t, levada("run", job, "--input", "in=-", "--sort-by-time=false", "--final").reading(input).exits(t, 0).pairs(), []string{`"a"=7`})
}

func TestAFileRunGoesOnWithoutARowThatFailsIfToldTo(t *testing.T) {
	t.Parallel()
	const query = `CREATE TABLE t (id int PRIMARY KEY, k text, n int);
CREATE MATERIALIZED VIEW v AS SELECT k, sum(6 / n) FROM t GROUP BY k;
CREATE SINK out FROM v KEY ENCODE TEXT;`
	run := func(text string) call {
		return levada("run", writeFile(t, "job.sql", text), "--input", "t=-", "--final").reading("id,k,n\n1,a,1\n2,a,0\n")
	}
	run(query).exits(t, exitFailed).says("division by zero")
	equal(t, run("SET on_error = 'skip';"+query).exits(t, 0).pairs(), []string{`"a"={"k":"a","sum":6}`})
}

func TestFinalLeavesOutAKeylessResultThatWasWithdrawn(t *testing.T) {
	t.Parallel()
	job := writeFile(t, "job.yaml", `app: few
sources: {in: {key: value.k, time: value.at}}
steps:
  - {name: minutes, window: {tumbling: 1m, emit: final}, aggregate: {n: {count: true}}}
  - map: '{k: key, n: value.n}'
  - key_by: nil
  - filter: value.n < 2
  - to: out
`)
	const input = "k,at\na,2026-03-02T09:00:10Z\nb,2026-03-02T09:01:10Z\na,2026-03-02T09:00:20Z\n"
	equal(t, levada("run", job, "--input", "in=-", "--sort-by-time=false", "--final").reading(input).exits(t, 0).pairs(), []string{`null={"k":"b","n":1}`})
}
