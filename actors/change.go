package actors

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/levada-streams/levada/actors/internal/admin"
	"github.com/levada-streams/levada/actors/internal/deploy"
	"github.com/levada-streams/levada/internal/model/graph"
)

// StateOptions say how to rescale, back up or restore a job's state.
type StateOptions struct {
	// DryRun only checks, and says what would be done.
	DryRun bool
	// Progress is told in sentences what is going to be done, and then how far that has got. Nil means the Logger.
	Progress func(line string)
}

// Rescale moves the state of a stopped job to the numbers of tasks that the topology now asks for. It reads no input again.
//
// Until it switches, at its end, the old state is whole. If it is interrupted, call it again. It refuses while a node
// is alive, and gives up on an outage as Check does.
func (a *App) Rescale(ctx context.Context, o StateOptions) error {
	return a.operate(ctx, o, func(op *admin.Operator) error { return op.Rescale(ctx) })
}

// Backup writes the state of a stopped job, and its positions in its input, to a file. Given a folder, it writes ID.backup there.
// It changes nothing of the job. It refuses while a node is alive, and gives up on an outage as Check does.
func (a *App) Backup(ctx context.Context, path string, o StateOptions) error {
	return a.operate(ctx, o, func(op *admin.Operator) error { return op.Backup(ctx, path) })
}

// Restore gives a backup to a job that has no state: after a Reset, or on brokers that have a mirror of its input.
// The next Run goes on from the backup's cut.
//
// It refuses a damaged backup, another job's, or other input, before it changes anything. If it is interrupted, the job
// does not run until it has been repeated. It gives up on an outage as Check does.
func (a *App) Restore(ctx context.Context, path string, o StateOptions) error {
	return a.operate(ctx, o, func(op *admin.Operator) error { return op.Restore(ctx, path) })
}

func (a *App) operate(ctx context.Context, o StateOptions, do func(*admin.Operator) error) error {
	_, err := visit(ctx, a, func(j *deploy.Job) (none struct{}, _ error) { return none, do(a.operator(j, o)) })
	return err
}

func (a *App) operator(j *deploy.Job, o StateOptions) *admin.Operator {
	return &admin.Operator{Job: j, Options: admin.Options(o), Memory: a.config.Memory, SoleWriter: a.config.RebuildSoleWriter}
}

// request returns what the configuration asks to have rebuilt, or nil.
func (a *App) request() *graph.Request {
	if len(a.config.Rebuild) == 0 {
		return nil
	}
	return new(a.graph.Request(a.config.Rebuild, a.config.RebuildSince))
}

// admit returns once no change of the job's state stands in the node's way, its own rebuild included.
func (r *run) admit(ctx context.Context) error {
	if r.Refill != nil {
		return nil
	}
	progress := func(line string) {
		r.Logger.Info(line)
		r.Registry.Wait(line)
	}
	return r.app.operator(r.Job, StateOptions{Progress: progress}).Admit(ctx, r.app.request(), r.runAlone)
}

// runAlone makes one of a rebuild's runs, as a node that meets no other and answers no query.
func (r *run) runAlone(ctx context.Context, j *deploy.Job) error {
	c := r.app.config
	c.ID, c.Standbys, c.RemoveState = j.ID, 0, false
	c.UntilEnd, c.CloseWindows, c.AtEnd = true, j.Ends.EndTime, nil
	alone := newApp(j.Graph, c, j.Dir)
	own := alone.job()
	own.Client, own.Refill, own.Generation, own.Ends = j.Client, j.Refill, j.Generation, j.Ends
	if err := os.MkdirAll(j.Dir, 0o700); err != nil {
		return err
	}
	err := (&run{Job: own, app: alone, system: r.system}).run(ctx)
	if alone.registry.End(err); err == nil && !own.ReachedEnd() {
		return cmp.Or(ctx.Err(), errors.New("the run has stopped before its end"))
	}
	return err
}
