package registry

import (
	"cmp"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// TaskStatus describes one task on one node.
type TaskStatus struct {
	Stage     string `json:"stage"`
	Partition int32  `json:"partition"`
	// Node is empty for a task that no live node has.
	Node string `json:"node"`
	// Phase is "standby", "restoring", "running", "failed" or "stopped"; or "unknown" if the node does not answer.
	Phase string `json:"phase"`
	// Lag counts the offsets still to read: of the input when running, and of the changelogs before. It is -1 until known.
	Lag int64 `json:"lag"`
	// Time is the event time of the task's inputs; zero if they have none yet, or time has been ended.
	Time time.Time `json:"time,omitzero"`
	// Restored is how much of its changelogs the task has replayed, from 0 to 1; or of a file that it is copying from a peer.
	Restored float64 `json:"restored"`
	// Waiting says what holds the task or its windows up, or why it failed.
	Waiting string `json:"waiting"`
	// Late counts the records that were too late for a step, and Missed those for which a join found no row, since
	// the task first ran on the node.
	Late   int64 `json:"late"`
	Missed int64 `json:"missed"`
	// Restarts counts how often the task has failed on the node and been replaced.
	Restarts int `json:"restarts"`
}

// Tasks is actors.App.Tasks.
func (r *Registry) Tasks() []TaskStatus {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.plan == nil {
		return nil
	}
	var tasks []TaskStatus
	view := r.member.View()
	loaded := r.all(isLoaded)
	for id, p := range r.entries {
		had := r.ended != nil && (p.Lag >= 0 || p.restarts > 0)
		if view.Duties[id].Role == 0 && p.stage.Global == nil && !hasActor(p) && !had {
			continue
		}
		s := TaskStatus{
			Stage: id.Stage, Partition: id.Partition, Node: r.member.Node(), Phase: string(p.Phase), Lag: p.Lag,
			Restored: p.Restored, Waiting: r.whyWaiting(id, view, loaded), Restarts: p.restarts,
			Late: p.before[graph.Late] + p.Counters[graph.Late], Missed: p.before[graph.Missed] + p.Counters[graph.Missed],
		}
		if p.Time != record.NoTime && p.Time != record.EndOfTime {
			s.Time = time.UnixMilli(p.Time).UTC()
		}
		if isRunning(p) {
			s.Restored = 1
		}
		tasks = append(tasks, s)
	}
	slices.SortFunc(tasks, ByTask)
	return tasks
}

func hasActor(p *entry) bool { return p.Phase != step.Failed && p.Phase != step.Stopped }

// ByTask orders by stage and partition.
func ByTask(a, b TaskStatus) int {
	return cmp.Or(cmp.Compare(a.Stage, b.Stage), cmp.Compare(a.Partition, b.Partition))
}

// whyWaiting adds what the node knows to a task's own account. r.mu is held.
func (r *Registry) whyWaiting(id graph.TaskID, view *membership.View, globalsLoaded bool) string {
	p, role, holder := r.entries[id], view.Duties[id].Role, view.Holders[id]
	unbegun := role == membership.Own && (p.Phase == step.Stopped || p.Phase == step.Standby)
	switch trouble := r.trouble(); {
	case p.Phase == step.Failed || r.ended != nil:
		return p.Waiting
	case trouble != "":
		return trouble
	case role == membership.Await && holder != "" && holder != r.member.Node():
		return "its last owner, node " + holder + ", has yet to let go"
	case role == membership.Await:
		return "it is being claimed, once its last owner can no longer be answering queries"
	case role == membership.Yield:
		return "it is being handed over"
	case unbegun && !globalsLoaded:
		return "the global tables are being loaded"
	case role == membership.Own && !r.inTouch():
		return outOfTouch
	case p.Waiting == "" && view.Places[id].Heir == r.member.Node():
		return "it moves here once this copy has caught up"
	}
	return p.Waiting
}

// Waiting is actors.App.Waiting.
func (r *Registry) Waiting() string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return cmp.Or(r.trouble(), r.waiting, r.diskFailure)
}

// Counters is actors.App.Counters.
func (r *Registry) Counters() map[string]int64 {
	counts, tallies := map[string]int64{}, r.Tallies()
	for c := range graph.Counters {
		var sum int64
		for _, t := range tallies {
			sum += t.Counters[c]
		}
		counts[c.String()] = sum
	}
	return counts
}
