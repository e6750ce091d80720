package layout

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/levada-streams/levada/internal/model/kv"
)

// In a key prefix a zero byte is followed by one of these.
const (
	endOfKey    = 0x00
	escapedZero = 0xff
)

// TimeSize is the length of a time in a key.
const TimeSize = 8

// AppendKey appends key in a form that more can follow: no key's form starts with another's,
// and the forms sort as the keys do.
func AppendKey(dst, key []byte) []byte {
	if bytes.IndexByte(key, 0) < 0 {
		return append(append(dst, key...), 0, endOfKey)
	}
	for _, b := range key { // a number, most likely, with more zeros than are worth a search each
		if dst = append(dst, b); b == 0 {
			dst = append(dst, escapedZero)
		}
	}
	return append(dst, 0, endOfKey)
}

// CutKey undoes AppendKey at the start of stored. It appends the key to dst, and never gives a nil one; rest points into stored.
func CutKey(dst, stored []byte) (key, rest []byte, err error) {
	if dst == nil {
		dst = []byte{}
	}
	for {
		zero := bytes.IndexByte(stored, 0)
		if zero < 0 || zero+1 == len(stored) || stored[zero+1] != endOfKey && stored[zero+1] != escapedZero {
			return nil, nil, fmt.Errorf("a stored key has no end: %w", kv.ErrDamaged)
		}
		if stored[zero+1] == endOfKey {
			return append(dst, stored[:zero]...), stored[zero+2:], nil
		}
		dst, stored = append(dst, stored[:zero+1]...), stored[zero+2:]
	}
}

// AppendTime appends a time in TimeSize bytes that sort as times do, negative ones too.
func AppendTime(dst []byte, time int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(time)^1<<63)
}

// CutTime undoes AppendTime at the start of stored. rest points into stored.
func CutTime(stored []byte) (time int64, rest []byte, err error) {
	if len(stored) < TimeSize {
		return 0, nil, fmt.Errorf("a stored key has no time: %w", kv.ErrDamaged)
	}
	return int64(binary.BigEndian.Uint64(stored) ^ 1<<63), stored[TimeSize:], nil
}
