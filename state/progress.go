package state

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/kv"
)

const progressVersion = 1

// progress is what a store keeps as its engine's checkpoint.
type progress struct {
	kv.Checkpoint
	floor  int64           // every segment below it is dropped
	firsts map[int64]int64 // for each live segment, a changelog offset at or before its first record
}

func (p *progress) encode() []byte {
	b := append([]byte{progressVersion}, p.Topic[:]...)
	b = appendInts(b, p.Current.Unix(), int64(p.Current.Nanosecond()), p.floor)
	return appendPairs(appendPairs(b, p.Next), p.firsts)
}

func parseProgress(b []byte) (progress, error) {
	var p progress
	if len(b) > 0 && b[0] > progressVersion {
		return p, fmt.Errorf("checkpoint format %d was %w; this one reads format %d", b[0], kv.ErrNewerFormat, progressVersion)
	}
	if len(b) > len(p.Topic) && b[0] == progressVersion {
		r := intReader{rest: b[1+copy(p.Topic[:], b[1:]):]}
		if current := time.Unix(r.next(), r.next()); !current.IsZero() {
			p.Current = current
		}
		p.floor = r.next()
		p.Next, p.firsts = readPairs[int32](&r), readPairs[int64](&r)
		if !r.short && len(r.rest) == 0 && p.floor >= 0 {
			return p, nil
		}
	}
	return progress{}, fmt.Errorf("%w: its checkpoint is malformed", kv.ErrDamaged)
}

func appendInts(b []byte, ints ...int64) []byte {
	for _, n := range ints {
		b = binary.AppendVarint(b, n)
	}
	return b
}

func appendPairs[K int32 | int64](b []byte, pairs map[K]int64) []byte {
	b = appendInts(b, int64(len(pairs)))
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		b = appendInts(b, int64(key), pairs[key])
	}
	return b
}

// intReader reads varints. Past the end it gives zeros and sets short.
type intReader struct {
	rest  []byte
	short bool
}

func (r *intReader) next() int64 {
	v, n := binary.Varint(r.rest)
	if n <= 0 {
		r.short = true
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

func readPairs[K int32 | int64](r *intReader) map[K]int64 {
	pairs := map[K]int64{}
	for n := r.next(); n > 0 && !r.short; n-- {
		key := K(r.next())
		pairs[key] = r.next()
	}
	return pairs
}
