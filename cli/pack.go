package cli

import "encoding/binary"

// packed is numbers and byte strings on their way through a temporary file. Taking one consumes it.
type packed []byte

func (p packed) withNumber(n int64) packed { return binary.AppendVarint(p, n) }

func (p packed) withBytes(b []byte) packed {
	if b == nil { // which Kafka tells from empty
		return p.withNumber(-1)
	}
	return append(p.withNumber(int64(len(b))), b...)
}

func (p *packed) number() int64 {
	n, size := binary.Varint(*p)
	*p = (*p)[size:]
	return n
}

func (p *packed) bytes() (b []byte) {
	if n := p.number(); n >= 0 {
		b, *p = (*p)[:n], (*p)[n:]
	}
	return b
}

// appendOrdered appends n in a form whose bytes sort as the numbers do.
func appendOrdered(key []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(key, uint64(n)^1<<63)
}
