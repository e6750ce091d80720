package aggregate

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
)

// A value's hash chooses one of the registers, and its other bits give it a rank: one more than the zeros that they start with.
// The estimate's standard error is 1.04 over the root of the number of registers, or 0.8%.
const (
	registerBits = 14
	registers    = 1 << registerBits
	topRank      = 64 - registerBits + 1
	// blockBits is how many of a register's bits tell it from the others that are stored with it.
	blockBits = 6
)

// sketch is a HyperLogLog in a collection. Where values can leave, a register counts those of each rank, and not only has the greatest.
// A header says how many registers have each rank as their greatest, so a record reads one block and no more.
type sketch struct {
	stored graph.Collection
	prefix []byte
	ranks  [topRank + 1]int64 // that of rank 0 is not kept up
	dirty  bool
}

// mark says how many values have one rank in one register.
type mark struct {
	register uint16
	rank     byte
	count    int64
}

func markOf(v jsonval.Value, count int64) mark {
	hash := xxhash.Sum64String(string(v))
	return mark{uint16(hash >> (64 - registerBits)), byte(min(bits.LeadingZeros64(hash<<registerBits)+1, topRank)), count}
}

func openSketch(c graph.Collection, field string) (*sketch, error) {
	s := &sketch{stored: c, prefix: prefixOf(field)}
	header, err := c.Get(s.prefix)
	for rank := 1; len(header) > 0; rank++ {
		n, size := binary.Uvarint(header)
		if size <= 0 || rank > topRank {
			return s, errDamaged
		}
		s.ranks[rank], header = int64(n), header[size:]
	}
	return s, err
}

func changeSketch(c graph.Collection, field string, change func(*sketch) error) error {
	s, err := openSketch(c, field)
	if err == nil {
		err = change(s)
	}
	if err != nil || !s.dirty {
		return err
	}
	var header []byte
	for _, n := range s.ranks[1:] {
		header = binary.AppendUvarint(header, uint64(n))
	}
	if header = bytes.TrimRight(header, "\x00"); len(header) == 0 {
		header = nil
	}
	return c.Put(s.prefix, header)
}

// marksIn reads a block, which has for each mark the low bits of its register, its rank, and its count as a varint.
func marksIn(number byte, block []byte) (marks []mark, err error) {
	for marks = make([]mark, 0, len(block)/3+1); len(block) > 0; {
		count, size := binary.Uvarint(block[min(2, len(block)):])
		if size <= 0 || block[1] > topRank {
			return nil, errDamaged
		}
		marks, block = append(marks, mark{uint16(number)<<blockBits | uint16(block[0]), block[1], int64(count)}), block[2+size:]
	}
	return marks, nil
}

func greatestRank(marks []mark, register uint16) (rank byte) {
	for _, m := range marks {
		if m.register == register {
			rank = max(rank, m.rank)
		}
	}
	return rank
}

func (s *sketch) add(more mark, shrinks bool) error {
	number := byte(more.register >> blockBits)
	key := append(s.prefix, number)
	block, err := s.stored.Get(key)
	marks, bad := marksIn(number, block)
	was := greatestRank(marks, more.register)
	if err != nil || bad != nil || !shrinks && more.rank <= was {
		return cmp.Or(err, bad)
	}
	i := slices.IndexFunc(marks, func(m mark) bool { return m.register == more.register && (m.rank == more.rank || !shrinks) })
	switch {
	case i < 0:
		marks = append(marks, more)
	case !shrinks:
		marks[i] = more
	case marks[i].count+more.count == 0:
		marks = slices.Delete(marks, i, i+1)
	default:
		marks[i].count += more.count
	}
	if now := greatestRank(marks, more.register); now != was {
		s.ranks[was]--
		s.ranks[now]++
		s.dirty = true
	}
	block = nil
	for _, m := range marks {
		block = binary.AppendUvarint(append(block, byte(m.register&(1<<blockBits-1)), m.rank), uint64(m.count))
	}
	return s.stored.Put(key, block)
}

// absorb adds the sketch that the same field has in another collection. No value can leave either.
func (s *sketch) absorb(from graph.Collection) (bad error) {
	err := from.Scan(append(s.prefix, 0), layout.PrefixEnd(s.prefix), false, func(key, block []byte) bool {
		var marks []mark
		marks, bad = marksIn(key[len(s.prefix)], block)
		for i := 0; i < len(marks) && bad == nil; i++ {
			bad = s.add(marks[i], false)
		}
		return bad == nil
	})
	return cmp.Or(err, bad)
}

// estimate is Ertl's improved estimator (arXiv:1702.01284), which needs no table of corrections. It leaves out his term for
// registers at the top rank, which fewer than 2^50 values hardly reach.
func (s *sketch) estimate() int64 {
	sum, empty := 0.0, int64(registers)
	for rank := topRank; rank > 0; rank-- {
		sum, empty = (sum+float64(s.ranks[rank]))/2, empty-s.ranks[rank]
	}
	if empty == registers {
		return 0
	}
	x := float64(empty) / registers
	series := x
	for weight, last := 1.0, -1.0; series != last; weight *= 2 {
		x *= x
		last, series = series, series+float64(x*weight) // the conversion keeps a processor from fusing the two, so all agree
	}
	return int64(math.Round(registers * registers / (2 * math.Ln2) / (sum + float64(registers*series))))
}
