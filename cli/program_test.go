package cli

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/levada-streams/levada/pipeline"
	"github.com/levada-streams/levada/streams"
)

// usersOptions are those with which a user's program of that name calls Main.
func usersOptions(program string) []Option {
	twice := pipeline.Func("twice", func(s string) (string, error) {
		switch s {
		case "panic":
			panic("not that")
		case "error":
			return "", errors.New("nor that")
		}
		return s + s, nil
	})
	return map[string][]Option{
		"doubler":    {twice},
		"till":       {Job(os.Getenv("APP"), till(os.Getenv("APP"), true)), twice},
		"strict":     {Job("strict", till("strict", false))},
		"misbuilt":   {Job("my job", till("no topic", false))},
		"two-jobs":   {Job("a", nil), Job("b", nil)},
		"no-job":     {Job("a", nil)},
		"nil-option": {nil},
		"two-twices": {twice, twice, pipeline.Func("upper", strings.ToUpper)},
	}[program]
}

type sale struct {
	Amount int64 `json:"amount"`
}

// till adds up payments by key. It refuses refunds, unless the variable REFUNDS is set.
func till(app string, deadLetters bool) *streams.Topology {
	t := streams.NewTopology()
	if deadLetters {
		t.DeadLetter(app + "-dead")
	}
	payments := streams.ReadStream(t, streams.Topic[string, sale]{Name: app + "-in"})
	streams.Aggregate(payments, "totals", func(_ string, sum, p sale) (sale, error) {
		if p.Amount < 0 && os.Getenv("REFUNDS") == "" {
			return sum, errors.New("no refunds")
		}
		return sale{sum.Amount + p.Amount}, nil
	}).To(streams.Topic[string, sale]{Name: app + "-out"})
	return t
}

const doubling = "app: a\nsources: {in: {key: twice(value.k)}}\nsteps:\n  - map: twice(value.s)\n  - to: out\n"

func TestAUsersFunctionWorksInEveryCommandThatLoadsAFile(t *testing.T) {
	t.Parallel()
	doubler, file := call{program: "doubler"}, writeFile(t, "job.yaml", doubling)
	run := doubler.with("run", file, "--input", "in=-")
	equal(t, run.reading("K,s\na,x\nb,y\n").exits(t, 0).pairs(), []string{`"aa"="xx"`, `"bb"="yy"`})
	doubler.with("check", file).exits(t, 0).says("no mistakes")
	equal(t, strings.Fields(doubler.with("__complete", "run", file, "--input", "").exits(t, 0).stdout.String())[0], "in=")

	cases := "cases: [{name: a, input: {in: [value: {k: a, s: x}]}, expect: {out: [{key: aa, value: xx}]}}]"
	if err := os.WriteFile(filepath.Join(filepath.Dir(file), "job.test.yaml"), []byte(cases), 0o600); err != nil {
		t.Fatal(err)
	}
	doubler.with("test", file).exits(t, 0).says("1 case passed")

	levada("check", file).exits(t, exitWrong).says("job.yaml:4: map: `twice(value.s)`, character 1: unknown name twice")
	doubler.with("check", writeFile(t, "job.yaml", strings.Replace(doubling, "value.s", "value.s, 2", 1))).
		exits(t, exitWrong).says("job.yaml:4: map: `twice(value.s, 2)`, character 1: twice takes 1 argument, not 2")
}

func TestAUsersFunctionThatFailsFollowsOnError(t *testing.T) {
	t.Parallel()
	run := func(policy string) call {
		file := writeFile(t, "job.yaml", doubling+"on_error: "+policy)
		return call{program: "doubler"}.with("run", file, "--input", "in=-").reading("k,s\na,panic\nb,error\nc,z\n")
	}
	failed := run("fail").exits(t, exitFailed)
	failed.says("doubler: standard input:2: ")
	failed.says("twice: panic at ")

	skipped := run("skip").exits(t, 0)
	equal(t, skipped.pairs(), []string{`"cc"="zz"`})
	skipped.says("2 skipped")

	records := run("{dead_letter: dead}").exits(t, 0).records()
	equal(t, len(records), 3)
	equal(t, records[2].DeadLetter.Cause, "`twice(value.s)`: twice: nor that")
}

