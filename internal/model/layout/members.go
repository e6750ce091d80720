package layout

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/levada-streams/levada/internal/model/kv"
)

// An aggregate that has taken in results which may yet be corrected keeps each of those, as a member. Beside them it
// keeps its base: the aggregate of all else. Both are stored under the aggregate's own stored key.

// Member is one such result.
type Member struct {
	Time  int64
	Turn  uint64
	Value []byte
}

// Base is what an aggregate with members knows beside those.
type Base struct {
	Members uint64
	// Stale says that the aggregate has yet to be worked out again.
	Stale bool
	// Row is a stored Row, or empty if the aggregate has taken in nothing else.
	Row []byte
}

// AppendBaseKey appends the key of an aggregate's Base.
func AppendBaseKey(dst, aggregate []byte) []byte { return append(append(dst, baseTag), aggregate...) }

// AppendMemberKey appends the key of one of an aggregate's members. With no result, that is the prefix of them all.
func AppendMemberKey(dst, aggregate, result []byte) []byte {
	return append(AppendKey(append(dst, memberTag), aggregate), result...)
}

// AggregateOf returns the stored key of the aggregate that a member's key belongs to.
func AggregateOf(member []byte) ([]byte, error) {
	aggregate, _, err := CutKey(nil, member[min(1, len(member)):])
	return aggregate, err
}

// AppendHead appends all of m but its value.
func (m Member) AppendHead(dst []byte) []byte { return AppendRowHead(dst, m.Time, int64(m.Turn)) }

// ParseMember gives a member whose Value points into stored.
func ParseMember(stored []byte) (Member, error) {
	row, err := ParseRow(stored)
	return Member{row.Time, uint64(row.From), row.Value}, err
}

// Append appends the stored form of b.
func (b Base) Append(dst []byte) []byte {
	head := b.Members << 1
	if b.Stale {
		head |= 1
	}
	return append(binary.AppendUvarint(dst, head), b.Row...)
}

// ParseBase gives a base that owns its bytes. Nil gives one with no members.
func ParseBase(stored []byte) (Base, error) {
	if stored == nil {
		return Base{}, nil
	}
	head, size := binary.Uvarint(stored)
	if size <= 0 {
		return Base{}, fmt.Errorf("the base of an aggregate has no count: %w", kv.ErrDamaged)
	}
	return Base{head >> 1, head&1 != 0, bytes.Clone(stored[size:])}, nil
}
