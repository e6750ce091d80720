package compiler

import (
	stdcmp "cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

// The tests here hold aggregates and top to plain arithmetic on the whole input.

// reading is an input record. N is in tenths, so that the arithmetic is exact.
type reading struct {
	key, group, who string
	n, time         int64
}

func (r reading) json() string {
	return fmt.Sprintf(`{"g":%q,"who":%q,"n":%s}`, r.group, r.who, big.NewRat(r.n, 10).FloatString(1))
}

const everyAggregate = `
      c: {count: true, where: value.n > 0}
      total: {sum: value.n, where: value.who != "w1"}
      low: {min: value.n}
      high: {max: value.who}
      buyers: {count_distinct: value.who}
      about: {approx_distinct: value.who}
      middle: {median: value.n}
      p: {percentile: value.n, p: 0.9, where: value.n < 3}
      spread: {stddev: value.n}
      cheap: {min_by: value.who, by: value.n}
      dear: {max_by: value.who, by: value.n}
      all: {collect: value.n}`

func percentileOf(tenths []int64, p *big.Rat) any {
	if len(tenths) == 0 {
		return nil
	}
	position := new(big.Rat).Mul(p, big.NewRat(int64(len(tenths)-1), 1))
	low := new(big.Int).Quo(position.Num(), position.Denom()).Int64()
	gap := big.NewRat(tenths[min(int(low)+1, len(tenths)-1)]-tenths[low], 10)
	exact, _ := gap.Add(gap.Mul(gap, position.Sub(position, big.NewRat(low, 1))), big.NewRat(tenths[low], 10)).Float64()
	return exact
}

// summary is everyAggregate, with the collected values sorted.
func summary(readings []reading) map[string]any {
	readings = slices.SortedFunc(slices.Values(readings), func(a, b reading) int { return stdcmp.Or(stdcmp.Compare(a.n, b.n), strings.Compare(a.who, b.who)) })
	var tenths, small []int64
	var all []any
	var positive, sum, squares float64
	var total any
	var kept int64
	buyers := map[string]bool{}
	for _, r := range readings {
		tenths, all, buyers[r.who], sum = append(tenths, r.n), append(all, float64(r.n)/10), true, sum+float64(r.n)/10
		if r.n > 0 {
			positive++
		}
		if r.n < 30 {
			small = append(small, r.n)
		}
		if r.who != "w1" {
			kept += r.n
			total = float64(kept) / 10
		}
	}
	var spread any
	for _, r := range readings {
		if squares += math.Pow(float64(r.n)/10-sum/float64(len(readings)), 2); len(readings) > 1 {
			spread = math.Sqrt(squares / float64(len(readings)-1))
		}
	}
	return map[string]any{
		"c": positive, "total": total, "low": all[0], "high": slices.Max(slices.Collect(maps.Keys(buyers))), "buyers": float64(len(buyers)),
		"about": float64(len(buyers)), "middle": percentileOf(tenths, big.NewRat(1, 2)), "p": percentileOf(small, big.NewRat(9, 10)), "spread": spread,
		"cheap": readings[0].who, "dear": readings[len(readings)-1].who, "all": all,
	}
}

// results are a topic's rows by key and window.
type results = map[string]map[string]any

func summaries(readings []reading, groups func(reading) []string) results {
	members, all := map[string][]reading{}, results{}
	for _, r := range readings {
		for _, g := range groups(r) {
			members[g] = append(members[g], r)
		}
	}
	for g, rs := range members {
		all[g] = summary(rs)
	}
	return all
}

// trial is one job on seeded input.
type trial struct {
	*plan.Job
	t   *testing.T
	run *memrun.Job
}

// eachTrial runs a job as a batch, and live with crashes and little memory. Keys' last readings are given to check.
// With deletions, the source is a table.
func eachTrial(t *testing.T, text string, deletions bool, check func(*trial, []reading)) {
	trialsFrom(t, 0, text, deletions, check)
}

func trialsFrom(t *testing.T, first uint64, text string, deletions bool, check func(*trial, []reading)) {
	job := mustLoad(t, "app: test\n"+text)
	g, err := graph.Of(job.Topology)
	if err != nil {
		t.Fatal(err)
	}
	for seed := first; seed < first+uint64(*trials); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, live := rand.New(rand.NewPCG(seed, 18)), seed%3 > 0
			options := memrun.Options{Partitions: 1 + random.IntN(4), Now: 1e9, Dir: t.TempDir()}
			if live {
				options.Chaos, options.CrashEvery, options.Memory = random, 400, int64(seed%3-1)*(32<<10)
			}
			run := memrun.New(g, options)
			defer run.Stop()
			var readings []reading
			for i := range int64(200) {
				r := reading{fmt.Sprint("k", random.IntN(3)), fmt.Sprint("g", random.IntN(3)), fmt.Sprint("w", random.IntN(9)), random.Int64N(90) - 30, 10_000 + 20*i + random.Int64N(150)}
				value := []byte(r.json())
				if deletions {
					r.key = fmt.Sprint("k", random.IntN(25))
					readings = slices.DeleteFunc(readings, func(old reading) bool { return old.key == r.key })
				}
				if deletions && random.IntN(4) == 0 {
					value = nil
				} else {
					readings = append(readings, r)
				}
				run.Produce("in", -1, record.Record{Key: []byte(r.key), Value: value, Time: r.time})
				for n := 0; live && n < 4; n++ {
					run.Act()
				}
			}
			if err := run.Finish(true); err != nil {
				t.Fatal(err)
			}
			check(&trial{job, t, run}, readings)
		})
	}
}

