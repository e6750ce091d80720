package streams

import (
	"cmp"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// windowing is a windowed aggregation in one task: what all kinds of window have in common.
type windowing struct {
	timing
	keys    keyer
	sums    *aggregates
	members *members // nil unless its records may be corrected
	clock   *graph.Clock
	cutoff  *cutoff
	expire  func()
	final   bool
	closing *layout.Closing
	// emitted is the latest end of a window that has had its turn to be emitted. A change to one is emitted at once.
	emitted int64
	tallies *layout.Tallies // nil unless the results are final counts whose writes may wait
	next    emitChange
	late    emit
	// windowed makes the key of a result.
	windowed func(key ref, w layout.Window) ref
	// unfinished is set if a record has many windows, and inputs can store it.
	unfinished *unfinished
	inputs     slot

	began bool // the last fold was its window's first
	buf   []byte
}

// arrival is a record that is being added to its windows.
type arrival struct {
	key   ref
	bytes []byte // of the key
	value ref
	stamp stamp
	// since is its time too, unless it stands for a tally. Windows that end at closed or before do not take it.
	since, closed int64
}

// adder adds a record to its windows, and reports whether it missed one that had closed.
type adder func(*arrival) (late bool, err error)

// lastResult is the Extra of a result that nothing can correct.
var lastResult = &graph.Extra{Last: true}

func (o *windowing) open(store *graph.Store, inputs, values *codec, w Windows, needOld bool, f *folding, members *codec) {
	at := o.keys.at
	o.final, o.layout = w.onlyLast, o.layout.In(at.Layout(store).Segments)
	o.sums = openAggregates(at, store, values, needOld && !o.final, f)
	oneRow := w.shape == sessions || w.shape == hopping && w.advance == w.size
	o.sums.deferEncoding(store, inputs, o.final || !needOld && onlyWritesOut(at.node), oneRow) // a final result is a copy
	if o.closing = layout.NewClosing(o.sums.Store, o.layout); o.final {
		o.sums.fold = func(into, key, sum, value ref) error {
			o.began = sum == nil
			return f.add(into, key, sum, value)
		}
	}
	// A record's several windows might each keep a part of its value, and change it in place.
	o.sums.deferred = o.sums.deferred && (o.sums.plain || w.advance == w.size)
	o.sums.collections = openCollections(at, store, members != nil)
	if members != nil {
		o.members = openMembers(o.sums, o.keys.codec, members, o.replaceWhole)
	}
	o.cutoff = openCutoff(at, store, o.slack, o.kept, o.final)
	at.OnStart(o.findEmitted)
	o.clock.Advance, o.clock.Earliest = o.advanceTime, o.earliestResult
}

// findEmitted also deals with a job that has changed what it emits. Windows that have shown their updates go on doing so.
// Those that were waiting to close are emitted now, if updates are to be.
func (o *windowing) findEmitted() (err error) {
	if !o.final {
		o.emitted = record.EndOfTime
		return nil
	}
	if err := o.closing.Open(); err != nil {
		return err
	}
	if !o.cutoff.wasFinal {
		latest, err := o.layout.LatestEnd(o.sums)
		if latest != record.NoTime && err == nil {
			err = o.closing.Pass(latest)
		}
		if err != nil {
			return err
		}
	}
	o.emitted, err = o.closing.LastEnd()
	return err
}

func (o *windowing) earliestResult(now int64, corrections bool) int64 {
	switch {
	case corrections:
		return o.earliest(now - o.cutoff.reach)
	case o.final:
		return o.earliest(now - o.grace)
	}
	return now - o.grace
}

// taking returns the operator's handler.
func (o *windowing) taking(add adder) emit {
	var r arrival
	return func(key, value ref, s stamp) error {
		b, err := o.keys.need(key, s)
		if b == nil {
			return err
		}
		if o.members == nil && corrects(&s) {
			return o.late(key, value, s)
		}
		r = arrival{key, b, value, s, s.Time, o.cutoff.of(&s) - o.onTime}
		if late, err := add(&r); !late || err != nil {
			return err
		}
		return o.late(key, value, s)
	}
}

// addTo folds a record into one window, which need not exist yet.
func (o *windowing) addTo(r *arrival, w layout.Window) error {
	o.keys.at.enter()
	if err := o.collect(o.layout, r, w); err != nil {
		return err
	}
	if o.hadTurn(r.bytes, w) {
		return o.correct(r, w)
	}
	segment, stored := o.locate(o.layout, r.bytes, w)
	var c change
	latest, err := o.sums.add(&c, segment, stored, r.key, r.value, r.stamp.Time)
	switch {
	case err != nil:
		return err
	case !o.final:
		s := r.stamp.WithoutExtra()
		s.Time = latest
		return o.next(o.windowed(r.key, w), c, s)
	case o.began:
		return o.closing.Add(r.bytes, w)
	}
	return nil
}

// hadTurn reports whether a final window has had its turn to be emitted.
func (o *windowing) hadTurn(key []byte, w layout.Window) bool {
	return o.final && (w.End <= o.emitted || o.closing.ClosedBefore(key, w))
}

// correct folds a record into a final window whose turn has passed.
func (o *windowing) correct(r *arrival, w layout.Window) error {
	was, err := o.sums.get(o.locate(o.layout, r.bytes, w))
	if err != nil {
		return err
	}
	now, err := o.sums.get(o.locate(o.layout, r.bytes, w)) // another copy, which the fold may change
	if err != nil {
		return err
	}
	if now, err = o.sums.folded(r.key, now, r.value, r.stamp.Time); err != nil {
		return err
	}
	return o.replace(r, w, now, was, now.time)
}

// replaceWhole gives a window the row that has been worked out from its members.
func (o *windowing) replaceWhole(g group, now *row, s stamp) error {
	was, err := o.sums.get(g.segment, g.stored)
	if was == nil && now == nil || err != nil {
		return err
	}
	return o.replace(&arrival{key: g.key, bytes: g.bytes, stamp: s}, g.window, now, was, cmp.Or(now, was).time)
}

// locate returns a window's segment, and its stored key, which is valid until the next call.
func (o *windowing) locate(in layout.Windows, key []byte, w layout.Window) (segment int64, stored []byte) {
	segment, o.buf = in.Locate(o.buf[:0], key, w)
	return segment, o.buf
}

// put stores a row that nothing else refers to. A nil row deletes the window.
func (o *windowing) put(in layout.Windows, key []byte, w layout.Window, r *row) error {
	cell, err := o.sums.Cell(o.locate(in, key, w))
	if err != nil {
		return err
	}
	if r == nil {
		return cell.Set(nil, nil)
	}
	return o.sums.putEncoded(cell, r)
}

// replace stores a window's row, or deletes it, and passes the change on if that is due. at is the time of the update.
func (o *windowing) replace(r *arrival, w layout.Window, now, was *row, at int64) error {
	o.keys.at.enter()
	segment, stored := o.locate(o.layout, r.bytes, w)
	if err := o.sums.collections.summarize(segment, stored, now.maybe()); err != nil {
		return err
	}
	s, revised := r.stamp.WithoutExtra(), o.hadTurn(r.bytes, w)
	if s.Time = at; revised {
		s = stamp{Time: at, PartitionTime: record.NoTime, From: o.keys.at.Sender()}
		if was != nil && now != nil {
			now.from = was.from + 1
		}
		if now != nil {
			s = s.WithHeaders(revision(now.from))
		} else {
			s = s.WithHeaders(revision(was.from + 1))
		}
	}
	switch err := o.put(o.layout, r.bytes, w, now); {
	case err != nil:
		return err
	case revised:
		if err := o.closing.Pass(min(w.End, o.emitted)); err != nil { // so that joins see it
			return err
		}
	case o.final && now == nil:
		return o.closing.Remove(r.bytes, w)
	case o.final:
		return o.closing.Add(r.bytes, w)
	}
	return o.next(o.windowed(r.key, w), change{now: now.maybe(), was: was.maybe(), wasAt: was.timeOr(at)}, s)
}

// advanceTime emits the windows that have closed, and then drops those that have expired.
func (o *windowing) advanceTime() (done bool, err error) {
	closed := max(o.clock.Time-o.onTime-o.grace, o.emitted)
	if o.tallies != nil {
		if err := o.tallies.SettleUpTo(closed); err != nil {
			return false, err
		}
	}
	if o.members != nil && o.members.staleUpTo(o.clock.Time-o.grace) {
		if err := o.members.refresh(); err != nil {
			return false, err
		}
	}
	if done, err := o.closing.Close(closed, o.keys.at.Full, o.emitFinal); !done {
		return false, err
	}
	o.emitted = closed
	o.expire()
	return true, nil
}

func (o *windowing) emitFinal(stored []byte, w layout.Window) error {
	at := &o.keys.at
	return at.Attempt(func() error {
		at.enter()
		key, err := o.keys.decode(stored)
		if err != nil {
			return err
		}
		r, err := o.sums.lend(o.locate(o.layout, stored, w))
		if r == nil || err != nil {
			return err
		}
		s := stamp{Time: r.time, PartitionTime: record.NoTime, From: at.Sender()}.WithHeaders(revision(r.from))
		if r.from == 0 && w.End <= o.cutoff.settled()-o.onTime {
			s = s.WithExtra(lastResult)
		}
		return o.next(o.windowed(key, w), change{now: r.maybe()}, s)
	})
}