func TestAJobInGoHasTheCommandsOfAFile(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	till := call{program: "till", env: j.run.env}
	run := till.with("run", "--state-dir", j.dir)
	till.with("produce", j.in, "--key", "twice(value.k)").reading("k,amount\na,5\na,-2\nb,7\n").exits(t, 0)
	checked := till.with("check", "--graph", "text").exits(t, 0)
	checked.says("till: no mistakes; app " + j.app + " reads 1 source and writes 1 topic")
	checked.says("no job of this name has run")
	equal(t, strings.Contains(checked.stdout.String(), "totals"), true)

	node := run.with("--http", "127.0.0.1:0").start(t)
	address := node.servesOn()
	node.until("it had the last payment", func() bool {
		status, _ := fetchRoute(t, address, "/v1/stores/totals/bb", "")
		return status == http.StatusOK
	})
	equal(t, till.with("query", "totals", "--http", address).exits(t, 0).pairs(), []string{`"aa"={"amount":5}`, `"bb"={"amount":7}`})
	till.with("query", "totals", "cc", "--http", address).exits(t, exitMissing)
	equal(t, strings.HasPrefix(till.with("status", "--http", address).exits(t, 0).stdout.String(), j.app+": 1 node"), true)
	node.signal(syscall.SIGTERM).exits(0).says("till: closing")
	node.says("1 dead letter")

	till.with("redrive").exits(t, 0).says("1 dead letter fed back")
	mended := run.with("--until-end")
	mended.env = append([]string{"REFUNDS=yes", "LEVADA_INPUT=ignored"}, mended.env...)
	mended.exits(t, 0)
	equal(t, j.consume.with("--until-end").exits(t, 0).pairs(), []string{`"aa"={"amount":5}`, `"bb"={"amount":7}`, `"aa"={"amount":3}`})

	till.with("reset", "--state-dir", j.dir, "--yes").exits(t, 0).says("its next run starts over")
}

func TestHelpNamesTheProgramAndOffersOnlyWhatItCanDo(t *testing.T) {
	t.Parallel()
	strict := call{program: "strict"}
	help := strict.with("--help").exits(t, 0).stdout.String()
	for _, command := range []string{"run", "check", "reset", "status", "query", "produce", "consume", "broker", "version"} {
		help += strict.with(command, "--help").exits(t, 0).stdout.String()
	}
	equal(t, strings.Contains(help, "\n  strict run --brokers localhost:9092 --state-dir state\n"), true)
	for _, foreign := range []string{"levada", "pipeline", ".yaml", "FILE", "--input", "\n  init ", "\n  test ", "\n  schema ", "\n  redrive "} {
		if strings.Contains(help, foreign) {
			t.Errorf("the help has %q", foreign)
		}
	}
}

func TestMistakesInAUsersProgram(t *testing.T) {
	t.Parallel()
	strict := call{program: "strict"}
	for want, c := range map[string]call{
		"strict: usage: strict run [flags]":            strict.with("run", "job.yaml"),
		"--brokers HOST:PORT is needed":                strict.with("run"),
		"load the file with strict produce":            strict.with("run", "--input", "in=in.csv"),
		"--registry is for pipeline files":             strict.with("run", "--registry", "x"),
		"test it with go test":                         strict.with("test", "--case", "a"),
		"start another with levada init":               strict.with("init"),
		"schema is for pipeline files":                 strict.with("schema"),
		"does not call DeadLetter":                     strict.with("redrive"),
		`"my job" cannot be a name`:                    {program: "misbuilt", args: []string{"check"}},
		`"no topic-in" cannot be a topic's name`:       {program: "misbuilt", args: []string{"check"}},
		"the topology is nil":                          {program: "no-job", args: []string{"check"}},
		"two-jobs: cli.Job is given twice":             {program: "two-jobs", args: []string{"check"}},
		"neither from cli.Job nor from pipeline.Func":  {program: "nil-option"},
		`the function "twice" is given twice`:          {program: "two-twices", args: []string{"version"}},
		`function "upper" has the name of a built-in `: {program: "two-twices"},
	} {
		c.exits(t, exitWrong).says(want)
	}
}
