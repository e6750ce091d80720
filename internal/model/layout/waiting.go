package layout

import (
	"encoding/binary"
	"fmt"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

// Waiting is a record that a join holds back. Its time is in the key that it is stored under.
type Waiting struct {
	Key, Value []byte
	From       int32
	Headers    []record.Header
}

// Append appends the stored form of w.
func (w Waiting) Append(dst []byte) []byte {
	dst = appendField(binary.AppendVarint(dst, int64(w.From)), w.Key)
	dst = appendField(dst, w.Value)
	for _, h := range w.Headers {
		dst = appendField(appendField(dst, []byte(h.Key)), h.Value)
	}
	return dst
}

// ParseWaiting reads what Append wrote. The result points into stored.
func ParseWaiting(stored []byte) (Waiting, error) {
	f := fields{rest: stored}
	w := Waiting{From: int32(f.number()), Key: f.next(), Value: f.next()}
	for len(f.rest) > 0 {
		w.Headers = append(w.Headers, record.Header{Key: string(f.next()), Value: f.next()})
	}
	if f.short {
		return Waiting{}, fmt.Errorf("a waiting record is cut short: %w", kv.ErrDamaged)
	}
	return w, nil
}

// appendField appends a length, which is -1 for nil, and the bytes.
func appendField(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}

type fields struct {
	rest  []byte
	short bool
}

func (f *fields) number() int64 {
	n, size := binary.Varint(f.rest)
	if size <= 0 {
		*f = fields{short: true}
		return -1
	}
	f.rest = f.rest[size:]
	return n
}

func (f *fields) next() (field []byte) {
	if n := f.number(); n > int64(len(f.rest)) {
		*f = fields{short: true}
	} else if n >= 0 {
		field, f.rest = f.rest[:n:n], f.rest[n:]
	}
	return field
}

var arrivalKey = []byte("arrival")

const arrivalSize = 8

// NextArrival returns 8 bytes that sort after all that it has returned for this store. They keep
// records with equal keys and times apart, and in order. The caller owns them.
func NextArrival(store kv.Store) ([]byte, error) { return nextArrival(store, new([arrivalSize]byte)) }

func nextArrival(store kv.Store, room *[arrivalSize]byte) ([]byte, error) {
	last, err := store.Get(kv.Metadata, arrivalKey)
	if err != nil {
		return nil, err
	}
	next := room[:]
	clear(next)
	if last != nil {
		if len(last) != len(next) {
			return nil, fmt.Errorf("the count of arrivals has %d bytes: %w", len(last), kv.ErrDamaged)
		}
		binary.BigEndian.PutUint64(next, binary.BigEndian.Uint64(last)+1)
	}
	return next, store.Put(kv.Metadata, arrivalKey, next)
}
