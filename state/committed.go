package state

import (
	"slices"
	"sync/atomic"

	"github.com/levada-streams/levada/internal/model/kv"
)

// committed reads a store's committed data from any goroutine. It asks the engine under the read
// lock: a flush changes only rows that memory overrides, and no entry can be evicted meanwhile.
type committed struct{ s *store }

func (c committed) Segments() []int64 {
	c.s.mu.RLock()
	defer c.s.mu.RUnlock()
	return c.s.published
}

func (c committed) Checkpoint() kv.Checkpoint {
	c.s.mu.RLock()
	defer c.s.mu.RUnlock()
	return c.s.progress.Checkpoint
}

func (c committed) Get(segment int64, key []byte) ([]byte, error) {
	s := c.s
	version := s.version.Load()
	value, fetched, err := c.get(segment, key)
	if fetched {
		s.mu.Lock()
		if s.version.Load() == version {
			s.lookups.remember(segment, key, value)
		}
		s.mu.Unlock()
	}
	return slices.Clip(value), err
}

// get also reports whether the value came from the engine.
func (c committed) get(segment int64, key []byte) (value []byte, fetched bool, err error) {
	s := c.s
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.engine == nil || s.Poured() {
		return nil, false, kv.ErrClosed
	}
	g := s.segments[segment]
	if g == nil {
		return nil, false, nil
	}
	if e, ok := g.find(key); ok && e.committed().known() {
		return g.shared.lasting(e.committed()), false, nil
	}
	if !g.partial || len(key) > kv.MaxKey {
		return nil, false, nil
	}
	if value, ok := s.lookups.values[rowID{segment, string(key)}]; ok {
		return value, false, nil
	}
	if value, err = s.engine.Get(segment, key); err != nil {
		return nil, false, s.failed(err)
	}
	return value, true, nil
}

func (c committed) Scan(r kv.Range, visit func(key, value []byte) bool) error {
	s := c.s
	p := newPager(r)
	defer p.release()
	s.mu.RLock()
	wipes := s.wipes
	s.mu.RUnlock()
pages:
	for {
		version, err := c.readPage(p, wipes)
		if err != nil {
			return err
		}
		for _, row := range p.rows {
			if !visit(row.key, row.value) {
				return nil
			}
			// The visitor may have seen a later commit than the rest of the page shows.
			if s.version.Load() != version {
				p.pass(row.key)
				p.limit = firstPageRows
				continue pages
			}
		}
		if !p.turn() {
			return nil
		}
	}
}

// readPage fills p from one version of the committed data, and returns that version.
func (c committed) readPage(p *pager, wipes int) (uint64, error) {
	s := c.s
	s.mu.RLock()
	defer s.mu.RUnlock()
	g := s.segments[p.rest.Segment]
	for ; g != nil && !g.committed.built(); g = s.segments[p.rest.Segment] {
		s.mu.RUnlock()
		c.index(g)
		s.mu.RLock()
	}
	if s.engine == nil || s.Poured() || s.wipes != wipes {
		return 0, kv.ErrClosed
	}
	if g == nil {
		p.reset()
		return 0, nil
	}
	rest := p.readMemory(&g.committed)
	for i, row := range p.fromMemory {
		p.fromMemory[i].value = p.steady(g.shared, g.cell(row.id).committed())
	}
	if g.partial {
		if err := p.readEngine(g, rest, true); err != nil {
			return 0, s.failed(err)
		}
	}
	p.merge()
	return s.version.Load(), nil
}

func (c committed) index(g *segment) {
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	if !g.committed.built() {
		g.committed = buildIndex(g, false, allTags, func(e cell) bool { return e.committed().present() })
	}
}

// lookups caches what committed readers got from the engine, absence too. They cannot
// add entries, since the task reads those without the lock. The store's lock guards it.
type lookups struct {
	values map[rowID][]byte
	bytes  atomic.Int64
}

type rowID struct {
	segment int64
	key     string
}

const (
	lookupSize = 96
	// maxLookupBytes bounds the cache while an idle task does not trim it.
	maxLookupBytes = 32 << 20
)

func (l *lookups) remember(segment int64, key, value []byte) {
	id := rowID{segment, string(key)}
	l.forget(id)
	size := int64(lookupSize + len(key) + cap(value))
	l.trim(l.bytes.Load() + size - maxLookupBytes)
	if l.values == nil {
		l.values = map[rowID][]byte{}
	}
	l.values[id] = value
	l.bytes.Add(size)
}

func (l *lookups) forget(id rowID) {
	if value, ok := l.values[id]; ok {
		delete(l.values, id)
		l.bytes.Add(-int64(lookupSize + len(id.key) + cap(value)))
	}
}

// trim forgets values at random until it has freed excess bytes or all, and returns how many it freed.
func (l *lookups) trim(excess int64) int64 {
	start := l.bytes.Load()
	for id := range l.values {
		if start-l.bytes.Load() >= excess {
			break
		}
		l.forget(id)
	}
	if len(l.values) == 0 {
		l.values = nil
	}
	return start - l.bytes.Load()
}