var trials = flag.Int("trials", 3, "how many seeds each comparison with arithmetic runs")

// expect compares both what a table's sink adds up to and what its store has. A window's key is "key start".
func (tr *trial) expect(name string, want results) {
	tr.t.Helper()
	parse := func(into results, key string, text []byte) {
		var value map[string]any
		if err := json.Unmarshal(text, &value); err != nil {
			tr.t.Fatal(err)
		}
		if start, ok := value["window_start"]; ok {
			key = fmt.Sprintf("%s %.0f", key, start)
		}
		if all, ok := value["all"].([]any); ok {
			slices.SortFunc(all, func(a, b any) int { return stdcmp.Compare(a.(float64), b.(float64)) })
		}
		delete(value, "window_start")
		delete(value, "window_end")
		into[key] = value
	}
	got := results{}
	if windows, ok := tr.Windows[name]; ok { // whose tombstones do not say which window they are for
		for r, err := range streams.Query(query.HostOf(tr.run), windows).All(tr.t.Context()) {
			if err != nil {
				tr.t.Fatal(err)
			}
			parse(got, r.Key.Key.Value, []byte(r.Value))
		}
	}
	for _, e := range tr.run.Read(name, 0) {
		if delete(got, string(e.Key)); e.Value != nil {
			parse(got, string(e.Key), e.Value)
		}
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-12, 1e-12)); diff != "" || len(want) == 0 {
		tr.t.Errorf("%s, of %d rows (-want +got):\n%s", name, len(want), diff)
	}
}

func hops(size, every int64, key func(reading) string) func(reading) []string {
	return func(r reading) (windows []string) {
		for start := r.time / every * every; start > r.time-size; start -= every {
			windows = append(windows, fmt.Sprint(key(r), " ", start))
		}
		return windows
	}
}

func groupOf(r reading) string { return r.group }

