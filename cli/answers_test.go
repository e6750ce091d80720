package cli

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// These run small jobs on untidy input with nothing set, as a user would, and want the right answer.

type object = map[string]any

// at returns the milliseconds of a time of day on 1 March 2024.
func at(clock string) int64 {
	t, err := time.Parse(time.DateTime, "2024-03-01 "+clock+":00")
	if err != nil {
		panic(err)
	}
	return t.UnixMilli()
}

func event(key, clock string, n any) object { return object{"k": key, "t": at(clock), "n": n} }

func jsonLines(rows []object) string {
	var text strings.Builder
	for _, row := range rows {
		_ = json.NewEncoder(&text).Encode(row)
	}
	return text.String()
}

// trial is a job of its own. In its pipelines, @ stands for the start of its topics' names.
type trial struct {
	job
	t *testing.T
}

func newTrial(t *testing.T) trial {
	t.Parallel()
	return trial{newJob(t), t}
}

func (j trial) pipeline(text string) string {
	return "app: " + j.app + "\n" + strings.ReplaceAll(text, "@", j.app+"-")
}

// put writes rows to a topic, by the key k and the time t unless flags say otherwise.
func (j trial) put(topic string, partitions int, rows []object, flags ...string) {
	j.t.Helper()
	if flags == nil {
		flags = []string{"--key", "value.k", "--time", "value.t"}
	}
	j.produce.args = []string{"produce", j.app + "-" + topic, "--partitions", fmt.Sprint(partitions)}
	j.produce.with(flags...).reading(jsonLines(rows)).exits(j.t, 0)
}

func (j trial) toTheEnd(pipeline string, flags ...string) call {
	return j.of(j.t, j.pipeline(pipeline)).run.with("--until-end").with(flags...)
}

// finish runs a pipeline to the end, and returns all that @out has.
func (j trial) finish(pipeline string, flags ...string) *process {
	j.t.Helper()
	j.toTheEnd(pipeline, flags...).exits(j.t, 0)
	return j.read("out")
}

func (j trial) read(topic string) *process {
	j.t.Helper()
	j.consume.args = []string{"consume", j.app + "-" + topic, "--until-end"}
	return j.consume.exits(j.t, 0)
}

// onFile runs a pipeline whose one source is a.
func (j trial) onFile(pipeline string, rows []object) call {
	return levada("run", writeFile(j.t, "job.yaml", j.pipeline(pipeline)), "--input", "a=-").reading(jsonLines(rows))
}

// values returns each printed record's key, and its value unless that is a tombstone.
func (p *process) values() iter.Seq2[string, object] {
	return func(yield func(string, object) bool) {
		for _, r := range p.records() {
			var key string
			var value object
			_, _ = json.Unmarshal(r.Key, &key), json.Unmarshal(r.Value, &value)
			if value != nil && !yield(key, value) {
				return
			}
		}
	}
}

// last returns the last n of each key, or of each key and window.
func (p *process) last() map[string]string {
	last := map[string]string{}
	for key, value := range p.values() {
		if start, ok := value["window_start"].(float64); ok {
			key += time.UnixMilli(int64(start)).UTC().Format(" 15:04")
		}
		last[key] = fmt.Sprint(value["n"])
	}
	return last
}

// current returns the n of each key that has not been deleted.
func (p *process) current() map[string]string {
	last := p.last()
	deleted := map[string]bool{}
	for _, r := range p.records() {
		deleted[strings.Trim(string(r.Key), `"`)] = string(r.Value) == "null"
	}
	maps.DeleteFunc(last, func(key, _ string) bool { return deleted[key] })
	return last
}

func summing(window string, more ...string) string {
	return "sources: {a: {topic: '@a', key: value.k, time: value.t}}\nsteps:\n" +
		"  - {name: w, window: {" + window + "}, aggregate: {n: {sum: value.n}}}\n" + strings.Join(more, "") + "  - to: '@out'\n"
}

