package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/cli/internal/datafile"
	"github.com/levada-streams/levada/devbroker"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/streams"
)

// fileRun is a broker and a state folder that last for one run on files.
type fileRun struct {
	runOptions
	dir    string
	client *kafka.Client
	lines  map[string]*origins // by topic
	read   int64               // rows, so far
}

func withFileRun(o runOptions, use func(*fileRun) error) (err error) {
	closeOnSignal()
	r := &fileRun{runOptions: o, lines: map[string]*origins{}}
	if r.dir, err = os.MkdirTemp("", "levada-run-"); err != nil {
		return err
	}
	defer func() {
		for _, from := range r.lines {
			from.close()
		}
		err = errors.Join(err, os.RemoveAll(r.dir))
	}()
	broker, err := devbroker.Start(devbroker.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, broker.Close()) }()
	if r.client, err = connect(broker.Addrs()); err != nil {
		return err
	}
	defer r.client.Close()
	r.config.Brokers, r.config.Dir, r.config.Logger = broker.Addrs(), filepath.Join(r.dir, "state"), newLogger(slog.LevelWarn)
	r.config.UntilEnd, r.config.CloseWindows, r.config.RemoveState = true, true, true
	return use(r)
}

// loadSource writes the rows of some files to a source's topic. prepare may change how they are read.
func (r *fileRun) loadSource(ctx context.Context, source plan.Source, paths []datafile.Entry, prepare func(*loader)) error {
	from, err := newOrigins(r.dir, paths)
	if err != nil {
		return err
	}
	l := loader{
		loadOptions: r.load, client: r.client, topic: source.Topics[0], paths: paths,
		convert: source.Converter(time.Now().UnixMilli()), placed: from.add,
	}
	r.lines[l.topic], l.sortByTime = from, l.sortByTime && source.Sortable()
	prepare(&l)
	if err := l.load(ctx); err != nil {
		return err
	}
	r.read += l.written
	for _, topic := range source.Topics[1:] { // the files stand for all of the source's topics, so these stay empty
		empty := loader{loadOptions: r.load, client: r.client, topic: topic}
		if err := empty.open(ctx); err != nil {
			return err
		}
	}
	return nil
}

// loadSources loads those of a job that have not been loaded yet.
func (r *fileRun) loadSources(ctx context.Context, job *plan.Job, paths map[string][]datafile.Entry) error {
	types := fileTypes{}
	for _, source := range job.Sources {
		if r.lines[source.Topics[0]] != nil {
			continue
		}
		err := r.loadSource(ctx, source, paths[source.Name], func(l *loader) { types.watch(l, job, source) })
		if err != nil {
			return err
		}
	}
	return types.checkBeforeRun(job)
}

// run loads a job's sources, runs it to their end, and calls finish to print the results.
func (r *fileRun) run(ctx context.Context, job *plan.Job, paths map[string][]datafile.Entry, finish func(*actors.App) error) (err error) {
	var app *actors.App
	stopBar, finished := func() {}, errInterrupted
	atEnd := func(serving context.Context) {
		stopBar()
		if finished = job.Failure(ctx, app); finished == nil {
			finished = finish(app)
		}
		if finished == nil && r.serve {
			say("%s: serving queries until SIGINT or SIGTERM", job.App)
			<-serving.Done()
		}
	}
	if r.config.ID = job.App; r.serve || job.SQL != nil { // whose views can be read only while it runs
		r.config.AtEnd = atEnd
	}
	if app, err = actors.New(job.Topology, r.config); err != nil {
		return mistake{err}
	}
	if r.serve {
		r.http.address = cmp.Or(r.http.address, "127.0.0.1:0")
		stopServing, failed := r.http.serve(r.http.routes(app))
		if failed != nil {
			return failed
		}
		defer func() { err = errors.Join(err, stopServing()) }()
	}
	if err := r.loadSources(ctx, job, paths); err != nil {
		return err
	}
	stopBar = showRunning(app)
	defer stopBar()
	var failed *streams.RecordError
	if err := app.Run(ctx); errors.As(err, &failed) && r.lines[failed.Topic] != nil {
		return r.lines[failed.Topic].locate(failed)
	} else if err != nil {
		return err
	}
	if r.config.AtEnd == nil {
		atEnd(ctx)
	}
	return finished
}
