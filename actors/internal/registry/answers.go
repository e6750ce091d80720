package registry

import (
	"context"
	"errors"
	"maps"
	"math"

	"golang.org/x/sync/semaphore"

	"github.com/levada-streams/levada/cluster"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/step"
)

// Why a node's copy of a task cannot answer.
var (
	errNoCopy   = errors.New("its task is not running there")
	errCutOff   = errors.New("its node has lost touch with Kafka")
	errNotOwner = errors.New("its task is changing hands")
	errStandby  = errors.New("only a standby is there")
	errChanging = errors.New("its task commits faster than a row can be read")
	errBehind   = errors.New("its standby is too far behind")
)

// readable holds a task's stores while they are whole. A new one is published whenever they may have been otherwise in between.
type readable struct {
	phase  step.Phase // Running or Standby
	claim  int64
	stores []readableStore
}

type readableStore struct {
	spec   *graph.Store
	reader kv.Committed
	offset int64 // guarded by the registry
}

// expose keeps an entry's readable stores in step with its status, on the task's own goroutine.
func (p *entry) expose(partition int32, stores kv.Set) {
	if p.readable != nil && (p.readable.phase != p.Phase || p.Phase == step.Standby && p.Lag < 0) {
		p.readable = nil
	}
	if p.readable == nil {
		// Until a standby has once caught up, it may be half rebuilt, or hold the rows of a flush that was cut short.
		if p.Phase != step.Running && (p.Phase != step.Standby || p.Lag != 0) {
			return
		}
		p.readable = &readable{phase: p.Phase, claim: p.claim}
		for _, s := range p.stage.Stores {
			if p.Phase == step.Running || s.Logging != graph.LogNothing {
				p.readable.stores = append(p.readable.stores, readableStore{spec: s, reader: stores.Store(s.Name).Committed(), offset: -1})
			}
		}
	}
	for i := range p.readable.stores {
		if s := &p.readable.stores[i]; s.spec.Logging != graph.LogNothing && !p.manyLogs {
			s.offset = stores.Store(s.spec.Name).Checkpoint().Next[partition]
		}
	}
}

func (s *readable) find(store string) *readableStore {
	for i := 0; s != nil && i < len(s.stores); i++ {
		if s.stores[i].spec.Name == store {
			return &s.stores[i]
		}
	}
	return nil
}

// localCopy is one task's part of a store on this node, as it was published at one moment.
type localCopy struct {
	readableStore
	answer   query.Answerer
	readable *readable
	member   *cluster.Member
	global   bool
	query.Position
}

// scanReaders bounds the pages that this process reads at once. Each read has buffers of up to a few MB, whatever its page keeps.
var scanReaders = semaphore.NewWeighted(4)

// Answer answers a question from this node's own copy, or says why that may not. Only a scan waits, and only for other reads.
func (r *Registry) Answer(ctx context.Context, q *query.Question) (query.Page, error) {
	var c localCopy
	if err := r.find(q, &c); err != nil {
		return query.Page{}, err
	}
	if !q.Point() {
		if err := scanReaders.Acquire(ctx, 1); err != nil {
			return query.Page{}, err
		}
		defer scanReaders.Release(1)
	}
	page, err := c.read(q)
	if err == nil {
		err = r.vouch(q, &c)
	}
	return page, err
}

// read makes a Dated page again, and shorter, until no commit has come between its start and its end.
func (c *localCopy) read(q *query.Question) (query.Page, error) {
	if !q.Dated {
		page, err := c.answer.Page(c.reader, q.Request)
		page.Position = c.Position
		return page, err
	}
	for r := q.Request; r.Limit > 0; r.Limit /= 2 {
		before := c.reader.Checkpoint().Next
		page, err := c.answer.Page(c.reader, r)
		if err != nil || maps.Equal(before, c.reader.Checkpoint().Next) {
			page.Position, page.Offsets = c.Position, before
			page.Offset = before[q.Task]
			return page, err
		}
	}
	return query.Page{}, errChanging
}

func (r *Registry) find(q *query.Question, c *localCopy) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.ended != nil {
		return ErrEnded
	}
	p := r.entryOf(q.Store, q.Task)
	if p == nil {
		return errNoCopy
	}
	s, standby := p.readable.find(q.Store), p.Phase == step.Standby
	switch {
	case s == nil || s.spec.Answer == nil:
		return errNoCopy
	case standby && !q.Stale:
		return errStandby
	case standby && p.Lag > q.MaxLag:
		return errBehind
	}
	c.readableStore, c.readable, c.member, c.global = *s, p.readable, r.member, p.stage.Global != nil
	c.answer = r.plan.Answerer(s.spec)
	c.Position = query.Position{Stage: p.stage.Name, Partition: q.Task, Node: r.member.Node(), Offset: s.offset, Standby: standby}
	if standby {
		c.Lag = p.Lag
	}
	return nil
}

// vouch checks that a copy was fit to answer all the while. It comes after the read, since a node may freeze at any moment.
func (r *Registry) vouch(q *query.Question, c *localCopy) error {
	// A closed store has no segments, which would pass for having no rows.
	if _, err := c.reader.Get(math.MinInt64, nil); err != nil || c.global {
		return err
	}
	view, now := c.member.View(), c.member.Now()
	switch {
	case now >= view.Lease: // a standby then knows nothing of its lag
		return errCutOff
	case c.Standby:
		var still localCopy
		if err := r.find(q, &still); err != nil || still.readable == c.readable {
			return err
		}
		return errNoCopy
	case !view.Holds(graph.TaskID{Stage: c.Stage, Partition: q.Task}, c.readable.claim, now):
		return errNotOwner
	}
	return nil
}

// TaskOf returns the task that a question is for, unless other nodes cannot help with it.
func (r *Registry) TaskOf(q *query.Question) (_ *cluster.Member, _ graph.TaskID, shared bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	p := r.entryOf(q.Store, q.Task)
	if p == nil || p.stage.Global != nil {
		return nil, graph.TaskID{}, false
	}
	return r.member, graph.TaskID{Stage: p.stage.Name, Partition: q.Task}, true
}
