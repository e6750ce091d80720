package state

import (
	"errors"
	"maps"
	"slices"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

// interval is what Seal holds for Commit.
type interval struct {
	active  bool
	written []*segment // those that have sealed writes
	logged  []*segment // those that the interval's changelog records are the first to write to
	floor   int64
}

func (s *store) Seal(log *record.Batch, now int64) error {
	if s.sealed.active {
		return s.wrap("seal", errors.New("the interval before is not committed"))
	}
	s.set.Keep()
	// All that can fail comes first, so that a failure leaves the log and the interval as they were.
	for _, g := range s.written {
		if err := g.resolve(); err != nil {
			return err
		}
	}
	w := logWriter{log: log, now: now}
	if log != nil && s.floor > s.progress.floor {
		if err := s.logDrop(&w); err != nil {
			return err
		}
	}
	for r := range s.changes.All() {
		w.row(s.segments[r.Offset], r.Key, r.Value)
	}
	s.forgetChanges()

	in := &s.sealed
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.written {
		if g.seal(&w); len(g.sealed) > 0 {
			in.written = append(in.written, g)
		}
	}
	s.written = recycle(s.written)
	in.active, in.floor, in.logged = true, s.floor, w.segments
	return nil
}

// resolve encodes the deferred values, and finds out whether each deleted key had a value: if not, it needs no tombstone.
func (g *segment) resolve() error {
	if g.dropped {
		return nil
	}
	s := g.store
	for _, id := range g.dirty {
		switch c := g.cell(id); {
		case c.is(deferred):
			if err := c.resolve(); err != nil {
				return err
			}
		case !c.value.present() && !c.committed().known():
			value, err := s.engine.Get(g.id, c.keyBytes())
			if err != nil {
				return s.failed(err)
			}
			if value == nil {
				c.flags &^= stored
			}
			var found blob
			g.arena.set(&found, value)
			s.mu.Lock()
			c.setCommitted(&found)
			s.mu.Unlock()
			c.charge()
		}
	}
	return nil
}

// seal logs the segment's writes, and holds them for Commit. The caller holds the lock.
func (g *segment) seal(w *logWriter) {
	writes := make([]write, 0, len(g.dirty))
	for _, id := range g.dirty {
		c := g.cell(id)
		c.flags &^= dirty | owned
		if g.dropped || !c.value.present() && !c.committed().present() {
			c.flags &^= deferred | taken
			c.setDecoded(nil)
			c.settle()
			continue
		}
		if !g.store.spec.EveryChange {
			w.row(g, c.keyBytes(), c.valueBytes())
		}
		c.flags |= sealed
		c.charge()
		writes = append(writes, write{id, c.value})
		g.sealedSpill += c.value.room()
	}
	g.dirty, g.written = recycle(g.dirty), false
	if len(writes) > 0 {
		g.sealed, g.sealedBytes = writes, int64(cap(writes)*writeSize+g.sealedSpill)
		g.account(tierUnflushed, g.sealedBytes)
	}
}

// commit publishes the sealed writes. The caller holds the lock.
func (g *segment) commit() {
	for i := range g.sealed {
		if i%warmKeys == 0 {
			g.warmWrites(g.sealed[i:min(i+warmKeys, len(g.sealed))])
		}
		w := &g.sealed[i]
		c := g.cell(w.id)
		c.flags &^= sealed
		c.publish(&w.value)
	}
	g.account(tierUnflushed, -g.sealedBytes)
	g.sealed, g.sealedBytes, g.sealedSpill = nil, 0, 0
	g.mayWaste()
}

// logDrop logs the drop marker, and the metadata that the interval will not log anyway, since the purge may take its records.
func (s *store) logDrop(w *logWriter) error {
	mark := w.log.Mark()
	w.append(&changeRecord{drop: true, segment: s.floor})
	notes := s.segments[kv.Metadata]
	err := s.Scan(kv.Range{Segment: kv.Metadata}, func(key, value []byte) bool {
		if c, ok := notes.find(key); !ok || !c.is(dirty) {
			w.append(&changeRecord{segment: kv.Metadata, key: key, value: value})
		}
		return true
	})
	if err != nil {
		w.log.Cut(mark)
	}
	return err
}

func (s *store) Commit(first int64, c kv.Checkpoint) (purge int64) {
	in := &s.sealed
	defer s.set.tidy()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range in.written {
		g.commit()
	}
	if first >= 0 {
		for _, g := range in.logged {
			s.wroteAt(g.id, first)
		}
	}
	if in.floor > s.progress.floor {
		s.commitDrop(in.floor)
		purge = max(first, 0)
		for _, offset := range s.progress.firsts {
			purge = min(purge, offset)
		}
	}
	s.advance(c, len(in.written) > 0)
	*in = interval{}
	return purge
}

// publish makes value the committed value. The caller holds the lock.
func (c cell) publish(value *blob) {
	g, s := c.seg, c.seg.store
	c.setCommitted(value)
	if len(s.lookups.values) > 0 {
		s.lookups.forget(rowID{g.id, string(c.keyBytes())})
	}
	g.announce()
	if value.present() || c.is(stored) {
		c.flags |= unflushed
		g.unflushed, s.stale = true, true
	}
	c.settle()
}

// announce lists the segment for committed readers. The caller holds the lock.
func (g *segment) announce() {
	if !g.announced {
		g.announced, g.store.published = true, withSegment(g.store.published, g.id)
	}
}

// wroteAt notes a changelog offset that wrote to a segment. The earliest one holds the purge back.
func (s *store) wroteAt(segment, offset int64) {
	if _, seen := s.progress.firsts[segment]; !seen && segment != kv.Metadata {
		s.progress.firsts[segment] = offset
		s.stale = true
	}
}

// commitDrop takes the segments below floor from committed readers. The caller holds the lock.
func (s *store) commitDrop(floor int64) {
	for id, g := range s.segments {
		if below(id, floor) {
			s.release(g)
			s.obsolete = append(s.obsolete, id)
		}
	}
	maps.DeleteFunc(s.progress.firsts, func(id, _ int64) bool { return id < floor })
	s.published = fromSegment(s.published, floor)
	s.progress.floor, s.stale = floor, true
	s.version.Add(1)
}

// release frees a segment's memory. The caller holds the lock.
func (s *store) release(g *segment) {
	t := s.set
	for tier, bytes := range g.bytes {
		t.bytes[tier] -= bytes
	}
	at := slices.Index(t.segments, g)
	if t.segments = slices.Delete(t.segments, at, at+1); at < t.hand {
		t.hand--
	}
	s.backlogBytes -= g.backlog.bytes
	g.contents, g.backlog, g.dropped = contents{}, backlog{}, true
	delete(s.segments, g.id)
}

// advance ends a change to the committed data. The caller holds the lock.
func (s *store) advance(c kv.Checkpoint, wrote bool) {
	if wrote {
		s.version.Add(1)
	}
	old := s.progress.Checkpoint
	if c.Topic != old.Topic || !c.Current.Equal(old.Current) || !maps.Equal(c.Next, old.Next) {
		c.Next = maps.Clone(c.Next)
		s.progress.Checkpoint, s.stale = c, true
	}
}
