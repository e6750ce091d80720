package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/testing/kafkatest"
)

func TestTheExamplesPassTheirCases(t *testing.T) {
	t.Parallel()
	p := levada("test", "../examples").exits(t, 0)
	equal(t, strings.Count(p.stdout.String(), "ok    "), 7)
}

// withCases returns a call that tests a pipeline, which doubles n, on the given cases.
func withCases(t *testing.T, cases string) (_ call, dir string) {
	path := writeFile(t, "job.yaml", "app: a\non_error: {dead_letter: dead}\nsources: {in: {}}\nsteps: [{map: '{n: value.n * 2}'}, {to: out}]\n")
	dir = filepath.Dir(path) + string(filepath.Separator)
	for name, text := range map[string]string{"job.test.yaml": cases, "in.csv": "N\n4\n"} {
		if err := os.WriteFile(dir+name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return levada("test", path), dir
}

func TestAFailedCaseShowsWhatDiffers(t *testing.T) {
	t.Parallel()
	c, dir := withCases(t, `cases:
- name: wrong
  input: {in: [{key: a, value: {n: 1}}, {key: b, value: {n: 2}}, {key: c, value: {n: 9007199254740993}}]}
  expect:
    out:
    - {key: b, value: {n: 4.0}}
    - {key: c, value: {n: 18014398509481984, more: "\e[2J"}}
- name: dead
  input: {in: [{value: {}}]}
  expect: {out: [{value: 1}]}
- {name: no failure, input: {in: []}, error: boom}
- {name: a file, input: {in: in.csv}, expect: {out: [{key: null, value: {n: 8}}]}}
`)
	p := c.exits(t, exitFailed)
	p.says("3 of 4 cases failed")
	equal(t, strings.ReplaceAll(p.stdout.String(), dir, ""), `FAIL  job.test.yaml:2: wrong
      out: records expected 2, written 3
        record 1 is not expected
          got  {key: "a", value: {"n":2}}
        record 3 differs from job.test.yaml:7
          want {key: "c", value: {"more":"\u001b[2J","n":18014398509481984}}
          got  {key: "c", value: {"n":18014398509481986}}
          value.more is missing
          value.n is 18014398509481986, not 18014398509481984
FAIL  job.test.yaml:8: dead
      dead: records expected 0, written 1
        record 1 is not expected
          got  {key: null, value: {}}
        a dead letter's cause: `+"`{n: value.n * 2}`"+`: one side of * is null or missing: test it with != nil first, or give a default, as in (value.x ?? 0)
      out: records expected 1, written 0
        the record at job.test.yaml:10 is missing
          want {value: 1}
FAIL  job.test.yaml:11: no failure
      the job did not fail, but should have with "boom"
ok    job.test.yaml:12: a file
`)
	c.with("--case", "a file").exits(t, 0).says("1 case passed")
	c.with("--case", "absent").exits(t, exitWrong)
}

func TestMistakesInCasesAreListedWithTheirLines(t *testing.T) {
	t.Parallel()
	c, _ := withCases(t, "cases:\n- name: a\n  input: {inn: []}\n  expect: {outt: [{n: 1}]}\n- {name: b, input: {in: absent.csv}}\n")
	p := c.exits(t, exitWrong)
	for _, want := range []string{
		`:3: the pipeline has no source "inn": did you mean "in"?`, `:4: the pipeline writes no topic "outt": did you mean "out"?`,
		`:4: a record needs the field "value"`, ":5: the case checks nothing", "absent.csv: no such file",
	} {
		p.says(want)
	}
}

func TestHeadersInAnotherCaseAreFoundAndAMissingOneIsRefused(t *testing.T) {
	t.Parallel()
	run := levada("run", clicks, "--input", "clicks=-")
	equal(t, run.with("--output", "table").reading("AT, User ,Page\n2026-01-01,ana,/\n").exits(t, 0).stdout.String(), `page-totals
TIME                  KEY  clicks  last_user
2026-01-01T00:00:00Z  /         1  ana
`)
	run.reading("at,user,pages\n2026-01-01,ana,/\n").exits(t, exitWrong).says(`no column "page", which ` + clicks + `:8 names: did you mean "pages"?`)
	levada("produce", "clicks", clicksFile, "--brokers=127.0.0.1:0", "--key=value.usr").exits(t, exitWrong).says(`which --key names: did you mean "user"?`)
}

func TestATableOnlyShowsUsersText(t *testing.T) {
	var out strings.Builder
	view := newTable(&out, recordShape)
	printAll(t, view, [3]string{`"a"`, `"\u001b[2J"`, `{"n\u0007":1.50,"s":"日本"}`})
	printAll(t, view,
		[3]string{`"a"`, `"k"`, `{"s":"\u202e\n","n\u0007":100}`}, [3]string{`"a"`, `"k"`, `null`},
		[3]string{`"b"`, `null`, `"` + strings.Repeat("é", 61) + `"`})
	equal(t, out.String(), `a
KEY       n\a  s
\x1b[2J  1.50  日本
KEY       n\a  s         VALUE
k         100  \u202e\n
k                         null

b
 KEY  VALUE
null  `+strings.Repeat("é", 60)+"…\n")
}

func TestABarGivesWayToMessagesAndIsNeverInAPipe(t *testing.T) {
	t.Parallel()
	var out transcript
	s := &screen{w: &out, width: func() int { return 40 }}
	stop := s.show(func() progress { return progress{1, 2, "\x1b日本語のファイル"} })
	const erase, bar = "\r\x1b[K", `[============            ]  50% \x1b日`
	kafkatest.Wait(t, "a bar", func() bool { return out.String() != "" })
	_, _ = s.Write([]byte("note\n"))
	kafkatest.Wait(t, "the bar to return", func() bool { return strings.HasSuffix(out.String(), bar) })
	stop()
	equal(t, strings.ReplaceAll(out.String(), erase+bar, ""), erase+"note\n"+erase)

	var piped transcript
	s = &screen{w: &piped, width: func() int { return 0 }}
	s.update(progress{1, 2, "reading"})
	_, _ = s.Write([]byte("note\n"))
	equal(t, piped.String(), "note\n")
}

func TestWithoutATerminalOnlyLongWorkIsReported(t *testing.T) {
	s := &screen{width: func() int { return 0 }}
	var got []string
	for tick := int64(1); tick <= 300; tick++ {
		if report := s.update(progress{min(tick, 120), 200, "reading"}); report != "" {
			got = append(got, fmt.Sprint(time.Duration(tick)*redrawEvery, " ", report))
		}
	}
	equal(t, got, []string{"10s reading (25%)", "20s reading (50%)", "30s reading (60%)"}) // and then it is stuck
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range (&program{name: "levada"}).newRoot().Commands() {
		if !strings.Contains(cmd.Example, "levada "+cmd.Name()) {
			t.Errorf("%s has no example", cmd.Name())
		}
	}
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		"yaml yml sql :8":              {"check", ""},
		"clicks= :6":                   {"run", clicks, "--input", ""},
		"clicks=" + clicksFile + " :6": {"run", clicks, "--input", "clicks=" + strings.TrimSuffix(clicksFile, "v")},
		"json table csv :4":            {"consume", "topic", "--output", ""},
	} {
		equal(t, strings.Join(strings.Fields(levada("__complete").with(args...).exits(t, 0).stdout.String()), " "), want)
	}
}
