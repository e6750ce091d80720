package streams

import (
	"cmp"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// pairing is a join of two streams in one task.
type pairing struct {
	keys   keyer
	pairs  *layout.Pairs
	bounds layout.JoinBounds
	// moreGrace is how much longer the grace is than the one that the store was made with.
	moreGrace int64
	keeps     [2]bool // for each side, whether a record without a partner has a result
	clock     *graph.Clock
	cutoff    *cutoff
	// tracked says that such a result is to be identified, and retracts that it is to be taken back if a partner comes.
	tracked, retracts bool
	// turn counts the results that have been taken back since the task started.
	turn       uint64
	alone      [2]func(layout.Unmatched) error
	unfinished *unfinished
	// resume goes on with an unfinished record of each side.
	resume [2]func(rest) error
	next   emit
	result ref
	buf    []byte
}

func (p *pairing) open(s *graph.Store) {
	at, stored := p.keys.at, p.bounds
	stored.Grace = at.Layout(s).Grace
	p.pairs, p.moreGrace = layout.OpenPairs(at.Store(s), stored, at.Layout(s).Segments, at.Partition()), p.bounds.Grace-stored.Grace
	p.clock.Advance = p.advance
	p.unfinished = openUnfinished(at, s, func(r rest) error { return p.resume[r.progress[0]&1](r) })
	p.clock.Earliest = func(now int64, corrections bool) int64 {
		if corrections {
			return now - p.cutoff.reach - p.bounds.Span()
		}
		return now - at.node.Hold
	}
}

func (p *pairing) advance() (done bool, err error) {
	at := p.keys.at
	done, err = p.pairs.Close(p.clock.Time-p.moreGrace, at.Full, func(u layout.Unmatched) error {
		return at.Attempt(func() error { return p.alone[u.Side](u) })
	})
	if done {
		p.pairs.Expire(p.cutoff.settled())
	}
	return done, err
}

// identify returns the Extra of the result for a record without a partner.
func (p *pairing) identify(time int64, name []byte) *graph.Extra {
	id := append(layout.AppendTime(nil, time), name...)
	return &graph.Extra{Result: layout.AppendKey(id, []byte(p.keys.at.node.Name)), Start: time, End: time}
}

// pairSide is a pairing as one side sees it.
type pairSide struct {
	*pairing
	side   layout.Side
	own    slot
	others slot
	join   func(into, own, other ref) error
	late   emit

	// current is the record that is meeting its partners. heavy and visit are bound once, so that it allocates nothing.
	current seeker
	heavy   func() bool
	visit   func(time int64, stored, alone []byte) error
}

type seeker struct {
	key, value ref
	stamp      stamp
	matched    bool
	// failure is that of the joiner's test on the partner that is about to be visited.
	failure error
}

// stillAlone marks, beside its side, an unfinished record that has begun its match and found no partner so far.
const stillAlone = 2

func (p *pairing) newSide(side layout.Side, own, others slot, join func(into, own, other ref) error, late emit) *pairSide {
	s := &pairSide{pairing: p, side: side, own: own, others: others, join: join, late: late, heavy: p.unfinished.heavy}
	s.visit, p.alone[side], p.resume[side] = s.meet, s.alone, s.goOn
	return s
}

func (p *pairSide) take(key, value ref, s stamp) error {
	b, err := p.keys.needIf(p.keeps[p.side], key, s)
	if b == nil {
		return err
	}
	if s.Time+p.bounds.Reach(p.side) < p.cutoff.of(&s) || corrects(&s) {
		return p.late(key, value, s)
	}
	if p.unfinished.busy() {
		return p.leave(b, value, s, nil, false)
	}
	return p.match(key, b, value, s, nil, false)
}

// leave stores a record that has yet to meet its partners from a place on.
func (p *pairSide) leave(key []byte, value ref, s stamp, place []byte, matched bool) (err error) {
	p.keys.at.enter()
	if p.buf, err = p.own.append(p.buf[:0], value); err != nil {
		return err
	}
	progress := append([]byte{byte(p.side)}, place...)
	if place != nil && !matched {
		progress[0] |= stillAlone
	}
	return p.unfinished.leave(key, p.buf, s, progress)
}

func (p *pairSide) goOn(r rest) error {
	key, value, _, err := revive(p.keys.slot, p.own, 0, r.Waiting)
	if err != nil {
		return err
	}
	return p.match(key, r.Key, value, r.stamp, r.progress[1:], len(r.progress) > 1 && r.progress[0]&stillAlone == 0)
}

// match pairs a record with its partners from a place on, and then stores it.
func (p *pairSide) match(key ref, b []byte, value ref, s stamp, start []byte, matched bool) error {
	at := p.keys.at
	p.current = seeker{key: key, value: value, stamp: s, matched: matched}
	place, err := p.pairs.Match(p.side, b, s.Time, p.keeps[p.side.Other()], start, p.heavy, p.visit)
	if err != nil {
		return err
	}
	if place != nil {
		return p.leave(b, value, s, place, p.current.matched)
	}
	at.enter()
	if p.buf, err = p.own.append(p.buf[:0], value); err != nil {
		return err
	}
	unmatched := !p.current.matched && p.keeps[p.side]
	if unmatched && s.Time+p.bounds.Open(p.side) < p.clock.Time {
		at.Recall(at.node)
	}
	return p.pairs.Add(p.side, s.Time, layout.Waiting{Key: b, Value: p.buf, From: s.From, Headers: s.Headers()}, unmatched)
}

// accepts leaves a failure for pair to return, which runs under the error policy.
func (p *pairSide) accepts(test func(l, r ref) (bool, error), stored []byte) (ok bool) {
	p.keys.at.enter()
	partner, err := p.others.parse(stored)
	if err == nil && p.side == layout.LeftSide {
		ok, err = test(p.current.value, partner)
	} else if err == nil {
		ok, err = test(partner, p.current.value)
	}
	p.current.failure = err
	return ok || err != nil
}

func (p *pairSide) meet(time int64, stored, alone []byte) error {
	if p.current.matched = true; p.unfinished.resumed() {
		return p.keys.at.Attempt(func() error { return p.pair(time, stored, alone) })
	}
	return p.pair(time, stored, alone)
}

// pair emits the result for the current record and a partner. alone is the name of the partner's result if that has been emitted without one.
func (p *pairSide) pair(time int64, stored, alone []byte) error {
	key, value, s := p.current.key, p.current.value, p.current.stamp
	p.keys.at.enter()
	partner, err := p.others.parse(stored)
	if err := cmp.Or(err, p.current.failure); err != nil {
		return err
	}
	if err := p.join(p.result, value, partner); err != nil {
		return err
	}
	if p.pairs.Once && p.side == layout.LeftSide { // which partner comes first is chance
		time = s.Time
	} else if p.pairs.Once {
		s.Time = time
	}
	// Which of the two came second is chance, so the result is judged by neither's partition.
	s = stamp{Time: max(s.Time, time), PartitionTime: record.NoTime, From: s.From}.WithHeaders(s.Headers())
	if alone != nil {
		s = s.WithHeaders(slices.Concat(s.Headers(), revision(1)))
	}
	if alone != nil && p.retracts {
		p.turn++
		s = s.WithExtra(&graph.Extra{Turn: p.turn})
	}
	if err := p.next(key, p.result, s); err != nil || alone == nil || !p.retracts {
		return err
	}
	p.keys.at.enter()
	if err := p.join(p.result, nil, partner); err != nil {
		return err
	}
	retraction := p.identify(time, alone)
	s.Time, retraction.Retracts, retraction.Turn = time, true, p.turn
	s = s.WithExtra(retraction)
	return p.next(key, p.result, s)
}

// alone emits the result for a record that found no partner.
func (p *pairSide) alone(u layout.Unmatched) error {
	p.keys.at.enter()
	key, value, s, err := revive(p.keys.slot, p.own, u.Time, u.Waiting)
	if err != nil {
		return err
	}
	if err := p.join(p.result, value, nil); err != nil {
		return err
	}
	// Its last possible partner is not late until that one's own window has closed.
	if _, last := p.bounds.Partners(p.side, u.Time); last+p.bounds.Reach(p.side.Other()) >= p.cutoff.settled() {
		name, err := p.pairs.Remember(u, p.keys.at.Sender())
		if err != nil {
			return err
		}
		if p.tracked {
			s = s.WithExtra(p.identify(u.Time, name))
		}
	}
	return p.next(key, p.result, s)
}

// revive decodes a record that a join has held back.
func revive(keys, values slot, time int64, w layout.Waiting) (key, value ref, s stamp, err error) {
	if key, err = keys.decode(w.Key); err == nil {
		value, err = values.parse(w.Value)
	}
	return key, value, stamp{Time: time, PartitionTime: record.NoTime, From: w.From}.WithHeaders(w.Headers), err
}