func TestAggregatesOfAStreamAgreeWithArithmetic(t *testing.T) {
	eachTrial(t, `
sources: {in: {}}
steps:
  - {name: grouped, key_by: value.g}
  - name: totals
    aggregate: &all`+everyAggregate+`
  - to: totals
  - {from: grouped, name: hops, window: {hopping: 1s, every: 500ms}, aggregate: *all}
  - {from: grouped, name: final, window: {tumbling: 300ms, emit: final}, aggregate: *all}
  - to: final
  - {from: grouped, name: sessions, window: {session: 90ms}, aggregate: *all}
  - {from: grouped, name: slides, window: {sliding: 200ms}, aggregate: *all}
`, false, func(tr *trial, readings []reading) {
		tr.expect("totals", summaries(readings, func(r reading) []string { return []string{r.group} }))
		tr.expect("hops", summaries(readings, hops(1000, 500, groupOf)))
		tr.expect("final", summaries(readings, hops(300, 300, groupOf)))
		tr.expect("sessions", summaries(readings, func(r reading) []string {
			start := r.time
			for _, earlier := range slices.SortedFunc(slices.Values(readings), func(a, b reading) int { return stdcmp.Compare(b.time, a.time) }) {
				if earlier.group == r.group && earlier.time < start && earlier.time >= start-90 {
					start = earlier.time
				}
			}
			return []string{fmt.Sprint(r.group, " ", start)}
		}))
		tr.expect("slides", summaries(readings, func(r reading) (windows []string) {
			for _, other := range readings {
				for _, start := range []int64{other.time - 200, other.time + 1} {
					if other.group == r.group && start <= r.time && r.time <= start+200 {
						windows = append(windows, fmt.Sprint(r.group, " ", start))
					}
				}
			}
			slices.Sort(windows)
			return slices.Compact(windows)
		}))
	})
}

func TestAggregatesOfWindowsCountEachOnce(t *testing.T) {
	eachTrial(t, `
sources: {in: {}}
steps:
  - name: short
    window: {tumbling: 40ms}
    aggregate: {n: {sum: value.n}, who: {min: value.who}, g: {max: value.g}}
  - {name: grouped, key_by: value.g}
  - name: totals
    aggregate: &all`+everyAggregate+`
  - to: totals
  - {from: grouped, name: long, window: {tumbling: 4s, emit: final}, aggregate: *all}
  - {from: short, name: groups, group_by: value.g, aggregate: *all}
  - to: groups
`, false, func(tr *trial, readings []reading) {
		short := map[string]reading{}
		for _, r := range readings {
			window := fmt.Sprint(r.key, r.time/40)
			if so, ok := short[window]; ok {
				r.n, r.who, r.group = r.n+so.n, min(r.who, so.who), max(r.group, so.group)
			}
			short[window] = r
		}
		readings = slices.Collect(maps.Values(short))
		tr.expect("totals", summaries(readings, func(r reading) []string { return []string{r.group} }))
		tr.expect("groups", summaries(readings, func(r reading) []string { return []string{r.group} }))
		tr.expect("long", summaries(readings, hops(4000, 4000, groupOf)))
	})
}

func TestAnExpiredRowTakesItsValuesAlong(t *testing.T) {
	j := start(t, `
sources: {in: {time: value.at, time_format: unix}}
steps:
  - name: seen
    aggregate: {n: {count_distinct: value.v}, middle: {median: value.v}}
    store: {retention: 10s}
  - to: out
`, 1)
	for v := range 200 { // more than are deleted at once
		j.send("in", fmt.Sprintf(`a {"at":1,"v":%d}`, v))
	}
	streamtest.Read(j.driver, raw("out"))
	j.send("in", `a {"at":15,"v":7}`, `a {"at":16,"v":1000}`)
	j.expect("out", "a -", `a {"n":1,"middle":7}`, `a {"n":2,"middle":503.5}`)
}

// best ranks rows by a field, and then by key.
func best(rows results, n int, by string, sign float64, group func(key string, row map[string]any) string) results {
	keys, ranks, kept := slices.Sorted(maps.Keys(rows)), map[string]int{}, results{}
	slices.SortStableFunc(keys, func(a, b string) int { return stdcmp.Compare(sign*rows[b][by].(float64), sign*rows[a][by].(float64)) })
	for _, key := range keys {
		g := group(key, rows[key])
		if ranks[g]++; ranks[g] <= n {
			kept[key] = maps.Clone(rows[key])
			kept[key]["rank"] = float64(ranks[g])
		}
	}
	return kept
}

