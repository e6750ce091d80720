package state

import "github.com/levada-streams/levada/internal/model/kv"

// tier is the field of kv.Usage that an entry is charged to: that of its latest write.
type tier uint8

const (
	tierNone tier = iota
	tierUncommitted
	tierUnflushed
	tierCached
	tiers
)

// Sizes on the heap, in bytes.
const (
	// entrySize is an entry's part of a page, its slot in a table that is half full, and its slots in a list and an index.
	entrySize = 96 + 16 + 8
	writeSize = 32
	// A decoded value cannot be measured. It is taken to be this, plus twice its last encoding.
	decodedSize = 80
)

// spillNow is how many bytes of the arena the entry holds.
func (c cell) spillNow() int {
	n := c.key.room() + c.value.room()
	if c.is(committedSpilled) && *c.committed() != c.value {
		n += c.committed().room()
	}
	return n
}

// charge brings the usage up to date with the entry.
func (c cell) charge() {
	spill := c.spillNow()
	// Between two compactions the waste grows from nothing to a half, so each entry bears a quarter.
	size := (entrySize + spill) * 5 / 4
	if c.is(hasDecoded) {
		size += decodedSize + 2*len(c.valueBytes())
	}
	to := tierCached
	if c.is(dirty) {
		to = tierUncommitted
	} else if c.is(pending) {
		to = tierUnflushed
	}
	if to != c.tier || size != int(c.charged) || spill|int(c.spill) != 0 {
		c.book(to, size, spill)
	}
}

// discharge ends the life of an entry.
func (c cell) discharge() {
	c.book(tierNone, 0, 0)
	c.seg.mayWaste()
}

func (c cell) book(to tier, size, spill int) {
	g := c.seg
	if (to == tierCached) != (c.tier == tierCached) {
		g.clock.mark(c.id, to == tierCached)
	}
	if c.spill > 0 {
		g.mayWaste()
	}
	g.account(c.tier, -int64(c.charged))
	g.account(to, int64(size))
	g.spill += spill - int(c.spill)
	c.tier, c.charged, c.spill = to, uint32(size), uint32(spill)
}

func (g *segment) account(to tier, bytes int64) {
	g.bytes[to] += bytes
	g.store.set.bytes[to] += bytes
}

func (t *set) Usage() kv.Usage {
	u := kv.Usage{Uncommitted: t.bytes[tierUncommitted], Unflushed: t.bytes[tierUnflushed], Cached: t.bytes[tierCached]}
	for _, s := range t.stores {
		u.Uncommitted += int64(s.changes.Size())
		u.Unflushed += s.backlogBytes
		u.Cached += s.lookups.bytes.Load()
		if b, ok := s.engine.(*boltEngine); ok {
			u.Cached += b.filterBytes.Load()
		}
	}
	return u
}

// recycle empties a list for reuse, unless a burst has left it far larger than it need be.
func recycle[T any](list []T) []T {
	if cap(list) > 4*len(list)+1024 {
		return nil
	}
	clear(list)
	return list[:0]
}
