// Package registry is where a node's tasks publish their status and stores for other goroutines to read, so that
// neither a query nor a status page ever waits behind a batch in a mailbox.
package registry

import (
	"errors"
	"sync"
	"time"

	"github.com/levada-streams/levada/cluster"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// ErrEnded is the answer to a query once the node has stopped.
var ErrEnded = errors.New("the job has stopped")

// Registry holds the status and the stores of a node's tasks.
type Registry struct {
	mu          sync.RWMutex
	plan        *graph.Plan // nil until the job is laid out
	entries     map[graph.TaskID]*entry
	member      *cluster.Member // nil until the node has joined
	waiting     string
	diskFailure string
	troubles    []func() string
	// retired holds what tasks that have ended counted, by stage.
	retired map[string]Tally
	// wasReady says that all tasks have run, and ended why Run returned.
	wasReady bool
	ended    error
	changed  chan struct{} // closed and replaced whenever a phase changes
}

// entry is what is known of one task.
type entry struct {
	step.Status
	stage    *graph.Stage
	manyLogs bool      // it is a global table of several partitions, so no one offset says how far it is
	claim    int64     // under which it owns the task, or 0
	readable *readable // nil unless its stores can be read
	restarts int
	before   [graph.Counters]int64 // what its earlier lives counted
	memory   int64                 // that its stores hold
	keptUp   time.Time             // when it last made progress, or had none to make
}

func New() *Registry {
	return &Registry{retired: map[string]Tally{}, changed: make(chan struct{})}
}

// Update changes the registry, and wakes those who wait on it.
func (r *Registry) Update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	r.wake()
}

func (r *Registry) wake() {
	close(r.changed)
	r.changed = make(chan struct{})
}

func (r *Registry) Connected(troubles ...func() string) { r.Update(func() { r.troubles = troubles }) }
func (r *Registry) Joined(m *cluster.Member)            { r.Update(func() { r.member = m }) }
func (r *Registry) Wait(reason string)                  { r.Update(func() { r.waiting = reason }) }

// DiskFailed says why the node cannot write state, or that it can.
func (r *Registry) DiskFailed(why string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.diskFailure = why
}

// Member returns the node's membership, or nil until it has joined.
func (r *Registry) Member() *cluster.Member {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.member
}

// Plan returns nil until the job is laid out. The error says why the node has stopped, if it has.
func (r *Registry) Plan() (_ *graph.Plan, ended error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.plan, r.ended
}

// Changes returns a channel that is closed when a phase or the cluster next changes.
func (r *Registry) Changes() <-chan struct{} {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.changed
}

// trouble says why Kafka cannot be reached, or returns "". r.mu is held.
func (r *Registry) trouble() string {
	for _, trouble := range r.troubles {
		if why := trouble(); why != "" {
			return why
		}
	}
	return ""
}

func (r *Registry) End(err error) {
	r.Update(func() {
		if r.ended, r.troubles = err, nil; err == nil {
			r.ended = ErrEnded
		}
	})
}

func (r *Registry) Begin(plan *graph.Plan) {
	r.Update(func() {
		r.plan, r.entries = plan, map[graph.TaskID]*entry{}
		for _, stage := range plan.Stages {
			manyLogs := stage.Global != nil && plan.Partitions[stage.Feeds[0].Topic] > 1
			for i := range int32(stage.Tasks) {
				status := step.Status{Phase: step.Stopped, Lag: -1, Time: record.NoTime}
				r.entries[graph.TaskID{Stage: stage.Name, Partition: i}] = &entry{Status: status, stage: stage, manyLogs: manyLogs}
			}
		}
	})
}

// Publish takes a task's status, on its own goroutine.
func (r *Registry) Publish(id graph.TaskID, claim int64, status step.Status, stores kv.Set) {
	memory := memoryOf(stores.Usage())
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.entries[id]
	was := p.Phase
	if r.keepsUp(p, status) {
		p.keptUp = time.Now()
	}
	p.Status, p.claim, p.memory = status, claim, memory
	if p.expose(id.Partition, stores); status.Phase == was {
		return
	}
	r.wasReady = r.wasReady || r.allDuties(isRunning)
	r.wake()
}

// Vacate records that a task has ended.
func (r *Registry) Vacate(id graph.TaskID, last step.Status, err error) {
	r.Update(func() {
		p := r.entries[id]
		r.retire(p, last, err != nil)
		p.Status, p.readable, p.memory = step.Status{Phase: step.Stopped, Lag: p.Lag, Time: p.Time}, nil, 0
		if err != nil {
			p.Phase, p.Waiting = step.Failed, err.Error()
			p.restarts++
		}
	})
}

func isRunning(p *entry) bool { return p.Phase == step.Running }

// isLoaded fails only for a global table that cannot be read yet.
func isLoaded(p *entry) bool { return p.stage.Global == nil || isRunning(p) }

func (r *Registry) all(test func(*entry) bool) bool {
	for _, p := range r.entries {
		if !test(p) {
			return false
		}
	}
	return r.plan != nil
}

// allDuties reports whether the node has been given its tasks, and each that it is to own passes a test.
func (r *Registry) allDuties(test func(*entry) bool) bool {
	if r.plan == nil || !r.member.View().Seated {
		return false
	}
	duties := r.member.View().Duties
	for id, p := range r.entries {
		role := duties[id].Role
		if (role == membership.Own || role == membership.Await || p.stage.Global != nil) && !test(p) {
			return false
		}
	}
	return true
}

func (r *Registry) Ready() (changed <-chan struct{}, ready bool, err error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if errors.Is(r.ended, ErrEnded) && r.wasReady { // a short run to the end
		return nil, true, nil
	}
	return r.changed, r.allDuties(isRunning), r.ended
}

func (r *Registry) Drained() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.allDuties(func(p *entry) bool { return p.Drained || p.stage.Global != nil && isRunning(p) })
}

// entryOf returns the entry of the task that has a part of a store, or nil if the job has none. r.mu is held.
func (r *Registry) entryOf(store string, partition int32) *entry {
	if r.plan != nil {
		if _, stage := r.plan.StageOf(store); stage != nil {
			return r.entries[graph.TaskID{Stage: stage.Name, Partition: partition}]
		}
	}
	return nil
}

func memoryOf(u kv.Usage) int64 { return u.Uncommitted + u.Unflushed + u.Cached }
