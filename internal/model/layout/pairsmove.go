package layout

import (
	"bytes"
	"slices"

	"github.com/levada-streams/levada/internal/model/move"
)

// MovePairs returns the move.Rule for the segments of a store of Pairs. Each record gets a new arrival, and takes along the entry
// that says that it has no partner. An entry that has outlived its record is needed only if it is yet to be emitted.
func MovePairs(b JoinBounds, segments int64) move.Rule {
	p := OpenPairs(nil, b, segments, 0)
	return func(m *move.Move, segment int64, key, value []byte) error {
		switch tag := TagOf(key); {
		case len(key) < 2+TimeSize+arrivalSize || tag > aloneTag:
			return move.ErrUnknown
		case tag == unmatchedTag:
			return p.moveOrphan(m, segment, key, value)
		case tag == aloneTag:
			return nil
		}
		return p.moveRecord(m, segment, key, value)
	}
}

func (p *Pairs) moveRecord(m *move.Move, segment int64, key, value []byte) error {
	owner, rest, err := CutKey(nil, key[1:])
	if err != nil {
		return err
	}
	time, arrival, err := CutTime(rest)
	if err != nil {
		return err
	}
	side, moved := Side(key[0]), NewArrival(m)
	until := time + p.bounds.Open(side)
	for _, tag := range [...]byte{unmatchedTag, aloneTag} {
		entry, err := m.Old.Get(p.segments.Of(until), p.keyOf(tag, until, side, arrival))
		if entry != nil && tag == aloneTag {
			entry = resultName(entry, arrival, m.Task)
		}
		if entry != nil {
			err = m.Put(owner, p.segments.Of(until), p.keyOf(tag, until, side, moved), entry)
		}
		if err != nil {
			return err
		}
	}
	return m.Put(owner, segment, slices.Concat(key[:len(key)-len(arrival)], moved), value)
}

func (p *Pairs) moveOrphan(m *move.Move, segment int64, key, value []byte) error {
	w, err := ParseWaiting(value)
	if err != nil {
		return err
	}
	until, rest, _ := CutTime(key[1:]) // the caller has checked its length
	side, arrival := Side(rest[0]&1), bytes.Clone(rest[1:])
	time := until - p.bounds.Open(side)
	if record, err := m.Old.Get(p.segments.Of(time), append(appendPairKey(nil, side, w.Key, time), arrival...)); record != nil || err != nil {
		return err
	}
	return m.Put(w.Key, segment, p.keyOf(unmatchedTag, until, side, NewArrival(m)), value)
}
