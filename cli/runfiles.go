package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/cli/internal/datafile"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/plan"
)

// runOnFiles runs the same job as on Kafka, on a broker and a state folder that last for this call.
func runOnFiles(ctx context.Context, p *plan.Job, o runOptions) error {
	paths, err := matchInputs(p, o.inputs, true)
	if err != nil {
		return err
	}
	if sessions := p.StaleSessions(); o.final && sessions != nil {
		return mistakef("%s: --final cannot tell which of these sessions have grown into others, since they are written as a stream: "+
			"give the window emit: final", sessions.Where)
	}
	return withFileRun(o, func(r *fileRun) error {
		return r.run(ctx, p, paths, func(app *actors.App) error {
			if p.SQL != nil && len(p.Sinks) == 0 {
				return r.printViews(ctx, app, p)
			}
			return printResults(ctx, r.client, p, r.read, app.Counters(), o)
		})
	})
}

func printResults(ctx context.Context, client *kafka.Client, p *plan.Job, read int64, counters map[string]int64, o runOptions) error {
	var rejects []string // they would go with the broker
	if counters["dead_letter"] > 0 {
		rejects = append(rejects, p.DeadLetters)
	}
	if counters["parked"] > 0 && counters["late"] > 0 { // rows with no key are easy to find in the files
		rejects = append(rejects, graph.LateTopic(p.App))
	}
	s := recordShape
	if len(p.Sinks) > 1 || len(rejects) > 0 {
		s.columns = slices.Concat([]column{topicColumn}, s.columns)
	}
	out := &printer{rowPrinter: o.output.printer(ctx, s)}
	err := printSinks(ctx, client, out, p, o.final)
	printed := out.printed
	for i := 0; i < len(rejects) && err == nil; i++ {
		err = out.printTopic(ctx, client, rejects[i], showAny)
	}
	if err := out.end(err); err != nil {
		return err
	}
	say("%s: %s in, %s out; %s%s", p.App, count(read, "row"), count(printed, "record"), leftOut(counters), hint(p, counters, o))
	return nil
}

func hint(p *plan.Job, counters map[string]int64, o runOptions) string {
	switch {
	case counters["late"] > 0 && !o.load.sortByTime:
		return "; rows are late when a file is out of time order, which leaving out --sort-by-time=false cures"
	case counters["null_key"] > 0 && slices.ContainsFunc(p.Sources, func(s plan.Source) bool { return s.Envelope != nil }):
		return "; a change event that is about no row, such as a heartbeat, counts as one with a null key"
	case counters["null_key"] > 0:
		return "; a step that keeps state needs a key, from the source's key or from key_by"
	}
	return ""
}

// matchInputs returns the files of each source. If all is set, only a source that the job itself writes may have none.
func matchInputs(p *plan.Job, inputs []string, all bool) (map[string][]datafile.Entry, error) {
	var names []string
	for _, source := range p.Sources {
		names = append(names, source.Name)
	}
	paths, piped := map[string][]string{}, false
	for _, input := range inputs {
		name, path, _ := strings.Cut(input, "=")
		if path == "" || !slices.Contains(names, name) {
			return nil, mistakef("--input %s: write SOURCE=PATH, where SOURCE is %s", input, strings.Join(names, " or "))
		}
		if path == "-" && piped {
			return nil, mistakef("--input %s: standard input can be read only once", input)
		}
		paths[name], piped = append(paths[name], path), piped || path == "-"
	}
	files := map[string][]datafile.Entry{}
	for _, source := range p.Sources {
		if err := p.CheckFile(source.Name); err != nil && len(paths[source.Name]) > 0 {
			return nil, mistake{err}
		}
		if len(paths[source.Name]) == 0 && all && !writes(p, source) {
			return nil, mistakef("source %q has no file; add --input %[1]s=PATH", source.Name)
		}
		found, err := findFiles(paths[source.Name])
		if err != nil {
			return nil, fmt.Errorf("--input %s: %w", source.Name, err)
		}
		files[source.Name] = found
	}
	return files, nil
}

// printSinks prints topic after topic and partition after partition, so that runs can be compared.
func printSinks(ctx context.Context, client *kafka.Client, out *printer, p *plan.Job, final bool) (err error) {
	for _, sink := range p.Sinks {
		if final {
			err = out.printFinal(ctx, client, sink.Topic, sink.Show, p.MirrorsTable(sink.Topic))
		} else {
			err = out.printTopic(ctx, client, sink.Topic, sink.Show)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
