package streams_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

const chicago = "America/Chicago"

// utc reads a time such as 2024-03-10T06.
func utc(hour string) int64 {
	at, err := time.Parse("2006-01-02T15", hour)
	if err != nil {
		panic(err)
	}
	return at.UnixMilli()
}

func between(key, start, end string) string { return windowText(windowOf(key, utc(start), utc(end))) }

func TestCalendarWindowsCloseAreCorrectedAndRefuseLateRecords(t *testing.T) {
	days := streams.Calendar(streams.Day, chicago).Final()
	long := between("k", "2024-11-03T05", "2024-11-04T06")
	for name, c := range map[string]struct {
		windows streams.Windows
		out     string
		late    int64
	}{
		"no grace":       {days, long + "=ab " + long + "=abc#1 " + long + "=abcd#2", 0},
		"no time at all": {days.Grace(0), long + "=ab", 2},
		"grace":          {days.Grace(time.Hour), long + "=abc", 1},
		"retain":         {days.Retain(25 * time.Hour), long + "=ab " + long + "=abc#1", 1},
	} {
		t.Run(name, func(t *testing.T) {
			top := streams.NewTopology()
			windowsTo(streams.ReduceWindows(streams.ReadStream(top, windowIn), "w", c.windows, windowConcat))
			d := streamtest.New(t, top, onePartition)
			start, end := utc("2024-11-03T05"), utc("2024-11-04T06")
			sendAll(t, d, windowIn, fmt.Sprintf("k=a@%d k=b@%d j=x@%d k=c@%[1]d", start, end-1, end))
			d.Restart()
			for i := range settling {
				sendAt(d, windowIn, fmt.Sprint(i), "x", end+3600_000)
			}
			sendAt(d, windowIn, "k", "d", end-1)
			expectRevised(t, d, c.out)
			expectCount(t, d, "late", c.late)
		})
	}
}

func TestCalendarWindowsAreQueriedByTheirStartsAndJoined(t *testing.T) {
	top, months := streams.NewTopology(), streams.Calendar(streams.Month, "Asia/Tokyo").Retain(400*24*time.Hour)
	left := streams.ReduceWindows(streams.ReadStream(top, windowIn), "l", months, windowConcat)
	right := streams.ReduceWindows(streams.ReadStream(top, windowOther), "r", months, windowConcat)
	both := streams.JoinTables(left, right, "both", streams.Inner(func(l, _ string) (string, error) { return l, nil }))
	d := streamtest.New(t, top, nil)
	bounds := []string{"1969-12-31T15", "1970-01-31T15", "1970-02-28T15", "1970-03-31T15"}
	var rows []string
	for i, end := range bounds[1:] {
		sendAt(d, windowIn, "k", "v", max(utc(bounds[i]), 0))
		sendAt(d, windowOther, "k", "w", utc(end)-1)
		rows = append(rows, between("k", bounds[i], end)+"=v")
	}
	ctx, at := t.Context(), func(i int, ms int64) time.Time { return time.UnixMilli(utc(bounds[i]) + ms) }
	for _, table := range []streams.Table[windowKey, string]{left, both} {
		view := streams.Query(d, table)
		expectWindows(t, view.All(ctx), rows...)
		for i := range rows {
			expectWindows(t, streams.Fetch(ctx, view, "k", at(i, 0), at(i, 0)), rows[i])
			expectWindows(t, view.During(at(i, 1), at(i+1, -1)).All(ctx))
		}
		expectWindows(t, view.During(at(0, 1), at(2, 0)).Reverse().All(ctx), rows[2], rows[1])
		if v, _, err := view.Get(ctx, windowKey{Key: "k", Start: at(0, 0), End: at(1, 0)}); v != "v" || err != nil {
			t.Errorf("the first month has %q, %v", v, err)
		}
	}
}

func countingIn(w streams.Windows) (*graph.Graph, error) {
	top := streams.NewTopology()
	streams.CountWindows(streams.ReadStream(top, windowIn), "sales", w)
	return graph.Of(top)
}

