package state

import "bytes"

// segment is the part of a store's segment that is in memory. An entry always overrides the engine's row.
type segment struct {
	id    int64
	store *store
	contents
	backlog backlog

	partial   bool // the engine may have rows that have no entry; until then it is never asked. Under the lock.
	written   bool // it is in the store's list for the open interval
	unflushed bool // some of its entries may be
	suspect   bool // it is in the set's list of those that may need compacting
	logged    bool // a sealed interval has written to it in the changelog
	announced bool // it is in the list that committed readers get
	dropped   bool // for the task; committed readers keep it until the drop is committed
}

// contents is all the memory of a segment. No other segment shares it, so a drop frees it without reading it.
type contents struct {
	// Committed readers see these, so they change only under the store's lock.
	keys
	next      entryID
	table     hashTable
	committed index // the entries that have a committed value

	arena   arena
	decoded []*decodedPage // for each page, or nil
	current indexes
	gaps    gaps

	dirty  []entryID // written in the open interval
	sealed []write   // each key's last of the sealed interval

	bytes       [tiers]int64 // its part of the set's usage
	spill       int          // bytes of the arena that its entries hold
	sealedSpill int          // and that the sealed writes do
	sealedBytes int64        // what the sealed writes are charged, on top of their entries
	clock       clock
}

func (g *segment) cell(id entryID) cell { return cell{g.entry(id), g, id} }

// all yields the entries, which may be removed meanwhile.
func (g *segment) all(yield func(cell) bool) {
	for id := range g.next {
		if c := g.cell(id); !c.is(gone) && !yield(c) {
			return
		}
	}
}

func (g *segment) find(key []byte) (cell, bool) {
	id, ok := g.table.find(hashOf(key), func(id entryID) bool { return bytes.Equal(g.key(id), key) })
	if !ok {
		return cell{}, false
	}
	return g.cell(id), true
}

// grow returns a blank entry.
func (g *segment) grow() cell {
	if g.next%pageEntries == 0 {
		g.pages, g.decoded, g.clock.cached = append(g.pages, new(page)), append(g.decoded, nil), append(g.clock.cached, 0)
	}
	g.next++
	return g.cell(g.next - 1)
}

// add makes an entry for a key that has none, without asking the engine. The caller holds the lock.
func (g *segment) add(key []byte) cell {
	c := g.grow()
	if key == nil {
		key = []byte{}
	}
	g.arena.set(&c.key, key)
	g.share(&c.key)
	if g.partial {
		c.flags, c.committed().tag = stored, tagUnknown
	}
	g.table.insert(slot{hashOf(key), c.id})
	return c
}

// share lets committed readers reach the bytes of b. The caller holds the lock.
func (g *segment) share(b *blob) {
	if b.spilled() {
		g.shared = g.arena.chunks
	}
}

// setCommitted shows value, which no write will change, to committed readers. The caller holds the lock.
func (c cell) setCommitted(value *blob) {
	old := c.committed()
	c.seg.committed.update(c.id, old.present(), value.present())
	*old = *value
	c.seg.share(value)
	if c.flags &^= committedSpilled; value.spilled() {
		c.flags |= committedSpilled
	}
}

// remove forgets an entry that has nothing pending. Its place is not used again. The caller holds the lock.
func (c cell) remove() {
	g, key := c.seg, c.keyBytes()
	if c.is(stored) {
		g.partial = true
		g.gaps.cut(key)
	}
	g.current.update(c.id, c.live(), false)
	c.setCommitted(&blob{})
	c.setDecoded(nil)
	g.table.delete(slot{hashOf(key), c.id})
	c.discharge()
	c.flags = gone
}

// settle charges an entry that has left a stage, or removes it if it has nothing more to tell.
// The caller holds the lock.
func (c cell) settle() {
	if !c.is(pending) && !c.committed().present() {
		c.remove()
	} else {
		c.charge()
	}
}
