package state

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/levada-streams/levada/internal/model/kv"
)

const (
	fileVersion   = 1
	summaryBucket = "levada"
	summaryKey    = "summary"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func bucketName(runID int64) []byte { return appendBucketName(nil, runID) }

func appendBucketName(dst []byte, runID int64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, 'r'), uint64(runID))
}

// appendRowKey adds a prefix, since bbolt refuses an empty key.
func appendRowKey(dst, key []byte) []byte {
	return append(append(slices.Grow(dst, 1+len(key)), 'k'), key...)
}

// checksum starts from the key's length, so that moving the border between key and value changes it.
func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Update(uint32(len(key)), castagnoli, key), castagnoli, value)
}

// pack puts a checksum before a value. bbolt has none for its data.
func pack(key, value []byte) []byte {
	return append(binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(value)), checksum(key, value)), value...)
}

// unpack checks a packed value, and returns the part of it that is the value.
func unpack(key, packed []byte) (value []byte, sum uint32, err error) {
	if len(packed) < 4 || binary.BigEndian.Uint32(packed) != checksum(key, packed[4:]) {
		return nil, 0, damaged("a block does not match its checksum")
	}
	return packed[4:], binary.BigEndian.Uint32(packed), nil
}

// tally is the number of a run's rows and the sum of its blocks' checksums. It shows a block that is missing or out of date.
type tally struct{ rows, sum int64 }

// summary says what a file must hold. Every transaction rewrites it.
type summary struct {
	runs       []listedRun // by segment, then from old to new
	checkpoint []byte
}

type listedRun struct {
	segment, id int64
	tally
}

func (m *manifest) summary() summary {
	s := summary{checkpoint: m.checkpoint}
	for _, segment := range slices.Sorted(maps.Keys(m.stacks)) {
		for _, r := range m.runs(segment) {
			s.runs = append(s.runs, listedRun{segment, r.id, r.tally})
		}
	}
	return s
}

func (s summary) rows() (n int64) {
	for _, r := range s.runs {
		n += r.rows
	}
	return n
}

func (s summary) encode() []byte {
	b := appendInts([]byte{fileVersion}, int64(len(s.runs)))
	for _, r := range s.runs {
		b = appendInts(b, r.segment, r.id, r.rows, r.sum)
	}
	return pack([]byte(summaryKey), append(b, s.checkpoint...))
}

// parseSummary looks at the checksum first, so that a flipped bit is not taken for a newer format.
func parseSummary(packed []byte) (summary, error) {
	b, _, err := unpack([]byte(summaryKey), packed)
	if err != nil || len(b) == 0 || b[0] < fileVersion {
		return summary{}, damaged("its summary is unreadable")
	}
	if b[0] > fileVersion {
		return summary{}, fmt.Errorf("format %d was %w; this one reads format %d", b[0], kv.ErrNewerFormat, fileVersion)
	}
	var s summary
	r := intReader{rest: b[1:]}
	for n := r.next(); n > 0 && !r.short; n-- {
		s.runs = append(s.runs, listedRun{segment: r.next(), id: r.next(), tally: tally{rows: r.next(), sum: r.next()}})
	}
	if r.short {
		return summary{}, damaged("its summary is cut short")
	}
	if len(r.rest) > 0 {
		s.checkpoint = bytes.Clone(r.rest)
	}
	return s, nil
}
