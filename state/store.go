package state

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

// store is one kv.Backed. The task's goroutine is its only writer, so it reads without the
// lock, and takes it only to change what committed readers see.
type store struct {
	set  *set
	spec kv.Spec
	open Opener

	mu        sync.RWMutex
	engine    Engine // nil once closed
	segments  map[int64]*segment
	published []int64 // Segments for committed readers; replaced, never changed
	lookups   lookups
	wipes     int
	version   atomic.Uint64 // moves whenever committed data may have changed

	listed []int64  // Segments for the task; replaced, never changed
	recent *segment // the last one that the task used
	floor  int64    // the task has dropped every segment below it
	scans  int      // how many of the task's scans are under way

	written []*segment   // in the open interval
	changes record.Batch // each write of the open interval, if the spec asks for every change; Offset is the segment
	kept    record.Mark  // where the current record's changes begin
	sealed  interval

	pouring      bool
	backlogBytes int64 // of its segments' backlogs, and of those in the flush under way; it changes under the lock

	progress progress // of the committed data
	stale    bool     // the engine lacks some committed data, or the latest progress
	obsolete []int64  // segments whose drop is committed, and not yet flushed
}

// load opens the engine, and empties it if it cannot be trusted. The caller holds the lock, or the only reference.
func (s *store) load() error {
	err := s.tryLoad()
	if errors.Is(err, kv.ErrDamaged) {
		s.reportDiscarded(err)
		err = s.tryLoad()
	}
	if err != nil {
		return s.wrap("open", err)
	}
	return nil
}

// tryLoad starts from what the engine holds. If that is damaged, it removes it and fails.
func (s *store) tryLoad() error {
	engine, err := s.open(s.spec.Path)
	if err != nil {
		return err
	}
	return s.startFrom(engine)
}

func (s *store) startFrom(engine Engine) error {
	if b, ok := engine.(*boltEngine); ok && b.discarded != nil {
		s.reportDiscarded(b.discarded)
	}
	p := progress{firsts: map[int64]int64{}}
	ids, saved, err := engine.Contents()
	if err == nil && saved != nil {
		p, err = parseProgress(saved)
	}
	if err == nil && len(ids) > 0 && len(p.Next) == 0 {
		err = fmt.Errorf("%w: it has rows but no checkpoint", kv.ErrDamaged)
	}
	if err != nil {
		return errors.Join(err, engine.Close(errors.Is(err, kv.ErrDamaged)))
	}
	s.engine, s.progress, s.floor = engine, p, p.floor
	for _, id := range ids {
		if below(id, p.floor) {
			s.obsolete = append(s.obsolete, id)
			continue
		}
		s.addSegment(id).partial = true
		s.published = withSegment(s.published, id)
	}
	return nil
}

func (s *store) reportDiscarded(why error) {
	if s.spec.Discarded != nil {
		s.spec.Discarded(why)
	}
}

func (s *store) wrap(action string, err error) error {
	return fmt.Errorf("store %s: %s: %w", s.spec.Name, action, err)
}

// failed records a failure to read the engine, which no caller can then swallow.
func (s *store) failed(err error) error {
	err = s.wrap("read", err)
	s.set.fail(err)
	return err
}

// below reports whether a segment is dropped by floor.
func below(id, floor int64) bool { return id < floor && id != kv.Metadata }

// withSegment returns a sorted list that includes id, leaving the old list as it was.
func withSegment(list []int64, id int64) []int64 {
	at, found := slices.BinarySearch(list, id)
	if found || id == kv.Metadata {
		return list
	}
	return slices.Insert(slices.Clip(list), at, id)
}

// fromSegment returns the part of a sorted list that floor leaves.
func fromSegment(list []int64, floor int64) []int64 {
	at, _ := slices.BinarySearch(list, floor)
	return list[at:]
}

// addSegment needs the lock.
func (s *store) addSegment(id int64) *segment {
	g := &segment{id: id, store: s, dropped: below(id, s.floor)}
	g.table = newHashTable(0)
	s.segments[id], s.set.segments = g, append(s.set.segments, g)
	if !g.dropped {
		s.listed = withSegment(s.listed, id)
	}
	return g
}

