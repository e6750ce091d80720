package streams

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// walk is the work along one key's timeline that a record or a deadline has set off. It runs outside any unit, and starts one
// for each outcome and each result. When the task is full it is stored, and goes on before anything else.
type walk struct {
	layout.Walk
	// prev is the event at At, and ahead the one after that if it is at hand.
	prev, ahead   *event
	going, paused bool
}

var walkKey = []byte("walk")

// insert puts a record in its place, or takes out the one that it replaces, or both; and works out what follows.
func (l *timeline) insert(e *event) (err error) {
	w, first := &l.walk, e.Place
	*w = walk{Walk: layout.Walk{Key: w.Key, Changed: e.Place, Until: -1}, going: true}
	if !e.Replaces.IsZero() {
		if gone, err := l.events.Find(e.Replaces); err != nil {
			return err
		} else if gone != nil { // or else it has failed
			w.Gone, w.GoneValue = gone.Place, gone.Value
			if e.Before(gone.Place) {
				w.Changed = gone.Place
			} else {
				first = gone.Place
			}
		}
	}
	if w.prev, err = l.before(first); err != nil {
		return err
	}
	if e.Value != nil {
		if added, err := l.add(e); err != nil {
			return err
		} else if added && first == e.Place {
			w.ahead = e
		}
	}
	return l.walkOn()
}

func (l *timeline) add(e *event) (ok bool, err error) {
	e.Replaces = place{}
	ok, err = l.attempt(undertaking{event: e}, func() error {
		if err := l.events.Put(e); err != nil || l.mirror == nil {
			return err
		}
		return l.mirror.added(e)
	})
	if h := &l.head; ok {
		if h.Last.IsZero() || e.Before(h.Oldest) {
			h.Oldest = e.Place
		}
		if h.Last.Before(e.Place) {
			h.Last = e.Place
		}
	}
	return ok, err
}

// before returns the event that a place follows, or nil.
func (l *timeline) before(p place) (prev *event, err error) {
	switch last := l.head.Last; {
	case last.IsZero():
		return nil, nil
	case last.Before(p):
		return l.events.Get(last)
	}
	err = l.events.Back(p, l.head.Oldest, func(e *event) (bool, error) { prev = e; return false, nil })
	return prev, err
}

// attempt runs a unit, and reports whether it succeeded. One that failed with no error has been skipped, or has a dead letter.
func (l *timeline) attempt(u undertaking, work func() error) (ok bool, err error) {
	l.doing = u
	err = l.at.AttemptWaiting(l.at.node, func() error {
		l.at.enter()
		err := work()
		ok = err == nil
		return err
	})
	return ok, err
}

func (l *timeline) resumeWalk() error {
	stored, err := l.events.Store.Get(kv.Metadata, walkKey)
	if stored == nil {
		return err
	}
	w := &l.walk
	if w.Walk, err = layout.ParseWalk(bytes.Clone(stored)); err == nil {
		err = l.turnTo(w.Key)
	}
	if w.going, w.paused = true, true; err == nil && !w.At.IsZero() {
		w.prev, err = l.events.Get(w.At)
	}
	return err
}

// walkOn goes on with the walk, if there is one, until it ends or has to pause.
func (l *timeline) walkOn() error {
	w := &l.walk
	if !w.going {
		return nil
	}
	if w.paused { // a step above may have emitted more of the key's records at the commit
		w.paused = false
		if err := cmp.Or(l.turnTo(w.Key), l.events.Store.Put(kv.Metadata, walkKey, nil)); err != nil {
			return err
		}
	}
	for w.going && !w.paused {
		if err := l.stride(); err != nil {
			return err
		}
		w.paused = w.going && l.at.Full()
	}
	if w.paused {
		if w.At = (place{}); w.prev != nil {
			w.At = w.prev.Place
		}
		if err := l.events.Store.Put(kv.Metadata, walkKey, w.Append(nil)); err != nil {
			return err
		}
	} else if err := l.setAlarm(); err != nil {
		return err
	}
	return l.putHead(w.Key, &l.head)
}

