package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/web"
	"github.com/levada-streams/levada/pipeline/compiler"
	"github.com/levada-streams/levada/tools/promise"
)

func TestPromisedCommands(t *testing.T) {
	var lines []string
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		lines = append(lines, strings.TrimSuffix(cmd.UseLine(), " [flags]"))
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			flag := cmd.CommandPath() + " --" + f.Name
			if f.Value.Type() != "bool" {
				lines = append(lines, fmt.Sprintf("%s VALUE, by default %q", flag, f.DefValue))
			} else {
				lines = append(lines, flag)
			}
			if f.Shorthand != "" {
				lines = append(lines, flag+" is also -"+f.Shorthand)
			}
		})
		for _, sub := range cmd.Commands() {
			walk(sub)
		}
	}
	walk((&program{name: "levada"}).newRoot())
	for name, code := range promise.Constants(t, ".", "exit") {
		lines = append(lines, "exit code "+code+": "+strings.ToLower(strings.TrimPrefix(name, "exit")))
	}
	for _, name := range promise.Texts(t, ".", `^LEVADA_\w+$`) { // those of secrets; the others are named after their flags
		lines = append(lines, "variable "+name)
	}
	lines = append(lines, promise.Fields("field of a printed record: ", reflect.TypeFor[printedRecord]())...)
	lines = append(lines, promise.Fields("field of a queried record: ", reflect.TypeFor[web.Record]())...)
	promise.Check(t, "commands.txt", lines)
}

func TestPromisedMetrics(t *testing.T) {
	app := clicksApp(t)
	var lines []string
	for _, m := range describeMetrics(t, app) {
		lines = append(lines, m.name+"{"+strings.Join(m.labels, ",")+"}")
	}
	for name := range app.Counters() {
		lines = append(lines, "key of Counters: "+name)
	}
	promise.Check(t, "metrics.txt", lines)
}

// clicksApp returns an App that is never run.
func clicksApp(t *testing.T) *actors.App {
	p, err := compiler.Load(clicks)
	if err != nil {
		t.Fatal(err)
	}
	app, err := actors.New(p.Topology, actors.Config{ID: "job", Dir: t.TempDir(), Brokers: []string{"127.0.0.1:1"}})
	if err != nil {
		t.Fatal(err)
	}
	return app
}

type describedMetric struct {
	name, help string
	labels     []string
}

func describeMetrics(t *testing.T, app *actors.App) (all []describedMetric) {
	descriptions := make(chan *prometheus.Desc)
	go func() {
		defer close(descriptions)
		app.Collector().Describe(descriptions)
	}()
	// A description shows its parts only as text.
	parts := regexp.MustCompile(`^Desc{fqName: "(\w+)", help: "([^"]*)".* constLabels: {(\w+)="job"}, variableLabels: {(.*)}}$`)
	for d := range descriptions {
		if m := parts.FindStringSubmatch(d.String()); m == nil {
			t.Errorf("cannot read %s", d)
		} else {
			all = append(all, describedMetric{m[1], m[2], strings.Fields(m[3] + " " + strings.ReplaceAll(m[4], ",", " "))})
		}
	}
	return all
}

// A reader lists the fields that it takes when it meets one that is far from all of them. Here that one's name says where it is.
func TestPromisedFieldsOfCases(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"job.yaml": "{app: job, sources: {in: }, steps: [{from: in, to: out}]}",
		"job.test.yaml": `{"zzzzzzzzzz ": 1, cases: [{"zzzzzzzzzz cases[].": 1, name: a,
			input: {in: [{"zzzzzzzzzz cases[].input.NAME[].": 1}]}, expect: {out: [{"zzzzzzzzzz cases[].expect.NAME[].": 1}]}}]}`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(text, "\t", " ")), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	complaints := levada("test", filepath.Join(dir, "job.yaml")).exits(t, exitWrong).stderr.String()
	var lines []string
	for _, m := range regexp.MustCompile(`no field "z+ (.*)": choose from (.*)`).FindAllStringSubmatch(complaints, -1) {
		for name := range strings.SplitSeq(m[2], ", ") {
			lines = append(lines, m[1]+name)
		}
	}
	promise.Check(t, "cases.txt", lines)
}
