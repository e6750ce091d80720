// Package actors runs a topology on Kafka, exactly once.
//
// An [App] is one node of a job. Each partition task is an actor that owns its stores and its
// transactional producer. The node's actor supervises them: it replaces one that fails, and
// the new one replays its changelogs while the others carry on. Nodes with the same ID share the tasks.
package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/levada-streams/levada/actors/internal/dirlock"
	"github.com/levada-streams/levada/cluster"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/streams"
)

// App is one node of a job, and a [streams.Host] for queries. Its methods may be called from any goroutine.
type App struct {
	host
	graph   *graph.Graph
	config  Config
	started atomic.Bool
	board   *board
	metrics *metrics
	recent  recentErrors
}

// New checks a topology and its configuration, and returns every mistake in them. It starts nothing.
func New(t *streams.Topology, c Config) (*App, error) {
	g, err := graph.Of(t)
	if err := errors.Join(err, c.check()); err != nil {
		return nil, err
	}
	if err := errors.Join(g.CheckLateTopic(c.ID), g.CheckKept(c.ID)); err != nil {
		return nil, err
	}
	a := &App{graph: g, config: c.withDefaults(), board: newBoard()}
	a.host = query.HostOf(router{a.board})
	a.metrics, a.config.Logger = newMetrics(a), a.recent.tap(a.config.Logger)
	client, err := a.connect()
	if err != nil {
		return nil, err
	}
	client.Close()
	return a, nil
}

// connect returns a client that waits out any outage.
func (a *App) connect() (*kafka.Client, error) { return kafka.New(a.kafkaConfig()) }

func (a *App) kafkaConfig() kafka.Config {
	c := a.config
	return kafka.Config{
		Brokers: c.Brokers, ClientID: c.ID, Logger: c.Logger,
		TLS: c.TLS, SASL: c.SASL, Replication: int16(c.Replication), Sarama: c.Sarama,
	}
}

// Run runs the job until ctx is cancelled, or to the end of its input if so configured. It then
// hands its tasks to the other nodes, if there are any, commits, flushes and returns nil.
// A run to the end that is cancelled before it gets there returns an error that wraps that of ctx.
// It waits out a Kafka outage however long; it returns an error
// for what waiting cannot cure, such as a *streams.RecordError. Nothing that it started outlives it,
// but for a last gossip probe, which has no socket and runs out within seconds. An App runs once.
func (a *App) Run(ctx context.Context) (err error) {
	if !a.started.CompareAndSwap(false, true) {
		return errors.New("this App has already been run; make another with New")
	}
	defer func() { a.board.end(err) }()
	r := &run{App: a, dir: filepath.Join(a.config.Dir, a.config.ID), system: a.config.System, misplaced: map[string]bool{}}
	unlock, err := dirlock.Take(r.dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unlock()) }()

	if r.client, err = a.connect(); err != nil {
		return err
	}
	defer r.client.Close()
	if r.system == nil {
		r.system = privateSystem()
		defer r.system.Shutdown()
	}
	switch err = r.run(ctx); {
	case ctx.Err() == nil || err != nil && !errors.Is(err, ctx.Err()):
		return err
	case a.config.UntilEnd && !r.reachedEnd.Load():
		return fmt.Errorf("the run was stopped before the end of its input: %w", ctx.Err())
	}
	return nil
}

// run is what one call of Run holds.
type run struct {
	*App
	dir      string
	client   *kafka.Client
	control  *control.Log
	member   *cluster.Member
	node     atomic.Pointer[node] // while a layout is running
	system   *actor.ActorSystem
	pace     pace
	refusals record.Refusals
	disk     disk // the node actor's alone
	// lateTopic says that the topic for parked records is known to exist.
	lateTopic atomic.Bool
	// misplaced lists the topics in which a key has been found outside its task's partition.
	misplaced map[string]bool
	// ends is where a run to the end stops, unless the node joins one that others have begun.
	ends       *step.Run
	reachedEnd atomic.Bool
}

// run lays the job out and runs it, again whenever its topics change shape.
func (r *run) run(ctx context.Context) (err error) {
	quit, err := r.join(ctx)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(quit(), err) }()
	if err := r.awaitAdmission(ctx); err != nil {
		return err
	}
	var l *layout
	for {
		if l, err = r.layOut(ctx, l); err != nil {
			return err
		}
		end := r.supervise(ctx, l)
		if end.err != nil || end.replan == "" || ctx.Err() != nil {
			return end.err
		}
		if end.misplaced != "" {
			r.misplaced[end.misplaced] = true
		}
		r.config.Logger.Info("laying the job out again", "reason", end.replan)
	}
}

// WaitReady waits until this node is in the cluster and every task that it is to own is running.
// If Run ends first, it returns why.
func (a *App) WaitReady(ctx context.Context) error {
	for {
		changed, ready, err := a.board.ready()
		if ready || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			if why := a.Waiting(); why != "" {
				return fmt.Errorf("%w: %s", ctx.Err(), why)
			}
			return ctx.Err()
		}
	}
}
