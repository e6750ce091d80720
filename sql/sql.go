// Package sql runs a file of SQL from a Go program, and reads its views.
//
//	job, err := sql.Load("shop.sql")
//	app, err := actors.New(job.Topology, actors.Config{ID: job.Name, Brokers: brokers, Dir: "state"})
//	go app.Run(ctx)
//	total, ok, err := sql.Query[Total](app, job, "totals").Get(ctx, "ana")
package sql

import (
	"fmt"

	"github.com/levada-streams/levada/internal/lang/userfunc"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/compiler"
	"github.com/levada-streams/levada/streams"
)

// A Function is made by [Func] or by pipeline.Func, and given to cli.Main or to [Load]. Those report any mistake in it.
type Function = userfunc.Definition

// Func lets queries call the Go function fn by a name. It is the same as pipeline.Func, which has the rules:
// given to cli.Main, either serves both languages.
func Func(name string, fn any) Function { return userfunc.Define(name, fn) }

// Job is a file of SQL, compiled.
type Job struct {
	// Name is the file's, or what SET app says. Give it as the ID of actors.Config.
	Name string
	// Topology is for actors.New or streamtest.New. It is complete, so add no operators to it.
	Topology *streams.Topology

	plan *plan.Job
}

// Load compiles the file at path. Its error lists every mistake, one a line.
//
// A file with a format that needs a schema registry is refused, since only cli.Main can name one.
func Load(path string, functions ...Function) (*Job, error) {
	job, err := compiler.Load(path, functions...)
	if err == nil {
		err = job.CheckRun()
	}
	if err != nil {
		return nil, err
	}
	if err := job.UseRegistry(nil); err != nil {
		return nil, fmt.Errorf("%w, which sql.Load cannot name: run the file with cli.Main and --registry", err)
	}
	return &Job{Name: job.App, Topology: job.Topology, plan: job}, nil
}
