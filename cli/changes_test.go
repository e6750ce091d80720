package cli

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

const totalling = "sources: {a: {topic: '@a'}}\nsteps:\n  - {name: s, aggregate: {n: {sum: %s}}}\n  - to: '@out'\n"

func TestAChangedExpressionIsRefusedUntilItsStateIsKept(t *testing.T) {
	j := newTrial(t)
	j.put("a", 1, []object{event("x", "10:00", 1000)})
	j.finish(fmt.Sprintf(totalling, "value.n"))
	j.put("a", 1, []object{event("x", "10:01", "5")})
	mended := fmt.Sprintf(totalling, "int(value.n)")
	j.toTheEnd(mended).exits(t, 1).says("the field n was `sum: value.n` and is now `sum: int(value.n)`")
	equal(t, j.read("out").last(), map[string]string{"x": "1000"})
	j.toTheEnd(mended, "--keep", "t").exits(t, 2).says(`no state named "t" to keep`)
	equal(t, j.finish(mended, "--keep", "s").last(), map[string]string{"x": "1005"})
	j.finish(mended)
}

func TestAChangedFilterOnATableIsRefused(t *testing.T) {
	for name, group := range map[string]string{"sink": "", "group": "  - {name: g, group_by: '\"all\"', aggregate: {n: {sum: value.n}}}\n"} {
		t.Run(name, func(t *testing.T) {
			j, job := newTrial(t), "sources: {a: {topic: '@a', as: table}}\nsteps:\n  - filter: value.n %s\n"+group+"  - to: '@out'\n"
			j.put("a", 1, []object{event("x", "10:00", 500)})
			j.finish(fmt.Sprintf(job, "> 0"))
			j.toTheEnd(fmt.Sprintf(job, "< 100")).exits(t, 1).says("was `a.n > 0` and is now `a.n < 100`")
		})
	}
}

func TestAGraceIsAddedToAnOpenWindow(t *testing.T) {
	j := newTrial(t)
	j.put("a", 1, []object{event("x", "10:00", 1000)})
	j.finish(summing("tumbling: 1h"))
	j.put("a", 1, []object{event("x", "10:01", 5)})
	equal(t, j.finish(summing("tumbling: 1h, grace: 5m")).last(), map[string]string{"x 10:00": "1005"})
}

func TestSecondsAreRefusedAndAJobThatHasStoredNothingMayChange(t *testing.T) {
	j := newTrial(t)
	rows := []object{{"k": "x", "t": at("10:00") / 1000, "n": 1}, {"k": "x", "t": at("12:00") / 1000, "n": 2}}
	job := summing("tumbling: 1h")
	j.onFile(job, rows).exits(t, 2).says("would be 20 January 1970 as milliseconds: set time_format (--time-format) to unix")
	j.put("a", 1, rows, "--key", "value.k")
	j.toTheEnd(job).exits(t, 1).says("to unix for seconds")
	equal(t, j.finish(strings.Replace(job, "time: value.t", "time: value.t, time_format: unix", 1)).last(), map[string]string{"x 10:00": "1", "x 12:00": "2"})

	fromZero := []object{{"k": "x", "t": 0, "n": 1}, {"k": "x", "t": 481 * 3600_000, "n": 2}}
	equal(t, j.onFile(job, fromZero).exits(t, 0).last(), map[string]string{"x 00:00": "1", "x 01:00": "2"})
}

func TestAGlobalTableIsLoadedAgainUnderANewKey(t *testing.T) {
	j := newTrial(t)
	job := "sources: {a: {topic: '@a'}, b: {topic: '@b', as: global_table, key: %s}}\nsteps:\n" +
		"  - {from: a, join: {with: b, kind: left, value: '{n: right?.n}'}}\n  - to: '@out'\n"
	j.put("b", 1, []object{{"k": "x", "other": "y", "t": at("09:00"), "n": 1}})
	j.put("a", 1, nil)
	j.finish(fmt.Sprintf(job, "value.k"))
	j.put("a", 1, []object{event("x", "10:00", 0), event("y", "10:00", 0)})
	equal(t, j.finish(fmt.Sprintf(job, "value.other")).last(), map[string]string{"x": "<nil>", "y": "1"})
}

