package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sort"
)

// ranked is the place of a row, with eight bytes of its key that settle most comparisons without a cache miss.
type ranked struct {
	rank  uint64
	place int
}

// sortedRows is some rows of a segment, by key and each key once. They are read where they lie.
type sortedRows struct {
	segment int64
	count   int
	row     func(i int) (key, value []byte)
}

func (s sortedRows) has(key []byte) bool {
	_, found := sort.Find(s.count, func(i int) int {
		other, _ := s.row(i)
		return bytes.Compare(key, other)
	})
	return found
}

// sortByKey sorts keys that agree before depth, eight bytes at a time from where they first differ.
// Equal keys end up with equal ranks, in the order of their places.
func sortByKey(order []ranked, keyAt func(place int) []byte, depth int) {
	const few, deepest = 8, 256
	differ := len(order) > few && depth < deepest
	if differ {
		depth, differ = firstDifference(order, keyAt, depth)
	}
	if !differ {
		slices.SortFunc(order, func(a, b ranked) int {
			return cmp.Or(bytes.Compare(keyAt(a.place), keyAt(b.place)), cmp.Compare(a.place, b.place))
		})
		return
	}
	for i := range order {
		var next [8]byte
		copy(next[:], tail(keyAt(order[i].place), depth))
		order[i].rank = binary.BigEndian.Uint64(next[:])
	}
	sortByRank(order)
	for len(order) > 0 {
		n := 1
		for n < len(order) && order[n].rank == order[0].rank {
			n++
		}
		if n > 1 {
			sortByKey(order[:n], keyAt, depth+8)
		}
		order = order[n:]
	}
}

func tail(key []byte, depth int) []byte { return key[min(depth, len(key)):] }

// firstDifference returns where, from depth on, the keys first differ, or reports that they do not.
func firstDifference(order []ranked, keyAt func(place int) []byte, depth int) (int, bool) {
	shared, differ := tail(keyAt(order[0].place), depth), false
	for _, r := range order[1:] {
		key, n := tail(keyAt(r.place), depth), 0
		for n < min(len(key), len(shared)) && key[n] == shared[n] {
			n++
		}
		differ = differ || n < max(len(key), len(shared))
		if shared = shared[:n]; differ && n == 0 {
			break
		}
	}
	return depth + len(shared), differ
}

// sortByRank is a radix sort that passes over the bytes in which all ranks agree.
func sortByRank(order []ranked) {
	const few = 128
	if len(order) <= few {
		slices.SortFunc(order, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
		return
	}
	var differ uint64
	for _, r := range order {
		differ |= r.rank ^ order[0].rank
	}
	from, to := order, make([]ranked, len(order))
	for shift := 0; shift < 64; shift += 8 {
		if byte(differ>>shift) == 0 {
			continue
		}
		var next [256]int
		for _, r := range from {
			next[byte(r.rank>>shift)]++
		}
		start := 0
		for digit, count := range next {
			next[digit], start = start, start+count
		}
		for _, r := range from {
			digit := byte(r.rank >> shift)
			to[next[digit]] = r
			next[digit]++
		}
		from, to = to, from
	}
	copy(order, from)
}
