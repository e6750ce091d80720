package sim

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/internal/testing/sim/broker"
	"github.com/levada-streams/levada/internal/testing/sim/coordinators"
)

// Times, in milliseconds.
const (
	instant = coordinators.Instant
	// dawn is the wall clock when a world begins.
	dawn = 1_700_000_000_000
	// patience is how long a job may take to finish after the last fault has ended.
	patience = 90_000
)

const closeTimeout = 5 * time.Second

// The ways in which a run fails.
var (
	ErrWrong = errors.New("wrong result")
	ErrPast  = errors.New("a query went back in time")
	ErrStuck = errors.New("the job does not finish")
	ErrEnded = errors.New("the job ended")
)

// Defect is a mistake that the simulated driver makes on purpose, to show that the checks can fail.
type Defect int

const (
	// RestoreBeforeFence puts a task's fence off until it first commits.
	RestoreBeforeFence Defect = iota + 1
	// ResendCommit sends an unanswered EndTxn again.
	ResendCommit
	// CheckpointAhead tells a task that it has committed before EndTxn is sent.
	CheckpointAhead
	// NoReplayCheck and the rest blind one check each: that of the first write against the replay's end, of the manifest after
	// the fence, of offsets that a rival has moved on, and of a changelog's start.
	NoReplayCheck
	NoManifestCheck
	NoHistoryCheck
	// NoResumeCheck does not read the offsets again in a task's first transaction.
	NoResumeCheck
	// NoLaneFence fences a task's own id alone, and NoWaitForOwnLane opens it while its last life has a commit in flight.
	NoLaneFence
	NoWaitForOwnLane
	// JoinWithoutFence lets a task commit in a lane that its offsets do not name.
	JoinWithoutFence
	// RetryUnknownAlone has tasks commit alone what a lane may have committed.
	RetryUnknownAlone
)

// Options choose a run.
type Options struct {
	Seed   uint64
	Defect Defect
	// Trace, if not nil, gets a line for each thing that happens.
	Trace io.Writer
	// Tally, if not nil, counts the faults and the rare turns that the run took.
	Tally map[string]int
}

// world is one run.
type world struct {
	*coordinators.World
	Options
	settings
	job    *job
	kafka  *broker.Broker
	agenda map[int64][]func() // by time

	// These stand for the control topic's manifest, marks, purges and lanes.
	layout          *step.Layout
	started, closed map[record.Partition]mark
	purged          map[record.Partition]int64
	lanes           []string
	// oldNodes names those that ran before an upgrade, until that has been laid out.
	oldNodes []string
	// unfenced lists the tasks of dissolved stages that have yet to be fenced.
	unfenced      []graph.TaskID
	unfencedLanes bool

	// exchanges has what stops each one that is under way.
	exchanges map[*func()]bool
	delayed   []*lateFence

	nodes    []*node
	idle     []*machine
	machines int
	faults   faults
	// answered holds the highest count that a query has given for each key.
	answered map[string]uint64
	err      error
}

// Run runs one job through one history of faults, and returns the first thing that was wrong.
func Run(o Options) (err error) {
	w := &world{
		Options: o, agenda: map[int64][]func(){}, layout: &step.Layout{}, answered: map[string]uint64{},
		started: map[record.Partition]mark{}, closed: map[record.Partition]mark{}, purged: map[record.Partition]int64{},
		exchanges: map[*func()]bool{},
	}
	defer func() {
		for stop := range w.exchanges {
			(*stop)()
		}
	}()
	w.World = coordinators.New(coordinators.Options{Seed: o.Seed, Standbys: int(o.Seed % 3), Host: w.host})
	w.settings = chooseSettings(w.Rand)
	w.kafka = broker.New(w, w.transactionTimeout)
	if w.job, err = chooseJob(w); err != nil {
		return err
	}
	w.tracef("%s %+v", w.job.name, w.settings)
	w.planInput()
	w.planFaults()
	for range 1 + w.IntN(3) {
		w.join()
	}
	if w.finish(); w.oneIn(3) || w.retention == longRetention {
		w.retreat()
		w.finish()
	}
	if w.cutsHistory && errors.Is(w.err, ErrEnded) && strings.Contains(w.err.Error(), lostHistory) {
		return nil
	}
	return w.err
}

// finish runs until the faults are over and the job has nothing left to do, and checks what it has made.
func (w *world) finish() {
	for w.err == nil && (w.Now <= w.faults.until || w.Now%(10*instant) != 0 || !w.finished()) {
		if w.advance(); w.Now > w.faults.until+patience {
			w.fail(fmt.Errorf("%w: %s", ErrStuck, w.describe()))
		}
	}
	if w.err == nil {
		w.fail(w.verify())
	}
}