func TestTwoJobsCannotShareAName(t *testing.T) {
	j := newTrial(t)
	copying := func(from, filter, to string) string {
		return fmt.Sprintf("sources: {a: {topic: '@%s'}}\nsteps:\n  - filter: %s\n  - to: '@%s'\n", from, filter, to)
	}
	j.put("a", 2, shuffled)
	j.put("b", 2, shuffled)
	j.finish(copying("a", "value.n > 0", "out"))
	j.toTheEnd(copying("b", "value.n > 0", "out")).exits(t, 1).says("another job has the name")
	j.toTheEnd(copying("a", "value.n > 5", "big")).exits(t, 1).says("has other steps and writes " + j.app + "-big")
	j.finish(copying("a", "value.n > 0", "moved"))

	running := j.of(t, j.pipeline(copying("a", "value.n > 0", "moved"))).run.start(t)
	j.put("a", 2, shuffled)
	running.until("the copies", func() bool { return len(j.read("moved").records()) == 3 })
	beside := j.of(t, j.pipeline(copying("a", "value.n > 0", "third"))).run.with("--state-dir", t.TempDir())
	beside.exits(t, 1).says("would split the results")
	running.signal(syscall.SIGTERM).exits(0)
	equal(t, len(j.finish(copying("b", "value.n > 0", "out"), "--keep", j.app).records()), 6)
}

func TestMistakesThatWouldGiveEmptyOutputOnAFile(t *testing.T) {
	j := newTrial(t)
	equal(t, j.onFile("sources: {a: {key: value.k}}\nsteps:\n  - filter: key == 7\n  - to: out\n", []object{{"k": 7, "n": 1}, {"k": 8, "n": 2}}).
		exits(t, 0).last(), map[string]string{"7": "1"})
	j.onFile(strings.Replace(fmt.Sprintf(totalling, "value.n"), "steps:\n", "steps:\n  - map: '{net: value.n}'\n", 1), shuffled).
		exits(t, 2).says("job.yaml:5: sum: `value.n` names the field \"n\", but the steps above give only {net}")
	j.onFile(strings.Replace(summing("tumbling: 1h"), ", time: value.t", "", 1), shuffled).
		exits(t, 2).says("a window goes by event time, but the source a has no time")
}

func TestCellsStayThemselvesAcrossTheFilesOfASource(t *testing.T) {
	t.Parallel()
	count := func(filter string, files ...string) map[string]string {
		run := levada("run", writeFile(t, "job.yaml", "app: j\nsources: {a: {key: value.k}}\nsteps:\n  - filter: "+filter+
			"\n  - {name: s, aggregate: {n: {sum: value.n}}}\n  - to: out\n"))
		for _, rows := range files {
			run = run.with("--input", "a="+writeFile(t, "a.csv", "k,n\n"+rows))
		}
		return run.exits(t, 0).last()
	}
	equal(t, count("true", "1.1,1.1\n1.10,1.10\n"), map[string]string{"1.1": "1.1", "1.10": "1.1"})
	equal(t, count("true", "1.1,1\n", "1.10,2\n"), map[string]string{"1.1": "1", "1.10": "2"})
	equal(t, count("true", "7,1\n7.0,2\n"), map[string]string{"7": "3"})
	equal(t, count(`type(value.k) == "string"`, "10001,1\n", "10001,2\n02134,NA\n"), map[string]string{"10001": "3", "02134": "<nil>"})
}

func TestAKeyThatLooksLikeAVersionStaysItself(t *testing.T) {
	t.Parallel()
	run := func(job string, inputs ...string) map[string]string {
		run := levada("run", writeFile(t, "job.yaml", "app: j\n"+job+"  - to: out\n"))
		for i, rows := range inputs {
			run = run.with("--input", "ab"[i:i+1]+"="+writeFile(t, "rows.csv", "k,n\n"+rows))
		}
		return run.exits(t, 0).last()
	}
	equal(t, run("sources: {a: {key: value.k}, b: {key: value.k, as: table}}\nsteps:\n  - {from: a, join: {with: b, value: right}}\n",
		"1.10,2\n", "1.10,new\n1.1,old\n"), map[string]string{"1.10": "new"})
	equal(t, run("sources: {a: {}}\nsteps:\n  - map: '{s: value.k, n: value.n}'\n  - key_by: value.s\n  - {name: s, aggregate: {n: {sum: value.n}}}\n",
		"1.1,1\n1.10,2\n"), map[string]string{"1.1": "1", "1.10": "2"})
}