// stride deals with the event after the walk's last.
func (l *timeline) stride() (err error) {
	w := &l.walk
	var at place
	if w.prev != nil {
		at = w.prev.Place
	}
	if w.ahead == nil && at != l.head.Last {
		if w.ahead, err = l.events.After(at); err != nil {
			return err
		}
	}
	passed, err := l.deadlineAfter(w.prev)
	switch next := w.ahead; {
	case err != nil:
		return err
	case next != nil && next.Place == w.Gone:
		return l.remove(next)
	case passed != nil && (next == nil && passed.Time <= w.Until || next != nil && passed.Before(next.Place)):
		return l.workOut(passed, true)
	case next == nil:
		w.going = false
		return nil
	case isDeadline(next) && (passed == nil || passed.Place != next.Place):
		return l.remove(next)
	case isDeadline(next):
		next.RecordTime = passed.RecordTime
	}
	return l.workOut(w.ahead, false)
}

// workOut gives an event its outcome, and emits what has changed. isNew is for a deadline that is not in the timeline yet.
func (l *timeline) workOut(e *event, isNew bool) error {
	w, now := &l.walk, *e
	prev := w.prev
	if prev != nil && l.life > 0 && e.Time-prev.RecordTime > l.life {
		prev = nil
	}
	var key ref
	var soFar []byte
	work := func() (err error) {
		if key, err = l.keys.decode(w.Key); err != nil {
			return err
		}
		if now.Outcome, soFar, err = l.step.outcome(key, prev, e, w.Scratch); err != nil || soFar != nil {
			return err
		}
		if !now.SameResult(e.Outcome) {
			now.Versions++
		}
		return l.events.Put(&now)
	}
	if isDeadline(e) { // it runs none of the user's functions, and if it were skipped it would only come again
		if err := work(); err != nil {
			return err
		}
	} else if ok, err := l.attempt(undertaking{event: e}, work); !ok {
		if err != nil {
			return err
		}
		return l.remove(e)
	}
	if w.Scratch = soFar; soFar != nil {
		return nil
	}
	if w.prev = &now; !isNew {
		w.ahead = nil
	}
	if l.head.Last.Before(e.Place) {
		l.head.Last = e.Place
	}
	if same := now.Equal(e.Outcome); same && w.Changed.Before(now.Needs) {
		w.going = false
	} else if !same && w.Changed.Before(e.Place) {
		w.Changed = e.Place
	}
	if l.expecting == nil && e.Place == l.head.Last {
		w.going = false
	}
	return l.announce(key, &now, e.Result, false)
}

// remove takes out a deadline that has not passed after all, or a record that has failed or been replaced.
func (l *timeline) remove(e *event) error {
	w, was := &l.walk, e.Result
	if w.ahead, w.Scratch = nil, nil; w.Changed.Before(e.Place) {
		w.Changed = e.Place
	}
	if l.head.Last == e.Place {
		if l.head.Last = (place{}); w.prev != nil {
			l.head.Last = w.prev.Place
		}
	}
	if was != nil {
		key, err := l.keys.decode(w.Key)
		if e.Result, e.Versions = nil, e.Versions+1; err == nil {
			err = l.announce(key, e, was, true)
		}
		if err != nil {
			return err
		}
	}
	return l.delete(e, false)
}

func (l *timeline) delete(e *event, aged bool) error {
	if err := l.events.Delete(e.Place); err != nil || l.mirror == nil {
		return err
	}
	return l.mirror.removed(e, aged)
}

// announce emits an event's result, as a unit of its own, unless it is the one that the event had. leaves says that the event is about to be deleted.
func (l *timeline) announce(key ref, e *event, was []byte, leaves bool) error {
	if e.SameResult(layout.Outcome{Result: was}) {
		return nil
	}
	_, err := l.attempt(undertaking{event: e, announces: true, leaves: leaves, was: was}, func() error { return l.emitVersion(key, e, was) })
	return err
}

// emitVersion emits an event's result in the place of was, which may be nil.
func (l *timeline) emitVersion(key ref, e *event, was []byte) error {
	l.at.current.Origin = e.Origin
	old := edition{result: was}
	if was != nil && (l.withdraws || e.Result == nil) { // an aggregate takes the notice for a new version, so that is replaced in its turn
		notice := edition{was, true}
		if err := l.replace(key, e, old, notice); err != nil {
			return err
		}
		old = notice
	}
	return l.replace(key, e, old, edition{result: e.Result})
}

// edition is a result of an event, or the notice that it is withdrawn. The zero value is none.
type edition struct {
	result    []byte
	withdrawn bool
}

