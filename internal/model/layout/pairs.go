package layout

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

// Side is one of the two streams of a join.
type Side byte

// The sides.
const (
	LeftSide Side = iota
	RightSide
)

// Other returns the opposite side.
func (s Side) Other() Side { return 1 - s }

// JoinBounds is the arithmetic of a join of two streams, in milliseconds.
type JoinBounds struct {
	// Ahead is, for each side, how much later than its record a partner may be. One of them may be negative.
	Ahead [2]int64
	// Grace is that which the store was made with.
	Grace int64
}

// Partners returns the first and last time at which a record may have a partner.
func (b JoinBounds) Partners(s Side, time int64) (from, to int64) {
	return time - b.Ahead[s.Other()], time + b.Ahead[s]
}

// Open returns for how long after its own time a record's window is open.
func (b JoinBounds) Open(s Side) int64 { return b.Reach(s) + b.Grace }

// Reach returns how long after its own time a record may still get a partner.
func (b JoinBounds) Reach(s Side) int64 { return max(b.Ahead[s], 0) }

// Span returns how long before the end of a record's reach its partners may be.
func (b JoinBounds) Span() int64 { return b.Reach(LeftSide) + b.Reach(RightSide) }

// The key of a record's value starts with its Side. These start that of a record without a partner, before and after
// it has been emitted alone.
const unmatchedTag, aloneTag = 2, 3

// Pairs is one task's store of a join of two streams. It has each record's value by side, key, time and
// arrival; and for a record that needs a result even without a partner, an entry by when its window closes.
type Pairs struct {
	// Accepts, if set, says whether a stored record of a side is a partner of the one that is being matched.
	Accepts func(s Side, value []byte) bool
	// Once gives each left record only its first partner. Those without one must be added as unmatched.
	Once bool

	store    kv.Store
	bounds   JoinBounds
	segments Segments
	task     int32
	due      int64 // no unmatched record's window is open until before this

	from, to, key, value []byte
	arrival              [arrivalSize]byte
	match                match
	each                 func(key, value []byte) bool // meet, bound once so that a Match allocates nothing
}

// match is the Match under way.
type match struct {
	side   Side // that of the partners
	prefix int  // the size of their keys up to the time
	settle bool
	enough func() bool
	visit  func(time int64, value, alone []byte) error
	rest   []byte
	failed error
	// over says that a left record has had its one partner.
	over bool
}

// OpenPairs returns the writer of a store, which must have no other.
func OpenPairs(store kv.Store, b JoinBounds, segments int64, task int32) *Pairs {
	p := &Pairs{store: store, bounds: b, segments: Segments(segments), task: task}
	p.each = p.meet
	return p
}

// Add stores a record. If unmatched is set, Close yields it unless Match has found it by then.
func (p *Pairs) Add(s Side, time int64, w Waiting, unmatched bool) error {
	arrival, err := nextArrival(p.store, &p.arrival)
	if err != nil {
		return err
	}
	p.key = append(appendPairKey(p.key[:0], s, w.Key, time), arrival...)
	if err := p.store.Put(p.segments.Of(time), p.key, w.Value); err != nil || !unmatched {
		return err
	}
	until := time + p.bounds.Open(s)
	p.due, p.value = min(p.due, until), w.Append(p.value[:0])
	return p.store.Put(p.segments.Of(until), p.keyOf(unmatchedTag, until, s, arrival), p.value)
}

func appendPairKey(dst []byte, s Side, key []byte, time int64) []byte {
	return AppendTime(AppendKey(append(dst, byte(s)), key), time)
}

func (p *Pairs) keyOf(tag byte, until int64, s Side, arrival []byte) []byte {
	p.key = append(append(AppendTime(append(p.key[:0], tag), until), byte(s)), arrival...)
	return p.key
}

// Match visits the partners of a record, by time and then by arrival. A value is valid during its visit. settle says
// that the partners' side may have unmatched records. alone is the name of one that has been emitted as such, or nil.
//
// If enough says so before a partner, Match returns that one's place, and a call with it as its start goes on from there.
func (p *Pairs) Match(
	s Side, key []byte, time int64, settle bool, start []byte, enough func() bool, visit func(time int64, value, alone []byte) error,
) (rest []byte, err error) {
	from, to := p.bounds.Partners(s, time)
	p.from, p.to = appendPairKey(p.from[:0], s.Other(), key, from), appendPairKey(p.to[:0], s.Other(), key, to+1)
	prefix := len(p.from) - TimeSize
	if len(start) > 0 {
		p.from = append(p.from[:prefix], start...)
	}
	m := &p.match
	*m = match{side: s.Other(), prefix: prefix, settle: settle, enough: enough, visit: visit}
	for _, segment := range p.segments.Between(p.store.Segments(), from, to) {
		if err := p.store.Scan(kv.Range{Segment: segment, From: p.from, To: p.to}, p.each); err != nil || m.failed != nil || m.rest != nil || m.over {
			return m.rest, cmp.Or(err, m.failed)
		}
	}
	return nil, nil
}

