package state

import (
	"bytes"
	"cmp"
	"errors"
	"runtime"
	"slices"

	"github.com/levada-streams/levada/internal/model/kv"
)

// One write to an engine is about this large at most: bbolt holds a whole transaction in memory.
const (
	chunkRows  = 50_000
	chunkBytes = 8 << 20
)

// writing bounds the flushes to bbolt in a process. Each needs about as much memory again as its rows, and more would only share the cores.
var writing = make(chan struct{}, runtime.GOMAXPROCS(0)+1)

// flush is what one engine lacks. Its entries stay in memory until it has succeeded,
// so no reader ever depends on how far it has got.
type flush struct {
	store      *store
	engine     Engine
	parts      []flushPart
	drop       []int64
	checkpoint []byte
	hurry      bool
}

// flushPart is one segment's part of a flush.
type flushPart struct {
	seg    *segment
	keys   keys // as they were, since the task may add to them or compact them
	writes []write
}

func (t *set) Hurry(on bool) { t.hurry = on }

func (t *set) Flush() func() error {
	var flushes []flush
	for _, s := range t.stores {
		if s.stale {
			flushes = append(flushes, s.beginFlush())
		}
	}
	if flushes == nil {
		return nil
	}
	t.flushes = append(t.flushes, flushes...)
	return func() error {
		for _, f := range flushes {
			if err := f.run(); err != nil {
				return f.store.wrap("flush", err)
			}
		}
		return nil
	}
}

func (s *store) beginFlush() flush {
	f := flush{store: s, engine: s.engine, drop: s.obsolete, checkpoint: s.progress.encode(), hurry: s.set.hurry}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.segments {
		if g.unflushed {
			f.parts = append(f.parts, g.beginFlush())
		}
	}
	s.obsolete, s.stale = nil, false
	return f
}

func (g *segment) beginFlush() flushPart {
	part := flushPart{g, g.keys, make([]write, 0, min(g.table.count, int(g.bytes[tierUnflushed]/entrySize)))}
	for c := range g.all {
		if !c.is(unflushed) {
			continue
		}
		c.flags &^= unflushed
		if !c.committed().present() {
			if !c.is(stored) {
				c.settle() // it came and went between two flushes
				continue
			}
			c.flags |= erasing
		}
		c.flags |= flushing | stored
		part.writes = append(part.writes, write{c.id, *c.committed()})
	}
	g.unflushed = false
	return part
}

// run may be on any goroutine, so it reads only what never changes: keys, spilled committed values and segment numbers.
func (f *flush) run() error {
	bolt, keepsNothing := f.engine.(*boltEngine)
	if keepsNothing {
		writing <- struct{}{}
		defer func() { <-writing }()
		bolt.hurry = f.hurry
	}
	slices.SortFunc(f.parts, func(a, b flushPart) int { return cmp.Compare(a.seg.id, b.seg.id) })
	count := 0
	for _, part := range f.parts {
		count += len(part.writes)
	}
	rows, size := make([]Row, 0, min(count, chunkRows)), 0
	for _, part := range f.parts {
		order, keys := part.inOrder()
		for _, place := range order {
			if len(rows) == chunkRows || size >= chunkBytes {
				if err := f.engine.Write(Change{Rows: rows}); err != nil {
					return err
				}
				rows, size = rows[:0], 0
			}
			row := Row{Segment: part.seg.id, Key: keys[place.write], Value: part.keys.shared.bytes(&part.writes[place.write].value)}
			if !keepsNothing { // an engine that kept these would keep a whole page or chunk alive
				row.Key, row.Value = bytes.Clone(row.Key), bytes.Clone(row.Value)
			}
			rows, size = append(rows, row), size+len(row.Key)+len(row.Value)
		}
	}
	// The checkpoint goes last, so that a replay repairs a flush that was cut short.
	return f.engine.Write(Change{Rows: rows, Drop: f.drop, Checkpoint: f.checkpoint})
}

func (t *set) Flushed(err error) {
	// Any other failure, such as a full disk, may pass.
	if errors.Is(err, kv.ErrDamaged) {
		t.fail(err)
	}
	for _, f := range t.flushes {
		f.end(err == nil)
	}
	t.flushes = nil
	t.tidy()
}

func (f *flush) end(written bool) {
	s := f.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if !written {
		s.obsolete, s.stale = append(s.obsolete, f.drop...), true
	}
	for _, part := range f.parts {
		if part.seg.endFlush(written); f.hurry {
			part.seg.evictAll()
		}
	}
}

func (g *segment) endFlush(written bool) {
	for c := range g.all {
		switch {
		case !c.is(flushing):
			continue
		case !written:
			c.flags |= unflushed
			g.unflushed = true
		case c.is(erasing):
			c.flags &^= stored
		}
		c.flags &^= flushing | erasing
		c.settle()
	}
}
