package actors

import (
	"context"
	"errors"

	"github.com/levada-streams/levada/actors/internal/admin"
	"github.com/levada-streams/levada/actors/internal/deploy"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/kafka/control"
)

// Check returns the topics that Run would create, or the error with which it would refuse the job's stored state, or to
// join the nodes that run now. It writes nothing, to Kafka or to disk. A missing source topic is an error.
// If Run would begin with a rebuild, it logs what that would do instead.
//
// Unlike Run it gives up on an outage: after 30 seconds, or 10 if every connection fails from the start.
func (a *App) Check(ctx context.Context) (create []string, err error) {
	return visit(ctx, a, func(j *deploy.Job) ([]string, error) {
		if rebuilds, err := a.operator(j, StateOptions{}).Preview(ctx, a.request()); rebuilds || err != nil {
			return nil, err
		}
		return j.Check(ctx)
	})
}

// ResetOptions says how to reset a job.
type ResetOptions struct {
	// DryRun only finds what would be deleted.
	DryRun bool
}

// Deletions is what a reset deletes: Topics, the topics on which each group has Offsets of the job's, and this node's Files.
type Deletions = admin.Deletions

// Reset makes the job start over: it deletes the job's internal topics, its offsets and this node's state. Sources,
// sinks and whatever another program wrote are left. Other nodes discard their state when they next start.
//
// It goes by what the job has recorded, so the topology need not fit. It refuses while a node is alive.
// If it is interrupted, the job does not run until it has been repeated. It gives up on an outage as Check does.
func (a *App) Reset(ctx context.Context, o ResetOptions) (Deletions, error) {
	return visit(ctx, a, func(j *deploy.Job) (Deletions, error) { return admin.Reset(ctx, j, o.DryRun) })
}

// Redriven counts the dead letters that a call of Redrive has Fed back, and those that it has Left for good and logged.
type Redriven = admin.Redriven

// Redrive feeds the dead letters that the job has now, and that no earlier call has, back to the stages where they failed.
// The job processes them at once if it is running, on any node, and otherwise when it next does. It needs no Run.
//
// After an error, or a crash, call it again: no dead letter is fed twice. Of two calls at once the earlier may fail.
// It gives up on an outage as Check does.
func (a *App) Redrive(ctx context.Context) (Redriven, error) {
	if a.graph.DeadLetters == "" {
		return Redriven{}, errors.New("the job has no dead-letter topic")
	}
	return visit(ctx, a, func(j *deploy.Job) (Redriven, error) { return admin.Redrive(ctx, j) })
}

// visit connects to the job and reads its control topic, without becoming a node or writing anything, and then calls f.
func visit[T any](ctx context.Context, a *App, f func(*deploy.Job) (T, error)) (none T, err error) {
	j, config := a.job(), a.kafkaConfig()
	config.Impatient = true
	if j.Client, err = kafka.New(config); err != nil {
		return none, err
	}
	defer j.Client.Close()
	if j.Control, err = control.Find(ctx, j.Client, j.ID); err != nil {
		return none, err
	}
	defer j.Control.Close()
	return f(j)
}
