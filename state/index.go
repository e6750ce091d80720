package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/levada-streams/levada/internal/model/kv"
)

// index orders a segment's entries by rank, then by key. It is built by the first scan that needs it, so a store that
// is never scanned does not pay for it, and it leaves deleted keys out, so a scan does not step over them.
type index struct {
	of     *segment // nil until it is built
	leaves [][]item // in order, and none empty
	lasts  []item   // of each leaf, side by side, so that a search reads only one leaf
	// byStem makes the rank a hash of the key's stem, and leaves out keys that have none. Such an index serves
	// only a range within one stem, but finds it without reading other keys, each of which is a cache miss.
	// Otherwise the rank is the start of the key.
	byStem bool
	// It leaves out keys whose first byte is not among these. Most stores scan just one of the kinds of row that they have.
	tags tags
}

// tags is a range of first bytes. An empty key counts as starting with zero.
type tags struct{ first, last byte }

var allTags = tags{0, math.MaxUint8}

func tagOf(key []byte) byte {
	if len(key) == 0 {
		return 0
	}
	return key[0]
}

func tagsIn(r kv.Range) tags {
	in := tags{tagOf(r.From), tagOf(r.To)}
	if r.To == nil {
		in.last = allTags.last
	} else if len(r.To) == 1 && in.last > in.first {
		in.last--
	}
	return in
}

func (t tags) cover(other tags) bool { return t.first <= other.first && other.last <= t.last }

type item struct {
	rank uint32
	id   entryID
}

const maxLeaf = 128

// indexes are those of the entries that have a value for the task.
type indexes struct{ whole, stems index }

// serving returns the index for a scan.
func (xs *indexes) serving(g *segment, r kv.Range) *index {
	x, byStem, needed := &xs.whole, sharedStem(r.From, r.To) != nil, tagsIn(r)
	if byStem {
		x = &xs.stems
	}
	if !x.built() || !x.tags.cover(needed) {
		if x.built() {
			needed = allTags // so that it is built twice at most
		}
		*x = buildIndex(g, byStem, needed, func(c cell) bool { return !c.is(gone) && c.live() })
	}
	return x
}

func (xs *indexes) update(id entryID, had, has bool) {
	xs.whole.update(id, had, has)
	xs.stems.update(id, had, has)
}

func buildIndex(g *segment, byStem bool, tags tags, include func(cell) bool) index {
	x := index{of: g, byStem: byStem, tags: tags}
	var items []item
	for id := range g.next {
		if !include(g.cell(id)) {
			continue
		}
		if rank, ok := x.admit(g.key(id)); ok {
			items = append(items, item{rank, id})
		}
	}
	slices.SortFunc(items, func(a, b item) int {
		if a.rank != b.rank {
			return cmp.Compare(a.rank, b.rank)
		}
		return bytes.Compare(g.key(a.id), g.key(b.id))
	})
	for leaf := range slices.Chunk(items, maxLeaf) {
		x.appendLeaf(slices.Clone(leaf))
	}
	return x
}

func (x *index) built() bool { return x.of != nil }

func (x *index) appendLeaf(items []item) {
	x.leaves, x.lasts = append(x.leaves, items), append(x.lasts, items[len(items)-1])
}

func (x *index) setLeaf(leaf int, items []item) {
	x.leaves[leaf], x.lasts[leaf] = items, items[len(items)-1]
}

// admit returns the rank of a key, if that belongs in the index.
func (x *index) admit(key []byte) (uint32, bool) {
	if tag := tagOf(key); !x.tags.cover(tags{tag, tag}) {
		return 0, false
	}
	return x.rank(key)
}

// rank reports false for a key that lacks the stem which it needs.
func (x *index) rank(key []byte) (uint32, bool) {
	if x.byStem {
		s := stem(key)
		return hashOf(s), s != nil
	}
	var start [4]byte
	copy(start[:], key)
	return binary.BigEndian.Uint32(start[:]), true
}

// seek returns the place of the first item that is not before key, or else the end of the last leaf. There must be a leaf.
func (x *index) seek(rank uint32, key []byte) (leaf, at int) {
	// A queue works at the two ends.
	if x.reached(x.leaves[0][0], rank, key) {
		return 0, 0
	}
	if leaf, at = x.end(); !x.reached(x.lasts[leaf], rank, key) {
		return leaf, at
	}
	leaf = x.search(x.lasts[:leaf], rank, key)
	items := x.leaves[leaf]
	if !x.byStem || leaf == 0 || x.lasts[leaf-1].rank == rank || x.lasts[leaf].rank == rank {
		return leaf, x.search(items, rank, key)
	}
	// Hashes are spread evenly, so the rank tells roughly where in the leaf it is. Halving would miss the cache at each step.
	low, high := x.lasts[leaf-1].rank, x.lasts[leaf].rank
	at = int(uint64(len(items)) * uint64(rank-low) / uint64(high-low))
	for at > 0 && items[at-1].rank >= rank {
		at--
	}
	for items[at].rank < rank {
		at++
	}
	end := at
	for items[end].rank == rank {
		end++
	}
	return leaf, at + x.search(items[at:end], rank, key)
}

