package layout

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
)

// VersionedKind is the kind of a store that Versions lays out.
const VersionedKind = "versioned"

// A versioned store keeps each key's latest row in the plain segment, just as a table does. Those rows last,
// so it is not Segmented: its other segments are fixed compartments, and versions leave one by one.
const (
	// pastVersions maps a key and the time at which a version ended to that version. A key's versions have no gaps.
	pastVersions int64 = iota + 1
	// lastDeletions holds an empty row for each key whose latest version is a deletion.
	lastDeletions
	// versionEnds lists by time and key what the two above hold, so that expiry reads only what is due.
	versionEnds
	// VersionTTLQueue is left to whatever applies a TTL to the latest rows.
	VersionTTLQueue
)

// A past version takes up to this many bytes beside its key, and beside its key and value. A latest
// row must leave that room, or nothing could ever replace it.
const pastKeyRoom, pastRowRoom = 11, 40

// lapsed is the From of a deletion that a TTL caused.
const lapsed = math.MaxUint32

// Versions writes one task's versioned store. A version is a Row, whose Value is nil for a deletion.
// Times are not negative.
type Versions struct {
	store kv.Store
	due   int64 // nothing expires before this
	key   []byte
	value []byte
}

// OpenVersions returns the writer of a store, which must have no other.
func OpenVersions(store kv.Store) *Versions { return &Versions{store: store} }

// Put adds a version, in place of any with the same time, and reports whether it is the key's latest.
// The caller must refuse a version that is older than a horizon that it has given to Expire.
func (v *Versions) Put(key []byte, row Row) (latest bool, err error) {
	if len(key) > kv.MaxKey-pastKeyRoom || len(key)+len(row.Value) > graph.MaxRecord-pastRowRoom {
		return false, fmt.Errorf("a version with a key of %d bytes and a value of %d is %w; the limits are %d for the key and %d for both",
			len(key), len(row.Value), kv.ErrTooLarge, kv.MaxKey-pastKeyRoom, graph.MaxRecord-pastRowRoom)
	}
	last, found, err := lastVersion(v.store, key)
	if found && last.From == lapsed {
		last, err = v.withdraw(key, last, row.Time)
	}
	if err != nil {
		return false, err
	}
	if found && row.Time < last.Time {
		return false, v.insert(key, row, last.Time)
	}
	if found && row.Time > last.Time {
		if err := v.archive(key, last, row.Time); err != nil {
			return false, err
		}
	}
	v.value = append(AppendRowHead(v.value[:0], row.Time, row.From), row.Value...)
	into, from, moves := kv.Plain, lastDeletions, found && (last.Value == nil) != (row.Value == nil)
	if row.Value == nil {
		into, from = from, into
		err = v.expireAt(key, row.Time)
	}
	if err == nil && moves {
		err = v.store.Put(from, key, nil)
	}
	if err != nil {
		return false, err
	}
	return true, v.store.Put(into, key, v.value)
}

// Lapse ends a key's latest row ttl after its time, until a version that is not older than the row arrives.
func (v *Versions) Lapse(key []byte, ttl int64) error {
	row, found, err := rowIn(v.store, kv.Plain, key)
	if found {
		_, err = v.Put(key, Row{Time: row.Time + ttl, From: lapsed})
	}
	return err
}

// withdraw takes a lapse back if a version at some time follows the row that lapsed, and returns the key's last
// version. The history is then the same whether that version or the lapse came first.
func (v *Versions) withdraw(key []byte, lapse Row, at int64) (Row, error) {
	row, end, err := versionEndingAfter(v.store, key, lapse.Time-1)
	if end != lapse.Time || at < row.Time || err != nil {
		return lapse, err
	}
	if err := v.store.Put(lastDeletions, key, nil); err != nil {
		return row, err
	}
	return row, v.store.Put(pastVersions, appendKeyAt(nil, key, end), nil)
}

// insert fits a version in among those that came before the latest, which began at end.
func (v *Versions) insert(key []byte, row Row, end int64) error {
	next, nextEnd, err := versionEndingAfter(v.store, key, row.Time)
	switch {
	case err != nil:
		return err
	case nextEnd == record.NoTime:
	case next.Time > row.Time:
		end = next.Time
	case next.Time == row.Time:
		end = nextEnd
	default: // it cuts next short
		if end, err = nextEnd, v.archive(key, next, row.Time); err != nil {
			return err
		}
	}
	return v.archive(key, row, end)
}

func (v *Versions) archive(key []byte, row Row, end int64) error {
	v.value = AppendRowHead(v.value[:0], row.Time, row.From)
	if row.Value != nil {
		v.value = append(append(v.value, 1), row.Value...)
	}
	v.key = appendKeyAt(v.key[:0], key, end)
	if err := v.store.Put(pastVersions, v.key, v.value); err != nil {
		return err
	}
	return v.expireAt(key, end)
}

func (v *Versions) expireAt(key []byte, end int64) error {
	v.due = min(v.due, end)
	v.key = append(binary.BigEndian.AppendUint64(v.key[:0], uint64(end)), key...)
	return v.store.Put(versionEnds, v.key, []byte{})
}

