package layout

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/move"
)

// An Owner finds, in a stored key, the key whose task keeps the row. It returns nil if there is none.
type Owner func(stored []byte) []byte

// Whole is the Owner of a row that is stored under its key alone.
func Whole(stored []byte) []byte { return append([]byte{}, stored...) }

// Escaped is the Owner of a key that starts as AppendKey wrote it.
func Escaped(stored []byte) []byte {
	key, _, _ := CutKey(nil, stored)
	return key
}

// Counted is the Owner of a key that starts with its length, as those of versions do.
func Counted(stored []byte) []byte {
	size, n := binary.Uvarint(stored)
	if n <= 0 || size > uint64(len(stored)-n) {
		return nil
	}
	return stored[n:][:size]
}

// After returns the Owner that passes over some bytes, such as a tag or the time of an entry in a Queue.
func After(size int, rest Owner) Owner {
	return func(stored []byte) []byte {
		if len(stored) < size {
			return nil
		}
		return rest(stored[size:])
	}
}

// Move is the move.Rule that hands a row to its owner as it is. A nil Owner has a place for no row.
func (o Owner) Move(m *move.Move, segment int64, key, value []byte) error {
	if o == nil {
		return move.ErrUnknown
	}
	owner := o(key)
	if owner == nil {
		return move.ErrUnknown
	}
	return m.Put(owner, segment, key, value)
}

// TagOf returns the first byte of a key, or 0.
func TagOf(key []byte) byte {
	if len(key) == 0 {
		return 0
	}
	return key[0]
}

// NewArrival is NextArrival for a row that is being moved. Two old tasks may have given out the same.
func NewArrival(m *move.Move) []byte { return binary.BigEndian.AppendUint64(nil, m.Number()) }

// MoveMetadata is the move.Rule for the keys of metadata that this package keeps.
func MoveMetadata(m *move.Move, _ int64, key, value []byte) error {
	switch {
	case bytes.Equal(key, arrivalKey):
		return m.Merge(key, value, func(last [][]byte) ([]byte, error) { return move.Greatest(append(last, NewArrival(m))) })
	case bytes.Equal(key, longestKey):
		return m.Merge(key, value, move.Greatest)
	case isMark(key, closedKey):
		return moveMark(m, closedKey, key, value)
	case isMark(key, expiredKey):
		return moveMark(m, expiredKey, key, value)
	}
	return move.ErrUnknown
}

// MoveCollections is the move.Rule for a segment of Collections, whose aggregates have the given Owner.
// Entries go with their aggregate, under a new id, so those that have none are left behind.
func MoveCollections(m *move.Move, aggregates Owner, segment int64, key, id []byte) (bad error) {
	if TagOf(key) == entryTag {
		return nil
	}
	owner, moved := After(1, aggregates)(key), NewArrival(m)
	if owner == nil || TagOf(key) != collectionTag {
		return move.ErrUnknown
	}
	err := NewCollections(nil).Detached(segment, id).scan(m.Old, nil, nil, false, func(key, value []byte) bool {
		bad = m.Put(owner, segment, slices.Concat([]byte{entryTag}, moved, key), value)
		return bad == nil
	})
	return cmp.Or(err, bad, m.Put(owner, segment, key, moved))
}

// MoveMembers is the move.Rule for the members and bases of aggregates that have the given Owner.
func MoveMembers(m *move.Move, aggregates Owner, segment int64, key, value []byte) error {
	if TagOf(key) == baseTag {
		return After(1, aggregates).Move(m, segment, key, value)
	}
	return After(1, func(stored []byte) []byte { return aggregates(Escaped(stored)) }).Move(m, segment, key, value)
}

// WindowOwner is the Owner of a window's row.
func WindowOwner(stored []byte) []byte { return After(1, Escaped)(stored) }

// MoveWindows is the move.Rule for the segments of a store of Windows.
func MoveWindows(m *move.Move, segment int64, key, value []byte) error {
	switch TagOf(key) {
	case windowTag, draftTag:
		return Owner(WindowOwner).Move(m, segment, key, value)
	case baseTag, memberTag:
		return MoveMembers(m, WindowOwner, segment, key, value)
	case collectionTag, entryTag:
		return MoveCollections(m, WindowOwner, segment, key, value)
	case closingTag: // one that has had its turn would have another in a task that goes on from an earlier mark
		last, err := m.Old.Get(kv.Metadata, closedKey)
		if err != nil || bytes.Compare(key, last) <= 0 {
			return err
		}
		return After(1+2*TimeSize, Whole).Move(m, segment, key, value)
	}
	return move.ErrUnknown
}

// MoveRankedWindows is MoveWindows for a store whose rows have Claims.
func MoveRankedWindows(m *move.Move, segment int64, key, value []byte) error {
	if TagOf(key) == memberTag {
		return After(1, WindowOwner).Move(m, segment, key, value)
	}
	return MoveWindows(m, segment, key, value)
}

// MoveVersions is the move.Rule for the segments of a versioned store.
func MoveVersions(m *move.Move, segment int64, key, value []byte) error {
	return versionOwners[segment].Move(m, segment, key, value)
}

var versionOwners = map[int64]Owner{
	kv.Plain: Whole, pastVersions: Counted, lastDeletions: Whole, versionEnds: After(TimeSize, Whole), VersionTTLQueue: After(TimeSize, Whole),
}
