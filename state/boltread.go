package state

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	"go.etcd.io/bbolt"

	"github.com/levada-streams/levada/internal/model/kv"
)

// stack is the runs of one segment, from old to new. A write replaces it as a whole.
type stack struct {
	runs []*run

	mu   sync.Mutex
	dead gaps // where scans have found nothing but deletions
}

// view reads in a transaction of its own: a long one would make the file grow. The caller holds the read lock.
func (b *boltEngine) view(read func(*bbolt.Tx) error) error {
	var tx *bbolt.Tx
	b.door.Lock()
	err := b.enter(func() (err error) {
		tx, err = b.db.Load().Begin(false)
		return err
	})
	b.door.Unlock()
	if err != nil {
		return err
	}
	err = b.enter(func() error { return read(tx) })
	if !b.door.TryLock() {
		// Whoever is in the door may be waiting for a remapping, which waits for this transaction. If it wrecks
		// bbolt instead, this never returns; otherwise it takes a moment, and Close waits for the transaction.
		go func() { _ = guard(tx.Rollback) }()
		return err
	}
	defer b.door.Unlock()
	return cmp.Or(err, b.enter(tx.Rollback))
}

func (b *boltEngine) Get(segment int64, key []byte) (value []byte, err error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	s := b.stacks[segment]
	if s == nil {
		return nil, nil
	}
	hash := filterHash(key)
	for i, r := range slices.Backward(s.runs) {
		if !r.filter.mayHave(hash) || bytes.Compare(key, r.first) < 0 || bytes.Compare(key, r.last) > 0 {
			continue
		}
		found := false
		err := b.view(func(tx *bbolt.Tx) error {
			return walkRuns(tx, s.runs[i:i+1], kv.Range{From: key}, func(k, v []byte) bool {
				if found = bytes.Equal(k, key); found {
					value = bytes.Clone(v)
				}
				return false
			})
		})
		if found || err != nil {
			return value, err
		}
	}
	return nil, nil
}

func (b *boltEngine) Scan(segment int64, from, to []byte, reverse bool, visit func(key, value []byte) bool) error {
	b.mu.RLock()
	defer b.mu.RUnlock()
	s := b.stacks[segment]
	if s == nil {
		return nil
	}
	span := kv.Range{From: from, To: to, Reverse: reverse}
	var room [8]*run
	switch runs := s.within(room[:0], span); {
	case len(runs) == 0:
		return nil
	case slices.ContainsFunc(runs, func(r *run) bool { return r.deletions > 0 }):
		return b.scanAroundDeletions(s, runs, span, visit)
	default:
		return b.view(func(tx *bbolt.Tx) error { return walkRuns(tx, runs, span, visit) })
	}
}

// within appends the runs that may have rows in a range.
func (s *stack) within(runs []*run, span kv.Range) []*run {
	shared := sharedStem(span.From, span.To)
	hash := filterHash(shared)
	for _, r := range s.runs {
		if (shared == nil || r.filter.mayHave(hash)) && before(r.first, span.To) && bytes.Compare(span.From, r.last) <= 0 {
			runs = append(runs, r)
		}
	}
	return runs
}

// scanAroundDeletions remembers the deletions that it had to step over first, or each scan of a queue would do so again.
func (b *boltEngine) scanAroundDeletions(s *stack, runs []*run, span kv.Range, visit func(key, value []byte) bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, all := s.dead.skip(&span)
	if all {
		return nil
	}
	var first []byte
	stepped := 0
	err := b.view(func(tx *bbolt.Tx) error {
		return walkRuns(tx, runs, span, func(key, value []byte) bool {
			if first == nil && value == nil {
				stepped++
			} else if first == nil {
				first = bytes.Clone(key)
			}
			return value == nil || visit(key, value)
		})
	})
	if err == nil && (found || stepped >= minGapRows) {
		s.dead.learn(span, first, found)
	}
	return err
}

// shrinkFilters halves the largest filter until they all fit in limit bytes. More reads then reach the file.
func (b *boltEngine) shrinkFilters(limit int64) {
	if b.filterBytes.Load() <= limit {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for largest := b.weighFilters(); b.filterBytes.Load() > limit; largest = b.weighFilters() {
		largest.filter = largest.filter.folded(len(largest.filter) / 2)
	}
}

// weighFilters brings filterBytes up to date, and returns the run with the largest filter. The caller holds the lock.
func (b *boltEngine) weighFilters() (largest *run) {
	words := 0
	for _, s := range b.stacks {
		for _, r := range s.runs {
			if words += len(r.filter); largest == nil || len(r.filter) > len(largest.filter) {
				largest = r
			}
		}
	}
	b.filterBytes.Store(8 * int64(words))
	return largest
}
