package record

import "encoding/binary"

// Place returns the partition, among n, that Java's producer gives to key.
// It is also the task that owns the key.
func Place(key []byte, n int) int32 {
	hash := murmur2(key) & 0x7fffffff
	if n&(n-1) == 0 { // dividing takes as long as hashing a short key
		return int32(hash & uint32(n-1))
	}
	return int32(hash % uint32(n))
}

// murmur2 is MurmurHash2 with Kafka's seed. sarama's own is reachable only through a
// partitioner that needs a message for each key.
func murmur2(key []byte) uint32 {
	const seed, m = 0x9747b28c, 0x5bd1e995
	h := seed ^ uint32(len(key))
	for ; len(key) >= 4; key = key[4:] {
		k := binary.LittleEndian.Uint32(key) * m
		h = h*m ^ (k^k>>24)*m
	}
	if len(key) > 0 {
		for i, b := range key {
			h ^= uint32(b) << (8 * i)
		}
		h *= m
	}
	h = (h ^ h>>13) * m
	return h ^ h>>15
}
