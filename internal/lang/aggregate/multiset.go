package aggregate

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
)

// multiset is one field's values, in order, each with how often it occurs. It lies in a collection: a header under the field's
// prefix, and an entry for each distinct value after that.
//
// The header has a cursor, which knows how many values lie before it. One value more or less moves a percentile by one
// place at most, so the cursor finds it again in a step or two, however many values there are.
type multiset struct {
	stored graph.Collection
	prefix []byte

	size, distinct int64
	cursor         []byte
	before         int64
	// serial counts the inputs of first and last, whose order settles a tie.
	serial int64
}

// entry is a value with how often it occurs. The value is empty where only the count matters.
type entry struct {
	count int64
	value jsonval.Value
}

func parseEntry(stored []byte) entry {
	count, size := binary.Uvarint(stored)
	return entry{int64(count), jsonval.Value(stored[max(size, 0):])}
}

func openMultiset(c graph.Collection, field string) (*multiset, error) {
	m := &multiset{stored: c, prefix: prefixOf(field)}
	header, err := c.Get(m.prefix)
	if header == nil {
		return m, err
	}
	for _, n := range m.numbers() {
		value, size := binary.Uvarint(header)
		if size <= 0 {
			return nil, errDamaged
		}
		*n, header = int64(value), header[size:]
	}
	m.cursor = bytes.Clone(header)
	return m, nil
}

func prefixOf(field string) []byte { return slices.Clip(appendText(nil, field)) }

func (m *multiset) numbers() [4]*int64 {
	return [...]*int64{&m.size, &m.distinct, &m.before, &m.serial}
}

func (m *multiset) save() error {
	if m.size == 0 {
		return m.stored.Put(m.prefix, nil)
	}
	header := make([]byte, 0, 16+len(m.cursor))
	for _, n := range m.numbers() {
		header = binary.AppendUvarint(header, uint64(*n))
	}
	return m.stored.Put(m.prefix, append(header, m.cursor...))
}

func (m *multiset) key(place []byte) []byte { return slices.Concat(m.prefix, []byte{0}, place) }

func (m *multiset) get(place []byte) (entry, error) {
	stored, err := m.stored.Get(m.key(place))
	return parseEntry(stored), err
}

// add adds to how often the value at a place occurs. A negative count takes some away.
func (m *multiset) add(place []byte, more entry) error {
	was, err := m.get(place)
	if err != nil {
		return err
	}
	var stored []byte
	switch count := was.count + more.count; {
	case count < 0:
		return errDamaged
	case count == 0:
		m.distinct--
	default:
		if stored = append(binary.AppendUvarint(nil, uint64(count)), more.value...); was.count == 0 {
			m.distinct++
		}
	}
	if m.size += more.count; bytes.Compare(place, m.cursor) < 0 {
		m.before += more.count
	}
	return m.stored.Put(m.key(place), stored)
}

// scan visits the entries from a place on or, in reverse, those before it. The place is lent.
func (m *multiset) scan(place []byte, reverse bool, visit func(place []byte, e entry) bool) error {
	from, to := m.key(place), append(m.prefix, 1)
	if reverse {
		from, to = m.key(nil), from
	}
	return m.stored.Scan(from, to, reverse, func(key, stored []byte) bool { return visit(key[len(m.prefix)+1:], parseEntry(stored)) })
}

// seek moves the cursor to the value that has so many before it, and returns its entry.
func (m *multiset) seek(rank int64) (found entry, err error) {
	back := rank < m.before
	if !back {
		if found, err = m.get(m.cursor); rank < m.before+found.count || err != nil {
			return found, err
		}
	}
	found = entry{}
	err = m.scan(m.cursor, back, func(place []byte, e entry) bool {
		if back {
			m.before -= e.count
		} else {
			m.before += found.count
		}
		m.cursor, found = bytes.Clone(place), e
		return rank < m.before || rank >= m.before+e.count
	})
	if err == nil && (rank < m.before || rank >= m.before+found.count) {
		err = errDamaged
	}
	if err != nil {
		return entry{}, err
	}
	return found, m.save()
}

// percentile interpolates, exactly, between the two values around a fraction of the way from the least to the greatest.
func (m *multiset) percentile(fraction decimal.Number) (jsonval.Value, error) {
	position, err := fraction.Mul(decimal.Int(m.size - 1))
	if err != nil {
		return "", err
	}
	rank := int64(position.Float64())
	if decimal.Int(rank).Cmp(position) > 0 {
		rank--
	}
	low, err := m.seek(rank)
	if err != nil || position.Cmp(decimal.Int(rank)) == 0 || rank+1 < m.before+low.count {
		return low.value, err
	}
	var high entry
	err = m.scan(append(slices.Clip(m.cursor), 0), false, func(_ []byte, e entry) bool {
		high = e
		return false
	})
	a, errLow := decimal.Parse(string(low.value))
	b, errHigh := decimal.Parse(string(high.value))
	part, errPart := position.Sub(decimal.Int(rank))
	gap, errGap := b.Sub(a)
	step, errStep := gap.Mul(part)
	between, errBetween := a.Add(step)
	return jsonval.Value(between.String()), cmp.Or(err, errLow, errHigh, errPart, errGap, errStep, errBetween)
}

// firstAtLeast returns the first value that has a fraction of all up to itself. It multiplies as floats, as PostgreSQL does.
func (m *multiset) firstAtLeast(fraction decimal.Number) (jsonval.Value, error) {
	found, err := m.seek(max(int64(math.Ceil(fraction.Float64()*float64(m.size))), 1) - 1)
	return found.value, err
}

// all returns the values as an array.
func (m *multiset) all() (jsonval.Value, error) {
	var list []byte
	err := m.scan(nil, false, func(_ []byte, e entry) bool {
		for ; e.count > 0 && len(list) <= MaxCollected; e.count-- {
			list = append(append(list, ','), e.value...)
		}
		return len(list) <= MaxCollected
	})
	if len(list) > MaxCollected {
		return "", fmt.Errorf("the %d values of the group take more than %d bytes: collect less of each row, or in smaller groups", m.size, MaxCollected)
	}
	return "[" + jsonval.Value(bytes.TrimPrefix(list, []byte{','})) + "]", err
}

// brief keeps long bytes within what a store takes as a key. Their order is then by their start and their hash.
func brief(b []byte) []byte {
	const kept = 64
	if len(b) < kept+sha256.Size {
		return b
	}
	sum := sha256.Sum256(b)
	return append(b[:kept:kept], sum[:]...)
}
