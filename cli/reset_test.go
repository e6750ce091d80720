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
