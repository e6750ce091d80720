package state

import (
	"bytes"
	"hash/maphash"
)

// filter is a Bloom filter that keeps all the bits of a hash in one word, so that asking it costs one
// cache miss. Its length is a power of two, or zero for one that rules nothing out.
type filter []uint64

// hashesPerWord leaves each hash at least 16 bits, which lets through under 1% of those that are absent.
const hashesPerWord = 4

func filterHash(b []byte) uint64 { return maphash.Bytes(hashSeed, b) }

func filterWords(hashes int64) int {
	words := 1
	for int64(words)*hashesPerWord < hashes {
		words *= 2
	}
	return words
}

func filterBits(hash uint64) uint64 {
	return 1<<(hash>>58) | 1<<(hash>>52&63) | 1<<(hash>>46&63) | 1<<(hash>>40&63) | 1<<(hash>>34&63)
}

func (f filter) add(hash uint64) { f[hash&uint64(len(f)-1)] |= filterBits(hash) }

func (f filter) mayHave(hash uint64) bool {
	bits := filterBits(hash)
	return len(f) == 0 || f[hash&uint64(len(f)-1)]&bits == bits
}

// folded returns a filter of at most that many words, a power of two or zero, which lets through all that f does.
func (f filter) folded(words int) filter {
	switch {
	case words >= len(f):
		return f
	case words == 0:
		return nil
	}
	small := make(filter, words)
	for i, word := range f {
		small[i&(words-1)] |= word
	}
	return small
}

// stem returns key up to the first two zero bytes that follow its first byte, with them, or nil if it has none.
// Windows and joins store rows under a tag, a record's key that ends so, and a time, and scan one record key at a time.
// Whatever the layout, a key that starts with a stem has that stem.
func stem(key []byte) []byte {
	for i := 1; i+1 < len(key); i += 2 {
		n := bytes.IndexByte(key[i:len(key)-1], 0)
		if n < 0 {
			break
		}
		if i += n; key[i+1] == 0 {
			return key[:i+2]
		}
	}
	return nil
}

// sharedStem returns the stem of every key between from and to, or nil if they may differ.
func sharedStem(from, to []byte) []byte {
	if s := stem(from); bytes.HasPrefix(to, s) {
		return s
	}
	return nil
}
