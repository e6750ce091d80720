package streams

import (
	"errors"
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// shared is a store that the user declared, with the processors that it was given to. Those run in the same tasks.
type shared struct {
	t     *Topology
	store *graph.Store
	users []*graph.Node
}

func share(t *Topology, store *graph.Store) *shared {
	s := &shared{t: t, store: store}
	store.Scattered = true
	t.checks = append(t.checks, func() error {
		if len(s.users) == 0 {
			return fmt.Errorf("%s: %q is not given to any processor; add it to a call of Process", store.Where, store.Name)
		}
		return nil
	})
	return s
}

// attach gives the store to a processor. open runs for that in each task.
func (s *shared) attach(p *processor, open func(*Env)) {
	if s.t != p.t {
		p.refuseZero()
	} else if !slices.Contains(s.users, p.node) {
		s.users, p.node.Stores, p.openers = append(s.users, p.node), append(p.node.Stores, s.store), append(p.openers, open)
	}
}

// common returns the one part that a store has in a task, however many processors use it.
func common(env *Env, s *shared, open func() *storePart) *storePart {
	part, _ := env.at.Shared(s, func() any { return open() }).(*storePart)
	return part
}

func (p *processor) refuseZero() {
	p.t.mistake("a store, timers or output given to %q is the zero value, or belongs to another topology", p.node.Name)
}

// timeIn returns the function that tells the store's times in a task: the least of its processors'.
func (s *shared) timeIn(at scope) func() (watermark, safe int64) { return leastTime(at, s.users) }

// allowTTL lets a store with one latest row for each key have a TTL.
func (s *shared) allowTTL(p *processor) {
	if s.t == p.t {
		p.t.allowTTL(s.store, p.node)
	}
}

// openExpiry starts a task's expiry, which follows the slowest of the processors. Each of them must call expireIn.
func (s *shared) openExpiry(env *Env) *expiry {
	e := openExpiry(env.at, s.store, nil)
	if e != nil {
		e.clock = new(graph.Clock)
		e.clock.Time, e.clock.Safe = s.timeIn(env.at)()
	}
	return e
}

func (s *shared) expireIn(env *Env, e *expiry) {
	if e == nil {
		return
	}
	now := s.timeIn(env.at)
	env.schedule.expiries = append(env.schedule.expiries, func() (bool, error) {
		e.clock.Time, e.clock.Safe = now()
		return e.advance()
	})
}

// lasts reports whether a row's TTL, if it has one, is still running for the current record.
func (s *shared) lasts(env *Env, row layout.Row) bool {
	return s.store.TTL == 0 || env.eventTime() < row.Time+s.store.TTL
}

// retention is how long one task's store keeps things.
type retention struct {
	keep int64
	now  func() (watermark, safe int64)
}

// horizon returns the time before which things are expired for what a processor is handling: as of a record's own partition,
// or of a timer's own time. The end of time expires nothing.
func (r retention) horizon(env *Env) int64 {
	watermark, safe := r.now()
	if env.doing == onRecord {
		return r.asOf(max(env.stamp.PartitionTime, safe))
	}
	return r.asOf(min(watermark, env.due))
}

// settled returns the time before which things can be dropped.
func (r retention) settled() int64 {
	_, safe := r.now()
	return r.asOf(safe)
}

func (r retention) asOf(now int64) int64 {
	if now == record.EndOfTime {
		return record.NoTime
	}
	return now - r.keep
}

// storedKey encodes a key that a processor gave. The bytes live in *buf until it is used again.
func storedKey(keys *codec, buf *[]byte, key ref) ([]byte, error) {
	b, err := keys.encode(buf, key)
	if err != nil {
		return nil, fmt.Errorf("key: %w", err)
	}
	if b == nil {
		return nil, errors.New("a null key cannot be stored")
	}
	return b, nil
}

// lend returns a ref to a copy of v in a slot, where taking its address would allocate.
func lend[T any](s slot, v T) ref {
	*s.room.(*T) = v
	return s.room
}