// meet is given a partner's row, and reports whether the match goes on.
func (p *Pairs) meet(key, value []byte) bool {
	m := &p.match
	if m.enough() {
		m.rest = bytes.Clone(key[m.prefix:])
		return false
	}
	if p.Accepts != nil && !p.Accepts(m.side, value) {
		return true
	}
	var alone []byte
	var first bool
	at, arrival, err := CutTime(key[m.prefix:])
	if err == nil && m.settle {
		alone, first, err = p.settle(at+p.bounds.Open(m.side), m.side, arrival)
	}
	if err == nil && (first || !p.Once || m.side == RightSide) {
		err = m.visit(at, value, alone)
	}
	m.failed, m.over = err, p.Once && m.side == RightSide
	return err == nil && !m.over
}

// settle forgets that a record had no partner, and reports whether that was so.
func (p *Pairs) settle(until int64, s Side, arrival []byte) (alone []byte, first bool, err error) {
	for _, tag := range [...]byte{unmatchedTag, aloneTag} {
		segment, key := p.segments.Of(until), p.keyOf(tag, until, s, arrival)
		stored, err := p.store.Get(segment, key)
		if err != nil {
			return nil, false, err
		}
		if stored == nil {
			continue
		}
		if tag == aloneTag {
			alone = resultName(stored, arrival, p.task)
		}
		return alone, true, p.store.Put(segment, key, nil)
	}
	return nil, false, nil
}

// Close removes and then visits each unmatched record whose window has closed by now, in the order of closing.
// It stops short when full says so. Call it outside any unit, and start one in visit,
// which owns what it is given.
func (p *Pairs) Close(now int64, full func() bool, visit func(Unmatched) error) (done bool, err error) {
	for after := []byte(nil); p.due < now; {
		key, value, err := p.firstUnmatched(after)
		if err != nil {
			return false, err
		}
		if key == nil {
			p.due = record.EndOfTime
			break
		}
		until, rest, err := CutTime(key[1:])
		if err != nil || len(rest) == 0 || Side(rest[0]) > RightSide {
			return false, fmt.Errorf("an unmatched record has a bad key: %w", kv.ErrDamaged)
		}
		if p.due = until; until >= now {
			break
		}
		if after != nil && full() {
			return false, nil
		}
		w, err := ParseWaiting(value)
		if err == nil {
			err = p.store.Put(p.segments.Of(until), key, nil)
		}
		if s := Side(rest[0]); err == nil {
			err = visit(Unmatched{w, s, until - p.bounds.Open(s), rest[1:]})
		}
		if after = key; err != nil {
			return false, err
		}
	}
	return true, nil
}

// Unmatched is a record that found no partner in time.
type Unmatched struct {
	Waiting
	Side    Side
	Time    int64
	Arrival []byte
}

// Remember notes that a record has been emitted alone, for a partner that may come all the same. It returns a name that no other
// such result has, given the graph.Runtime.Sender of the task.
func (p *Pairs) Remember(u Unmatched, sender int32) (name []byte, err error) {
	until, stored := u.Time+p.bounds.Open(u.Side), []byte{}
	if name = resultName(nil, u.Arrival, sender); sender != p.task {
		stored = name
	}
	return name, p.store.Put(p.segments.Of(until), p.keyOf(aloneTag, until, u.Side, u.Arrival), stored)
}

// resultName returns a copy of the name that is stored or, if none is, the one made of an arrival and a task.
func resultName(stored, arrival []byte, task int32) []byte {
	if len(stored) > 0 {
		return bytes.Clone(stored)
	}
	return binary.AppendUvarint(bytes.Clone(arrival), uint64(task))
}

// Expire drops the partners of the records whose last partner is before a time.
func (p *Pairs) Expire(before int64) { p.store.DropBefore(p.segments.Of(before - p.bounds.Span())) }

// firstUnmatched returns a copy of the first entry at or after from, or if that is nil, at or after due.
func (p *Pairs) firstUnmatched(from []byte) (key, value []byte, err error) {
	if from == nil {
		from = AppendTime([]byte{unmatchedTag}, p.due)
	}
	for _, segment := range p.segments.Between(p.store.Segments(), p.due, record.EndOfTime) {
		err = p.store.Scan(kv.Range{Segment: segment, From: from, To: []byte{aloneTag}}, func(k, v []byte) bool {
			key, value = bytes.Clone(k), bytes.Clone(v)
			return false
		})
		if key != nil || err != nil {
			break
		}
	}
	return key, value, err
}
