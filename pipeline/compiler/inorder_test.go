package compiler

import (
	stdcmp "cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

// expectEach compares the last result for each record with its own fields and what added makes of its key's records up to it.
func (tr *trial) expectEach(topic string, readings []reading, added func(upTo []reading) map[string]any) {
	tr.t.Helper()
	parse := func(text []byte) (value map[string]any) {
		if err := json.Unmarshal(text, &value); err != nil {
			tr.t.Fatal(err)
		}
		return value
	}
	id := func(key string, time int64, value map[string]any) string {
		return fmt.Sprint(key, time, value["g"], value["who"], value["n"])
	}
	want, got, before := results{}, results{}, map[string][]reading{}
	for _, r := range slices.SortedStableFunc(slices.Values(readings), func(a, b reading) int { return stdcmp.Compare(a.time, b.time) }) {
		value := parse([]byte(r.json()))
		before[r.key] = append(before[r.key], r)
		maps.Copy(value, added(before[r.key]))
		want[id(r.key, r.time, value)] = value
	}
	for _, e := range tr.run.Read(topic, 0) {
		value := parse(e.Value)
		got[id(string(e.Key), e.Time, value)] = value
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-12, 1e-12)); diff != "" {
		tr.t.Errorf("%s (-want +got):\n%s", topic, diff)
	}
}

func framed(frame []reading) map[string]any {
	fields, inOrder := summary(frame), []any{}
	for _, r := range frame {
		inOrder = append(inOrder, float64(r.n)/10)
	}
	fields["all"], fields["opening"], fields["closing"] = inOrder, inOrder[0], inOrder[len(inOrder)-1]
	return fields
}

func TestOverAndLagAgreeWithArithmetic(t *testing.T) {
	eachTrial(t, `
sources: {in: {}}
steps:
  - name: five
    over: {rows: 5}
    aggregate: &all`+everyAggregate+`
      opening: {first: value.n}
      closing: {last: value.n}
  - to: five
  - {from: in, name: recent, over: {within: 300ms}, aggregate: *all}
  - to: recent
  - {from: in, name: running, over: {rows: all}, aggregate: *all}
  - to: running
  - {from: in, name: lagged, lag: {previous: value.n, before: {of: value.who, rows: 3}}}
  - to: lagged
`, false, func(tr *trial, readings []reading) {
		tr.expectEach("five", readings, func(upTo []reading) map[string]any { return framed(upTo[max(len(upTo)-5, 0):]) })
		tr.expectEach("recent", readings, func(upTo []reading) map[string]any {
			return framed(upTo[slices.IndexFunc(upTo, func(r reading) bool { return r.time >= upTo[len(upTo)-1].time-300 }):])
		})
		tr.expectEach("running", readings, framed)
		tr.expectEach("lagged", readings, func(upTo []reading) map[string]any {
			fields, n := map[string]any{"previous": nil, "before": nil}, len(upTo)-1
			if n >= 1 {
				fields["previous"] = float64(upTo[n-1].n) / 10
			}
			if n >= 3 {
				fields["before"] = upTo[n-3].who
			}
			return fields
		})
	})
}

// sendTimed takes records like "k=v@ms", and expectTimed compares results in that form.
func (j *job) sendTimed(topic string, records ...string) {
	for _, r := range records {
		parts := strings.FieldsFunc(r, func(c rune) bool { return c == '=' || c == '@' })
		ms, _ := strconv.ParseInt(parts[2], 10, 64)
		streamtest.SendRecord(j.driver, raw(topic), streams.Record[Key, Key]{Key: orNull(parts[0]), Value: orNull(parts[1]), Time: time.UnixMilli(ms)})
	}
}

func (j *job) expectTimed(topic string, want ...string) {
	j.tb.Helper()
	var got []string
	for _, r := range streamtest.Read(j.driver, raw(topic)) {
		got = append(got, fmt.Sprintf("%s=%s@%d", r.Key.Value, r.Value.Value, r.Time.UnixMilli()))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		j.tb.Errorf("%s (-want +got):\n%s", topic, diff)
	}
}

