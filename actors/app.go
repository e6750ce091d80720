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
	"go.opentelemetry.io/otel/trace"

	"github.com/levada-streams/levada/actors/internal/deploy"
	"github.com/levada-streams/levada/actors/internal/dirlock"
	"github.com/levada-streams/levada/actors/internal/follow"
	"github.com/levada-streams/levada/actors/internal/observe"
	"github.com/levada-streams/levada/actors/internal/registry"
	"github.com/levada-streams/levada/actors/internal/routing"
	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/partitions/supervisor"
	"github.com/levada-streams/levada/streams"
)

// App is one node of a job, and a [streams.Host] for queries. Its methods may be called from any goroutine.
type App struct {
	host
	graph    *graph.Graph
	config   Config
	dir      string // the job's own folder
	started  atomic.Bool
	registry *registry.Registry
	observed *observe.Node
	tracer   trace.Tracer
}

// host is embedded under this name so that App exports nothing for it.
type host = query.Hosting

// New checks a topology and its configuration, and returns every mistake in them. It starts nothing.
func New(t *streams.Topology, c Config) (*App, error) {
	g, err := graph.Of(t)
	if err := errors.Join(err, c.check()); err != nil {
		return nil, err
	}
	if err := errors.Join(g.CheckLateTopic(c.ID), g.CheckKept(c.ID)); err != nil {
		return nil, err
	}
	a := newApp(g, c.withDefaults(), filepath.Join(c.Dir, c.ID))
	if r := a.request(); r != nil {
		if _, err := g.ExtentOf(r.Names, graph.Manifest{}); err != nil {
			return nil, err
		}
	}
	client, err := a.connect()
	if err != nil {
		return nil, err
	}
	client.Close()
	return a, nil
}

func newApp(g *graph.Graph, c Config, dir string) *App {
	a := &App{graph: g, config: c, dir: dir, registry: registry.New(), tracer: tracerOf(c.Traces)}
	a.host = query.HostOf(&follow.Source{Router: routing.Router{Registry: a.registry}, Connect: a.connect})
	a.observed = &observe.Node{ID: c.ID, Zone: c.Cluster.Zone, Dir: dir, Memory: c.Memory, UntilEnd: c.UntilEnd, Registry: a.registry}
	a.config.Logger = a.observed.Start(c.Logger)
	return a
}

// job returns the job, not yet connected.
func (a *App) job() *deploy.Job {
	c := a.config
	return &deploy.Job{
		ID: c.ID, Graph: a.graph, Dir: a.dir, Registry: a.registry, Logger: c.Logger, TopicSettings: c.TopicSettings,
		UntilEnd: c.UntilEnd, CloseWindows: c.CloseWindows, AtEnd: c.AtEnd, SkipLostHistory: c.SkipLostHistory,
	}
}

// connect returns a client that waits out any outage.
func (a *App) connect() (*kafka.Client, error) { return kafka.New(a.kafkaConfig()) }

func (a *App) kafkaConfig() kafka.Config {
	c := a.config
	return kafka.Config{
		Brokers: c.Brokers, ClientID: c.ID, Logger: c.Logger,
		TLS: c.TLS, SASL: c.SASL, Replication: int16(c.Replication), Compression: c.Compression, Sarama: c.Sarama,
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
	defer func() {
		a.registry.End(err)
		a.observed.End()
	}()
	r := &run{Job: a.job(), app: a, system: a.config.System}
	unlock, err := dirlock.Take(r.Dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unlock()) }()

	if r.Client, err = a.connect(); err != nil {
		return err
	}
	defer r.Client.Close()
	if r.system == nil {
		r.system = privateSystem()
		defer r.system.Shutdown()
	}
	switch err = r.run(ctx); {
	case ctx.Err() == nil || err != nil && !errors.Is(err, ctx.Err()):
		return err
	case a.config.UntilEnd && !r.ReachedEnd():
		return fmt.Errorf("the run was stopped before the end of its input: %w", ctx.Err())
	}
	return nil
}

// run is what one call of Run holds.
type run struct {
	*deploy.Job
	app    *App
	system *actor.ActorSystem
	node   atomic.Pointer[nodeActor] // while a layout is running
	lane   *lane
	pace   changelog.Pace
	disk   supervisor.Disk // the node actor's alone
}

// run lays the job out and runs it, again whenever its topics change shape.
func (r *run) run(ctx context.Context) (err error) {
	quit, err := r.join(ctx)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(quit(err), err) }()
	r.lane = newLane(r)
	defer r.lane.close()
	if err := r.AwaitAdmission(ctx); err != nil {
		return err
	}
	var l *deploy.Layout
	for {
		if l, err = r.LayOut(ctx, l); err != nil {
			return err
		}
		end := r.supervise(ctx, l)
		if end.Err != nil || end.Replan == "" || ctx.Err() != nil {
			return end.Err
		}
		if end.Misplaced != "" {
			r.Forward(end.Misplaced)
		}
		r.Logger.Info("laying the job out again", "reason", end.Replan)
	}
}
