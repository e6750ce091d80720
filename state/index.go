package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/levada-streams/levada/internal/model/kv"
)

// index orders a segment's entries by rank, then by key. It is built by the first scan that needs it, so a store that
// is never scanned does not pay for it, and it leaves deleted keys out, so a scan does not step over them.
type index struct {
	of     *segment // nil until it is built
	leaves [][]item // in order, and none empty
	// byStem makes the rank a hash of the key's stem, and leaves out keys that have none. Such an index serves
	// only a range within one stem, but finds it without reading other keys, each of which is a cache miss.
	// Otherwise the rank is the start of the key.
	byStem bool
}

type item struct {
	rank uint32
	id   entryID
}

const maxLeaf = 128

// indexes are those of the entries that have a value for the task.
type indexes struct{ whole, stems index }

// serving returns the index for a scan.
func (xs *indexes) serving(g *segment, r kv.Range) *index {
	x, byStem := &xs.whole, sharedStem(r.From, r.To) != nil
	if byStem {
		x = &xs.stems
	}
	if !x.built() {
		*x = buildIndex(g, byStem, func(c cell) bool { return !c.is(gone) && c.live() })
	}
	return x
}

func (xs *indexes) update(id entryID, had, has bool) {
	xs.whole.update(id, had, has)
	xs.stems.update(id, had, has)
}

func buildIndex(g *segment, byStem bool, include func(cell) bool) index {
	x := index{of: g, byStem: byStem}
	var items []item
	for id := range g.next {
		if !include(g.cell(id)) {
			continue
		}
		if rank, ok := x.rank(g.key(id)); ok {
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
		x.leaves = append(x.leaves, slices.Clone(leaf))
	}
	return x
}

func (x *index) built() bool { return x.of != nil }

// rank also reports whether the key belongs in the index.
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
	reached := func(it item) bool {
		if it.rank != rank {
			return it.rank > rank
		}
		return bytes.Compare(x.of.key(it.id), key) >= 0
	}
	// A queue works at the two ends.
	if reached(x.leaves[0][0]) {
		return 0, 0
	}
	if leaf, at = x.end(); !reached(x.leaves[leaf][at-1]) {
		return leaf, at
	}
	leaf = sort.Search(leaf, func(i int) bool { return reached(x.leaves[i][len(x.leaves[i])-1]) })
	items := x.leaves[leaf]
	return leaf, sort.Search(len(items), func(i int) bool { return reached(items[i]) })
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
	rank, ok := x.rank(key)
	if !ok {
		return
	}
	if len(x.leaves) == 0 {
		x.leaves = append(x.leaves, []item{{rank, id}})
		return
	}
	leaf, at := x.seek(rank, key)
	switch items := x.leaves[leaf]; {
	case !has && len(items) == 1:
		x.leaves = slices.Delete(x.leaves, leaf, leaf+1)
	case !has:
		x.leaves[leaf] = slices.Delete(items, at, at+1)
	case len(items) < maxLeaf:
		x.leaves[leaf] = slices.Insert(items, at, item{rank, id})
	default:
		x.leaves[leaf] = items[:maxLeaf/2]
		x.leaves = slices.Insert(x.leaves, leaf+1, slices.Clone(items[maxLeaf/2:]))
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
	kept := index{of: x.of, byStem: x.byStem, leaves: x.leaves[:0]}
	for _, items := range x.leaves {
		if items = slices.DeleteFunc(items, gone); len(items) > 0 {
			kept.leaves = append(kept.leaves, items)
		}
	}
	return kept
}

// renumber follows a compaction, and joins leaves that deletions have thinned.
func (x *index) renumber(to []entryID) {
	var leaves [][]item
	for _, items := range x.leaves {
		for i := range items {
			items[i].id = to[items[i].id]
		}
		if last := len(leaves) - 1; last >= 0 && len(leaves[last])+len(items) <= maxLeaf {
			leaves[last] = append(leaves[last], items...)
		} else {
			leaves = append(leaves, items)
		}
	}
	x.leaves = leaves
}
