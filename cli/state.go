package cli

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/collector"
	"github.com/levada-streams/levada/internal/lang/eventtime"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

func (p *program) newRescale() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rescale",
		Short: "Move a stopped job's state to the number of tasks that it now asks for",
		Long: `Rescale says which state would move to how many tasks, and with --yes moves it. No input is read again.
The old state is whole until the switch at the end. If it is interrupted, run it again.`,
		Example: p.examples("rescale FILE --brokers localhost:9092", "rescale FILE --brokers localhost:9092 --yes"),
	}
	yes := cmd.Flags().Bool("yes", false, "move the state, rather than only say what would move")
	return p.onState(cmd, true, func(ctx context.Context, app *actors.App, o actors.StateOptions) error {
		o.DryRun = !*yes
		err := app.Rescale(ctx, o)
		if err == nil && o.DryRun {
			o.Progress("nothing was changed; add --yes to go ahead")
		}
		return err
	})
}

func (p *program) newBackup() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup",
		Short: "Write a stopped job's state, and its positions in its input, to a file",
		Long: `Backup writes one consistent cut of a job, with a checksum. It refuses while a node is alive, and
changes nothing of the job. An earlier backup at the same path is replaced once the new one is whole.`,
		Example: p.examples("backup FILE --brokers localhost:9092 --to shop.backup"),
	}
	path := cmd.Flags().String("to", "", "the `PATH` of the file to write, or of a folder to write APP.backup in")
	return p.onState(cmd, false, func(ctx context.Context, app *actors.App, o actors.StateOptions) error {
		if *path == "" {
			return mistakef("say where the backup goes: --to PATH")
		}
		return app.Backup(ctx, *path, o)
	})
}

func (p *program) newRestore() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore",
		Short: "Give a backup to a job that has no state",
		Long: `Restore brings a backup back after a reset, or to brokers that have a mirror of the job's input. The next run
goes on from the backup's cut. A damaged backup, another job's, or other input is refused before anything is changed.
If it is interrupted, run it again.`,
		Example: p.examples("restore FILE --brokers localhost:9092 --from shop.backup"),
	}
	path := cmd.Flags().String("from", "", "the `PATH` of the backup, or of the folder that has APP.backup")
	dryRun := cmd.Flags().Bool("dry-run", false, "only check the backup against the job and its input")
	return p.onState(cmd, true, func(ctx context.Context, app *actors.App, o actors.StateOptions) error {
		if o.DryRun = *dryRun; *path == "" {
			return mistakef("say which backup: --from PATH")
		}
		return app.Restore(ctx, *path, o)
	})
}

// onState completes a command that works on the state of a stopped job, and may create topics for that.
func (p *program) onState(cmd *cobra.Command, creates bool, do func(context.Context, *actors.App, actors.StateOptions) error) *cobra.Command {
	config, flags := actors.Config{Memory: defaultMemory}, p.onJob(cmd).Flags()
	flags.SortFlags = false
	var reach kafkaOptions
	if reach.addFlags(flags, "the Kafka brokers that the job runs on"); creates {
		addTopicFlags(flags, &config)
	}
	flags.StringVar(&config.Dir, "state-dir", "", "the `DIR` for work that exceeds memory; the default is the system's temporary one")
	flags.Var((*size)(&config.Memory), "memory", "the budget for that work")
	var keep []string
	addKeepFlag(flags, &keep)
	cmd.RunE = action(func(ctx context.Context, args []string) error {
		if len(reach.brokers) == 0 {
			return errNoBrokers
		}
		j, err := p.loadJob(args)
		if err != nil {
			return err
		}
		defer collector.Fit(config.Memory)()
		j.topology.Keep(keep...)
		return withApp(j, &reach, config, func(app *actors.App) error {
			return do(ctx, app, actors.StateOptions{Progress: func(line string) { say("%s: %s", j.name, line) }})
		})
	})
	return cmd
}

// addRebuildFlags is for run, and for check, which says what run would do.
func addRebuildFlags(flags *pflag.FlagSet, config *actors.Config) {
	flags.BoolVar(&config.RebuildSoleWriter, "sole-writer", false, "with --rebuild, take every row in the sinks for the job's own, and delete those that it no longer has")
	flags.StringSliceVar(&config.Rebuild, "rebuild", nil, "first fill the step, view or sink of this `NAME` again, and all after it, once; NAME@2 does it once more; may be repeated")
	flags.Var((*moment)(&config.RebuildSince), "since", "with --rebuild, read only the records from this `TIME` on, such as 2026-03-01 or 2026-03-01T09:30:00Z")
}

// moment is a time as data files may spell it. One with no zone is in UTC.
type moment time.Time

func (m *moment) Type() string { return "TIME" }

func (m *moment) String() string {
	if time.Time(*m).IsZero() {
		return ""
	}
	return time.Time(*m).Format(time.RFC3339Nano)
}

func (m *moment) Set(text string) error {
	value := jsonval.Quote(text)
	if _, err := strconv.ParseUint(text, 10, 63); err == nil && len(text) > len("20260301") { // milliseconds, and no date
		value = jsonval.Value(text)
	}
	times, _ := eventtime.NewReader("", time.UTC) // that format exists
	ms, err := times.Read(value)
	if err != nil {
		return errors.New("give a time such as 2026-03-01 or 2026-03-01T09:30:00Z, or milliseconds since 1970")
	}
	*m = moment(time.UnixMilli(ms).UTC())
	return nil
}
