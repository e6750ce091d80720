package state

import (
	"bytes"
	"cmp"
	"errors"
	"iter"
	"runtime"
	"slices"

	"github.com/levada-streams/levada/internal/model/kv"
)

// One write to an engine is about this large at most: an engine may hold all of it in memory.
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
	bolt, keepsNothing := f.engine.(*boltEngine)
	if keepsNothing {
		writing <- struct{}{}
		defer func() { <-writing }()
		bolt.hurry = f.hurry
	}
	slices.SortFunc(f.parts, func(a, b flushPart) int { return cmp.Compare(a.seg.id, b.seg.id) })
	poured, written := 0, 0
	for _, part := range f.parts {
		poured, written = poured+part.backlog.rows, written+len(part.writes)
	}
	w := chunkWriter{engine: f.engine, keeps: !keepsNothing, rows: make([]Row, 0, min(max(poured, written), chunkRows))}
	for _, part := range f.parts {
		if err := w.add(part.seg.id, part.backlog.inOrder); err != nil {
			return err
		}
	}
	if poured > 0 && written > 0 { // the entries are newer, and a change has each key once
		if err := w.write(Change{}); err != nil {
			return err
		}
	}
	for _, part := range f.parts {
		if err := w.add(part.seg.id, part.inOrder); err != nil {
			return err
		}
	}
	// The checkpoint goes last, so that a replay repairs a flush that was cut short.
	return w.write(Change{Drop: f.drop, Checkpoint: f.checkpoint})
}

// inOrder yields the writes by key.
func (p *flushPart) inOrder(yield func(key, value []byte) bool) {
	order := make([]ranked, len(p.writes))
	for i := range order {
		order[i].place = i
	}
	keyAt := func(place int) []byte { return p.keys.key(p.writes[place].id) }
	sortByKey(order, keyAt, 0)
	for _, r := range order {
		if !yield(keyAt(r.place), p.keys.shared.bytes(&p.writes[r.place].value)) {
			return
		}
	}
}

// chunkWriter gives an engine the rows of a flush, a chunk at a time.
type chunkWriter struct {
	engine Engine
	keeps  bool // the engine may keep the bytes that it is given
	rows   []Row
	size   int
}

func (w *chunkWriter) add(segment int64, rows iter.Seq2[[]byte, []byte]) error {
	for key, value := range rows {
		if len(w.rows) == chunkRows || w.size >= chunkBytes {
			if err := w.write(Change{}); err != nil {
				return err
			}
		}
		if w.keeps { // or it would keep a whole page or chunk alive
			key, value = bytes.Clone(key), bytes.Clone(value)
		}
		w.rows, w.size = append(w.rows, Row{segment, key, value}), w.size+len(key)+len(value)
	}
	return nil
}

// write adds the rows that wait to a change, and applies it.
func (w *chunkWriter) write(c Change) error {
	c.Rows, w.rows, w.size = w.rows, w.rows[:0], 0
	return w.engine.Write(c)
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
