// Package routing takes a query to a node that can answer it.
package routing

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/levada-streams/levada/actors/internal/registry"
	"github.com/levada-streams/levada/cluster"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/query"
)

const (
	// queryPatience is how long a query waits for one page, through a start or a hand-over.
	queryPatience = 5 * time.Second
	// askAgain is how soon a query asks a node again that could not answer, and others beside one that is slow to.
	askAgain = 25 * time.Millisecond
)

var (
	errImpatient  = fmt.Errorf("none did within %v", queryPatience)
	errNotLaidOut = errors.New("the job has not started on this node")
)

// Router answers a query from this node's copy of a task if it may, on the caller's goroutine, or else from another node's.
// Each node judges its own copy, so asking the wrong one costs only time.
type Router struct{ Registry *registry.Registry }

// Tasks implements query.Source.
func (r Router) Tasks(ctx context.Context, store string) (int, error) {
	var patience <-chan time.Time
	for {
		changed := r.Registry.Changes()
		plan, ended := r.Registry.Plan()
		switch {
		case plan != nil:
			return plan.TasksOf(store)
		case ended != nil:
			return 0, unavailable(store, registry.ErrEnded)
		case patience == nil:
			patience = time.After(queryPatience)
		}
		select {
		case <-changed:
		case <-patience:
			return 0, unavailable(store, errNotLaidOut)
		case <-ctx.Done():
			return 0, unavailable(store, ctx.Err())
		}
	}
}

// Ask implements query.Source.
func (r Router) Ask(ctx context.Context, store string, task int32, q query.Request) (query.Page, error) {
	question := query.Question{Store: store, Task: task, Request: q}
	if page, err := r.Registry.Answer(ctx, &question); err == nil {
		return page, nil
	}
	s := search{registry: r.Registry, question: question, replies: make(chan reply), asked: map[string]bool{}}
	page, err := s.run(ctx)
	if err != nil {
		return page, unavailable(store, err)
	}
	return page, nil
}

func unavailable(store string, why error) error {
	return fmt.Errorf("store %q: %w: %w", store, query.ErrUnavailable, why)
}

// search looks for a copy that can answer one question. Its calls run side by side and the first answer wins,
// so a frozen node holds nothing up once another can answer.
type search struct {
	registry *registry.Registry
	question query.Question
	calls    sync.WaitGroup
	replies  chan reply
	// asked has the nodes not to call now: true while a call is under way, and false from its failure to the next round.
	asked map[string]bool
	// wide says that the task's holder has failed or is slow, so all who may have a copy are asked.
	wide bool
	// holder is the node that this one takes to own the task, and why is the reason that it has not answered.
	holder string
	why    error
}

type reply struct {
	node string
	page query.Page
	err  error
}

func (s *search) run(ctx context.Context) (query.Page, error) {
	defer s.calls.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	began, rounds := time.Now(), time.NewTicker(askAgain)
	defer rounds.Stop()
	for {
		changed := s.registry.Changes()
		page, err := s.registry.Answer(ctx, &s.question)
		if err == nil || errors.Is(err, registry.ErrEnded) || errors.Is(err, ctx.Err()) {
			return page, err
		}
		s.callOthers(ctx, err)
		select {
		case r := <-s.replies:
			if r.err == nil {
				return r.page, nil
			}
			if s.asked[r.node], s.wide = false, true; r.node == s.holder && ctx.Err() == nil {
				s.why = r.err
			}
		case <-changed:
			s.nextRound()
		case <-rounds.C:
			if time.Since(began) >= queryPatience {
				return query.Page{}, s.failure(errImpatient)
			}
			s.wide = true
			s.nextRound()
		case <-ctx.Done():
			return query.Page{}, s.failure(ctx.Err())
		}
	}
}

func (s *search) nextRound() {
	maps.DeleteFunc(s.asked, func(_ string, underWay bool) bool { return !underWay })
}

func (s *search) failure(end error) error {
	if s.why == nil {
		s.why = fmt.Errorf("node %s is silent", s.holder)
	}
	return fmt.Errorf("%w: partition %d: %w", end, s.question.Task, s.why)
}

// callOthers starts the calls that are due. local is why this node cannot answer.
func (s *search) callOthers(ctx context.Context, local error) {
	member, task, shared := s.registry.TaskOf(&s.question)
	if !shared {
		s.why = local
		return
	}
	view := member.View()
	if holder := view.Holders[task]; holder != s.holder {
		s.holder, s.why = holder, nil
	}
	switch s.holder {
	case "":
		s.wide, s.why = true, errors.New("no live node owns its task")
	case member.Node():
		s.wide, s.why = true, local
	}
	for i := range view.Peers {
		peer := &view.Peers[i]
		if _, asked := s.asked[peer.Node]; asked || peer.Node == member.Node() {
			continue
		}
		if peer.Node == s.holder || s.wide && placed(view.Places[task], peer.Node) {
			s.call(ctx, member, peer)
		}
	}
}

func placed(p membership.Place, node string) bool {
	return p.Owner == node || slices.Contains(p.Followers(), node)
}

func (s *search) call(ctx context.Context, member *cluster.Member, peer *membership.Peer) {
	s.asked[peer.Node] = true
	s.calls.Go(func() {
		page, err := askPeer(ctx, member, peer.Gossip, &s.question)
		if err != nil {
			err = fmt.Errorf("node %s at %s: %w", peer.Node, peer.Gossip, err)
		}
		select {
		case s.replies <- reply{peer.Node, page, err}:
		case <-ctx.Done():
		}
	})
}
