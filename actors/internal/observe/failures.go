package observe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/deadletter"
	"github.com/levada-streams/levada/internal/model/events"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/streams"
)

const (
	// failuresApart is the least time between two events for one task: in an outage it fails again and again.
	failuresApart = time.Minute
	// provenAfter is for how many samples a task has to run to count as mended, where no offset can show it.
	provenAfter = 3
	// heardWithin is how many seconds a task that is well has usually gone without news of its input, at most.
	heardWithin = 3
)

// taskFailures remembers how each task last failed, since the error that ends a node may not name its task.
type taskFailures struct {
	mu    sync.Mutex
	cause map[string]string
	noted map[string]time.Time
}

// TaskFailed records that a task has ended with an error.
func (n *Node) TaskFailed(id graph.TaskID, err error) {
	f, task, c := &n.failures, id.String(), n.connection.Load()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cause == nil {
		f.cause, f.noted = map[string]string{}, map[string]time.Time{}
	}
	f.cause[task] = err.Error()
	if _, endsNode := errors.AsType[step.FatalError](err); !endsNode && c != nil && time.Since(f.noted[task]) >= failuresApart {
		f.noted[task] = time.Now()
		c.log.Note(events.Event{Kind: events.TaskFailed, Node: c.node, Task: task, Cause: deadletter.Clip(err.Error())})
	}
}

// taskOf returns the task whose failure is part of an error, or "".
func (f *taskFailures) taskOf(err error) (found string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	text := err.Error()
	for task, cause := range f.cause {
		// Several may have failed alike, and then the error may name the one that it means.
		if strings.Contains(text, cause) && (found == "" || strings.HasPrefix(text, "task "+task+" ") || strings.HasPrefix(text, "task "+task+":")) {
			found = task
		}
	}
	return found
}

// failure describes the error that ends a node.
func (n *Node) failure(node string, err error) events.Event {
	e := events.Event{Kind: events.Failed, Node: node, Task: n.failures.taskOf(err), Cause: err.Error()}
	if bad, ok := errors.AsType[*streams.RecordError](err); ok {
		if e.Step = deadletter.Clip(bad.Step); bad.Topic != "" {
			e.Record = &events.Origin{Topic: bad.Topic, Partition: bad.Partition, Offset: bad.Offset}
		}
		if e.Cause == bad.Error() { // else an error policy has added words of its own
			e.Cause = fmt.Sprint(bad.Err)
		}
	}
	e.Cause = deadletter.Clip(e.Cause)
	return e
}

// unmended returns each task's last failure that ended a node, unless the task has got past it since or is no longer in the plan.
func unmended(log *control.Log, plan *graph.Plan) []events.Event {
	open := []events.Event{}
	for _, e := range log.Events(events.Failed, events.Recovered) {
		open = slices.DeleteFunc(open, func(earlier events.Event) bool { return earlier.Task == e.Task })
		if e.Kind == events.Failed && e.Task != "" && (plan == nil || hasTask(plan, e.Task)) {
			open = append(open, e)
		}
	}
	return open
}

func hasTask(plan *graph.Plan, task string) bool {
	for _, stage := range plan.Stages {
		for i := range int32(stage.Tasks) {
			if (graph.TaskID{Stage: stage.Name, Partition: i}).String() == task {
				return true
			}
		}
	}
	return false
}

// noteRecoveries ends the failures that this node's tasks have got past. noted has the failed nodes for which it has done so.
func (n *Node) noteRecoveries(ctx context.Context, c *connection, lags *lagMeter, noted map[string]bool) {
	plan, _ := n.Registry.Plan()
	for _, failure := range unmended(c.log, plan) {
		for id, t := range lags.tasks {
			if !noted[failure.Node] && id.String() == failure.Task && n.isPast(ctx, c, failure, t) {
				noted[failure.Node] = true
				c.log.Note(events.Event{Kind: events.Recovered, Node: c.node, Task: failure.Task})
			}
		}
	}
}

// isPast needs more than that the task runs: one that is about to meet the same record again does so too.
func (n *Node) isPast(ctx context.Context, c *connection, failure events.Event, t *taskLag) bool {
	steady := len(t.samples) >= provenAfter && n.Registry.Stalls(n.UntilEnd)[failure.Task] < heardWithin
	at := failure.Record
	if at == nil || steady && t.lag() == 0 {
		return steady
	}
	p := record.Partition{Topic: at.Topic, Index: at.Partition}
	offsets, err := c.client.LastCommitted(ctx, n.ID, p)
	return err == nil && offsets[p].Next > at.Offset
}
