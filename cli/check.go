package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/pipeline/compiler"
	"github.com/levada-streams/levada/streams"
)

var graphForms = map[string]func(*streams.Topology) string{"text": (*streams.Topology).String, "mermaid": (*streams.Topology).Mermaid}

func newCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "List every mistake in a pipeline file, with its line",
		Long: `Check lists every mistake in a pipeline file, with its line. With --brokers it also says whether
the job's stored state fits the file, and which topics a run would create. It writes nothing.`,
		Example: `  levada check clicks.yaml
  levada check clicks.yaml --graph mermaid
  levada check clicks.yaml --brokers localhost:9092`,
		Args: takes(1, 1),
	}
	form := cmd.Flags().String("graph", "", "also print the stages, operators, stores and topics, as `text|mermaid`")
	var reach kafkaOptions
	cmd.Flags().SortFlags = false
	reach.addFlags(cmd.Flags(), "also check the file against what the job has stored on these brokers")
	var keep []string
	addKeepFlag(cmd.Flags(), &keep)
	cmd.RunE = action(func(ctx context.Context, args []string) error {
		draw := graphForms[*form]
		if draw == nil && *form != "" {
			return mistakef("--graph cannot be %q: give text or mermaid", *form)
		}
		p, err := loadPipeline(args[0], compiler.Load)
		if err != nil {
			return err
		}
		say("%s: no mistakes; app %s reads %s and writes %s",
			args[0], p.App, count(len(p.Sources), "source"), count(len(p.Sinks), "topic"))
		if draw != nil {
			_, err = fmt.Println(strings.TrimSuffix(draw(p.Topology), "\n"))
		}
		if err != nil || len(reach.brokers) == 0 {
			return err
		}
		p.Topology.Keep(keep...)
		return withApp(p, &reach, actors.Config{}, func(app *actors.App) error { return checkStored(ctx, p.App, app) })
	})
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
