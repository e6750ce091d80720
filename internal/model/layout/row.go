// Package layout arranges tables, windows and queues as keys and values of the one
// ordered byte store, and answers queries from them. It is pure arithmetic on bytes.
package layout

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/query"
)

// Row is a stored value with what is known of its last update.
type Row struct {
	Time int64
	// From is the partition that the update came from; for a stream's latest value, its origin; and for a window, how
	// often its final result has been corrected.
	From  int64
	Value []byte
}

// AppendRowHead appends the part of a row that comes before its value.
func AppendRowHead(dst []byte, time int64, from int64) []byte {
	return binary.AppendUvarint(binary.AppendVarint(dst, time), uint64(from))
}

// ParseRow splits a stored value. The row's Value points into it.
func ParseRow(stored []byte) (Row, error) {
	time, from, value, err := CutRowHead(stored)
	return Row{time, from, value}, err
}

// CutRowHead undoes AppendRowHead.
func CutRowHead(stored []byte) (time, from int64, value []byte, err error) {
	if zigzag, n := binary.Uvarint(stored); n > 0 {
		if from, m := binary.Uvarint(stored[n:]); m > 0 {
			return int64(zigzag>>1) ^ -int64(zigzag&1), int64(from), stored[n+m:], nil
		}
	}
	return 0, 0, nil, fmt.Errorf("a row has no header: %w", kv.ErrDamaged)
}

// Successor returns the least key that is greater than key.
func Successor(key []byte) []byte { return append(key[:len(key):len(key)], 0) }

// PrefixEnd returns the least key above all that start with prefix, or nil if there is none.
func PrefixEnd(prefix []byte) []byte {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] < 0xff {
			return append(prefix[:i:i], prefix[i]+1)
		}
	}
	return nil
}

// AnswerRows answers a query from a store that keeps one Row under each key, in the plain segment.
func AnswerRows(store kv.Reader, q query.Request) ([]query.Row, error) {
	var rows []query.Row
	var bad error
	size := 0
	add := func(key, stored []byte) bool {
		var row Row
		if row, bad = ParseRow(stored); bad == nil {
			rows = append(rows, query.Row{Key: append([]byte{}, key...), Value: bytes.Clone(row.Value), Time: row.Time})
			size += rows[len(rows)-1].Size()
		}
		return bad == nil && !q.Enough(len(rows), size)
	}
	if q.Key != nil {
		stored, err := store.Get(kv.Plain, q.Key)
		if err != nil || stored == nil || q.After != nil {
			return nil, err
		}
		add(q.Key, stored)
		return rows, bad
	}
	r := kv.Range{Segment: kv.Plain, From: q.From, To: q.To, Reverse: q.Reverse}
	if q.After != nil && q.Reverse {
		r.To = q.After.Key
	} else if q.After != nil {
		r.From = Successor(q.After.Key)
	}
	if err := store.Scan(r, add); err != nil {
		return nil, err
	}
	return rows, bad
}