// find returns a segment as the task sees it, or nil if it is dropped or was never written.
func (s *store) find(id int64) *segment {
	if g := s.recent; g != nil && g.id == id {
		return g
	}
	if below(id, s.floor) {
		return nil
	}
	s.recent = s.segments[id]
	return s.recent
}

// findOrAdd is find for a write. It returns nil only for a dropped segment.
func (s *store) findOrAdd(id int64) *segment {
	g := s.find(id)
	if g == nil && !below(id, s.floor) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.addSegment(id)
	}
	return g
}

// admit refuses what the changelog or an engine would refuse later, when it is too late to skip the record.
func (s *store) admit(segment int64, key, value int) error {
	if size := prefixSize(segment) + key + value; key > kv.MaxKey || size > s.spec.MaxRecord {
		return s.tooLarge(key, size)
	}
	return nil
}

func (s *store) tooLarge(key, size int) error {
	if key > kv.MaxKey {
		return fmt.Errorf("store %s: a key of %d bytes is %w: the limit is %d", s.spec.Name, key, kv.ErrTooLarge, kv.MaxKey)
	}
	return fmt.Errorf("store %s: a row of %d bytes is %w for its changelog: the limit is %d", s.spec.Name, size, kv.ErrTooLarge, s.spec.MaxRecord)
}

// fetch makes the entry of a key that has none, from the engine. Absence is cached too.
func (s *store) fetch(g *segment, key []byte) (cell, error) {
	var value []byte
	if g.partial && len(key) <= kv.MaxKey {
		var err error
		if value, err = s.engine.Get(g.id, key); err != nil {
			return cell{}, s.failed(err)
		}
	}
	s.mu.Lock()
	c := g.add(key)
	g.arena.set(&c.value, value)
	c.setCommitted(&c.value)
	s.mu.Unlock()
	if value == nil {
		c.flags &^= stored
	}
	g.current.update(c.id, false, value != nil)
	c.charge()
	return c, nil
}

func (s *store) Get(segment int64, key []byte) ([]byte, error) {
	g := s.find(segment)
	if g == nil {
		return nil, nil
	}
	if c, ok := g.find(key); ok {
		c.flags |= used
		return c.Value()
	}
	if !g.partial {
		return nil, nil
	}
	c, err := s.fetch(g, key)
	if err != nil {
		return nil, err
	}
	return c.Value()
}

func (s *store) Cell(segment int64, key []byte) (kv.Cell, error) {
	g := s.findOrAdd(segment)
	if g == nil {
		return droppedCell{}, nil
	}
	if c, ok := g.find(key); ok {
		c.flags |= used
		return s.set.lend(c), nil
	}
	c, err := s.fetch(g, key)
	if err != nil {
		return nil, err
	}
	return s.set.lend(c), nil
}

func (s *store) Put(segment int64, key, value []byte) error {
	g := s.findOrAdd(segment)
	if g == nil {
		return nil
	}
	if c, ok := g.find(key); ok {
		c.flags |= used
		return c.Set(value, nil)
	}
	if err := s.admit(segment, len(key), len(value)); err != nil {
		return err
	}
	s.mu.Lock()
	c := g.add(key)
	s.mu.Unlock()
	return c.Set(value, nil)
}

func (s *store) Segments() []int64 { return s.listed }

func (s *store) DropBefore(segment int64) {
	if segment <= s.floor {
		return
	}
	kept := fromSegment(s.listed, segment)
	for _, id := range s.listed[:len(s.listed)-len(kept)] {
		g := s.segments[id]
		g.dropped, g.current = true, indexes{}
	}
	s.floor, s.listed, s.recent = segment, kept, nil
}

func (s *store) Checkpoint() kv.Checkpoint { return s.progress.Checkpoint }

func (s *store) Committed() kv.Committed { return committed{s} }