// Expire removes what no look-up at horizon or later needs. It stops short when full says so, and is cheap
// when nothing is due. Its writes must not be undone, so call it outside any unit.
func (v *Versions) Expire(horizon int64, full func() bool) (done bool, err error) {
	if horizon < v.due {
		return true, nil
	}
	from, due := binary.BigEndian.AppendUint64(nil, uint64(v.due)), record.EndOfTime
	var failed error
	err = v.store.Scan(kv.Range{Segment: versionEnds, From: from}, func(entry, _ []byte) bool {
		if end := int64(binary.BigEndian.Uint64(entry)); end > horizon || full() {
			due = end
		} else {
			failed = v.remove(bytes.Clone(entry), end)
		}
		return due == record.EndOfTime && failed == nil
	})
	if err != nil {
		return false, err
	}
	v.due = due
	return due > horizon, failed
}

func (v *Versions) remove(entry []byte, end int64) error {
	key := entry[8:]
	deletion, found, err := rowIn(v.store, lastDeletions, key)
	if found && deletion.Time == end {
		err = v.store.Put(lastDeletions, key, nil)
	}
	if v.key = appendKeyAt(v.key[:0], key, end); err == nil {
		err = v.store.Put(pastVersions, v.key, nil)
	}
	if err != nil {
		return err
	}
	return v.store.Put(versionEnds, entry, nil)
}

// VersionAsOf returns the version of key that was in force at a time. Its Value is nil if the key had none then,
// or if that version has expired; otherwise it is valid until the store is next written.
// No version is in force for longer than ttl, unless that is 0.
func VersionAsOf(store kv.Reader, key []byte, at, ttl int64) (Row, error) {
	row, found, err := lastVersion(store, key)
	if found && row.Time > at {
		row, _, err = versionEndingAfter(store, key, at)
	}
	if row.Time > at || ttl > 0 && row.Time+ttl <= at {
		return Row{}, err
	}
	return row, err
}

func lastVersion(store kv.Reader, key []byte) (row Row, found bool, err error) {
	if row, found, err = rowIn(store, kv.Plain, key); found || err != nil {
		return row, found, err
	}
	row, found, err = rowIn(store, lastDeletions, key)
	row.Value = nil
	return row, found, err
}

func rowIn(store kv.Reader, segment int64, key []byte) (row Row, found bool, err error) {
	stored, err := store.Get(segment, key)
	if stored == nil || err != nil {
		return Row{}, false, err
	}
	row, err = ParseRow(stored)
	return row, err == nil, err
}

// versionEndingAfter returns a copy of the first past version of key to end after a time, and that end, or record.NoTime.
func versionEndingAfter(store kv.Reader, key []byte, at int64) (row Row, end int64, err error) {
	var stored []byte
	r := kv.Range{Segment: pastVersions, From: appendKeyAt(nil, key, max(at+1, 0)), To: appendKeyAt(nil, key, record.EndOfTime)}
	err = store.Scan(r, func(k, value []byte) bool {
		stored, end = bytes.Clone(value), int64(binary.BigEndian.Uint64(k[len(k)-8:]))
		return false
	})
	if stored == nil || err != nil {
		return Row{}, record.NoTime, err
	}
	if row, err = ParseRow(stored); len(row.Value) == 0 {
		row.Value = nil
	} else {
		row.Value = row.Value[1:]
	}
	return row, end, err
}

// appendKeyAt appends a key and a time, such that the entries of one key lie together in time order.
func appendKeyAt(dst, key []byte, at int64) []byte {
	return binary.BigEndian.AppendUint64(append(binary.AppendUvarint(dst, uint64(len(key))), key...), uint64(at))
}

// AnswerVersions answers a query from a versioned store, as of q.Until.
func AnswerVersions(store kv.Reader, q query.Request, ttl int64) ([]query.Row, error) {
	if q.Until == record.EndOfTime {
		return AnswerRows(store, q)
	}
	r := kv.Range{From: q.From, To: q.To, Reverse: q.Reverse}
	if q.Key != nil {
		r.From, r.To = q.Key, Successor(q.Key)
	}
	if q.After != nil && q.Reverse {
		r.To = q.After.Key
	} else if q.After != nil {
		r.From = Successor(q.After.Key)
	}
	// Each key that has versions is in one of two segments, and either may supply the whole page.
	var rows []query.Row
	for _, r.Segment = range []int64{kv.Plain, lastDeletions} {
		page, err := pageAsOf(store, r, q, ttl)
		if err != nil {
			return nil, fmt.Errorf("reading versions: %w", err)
		}
		rows = append(rows, page...)
	}
	// A commit may have moved a key meanwhile. Its larger row stays, or the rows might no longer be Enough, and pass for the last.
	slices.SortFunc(rows, func(a, b query.Row) int { return cmp.Or(a.Compare(&b), b.Size()-a.Size()) })
	rows = slices.CompactFunc(rows, func(a, b query.Row) bool { return a.Compare(&b) == 0 })
	if q.Reverse {
		slices.Reverse(rows)
	}
	rows, _ = q.Cut(rows)
	return rows, nil
}

func pageAsOf(store kv.Reader, r kv.Range, q query.Request, ttl int64) (rows []query.Row, err error) {
	var failed error
	size := 0
	err = store.Scan(r, func(key, _ []byte) bool {
		var row Row
		if row, failed = VersionAsOf(store, key, q.Until, ttl); row.Value != nil {
			rows = append(rows, query.Row{Key: append([]byte{}, key...), Value: bytes.Clone(row.Value), Time: row.Time})
			size += rows[len(rows)-1].Size()
		}
		return failed == nil && !q.Enough(len(rows), size)
	})
	if err != nil {
		return nil, err
	}
	return rows, failed
}
