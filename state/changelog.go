package state

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

// The first byte of a changelog key has the format version in its high half and the kind in its low half.
const (
	logVersion = 1

	kindPlain    = logVersion << 4
	kindSegment  = logVersion<<4 | 1
	kindMetadata = logVersion<<4 | 2
	kindDrop     = logVersion<<4 | 3
)

var errMalformed = errors.New("it is not a Levada changelog record; check that nothing else writes to the topic")

// changeRecord is a changelog record: a row, or a marker that drops the segments below segment.
type changeRecord struct {
	drop       bool
	segment    int64
	key, value []byte
}

// prefixSize is how many bytes a row's changelog key has before the row's own key.
func prefixSize(segment int64) int {
	if segment > kv.Plain {
		return 1 + 8
	}
	return 1
}

// encode returns the record's Kafka key, which it appends to dst, and value.
func (c *changeRecord) encode(dst []byte) (key, value []byte) {
	switch {
	case c.drop:
		// All markers share a key, so that compaction keeps only the latest.
		return append(dst, kindDrop), binary.BigEndian.AppendUint64(nil, uint64(c.segment))
	case c.segment == kv.Plain:
		dst = append(dst, kindPlain)
	case c.segment == kv.Metadata:
		dst = append(dst, kindMetadata)
	default:
		dst = binary.BigEndian.AppendUint64(append(dst, kindSegment), uint64(c.segment))
	}
	return append(dst, c.key...), c.value
}

// parse reads a changelog record. c then points into its arguments.
func (c *changeRecord) parse(key, value []byte) error {
	if len(key) == 0 {
		return errMalformed
	}
	c.drop, c.segment, c.key, c.value = false, kv.Plain, key[1:], value
	valid := true
	switch kind := key[0]; {
	case kind == kindPlain:
	case kind == kindMetadata:
		c.segment = kv.Metadata
	case kind == kindSegment && len(c.key) >= 8:
		c.segment, c.key = int64(binary.BigEndian.Uint64(c.key)), c.key[8:]
		valid = c.segment > kv.Plain
	case kind == kindDrop && len(c.key) == 0 && len(value) == 8:
		*c = changeRecord{drop: true, segment: int64(binary.BigEndian.Uint64(value))}
		valid = c.segment > kv.Plain
	case kind>>4 > logVersion:
		return fmt.Errorf("changelog format %d was %w; this one reads format %d", kind>>4, kv.ErrNewerFormat, logVersion)
	default:
		valid = false
	}
	if !valid || len(c.key) > kv.MaxKey {
		return errMalformed
	}
	return nil
}

// parsePlain reads a source topic's record as a row.
func (c *changeRecord) parsePlain(key, value []byte) error {
	if len(key) > kv.MaxKey {
		return fmt.Errorf("a key of %d bytes is %w: the limit is %d", len(key), kv.ErrTooLarge, kv.MaxKey)
	}
	c.drop, c.segment, c.key, c.value = false, kv.Plain, key, value
	return nil
}

// logWriter appends one interval's records to a log, which may be nil.
type logWriter struct {
	log      *record.Batch
	now      int64
	buf      []byte
	segments []*segment // those written to for the first time
}

func (w *logWriter) append(c *changeRecord) {
	key, value := c.encode(w.buf[:0])
	w.log.Append(&record.Record{Time: w.now, Key: key, Value: value})
	w.buf = key
}

func (w *logWriter) row(g *segment, key, value []byte) {
	if w.log == nil {
		return
	}
	if !g.dropped && !g.logged {
		g.logged = true
		w.segments = append(w.segments, g)
	}
	w.append(&changeRecord{segment: g.id, key: key, value: value})
}

// Probe implements kv.Backed. It deletes a key of metadata that nobody writes.
func (*store) Probe(log *record.Batch, now int64) {
	log.Append(&record.Record{Time: now, Key: append([]byte{kindMetadata}, "probe"...)})
}

func init() {
	kv.LogsRow = func(key []byte) bool { return len(key) == 0 || key[0] != kindMetadata && key[0] != kindDrop }
}
