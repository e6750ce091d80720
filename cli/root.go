package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/levada-streams/levada/internal/suggest"
)

const conventions = `

Records go to standard output as JSON Lines, and all else to standard error.
Every flag has a variable: LEVADA_STATE_DIR stands for --state-dir.
The exit code is 0 for success, 1 for a failed job, 2 for a wrong call or file.`

func (p *program) newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:               p.name,
		Short:             "Stateful stream processing on Kafka, exactly once",
		Long:              p.name + " runs the job that a pipeline file or a file of SQL describes, on Kafka or on local files." + conventions,
		Example:           p.examples("init shop", "run FILE --input clicks=clicks.csv"),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return readVariables(cmd.Flags()) },
	}
	addLogFlags(root.PersistentFlags())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w%s; see %s --help", err, flagMeant(cmd, err), cmd.CommandPath())
	})
	start, sql, test, schema := p.newInit(), p.newSQL(), p.newTest(), p.newSchema()
	if p.job != nil {
		root.Long = fmt.Sprintf("%s runs the job %q on Kafka, exactly once.", p.name, p.job.name) + conventions
		root.Example = p.examples(runOnKafka)
		start = withheld(start, "this program has its job already: start another with levada init")
		test = withheld(test, "test is for pipeline files, and this job is written in Go: test it with go test and package streamtest")
		sql = withheld(sql, "this program runs a job that is written in Go: query files with levada sql")
		schema = withheld(schema, "schema is for pipeline files, and this job is written in Go")
	}
	root.AddCommand(start, sql, p.newRun(), p.newStatus(), p.newQuery(), p.newCheck(), test, schema, p.newReset(), p.newRedrive(),
		p.newRescale(), p.newBackup(), p.newRestore(),
		p.newProduce(), p.newConsume(), p.newBroker(), p.newVersion())
	p.addCompletion(root)
	return root
}

// withheld replaces a command with one that the help does not list, and that only says why.
func withheld(cmd *cobra.Command, why string) *cobra.Command {
	return &cobra.Command{
		Use: cmd.Name(), Short: why, Hidden: true, DisableFlagParsing: true,
		RunE: func(*cobra.Command, []string) error { return errors.New(why) },
	}
}

// flagMeant ends the message about an unknown flag with the one that is a slip away, if there is one.
func flagMeant(cmd *cobra.Command, err error) string {
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		if name, ok := suggest.Nearest(unknown.GetSpecifiedName(), names); ok {
			return " (did you mean --" + name + "?)"
		}
	}
	return ""
}

// action is the body of a command.
func action(do func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := do(cmd.Context(), args); err != nil {
			return failure{err}
		}
		return nil
	}
}

// takes checks the number of arguments, and answers a wrong one with the command's form.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s; see %s --help", cmd.UseLine(), cmd.CommandPath())
		}
		return nil
	}
}

// readVariables gives each flag that the command line left out the value of its variable.
// Changed stays false, so that the command line can outrank the environment.
func readVariables(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(f *pflag.Flag) {
		name := "LEVADA_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		text := os.Getenv(name)
		if f.Changed || text == "" {
			return
		}
		values := []string{text}
		if f.Value.Type() == "stringArray" {
			values = strings.Split(text, ",")
		}
		for _, value := range values {
			if err := f.Value.Set(value); err != nil {
				errs = append(errs, fmt.Errorf("%s=%s: %w", name, text, err))
			}
		}
	})
	return errors.Join(errs...)
}

func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
