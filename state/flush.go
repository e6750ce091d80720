package state

import (
	"bytes"
	"cmp"
	"errors"
	"runtime"
	"slices"

	"github.com/levada-streams/levada/internal/model/kv"
)

// One Change is about this large at most: an engine may hold all of it in memory.
const (
	chunkRows  = 50_000
	chunkBytes = 8 << 20
)

// writing bounds the flushes to bbolt in a process. Each needs a few megabytes beside its rows, and more would only share the cores.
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
	seg     *segment
	keys    keys // as they were, since the task may add to them or compact them
	writes  []write
	backlog backlog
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
		if g.unflushed || g.backlog.rows > 0 {
			f.parts = append(f.parts, g.beginFlush())
		}
	}
	s.obsolete, s.stale = nil, false
	return f
}

func (g *segment) beginFlush() flushPart {
	part := flushPart{g, g.keys, make([]write, 0, min(g.table.count, int(g.bytes[tierUnflushed]/entrySize))), g.backlog}
	g.backlog = backlog{}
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
	bolt, ok := f.engine.(*boltEngine)
	if !ok {
		return f.writeChunks()
	}
	writing <- struct{}{}
	defer func() { <-writing }()
	bolt.hurry = f.hurry
	return bolt.write(f.sorted(), f.drop, f.checkpoint)
}

// sorted returns the rows by segment. A segment may have two lists, which share no key.
func (f *flush) sorted() (lists []sortedRows) {
	slices.SortFunc(f.parts, func(a, b flushPart) int { return cmp.Compare(a.seg.id, b.seg.id) })
	for _, part := range f.parts {
		entries := part.sorted()
		lists = append(lists, part.backlog.sorted(entries), entries)
	}
	return slices.DeleteFunc(lists, func(list sortedRows) bool { return list.count == 0 })
}

func (p *flushPart) sorted() sortedRows {
	order := make([]ranked, len(p.writes))
	for i := range order {
		order[i].place = i
	}
	sortByKey(order, func(place int) []byte { return p.keys.key(p.writes[place].id) }, 0)
	return sortedRows{p.seg.id, len(order), func(i int) (key, value []byte) {
		w := &p.writes[order[i].place]
		return p.keys.key(w.id), p.keys.shared.bytes(&w.value)
	}}
}

// writeChunks gives the engine copies, since one that kept the rows themselves would keep whole pages alive.
func (f *flush) writeChunks() error {
	var rows []Row
	size := 0
	for _, list := range f.sorted() {
		for i := range list.count {
			again := i == 0 && len(rows) > 0 && rows[len(rows)-1].Segment == list.segment
			if again || len(rows) == chunkRows || size >= chunkBytes {
				if err := f.engine.Write(Change{Rows: rows}); err != nil {
					return err
				}
				rows, size = rows[:0], 0
			}
			key, value := list.row(i)
			rows, size = append(rows, Row{list.segment, bytes.Clone(key), bytes.Clone(value)}), size+len(key)+len(value)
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
		part.seg.endPour(part.backlog, written)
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