func TestCalendarWindowsThatMakeNoSense(t *testing.T) {
	for want, w := range map[string]streams.Windows{
		`"fortnight" is no unit`:                     streams.Calendar("fortnight", ""),
		`unknown time zone "America/Chicgo"`:         streams.Calendar(streams.Day, "America/Chicgo"),
		`unknown time zone "Local", which each node`: streams.Calendar(streams.Day, "Local"),
		`unknown time zone "localtime", which each`:  streams.Calendar(streams.Day, "localtime"),
		`the retention, 24h0m0s, is shorter`:         streams.Calendar(streams.Month, "").Retain(24 * time.Hour),
	} {
		if _, err := countingIn(w); !strings.Contains(fmt.Sprint(err), `the windows of "sales" make no sense: `+want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAChangeOfCalendarIsRefused(t *testing.T) {
	for want, w := range map[string]streams.Windows{
		"":                                streams.Calendar(streams.Day, "UTC").Grace(time.Hour),
		"calendar week in UTC":            streams.Calendar(streams.Week, ""),
		"calendar day in America/Chicago": streams.Calendar(streams.Day, chicago),
		"hopping 24h0m0s every 24h0m0s":   streams.Tumbling(24 * time.Hour),
	} {
		before, _ := countingIn(streams.Calendar(streams.Day, ""))
		after, _ := countingIn(w)
		job := memrun.New(before, memrun.Options{Partitions: 1, Dir: t.TempDir(), Now: 1e12})
		job.Produce(windowIn.Name, 0, record.Record{Key: []byte("k"), Value: []byte("v")})
		if err := job.Settle(); err != nil {
			t.Fatal(err)
		}
		job.Upgrade(after)
		if err := job.Settle(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), "from calendar day in UTC to "+want) {
			t.Errorf("got %v, want %q", err, want)
		}
		job.Stop()
	}
}

// Counts by the calendar are taken directly, and over hourly ones. Tumbling windows then add them up by their latest records.
func TestCalendarWindowsEqualPlainArithmeticUnderChaos(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { checkCalendarUnderChaos(t, seed) })
	}
}

