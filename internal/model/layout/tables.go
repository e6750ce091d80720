package layout

import (
	"encoding/binary"
	"fmt"

	"github.com/levada-streams/levada/internal/model/kv"
)

// Reference ties a row of one table to a key of another: a row to its group, or to the row that it refers to.
// It is what travels between their tasks. A nil Value is not the same as an empty one.
type Reference struct {
	Key, Value []byte
}

// Append appends the bytes of l.
func (l Reference) Append(dst []byte) []byte { return appendField(appendField(dst, l.Key), l.Value) }

// ParseReference reads what Append wrote. The result points into data.
func ParseReference(data []byte) (Reference, error) {
	f := fields{rest: data}
	l := Reference{f.next(), f.next()}
	if f.short || l.Key == nil {
		return Reference{}, fmt.Errorf("a reference between rows is cut short (%d bytes)", len(data))
	}
	return l, nil
}

// Group is what a regrouped table knows of a group beside its aggregate.
type Group struct {
	Rows uint64
	// Generation tells the group from an earlier one with its key that expired. Each member starts with it.
	Generation [8]byte
}

// Append appends the stored form of g.
func (g Group) Append(dst []byte) []byte {
	return binary.AppendUvarint(append(dst, g.Generation[:]...), g.Rows)
}

// ParseGroup reads what Append wrote. Nil gives a group with no rows.
func ParseGroup(stored []byte) (g Group, err error) {
	if stored == nil {
		return g, nil
	}
	var n int
	if g.Rows, n = binary.Uvarint(stored[copy(g.Generation[:], stored):]); n <= 0 {
		return g, fmt.Errorf("a group has no count of rows: %w", kv.ErrDamaged)
	}
	return g, nil
}

// Member returns the value in a stored member, or false if there is none of this generation.
func (g Group) Member(stored []byte) ([]byte, bool) {
	const n = len(g.Generation)
	if g.Rows == 0 || len(stored) < n || [n]byte(stored) != g.Generation {
		return nil, false
	}
	return stored[n:], true
}
