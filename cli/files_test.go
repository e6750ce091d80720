package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/levada-streams/levada/internal/files/sorted"
	"github.com/levada-streams/levada/internal/model/record"
)

const clicks, clicksFile = "../examples/clicks/clicks.yaml", "../examples/clicks/clicks.csv"

func TestTheClicksExample(t *testing.T) {
	want := ""
	for i, u := range []struct {
		second, clicks int
		page, user     string
	}{
		{0, 1, "/home", "ana"}, {4, 2, "/home", "bo"}, {11, 1, "/pricing", "ana"}, {30, 1, "/docs", "chidi"},
		{41, 2, "/pricing", "bo"}, {75, 3, "/home", "chidi"}, {108, 2, "/docs", "ana"}, {125, 4, "/home", "dara"},
	} {
		want += fmt.Sprintf(`{"topic":"page-totals","partition":0,"offset":%d,"time":%d000,"key":%q,"value":{"clicks":%d,"last_user":%q}}`+"\n",
			i, 1772442000+u.second, u.page, u.clicks, u.user)
	}
	p := levada("run", clicks, "--input", "clicks="+clicksFile).exits(t, 0)
	equal(t, p.stdout.String(), want)
	equal(t, p.stderr.String(), "clickcount: 10 rows in, 8 records out; 0 skipped, 0 late, 0 with a null key\n")
}

func TestSecondsAndBareDatesAreNotTakenForMillisecondsInSilence(t *testing.T) {
	t.Parallel()
	for _, at := range []string{"1772442000", "20260302"} {
		levada("run", clicks, "--input", "clicks=-").reading("at,user,page\n"+at+",a,/\n").exits(t, exitWrong).says("set time_format")
	}
}

func TestTheCommandMeantIsSuggested(t *testing.T) {
	levada("rnu").exits(t, exitWrong).says("\n  run\n")
}

func TestSortByTimeOrdersRowsAcrossFiles(t *testing.T) {
	first := writeFile(t, "first.csv", "at,user,page\n2026-01-03,c,/\n2026-01-01,a,/\n")
	run := levada("run", clicks, "--input", "clicks="+first, "--input", "clicks=-", "--sort-by-time")
	equal(t, run.reading(`[{"at":"2026-01-02","user":"b","page":"/"}]`).exits(t, 0).pairs(), []string{
		`"/"={"clicks":1,"last_user":"a"}`, `"/"={"clicks":2,"last_user":"b"}`, `"/"={"clicks":3,"last_user":"c"}`,
	})
}

func TestPartitionsSpreadRowsByKeyAndATableComesFirst(t *testing.T) {
	file := writeFile(t, "copy.yaml", `
app: copy
sources:
  names: {as: table, key: value.id}
steps:
  - from: names
    to: copied
`)
	run := levada("run", file, "--input", "names=-")
	run.env = []string{"LEVADA_PARTITIONS=12"}
	var got []string
	for _, r := range run.reading("id\nfoobar\nabc\n").exits(t, 0).records() {
		got = append(got, fmt.Sprintf("%s in %d at %d", r.Key, r.Partition, r.Time))
	}
	equal(t, got, []string{`"abc" in 3 at 0`, `"foobar" in 6 at 0`})
}

func TestABadRowNamesItsLineOrIsSkipped(t *testing.T) {
	const text = "at,user,page\n2026-01-01,a,/\n\nsoon,b,/\n2026-01-02,c,\n2026-01-03,d,/\n"
	p := levada("run", clicks, "--input", "clicks=-", "--partitions", "3").reading(text).exits(t, exitFailed)
	p.says("levada: standard input:4: ")
	p.says("soon")
	equal(t, p.stdout.String(), "")

	pipeline, err := os.ReadFile(clicks)
	if err != nil {
		t.Fatal(err)
	}
	p = levada("run", writeFile(t, "skip.yaml", string(pipeline)+"on_error: skip\n"), "--input", "clicks=-").reading(text).exits(t, 0)
	equal(t, p.pairs(), []string{`"/"={"clicks":1,"last_user":"a"}`, `"/"={"clicks":2,"last_user":"d"}`})
	p.says("4 rows in, 2 records out; 1 skipped, 0 late, 1 with a null key")
}