// advance lets one instant pass. What is due in it happens in any order.
func (w *world) advance() {
	w.fail(w.Run(instant))
	for due := w.agenda[w.Now]; len(due) > 0 && w.err == nil; due = w.agenda[w.Now] {
		i, last := w.IntN(len(due)), len(due)-1
		f := due[i]
		due[i], w.agenda[w.Now] = due[last], due[:last]
		f()
	}
	delete(w.agenda, w.Now)
	if w.reap(); len(w.nodes) == 0 {
		w.join()
	}
}

// After implements broker.Schedule.
func (w *world) After(millis int64, f func()) {
	at := w.Now + (millis+instant-1)/instant*instant
	w.agenda[at] = append(w.agenda[at], f)
}

// Soon implements broker.Schedule.
func (w *world) Soon(f func()) {
	switch {
	case w.stormy() && w.oneIn(200):
		w.After(w.Int64N(500), f)
	case w.oneIn(w.slowOneIn):
		w.After(w.Int64N(3*instant), f)
	default:
		w.After(0, f)
	}
}

func (w *world) oneIn(n int) bool { return w.IntN(n) == 0 }

func (w *world) fail(err error) {
	if err != nil && w.err == nil {
		w.err = fmt.Errorf("%s, at %d ms: %w", w.job.name, w.Now, err)
	}
}

func (w *world) tracef(format string, args ...any) {
	if w.Trace != nil {
		_, _ = fmt.Fprintf(w.Trace, "%6d %s\n", w.Now, fmt.Sprintf(format, args...)) // a trace is only an aid
	}
}

// count counts and traces something that happened to someone.
func (w *world) count(who any, what string) {
	if w.tracef("%v: %s", who, what); w.Tally != nil {
		w.Tally[what]++
	}
}

// layOut fits the job to its topics, and amends the manifest if that changes it.
func (w *world) layOut(misplaced map[string]bool) (*step.Layout, error) {
	g := w.job.graph
	facts := graph.Facts{Partitions: map[string]int{}, Misplaced: misplaced}
	for _, topic := range g.Sources() {
		facts.Partitions[topic] = len(w.kafka.Topic(topic))
	}
	manifest, err := g.Reconcile(w.layout.Manifest, facts)
	if err != nil {
		return nil, err
	} else if reflect.DeepEqual(manifest, w.layout.Manifest) {
		return w.layout, w.fenceDissolved()
	} else if len(manifest.Clashes(w.layout.Manifest)) > 0 {
		w.unfenced, w.unfencedLanes, w.oldNodes = w.Tasks(), true, nil
	}
	plan := g.Plan("sim", manifest, facts)
	for _, t := range plan.Topics {
		if w.kafka.Topic(t.Name) == nil {
			w.kafka.Grow(t.Name, t.Partitions)
		}
		plan.Partitions[t.Name] = len(w.kafka.Topic(t.Name))
	}
	for topic, e := range manifest.Sources {
		if e.Direct > w.layout.Manifest.Sources[topic].Direct {
			w.count(topic, "switch to forwarding")
		}
	}
	w.layout = &step.Layout{Plan: plan, Manifest: manifest, Edition: w.layout.Edition + 1, Logs: map[string]step.Log{}}
	for _, s := range g.Stores {
		w.layout.Logs[plan.Changelog(s)] = step.Log{ID: record.TopicID{1}, Tombstones: time.Duration(w.retention) * time.Millisecond}
	}
	w.SetStages(membership.StagesOf(plan))
	return w.layout, w.fenceDissolved()
}

// fenceDissolved comes between a manifest that moves parts to other stages and the first task that follows it.
func (w *world) fenceDissolved() error {
	for ; len(w.unfenced) > 0; w.unfenced = w.unfenced[1:] {
		if _, err := w.kafka.Fence(w.unfenced[0].String()); err != nil {
			return err
		}
	}
	for w.unfencedLanes && len(w.lanes) > 0 {
		if err := w.fenceLane(w.lanes[0]); err != nil {
			return err
		}
	}
	w.unfencedLanes = false
	return nil
}

// outgrown reports whether a source has more partitions than a layout knows of.
func (w *world) outgrown(l *step.Layout) bool {
	for topic, e := range l.Manifest.Sources {
		if e.Partitions != len(w.kafka.Topic(topic)) {
			return true
		}
	}
	return false
}
