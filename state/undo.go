package state

import (
	"slices"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

// saved is an entry as it was before the current record first changed it.
type saved struct {
	cell     cell
	decoded  kv.Decoded // only if deferred
	from, to int        // if the entry owned its value, where set.before has a copy
	value    blob
	flags    flags
}

// What one record needed is kept for the next, up to these sizes.
const (
	maxSpareEntries = 1024
	maxSpareBytes   = 1 << 20
)

func (t *set) save(c cell) {
	t.undo = append(t.undo, saved{})
	old := &t.undo[len(t.undo)-1]
	old.cell, old.value, old.flags = c, c.value, c.flags
	if c.is(deferred) {
		old.decoded, old.value = c.decoded(), blob{}
	} else if c.is(owned) {
		old.from = len(t.before)
		t.before = append(t.before, c.valueBytes()...)
		old.to = len(t.before)
	}
	c.flags |= touched
}

func (t *set) Keep() {
	for i := range t.undo {
		t.undo[i].cell.flags &^= touched
	}
	t.undo, t.before, t.spoiled, t.lent = t.undo[:0], t.before[:0], false, 0
	if cap(t.undo) > maxSpareEntries || len(t.handles) > maxSpareEntries || cap(t.before) > maxSpareBytes {
		t.undo, t.handles, t.before = nil, nil, nil
	}
	if t.noted {
		for _, s := range t.stores {
			s.kept = s.changes.Mark()
		}
		t.noted = false
	}
	if len(t.suspects) > 0 {
		t.tidy()
	}
}

func (t *set) Undo() bool {
	whole := !t.spoiled
	for _, old := range slices.Backward(t.undo) {
		t.restore(&old)
	}
	for _, s := range t.stores {
		s.changes.Cut(s.kept)
	}
	t.Keep()
	return whole
}

func (t *set) restore(old *saved) {
	c, g := old.cell, old.cell.seg
	g.current.update(c.id, c.live(), old.value.present() || old.flags&deferred != 0)
	if old.flags&(owned|deferred) == owned {
		c.setBytes(t.before[old.from:old.to])
	} else {
		c.value = old.value
		c.flags &^= owned
	}
	c.setDecoded(old.decoded)
	c.flags = c.flags&^(dirty|deferred|taken) | old.flags&(dirty|deferred)
	if c.is(dirty) {
		c.charge()
		return
	}
	// Entries are restored in reverse, so this one is the last in the list.
	g.dirty = g.dirty[:len(g.dirty)-1]
	g.store.mu.Lock()
	c.settle()
	g.store.mu.Unlock()
}

// noteChange keeps the value just written, for a store that logs every change.
func (s *store) noteChange(c cell) {
	s.changes.Append(&record.Record{Offset: c.seg.id, Key: c.keyBytes(), Value: c.valueBytes()})
	s.set.noted = true
}

func (s *store) forgetChanges() {
	if s.changes.Size() > maxSpareBytes {
		s.changes = record.Batch{}
	}
	s.kept = record.Mark{}
	s.changes.Cut(s.kept)
}
