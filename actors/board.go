package actors

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/levada-streams/levada/cluster"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

var errEnded = errors.New("the job has stopped")

// board is where tasks post their status and stores for other goroutines to read, so that
// neither a query nor a status page ever waits behind a batch in a mailbox.
type board struct {
	mu          sync.RWMutex
	plan        *graph.Plan // nil until the job is laid out
	posts       map[graph.TaskID]*post
	member      *cluster.Member // nil until the node has joined
	waiting     string
	diskFailure string
	troubles    []func() string
	// retired holds what tasks that have ended counted, by stage.
	retired map[string]tally
	// wasReady says that all tasks have run, and ended why Run returned.
	wasReady bool
	ended    error
	changed  chan struct{} // closed and replaced whenever a phase changes
}

type post struct {
	step.Status
	stage    *graph.Stage
	manyLogs bool   // it is a global table of several partitions, so no one offset says how far it is
	claim    int64  // under which it owns the task, or 0
	shelf    *shelf // nil unless its stores can be read
	restarts int
	before   [graph.Counters]int64 // what its earlier lives counted
	memory   int64                 // that its stores hold
	keptUp   time.Time             // when it last made progress, or had none to make
}

func newBoard() *board {
	return &board{retired: map[string]tally{}, changed: make(chan struct{})}
}

// update changes the board, and wakes those who wait on it.
func (b *board) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	b.wake()
}

func (b *board) wake() {
	close(b.changed)
	b.changed = make(chan struct{})
}

func (b *board) connected(troubles ...func() string) { b.update(func() { b.troubles = troubles }) }
func (b *board) joined(m *cluster.Member)            { b.update(func() { b.member = m }) }
func (b *board) wait(reason string)                  { b.update(func() { b.waiting = reason }) }

// diskFailed says why the node cannot write state, or that it can.
func (b *board) diskFailed(why string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.diskFailure = why; why != "" {
		b.diskFailure = handingOver + why
	}
}

// changes returns a channel that is closed when a phase or the cluster next changes.
func (b *board) changes() <-chan struct{} {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.changed
}

// trouble says why Kafka cannot be reached, or returns "". b.mu is held.
func (b *board) trouble() string {
	for _, trouble := range b.troubles {
		if why := trouble(); why != "" {
			return why
		}
	}
	return ""
}

func (b *board) status(id graph.TaskID) step.Status {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.posts[id].Status
}

func (b *board) end(err error) {
	b.update(func() {
		if b.ended, b.troubles = err, nil; err == nil {
			b.ended = errEnded
		}
	})
}

func (b *board) begin(plan *graph.Plan) {
	b.update(func() {
		b.plan, b.posts = plan, map[graph.TaskID]*post{}
		for _, stage := range plan.Stages {
			manyLogs := stage.Global != nil && plan.Partitions[stage.Feeds[0].Topic] > 1
			for i := range int32(stage.Tasks) {
				status := step.Status{Phase: step.Stopped, Lag: -1, Time: record.NoTime}
				b.posts[graph.TaskID{Stage: stage.Name, Partition: i}] = &post{Status: status, stage: stage, manyLogs: manyLogs}
			}
		}
	})
}

// post is called on the task's own goroutine.
func (b *board) post(id graph.TaskID, claim int64, status step.Status, stores kv.Set) {
	memory := memoryOf(stores.Usage())
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.posts[id]
	was := p.Phase
	if b.keepsUp(p, status) {
		p.keptUp = time.Now()
	}
	p.Status, p.claim, p.memory = status, claim, memory
	if p.shelve(id.Partition, stores); status.Phase == was {
		return
	}
	b.wasReady = b.wasReady || b.allDuties(isRunning)
	b.wake()
}

// vacate notes that a task has ended.
func (b *board) vacate(id graph.TaskID, last step.Status, err error) {
	b.update(func() {
		p := b.posts[id]
		b.retire(p, last, err != nil)
		p.Status, p.shelf, p.memory = step.Status{Phase: step.Stopped, Lag: p.Lag, Time: p.Time}, nil, 0
		if err != nil {
			p.Phase, p.Waiting = step.Failed, err.Error()
			p.restarts++
		}
	})
}

func isRunning(p *post) bool { return p.Phase == step.Running }

// isLoaded fails only for a global table that cannot be read yet.
func isLoaded(p *post) bool { return p.stage.Global == nil || isRunning(p) }

func (b *board) all(test func(*post) bool) bool {
	for _, p := range b.posts {
		if !test(p) {
			return false
		}
	}
	return b.plan != nil
}

// allDuties reports whether the node has been given its tasks, and each that it is to own passes a test.
func (b *board) allDuties(test func(*post) bool) bool {
	if b.plan == nil || !b.member.View().Seated {
		return false
	}
	duties := b.member.View().Duties
	for id, p := range b.posts {
		role := duties[id].Role
		if (role == membership.Own || role == membership.Await || p.stage.Global != nil) && !test(p) {
			return false
		}
	}
	return true
}

func (b *board) ready() (changed <-chan struct{}, ready bool, err error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if errors.Is(b.ended, errEnded) && b.wasReady { // a short run to the end
		return nil, true, nil
	}
	return b.changed, b.allDuties(isRunning), b.ended
}

func (b *board) globalsLoaded() bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.all(isLoaded)
}

func (b *board) drained() bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.allDuties(func(p *post) bool { return p.Drained || p.stage.Global != nil && isRunning(p) })
}

// postOf returns the post of the task that has a part of a store, or nil if the job has none. b.mu is held.
func (b *board) postOf(store string, partition int32) *post {
	if b.plan != nil {
		if _, stage := b.plan.StageOf(store); stage != nil {
			return b.posts[graph.TaskID{Stage: stage.Name, Partition: partition}]
		}
	}
	return nil
}

// global returns a global table. If that is being replaced, its reads fail, and so the task that asked is replaced too.
func (b *board) global(name string) kv.Reader {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if s := b.postOf(name, 0).shelf.find(name); s != nil {
		return borrowedStore{s.reader}
	}
	return closedStore{}
}

// borrowedStore is another task's. Damage to it is no fault of its reader, to whom it is as good as closed until it is rebuilt.
type borrowedStore struct{ kv.Reader }

func (s borrowedStore) Get(segment int64, key []byte) ([]byte, error) {
	value, err := s.Reader.Get(segment, key)
	if errors.Is(err, kv.ErrDamaged) {
		err = fmt.Errorf("%w: %s", kv.ErrClosed, err.Error())
	}
	return value, err
}

type closedStore struct{}

func (closedStore) Get(int64, []byte) ([]byte, error)           { return nil, kv.ErrClosed }
func (closedStore) Scan(kv.Range, func(_, _ []byte) bool) error { return kv.ErrClosed }
func (closedStore) Segments() []int64                           { return nil }
