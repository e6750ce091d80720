// Package supervisor decides the life of a node's tasks: which run, what a new one must read and check before it
// replays its changelogs, and what follows a failure.
//
// Nothing here does I/O or reads a clock. A [Supervisor] is stepped as a task is, and [Locate], [Survey] and [Purge]
// yield one request at a time. Package actors drives them on Kafka, and the simulation drives the same code under faults.
//
// This package is for Levada's own use, and may change.
package supervisor

import (
	"log/slog"
	"reflect"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// Setup is what a supervisor is made from.
type Setup struct {
	Plan *graph.Plan
	// Memory is the node's budget, in bytes.
	Memory                  int64
	CloseTimeout, KeepMoved time.Duration
	RemoveState             bool
	// OnDisk is asked once for each task whether it has files on this node.
	OnDisk func(graph.TaskID, *graph.Stage) bool
	Disk   *Disk
	// Jitter returns a random number below n.
	Jitter func(n int64) int64
	Logger *slog.Logger
}

// Supervisor keeps the tasks of one layout in step with the node's duties. Its times are milliseconds on the clock of the view's lease.
type Supervisor struct {
	setup   Setup
	slots   []*slot
	byTask  map[graph.TaskID]*slot
	globals []*slot
	lives   int
	// run is the run to the end that the tasks were given, and copies what the coordinator was last told.
	run    *step.Run
	copies membership.Copies

	// leaveBy is set while tasks are being handed over.
	leaveBy        int64
	stopping, done bool
	outcome        Outcome

	now, deadline int64
	view          *membership.View
	work          []Work
}

// slot is one task's place on the node, which outlives the tasks that fill it.
type slot struct {
	id    graph.TaskID
	stage *graph.Stage
	// logged says that a standby would have something to replay.
	logged bool

	life // zero while empty
	// yielded is the last claim that the coordinator has been told is given up.
	yielded int64
	// onDisk says that the slot is empty but has files, as it has since idleSince.
	onDisk    bool
	idleSince int64
	failures
}

// life is the task in a slot.
type life struct {
	Standing
	number int
	// claim is the one under which it owns the task, or 0 for a standby.
	claim, memory int64
	// stopBy is set once it has been asked to stop.
	stopBy         int64
	killed, warmed bool
}

func (l *life) alive() bool { return l.number != 0 }

// New returns a supervisor with no task running.
func New(now int64, setup Setup) *Supervisor {
	s := &Supervisor{setup: setup, byTask: map[graph.TaskID]*slot{}}
	for _, stage := range setup.Plan.Stages {
		logged := slices.ContainsFunc(stage.Stores, func(store *graph.Store) bool { return setup.Plan.Changelog(store) != "" })
		for i := range int32(stage.Tasks) {
			id := graph.TaskID{Stage: stage.Name, Partition: i}
			t := &slot{id: id, stage: stage, logged: logged, onDisk: setup.OnDisk(id, stage), idleSince: now}
			if s.slots, s.byTask[id] = append(s.slots, t), t; stage.Global != nil {
				s.globals = append(s.globals, t)
			}
		}
	}
	return s
}

// Step takes in some events, and returns the work that is due. Call it also when the view changes, when a lapsed
// lease is renewed, and at the Deadline.
func (s *Supervisor) Step(now int64, view *membership.View, events ...Event) []Work {
	s.now, s.view, s.deadline, s.work = now, view, record.EndOfTime, nil
	if !s.done {
		for _, e := range events {
			s.handle(e)
		}
		s.proceed()
	}
	return s.work
}

// Deadline returns when the supervisor next has something to do by itself, or record.EndOfTime.
func (s *Supervisor) Deadline() int64 { return s.deadline }

func (s *Supervisor) do(w Work)               { s.work = append(s.work, w) }
func (s *Supervisor) tell(e membership.Event) { s.do(Tell{e}) }
func (s *Supervisor) wakeAt(at int64)         { s.deadline = min(s.deadline, at) }

func (s *Supervisor) handle(event Event) {
	switch e := event.(type) {
	case Reported:
		if t := s.byTask[e.Task]; t.number == e.Life {
			t.Standing, t.warmed = e.Standing, t.warmed || t.claim == 0 && e.Staleness == membership.Warm
		}
	case Exited:
		s.exited(s.byTask[e.Task], e)
	case ShutDown:
		s.shutDown(e.Outcome)
	case HandOver:
		s.leaveBy = s.now + 1 + s.setup.CloseTimeout.Milliseconds()
		s.tell(membership.Leave{})
	case HasRoom:
		s.diskHasRoom()
	}
}

// proceed does whatever the supervisor's state allows, whichever event changed it.
func (s *Supervisor) proceed() {
	switch leaving := s.leaveBy != 0; {
	case s.stopping:
	case leaving && (s.view.Free || s.now >= s.leaveBy):
		s.shutDown(Outcome{})
	case leaving:
		s.wakeAt(s.leaveBy)
	case s.view.Seated && s.run != nil && !reflect.DeepEqual(s.run, s.view.Run):
		s.shutDown(Outcome{Replan: "other nodes have begun a new run to the end"})
	case s.view.Seated:
		s.run = s.view.Run
	}
	if s.stopping {
		s.stopAll()
	} else {
		s.followDuties()
		s.watchDisk()
	}
	for _, t := range s.slots {
		s.cutShort(t)
		s.yield(t)
	}
	if s.stopping && !slices.ContainsFunc(s.slots, (*slot).alive) {
		s.finish()
	}
}

// shutDown keeps the first reason, unless a later one is the first error.
func (s *Supervisor) shutDown(why Outcome) {
	if s.outcome.Err == nil && (why.Err != nil || !s.stopping) {
		s.outcome = why
	}
	s.stopping = true
}

// stopAll asks the tasks to close. Global tables go last, since the others read them.
func (s *Supervisor) stopAll() {
	readers := slices.ContainsFunc(s.slots, func(t *slot) bool { return t.alive() && t.stage.Global == nil })
	for _, t := range s.slots {
		if t.alive() && (t.stage.Global == nil || !readers) {
			s.stop(t, s.removing())
		}
	}
}

func (s *Supervisor) removing() bool { return s.setup.RemoveState && s.outcome.Replan == "" }

func (s *Supervisor) stop(t *slot, remove bool) {
	if t.stopBy == 0 {
		t.stopBy = s.now + 1 + s.setup.CloseTimeout.Milliseconds()
		s.do(Stop{t.id, remove})
	}
}

// cutShort ends a task that has had its time to close.
func (s *Supervisor) cutShort(t *slot) {
	switch {
	case t.stopBy == 0 || t.killed:
	case s.now < t.stopBy:
		s.wakeAt(t.stopBy)
	default:
		s.setup.Logger.Warn("a task's close was cut short; its next owner repeats what was not committed", "task", t.id)
		t.killed = true
		s.do(Kill{t.id})
	}
}

func (s *Supervisor) finish() {
	for _, t := range s.slots {
		if s.removing() && t.onDisk {
			s.removeFiles(t)
		}
	}
	s.done, s.deadline = true, record.EndOfTime
	s.do(Done{s.outcome})
}
