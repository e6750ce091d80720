package state

import (
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/levada-streams/levada/internal/model/kv"
)

// set is the kv.Set of one task.
type set struct {
	stores  []*store
	failure atomic.Pointer[error]
	scratch []byte // for encoding
	warmth  int64  // what Warm has read

	// These are about the current record.
	undo    []saved
	before  []byte // the bytes that its writes overwrote
	spoiled bool   // it cannot be undone
	noted   bool   // it added to some store's changes
	handles []*cell
	lent    int // how many of the handles it holds

	bytes    [tiers]int64
	segments []*segment // of every store, in the order of eviction
	hand     int        // the one that eviction has got to
	suspects []*segment // those that may need compacting

	flushes []flush // under way
	hurry   bool
}

// Open opens the stores of one task. A store whose local copy is damaged,
// or has rows but no checkpoint, is emptied, and so is rebuilt from its changelog.
//
// It is for Levada's own use, and may change.
func Open(specs []kv.Spec) (kv.Set, error) {
	t := &set{scratch: make([]byte, 0, 512)}
	for _, spec := range specs {
		if err := t.add(spec); err != nil {
			return nil, errors.Join(err, t.Close(false))
		}
	}
	return t, nil
}

func (t *set) add(spec kv.Spec) error {
	if t.find(spec.Name) != nil {
		return fmt.Errorf("two stores are named %s", spec.Name)
	}
	if spec.MaxRecord <= 0 {
		spec.MaxRecord = math.MaxInt32
	}
	s := &store{set: t, spec: spec, segments: map[int64]*segment{}}
	switch open := spec.Engine.(type) {
	case nil:
	case Opener:
		s.open = open
	case func(string) (Engine, error):
		s.open = open
	default:
		return fmt.Errorf("store %s: its engine is a %T, not a state.Opener", spec.Name, open)
	}
	if s.open == nil {
		s.open = Bolt
	}
	if err := s.load(); err != nil {
		return err
	}
	t.stores = append(t.stores, s)
	return nil
}

func (t *set) find(name string) *store {
	for _, s := range t.stores {
		if s.spec.Name == name {
			return s
		}
	}
	return nil
}

func (t *set) Store(name string) kv.Backed {
	if s := t.find(name); s != nil {
		return s
	}
	return nil
}

func (t *set) fail(err error) { t.failure.CompareAndSwap(nil, &err) }

func (t *set) Err() error {
	if err := t.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (t *set) Wipe(name string) error {
	s := t.find(name)
	if s == nil {
		return fmt.Errorf("no store is named %s", name)
	}
	t.Keep()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wipes++
	err := s.close(true)
	if err == nil {
		err = s.load()
	}
	if err != nil {
		t.fail(err)
	}
	return err
}

func (t *set) Close(remove bool) error {
	t.Keep()
	var errs []error
	for _, s := range t.stores {
		s.mu.Lock()
		errs = append(errs, s.close(remove))
		s.mu.Unlock()
	}
	return errors.Join(errs...)
}

// close releases the engine and all memory. The caller holds the lock.
func (s *store) close(remove bool) error {
	if s.engine == nil {
		return nil
	}
	for _, g := range s.segments {
		s.release(g)
	}
	s.forgetChanges()
	s.lookups.trim(math.MaxInt64)
	s.version.Add(1)
	engine := s.engine
	s.engine, s.published, s.listed, s.recent = nil, nil, nil, nil
	s.written, s.sealed, s.obsolete = nil, interval{}, nil
	s.progress, s.floor, s.stale = progress{firsts: map[int64]int64{}}, 0, false
	if err := engine.Close(remove); err != nil {
		return s.wrap("close", err)
	}
	return nil
}
