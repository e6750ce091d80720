package cli

import (
	"strings"
	"testing"
)

const fees = `
app: ${APP:fees}
sources:
  payments:
    topic: ${APP:fees}-in
on_error:
  dead_letter: ${APP:fees}-dead
steps:
  - from: payments
    key_by: value.account
  - name: by-account
    aggregate:
      total: {sum: value.amount}
  - to: ${APP:fees}-out
`

const oneBadFee = `{"account":"a","amount":1} {"account":"a","amount":"x","fee":20} {"account":"a","amount":3}`

func TestRedriveAfterThePipelineIsMended(t *testing.T) {
	t.Parallel()
	j := newJob(t).of(t, strings.Replace(fees, "  - name:", "  - filter: value.amount > 0\n  - name:", 1))
	j.produce.reading(oneBadFee).exits(t, 0)
	j.run.with("--until-end").exits(t, 0).says("1 dead letter")
	letters := call{args: []string{"consume", j.app + "-dead", "--until-end"}, env: j.run.env}.exits(t, 0).records()
	if len(letters) != 1 || letters[0].DeadLetter == nil || letters[0].DeadLetter.Topic != j.in || letters[0].DeadLetter.Offset != 1 {
		t.Fatalf("the dead letters are %+v", letters)
	}

	j = j.of(t, strings.Replace(fees, "  - name:", "  - map: '{account: value.account, amount: value.fee ?? value.amount}'\n  - name:", 1))
	redrive := call{args: []string{"redrive", j.run.args[1]}, env: j.run.env}
	redrive.exits(t, 0).says("1 dead letter fed back")
	redrive.exits(t, 0).says("0 dead letters fed back")
	j.run.with("--until-end", "--keep", "by-account").exits(t, 0)
	equal(t, j.consume.with("--until-end").exits(t, 0).pairs(), []string{`"a"={"total":1}`, `"a"={"total":4}`, `"a"={"total":24}`})
}

func TestARunOnFilesPrintsItsDeadLetters(t *testing.T) {
	t.Parallel()
	run := levada("run", writeFile(t, "fees.yaml", fees), "--input", "payments=-").reading(oneBadFee).exits(t, 0)
	equal(t, run.pairs(), []string{`"a"={"total":1}`, `"a"={"total":4}`, `null={"account":"a","amount":"x","fee":20}`})
	equal(t, run.records()[2].DeadLetter.Step, "by-account")
}

func TestMistakesWithDeadLetters(t *testing.T) {
	t.Parallel()
	levada("redrive", writeFile(t, "totals.yaml", totals), "--brokers", "127.0.0.1:1").exits(t, exitWrong).says("has no dead letters")
	looped := writeFile(t, "fees.yaml", strings.Replace(fees, "-dead", "-in", 1))
	levada("check", looped).exits(t, exitWrong).says(`fees.yaml:7: topic "fees-in" cannot take the dead letters`)
	bare := writeFile(t, "fees.yaml", strings.Replace(fees, ": ${APP:fees}-dead", "", 1))
	levada("check", bare).exits(t, exitWrong).says("dead letters need a topic")
}
