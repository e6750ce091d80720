package deploy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
)

// Only a node that is starting may change the job's topology. One that is running and finds another in force is
// superseded: it never amends the manifest, so two versions cannot take turns at that.

const (
	carryingOn = "another version of the job has taken over; this node keeps the tasks that it has, and takes no more"
	givenUp    = "another version of the job has taken over, and this node has given its tasks up; replace it, or roll the change back"
)

// describes reports whether m is a manifest that this node's topology could have written.
func (j *Job) describes(m graph.Manifest, last *Layout) bool {
	facts := j.factsOf(last.topics)
	for topic, e := range m.Sources {
		facts.Partitions[topic] = e.Partitions
	}
	ours, err := j.Graph.Reconcile(m, facts)
	if err != nil || !maps.Equal(ours.Sources, m.Sources) || !maps.EqualFunc(ours.Shuffles, m.Shuffles, sameEntry) ||
		!maps.EqualFunc(ours.Stores, m.Stores, sameEntry) || !slices.Equal(ours.Sinks, m.Sinks) {
		return false
	}
	topics := depended(j.Graph.Plan(j.ID, ours, facts), ours)
	slices.Sort(topics)
	return slices.Equal(slices.Compact(topics), slices.Sorted(maps.Keys(m.IDs)))
}

func sameEntry(a, b graph.Entry) bool { return reflect.DeepEqual(a, b) }

// obstacle says why the layout's tasks cannot go on while m is in force, or returns "".
func (l *Layout) obstacle(m graph.Manifest) string {
	if clashes := m.Clashes(l.Manifest); len(clashes) > 0 {
		return strings.Join(clashes, ", ")
	}
	for topic, e := range l.Manifest.Sources {
		if !e.Forwarded && m.Sources[topic].Forwarded {
			return fmt.Sprintf("topic %q is now forwarded", topic)
		}
	}
	return ""
}

// awaitTurn returns the edition in force, once it is one that this node may amend. Until then the node holds no task.
func (j *Job) awaitTurn(ctx context.Context, last *Layout) (control.Edition, error) {
	for waiting := false; ; waiting = true {
		changed, failed := j.Control.Changed()
		current, err := j.Edition()
		if err = errors.Join(failed, err); err != nil || last == nil || current.Number == last.Edition || j.describes(current.Manifest, last) {
			j.Registry.Wait("")
			return current, err
		}
		if j.UntilEnd {
			return current, errors.New("another version of the job has taken over before this run reached its end")
		}
		if !waiting {
			j.Logger.Warn("waiting: " + givenUp)
			j.Registry.Wait(givenUp)
			j.Member.Send(membership.LaidOut{})
		}
		moved := j.Registry.Changes()
		for task, duty := range j.Member.View().Duties {
			if duty.Role == membership.Yield {
				j.Member.Send(membership.Yielded{Task: task, Claim: duty.Claim})
			}
		}
		select {
		case <-changed:
		case <-moved:
		case <-j.Member.Ended():
			return current, errNoMember
		case <-ctx.Done():
			return current, ctx.Err()
		}
	}
}

// awaitPeers returns once no other node stands in the way of l, and refuses l as soon as one that does proves to be alive.
func (j *Job) awaitPeers(ctx context.Context, l *Layout, current control.Edition) error {
	behind, err := j.leftBehind(l, current)
	if err != nil {
		return err
	}
	for {
		changed, doubtful := j.Registry.Changes(), false
		for _, p := range j.Member.View().Peers {
			err := refuseBeside(p.Beat, l.Manifest, current)
			if behind && p.Edition == current.Number {
				err = fmt.Errorf("node %s runs another version of the job, which has taken over since this node started before; "+
					"start this node with that version, or to roll the change back, first replace or stop the nodes that have it", p.Node)
			}
			if err != nil && p.Node != j.Member.Node() {
				if doubtful = true; p.Fresh && !p.Leaving {
					return fmt.Errorf("this node is turned away: %w", err)
				}
			}
		}
		if !doubtful {
			return nil
		}
		if err := j.await(ctx, changed); err != nil {
			return err
		}
	}
}

// refuseBeside says why m cannot follow the current edition while a node is alive, if it cannot.
func refuseBeside(node membership.Beat, m graph.Manifest, current control.Edition) error {
	switch clashes, added := m.Clashes(current.Manifest), m.Added(current.Manifest); {
	case node.Edition == 0:
	case len(clashes) > 0:
		return fmt.Errorf("node %s runs the job with other stages: %s; stop every node before you make that change",
			node.Node, strings.Join(clashes, ", "))
	case m.OtherSinks(current.Manifest):
		return fmt.Errorf("node %s runs a job of this name that writes %s, and the two would split the results between them; "+
			"give this job a name of its own, or stop every node before you replace all the sinks", node.Node, strings.Join(current.Manifest.Sinks, ", "))
	case node.Edition < current.Number && len(added) > 0: // its manifest is gone, and may have had them in other stages
		return fmt.Errorf("node %s has yet to take up the last change; replace or stop it before you add %s",
			node.Node, strings.Join(added, ", "))
	}
	return nil
}

// AwaitAdmission keeps a node that may yet be turned away from touching the job.
func (j *Job) AwaitAdmission(ctx context.Context) error {
	for {
		changed := j.Registry.Changes()
		if j.Member.View().Admitted {
			return nil
		}
		if err := j.await(ctx, changed); err != nil {
			return err
		}
	}
}

// await waits for a change, for as long as the node is a member.
func (j *Job) await(ctx context.Context, changed <-chan struct{}) error {
	select {
	case <-changed:
		return nil
	case <-j.Member.Ended():
		return errNoMember
	case <-ctx.Done():
		return ctx.Err()
	}
}

var errNoMember = errors.New("the node is no longer in the cluster")
