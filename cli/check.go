package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/plan"
)

func (p *program) newCheck() *cobra.Command {
	cmd := p.onJob(&cobra.Command{
		Use:   "check",
		Short: "List every mistake in a pipeline file or a file of SQL, with its line",
		Long: `Check lists every mistake in a pipeline file or a file of SQL, with its line. It takes the types of fields
from schemas and declarations, from the files of --input, and from --registry. With --brokers it also says
whether the job's stored state fits the file, and which topics a run would create. It writes nothing.`,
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
	var data checkData
	if p.job == nil {
		data.addFlags(cmd.Flags())
	}
	reach.addFlags(cmd.Flags(), "also check the job against what it has stored on these brokers")
	var keep []string
	addKeepFlag(cmd.Flags(), &keep)
	var config actors.Config
	addRebuildFlags(cmd.Flags(), &config)
	cmd.RunE = action(func(ctx context.Context, args []string) error {
		draw := graphForms[form]
		j, err := p.loadJob(args)
		if err == nil && j.file != nil {
			j.file, err = data.check(ctx, j.file)
		}
		if err != nil {
			return err
		}
		say("%s: no mistakes; app %s reads %s and writes %s",
			j.origin, j.name, count(j.sources, "source"), count(j.sinks, "topic"))
		if draw == nil && j.file != nil && j.file.CheckRun() != nil {
			draw = graphForms["plan"]
		}
		if draw != nil {
			_, err = fmt.Println(strings.TrimSuffix(draw(j), "\n"))
		}
		if err != nil || len(reach.brokers) == 0 {
			return err
		}
		j.topology.Keep(keep...)
		return withApp(j, &reach, config, func(app *actors.App) error { return checkStored(ctx, j.name, app, &reach) })
	})
	addGraphFlag(cmd, &form)
	return cmd
}

// checkData is what check can take types from, beside the pipeline file.
type checkData struct {
	inputs   []string
	load     loadOptions
	registry registryOptions
}

func (d *checkData) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&d.inputs, "input", nil, "also check the expressions against a source's files, given as `SOURCE=PATH`; may be repeated")
	d.load.addReadFlags(flags)
	d.registry.addFlags(flags)
}

// check returns the job with the types that the data gives.
func (d *checkData) check(ctx context.Context, job *plan.Job) (*plan.Job, error) {
	types, err := surveyFiles(ctx, job, d.inputs, d.load)
	if err != nil {
		return nil, err
	}
	evidence := types.evidence(job)
	if evidence.Registry, err = d.registry.connect(ctx); err != nil {
		return nil, err
	}
	return recheck(job, evidence)
}

func checkStored(ctx context.Context, name string, app *actors.App, reach *kafkaOptions) error {
	create, err := app.Check(ctx)
	if err != nil {
		return err
	}
	for _, topic := range create {
		say("a run would create topic %s", topic)
	}
	switch ran, err := hasRun(ctx, name, reach); {
	case err != nil:
		return err
	case ran:
		say("%s: the stored state fits", name)
	default:
		say("%s: no job of this name has run on these brokers, or it was reset; a run would start from the beginning, unless a source sets its start", name)
	}
	return nil
}

// hasRun goes by the manifest, since a start that was refused leaves a control topic too.
func hasRun(ctx context.Context, name string, reach *kafkaOptions) (bool, error) {
	client, err := reach.connect()
	if err != nil {
		return false, err
	}
	defer client.Close()
	log, err := control.Find(ctx, client, name)
	if err != nil {
		return false, err
	}
	defer log.Close()
	current, err := log.Manifest()
	return current.Number > 0, err
}
