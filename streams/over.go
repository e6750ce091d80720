package streams

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"github.com/levada-streams/levada/internal/model/layout"
)

// Framed is a record's value with the aggregate of its frame.
type Framed[V, A any] struct {
	Value     V
	Aggregate A
	// Withdrawn takes back the result for this record, which was itself a result and has been corrected.
	Withdrawn bool
}

// Over gives one result for each record, in order of event time: the aggregate of the record and those before it in its frame,
// which is [Rows], [Within] or [AllRows]. A record with the same time that comes later in the order is not in it.
//
// The aggregate starts as the zero A. add puts a record in, and remove takes the oldest out; with AllRows it may be nil.
// Both may change the aggregate in place. With a [StoreOptions.TTL], a key that counts rows starts afresh after a longer gap.
func Over[K, V, A any](s Stream[K, V], name string, frame Frame, add, remove func(K, A, V) (A, error)) Stream[K, Framed[V, A]] {
	in := s.erased().need("Over", add == nil || remove == nil && frame.kind != allRows)
	fill := func(into ref, f Framed[ref, ref]) {
		*into.(*Framed[V, A]) = Framed[V, A]{*f.Value.(*V), *f.Aggregate.(*A), f.Withdrawn}
	}
	return Stream[K, Framed[V, A]]{flow: over(in, name, frame, adding(add), adding(remove).add, unchosen[Framed[V, A]](), fill)}
}

func over(s *flow, name string, frame Frame, f *folding, remove fold, results *codec, fill func(ref, Framed[ref, ref])) *flow {
	t := s.topology()
	frame.check(t, "Over", name, lastRows, timeSpan, allRows)
	sums := codecFor(t, f.sums)
	return ordering{op: "Over", name: name, frame: frame, results: results, sums: sums, expires: frame.kind == timeSpan, open: func(l *timeline) orderedStep {
		o := &framing{timeline: l, sums: openSums(l.at, l.store, sums).values.slot(), add: f.add, remove: remove, fill: fill, room: results.new()}
		if o.cover = openCover(l); o.cover != nil {
			return struct {
				*framing
				*cover
			}{o, o.cover}
		}
		return o
	}}.inOrder(s)
}

// framing is Over in one task. An event's result is its aggregate, its state the size of its frame, and it needs the frame's first record.
type framing struct {
	timeline    *timeline
	sums        slot
	add, remove fold
	cover       *cover // nil unless the aggregates have collections
	fill        func(ref, Framed[ref, ref])
	room        ref
}

// frameSoFar is a frame on its way from one record's to the next's. sum is nil if it is empty.
type frameSoFar struct {
	first place
	size  int64
	sum   ref
}

func (o *framing) outcome(key ref, prev, e *event, scratch []byte) (out layout.Outcome, soFar []byte, err error) {
	l := o.timeline
	f, err := o.start(prev, e, scratch)
	if err != nil {
		return out, nil, err
	}
	done, err := o.shrink(key, &f, e)
	if done && err == nil && o.cover != nil {
		done, err = o.cover.moveTo(f.first, e)
	}
	if err != nil {
		return out, nil, err
	}
	if !done {
		soFar, err = o.append(binary.AppendVarint(layout.AppendPlace(nil, f.first), f.size), f.sum)
		return out, soFar, err
	}
	value, err := l.values.parse(bytes.Clone(e.Value)) // the aggregate may keep a part of it, and change that
	if err == nil {
		err = o.add(o.sums.room, key, f.sum, value)
	}
	if err == nil && o.cover != nil {
		err = o.cover.summarize(o.sums.room)
	}
	if err != nil {
		return out, nil, err
	}
	if out.Needs, out.State = f.first, binary.AppendVarint(nil, f.size+1); l.frame.kind == allRows && !o.cover.restarts() {
		out.Needs = e.Place
	}
	out.Result, err = o.append([]byte{}, o.sums.room)
	return out, nil, err
}

// start returns the frame of the record before e, or what an earlier unit has left of it.
func (o *framing) start(prev, e *event, scratch []byte) (f frameSoFar, err error) {
	var sum []byte
	switch {
	case scratch != nil:
		var width int
		f.first, scratch, err = layout.CutPlace(scratch)
		f.size, width = binary.Varint(scratch)
		sum = scratch[max(width, 0):]
	case prev != nil:
		f.size, _ = binary.Varint(prev.State)
		f.first, sum = prev.Needs, prev.Result
	default:
		f.first = e.Place
	}
	if f.size > 0 && err == nil {
		if f.sum, err = o.sums.parse(bytes.Clone(sum)); err == nil && f.sum != o.sums.room {
			o.sums.copy(o.sums.room, f.sum)
			f.sum = o.sums.room
		}
	}
	return f, err
}

// shrink takes out some of the records that e's frame does not have, and reports whether that was all.
func (o *framing) shrink(key ref, f *frameSoFar, e *event) (done bool, err error) {
	l := o.timeline
	fits := func() bool {
		if l.frame.kind == lastRows {
			return f.size < int64(l.frame.rows[0])
		}
		return l.frame.kind == allRows || f.first.Time >= e.Time-l.span
	}
	if fits() {
		return true, nil
	}
	left := sweepStep
	err = l.events.From(f.first, func(oldest *event) (bool, error) {
		if f.first = oldest.Place; fits() || left == 0 {
			return false, nil
		}
		if left, f.size = left-1, f.size-1; f.size == 0 {
			f.sum = nil
			return true, nil
		}
		value, err := l.values.parse(oldest.Value)
		if err != nil {
			return false, err
		}
		return true, o.remove(f.sum, key, f.sum, value)
	})
	return fits(), err
}

func (o *framing) append(dst []byte, sum ref) ([]byte, error) {
	if sum == nil {
		return dst, nil
	}
	start := len(dst)
	dst, err := o.sums.append(dst, sum)
	if err == nil && o.sums.survival.due() {
		err = o.sums.survival.check(o.sums.codec, sum, dst[start:])
	}
	return dst, err
}

func (o *framing) result(e *event, of edition) (ref, error) {
	value, err := o.timeline.values.parse(e.Value)
	sum, sumErr := o.sums.parse(of.result)
	if err = cmp.Or(err, sumErr); err != nil {
		return nil, err
	}
	o.fill(o.room, Framed[ref, ref]{value, sum, of.withdrawn})
	return o.room, nil
}