// reached reports whether an item is not before key.
func (x *index) reached(it item, rank uint32, key []byte) bool {
	return it.rank > rank || it.rank == rank && bytes.Compare(x.of.key(it.id), key) >= 0
}

// search returns how many of the items are before key.
func (x *index) search(items []item, rank uint32, key []byte) int {
	from, to := 0, len(items)
	for from < to {
		middle := (from + to) / 2
		if it := items[middle]; it.rank > rank || it.rank == rank && x.reached(it, rank, key) {
			to = middle
		} else {
			from = middle + 1
		}
	}
	return from
}

func (x *index) end() (leaf, at int) {
	leaf = len(x.leaves) - 1
	return leaf, len(x.leaves[leaf])
}

// update follows an entry that gains or loses its value.
func (x *index) update(id entryID, had, has bool) {
	if x.built() && had != has {
		x.toggle(id, has)
	}
}

func (x *index) toggle(id entryID, has bool) {
	key := x.of.key(id)
	rank, ok := x.admit(key)
	if !ok {
		return
	}
	if len(x.leaves) == 0 {
		x.appendLeaf([]item{{rank, id}})
		return
	}
	leaf, at := x.seek(rank, key)
	switch items := x.leaves[leaf]; {
	case !has && len(items) == 1:
		x.leaves, x.lasts = slices.Delete(x.leaves, leaf, leaf+1), slices.Delete(x.lasts, leaf, leaf+1)
	case !has:
		x.setLeaf(leaf, slices.Delete(items, at, at+1))
	case len(items) < maxLeaf:
		x.setLeaf(leaf, slices.Insert(items, at, item{rank, id}))
	default:
		x.leaves = slices.Insert(x.leaves, leaf+1, append(make([]item, 0, maxLeaf), items[maxLeaf/2:]...))
		x.lasts = slices.Insert(x.lasts, leaf+1, x.lasts[leaf])
		x.setLeaf(leaf, items[:maxLeaf/2])
		x.toggle(id, has)
	}
}

// walk visits the entries in a range, in its order, until visit returns false. visit does not change the index.
func (x *index) walk(r kv.Range, visit func(id entryID, key []byte) bool) {
	switch {
	case len(x.leaves) == 0:
	case r.Reverse:
		x.descend(r, visit)
	default:
		x.ascend(r, visit)
	}
}

func (x *index) ascend(r kv.Range, visit func(entryID, []byte) bool) {
	rank, _ := x.rank(r.From)
	for leaf, at := x.seek(rank, r.From); leaf < len(x.leaves); leaf, at = leaf+1, 0 {
		for _, it := range x.leaves[leaf][at:] {
			if x.byStem && it.rank != rank {
				return
			}
			if key := x.of.key(it.id); !before(key, r.To) || !visit(it.id, key) {
				return
			}
		}
	}
}

func (x *index) descend(r kv.Range, visit func(entryID, []byte) bool) {
	rank, _ := x.rank(r.To)
	leaf, at := x.end()
	if r.To != nil {
		leaf, at = x.seek(rank, r.To)
	}
	for ; leaf >= 0; leaf, at = leaf-1, maxLeaf {
		items := x.leaves[leaf]
		for _, it := range slices.Backward(items[:min(at, len(items))]) {
			if x.byStem && it.rank != rank {
				return
			}
			if key := x.of.key(it.id); bytes.Compare(key, r.From) < 0 || !visit(it.id, key) {
				return
			}
		}
	}
}

// without takes many items out at once. It spoils x.
func (x *index) without(gone func(item) bool) index {
	kept := index{of: x.of, byStem: x.byStem, tags: x.tags, leaves: x.leaves[:0], lasts: x.lasts[:0]}
	for _, items := range x.leaves {
		if items = slices.DeleteFunc(items, gone); len(items) > 0 {
			kept.appendLeaf(items)
		}
	}
	return kept
}

// renumber follows a compaction, and joins leaves that deletions have thinned.
func (x *index) renumber(to []entryID) {
	old := x.leaves
	x.leaves, x.lasts = nil, nil
	for _, items := range old {
		for i := range items {
			items[i].id = to[items[i].id]
		}
		if last := len(x.leaves) - 1; last >= 0 && len(x.leaves[last])+len(items) <= maxLeaf {
			x.setLeaf(last, append(x.leaves[last], items...))
		} else {
			x.appendLeaf(items)
		}
	}
}