func TestGroupsAndTopFollowATable(t *testing.T) {
	eachTrial(t, `
sources: {in: {as: table}}
steps:
  - name: groups
    group_by: value.g
    aggregate:`+everyAggregate+`
  - to: groups
  - {from: in, name: greatest, top: {n: 4, by: value.n}}
  - to: greatest
  - {from: in, name: least, top: {n: 2, by: value.n, per: value.g, order: ascending}}
  - to: least
  - {name: leaders, group_by: value.rank, aggregate: {n: {count: true}}}
  - to: leaders
`, true, func(tr *trial, readings []reading) {
		tr.expect("groups", summaries(readings, func(r reading) []string { return []string{r.group} }))
		rows, leaders := results{}, results{}
		for _, r := range readings {
			rows[r.key] = map[string]any{"g": r.group, "who": r.who, "n": float64(r.n) / 10}
		}
		tr.expect("greatest", best(rows, 4, "n", 1, func(string, map[string]any) string { return "" }))
		least := best(rows, 2, "n", -1, func(_ string, row map[string]any) string { return row["g"].(string) })
		tr.expect("least", least)
		for _, row := range least {
			n, _ := leaders[fmt.Sprint(row["rank"])]["n"].(float64)
			leaders[fmt.Sprint(row["rank"])] = map[string]any{"n": n + 1}
		}
		tr.expect("leaders", leaders)
	})
}

func TestTopRanksEachWindowApart(t *testing.T) {
	eachTrial(t, `
sources: {in: {}}
steps:
  - {name: keyed, key_by: value.who}
  - {name: open, window: {tumbling: 500ms}, aggregate: {n: {count: true}}}
  - {name: so-far, top: {n: 3, by: value.n}}
  - {from: keyed, name: closed, window: {tumbling: 500ms, emit: final}, aggregate: {n: {count: true}}}
  - {name: corrected, top: {n: 3, by: value.n}}
  - {from: keyed, name: patient, window: {tumbling: 500ms, grace: 200ms, emit: final}, aggregate: {n: {count: true}}}
  - {name: once, top: {n: 3, by: value.n}}
  - to: once
`, false, func(tr *trial, readings []reading) {
		counts := summaries(readings, hops(500, 500, func(r reading) string { return r.who }))
		for key, row := range counts {
			counts[key] = map[string]any{"n": float64(len(row["all"].([]any)))}
		}
		want := best(counts, 3, "n", 1, func(key string, _ map[string]any) string { return strings.Fields(key)[1] })
		for _, name := range []string{"so-far", "corrected", "once"} {
			tr.expect(name, want)
		}
		if got := len(tr.run.Read("once", 0)); got != len(want) {
			tr.t.Errorf("%d final rows came out as %d records", len(want), got)
		}
	})
}

func TestARowThatACorrectionPushesOutOfATopLeavesWhatFollows(t *testing.T) {
	eachTrial(t, `
sources: {in: {}, names: {as: table}}
steps:
  - {from: in, key_by: value.who}
  - {name: closed, window: {tumbling: 200ms, emit: final}, aggregate: {n: {count: true}}}
  - {name: best, top: {n: 3, by: value.n}}
  - {name: rows, map: '{who: key, rank: value.rank, start: value.window_start}'}
  - {name: named, join: {with: names, kind: left, value: left}}
  - to: by-who
  - {name: first, filter: value.rank == 1}
  - to: firsts
  - {from: rows, key_by: value.rank}
  - to: by-rank
  - {from: rows, key_by: '"all"'}
  - to: together
  - {from: rows, key_by: 'value.who + " " + string(value.start)'}
  - {name: kept, latest: {}}
  - to: kept
`, false, func(tr *trial, readings []reading) {
		counts := summaries(readings, hops(200, 200, func(r reading) string { return r.who }))
		for key, row := range counts {
			counts[key] = map[string]any{"n": float64(len(row["all"].([]any)))}
		}
		var all, firsts []string
		for key, row := range best(counts, 3, "n", 1, func(key string, _ map[string]any) string { return strings.Fields(key)[1] }) {
			who, start, _ := strings.Cut(key, " ")
			if all = append(all, fmt.Sprintf(`{"who":%q,"rank":%v,"start":%s}`, who, row["rank"], start)); row["rank"] == 1.0 {
				firsts = append(firsts, all[len(all)-1])
			}
		}
		for topic, want := range map[string][]string{"by-who": all, "firsts": firsts, "by-rank": all, "together": all, "kept": all} {
			if diff := cmp.Diff(slices.Sorted(slices.Values(want)), tr.standing(topic)); diff != "" {
				tr.t.Errorf("%s (-want +got):\n%s", topic, diff)
			}
		}
	})
}