var shuffled = []object{event("x", "10:05", 500), event("x", "12:00", 1), event("x", "10:10", 10)}

func TestAFileThatIsNotInTimeOrder(t *testing.T) {
	p := newTrial(t).onFile(summing("tumbling: 1h, grace: 0s, emit: final"), shuffled).exits(t, 0)
	equal(t, p.last(), map[string]string{"x 10:00": "510", "x 12:00": "1"})
}

func TestARecordBehindCorrectsItsWindow(t *testing.T) {
	j := newTrial(t)
	j.put("a", 1, shuffled)
	equal(t, j.finish(summing("tumbling: 1h")).last(), map[string]string{"x 10:00": "510", "x 12:00": "1"})
}

func TestARecordPastAStatedGraceIsParkedAsTheStepGotIt(t *testing.T) {
	for name, rekey := range map[string]string{"directly": "", "after a repartition": "  - key_by: value.k + '!'\n"} {
		t.Run(name, func(t *testing.T) {
			j := newTrial(t)
			j.put("a", 1, shuffled)
			job := strings.Replace(summing("tumbling: 1h, grace: 0s"), "steps:\n", "steps:\n"+rekey, 1)
			j.toTheEnd(job).exits(t, 0).says("1 late, 0 with a null key; late records are parked in " + j.app + "-late")
			parked := j.read("late").records()
			equal(t, len(parked), 1)
			equal(t, string(parked[0].Value)+"\n", jsonLines(shuffled[2:]))
			equal(t, parked[0].DeadLetter.Step+": "+parked[0].DeadLetter.Cause, "w: its window takes no more records")
		})
	}
}

func TestAStepAfterAWindowReplacesItsEarlierResult(t *testing.T) {
	job := summing("tumbling: 1h", "  - {name: total, aggregate: {n: {sum: value.n}, least: {min: value.n}, windows: {count: true}}}\n")
	rows := []object{event("x", "10:00", 1), event("x", "10:01", 1), event("x", "11:00", 5), event("x", "10:02", 1)}
	equal(t, newTrial(t).onFile(job, rows).with("--sort-by-time=false").exits(t, 0).pairs(), []string{
		`"x"={"n":1,"least":1,"windows":1}`, `"x"={"n":2,"least":2,"windows":1}`,
		`"x"={"n":7,"least":2,"windows":2}`, `"x"={"n":8,"least":3,"windows":2}`,
	})
}

func TestAnEmptyPartitionHoldsNoWindowOpenInARunToTheEnd(t *testing.T) {
	j := newTrial(t)
	j.put("a", 4, []object{event("x", "10:00", 1), event("x", "11:00", 2), event("x", "12:00", 3)})
	job := strings.Replace(summing("tumbling: 1h, emit: final"), "steps:\n", "steps:\n  - key_by: '\"all\"'\n", 1)
	equal(t, j.finish(job).last(), map[string]string{"all 10:00": "1", "all 11:00": "2"})
}

func TestARedrivenRecordReachesItsWindowWhileThatIsKept(t *testing.T) {
	for window, want := range map[string]string{"": "510", ", grace: 0s, retain: 1d": "510", ", grace: 0s": "10"} {
		t.Run(window, func(t *testing.T) {
			j := newTrial(t)
			j.put("a", 1, append([]object{event("x", "10:05", 10), event("x", "10:10", "500")}, slices.Repeat([]object{event("x", "12:00", 1)}, 70)...))
			job := func(n string) string {
				return "on_error: {dead_letter: '@dead'}\n" +
					strings.Replace(summing("tumbling: 1h"+window), "steps:\n", "steps:\n  - map: '{n: "+n+"}'\n", 1)
			}
			j.finish(job("value.n + 0"))
			j.run.args = []string{"redrive", writeFile(t, "job.yaml", j.pipeline(job("int(value.n)")))}
			j.run.exits(t, 0)
			equal(t, j.finish(job("int(value.n)"), "--keep", "w").last(), map[string]string{"x 10:00": want, "x 12:00": "70"})
			if want == "10" {
				equal(t, j.read("late").pairs(), []string{`"x"={"n":500}`})
			}
		})
	}
}

