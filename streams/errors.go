package streams

import (
	"fmt"

	"github.com/levada-streams/levada/internal/model/graph"
)

// RecordError is a record that could not be decoded, processed or encoded.
type RecordError struct {
	Step      string // the operator's name, or its kind and the line that made it
	Topic     string // empty if the work was set off by time, or if Waited
	Partition int32
	Offset    int64
	Err       error
	// Waited says that the record had waited in a join with a grace or a step with a Frame. Its position is no longer known.
	Waited bool
}

func (e *RecordError) Error() string {
	if e.Waited {
		return fmt.Sprintf("step %q failed on a record that had waited in task %d: %v", e.Step, e.Partition, e.Err)
	}
	if e.Topic == "" {
		return fmt.Sprintf("step %q failed on what time made due in task %d: %v", e.Step, e.Partition, e.Err)
	}
	return fmt.Sprintf("step %q failed on topic %q, partition %d, offset %d: %v", e.Step, e.Topic, e.Partition, e.Offset, e.Err)
}

func (e *RecordError) Unwrap() error { return e.Err }

// ErrSkip is what an error policy returns to drop a record without a dead letter.
var ErrSkip = graph.ErrSkip

// OnError sets the error policy. decide gets each decoding failure, returned error and panic. If it
// returns nil the job goes on without the record, which leaves no state and no output in its stage: it becomes
// a dead letter if the topology has a topic for those, and is otherwise skipped and counted. ErrSkip skips it in either case.
// Any other error ends the job. With neither a policy nor dead letters the job ends with the *RecordError.
//
// Many tasks may call decide at once, and again for the same record after a crash.
//
// Some work has no input record to feed back: a timer, a closing window, an expiry, a held update, or one of a record's very
// many results. A dead letter would lose that work, so its failure ends the job instead, and the mended job does it again.
// To go on without it, return ErrSkip; its RecordError has no Topic, and Waited is false.
func (t *Topology) OnError(decide func(*RecordError) error) {
	t.graph.Skips = decide != nil || t.graph.DeadLetters != ""
	t.graph.Decide = func(f graph.Failure) error {
		failed := RecordError(f)
		if decide != nil {
			if err := decide(&failed); err != nil || t.graph.DeadLetters == "" {
				return err
			}
		}
		switch {
		case t.graph.DeadLetters == "":
			return &failed
		case f.Topic == "" && !f.Waited:
			return fmt.Errorf("%w; there is no record to write as a dead letter, so the job has ended and lost nothing: "+
				"mend the step and start again, or give the result up with ErrSkip (on_error: skip)", &failed)
		}
		return nil
	}
}

// DeadLetter has failed records written to a topic, as their stage read them and with the cause in headers, in the
// same transaction as the results. It applies to every failed record, unless OnError chooses among them. The topic is
// created if it is missing, and other jobs may share it. App.Redrive, in package actors, feeds the records back.
func (t *Topology) DeadLetter(topic string) {
	if t.checkTopic(topic); t.graph.DeadLetters != "" {
		t.mistake("dead letters already go to topic %q", t.graph.DeadLetters)
	}
	t.graph.DeadLetters, t.graph.Skips = topic, true
	at := t.caller()
	t.checks = append(t.checks, func() error {
		if err := t.graph.CheckDeadLetters(); err != nil {
			return fmt.Errorf("%s: %w", at, err)
		}
		return nil
	})
}
