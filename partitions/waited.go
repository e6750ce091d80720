package partitions

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"

	"github.com/levada-streams/levada/internal/model/deadletter"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

func (s services) Waits(n *graph.Node, w graph.Waiter) { s.t.operators.waiters[n] = w }

func (s services) AttemptWaiting(n *graph.Node, work func() error) error {
	s.t.operators.waitedIn = n
	err := s.Attempt(work)
	s.t.operators.waitedIn = nil
	return err
}

// deadLetterFrom begins the dead letter for the record that has waited in an operator. It goes back by way of an input above that.
func (t *Task) deadLetterFrom(n *graph.Node) (deadletter.Failure, error) {
	var w graph.Waited
	err := guard(func() (err error) {
		w, err = t.operators.waiters[n].Failed()
		return err
	})
	l := deadletter.Failure{Input: w.Record, At: record.Partition{Index: t.setup.Partition}, Sender: -1, Final: w.Final}
	l.Input.Offset = -1
	above := slices.IndexFunc(t.redrives(), func(in *input) bool {
		return in.feed.Node.Downstream(func(below *graph.Node) bool { return below == n })
	})
	switch {
	case t.setup.Plan.Refill.Fills():
		l.Final = failedInRebuild
	case above < 0:
		l.Final = restoredFromTopic
	case l.Final == "":
		l.Redrive = t.redrives()[above].feed.Topic
		l.RedriveID, l.WaitedIn, l.Resume = t.setup.Plan.IDs[l.Redrive], n.Name, base64.StdEncoding.EncodeToString(w.Resume)
	}
	return l, err
}

// handBack gives a dead letter to the operator in which its record had waited, if this task owns the key. It returns the task that does.
func (t *Task) handBack(l *deadletter.Failure, by *graph.Feed) (int32, error) {
	owner := t.ownerOf(l.Input.Key, by)
	if owner != t.setup.Partition {
		return owner, nil
	}
	resume, err := base64.StdEncoding.DecodeString(l.Resume)
	if err != nil {
		return owner, fmt.Errorf("the dead letter's header levada.resume: %w", err)
	}
	for n, w := range t.operators.waiters {
		if n.Name == l.WaitedIn {
			t.operators.current = graph.Current{Node: n.ID, Input: &l.At, Offset: l.Input.Offset, Origin: math.MaxInt64}
			return owner, w.Resume(&l.Input, resume)
		}
	}
	return owner, fmt.Errorf("the record had waited in step %q, and this stage no longer has such a step", l.WaitedIn)
}