func TestLatestGoesByEventTime(t *testing.T) {
	j := newTrial(t)
	j.put("a", 1, []object{event("p", "12:00", "shipped"), event("p", "10:00", "placed")})
	job := "sources: {a: {topic: '@a'}}\nsteps:\n  - key_by: '\"o1\"'\n  - {name: l, latest: {}}\n  - to: '@out'\n"
	equal(t, j.finish(job).last(), map[string]string{"o1": "shipped"})
}

func TestDedupeThenLatestEndsOnEachKeysLastState(t *testing.T) {
	j, want := newTrial(t), map[string]string{}
	var rows []object
	for i := range 200 {
		row := event(fmt.Sprint("o", i/4), "10:00", i%4)
		row["id"], want[fmt.Sprint("o", i/4)] = i, "3"
		rows = append(rows, row, row)
	}
	j.put("a", 4, rows)
	j.toTheEnd("sources: {a: {topic: '@a'}}\nsteps:\n  - {name: d, dedupe: {by: value.id, within: 1h}}\n"+
		"  - {name: l, latest: {}}\n  - to: '@out'\n").exits(t, 0).says("200 duplicates")
	equal(t, j.read("out").last(), want)
}

func TestRecordsAreInTimeOrderAfterARepartition(t *testing.T) {
	const job = "sources: {a: {topic: '@a'}}\nsteps:\n  - key_by: '\"card\"'\n" +
		"  - {name: s, aggregate: {n: {count: true}, newest: {max: value.n}}}\n  - to: '@out'\n"
	rows := make([]object, 8000)
	for i := range rows {
		rows[i] = object{"k": fmt.Sprint("shop", i%16), "t": at("00:00") + int64(i)*1000, "n": i + 1}
	}
	inOrder := func(t *testing.T, out *process) {
		equal(t, len(out.records()), len(rows))
		for _, total := range out.values() {
			if total["n"] != total["newest"] {
				t.Fatalf("a record was taken before an earlier one: %v", total)
			}
		}
	}
	t.Run("on a replay with little memory", func(t *testing.T) {
		j := newTrial(t)
		j.put("a", 4, rows)
		inOrder(t, j.finish(job, "--memory", "1MiB"))
	})
	t.Run("live", func(t *testing.T) {
		j := newTrial(t)
		j.put("a", 4, rows[:1])
		node := j.of(t, j.pipeline(job)).run.start(t)
		j.await(t, 1)
		for _, row := range rows[1:20] {
			j.put("a", 4, []object{row})
		}
		node.signal(syscall.SIGKILL).exits(-1)
		j.put("a", 4, rows[20:])
		node = j.of(t, j.pipeline(job)).run.start(t)
		j.await(t, len(rows))
		node.signal(syscall.SIGINT).exits(0)
		inOrder(t, j.read("out"))
	})
}

const lookUp = "sources: {a: {topic: '@a'}, b: {topic: '@b', as: table}}\nsteps:\n" +
	"  - {from: a, join: {with: b, on: value.p, value: '{n: right.n}'}}\n  - to: '@out'\n"

func TestAnOrderGetsThePriceOfItsOwnTime(t *testing.T) {
	j, want := newTrial(t), map[string]string{}
	var prices, orders []object
	for i := range 40 {
		prices = append(prices, event(fmt.Sprint("p", i%20), []string{"09:00", "11:00"}[i/20], []int{10, 99}[i/20]))
	}
	for i := range 2000 {
		orders = append(orders, object{"k": fmt.Sprint("o", i), "p": fmt.Sprint("p", i%20), "t": at("10:00") + int64(i)*3600})
		want[fmt.Sprint("o", i)] = []string{"10", "99"}[i/1000]
	}
	j.put("b", 2, prices)
	j.put("a", 4, orders)
	equal(t, j.finish(lookUp).last(), want)
}

