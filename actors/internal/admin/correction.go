package admin

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/levada-streams/levada/internal/files/sorted"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/cut"
)

// correction finds the difference between a sink's old records and the new ones. It sorts a note of each by its key, then by its
// row, which is the key and any window, then by its value. Walking through those needs memory for one key's last records alone.
type correction struct {
	sink
	write cut.Write
	// notes are sorted by their ids. needed has the places of the new records that are to be written.
	notes, needed sorted.Items
	// earliest is the time of the first new record. The sink's from before since are outside the rebuild, unless they are a table's rows.
	earliest, since int64
	// expired has, for each partition whose start Kafka has deleted, the time of its first record. Earlier ones are not written again.
	expired map[int32]int64

	// id is that of the note before, and copies counts the old records with its value that no new one has matched.
	id       []byte
	copies   int
	key, row history

	written, deleted int64
	// spared counts the rows that would be deleted if strangers had not written them, and sparedKey is that of one.
	strangers strangers
	spared    int64
	sparedKey []byte
}

// An id has a hash of the key, the window or zeros, a hash of the value, and last whether the record is new.
const (
	keyEnd   = 16
	rowEnd   = keyEnd + 17
	valueEnd = rowEnd + 16
)

// note is what a correction needs of a record. Only an old one has its key.
type note struct {
	// content is the window and the value's hash, as in the id.
	content        [valueEnd - keyEnd]byte
	partition      int32
	offset, time   int64
	hasKey, isGone bool
	key            []byte
	// stands says that a new record equals this old one.
	stands bool
}

func appendHash(dst, data []byte) []byte {
	sum := sha256.Sum256(data)
	if data == nil { // which is not the same as empty
		sum[0]++
	}
	return append(dst, sum[:16]...)
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

func appendPlace(dst []byte, partition int32, offset int64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(dst, uint32(partition)), uint64(offset))
}

func (c *correction) windowOf(r *record.Record) (w layout.Window, ok bool) {
	if c.keyed && c.window != nil && r.Key != nil {
		w.Start, w.End, ok = c.window(r)
	}
	return w, ok
}

// noteNew has to have had all its records before noteOld gets one.
func (c *correction) noteNew(partition int32, r *record.Record) error {
	c.earliest = min(c.earliest, r.Time)
	if !c.windowed {
		if _, ok := c.windowOf(r); ok { // a table's values may speak of windows
			c.window = nil
		}
	}
	return c.add(partition, r, true)
}

func (c *correction) noteOld(partition int32, r *record.Record) error {
	if c.expired[partition] == record.NoTime {
		c.expired[partition] = r.Time
	}
	return c.add(partition, r, false)
}

func (c *correction) add(partition int32, r *record.Record, isNew bool) error {
	w, inWindow := c.windowOf(r)
	id := layout.AppendWindow(append(appendHash(make([]byte, 0, valueEnd+1), r.Key), flag(inWindow)), w)
	data := layout.AppendTime(appendPlace(make([]byte, 0, 64), partition, r.Offset), r.Time)
	if data = append(data, flag(r.Key != nil), flag(r.Value == nil)); !isNew && c.keyed {
		data = append(data, r.Key...)
	}
	return c.notes.Add(append(appendHash(id, r.Value), flag(isNew)), data)
}

func parseNote(id, data []byte) note {
	time, rest, _ := layout.CutTime(data[12:]) // add has written it
	return note{
		content: [valueEnd - keyEnd]byte(id[keyEnd:]), partition: int32(binary.BigEndian.Uint32(data)), offset: int64(binary.BigEndian.Uint64(data[4:])),
		time: time, hasKey: rest[0] == 1, isGone: rest[1] == 1, key: bytes.Clone(rest[2:]),
	}
}

// compare takes the notes in order, and at last a nil id.
func (c *correction) compare(id, data []byte) error {
	differs := func(end int) bool { return id == nil || c.id == nil || !bytes.Equal(id[:end], c.id[:end]) }
	var err error
	if differs(rowEnd) {
		err = c.endRow()
	}
	if differs(keyEnd) && err == nil {
		_, err = c.rewriteIfStale(&c.key)
		c.key.forget()
	}
	if differs(valueEnd) {
		c.copies = 0
	}
	if c.id = append(c.id[:0], id...); id == nil || err != nil {
		return err
	}
	n, isNew := parseNote(id, data), id[valueEnd] == 1
	if c.keyed && n.hasKey {
		c.key.add(n, isNew)
		c.row.add(n, isNew)
	}
	if c.rows && n.hasKey {
		return nil
	}
	return c.count(n, isNew)
}

// count asks for each new record that has no old copy.
func (c *correction) count(n note, isNew bool) error {
	first, cut := c.expired[n.partition]
	switch {
	case !isNew && n.time >= c.since:
		c.copies++
	case isNew && c.copies > 0:
		c.copies--
	case isNew && (!cut || first != record.NoTime && n.time >= first):
		c.key.touched, c.row.touched = true, true
		return c.need(n)
	}
	return nil
}

func (c *correction) need(n note) error {
	return c.needed.Add(appendPlace(nil, n.partition, n.offset), nil)
}

func (c *correction) endRow() error {
	defer c.row.forget()
	old, found := c.row.old.last()
	if len(c.row.now) > 0 || !found || old.isGone || (c.windowed || c.mixed) && old.time < c.since {
		rewritten, err := c.rewriteIfStale(&c.row)
		c.key.touched = c.key.touched || rewritten
		return err
	}
	if c.strangers.wrote(old.partition, old.offset) {
		c.spared, c.sparedKey = c.spared+1, old.key
		return nil
	}
	tombstone := &record.Record{Time: old.time, Key: old.key}
	if old.content[0] == 1 {
		w, _, _ := layout.CutWindow(old.content[1:]) // add has written it
		tombstone.Headers = record.WithWindow(nil, w.Start, w.End, c.topic)
	}
	c.key.touched = true
	c.deleted++
	return c.write(record.Partition{Topic: c.topic, Index: old.partition}, tombstone)
}

// rewriteIfStale makes the last record of a row right, or that of a key, which is all that a compacted topic keeps.
// Where that may be an event, it must not come twice for the order of its writers, or for having expired.
func (c *correction) rewriteIfStale(h *history) (bool, error) {
	now, stays := h.now.last()
	old, found := h.old.last()
	stale := !now.isGone && !c.mixed
	if found {
		stale = old.content != now.content && (!c.mixed || !old.stands)
	}
	if !stays || !stale && !h.touched {
		return false, nil
	}
	return true, c.need(now)
}

// history is what has been seen of a key, or of a row.
type history struct {
	old, now lasts
	// touched says that the correction writes a record of it, which the right last one then has to follow.
	touched bool
}

func (h *history) forget() { *h = history{old: h.old[:0], now: h.now[:0]} }

func (h *history) add(n note, isNew bool) {
	if !isNew {
		h.old.add(n)
		return
	}
	h.now.add(n)
	for i := range h.old {
		h.old[i].stands = h.old[i].stands || h.old[i].content == n.content
	}
}

// lasts has the last record in each partition.
type lasts []note

func (l *lasts) add(n note) {
	if i := slices.IndexFunc(*l, func(other note) bool { return other.partition == n.partition }); i < 0 {
		*l = append(*l, n)
	} else if n.offset > (*l)[i].offset {
		(*l)[i] = n
	}
}

// last goes by time, since offsets do not compare across partitions.
func (l lasts) last() (n note, found bool) {
	if len(l) == 0 {
		return n, false
	}
	return slices.MaxFunc(l, func(a, b note) int { return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.partition, b.partition)) }), true
}
