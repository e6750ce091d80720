package cli

import (
	"strings"
	"testing"
)

func TestCheckSaysWhatDoesNotFitAndResetClearsTheWay(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	command := func(name string, j job) call { return call{args: []string{name, j.run.args[1]}, env: j.run.env} }
	j.pay(t, "1,a,2\n")
	command("check", j).exits(t, 0).says("would create topic " + j.app + "-by-account-changelog")
	j.run.with("--until-end").exits(t, 0)
	command("check", j).exits(t, 0).says("the stored state fits")

	changed := j.of(t, strings.Replace(totals, "by-account", "totals", 1))
	command("check", changed).exits(t, exitFailed).says("retire the name")
	command("reset", changed).exits(t, 0).says("would delete topic " + j.app + "-by-account-changelog")
	command("check", changed).exits(t, exitFailed)
	command("reset", changed).with("--yes", "--state-dir", j.dir).exits(t, 0).says("deleted file")
	changed.run.with("--until-end").exits(t, 0)
	equal(t, j.consume.with("--until-end").exits(t, 0).pairs(), []string{`"a"={"total":2,"id":1}`, `"a"={"total":2,"id":1}`})
}

func TestACopyOfAFileUnderAnotherNameIsSaidToBeANewJob(t *testing.T) {
	t.Parallel()
	const text = "CREATE SOURCE sales (shop text) WITH (topic = '${IN}'); CREATE SINK out AS SELECT * FROM sales WITH (topic = '${APP}-out');"
	const filled = "already holds records"
	j := newStateJob(t)
	first, second := writeFile(t, j.app+".sql", text), writeFile(t, j.app+"-v2.sql", text)
	j.run(first).exits(t, exitFailed).says("does not exist") // which leaves a control topic
	j.sell("a,5,0\n")
	checked := j.call("check", first).exits(t, 0)
	checked.says("no job of this name has run")
	equal(t, checked.hasSaid(filled), false)
	equal(t, j.run(first).exits(t, 0).hasSaid(filled), false)

	checked = j.call("check", second).exits(t, 0)
	checked.says(j.app + "-v2: no job of this name has run")
	checked.says("sink " + j.app + "-out " + filled)
	equal(t, checked.hasSaid("fits"), false)
	j.run(second).exits(t, 0).says("sink " + j.app + "-out " + filled)
	equal(t, j.run(second).exits(t, 0).hasSaid(filled), false)
	equal(t, j.call("check", second).exits(t, 0).hasSaid(filled), false)
}
