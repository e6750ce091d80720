package state

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// backlog is the rows that a restore has poured into a segment, in the order in which they came. They have no entries,
// so nothing can find them: they only wait for a flush to sort them. An entry of the same key is always newer.
type backlog struct {
	chunks [][]byte
	rows   int
	bytes  int64 // what it is charged
	warmth byte
}

// A row's place is its chunk's number, followed by this many bits of its start. A row that is larger has a chunk to itself.
const (
	startBits       = 16
	maxBacklogChunk = 1 << startBits
)

// rankedSize is what a row needs to be sorted, in bytes.
const rankedSize = 16

// add returns how many bytes more the backlog is charged.
func (b *backlog) add(key, value []byte) (grown int64) {
	grown = rankedSize
	last, size := len(b.chunks)-1, 2*binary.MaxVarintLen32+len(key)+len(value)
	if last < 0 || len(b.chunks[last])+size > min(cap(b.chunks[last]), maxBacklogChunk) {
		size = max(size, int(min(b.bytes/4, maxBacklogChunk)), minChunk)
		b.chunks, last, grown = append(b.chunks, make([]byte, 0, size)), last+1, grown+int64(size)
	}
	valueSize := uint64(len(value)) + 1 // zero is a deletion
	if value == nil {
		valueSize = 0
	}
	chunk := binary.AppendUvarint(binary.AppendUvarint(b.chunks[last], uint64(len(key))), valueSize)
	b.chunks[last] = append(append(chunk, key...), value...)
	b.rows, b.bytes = b.rows+1, b.bytes+grown
	return grown
}

// row also returns how many bytes the row takes.
func (b *backlog) row(place int) (key, value []byte, size int) {
	data := b.chunks[place>>startBits][place%maxBacklogChunk:]
	keySize, n, valueSize, m := uint64(data[0]), 1, uint64(data[1]), 1
	if keySize|valueSize >= 0x80 {
		keySize, n = binary.Uvarint(data)
		valueSize, m = binary.Uvarint(data[n:])
	}
	size = n + m + int(keySize)
	if key = data[n+m : size]; valueSize == 0 {
		return key, nil, size
	}
	value = data[size:][:valueSize-1]
	return key, value, size + len(value)
}

func (b *backlog) key(place int) []byte {
	key, _, _ := b.row(place)
	return key
}

// sorted returns the last row of each key that newer lacks. A flush that is repeated would otherwise put an old row
// over the newer one for a while, under a checkpoint that is past both.
func (b *backlog) sorted(newer sortedRows) sortedRows {
	order := make([]ranked, 0, b.rows)
	for i, chunk := range b.chunks {
		for start := 0; start < len(chunk); {
			place := i<<startBits + start
			_, _, size := b.row(place)
			order, start = append(order, ranked{place: place}), start+size
		}
	}
	sortByKey(order, b.key, 0)
	latest := order[:0]
	for i, r := range order {
		if i+1 == len(order) || order[i+1].rank != r.rank || !bytes.Equal(b.key(order[i+1].place), b.key(r.place)) {
			latest = append(latest, r)
		}
	}
	if newer.count > 0 {
		latest = slices.DeleteFunc(latest, func(r ranked) bool { return newer.has(b.key(r.place)) })
	}
	return sortedRows{newer.segment, len(latest), func(i int) (key, value []byte) {
		if i%warmKeys == 0 {
			b.warm(latest[i:min(i+warmKeys, len(latest))])
		}
		key, value, _ = b.row(latest[i].place)
		return key, value
	}}
}

func (s *store) Pour(on bool) { s.pouring = on }

func (s *store) Poured() bool { return s.backlogBytes > 0 }

// pour is restoreRow by way of the backlog. The caller holds the lock.
func (g *segment) pour(key, value []byte) {
	if g.table.count > 0 {
		if _, ok := g.find(key); ok {
			g.restoreRow(key, value)
			return
		}
	}
	s := g.store
	if g.backlog.rows == 0 {
		g.partial, g.gaps, s.stale = true, nil, true
		g.announce()
		s.lookups.trim(s.lookups.bytes.Load())
	}
	s.backlogBytes += g.backlog.add(key, value)
}

// endPour ends the flush of a backlog. If that has failed, its rows go back before those that have come since. The caller holds the lock.
func (g *segment) endPour(b backlog, written bool) {
	if written || g.dropped {
		g.store.backlogBytes -= b.bytes
		return
	}
	g.backlog = backlog{slices.Concat(b.chunks, g.backlog.chunks), b.rows + g.backlog.rows, b.bytes + g.backlog.bytes, 0}
}
