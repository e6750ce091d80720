package state

import (
	"fmt"

	"github.com/levada-streams/levada/internal/model/kv"
)

// cell is a handle on an entry, good until its segment is compacted. It is the key's kv.Cell.
type cell struct {
	*entry
	seg *segment
	id  entryID
}

// lend returns c as a kv.Cell without allocating: Keep takes the handles back.
func (t *set) lend(c cell) *cell {
	if t.lent == len(t.handles) {
		t.handles = append(t.handles, new(cell))
	}
	handle := t.handles[t.lent]
	*handle = c
	t.lent++
	return handle
}

func (c cell) committed() *blob { return &c.seg.pages[c.id/pageEntries].committed[c.id%pageEntries] }

func (c cell) keyBytes() []byte { return c.seg.shared.bytes(&c.key) }

func (c cell) valueBytes() []byte { return c.seg.arena.bytes(&c.value) }

func (c cell) decoded() kv.Decoded {
	if !c.is(hasDecoded) {
		return nil
	}
	return c.seg.decoded[c.id/pageEntries][c.id%pageEntries]
}

func (c cell) setDecoded(d kv.Decoded) {
	if d != nil || c.is(hasDecoded) {
		c.replaceDecoded(d)
	}
}

func (c cell) replaceDecoded(d kv.Decoded) {
	page := &c.seg.decoded[c.id/pageEntries]
	if *page == nil {
		*page = new(decodedPage)
	}
	(*page)[c.id%pageEntries] = d
	if c.flags |= hasDecoded; d == nil {
		c.flags &^= hasDecoded
	}
}

func (c cell) Value() ([]byte, error) {
	if c.seg.dropped {
		return nil, nil
	}
	if c.is(deferred) {
		if err := c.resolve(); err != nil {
			return nil, err
		}
	}
	return c.valueBytes(), nil
}

func (c cell) Present() bool { return !c.seg.dropped && c.live() }

func (c cell) Peek() kv.Decoded {
	if c.seg.dropped || c.is(taken) {
		return nil
	}
	return c.decoded()
}

func (c cell) Take() kv.Decoded {
	d := c.decoded()
	switch {
	case c.seg.dropped || c.is(taken):
		return nil
	case !c.is(deferred):
		c.setDecoded(nil)
		return d
	case !c.is(touched):
		// This is the only copy of an earlier record's write, and it is about to be changed.
		set := c.seg.store.set
		set.save(c)
		set.spoiled = true
	}
	c.flags |= taken
	return d
}

func (c cell) Set(value []byte, decoded kv.Decoded) error {
	if c.seg.dropped {
		return nil
	}
	s := c.seg.store
	if err := s.admit(c.seg.id, len(c.keyBytes()), len(value)); err != nil {
		return err
	}
	c.beginWrite(value != nil)
	c.setBytes(value)
	c.flags &^= deferred | taken
	c.setDecoded(decoded)
	if s.spec.EveryChange {
		s.noteChange(c)
	}
	c.charge()
	return nil
}

func (c cell) Defer(decoded kv.Decoded) error {
	if c.seg.dropped {
		return nil
	}
	s := c.seg.store
	if s.spec.EveryChange {
		value, err := c.encode(decoded)
		if err != nil {
			return err
		}
		return c.Set(value, decoded)
	}
	if err := s.admit(c.seg.id, len(c.keyBytes()), 0); err != nil {
		return err
	}
	again := c.is(deferred)
	c.beginWrite(true)
	c.flags = c.flags&^taken | deferred
	c.setDecoded(decoded)
	if !again {
		c.charge()
	}
	return nil
}

// beginWrite enters the entry in the undo log, the open interval and the index, before it changes.
func (c cell) beginWrite(live bool) {
	g, s := c.seg, c.seg.store
	if !c.is(touched) {
		s.set.save(c)
	}
	if !c.is(dirty) {
		c.flags |= dirty
		g.dirty = append(g.dirty, c.id)
		if !g.written {
			g.written, s.written = true, append(s.written, g)
		}
	}
	g.current.update(c.id, c.live(), live)
}

// setBytes copies value, over the old one if it can. A scan may have lent the old one to its visitor.
func (c cell) setBytes(value []byte) {
	g := c.seg
	if c.is(owned) && g.store.scans == 0 && g.arena.overwrite(&c.value, value) {
		return
	}
	g.arena.set(&c.value, value)
	if c.flags &^= owned; c.value.spilled() {
		c.flags |= owned
	}
}

// resolve turns a deferred value into bytes. That is not a write: the value is the same.
func (c cell) resolve() error {
	value, err := c.encode(c.decoded())
	if err != nil {
		return err
	}
	c.setBytes(value)
	if c.is(taken) {
		c.setDecoded(nil)
	}
	c.flags &^= deferred | taken
	c.charge()
	return nil
}

// encode returns the bytes of decoded, which are valid until the next call.
func (c cell) encode(decoded kv.Decoded) ([]byte, error) {
	s := c.seg.store
	value, err := decoded.Encode(s.set.scratch[:0])
	if err != nil {
		return nil, decoded.Blame(fmt.Errorf("store %s: encode a value: %w", s.spec.Name, err))
	}
	if err := s.admit(c.seg.id, len(c.keyBytes()), len(value)); err != nil {
		return nil, decoded.Blame(err)
	}
	if value == nil {
		return []byte{}, nil
	}
	if len(value) > cap(s.set.scratch) {
		s.set.scratch = make([]byte, 0, 2*len(value))
	}
	return value, nil
}

// droppedCell is any key of a dropped segment.
type droppedCell struct{}

func (droppedCell) Value() ([]byte, error)       { return nil, nil }
func (droppedCell) Present() bool                { return false }
func (droppedCell) Peek() kv.Decoded             { return nil }
func (droppedCell) Take() kv.Decoded             { return nil }
func (droppedCell) Set([]byte, kv.Decoded) error { return nil }
func (droppedCell) Defer(kv.Decoded) error       { return nil }