func TestWhatACorrectionTakesAwayLeavesASinkAndALatest(t *testing.T) {
	const first = 28 // which has a row leave one group before the next ranks it, with an earlier time
	trialsFrom(t, first, `
sources: {in: {}}
steps:
  - key_by: value.who
  - {name: closed, window: {tumbling: 200ms, emit: final}, aggregate: {n: {count: true}}}
  - {name: rows, map: '{who: key, n: value.n, start: value.window_start}'}
  - key_by: value.n
  - filter: value.n % 2 == 1
  - to: odd
  - {from: rows, key_by: nil}
  - filter: value.n % 2 == 1
  - to: keyless
  - {from: rows, name: best, top: {n: 1000, by: value.n, per: value.n}}
  - map: '{who: key, n: value.n, start: value.start}'
  - key_by: 'value.who + " " + string(value.start)'
  - {name: kept, latest: {}}
  - to: kept
`, false, func(tr *trial, readings []reading) {
		var all, odd []string
		for key, row := range summaries(readings, hops(200, 200, func(r reading) string { return r.who })) {
			who, start, _ := strings.Cut(key, " ")
			n := len(row["all"].([]any))
			if all = append(all, fmt.Sprintf(`{"who":%q,"n":%d,"start":%s}`, who, n, start)); n%2 == 1 {
				odd = append(odd, all[len(all)-1])
			}
		}
		for topic, c := range map[string][2][]string{"odd": {odd, tr.standing("odd")}, "keyless": {odd, tr.notWithdrawn("keyless")}, "kept": {all, tr.standing("kept")}} {
			if diff := cmp.Diff(slices.Sorted(slices.Values(c[0])), c[1]); diff != "" {
				tr.t.Errorf("%s (-want +got):\n%s", topic, diff)
			}
		}
	})
}

// notWithdrawn returns, in order, the values of a topic with no keys, less those that its tombstones name.
func (tr *trial) notWithdrawn(topic string) (values []string) {
	counts := map[string]int{}
	for _, e := range tr.run.Read(topic, 0) {
		if e.Value != nil {
			counts[string(e.Value)]++
		}
		for _, h := range e.Headers {
			if h.Key == record.WithdrawnHeader {
				counts[string(h.Value)]--
			}
		}
	}
	for value, n := range counts {
		values = append(values, slices.Repeat([]string{value}, n)...)
	}
	return slices.Sorted(slices.Values(values))
}

// standing returns, in order, the last value for each key, window and who that no tombstone of its key and window has followed.
func (tr *trial) standing(topic string) (values []string) {
	rows := map[string]map[jsonval.Value]string{}
	for _, e := range tr.run.Read(topic, 0) {
		start, _, _ := record.WindowOf(e.Headers, topic)
		key, row := fmt.Sprint(string(e.Key), " ", start), jsonval.Value(e.Value)
		if e.Value == nil || rows[key] == nil {
			rows[key] = map[jsonval.Value]string{}
		}
		if e.Value != nil {
			rows[key][row.Field("who")+row.Field("start")] = string(row)
		}
	}
	for _, of := range rows {
		values = slices.AppendSeq(values, maps.Values(of))
	}
	return slices.Sorted(slices.Values(values))
}
