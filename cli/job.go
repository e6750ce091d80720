package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/levada-streams/levada/internal/lang/option"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/streams"
)

// Job has the commands run, check, reset and redrive work on a topology, in place of a pipeline file.
// The name is the job's application id, as app is in a file. A program has at most one Job.
func Job(name string, topology *streams.Topology) Option {
	return &goJob{name: name, topology: topology}
}

type goJob struct {
	option.Mark
	name     string
	topology *streams.Topology
}

// loadedJob is what run, check, reset and redrive work on, whether it is written in Go or in a file.
type loadedJob struct {
	name           string
	topology       *streams.Topology
	origin         string // the file's path, or the program's name
	sources, sinks int
	deadLetters    string    // the topic, if there is one
	file           *plan.Job // nil for a job in Go
}

// onJob completes a command that works on a job. It takes a FILE, unless the program has a job of its own.
func (p *program) onJob(cmd *cobra.Command) *cobra.Command {
	if cmd.Args = takes(0, 0); p.job == nil {
		cmd.Use, cmd.Args = cmd.Use+" FILE", takes(1, 1)
	}
	return cmd
}

// loadJob takes the arguments of a command from onJob.
func (p *program) loadJob(args []string) (*loadedJob, error) {
	if p.job != nil {
		return p.job.load(p.name)
	}
	file, err := p.loadPipeline(args[0], false)
	if err != nil {
		return nil, err
	}
	return &loadedJob{
		name: file.App, topology: file.Topology, origin: args[0],
		sources: len(file.Sources), sinks: len(file.Sinks), deadLetters: file.DeadLetters, file: file,
	}, nil
}

func (j *goJob) load(origin string) (*loadedJob, error) {
	g, err := graph.Of(j.topology)
	if err == nil {
		err = g.CheckLateTopic(j.name)
	}
	if err := errors.Join(plan.CheckName(j.name), err); err != nil {
		return nil, mistakef("the job cannot be run:\n%w", err)
	}
	var sinks []string
	for _, n := range g.Nodes {
		if n.Output != nil && n.Output.Shuffle == nil {
			sinks = append(sinks, n.Output.Topics...)
		}
	}
	slices.Sort(sinks)
	return &loadedJob{
		name: j.name, topology: j.topology, origin: origin,
		sources: len(g.Sources()), sinks: len(slices.Compact(sinks)), deadLetters: g.DeadLetters,
	}, nil
}
