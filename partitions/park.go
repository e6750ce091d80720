package partitions

import (
	"errors"

	"github.com/levada-streams/levada/internal/model/deadletter"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// Park writes a record that is too late for its step to the job's topic for those, as part of the current unit.
func (s services) Park(r *record.Record, cause string) {
	s.t.park(*r, "a late record", cause, "it was late, and would be so again")
}

func (s services) ParkKeyless(r *record.Record) {
	t := s.t
	if in := t.currentInput(); in != nil {
		if t.operators.parkedWhole == t.units+1 {
			return
		}
		l, err := t.deadLetterFor(in)
		if err != nil {
			t.operators.failure = err
		}
		r, t.operators.parkedWhole = &l.Input, t.units+1
	}
	t.park(*r, "a record with no key", "it has no key, and the step keeps state by key", "it had no key, and would have none again")
}

// currentInput returns the input whose first record is being processed, or nil.
func (t *Task) currentInput() *input {
	at := t.operators.current.Input
	if at == nil {
		return nil
	}
	for _, in := range t.merged {
		if at == &in.partition {
			return in
		}
	}
	return t.operators.redriving
}

func (t *Task) park(r record.Record, what, cause, final string) {
	at := t.operators.current
	l := deadletter.Failure{
		Input: r, At: record.Partition{Index: t.setup.Partition}, Sender: -1, Cause: cause, Final: final,
		App: t.setup.Plan.Job(), Stage: t.setup.Stage.Name, Step: t.setup.Plan.Graph.Nodes[at.Node].Step,
	}
	if l.Input.Offset = -1; at.Input != nil {
		l.At, l.Input.Offset = *at.Input, at.Offset
	}
	if err := t.topic(t.setup.Plan.Late).post(l); err != nil {
		t.operators.failure = err
	}
	t.report(graph.Parked, "parked "+what+" in "+t.setup.Plan.Late,
		graph.Failure{Step: l.Step, Topic: l.At.Topic, Partition: l.At.Index, Offset: l.Input.Offset, Err: errors.New(cause)})
}
