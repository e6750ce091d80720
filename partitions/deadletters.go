package partitions

import (
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/levada-streams/levada/internal/model/deadletter"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/outage"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// Why a dead letter cannot be redriven.
const (
	failedInRebuild   = "it failed in a rebuild; mend the job, and rebuild again"
	restoredFromTopic = "the table is restored from its topic, so write the row to that topic again"
)

// ask puts a failure of the current unit to the error policy. Unless it returns an error the job goes on
// without the unit, and post says whether that is to leave a dead letter.
func (t *Task) ask(cause error) (f graph.Failure, post bool, err error) {
	if err := t.setup.Context.Err(); err != nil && errors.Is(cause, err) {
		return f, false, err // user code was cut short by the task's end; the record is not at fault
	}
	if outage.Is(cause) {
		return f, false, cause
	}
	at := t.operators.current
	if blamed := (*graph.BlamedError)(nil); errors.As(cause, &blamed) {
		at = blamed.At
	}
	g := t.setup.Plan.Graph
	f = graph.Failure{Step: g.Nodes[at.Node].Step, Partition: t.setup.Partition, Err: cause, Waited: t.operators.waitedIn != nil}
	if at.Input != nil {
		f.Topic, f.Partition, f.Offset = at.Input.Topic, at.Input.Index, at.Offset
		f.Waited = f.Topic == "" // its dead letter has been fed back
	}
	switch err := guard(func() error { return g.Decide(f) }); {
	case err == nil:
		return f, g.DeadLetters != "", nil
	case g.Skips && errors.Is(err, graph.ErrSkip):
		return f, false, nil
	default:
		return f, false, step.FatalError{Err: err}
	}
}

// decide is the error policy where no dead letter is due. A table that is loaded from its topic has no transaction
// to write one in, and meets the same record at every restore.
func (t *Task) decide(cause error) error {
	f, _, err := t.ask(cause)
	if err == nil {
		t.report(graph.Skipped, "skipped a record", f)
	}
	return err
}

// dispose is the error policy for a unit that has been taken back. in has its record, or is nil if it had none,
// and then the policy asks for a dead letter only if the record had waited in an operator.
func (t *Task) dispose(cause error, in *input) error {
	f, post, err := t.ask(cause)
	if err != nil {
		return err
	}
	if !post {
		t.report(graph.Skipped, "skipped a record", f)
		return nil
	}
	var l deadletter.Failure
	if in != nil {
		l, err = t.deadLetterFor(in)
	} else {
		l, err = t.deadLetterFrom(t.operators.waitedIn)
	}
	if err != nil {
		return err
	}
	l.App, l.Stage, l.Step, l.Cause, l.Failures = t.setup.Plan.Job(), t.setup.Stage.Name, f.Step, fmt.Sprint(cause), l.Failures+1
	if err := t.topic(t.setup.Plan.Graph.DeadLetters).post(l); err != nil {
		return err
	}
	t.outbox.keep()
	t.report(graph.DeadLetter, "wrote a dead letter", f)
	return nil
}

func (t *Task) report(c graph.Counter, what string, f graph.Failure) {
	t.counters[c]++
	if n := t.counters[c]; n&(n-1) == 0 { // the 1st, 2nd, 4th, 8th…
		t.setup.Logger.Warn(what, "step", f.Step, "topic", f.Topic, "partition", f.Partition, "offset", f.Offset,
			"error", deadletter.Clip(fmt.Sprint(f.Err)), c.String(), n)
	}
}

// deadLetterFor begins the dead letter for an input's head.
func (t *Task) deadLetterFor(in *input) (l deadletter.Failure, err error) {
	r := in.first.reread()
	if in.feed.Twin != nil {
		return deadletter.Parse(&r)
	}
	l = deadletter.Failure{Input: r, At: in.partition, Sender: -1}
	if in.edge.time != record.EndOfTime {
		l.Clock = in.borrowedTime()
	}
	if in.senders != nil {
		var e envelope
		l.Input.Value, err = e.parse(r.Value, r.Time)
		l.Sender, l.Extra = int64(e.sender), hex.EncodeToString(e.extra)
	}
	plan := t.setup.Plan
	if plan.Refill.Fills() {
		l.Final = failedInRebuild
		return l, err
	}
	l.Redrive = plan.RedriveTopic(in.feed.Node)
	if l.RedriveID = plan.IDs[l.Redrive]; l.Redrive == "" {
		l.Final = restoredFromTopic
	}
	return l, err
}
