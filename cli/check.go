package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/levada-streams/levada/actors"
)

func (p *program) newCheck() *cobra.Command {
	cmd := p.onJob(&cobra.Command{
		Use:   "check",
		Short: "List every mistake in a pipeline file, with its line",
		Long: `Check lists every mistake in a pipeline file, with its line. With --brokers it also says whether
the job's stored state fits the file, and which topics a run would create. It writes nothing.`,
		Example: p.examples("check FILE", "check FILE --graph", "check FILE --brokers localhost:9092"),
	})
	if p.job != nil {
		cmd.Short = "List every mistake in the job's topology, with its line"
		cmd.Long = `Check lists every mistake in the job's topology, with its line. With --brokers it also says whether
the job's stored state fits the topology, and which topics a run would create. It writes nothing.`
	}
	var form string
	var reach kafkaOptions
	cmd.Flags().SortFlags = false
	reach.addFlags(cmd.Flags(), "also check the job against what it has stored on these brokers")
	var keep []string
	addKeepFlag(cmd.Flags(), &keep)
	cmd.RunE = action(func(ctx context.Context, args []string) error {
		draw := graphForms[form]
		j, err := p.loadJob(args)
		if err != nil {
			return err
		}
		say("%s: no mistakes; app %s reads %s and writes %s",
			j.origin, j.name, count(j.sources, "source"), count(j.sinks, "topic"))
		if draw != nil {
			_, err = fmt.Println(strings.TrimSuffix(draw(j), "\n"))
		}
		if err != nil || len(reach.brokers) == 0 {
			return err
		}
		j.topology.Keep(keep...)
		return withApp(j, &reach, actors.Config{}, func(app *actors.App) error { return checkStored(ctx, j.name, app) })
	})
	addGraphFlag(cmd, &form)
	return cmd
}

func checkStored(ctx context.Context, name string, app *actors.App) error {
	create, err := app.Check(ctx)
	if err != nil {
		return err
	}
	for _, topic := range create {
		say("a run would create topic %s", topic)
	}
	say("%s: the stored state fits", name)
	return nil
}
