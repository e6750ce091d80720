package state

import (
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

// An update waits for memory three times in a row: for its slot, its entry and its decoded value.
// Reading each of those for many keys at once lets the processor wait for all of them together.
const (
	warmKeys = 32
	// coldEntries is how many a segment needs before they no longer stay in the processor's cache.
	coldEntries = 2048
)

func (t *set) Warm(next record.Cursor) int {
	var room [warmKeys][]byte
	var keys [][]byte
	for _, s := range t.stores {
		if g := s.recent; g != nil && g.id == kv.Plain && g.table.count >= coldEntries {
			if keys == nil {
				keys = room[:next.Keys(room[:])]
			}
			t.warmth += g.warm(keys)
		}
	}
	return warmKeys
}

// warm returns a sum of what it read, so that the compiler keeps the reads.
func (g *segment) warm(keys [][]byte) (sum int64) {
	var hashes [warmKeys]uint32
	for i, key := range keys {
		hashes[i] = hashOf(key)
	}
	for _, hash := range hashes[:len(keys)] {
		sum += int64(g.table.slots[hash&g.table.mask()].id)
	}
	ids := make([]entryID, 0, warmKeys)
	for _, hash := range hashes[:len(keys)] {
		if id, ok := g.table.find(hash, func(entryID) bool { return true }); ok {
			ids = append(ids, id)
		}
	}
	for _, id := range ids {
		sum += int64(g.entry(id).flags)
	}
	values := make([]kv.Decoded, 0, warmKeys)
	for _, id := range ids {
		if g.entry(id).is(hasDecoded) {
			values = append(values, g.cell(id).decoded())
		}
	}
	for _, d := range values {
		sum += d.Touch()
	}
	return sum
}

// warmWrites reads what publishing some writes will change.
func (g *segment) warmWrites(writes []write) {
	var sum int64
	for i := range writes {
		c := g.cell(writes[i].id)
		sum += int64(c.flags) + int64(c.committed().tag)
	}
	g.store.set.warmth += sum
}

// warm reads the start of some rows. It keeps their sum, so that the compiler keeps the reads.
func (b *backlog) warm(rows []ranked) {
	for _, r := range rows {
		b.warmth += b.chunks[r.place>>startBits][r.place%maxBacklogChunk]
	}
}
