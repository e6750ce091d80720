package layout

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

// expiredKey holds the latest time at which a version that has expired ended.
var expiredKey = []byte("expired")

// Past keeps, in two further segments of a table's store, the rows that have been replaced, so that a stream can look
// the table up as of a record's own time. A row that is never replaced costs nothing.
type Past struct {
	store   kv.Store
	segment int64
	ends    *Queue
	key     []byte
	value   []byte
}

// OpenPast returns the one writer of a task's past rows.
func OpenPast(store kv.Store, segment, queueSegment int64) *Past {
	return &Past{store: store, segment: segment, ends: NewQueue(store, queueSegment, nil)}
}

// Replacing must be called before a key's row is replaced or deleted at a time.
func (p *Past) Replacing(key []byte, at int64) error {
	row, found, err := rowIn(p.store, kv.Plain, key)
	if !found || row.Time >= at {
		return err
	}
	return p.put(key, row, at)
}

// Insert adds a version that has come after a later one, which began at end. Its Value is nil for a deletion.
func (p *Past) Insert(key []byte, version Row, end int64) error {
	next, _, found, err := p.find(kv.Range{From: appendKeyAt(nil, key, version.Time+1), To: appendKeyAt(nil, key, end)})
	if found {
		end = next.Time
	}
	if err != nil || version.Time >= end {
		return err
	}
	return p.put(key, version, end)
}

// put stores a version under its key and its start, as its end and then 1 and its value.
func (p *Past) put(key []byte, version Row, end int64) error {
	p.key, p.value = appendKeyAt(p.key[:0], key, version.Time), binary.AppendVarint(p.value[:0], end)
	if version.Value != nil {
		p.value = append(append(p.value, 1), version.Value...)
	}
	if err := p.store.Put(p.segment, p.key, p.value); err != nil {
		return err
	}
	return p.ends.Put(end, p.key, nil)
}

// find returns a copy of the first version in a range, and its end.
func (p *Past) find(r kv.Range) (version Row, end int64, found bool, err error) {
	var size int
	r.Segment = p.segment
	err = p.store.Scan(r, func(key, value []byte) bool {
		version.Time, found = int64(binary.BigEndian.Uint64(key[len(key)-TimeSize:])), true
		if end, size = binary.Varint(value); size > 0 && size < len(value) {
			version.Value = append([]byte{}, value[size+1:]...)
		}
		return false
	})
	if found && size <= 0 {
		err = fmt.Errorf("a past row has no end: %w", kv.ErrDamaged)
	}
	return version, end, found && err == nil, err
}

// AsOf returns the row that a key had at a time; its Value is nil if it had none. With first, a time before the key's
// first row gets that row. lost says that the answer may have been a version which has expired.
func (p *Past) AsOf(key []byte, at int64, first bool) (row Row, lost bool, err error) {
	row, exists, err := rowIn(p.store, kv.Plain, key)
	if exists && row.Time <= at || err != nil {
		return row, false, err
	}
	if slices.Contains(p.store.Segments(), p.segment) {
		start, after := appendKeyAt(nil, key, 0), appendKeyAt(nil, key, at+1)
		version, end, found, err := p.find(kv.Range{From: start, To: after, Reverse: true})
		if found && at < end {
			return version, false, nil
		} else if found || err != nil {
			return Row{}, false, err
		}
		if version, _, found, err = p.find(kv.Range{From: after, To: appendKeyAt(nil, key, record.EndOfTime)}); err != nil {
			return Row{}, false, err
		} else if found {
			row, exists = version, true
		}
	}
	expired, err := p.expiredOf(key)
	if lost = exists && at < expired; lost || !first {
		row = Row{}
	}
	return row, lost, err
}

func (p *Past) expired() (int64, error) {
	stored, err := p.store.Get(kv.Metadata, expiredKey)
	if stored == nil {
		return record.NoTime, err
	}
	at, _, err := CutTime(stored)
	return at, err
}

// expiredOf is expired for one key, which another task may have had before a rescale.
func (p *Past) expiredOf(key []byte) (int64, error) {
	own, err := p.expired()
	before, failed := readInherited(p.store, expiredKey)
	if stored := before.of(key); len(stored) >= TimeSize {
		at, _, _ := CutTime(stored)
		own = max(own, at)
	}
	return own, cmp.Or(err, failed)
}

// Expire removes the versions that ended at a time or before, as Queue.Drain does.
func (p *Past) Expire(until int64, full func() bool) (done bool, err error) {
	return p.ends.Drain(until, full, func(due Entry) error {
		stored, err := p.store.Get(p.segment, due.ID)
		if end, _ := binary.Varint(stored); stored == nil || end > due.Time { // one that took its place has its own entry
			return err
		}
		expired, err := p.expired()
		return cmp.Or(err, p.store.Put(p.segment, due.ID, nil), p.store.Put(kv.Metadata, expiredKey, AppendTime(nil, max(expired, due.Time))))
	})
}
