package cli

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/levada-streams/levada/actors"
)

func (p *program) newReset() *cobra.Command {
	cmd := p.onJob(&cobra.Command{
		Use:   "reset",
		Short: "Delete a job's state and offsets, so that it starts over",
		Long: `Reset lists the job's internal topics, offsets and local state, and with --yes deletes them.
It leaves sources, sinks and whatever another program wrote. It refuses while a node is alive.`,
		Example: p.examples("reset FILE --brokers localhost:9092", "reset FILE --brokers localhost:9092 --state-dir state --yes"),
	})
	var config actors.Config
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&config.Dir, "state-dir", "", "also delete the job's local state in this `DIR`")
	yes := flags.Bool("yes", false, "delete, rather than only list")
	var reach kafkaOptions
	reach.addFlags(flags, "the Kafka brokers that the job runs on")
	cmd.RunE = action(func(ctx context.Context, args []string) error {
		if len(reach.brokers) == 0 {
			return mistakef("say where the job runs: --brokers HOST:PORT")
		}
		j, err := p.loadJob(args)
		if err != nil {
			return err
		}
		return withApp(j, &reach, config, func(app *actors.App) error {
			d, err := app.Reset(ctx, actors.ResetOptions{DryRun: !*yes})
			if err == nil {
				sayDeletions(j.name, d, *yes)
			}
			return err
		})
	})
	return cmd
}

// withApp lends an App that is not going to run. If config names no folder, it gets an empty one.
func withApp(j *loadedJob, reach *kafkaOptions, config actors.Config, use func(*actors.App) error) (err error) {
	if err := reach.applyTo(&config); err != nil {
		return err
	}
	closeOnSignal()
	if config.Dir == "" {
		if config.Dir, err = os.MkdirTemp("", "levada-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(config.Dir)) }()
	}
	if config.ID, config.Logger = j.name, newLogger(slog.LevelWarn); len(config.Rebuild) > 0 {
		config.Logger = newLogger(slog.LevelInfo) // to which a check says what the rebuild would do
	}
	app, err := actors.New(j.topology, config)
	if err != nil {
		return mistake{err}
	}
	return use(app)
}

func sayDeletions(app string, d actors.Deletions, done bool) {
	if len(d.Topics)+len(d.Offsets)+len(d.Files) == 0 {
		say("%s: nothing to delete", app)
		return
	}
	verb, end := "would delete", "nothing was deleted; add --yes to go ahead"
	if done {
		verb, end = "deleted", "reset; its next run starts over"
	}
	for _, topic := range d.Topics {
		say("%s topic %s", verb, topic)
	}
	for _, group := range slices.Sorted(maps.Keys(d.Offsets)) {
		say("%s the offsets of group %s on %s", verb, group, strings.Join(d.Offsets[group], ", "))
	}
	for _, path := range d.Files {
		say("%s file %s", verb, path)
	}
	say("%s: %s", app, end)
}