func TestATableLoadedTodayJoinsLastYearsStream(t *testing.T) {
	j := newTrial(t)
	j.put("b", 1, []object{{"k": "x", "n": "Lisbon"}}, "--key", "value.k")
	j.put("a", 1, []object{{"k": "o1", "p": "x", "t": at("10:00")}, {"k": "o2", "p": "y", "t": at("10:00")}})
	j.toTheEnd(lookUp).exits(t, 0).says("1 with no row to join")
	equal(t, j.read("out").last(), map[string]string{"o1": "Lisbon"})
}

func TestAStragglerForAnExpiredTotalDoesNotHideIt(t *testing.T) {
	for name, c := range map[string]struct{ later, straggler, want string }{
		"it goes on from the total":  {"11:10", "10:30", "105"},
		"or is parked, if it is due": {"11:10", "10:01", "100"},
		"after a lone leap":          {"13:00", "10:01", "105"},
	} {
		t.Run(name, func(t *testing.T) {
			j := newTrial(t)
			j.put("a", 1, []object{event("x", "10:00", 100), event("y", "10:30", 1), event("y", c.later, 1), event("x", c.straggler, 5)})
			if equal(t, j.finish(retaining("1h")).last()["x"], c.want); c.want == "100" {
				equal(t, j.read("late").last(), map[string]string{"x": "5"})
			}
		})
	}
}

func TestAStragglerIsNotAddedToATotalThatBeganAfterItsOwnExpired(t *testing.T) {
	j := newTrial(t)
	j.put("a", 1, []object{event("x", "10:00", 100), event("x", "13:30", 1), event("x", "10:05", 10)})
	equal(t, j.finish(retaining("1h")).last(), map[string]string{"x": "1"})
	equal(t, j.read("late").last(), map[string]string{"x": "10"})
}

const twoSources = "sources:\n  a: {topic: '@a', key: value.k, time: value.t}\n  b: {topic: '@b', key: value.k, time: value.t, as: %s}\nsteps:\n"

func TestAWindowsResultLeavesTheGroupThatAJoinGaveIt(t *testing.T) {
	j := newTrial(t)
	j.put("b", 1, []object{event("x", "09:00", "north"), event("x", "10:30", "south")})
	j.put("a", 1, []object{event("x", "10:00", 5), event("x", "10:40", 5)})
	last := j.finish(fmt.Sprintf(twoSources, "table") + `  - {from: a, name: w, window: {tumbling: 1h}, aggregate: {n: {sum: value.n}}}
  - join: {with: b, value: '{n: left.n, region: right.n}'}
  - key_by: value.region
  - {name: s, aggregate: {n: {sum: value.n}}}
  - to: '@out'
`).current()
	equal(t, last, map[string]string{"south": "10"})
}

func TestLatestLetsGoOfAResultThatIsTakenBack(t *testing.T) {
	j := newTrial(t)
	unpaid := fmt.Sprintf(twoSources, "stream") + `  - {from: a, name: j, join: {with: b, kind: left, before: 0s, after: 30m, value: '{n: left.n, paid: right != nil}'}}
  - filter: '!value.paid'
  - {name: l, latest: {}}
  - to: '@out'
`
	j.put("a", 1, []object{event("o1", "10:00", 5), event("o2", "12:00", 6)})
	j.put("b", 1, []object{event("o2", "12:00", 6)})
	equal(t, j.finish(unpaid).current(), map[string]string{"o1": "5"})
	j.put("b", 1, []object{event("o1", "10:10", 5)})
	equal(t, j.finish(unpaid).current(), map[string]string{})
}