// replace emits a version, and then takes back the one before it if an aggregate has that.
func (l *timeline) replace(key ref, e *event, old, now edition) error {
	s := stamp{Time: e.Time, PartitionTime: e.PartitionTime, From: e.From}.WithHeaders(e.Headers)
	if e.Versions > 1 {
		s = s.WithHeaders(slices.Concat(s.Headers(), revision(e.Versions-1)))
	}
	if err := l.identify(e, &s); err != nil {
		return err
	}
	if err := l.emit(key, e, now, s); err != nil || old.result == nil || !l.retracts {
		return err
	}
	retraction := *s.Extra()
	retraction.Retracts, s = true, s.WithExtra(&retraction)
	return l.emit(key, e, old, s)
}

// identify gives a stamp the identity of an event's result, in a new turn, if a later step needs that.
func (l *timeline) identify(e *event, s *stamp) error {
	if !l.tracked {
		return nil
	}
	id := binary.BigEndian.AppendUint64(nil, uint64(e.Origin))
	id = append(binary.BigEndian.AppendUint64(id, uint64(e.Arrival)), l.walk.Key...)
	extra, err := identify(l.events.Store, l.store.Name, id, layout.Window{Start: e.Time, End: e.Time}, e.Versions > 1)
	*s = s.WithExtra(&extra)
	return err
}

func (l *timeline) emit(key ref, e *event, v edition, s stamp) error {
	if v.result == nil {
		return nil
	}
	l.at.enter()
	value, err := l.step.result(e, v)
	if err != nil {
		return err
	}
	return l.next(key, value, s)
}

// deadlineAfter returns the event that follows another, which may be nil, if no record comes in time.
func (l *timeline) deadlineAfter(e *event) (*event, error) {
	if l.expecting == nil || e == nil {
		return nil, nil
	}
	time, err := l.expecting.deadline(e)
	if time == record.EndOfTime || err != nil {
		return nil, err
	}
	p := place{Time: time, Origin: deadlineOrigin, Arrival: 1}
	if isDeadline(e) && e.Time == time {
		p = e.Next()
	}
	return &event{Place: p, RecordTime: e.RecordTime, PartitionTime: e.PartitionTime, From: l.at.Sender()}, nil
}

// lastDeadline returns the deadline after the key's last event, or nil.
func (l *timeline) lastDeadline() (_ *event, err error) {
	last := l.walk.prev
	if l.expecting == nil || l.head.Last.IsZero() {
		return nil, nil
	}
	if last == nil || last.Place != l.head.Last {
		if last, err = l.events.Get(l.head.Last); err != nil {
			return nil, err
		}
	}
	l.walk.prev = last
	return l.deadlineAfter(last)
}

// setAlarm queues the key for its deadline. A key whose records come behind gets that much longer, or else each would be
// missed and then turn up. An earlier alarm is left as it is, and set again when it rings.
func (l *timeline) setAlarm() error {
	d, err := l.lastDeadline()
	if d == nil || l.clock.Time == record.EndOfTime && d.Time >= l.ledger.End {
		return err
	}
	h, time := &l.head, d.Time+l.head.Behind
	if l.awaitsMore() {
		time = max(h.Heard+l.span+l.cutoff.reach, l.clock.Time+l.span)
	}
	if h.Alarm != 0 && h.Alarm <= time {
		return nil
	}
	h.Alarm = time
	return l.due.Put(deadlineTurn(time), l.walk.Key, nil)
}

// awaitsMore reports whether the key is so far behind that a result could not be withdrawn, and may yet have more records.
func (l *timeline) awaitsMore() bool {
	return l.head.Far && l.clock.Time != record.EndOfTime && l.head.Heard+l.span >= l.cutoff.settled()
}

// ring lets a key's deadlines pass. That time has been ended is no reason for one to: the input has to have got that far.
func (l *timeline) ring(key []byte, time int64) error {
	if err := l.turnTo(key); err != nil || l.head.Alarm != time {
		return err
	}
	until := time - l.head.Behind
	if l.head.Alarm = 0; l.clock.Time == record.EndOfTime {
		until = min(until, l.ledger.End-1)
	} else if l.awaitsMore() {
		until = -1
	}
	last, err := l.before(l.head.Last.Next())
	if err != nil {
		return err
	}
	l.walk = walk{Walk: layout.Walk{Key: key, Changed: l.head.Last, Until: until}, prev: last, going: true}
	return l.walkOn()
}
