// Package memrun runs a job's real tasks on logs in memory, on one goroutine and a clock of its
// own: in order for package streamtest, or with seeded delays and crashes to test the protocol.
//
// This package is for Levada's own use, and may change.
package memrun

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/partitions"
)

// App is the application id of every simulated job.
const App = "test"

// maxActions ends a job that never settles, such as one that feeds its own input.
const maxActions = 20_000_000

// Options say how a job is run.
type Options struct {
	// Partitions is how many a topic has unless Grow has made it.
	Partitions int
	// Dir holds the stores on disk. Unless Disk is set, those that name no engine are kept in memory instead.
	Dir  string
	Disk bool
	// Now is where the wall clock starts, in milliseconds.
	Now    int64
	Logger *slog.Logger

	// Memory and CommitInterval are each task's. Zero means plenty, and a commit as soon as there is something to commit.
	Memory         int64
	CommitInterval time.Duration
	// Chaos, if set, chooses what happens next and how much is fetched, and lets the clock run meanwhile.
	Chaos *rand.Rand
	// CrashEvery is the mean number of actions between two crashes under Chaos. Zero means never.
	CrashEvery int
	// Rescales turns a quarter of those crashes into a Rescale to random numbers of tasks.
	Rescales bool

	// Faults are planted to show that a test would find them.
	Faults Faults
}

// Faults change what a job has planned, and what its tasks commit with their offsets. Either may be nil.
type Faults struct {
	Plan     func(*graph.Plan)
	Metadata func(*step.Metadata)
}

// Job is a topology running on a Kafka in memory.
type Job struct {
	graph   *graph.Graph
	options Options
	now     int64

	topics  map[string][]*partition
	written int
	changes int // of logs and offsets
	offsets map[record.Partition]record.Offset
	marks   map[record.Partition]step.Mark

	layout     step.Layout
	misplaced  map[string]bool
	sizes      map[string]int // of the stages that have been rescaled
	generation int
	plan       *graph.Plan
	replan     bool
	run        *step.Run
	tasks      []*task
	counters   [graph.Counters]int64 // of the tasks that have ended
	err        error
}

// New returns a job that starts at its first Settle.
func New(g *graph.Graph, o Options) *Job {
	if o.Memory == 0 {
		o.Memory = 64 << 20
	}
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	return &Job{
		graph: g, options: o, now: o.Now, replan: true, topics: map[string][]*partition{}, misplaced: map[string]bool{},
		offsets: map[record.Partition]record.Offset{}, marks: map[record.Partition]step.Mark{},
	}
}

// Now returns the wall clock.
func (j *Job) Now() int64 { return j.now }

// Settle runs the job until it has nothing to do but wait for the wall clock. It returns the error that ended the job, if any.
func (j *Job) Settle() error {
	for n := 0; j.Act(); n++ {
		if n == maxActions {
			j.err = errors.New("the job never runs out of work; does it feed its own input?")
		}
	}
	return j.err
}

// Act does one thing, and reports whether there was anything to do.
func (j *Job) Act() bool {
	if j.err != nil {
		return false
	}
	if j.replan {
		j.Stop()
		j.layOut()
		return true
	}
	var actions []func()
	for _, t := range j.tasks {
		if actions = t.actions(actions); len(actions) > 0 && j.options.Chaos == nil {
			actions[0]()
			return true
		}
	}
	if len(actions) == 0 {
		return j.awaitHandOver()
	}
	chaos := j.options.Chaos
	if j.now += chaos.Int64N(3); j.options.CrashEvery > 0 && chaos.IntN(j.options.CrashEvery) == 0 {
		if j.options.Rescales && chaos.IntN(4) == 0 {
			j.rescaleAtRandom()
		} else {
			j.tasks[chaos.IntN(len(j.tasks))].crash(chaos.IntN(3) == 0)
		}
		return true
	}
	// Favouring the first or the last makes some partitions race far ahead of others.
	pick := chaos.IntN(len(actions))
	if bias := j.now / 500 % 3; bias != 0 && chaos.IntN(4) != 0 {
		pick = int(bias-1) * (len(actions) - 1)
	}
	actions[pick]()
	return true
}

// awaitHandOver lets the clock run for a task that has not opened and is only waiting to ask again.
func (j *Job) awaitHandOver() bool {
	for _, t := range j.tasks {
		if t.core != nil && t.core.Status().Phase == step.Restoring && t.core.Deadline() != record.EndOfTime {
			j.now = max(j.now, t.core.Deadline())
			return true
		}
	}
	return false
}

