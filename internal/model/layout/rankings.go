package layout

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/model/kv"
)

// The first byte of a key in a store of rankings.
const (
	bestTag      = 'b'
	contenderTag = 'c'
	restTag      = 'r'
	settledTag   = 's'
	timeTag      = 't'
)

// Rankings lays out groups of rows in order. A row has a place, which is its score and then its key. The places of a group's
// best rows are one value, so most updates read just that. The others are keys, and are read only to fill a gap among the best.
type Rankings struct {
	store kv.Store
	n     int

	segment    int64
	group, buf []byte
	was, best  []Reference // each a place: its Key is the score, and its Value the row's key
}

// Rank is what has become of a row.
type Rank struct {
	Key, Value []byte
	// Rank counts from 1, and is 0 for a row that has left the best.
	Rank int
}

// NewRankings keeps n rows of each group as its best.
func NewRankings(store kv.Store, n int) *Rankings { return &Rankings{store: store, n: n} }

func (r *Rankings) key(tag byte, parts ...[]byte) []byte {
	r.buf = AppendKey(append(r.buf[:0], tag), r.group)
	for _, part := range parts {
		r.buf = append(r.buf, part...)
	}
	return r.buf
}

func comparePlaces(a, b Reference) int {
	return cmp.Or(bytes.Compare(a.Key, b.Key), bytes.Compare(a.Value, b.Value))
}

func (r *Rankings) open(segment int64, group []byte) error {
	r.segment, r.group, r.was = segment, group, r.was[:0]
	stored, err := r.store.Get(segment, r.key(bestTag))
	if err == nil {
		r.was, err = appendReferences(r.was, stored)
	}
	r.best = append(r.best[:0], r.was...)
	return err
}

// Set gives a row a score and a value, which are the two parts of a stored Reference, or removes it if that is nil.
// It returns what that changes among the best: first any row that leaves. The caller owns the result.
func (r *Rankings) Set(segment int64, group, key, row []byte) ([]Rank, error) {
	if err := r.open(segment, group); err != nil {
		return nil, err
	}
	old, err := r.store.Get(segment, r.key(contenderTag, key))
	if err != nil || bytes.Equal(old, row) {
		return nil, err
	}
	if old != nil {
		err = r.withPlace(old, key, r.remove)
	}
	if row != nil && err == nil {
		err = r.withPlace(row, key, r.insert)
	}
	if err := cmp.Or(err, r.fill(), r.store.Put(segment, r.key(contenderTag, key), row)); err != nil {
		return nil, err
	}
	changes, err := r.changes(key)
	if len(changes) == 0 || err != nil {
		return nil, err
	}
	return changes, r.store.Put(segment, r.key(bestTag), listOf(r.best))
}

func (r *Rankings) withPlace(row, key []byte, do func(Reference) error) error {
	scored, err := ParseReference(row)
	if err != nil {
		return err
	}
	return do(Reference{scored.Key, key})
}

func (r *Rankings) remove(place Reference) error {
	if i, found := slices.BinarySearchFunc(r.best, place, comparePlaces); found {
		r.best = slices.Delete(r.best, i, i+1)
		return nil
	}
	return r.store.Put(r.segment, r.key(restTag, place.Key, place.Value), nil)
}

// insert leaves to fill a row that is worse than the best all were, since one of the rest may be better.
func (r *Rankings) insert(place Reference) error {
	if size := len(r.key(restTag, place.Key, place.Value)); size > kv.MaxKey { // or else the row that pushes it out would fail in its place
		return fmt.Errorf("a row whose key, group and score take %d bytes is %w to rank: the limit is %d", size, kv.ErrTooLarge, kv.MaxKey)
	}
	if len(r.was) < r.n || comparePlaces(place, r.was[r.n-1]) <= 0 {
		i, _ := slices.BinarySearchFunc(r.best, place, comparePlaces)
		if r.best = slices.Insert(r.best, i, place); len(r.best) <= r.n {
			return nil
		}
		place, r.best = r.best[r.n], r.best[:r.n]
	}
	return r.store.Put(r.segment, r.key(restTag, place.Key, place.Value), binary.AppendUvarint(nil, uint64(len(place.Key))))
}

// fill moves the first of the rest up, if there is a gap. It starts where the best ended, and so steps over no row that it moved before.
func (r *Rankings) fill() error {
	if len(r.was) < r.n || len(r.best) == r.n {
		return nil
	}
	last, prefix := r.was[r.n-1], bytes.Clone(r.key(restTag))
	var first []byte
	var size uint64
	err := r.store.Scan(kv.Range{Segment: r.segment, From: r.key(restTag, last.Key, last.Value), To: PrefixEnd(prefix)}, func(key, value []byte) bool {
		first = bytes.Clone(key)
		size, _ = binary.Uvarint(value)
		return false
	})
	if first == nil {
		return err
	}
	place := first[len(prefix):]
	if size > uint64(len(place)) {
		return fmt.Errorf("a ranked row has no key: %w", kv.ErrDamaged)
	}
	r.best = append(r.best, Reference{place[:size], place[size:]})
	return r.store.Put(r.segment, first, nil)
}