func checkCalendarUnderChaos(t *testing.T, seed uint64) {
	const hour, day = 3600_000, 24 * 3600_000
	random := rand.New(rand.NewPCG(seed, 2))
	unit := []streams.CalendarUnit{streams.Day, streams.Week, streams.Month, streams.Quarter, streams.Year}[seed%5]
	days := map[streams.CalendarUnit]int64{streams.Day: 1, streams.Week: 7, streams.Month: 30, streams.Quarter: 91, streams.Year: 365}[unit]
	place := []struct{ zone, around string }{
		{chicago, "2024-03-10T08"}, {"America/Havana", "2020-11-01T05"}, {"America/Sao_Paulo", "2017-10-15T03"},
		{"Pacific/Apia", "2011-12-30T10"}, {"Asia/Tokyo", "1970-01-01T00"}, {chicago, "1970-01-01T00"},
	}[seed/5]
	zone, err := time.LoadLocation(place.zone)
	if err != nil {
		t.Fatal(err)
	}
	settings := func(w streams.Windows) streams.Windows {
		if random.IntN(2) == 0 {
			w = w.Grace(72 * time.Hour)
		} else {
			w = w.Retain(800 * 24 * time.Hour)
		}
		if random.IntN(2) == 0 {
			return w.Final()
		}
		return w
	}
	plus := func(a, b int64) (int64, error) { return a + b, nil }
	under := func(prefix string, counts streams.Table[windowKey, int64]) streams.Stream[string, int64] {
		return streams.KeyBy(counts.Updates(), func(k windowKey, _ int64) string { return prefix + k.Key })
	}
	top, calendar := streams.NewTopology(), streams.Calendar(unit, place.zone)
	in := streams.KeyBy(streams.ReadStream(top, windowIn), func(_, v string) string { return v })
	direct := streams.CountWindows(in, "direct", settings(calendar))
	hourly := streams.CountWindows(in, "hourly", settings(streams.Tumbling(time.Hour)))
	windowsTo(direct)
	windowsTo(streams.ReduceWindows(under("over hours:", hourly), "over", settings(calendar), plus))
	windowsTo(streams.ReduceWindows(under("tumbling:", direct), "under", streams.Tumbling(48*time.Hour).Retain(800*24*time.Hour), plus))
	g, err := graph.Of(top)
	if err != nil {
		t.Fatal(err)
	}
	partitions, live := 1+random.Int32N(4), random.IntN(2) == 0
	job := memrun.New(g, memrun.Options{
		Partitions: int(partitions), Dir: t.TempDir(), Now: 4e12, Chaos: random, Rescales: true, CrashEvery: 150, CommitInterval: windowMillis(random.Int64N(20)),
	})
	defer job.Stop()

	// These zones' days start on whole hours, so a window is the hours around a record that have its name.
	name := func(at int64) string {
		local := time.UnixMilli(at).In(zone)
		return map[streams.CalendarUnit]func() string{
			streams.Day:     func() string { return local.Format(time.DateOnly) },
			streams.Week:    func() string { return fmt.Sprint(local.ISOWeek()) },
			streams.Month:   func() string { return local.Format("2006-01") },
			streams.Quarter: func() string { return fmt.Sprint(local.Year(), int(local.Month()-1)/3) },
			streams.Year:    func() string { return local.Format("2006") },
		}[unit]()
	}
	known := map[string][2]int64{}
	boundsOf := func(at int64) [2]int64 {
		own := name(at)
		if _, ok := known[own]; !ok {
			start, end := at/hour*hour, at/hour*hour
			for name(start-1) == own {
				start -= hour
			}
			for name(end) == own {
				end += hour
			}
			known[own] = [2]int64{start, end}
		}
		return known[own]
	}
	counts, latest := map[windowKey]int64{}, map[windowKey]int64{}
	for i := range int64(100) {
		key := string(rune('a' + random.IntN(3)))
		at := max(max(utc(place.around)-2*days*day, 0)+i*days*hour-random.Int64N(day), 0)
		if edge := boundsOf(at)[random.IntN(2)] - random.Int64N(2); edge >= 0 && max(edge-at, at-edge) < day/2 && i%2 == 0 {
			at = edge
		}
		w := windowOf(key, boundsOf(at)[0], boundsOf(at)[1])
		counts[w], latest[w] = counts[w]+1, max(latest[w], at)
		job.Produce(windowIn.Name, random.Int32N(partitions), record.Record{Key: []byte("k"), Value: []byte(key), Time: at})
		for n := random.IntN(8); live && n > 0; n-- {
			job.Act()
		}
	}
	if err := job.Finish(true); err != nil {
		t.Fatal(err)
	}

	sums, want, got := map[string]int64{}, map[string]string{}, map[string]string{}
	for w, n := range counts {
		start := latest[w] / (2 * day) * (2 * day)
		for _, row := range []string{windowText(w), "over hours:" + windowText(w), windowText(windowOf("tumbling:"+w.Key, start, start+2*day))} {
			sums[row] += n
			want[row] = fmt.Sprint(sums[row])
		}
	}
	for _, e := range job.Read(windowOut.Name, 0) {
		if got[string(e.Key)] = string(e.Value); string(e.Value) == "-" {
			delete(got, string(e.Key))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%ss in %s (-want +got):\n%s", unit, place.zone, diff)
	}
	if late := job.Counters()["late"]; late != 0 {
		t.Errorf("%d records were late", late)
	}
}

func TestCalendarWindowsMayNotCutThroughEarlierOnes(t *testing.T) {
	const india, newYork = "Asia/Kolkata", "America/New_York"
	for i, c := range []struct {
		first, then streams.Windows
		refused     bool
	}{
		{streams.Tumbling(time.Hour), streams.Calendar(streams.Day, india), true},
		{streams.Tumbling(30 * time.Minute), streams.Calendar(streams.Day, india), false},
		{streams.Tumbling(time.Hour), streams.Calendar(streams.Day, newYork), false},
		{streams.Tumbling(2 * time.Hour), streams.Calendar(streams.Day, newYork), true},
		{streams.Tumbling(24 * time.Hour), streams.Calendar(streams.Month, newYork), true},
		{streams.Calendar(streams.Day, ""), streams.Calendar(streams.Month, newYork), true},
		{streams.Calendar(streams.Day, india), streams.Calendar(streams.Year, india), false},
		{streams.Calendar(streams.Week, ""), streams.Calendar(streams.Month, ""), true},
	} {
		top := streams.NewTopology()
		first := streams.CountWindows(streams.ReadStream(top, streams.Topic[string, string]{Name: "in"}), "first", c.first)
		byKey := streams.KeyBy(first.Updates(), func(w streams.Windowed[string], _ int64) string { return w.Key })
		streams.CountWindows(byKey, "then", c.then)
		if _, err := graph.Of(top); (err != nil) != c.refused || c.refused && !strings.Contains(err.Error(), `inside a window of "first"`) {
			t.Errorf("case %d: %v", i, err)
		}
	}
}
