package actors

import (
	"context"
	"errors"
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
	errBehind   = errors.New("its standby is too far behind")
)

// shelf holds a task's stores while they are whole. A new one is posted whenever they may have been otherwise in between.
type shelf struct {
	phase  step.Phase // Running or Standby
	claim  int64
	stores []shelved
}

type shelved struct {
	spec   *graph.Store
	reader kv.Reader
	offset int64 // guarded by the board
}

// shelve keeps a post's shelf in step with its status, on the task's own goroutine.
func (p *post) shelve(partition int32, stores kv.Set) {
	if p.shelf != nil && (p.shelf.phase != p.Phase || p.Phase == step.Standby && p.Lag < 0) {
		p.shelf = nil
	}
	if p.shelf == nil {
		// Until a standby has once caught up, it may be half rebuilt, or hold the rows of a flush that was cut short.
		if p.Phase != step.Running && (p.Phase != step.Standby || p.Lag != 0) {
			return
		}
		p.shelf = &shelf{phase: p.Phase, claim: p.claim}
		for _, s := range p.stage.Stores {
			if p.Phase == step.Running || s.Logging != graph.LogNothing {
				p.shelf.stores = append(p.shelf.stores, shelved{spec: s, reader: stores.Store(s.Name).Committed(), offset: -1})
			}
		}
	}
	for i := range p.shelf.stores {
		if s := &p.shelf.stores[i]; s.spec.Logging != graph.LogNothing && !p.manyLogs {
			s.offset = stores.Store(s.spec.Name).Checkpoint().Next[partition]
		}
	}
}

func (s *shelf) find(store string) *shelved {
	for i := 0; s != nil && i < len(s.stores); i++ {
		if s.stores[i].spec.Name == store {
			return &s.stores[i]
		}
	}
	return nil
}

// localCopy is one task's part of a store on this node, as it was posted at one moment.
type localCopy struct {
	shelved
	answer query.Answerer
	shelf  *shelf
	member *cluster.Member
	global bool
	query.Position
}

// scanReaders bounds the pages that this process reads at once. Each read has buffers of up to a few MB, whatever its page keeps.
var scanReaders = semaphore.NewWeighted(4)

// answer answers a question from this node's own copy, or says why that may not. Only a scan waits, and only for other reads.
func (b *board) answer(ctx context.Context, q *query.Question) (query.Page, error) {
	var c localCopy
	if err := b.find(q, &c); err != nil {
		return query.Page{}, err
	}
	if !q.Point() {
		if err := scanReaders.Acquire(ctx, 1); err != nil {
			return query.Page{}, err
		}
		defer scanReaders.Release(1)
	}
	page, err := c.answer.Page(c.reader, q.Request)
	if err == nil {
		err = b.vouch(q, &c)
	}
	page.Position = c.Position
	return page, err
}

func (b *board) find(q *query.Question, c *localCopy) error {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if b.ended != nil {
		return errEnded
	}
	p := b.postOf(q.Store, q.Task)
	if p == nil {
		return errNoCopy
	}
	s, standby := p.shelf.find(q.Store), p.Phase == step.Standby
	switch {
	case s == nil || s.spec.Answer == nil:
		return errNoCopy
	case standby && !q.Stale:
		return errStandby
	case standby && p.Lag > q.MaxLag:
		return errBehind
	}
	c.shelved, c.shelf, c.member, c.global = *s, p.shelf, b.member, p.stage.Global != nil
	c.answer = b.plan.Answerer(s.spec)
	c.Position = query.Position{Stage: p.stage.Name, Partition: q.Task, Node: b.member.Node(), Offset: s.offset, Standby: standby}
	if standby {
		c.Lag = p.Lag
	}
	return nil
}

// vouch checks that a copy was fit to answer all the while. It comes after the read, since a node may freeze at any moment.
func (b *board) vouch(q *query.Question, c *localCopy) error {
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
		if err := b.find(q, &still); err != nil || still.shelf == c.shelf {
			return err
		}
		return errNoCopy
	case !view.Holds(graph.TaskID{Stage: c.Stage, Partition: q.Task}, c.shelf.claim, now):
		return errNotOwner
	}
	return nil
}

// locate returns the task that a question is for, unless other nodes cannot help with it.
func (b *board) locate(q *query.Question) (_ *cluster.Member, _ graph.TaskID, shared bool) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	p := b.postOf(q.Store, q.Task)
	if p == nil || p.stage.Global != nil {
		return nil, graph.TaskID{}, false
	}
	return b.member, graph.TaskID{Stage: p.stage.Name, Partition: q.Task}, true
}
