package state

import (
	"bytes"
	"slices"
	"sync"

	"github.com/levada-streams/levada/internal/model/kv"
)

// A scan goes a page at a time, so that it holds no lock, transaction or iterator while it visits.
// Most scans are short, so pages start small and grow.
const (
	firstPageRows = 4
	maxPageRows   = 256
	maxPageBytes  = 1 << 20
)

// pageRow is a row from memory, which has an entry, or from the engine.
type pageRow struct {
	key, value []byte
	id         entryID
	inMemory   bool
}

// pager is the state of one scan.
type pager struct {
	rest  kv.Range // what is still to visit
	limit int      // rows in the next page
	rows  []pageRow
	more  bool // the range may go on past rows
	cut   bool // the engine has more rows than the page took

	from, to, data         []byte // buffers
	fromMemory, fromEngine []pageRow

	// These are about a read of the engine. A closure in their place would be allocated for each.
	over      *segment // whose entries override the engine's rows
	committed bool     // only those whose committed value is known do
	stepped   int      // how many they overrode before the first that they did not
	visit     func(key, value []byte) bool
}

var pagers = sync.Pool{New: func() any {
	p := &pager{to: []byte{}, data: []byte{}}
	p.visit = p.take
	return p
}}

// newPager copies the range, since a visitor may reuse the caller's buffers.
func newPager(r kv.Range) *pager {
	p, _ := pagers.Get().(*pager)
	p.from, p.to = append(p.from[:0], r.From...), append(p.to[:0], r.To...)
	p.rest, p.limit = r, firstPageRows
	p.rest.From = p.from
	if r.To != nil {
		p.rest.To = p.to
	}
	return p
}

func (p *pager) release() {
	p.reset()
	p.over = nil
	pagers.Put(p)
}

func (p *pager) reset() {
	p.rows, p.fromMemory, p.fromEngine = recycle(p.rows), recycle(p.fromMemory), recycle(p.fromEngine)
	p.data, p.more, p.cut = p.data[:0], false, false
}

// pass takes key, and all before it, out of the range.
func (p *pager) pass(key []byte) {
	if p.rest.Reverse {
		p.to = append(p.to[:0], key...)
		p.rest.To = p.to
	} else {
		p.from = append(append(p.from[:0], key...), 0)
		p.rest.From = p.from
	}
}

// turn moves on to the next page, or reports that there is none.
func (p *pager) turn() bool {
	if p.more {
		p.pass(p.rows[len(p.rows)-1].key)
		p.limit = min(4*p.limit, maxPageRows)
	}
	return p.more
}

// hold copies b for as long as the page lasts.
func (p *pager) hold(b []byte) []byte {
	at := len(p.data)
	p.data = append(p.data, b...)
	return slices.Clip(p.data[at:])
}

// steady returns the bytes of a value, which a write during the visit must not change.
func (p *pager) steady(from chunks, value *blob) []byte {
	if value.present() && !value.spilled() {
		return p.hold(from.bytes(value))
	}
	return from.bytes(value)
}

// readMemory starts a page from an index. It returns the range in which the engine may have rows for the page.
func (p *pager) readMemory(x *index) kv.Range {
	p.reset()
	r := p.rest
	x.walk(r, func(id entryID, key []byte) bool {
		p.fromMemory = append(p.fromMemory, pageRow{key: p.hold(key), id: id, inMemory: true})
		return len(p.fromMemory) < p.limit
	})
	if p.more = len(p.fromMemory) == p.limit; p.more {
		if last := p.fromMemory[p.limit-1].key; r.Reverse {
			r.From = last
		} else {
			r.To = last
		}
	}
	return r
}

// readEngine adds the engine's rows, but for those that memory overrides.
func (p *pager) readEngine(g *segment, r kv.Range, committed bool) error {
	p.over, p.committed, p.stepped = g, committed, 0
	return g.store.engine.Scan(r.Segment, r.From, r.To, r.Reverse, p.visit)
}

// take is given a row of the engine, and reports whether the page has room for more.
func (p *pager) take(key, value []byte) bool {
	if c, ok := p.over.find(key); ok && (!p.committed || c.committed().known()) {
		if len(p.fromEngine) == 0 {
			p.stepped++
		}
		return true
	}
	p.fromEngine = append(p.fromEngine, pageRow{key: p.hold(key), value: p.hold(value)})
	if len(p.fromEngine) < p.limit && len(p.data) < maxPageBytes {
		return true
	}
	p.more, p.cut = true, true
	return false
}

// merge puts the page in order. If the engine's rows were cut short, the page ends with the last of them.
func (p *pager) merge() {
	memory := p.fromMemory
	for _, row := range p.fromEngine {
		for len(memory) > 0 && (bytes.Compare(memory[0].key, row.key) < 0) != p.rest.Reverse {
			p.rows, memory = append(p.rows, memory[0]), memory[1:]
		}
		p.rows = append(p.rows, row)
	}
	if !p.cut {
		p.rows = append(p.rows, memory...)
	}
}

func (s *store) Scan(r kv.Range, visit func(key, value []byte) bool) error {
	g := s.find(r.Segment)
	if g == nil {
		return nil
	}
	x := g.current.serving(g, r)
	p := newPager(r)
	s.scans++
	defer func() {
		s.scans--
		p.release()
	}()
	for {
		if rest := p.readMemory(x); g.partial {
			if err := g.readAroundGaps(p, rest); err != nil {
				return s.failed(err)
			}
		}
		p.merge()
		for _, row := range p.rows {
			value, err := g.valueNow(p, row)
			if err != nil {
				return err
			}
			if value != nil && !visit(row.key, value) || g.dropped {
				return nil
			}
		}
		if !p.turn() {
			return nil
		}
	}
}

// valueNow returns the value of a row, which the visitor may have changed since the page was read.
func (g *segment) valueNow(p *pager, row pageRow) ([]byte, error) {
	var c cell
	if row.inMemory {
		c = g.cell(row.id)
	}
	if !row.inMemory || c.is(gone) {
		var found bool
		if c, found = g.find(row.key); !found && row.inMemory {
			value, err := g.store.Get(g.id, row.key)
			return bytes.Clone(value), err
		} else if !found {
			return row.value, nil
		}
	}
	c.flags |= used
	if c.is(deferred) {
		if err := c.resolve(); err != nil {
			return nil, err
		}
	}
	return p.steady(g.arena.chunks, &c.value), nil
}
