package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/cli/internal/datafile"
	"github.com/levada-streams/levada/internal/collector"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/plan"
	sqlcompiler "github.com/levada-streams/levada/sql/compiler"
)

func (p *program) newSQL() *cobra.Command {
	o := runOptions{config: actors.Config{Memory: defaultMemory}, load: loadOptions{sortByTime: true}}
	cmd := &cobra.Command{
		Use:   "sql QUERY",
		Short: "Answer a query in SQL on local files",
		Long: `Sql runs a query on files, with no broker, and prints its final rows. It takes each file's columns and
their types from all of its rows. The language is PostgreSQL's. QUERY may begin with other statements,
such as a CREATE SOURCE that states the types, and may be the path of a file that ends with .sql.`,
		Example: p.examples(`sql "SELECT page, count(*) FROM clicks GROUP BY page ORDER BY 2 DESC" --input clicks=clicks.csv`,
			"sql report.sql --input orders='orders/*.parquet' --output csv"),
		Args: takes(1, 1),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&o.inputs, "input", nil, "read CSV, TSV, JSON or Parquet files as `SOURCE=PATH`; - is standard input; may be repeated")
	flags.VarP(&o.output, "output", "o", "print JSON Lines, a table, or CSV (default a table on a terminal, and else JSON)")
	o.load.addFlags(flags)
	flags.Var((*size)(&o.config.Memory), "memory", memoryUsage)
	cmd.RunE = action(func(ctx context.Context, args []string) error {
		if o.output == "" && isTerminal(os.Stdout) {
			o.output = "table"
		}
		parse := func() (*sqlcompiler.Script, error) { return sqlcompiler.NewScript(args[0], p.functions...) }
		script, err := parse()
		if err != nil {
			return mistake{err}
		}
		inputs, err := readInputs(o.inputs)
		if err != nil {
			return err
		}
		defer collector.Fit(o.config.Memory)()
		return withFileRun(o, func(r *fileRun) error { return r.answer(ctx, script, inputs, &pruner{parse: parse}) })
	})
	return cmd
}

// input is the files that --input gives for one name.
type input struct {
	name  string
	given []string
	paths []datafile.Entry
}

// readInputs takes names that differ only in case for one, as SQL does.
func readInputs(flags []string) (inputs []input, err error) {
	piped := false
	for _, flag := range flags {
		name, path, _ := strings.Cut(flag, "=")
		if name == "" || path == "" {
			return nil, mistakef("--input %s: write NAME=PATH, where NAME is what the query calls the file", flag)
		} else if path == "-" && piped {
			return nil, mistakef("--input %s: standard input can be read only once", flag)
		}
		i := slices.IndexFunc(inputs, func(in input) bool { return strings.EqualFold(in.name, name) })
		if i < 0 {
			i, inputs = len(inputs), append(inputs, input{name: name})
		}
		inputs[i].given, piped = append(inputs[i].given, path), piped || path == "-"
	}
	for i, in := range inputs {
		if inputs[i].paths, err = findFiles(in.given); err != nil {
			return nil, fmt.Errorf("--input %s: %w", in.name, err)
		}
	}
	return inputs, nil
}

// answer loads the files that have no CREATE SOURCE first, since the query cannot be compiled until all their rows have been seen.
func (r *fileRun) answer(ctx context.Context, script *sqlcompiler.Script, inputs []input, p *pruner) error {
	var inferred []sqlcompiler.Input
	paths := map[string][]datafile.Entry{}
	for i, in := range inputs {
		if name, declared := script.Declares(in.name); declared {
			paths[name] = in.paths
			continue
		}
		source := sqlcompiler.Input{Name: in.name, Topic: fmt.Sprint("input-", i+1), Columns: &sqlcompiler.Survey{KeepsText: r.load.rows.KeepsText}}
		inferred = append(inferred, source)
		if err := r.survey(ctx, inferred, in.paths, p); err != nil {
			return err
		}
	}
	job, answer, err := script.Compile(inferred...)
	if err != nil {
		return mistakef("%w%s", err, blankColumns(err, inferred))
	} else if answer == nil {
		_, err := fmt.Print(job.Explain())
		return err
	} else if err := p.check(job); err != nil {
		return err
	}
	for _, source := range job.Sources {
		if r.lines[source.Topics[0]] == nil && paths[source.Name] == nil {
			return mistakef("source %q has no file; add --input %[1]s=PATH", source.Name)
		} else if err := job.CheckFile(source.Name); err != nil {
			return mistake{err}
		}
	}
	return r.run(ctx, job, paths, func(app *actors.App) error {
		err := r.printAnswer(ctx, app, job, answer)
		if counted := app.Counters(); err == nil && counted["skipped"]+counted["late"]+counted["dead_letter"] > 0 {
			say("some rows are left out: %s%s", leftOut(counted), hint(job, counted, r.runOptions))
		}
		return err
	})
}

// blankColumns ends a message about the type text with the columns that have it only for want of any value.
func blankColumns(err error, inputs []sqlcompiler.Input) (hint string) {
	for _, in := range inputs {
		if blank := in.Columns.Blank(); len(blank) > 0 && strings.Contains(err.Error(), "text") {
			hint += fmt.Sprintf("\n%s has no values in %.200s, and such a column is taken for text: "+
				"cast it, as in x::numeric, or state the types with CREATE SOURCE", in.Name, strings.Join(blank, ", "))
		}
	}
	return hint
}

// survey loads the files of the last of the inputs, and has it see each row.
func (r *fileRun) survey(ctx context.Context, inputs []sqlcompiler.Input, paths []datafile.Entry, p *pruner) error {
	in := inputs[len(inputs)-1]
	var header []string
	return r.loadSource(ctx, plan.Source{Name: in.Name, Topics: []string{in.Topic}}, paths, func(l *loader) {
		l.rows.Header = func(names []string) {
			header = slices.Clone(names)
			in.Columns.Header(names)
		}
		l.rows.Unread = sync.OnceValue(func() []string { return p.unread(inputs, header) })
		l.convert = func(row []byte) (record.Record, error) { return record.Record{Value: row}, in.Columns.Add(row) }
	})
}
