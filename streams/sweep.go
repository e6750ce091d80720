package streams

import (
	"cmp"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
)

// sweepStep is how many members a sweeper visits before it asks whether the task is full.
const sweepStep = 64

// sweeper deletes the members of groups that have expired, a few at a time, since a group may exceed memory.
// Nothing else would delete one whose row never changes again, such as a window.
type sweeper struct {
	store kv.Store
	queue *layout.Queue // of groups, each with the key of the member to go on from
}

func openSweeper(at scope, store kv.Store) *sweeper {
	s := &sweeper{store, layout.NewQueue(store, sweepSegment, nil)}
	full, sweep := at.Full, s.sweep
	alsoAdvance(at.Clock(at.node), func() (bool, error) { return s.queue.Drain(0, full, sweep) })
	return s
}

// disband ends a group's generation, so that its members count for nothing from now on.
func (s *sweeper) disband(group []byte) error {
	if err := s.store.Put(groupSegment, group, nil); err != nil {
		return err
	}
	return s.queue.Put(0, group, nil)
}

// sweep spares the members of a group that has started again.
func (s *sweeper) sweep(e layout.Entry) error {
	group, err := readGroup(s.store, e.ID)
	if err != nil {
		return err
	}
	from := layout.AppendKey(nil, e.ID)
	prefix, end := len(from), layout.PrefixEnd(from)
	var visited int
	var bad error
	err = s.store.Scan(kv.Range{Segment: memberSegment, From: append(from, e.Value...), To: end}, func(key, stored []byte) bool {
		if visited++; visited > sweepStep {
			bad = s.queue.Put(0, e.ID, key[prefix:])
			return false
		}
		if _, current := group.Member(stored); !current {
			bad = s.store.Put(memberSegment, key, nil)
		}
		return bad == nil
	})
	return cmp.Or(err, bad)
}