func TestAWrongCallSaysWhatToDo(t *testing.T) {
	run, input := levada("run", clicks), "--input=clicks="+clicksFile
	wrong := writeFile(t, "wrong.yaml", "app: a\nsources:\n  s: {}\nsteps:\n  - from: s\n    filter: 1 +\n  - too: out\n")
	for want, c := range map[string]call{
		"unknown command":                  levada("rnu"),
		"usage: levada run FILE":           levada("run"),
		"see levada run --help":            run.with("--inptu"),
		"say what to run on":               run,
		"--brokers needs --state-dir":      run.with("--brokers=127.0.0.1:0"),
		"is not HOST:PORT":                 run.with("--brokers=127.0.0.1"),
		"--close-windows needs":            run.with("--brokers=127.0.0.1:0", "--state-dir", t.TempDir(), "--close-windows"),
		"--brokers does not go with":       run.with(input, "--brokers=127.0.0.1:0"),
		"where SOURCE is clicks":           run.with("--input", clicksFile),
		"no such file":                     run.with("--input=clicks=absent.csv"),
		"has no file to read":              run.with("--input=clicks=" + t.TempDir()),
		"no file matches absent/*.csv":     run.with("--input=clicks=absent/*.csv"),
		"--final needs --until-end":        levada("consume", "topic", "--brokers=127.0.0.1:0", "--final"),
		"only once":                        run.with("--input=clicks=-", "--input=clicks=-"),
		"standard input:2: the row has 4":  run.with("--input=clicks=-").reading("at,user,page\n1,2,3,4\n"),
		"give a number from 1":             run.with(input, "--partitions=0"),
		"LEVADA_MEMORY=128: give a size":   {args: run.with(input).args, env: []string{"LEVADA_MEMORY=128"}},
		"--brokers HOST:PORT is needed":    levada("consume", "topic"),
		"--sort-by-time needs --time EXPR": levada("produce", "topic", "--brokers=127.0.0.1:0", "--sort-by-time"),
		"wrong.yaml:6":                     levada("run", wrong, "--input=s=-"),
		"wrong.yaml:7":                     levada("check", wrong),
	} {
		t.Run(want, func(t *testing.T) {
			p := c.exits(t, exitWrong)
			p.says(want)
			equal(t, p.stdout.String(), "")
		})
	}
	levada("check", clicks).exits(t, 0).says("no mistakes")
	if got := levada("version").exits(t, 0).stdout.String(); !strings.HasPrefix(got, "levada ") {
		t.Errorf("version printed %q", got)
	}
}

// startPrinting returns a process that is stuck in the middle of more output than a pipe holds.
func startPrinting(t *testing.T) (p *process, output io.Closer) {
	c := levada("run", clicks, "--input", "clicks=-").reading("at,user,page\n" + strings.Repeat("2026-01-01,a,/\n", 5000))
	r, w := openPipe(t)
	c.stdout = w
	p = c.start(t)
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := r.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	return p, r
}

func TestASecondSignalEndsAtOnce(t *testing.T) {
	p, _ := startPrinting(t)
	p.signal(syscall.SIGSTOP) // so that both arrive before the first can end it
	p.signal(syscall.SIGTERM).signal(syscall.SIGINT).signal(syscall.SIGCONT).says("ended by a second signal")
	<-p.Done()
	equal(t, p.cmd.ProcessState.ExitCode(), exitFailed)
}

func TestAClosedOutputEndsTheRunQuietly(t *testing.T) {
	p, output := startPrinting(t)
	if err := output.Close(); err != nil {
		t.Fatal(err)
	}
	equal(t, p.exits(0).stderr.String(), "")
}

func TestSortingOnDiskEqualsAStableSort(t *testing.T) {
	const seed = 7
	random := rand.New(rand.NewPCG(seed, 0))
	fields := [][]byte{nil, {}, []byte("x")}
	s := timeSorter{Items: sorted.Items{Limit: 2 << 10}}
	defer s.Close()
	var want, got []row
	for line := range 1000 {
		r := row{Record: record.Record{Time: random.Int64N(50), Key: fields[random.IntN(3)], Value: fields[random.IntN(3)]}, Line: line}
		want = append(want, r)
		if err := s.add(r); err != nil {
			t.Fatal(err)
		}
	}
	if s.Runs() < 10 {
		t.Fatalf("only %d runs went to disk", s.Runs())
	}
	if err := s.drain(func(r row) error {
		r.Key, r.Value = bytes.Clone(r.Key), bytes.Clone(r.Value)
		got = append(got, r)
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	slices.SortStableFunc(want, func(a, b row) int { return cmp.Compare(a.Time, b.Time) })
	equal(t, got, want)
}
