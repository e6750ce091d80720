// Package streamtest tests a topology with no broker. It runs the same tasks as package actors
// does, on topics in memory and a clock of its own, and each call returns once everything that
// it set off has been processed and committed.
package streamtest

import (
	"cmp"
	"log/slog"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
)

// Options say how a topology is run. The zero value is the default.
type Options struct {
	// Partitions is how many each input topic has; zero means 3. A window closes only when
	// time has passed it in all of them, so tests of windows are simplest with 1.
	Partitions int
	// PartitionsOf overrides Partitions for the named topics.
	PartitionsOf map[string]int
	// Start is where the wall clock starts; zero means 2100-01-01 UTC, so that no test's event time is in the future.
	Start time.Time
	// Disk keeps state in bbolt files, as a real job does, rather than in memory.
	Disk bool
	// Logger gets the tasks' logs; nil drops them.
	Logger *slog.Logger
}

// host is embedded under this name so that Driver exports nothing for it.
type host = query.Hosting

// Driver is a running topology, and a [streams.Host] for queries. Use it from one goroutine.
type Driver struct {
	host
	tb          testing.TB
	topology    *streams.Topology
	job         *memrun.Job
	read        map[string]int // for each topic, the last record that Read has returned
	deadLetters deadLetters
	held        bool
	err         error
	errSeen     bool
}

// New starts a topology, and fails the test if that has mistakes. o may be nil.
func New(tb testing.TB, t *streams.Topology, o *Options) *Driver {
	tb.Helper()
	g, err := graph.Of(t)
	if err != nil {
		tb.Fatalf("the topology has mistakes:\n%v", err)
	}
	options := *cmp.Or(o, &Options{})
	if options.Start.IsZero() {
		options.Start = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	d := &Driver{tb: tb, topology: t, read: map[string]int{}, job: memrun.New(g, memrun.Options{
		Partitions: cmp.Or(max(options.Partitions, 0), 3), Dir: tb.TempDir(), Disk: options.Disk,
		Now: options.Start.UnixMilli(), Logger: options.Logger,
	})}
	d.host, d.deadLetters.topic = query.HostOf(d.job), g.DeadLetters
	for topic, n := range options.PartitionsOf {
		d.job.Grow(topic, n)
	}
	tb.Cleanup(func() {
		if d.job.Stop(); d.err != nil && !d.errSeen {
			tb.Errorf("the job failed: %v", d.err)
		}
	})
	d.settle()
	return d
}

func (d *Driver) settle() {
	if !d.held {
		d.err = d.job.Settle()
	}
}

// Err returns the error that ended the job, as Run would, or nil. A job that fails fails the test, unless the test has asked.
func (d *Driver) Err() error {
	d.errSeen = d.err != nil
	return d.err
}

// Together holds processing back until send returns, so that the job finds all its records waiting, as on a replay.
func (d *Driver) Together(send func()) {
	d.held = true
	send()
	d.held = false
	d.settle()
}

// Now returns the wall clock.
func (d *Driver) Now() time.Time { return time.UnixMilli(d.job.Now()).UTC() }

// Advance moves the wall clock on, which fires timers and lets silent partitions fall idle.
func (d *Driver) Advance(by time.Duration) { d.err = d.job.Advance(by) }

// CloseWindows ends event time, as a run to the end can. Records sent afterwards are not read.
func (d *Driver) CloseWindows() { d.err = d.job.Finish(true) }

// Restart kills every task and loses its local state, which is then replayed from the changelogs.
func (d *Driver) Restart() {
	d.job.Crash(true)
	d.settle()
}

// Counters returns what the job has counted, under the names that actors.App uses.
func (d *Driver) Counters() map[string]int64 { return d.job.Counters() }