func TestFirstKeepsTheOrderOfEqualTimesAfterACorrection(t *testing.T) {
	j := start(t, "sources: {in: {}}\nsteps: [{name: o, over: {rows: 2}, aggregate: {f: {first: value}}}, {map: value.f}, {to: out}]", 1)
	j.sendTimed("in", "k=1@1", "k=2@1", "k=3@1", "k=5@3", "k=4@2")
	j.expectTimed("out", "k=1@1", "k=1@1", "k=2@1", "k=3@3", "k=3@2", "k=4@3")
}

func TestOverFollowsTheCorrectionsOfLag(t *testing.T) {
	j := start(t, `
sources: {in: {}}
steps:
  - {name: lagged, lag: {before: value}}
  - map: '{rise: value.value - (value.before ?? 0)}'
  - {name: steepest, over: {rows: all}, aggregate: {most: {max: value.rise}}}
  - to: out`, 1)
	j.sendTimed("in", "k=1@1", "k=9@3", "k=5@2")
	j.expectTimed("out", `k={"rise":1,"most":1}@1`, `k={"rise":8,"most":8}@3`, `k={"rise":4,"most":4}@2`,
		`k={"rise":8,"most":8}@3`, `k={"rise":8,"most":8,"withdrawn":true}@3`, `k={"rise":4,"most":4}@3`)
}

func TestASinkHearsOfACorrectedRecordThatFailsAFilter(t *testing.T) {
	for name, step := range map[string]string{
		"over":    "{name: s, over: {rows: 2}, aggregate: {n: {sum: value}}}",
		"a join":  "{name: s, over: {rows: 2}, aggregate: {n: {sum: value}}}, {join: {with: rows, kind: left, value: left}}",
		"a list":  "{name: s, over: {rows: 2}, aggregate: {n: {sum: value}}}, {flat_map: '[value, {n: 99}]'}",
		"a merge": "{name: s, over: {rows: 2}, aggregate: {n: {sum: value}}}, {merge: [s, quiet]}",
		"lag":     "{name: s, lag: {before: value}}, {map: '{value: value.value, n: value.value + (value.before ?? 0)}'}",
	} {
		t.Run(name, func(t *testing.T) {
			sources := map[string]string{"a join": ", rows: {as: table}", "a merge": ", quiet: {}"}[name]
			j := start(t, "sources: {in: {}"+sources+"}\nsteps: [{from: in, "+step[1:]+", {filter: value.n < 10}, {map: value.n}, {to: out}]", 1)
			j.sendTimed("in", "k=1@1", "k=5@5")
			j.expectTimed("out", "k=1@1", "k=6@5")
			j.sendTimed("in", "k=2@2")
			j.expectTimed("out", "k=3@2", "k=7@5")
			j.sendTimed("in", "k=6@3")
			expectWithdrawals(t, j.driver, "8@3", "-@5", "was 7")
		})
	}
}