// changes compares the best with what they were. updated is the key of the row that has another value.
func (r *Rankings) changes(updated []byte) (changes []Rank, err error) {
	if n := len(r.was); n > 0 { // only that row, or the last, can have left
		for _, key := range [][]byte{updated, r.was[n-1].Value} {
			has := func(place Reference) bool { return bytes.Equal(place.Value, key) }
			if changes == nil && slices.ContainsFunc(r.was, has) && !slices.ContainsFunc(r.best, has) {
				changes = []Rank{{Key: bytes.Clone(key)}}
			}
		}
	}
	for i, place := range r.best {
		if i < len(r.was) && bytes.Equal(place.Value, r.was[i].Value) && !bytes.Equal(place.Value, updated) {
			continue
		}
		stored, err := r.store.Get(r.segment, r.key(contenderTag, place.Value))
		row, bad := ParseReference(stored)
		if err != nil || bad != nil {
			return nil, cmp.Or(err, bad)
		}
		changes = append(changes, Rank{bytes.Clone(place.Value), bytes.Clone(row.Value), i + 1})
	}
	return changes, nil
}

// Settle says that a row will never change again. Of a group's settled rows only the best n are kept, since those are above
// the others for good.
func (r *Rankings) Settle(segment int64, group, key []byte) error {
	r.group = group
	row, err := r.store.Get(segment, r.key(contenderTag, key))
	if row == nil {
		return err
	}
	return r.withPlace(bytes.Clone(row), key, func(place Reference) error {
		stored, err := r.store.Get(segment, r.key(settledTag))
		settled, bad := appendReferences(nil, bytes.Clone(stored))
		i, found := slices.BinarySearchFunc(settled, place, comparePlaces)
		if err != nil || bad != nil || found {
			return cmp.Or(err, bad)
		}
		if settled = slices.Insert(settled, i, place); i < r.n {
			err = r.store.Put(segment, r.key(settledTag), listOf(settled[:min(len(settled), r.n)]))
		}
		if len(settled) > r.n && err == nil {
			_, err = r.Set(segment, group, settled[r.n].Value, nil)
		}
		return err
	})
}

// Best returns a group's best rows.
func (r *Rankings) Best(segment int64, group []byte) ([]Rank, error) {
	if err := r.open(segment, group); err != nil {
		return nil, err
	}
	r.was = r.was[:0]
	return r.changes(nil)
}

// Latest notes the time of a change among a group's best rows, and returns the latest that it has been given.
func (r *Rankings) Latest(segment int64, group []byte, time int64) (int64, error) {
	r.group = group
	stored, err := r.store.Get(segment, r.key(timeTag))
	if latest, _ := binary.Varint(stored); err != nil || stored != nil && latest >= time {
		return latest, err
	}
	return time, r.store.Put(segment, r.key(timeTag), binary.AppendVarint(nil, time))
}

// Claim notes what a group says of the row under a stored key: the group is the claim's Key, and a nil Value withdraws it.
// It returns the value of the latest claim that stands, or nil.
func Claim(store kv.Store, segment int64, row []byte, claim Reference) (latest []byte, err error) {
	key := append([]byte{memberTag}, row...)
	stored, err := store.Get(segment, key)
	claims, bad := appendReferences(nil, stored)
	if err != nil || bad != nil {
		return nil, cmp.Or(err, bad)
	}
	if claims = slices.DeleteFunc(claims, func(c Reference) bool { return bytes.Equal(c.Key, claim.Key) }); claim.Value != nil {
		claims = append(claims, claim)
	}
	if len(claims) > 0 {
		latest = bytes.Clone(claims[len(claims)-1].Value)
	}
	return latest, store.Put(segment, key, listOf(claims))
}

// listOf gives nil for none.
func listOf(references []Reference) (stored []byte) {
	for _, r := range references {
		stored = r.Append(stored)
	}
	return stored
}

// appendReferences reads what listOf wrote. The results point into stored.
func appendReferences(dst []Reference, stored []byte) ([]Reference, error) {
	for f := (fields{rest: stored}); len(f.rest) > 0; {
		if dst = append(dst, Reference{f.next(), f.next()}); f.short {
			return nil, fmt.Errorf("a list of ranks is cut short: %w", kv.ErrDamaged)
		}
	}
	return dst, nil
}
