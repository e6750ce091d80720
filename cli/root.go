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
	"github.com/levada-streams/levada/pipeline/compiler"
)

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "levada",
		Short: "Stateful stream processing on Kafka, exactly once",
		Long: `Levada runs the job that a pipeline file describes, on Kafka or on local files.

Records go to standard output as JSON Lines, and all else to standard error.
Every flag has a variable: LEVADA_STATE_DIR stands for --state-dir.
The exit code is 0 for success, 1 for a failed job, 2 for a wrong call or file.`,
		Example:           "  levada run clicks.yaml --input clicks=clicks.csv",
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return readVariables(cmd.Flags()) },
	}
	addLogFlags(root.PersistentFlags())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w%s; see %s --help", err, flagMeant(cmd, err), cmd.CommandPath())
	})
	root.AddCommand(newRun(), newStatus(), newQuery(), newCheck(), newTest(), newSchema(), newReset(), newRedrive(), newProduce(), newConsume(), newBroker(), newVersion())
	addCompletion(root)
	return root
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

func loadPipeline(path string, load func(string) (*compiler.Pipeline, error)) (*compiler.Pipeline, error) {
	p, err := load(path)
	if err != nil {
		return nil, mistakef("the pipeline file cannot be run:\n%w", err)
	}
	for _, warning := range p.Warnings {
		say("%s", warning)
	}
	return p, nil
}

func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
