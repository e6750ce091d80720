package actors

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
func (r *run) describes(m graph.Manifest, last *layout) bool {
	facts := factsOf(last.topics)
	for topic, e := range m.Sources {
		facts.Partitions[topic] = e.Partitions
	}
	ours, err := r.graph.Reconcile(m, facts)
	if err != nil || !maps.Equal(ours.Sources, m.Sources) || !maps.EqualFunc(ours.Shuffles, m.Shuffles, sameEntry) ||
		!maps.EqualFunc(ours.Stores, m.Stores, sameEntry) || !slices.Equal(ours.Sinks, m.Sinks) {
		return false
	}
	topics := depended(r.graph.Plan(r.config.ID, ours, facts), ours)
	slices.Sort(topics)
	return slices.Equal(slices.Compact(topics), slices.Sorted(maps.Keys(m.IDs)))
}

func sameEntry(a, b graph.Entry) bool { return reflect.DeepEqual(a, b) }

// obstacle says why the layout's tasks cannot go on while m is in force, or returns "".
func (l *layout) obstacle(m graph.Manifest) string {
	if clashes := m.Clashes(l.manifest); len(clashes) > 0 {
		return strings.Join(clashes, ", ")
	}
	for topic, e := range l.manifest.Sources {
		if !e.Forwarded && m.Sources[topic].Forwarded {
			return fmt.Sprintf("topic %q is now forwarded", topic)
		}
	}
	return ""
}

// refuseOvertaken stops a task that was fenced after its stage was dissolved, and so is fenced by nobody.
// The control topic must have been read to its end since the fence.
func (r *run) refuseOvertaken(l *layout) error {
	current, err := r.edition()
	if err != nil || current.Number == l.edition {
		return err
	}
	if clashes := current.Manifest.Clashes(l.manifest); len(clashes) > 0 {
		return errors.New("the manifest has changed: " + strings.Join(clashes, ", "))
	}
	return nil
}

// awaitTurn returns the edition in force, once it is one that this node may amend. Until then the node holds no task.
func (r *run) awaitTurn(ctx context.Context, last *layout) (control.Edition, error) {
	for waiting := false; ; waiting = true {
		changed, failed := r.control.Changed()
		current, err := r.edition()
		if err = errors.Join(failed, err); err != nil || last == nil || current.Number == last.edition || r.describes(current.Manifest, last) {
			r.board.wait("")
			return current, err
		}
		if r.config.UntilEnd {
			return current, errors.New("another version of the job has taken over before this run reached its end")
		}
		if !waiting {
			r.config.Logger.Warn("waiting: " + givenUp)
			r.board.wait(givenUp)
			r.member.Send(membership.LaidOut{})
		}
		moved := r.board.changes()
		for task, duty := range r.member.View().Duties {
			if duty.Role == membership.Yield {
				r.member.Send(membership.Yielded{Task: task, Claim: duty.Claim})
			}
		}
		select {
		case <-changed:
		case <-moved:
		case <-r.member.Ended():
			return current, errNoMember
		case <-ctx.Done():
			return current, ctx.Err()
		}
	}
}

// awaitPeers returns once no other node stands in the way of m, and refuses m as soon as one that does proves to be alive.
func (r *run) awaitPeers(ctx context.Context, m graph.Manifest, current control.Edition) error {
	for {
		changed, doubtful := r.board.changes(), false
		for _, p := range r.member.View().Peers {
			if err := refuseBeside(p.Beat, m, current); err != nil && p.Node != r.member.Node() {
				if doubtful = true; p.Fresh && !p.Leaving {
					return fmt.Errorf("this node is turned away: %w", err)
				}
			}
		}
		if !doubtful {
			return nil
		}
		if err := r.await(ctx, changed); err != nil {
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
