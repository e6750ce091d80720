package compiler

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	textencoding "golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/plan"
)

// loadText loads text as job.yaml, and returns the lines of the error too.
func loadText(tb testing.TB, text string) (*plan.Job, []string) {
	tb.Helper()
	dir := tb.TempDir() + string(filepath.Separator)
	if err := os.WriteFile(dir+"job.yaml", []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
	p, err := Load(dir + "job.yaml")
	if err != nil {
		return nil, strings.Split(strings.ReplaceAll(err.Error(), dir, ""), "\n")
	}
	return p, nil
}

func mustLoad(tb testing.TB, text string) *plan.Job {
	tb.Helper()
	p, mistakes := loadText(tb, text)
	if p == nil {
		tb.Fatal(strings.Join(mistakes, "\n"))
	}
	return p
}

// In the files of testdata each line with a mistake is followed by comments that give the messages.
func TestEveryMistakeIsListedWithItsLine(t *testing.T) {
	for _, name := range []string{"mistakes.yaml", "stateful.yaml", "types.yaml"} {
		t.Run(name, func(t *testing.T) { expectMistakes(t, "testdata/"+name) })
	}
}

func expectMistakes(t *testing.T, path string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	at := 0
	for i, line := range strings.Split(string(text), "\n") {
		if message, ok := strings.CutPrefix(line, "#> "); ok {
			want = append(want, fmt.Sprintf("job.yaml:%d: %s", at, message))
		} else {
			at = i + 1
		}
	}
	_, got := loadText(t, string(text))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestRanksThatLeaveAreNotWrittenAsAStream(t *testing.T) {
	const (
		job = `app: job
sources: {in: {time: value.at}, names: {as: table}}
steps:
  - {from: in, name: sums, window: {%s}, aggregate: {n: {count: true}}}
  - {name: best, top: {n: 3, by: value.n}}
  - map: value.rank
  - %s
  - to: out
`
		keeps = " would keep the rows that leave the top at job.yaml:5, since it gets them as a stream, which has no deletions: "
	)
	for _, c := range []struct{ window, step, want string }{
		{"calendar: month", "join: {with: names}", "job.yaml:8: to" + keeps + "give its window emit: final"},
		{"calendar: month", "{name: l, latest: {}}", "job.yaml:7: latest" + keeps + "give its window emit: final"},
		{"session: 1m, emit: final", "key_by: value", "job.yaml:8: to" + keeps + "move the steps in between, except filter and map, above its window"},
		{"calendar: month, emit: final", "join: {with: names}", ""},
		{"calendar: month, emit: final", "key_by: value\n  - to: {postgres: 'postgres:///shop', table: best}", "job.yaml:8: the table would keep the rows that a correction " +
			"pushes out of the top at job.yaml:5, since it gets them as a stream, which has no deletions: move the steps in between, except filter and map, above its window"},
		{"calendar: month", "{name: wins, aggregate: {n: {count: true}}}", ""},
		{"session: 1m", "filter: value == 1", ""},
	} {
		text := fmt.Sprintf(job, c.window, c.step)
		if !strings.Contains(c.step, "names") {
			text = strings.Replace(text, ", names: {as: table}", "", 1)
		}
		if _, got := loadText(t, text); strings.Join(got, "\n") != c.want {
			t.Errorf("%s, then %s: got %q, want %q", c.window, c.step, got, c.want)
		}
	}
}

func TestFilesThatCannotBeWalked(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range []struct{ text, want string }{
		{"", "job.yaml:1: the file is empty"},
		{"# nothing\n", "job.yaml:1: the file is empty"},
		{"just words", "job.yaml:1: the file must have fields"},
		{"app: a\n---\napp: b\n", "job.yaml:2: a second YAML document"},
		{"app: a\nsources:\n\tin: {}\n", "job.yaml:3: not valid YAML"},
		{"app: a\nsteps:\n  - to: a\n  - map: value.a ? 1 : 2\n", "job.yaml:4: not valid YAML"},
		{"app: a\nsteps:\n  - to: a\n  - to: b\n to: c\n", "job.yaml:5: not valid YAML"},
		{"app: a\nsteps: *nowhere\n", "job.yaml:2: not valid YAML"},
		{"app:\u00a0a\nsources: {}\n", "line 1 has a no-break space"},
		{"```yaml\napp: a\n```\n", "remove the lines of ```"},
		{"app: &a [*a]", "an alias contains itself"},
		{"app: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "more than 100 levels"},
		{bomb, "aliases expand the file to more than 8 MiB"},
		{strings.Repeat("#", yamlfile.MaxSize+1), "larger than 1 MiB"},
		{"\x1f\x8b\x08\x00\x00\x00\x00\x00", "not text"},
		{"app: a\r\n# \xa3\xf3d\x9f\r\n", "job.yaml:2: the file is not text in UTF-8"},
		{"a\x00p\x00p\x00:\x00\n\x00", "job.yaml:1: the file is not text in UTF-8"},
	} {
		if _, got := loadText(t, c.text); len(got) != 1 || !strings.Contains(got[0], c.want) {
			t.Errorf("%.40q: got %q, want %q", c.text, got, c.want)
		}
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const text = "# café\napp: a\nsources:\n  in:\n    key: |\n      \"é\" +\n      value\nsteps:\n  - to: out\n"
	encodings := []textencoding.Encoding{
		textencoding.Nop, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	}
	for _, e := range encodings {
		for _, end := range []string{"\n", "\r\n", "\r"} {
			saved, err := e.NewEncoder().String(strings.ReplaceAll(text, "\n", end))
			if err != nil {
				t.Fatal(err)
			}
			if r, err := mustLoad(t, saved).Sources[0].Record([]byte(`"x"`)); string(r.Key) != "éx" {
				t.Errorf("%v with %q: the key is %q, %v", e, end, r.Key, err)
			}
		}
	}
}

func TestEnvironmentAndAliases(t *testing.T) {
	t.Setenv("STAGE", "test")
	t.Setenv("AWKWARD", "a: b # c, ${STAGE}}")
	p := mustLoad(t, `
app: job-${STAGE} # ${NOT_SET} means nothing here
sources:
  a: &shared {topic: ${STAGE}-${NOT_SET:orders}, key: '"${AWKWARD}$${x}${NOT_SET:}"'}
  b: {<<: *shared, topic: ${STAGE:other}}
`)
	r, err := p.Sources[1].Record([]byte("1"))
	got := []string{p.App, p.Sources[0].Topics[0], p.Sources[1].Topics[0], string(r.Key)}
	if want := []string{"job-test", "test-orders", "test", "a: b # c, ${STAGE}}${x}"}; !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestResultsThatGoNowhereAreWarnedOf(t *testing.T) {
	p := mustLoad(t, `app: a
sources: {used: {}, idle: {}, queried: {as: table}}
steps:
  - {from: used, to: out}
  - filter: value > 1
  - {from: used, name: kept, latest: {}}
`)
	var got []string
	for _, warning := range p.Warnings {
		got = append(got, filepath.Base(warning))
	}
	want := []string{
		"job.yaml:2: nothing uses the result of idle: add a step such as to: TOPIC",
		"job.yaml:5: nothing uses the result of filter: add a step such as to: TOPIC",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func FuzzLoad(f *testing.F) {
	for _, path := range []string{"testdata/mistakes.yaml", "testdata/stateful.yaml"} {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	f.Add("app: a\nsources: {a: &s {key: value.k}, b: *s}\nsteps:\n- merge: [a, b]\n- {name: n, aggregate: {n: {sum: '${X:1} + value.n'}}}\n- to: c\n")
	f.Fuzz(func(t *testing.T, text string) {
		if p, mistakes := loadText(t, text); p == nil && !strings.HasPrefix(mistakes[0], "job.yaml:") {
			t.Errorf("a mistake has no place: %s", mistakes[0])
		}
	})
}