// Advance moves the wall clock on, stopping at each moment at which a task has something to do.
func (j *Job) Advance(by time.Duration) error {
	until, idleAfter := j.now+by.Milliseconds(), j.graph.Time.IdleAfter.Milliseconds()
	idleAt := j.now + idleAfter
	for j.Settle() == nil && j.now < until {
		next := until
		if idleAt > j.now {
			next = min(next, idleAt)
		}
		for _, t := range j.tasks {
			if t.core != nil {
				next = min(next, t.core.Deadline())
			}
		}
		j.now = max(next, j.now+1)
		for _, t := range j.tasks {
			t.poll()
		}
	}
	return j.err
}

// Finish runs the job to the end of what its input holds now, and may end time there. The job goes on afterwards
// only if time was not ended.
func (j *Job) Finish(endTime bool) error {
	j.run, j.replan = &step.Run{Ends: j.ends(j.graph.Sources()...), EndTime: endTime}, true
	for waited := 0; j.Settle() == nil && !j.finished(); waited++ {
		if waited == 1000 {
			j.err = fmt.Errorf("the run does not reach its end: %+v", j.Statuses())
		}
		_ = j.Advance(100 * time.Millisecond) // the next Settle returns its error
	}
	if !endTime {
		j.run, j.replan = nil, true
	}
	return j.err
}

func (j *Job) finished() bool {
	ends := map[record.Partition]int64{}
	for _, stage := range j.plan.Stages {
		for _, f := range slices.Concat(stage.Feeds, stage.Redrives) {
			for p, end := range j.ends(f.Topic) {
				if stage.Global == nil && int(p.Index) < stage.Tasks {
					ends[p] = end
				}
			}
		}
	}
	return partitions.Reached(j.plan, j.run, j.offsets, ends)
}

func (j *Job) ends(topics ...string) map[record.Partition]int64 {
	ends := map[record.Partition]int64{}
	for _, name := range topics {
		for i, p := range j.topic(name, j.options.Partitions) {
			ends[record.Partition{Topic: name, Index: int32(i)}] = p.end
		}
	}
	return ends
}

// Crash kills every task, with or without its disk. They start again when the job next acts.
func (j *Job) Crash(loseDisk bool) {
	for _, t := range j.tasks {
		t.crash(loseDisk)
	}
}

// Stop closes every task cleanly. They start again when the job next acts.
func (j *Job) Stop() {
	for i := len(j.tasks) - 1; i >= 0; i-- { // global tables last
		j.tasks[i].stop()
	}
}

// Upgrade has another version of the job go on from what this one has stored, even if that has failed, once the job next acts.
func (j *Job) Upgrade(g *graph.Graph) { j.graph, j.replan, j.err = g, true, nil }

func (j *Job) facts() graph.Facts {
	facts := graph.Facts{Partitions: map[string]int{}, Misplaced: j.misplaced, Tasks: j.sizes}
	for _, name := range j.graph.Sources() {
		facts.Partitions[name] = j.Partitions(name)
	}
	return facts
}

func (j *Job) layOut() {
	facts := j.facts()
	manifest, err := j.graph.Reconcile(j.layout.Manifest, facts)
	if err = errors.Join(err, j.graph.CheckLateTopic(App)); err != nil {
		j.err = errors.Join(j.err, err)
		return
	}
	plan := j.graph.Plan(App, manifest, facts)
	if j.plan, j.tasks = nil, nil; j.options.Faults.Plan != nil {
		j.options.Faults.Plan(plan)
	}
	for _, t := range plan.Topics {
		if t.Internal {
			j.Grow(t.Name, t.Partitions)
		}
		plan.Partitions[t.Name] = len(j.topic(t.Name, t.Partitions))
	}
	for _, global := range []bool{true, false} {
		for _, stage := range plan.Stages {
			for i := int32(0); int(i) < stage.Tasks && global == (stage.Global != nil); i++ {
				j.tasks = append(j.tasks, &task{job: j, stage: stage, partition: i})
			}
		}
	}
	j.layout, j.plan, j.replan = step.Layout{Plan: plan, Manifest: manifest, Logs: map[string]step.Log{}}, plan, false
	for _, s := range j.graph.Stores {
		j.layout.Logs[plan.Changelog(s)] = step.Log{ID: record.TopicID{1}}
	}
}

// Statuses returns each live task's account of itself.
func (j *Job) Statuses() map[graph.TaskID]step.Status {
	statuses := map[graph.TaskID]step.Status{}
	for _, t := range j.tasks {
		if t.core != nil {
			statuses[graph.TaskID{Stage: t.stage.Name, Partition: t.partition}] = t.core.Status()
		}
	}
	return statuses
}

// Counters returns what all tasks have counted, by name.
func (j *Job) Counters() map[string]int64 {
	counts := map[string]int64{}
	statuses := j.Statuses()
	for c := range graph.Counters {
		counts[c.String()] = j.counters[c]
		for _, s := range statuses {
			counts[c.String()] += s.Counters[c]
		}
	}
	return counts
}
