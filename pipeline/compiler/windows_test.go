package compiler

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/streams"
)

// in gives a window's value as it is written, after its key.
func in(key string, start, end int, fields string) string {
	return fmt.Sprintf(`%s {%s,"window_start":%d,"window_end":%d}`, key, fields, start, end)
}

func (j *job) expectCount(name string, want int64) {
	j.tb.Helper()
	if got := j.driver.Counters()[name]; got != want {
		j.tb.Errorf("%s is %d, want %d", name, got, want)
	}
}

func TestEachKindOfWindow(t *testing.T) {
	n := func(start, end, sum int) string { return in("a", start, end, `"sum":`+strconv.Itoa(sum)) }
	for window, want := range map[string][]string{
		"tumbling: 10ms":                          {n(10, 20, 11), n(10, 20, 25), n(20, 30, 22)},
		"tumbling: 10ms, emit: final":             {n(10, 20, 25), n(20, 30, 22)},
		"hopping: 10ms, every: 5ms, emit: final":  {n(5, 15, 25), n(10, 20, 25), n(15, 25, 22), n(20, 30, 22)},
		"sliding: 8ms, emit: final":               {n(3, 11, 11), n(6, 14, 25), n(12, 20, 14), n(14, 22, 36), n(15, 23, 22)},
		"session: 5ms":                            {n(11, 11, 11), "a -", n(11, 14, 25), n(22, 22, 22)},
		"session: 5ms, emit: final, retain: 1d1h": {n(11, 14, 25), n(22, 22, 22)},
	} {
		t.Run(window, func(t *testing.T) {
			j := start(t, `
sources: {in: {time: value}}
steps:
  - {name: sums, window: {`+window+`}, aggregate: {sum: {sum: value}}}
  - to: out
`, 1)
			j.send("in", "a 11", "a 14")
			j.driver.Restart()
			j.send("in", "a 22")
			j.driver.CloseWindows()
			j.expect("out", want...)
		})
	}
}

func TestLateRecordsAreWrittenAsTheyCame(t *testing.T) {
	j := start(t, `
sources: {in: {time: value.t}}
steps:
  - key_by: value.k
  - name: counts
    window: {tumbling: 1s, grace: 0.5s, emit: final, late_to: late, retain: 1h}
    aggregate: {n: {count: true}}
  - filter: value.n > 1
  - map: '[key, value.window_end, value.n]'
  - to: out
`, 1)
	j.send("in", `- {"k":"a","t":100}`, `- {"k":"b","t":1499}`, `- {"k":"a","t":200}`, `- {"k":"a","t":1500}`, `- {"k":"a", "t":300}`)
	j.expect("out", `a ["a",1000,2]`)
	j.expect("late", `a {"k":"a", "t":300}`)
	j.expectCount("late", 1)

	var got []string
	for r, err := range streams.Fetch(t.Context(), streams.Query(j.driver, j.Windows["counts"]), orNull("a"), time.UnixMilli(0), time.UnixMilli(5000)) {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, "a "+string(r.Value))
	}
	if diff := cmp.Diff([]string{in("a", 0, 1000, `"n":2`), in("a", 1000, 2000, `"n":1`)}, got); diff != "" {
		t.Error(diff)
	}
}

func TestWindowsFeedWindowsGroupsAndJoins(t *testing.T) {
	j := start(t, `
sources: {in: {time: value}, names: {as: table, time: 0}}
steps:
  - {from: in, name: short, window: {tumbling: 10ms, emit: final}, aggregate: {n: {count: true}}}
  - {name: long, window: {tumbling: 30ms, emit: final}, aggregate: {peak: {max: value.n}}}
  - join: {with: names, value: '[right, left.window_start, left.peak]'}
  - to: peaks
  - {from: in, name: sums, window: {tumbling: 10ms}, aggregate: {sum: {sum: value}}}
  - {name: all, group_by: value.window_start, aggregate: {sum: {sum: value.sum}}}
  - to: totals
  - {from: short, name: means, join: {with: sums, value: right.sum / left.n}}
  - to: means
`, 1)
	j.send("names", `a "Ana"`)
	j.send("in", "a 1", "a 11", "b 12", "a 13", "a 31")
	j.driver.CloseWindows()
	j.expect("peaks", `a ["Ana",0,2]`, `a ["Ana",30,1]`)
	j.expect("totals", `0 {"sum":1}`, `10 {"sum":11}`, `10 {"sum":23}`, `10 {"sum":36}`, `30 {"sum":31}`)
	j.expect("means", "a 1", "a 12", "b 12", "a 31")
	j.expectCount("late", 0)
}

func TestTheRulesOfTime(t *testing.T) {
	const counting = `
on_error: skip
sources: {in: {time: value}}
steps:
  - {name: counts, window: {tumbling: 1s, emit: final}, aggregate: {n: {count: true}}}
  - to: out
`
	first, second := in("a", 0, 1000, `"n":1`), in("a", 1000, 2000, `"n":1`)
	for rules, want := range map[string][]string{
		"":                nil,
		"idle_after: 10s": {first},
		"idle_after: 10s\nadvance_when_idle: true": {first, second},
	} {
		j := start(t, rules+strings.Replace(counting, "in: {", "in: {topic: [in, quiet], ", 1), 1)
		j.send("in", "a 1", "a 1001")
		for range 4 {
			j.driver.Advance(10 * time.Second)
		}
		j.expect("out", want...)
	}
	for rules, want := range map[string]int64{"": 1, "max_future: 3h": 0, "max_future: none": 0} {
		j := start(t, rules+counting, 1)
		j.send("in", fmt.Sprint("a ", j.driver.Now().Add(2*time.Hour).UnixMilli()))
		j.expectCount("skipped", want)
	}
}
