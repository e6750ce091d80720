package delta

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/model/kv"
)

// What the operators store and send is a list of parts: numbers as signed varints, and texts after their lengths.

func appendNumbers(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = binary.AppendVarint(dst, n)
	}
	return dst
}

func appendTexts[T ~string | ~[]byte](dst []byte, texts ...T) []byte {
	for _, text := range texts {
		dst = append(appendNumbers(dst, int64(len(text))), text...)
	}
	return dst
}

// parts reads such a list. After an error it gives zero values.
type parts struct {
	rest []byte
	err  error
}

var errCutShort = fmt.Errorf("a stored row or change is cut short: %w", kv.ErrDamaged)

func (p *parts) number() int64 {
	n, size := binary.Varint(p.rest)
	if size <= 0 {
		p.rest, p.err = nil, errCutShort
		return 0
	}
	p.rest = p.rest[size:]
	return n
}

// bytes points into the list.
func (p *parts) bytes() (b []byte) {
	size := p.number()
	if size < 0 || size > int64(len(p.rest)) {
		p.rest, p.err = nil, errCutShort
		return nil
	}
	b, p.rest = p.rest[:size], p.rest[size:]
	return b
}

func (p *parts) row() Row { return Row(p.bytes()) }

// countAt returns the number that a key's value starts with, or 0 if it has none.
func countAt(store kv.Store, segment int64, key []byte) (int64, error) {
	stored, err := store.Get(segment, key)
	if stored == nil {
		return 0, err
	}
	p := parts{rest: stored}
	return p.number(), p.err
}

// addCount adds to that number, and returns the sum. It stores the texts after it, or nothing if it is 0.
func addCount(store kv.Store, segment int64, key []byte, more int64, texts ...Row) (int64, error) {
	count, err := countAt(store, segment, key)
	if count += more; err != nil {
		return 0, err
	} else if count == 0 {
		return 0, store.Put(segment, key, nil)
	}
	return count, store.Put(segment, key, appendTexts(appendNumbers(nil, count), texts...))
}

// scan is kv.Reader's, for a visit that can fail.
func scan(store kv.Store, r kv.Range, visit func(key, value []byte) (more bool, err error)) (err error) {
	failure := store.Scan(r, func(key, value []byte) (more bool) {
		more, err = visit(key, value)
		return more && err == nil
	})
	if failure != nil {
		return failure
	}
	return err
}

// afterAll returns a key that is above a prefix with any id and number of a copy after it. Unlike layout.PrefixEnd it keeps the
// prefix, which lets the store serve a scan from its index of that prefix.
func afterAll(prefix []byte) []byte { return slices.Concat(prefix, highest) }

var highest = bytes.Repeat([]byte{0xff}, idSize+copySize+1)