func expectWithdrawals(t *testing.T, d *streamtest.Driver, want ...string) {
	t.Helper()
	var got []string
	for _, r := range streamtest.Read(d, raw("out")) {
		got = append(got, fmt.Sprintf("%s@%d", orDash(r.Value), r.Time.UnixMilli()))
		for _, h := range r.Headers {
			if h.Key == record.WithdrawnHeader {
				got = append(got, "was "+string(h.Value))
			}
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestASinkHearsOfACorrectionAfterFinalWindows(t *testing.T) {
	j := start(t, `
sources: {in: {}}
steps:
  - {name: w, window: {tumbling: 10ms, emit: final}, aggregate: {n: {sum: value}}}
  - {name: s, over: {rows: all}, aggregate: {total: {sum: value.n}}}
  - filter: value.total < 10
  - map: value.total
  - to: out`, 1)
	j.sendTimed("in", "k=1@1", "k=2@21", "other=99@100")
	j.expectTimed("out", "k=1@1", "k=3@21")
	j.sendTimed("in", "k=8@11")
	expectWithdrawals(t, j.driver, "9@11", "-@21", "was 3")
}

func TestASinkHearsWhichRecordOfAKeyIsNoLongerAlone(t *testing.T) {
	j := start(t, `
sources: {orders: {}, payments: {}}
steps:
  - {from: orders, name: paid, join: {with: payments, kind: left, before: 0s, after: 5ms}}
  - filter: (value.right == nil) != (value.left == 1)
  - map: value.left
  - to: out`, 1)
	j.sendTimed("orders", "k=1@1", "k=2@2", "k=3@50", "other=1@100")
	j.sendTimed("payments", "other=0@200")
	j.expectTimed("out", "k=2@2", "k=3@50")
	j.sendTimed("payments", "k=0@3")
	expectWithdrawals(t, j.driver, "1@3", "-@2", "was 2")
}

func TestAbsencesAndSequences(t *testing.T) {
	j := start(t, `
sources: {in: {}}
steps:
  - {name: silent, absent: {for: 10ms}}
  - to: silent
  - from: in
    name: bought
    sequence: {within: 30ms, grace: 0s, late_to: late, steps: [{viewed: value == 1}, {not: value == 2}, {paid: value >= 3}]}
  - to: bought`, 1)
	j.sendTimed("in", "k=1@1", "k=2@2", "k=3@3", "k=1@4", "k=4@20", "k=5@12")
	j.expectTimed("silent",
		`k={"status":"quiet","since":4,"last":1,"withdrawn":false}@14`, `k={"status":"back","since":4,"last":1,"withdrawn":false}@20`,
		`k={"status":"quiet","since":4,"last":1,"withdrawn":true}@14`, `k={"status":"back","since":4,"last":1,"withdrawn":true}@20`)
	j.expectTimed("bought", `k={"viewed":1,"paid":4,"match_start":4,"match_end":20,"withdrawn":false}@20`)
	j.expectTimed("late", "k=5@12")
}

func TestMistakesInStepsInOrder(t *testing.T) {
	const count = "aggregate: {n: {count: true}}"
	for step, want := range map[string]string{
		"over: {}, " + count:                                "over in the step s needs either rows or within",
		"over: {rows: 0}, " + count:                         `rows cannot be "0"`,
		"over: {rows: 1}, window: {tumbling: 1h}, " + count: "window does not go with over",
		"over: {within: 1h, retain: 1m}, " + count:          "the step s cannot keep its records for only 1m0s",
		"over: {rows: 2}":                                   "over needs aggregate beside it",
		"absent: {for: 1h}}, {filter: value.status > 1":     "value.status",
		"lag: {}":                                                        "the step s needs a field to add",
		"lag: {a: value}, over: {rows: 2}":                               "over takes no rows beside lag",
		"absent: {for: 1h}, store: {retention: 1m}":                      `"s" cannot forget a key after 1m0s`,
		"sequence: {within: 1h, steps: [{a: true}]}":                     "a sequence has 2 to 32 steps, and the step s has 1",
		"sequence: {within: 1h, steps: [{not: true}, {a: true}]}":        "the step s cannot start with not",
		"sequence: {within: 1h, steps: [{a: true}, {a: true}]}":          `the result of the step s cannot have another field "a"`,
		"sequence: {within: 1h, steps: [{a: true, b: true}, {c: true}]}": "is one NAME: CONDITION",
	} {
		if _, mistakes := loadText(t, "app: a\nsources: {in: {}}\nsteps: [{name: s, "+step+"}]"); len(mistakes) != 1 || !strings.Contains(mistakes[0], want) {
			t.Errorf("%s: got %q, want %q", step, mistakes, want)
		}
	}
}
