package streams

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// A key's state shrinks in three stages, each with a queue.
const (
	// An active key has records that one which is behind may yet go before. Older ones are deleted as time passes.
	active = iota + 1
	// A resting key has only what its next record needs. It stays so unless the step has a life.
	resting
	// A forgotten key has only its head, which tells it from a new key if a record comes from far behind.
	forgotten
)

// maxForgotten is how many forgotten keys a task can tell from new ones.
const maxForgotten = 10_000

type aging struct {
	queues [forgotten + 1]*layout.Queue
	// ledger is only changed outside units, and is stored at once.
	ledger ledger
}

type ledger struct {
	// Unknown is later than every record of a key whose head has been deleted, or is 0.
	Unknown int64
	// Forgotten counts the entries of that queue.
	Forgotten int64
	// End is the greatest time of the input, once time has been ended, and at least 1 then.
	End int64
}

var ledgerKey = []byte("ledger")

func (l *timeline) openAging() {
	store := l.events.Store
	l.queues[active] = layout.NewQueue(store, activeSegment, nil)
	l.queues[resting] = layout.NewQueue(store, restingSegment, nil)
	l.queues[forgotten] = layout.NewQueue(store, forgottenSegment, nil)
	l.at.OnStart(func() error {
		stored, err := store.Get(kv.Metadata, ledgerKey)
		if stored != nil {
			_, err = binary.Decode(stored, binary.BigEndian, &l.ledger)
		}
		return err
	})
}

func (l *timeline) putLedger() error {
	stored, _ := binary.Append(nil, binary.BigEndian, &l.ledger) // its size is fixed
	return l.events.Store.Put(kv.Metadata, ledgerKey, stored)
}

// noteEnd stores how far the input got, since a task that restarts would not know at once.
func (l *timeline) noteEnd() error {
	if l.expecting == nil || l.clock.Time != record.EndOfTime || l.ledger.End != 0 {
		return nil
	}
	l.ledger.End = max(l.clock.Reached(), 1)
	return l.putLedger()
}

// activate is for a key that has a new record. An entry among the forgotten is left to be passed over, so that their count stays right.
func (l *timeline) activate(key []byte, h *layout.Head) error {
	switch h.Age {
	case active:
		return nil
	case resting:
		if err := l.queues[resting].Remove(h.Queued, key); err != nil {
			return err
		}
	}
	h.Age, h.Queued = active, h.Latest.Time
	return l.queues[active].Put(h.Queued, key, nil)
}

// enqueue moves the key that is being worked on to a stage.
func (l *timeline) enqueue(age, time int64) error {
	l.head.Age, l.head.Queued = age, time
	return cmp.Or(l.queues[age].Put(time, l.walk.Key, nil), l.putHead(l.walk.Key, &l.head))
}

func (l *timeline) age() (done bool, err error) {
	if l.clock.Safe == record.EndOfTime { // nothing more can come, so it would be wasted work
		return true, nil
	}
	settled := l.cutoff.settled()
	if l.queues[active].Earliest() < settled {
		if done, err := l.queues[active].Drain(settled-1, l.at.Full, l.trim); !done || err != nil {
			return false, err
		}
	}
	if l.life == 0 || l.queues[resting].Earliest() >= settled-l.life {
		return true, nil
	}
	return l.queues[resting].Drain(settled-l.life-1, l.at.Full, l.expire)
}

// trim deletes the events that nothing can need any more: those before what the last settled record needs.
func (l *timeline) trim(due layout.Entry) error {
	if err := l.turnTo(due.ID); err != nil {
		return err
	}
	h, settled := &l.head, l.cutoff.settled()
	var needed place
	err := l.events.Back(place{Time: settled}, h.Oldest, func(e *event) (bool, error) {
		if !isDeadline(e) {
			needed = e.Needs
		}
		return isDeadline(e), nil
	})
	if err != nil {
		return err
	}
	switch done, err := l.deleteBefore(needed); {
	case err != nil:
		return err
	case !done:
		return l.enqueue(active, due.Time)
	case h.Latest.Time >= settled: // not for each record of a busy key, nor only after one from a wrong clock
		return l.enqueue(active, min(h.Latest.Time, settled+max(l.cutoff.reach/4, 1000)))
	}
	return l.enqueue(resting, h.Heard)
}

// deleteBefore deletes some of the events before a place, and reports whether that was all.
func (l *timeline) deleteBefore(p place) (done bool, err error) {
	if !l.head.Oldest.Before(p) {
		return true, nil
	}
	left := sweepStep
	err = l.events.From(l.head.Oldest, func(e *event) (bool, error) {
		if l.head.Oldest = e.Place; !e.Before(p) || left == 0 {
			return false, nil
		}
		if left--; e.Place == l.head.Last {
			l.head.Last = place{}
		}
		return true, l.delete(e, true)
	})
	return left > 0, err
}

// expire forgets a key that has been quiet for the step's life.
func (l *timeline) expire(due layout.Entry) error {
	if err := l.turnTo(due.ID); err != nil {
		return err
	}
	h := &l.head
	if h.Alarm != 0 { // a deadline has yet to pass
		return l.enqueue(resting, h.Alarm)
	}
	if l.mirror != nil {
		if err := l.mirror.forget(); err != nil {
			return err
		}
	}
	if done, err := l.deleteBefore(place{Time: math.MaxInt64}); !done || err != nil {
		return cmp.Or(err, l.enqueue(resting, due.Time))
	}
	if err := l.enqueue(forgotten, h.Latest.Time); err != nil {
		return err
	}
	if l.ledger.Forgotten++; l.ledger.Forgotten > maxForgotten {
		if _, err := l.queues[forgotten].Drain(record.EndOfTime, func() bool { return true }, l.erase); err != nil {
			return err
		}
	}
	return l.putLedger()
}

// erase deletes the head of a forgotten key, unless that has come back.
func (l *timeline) erase(oldest layout.Entry) error {
	l.ledger.Forgotten--
	h, err := l.headOf(oldest.ID)
	if err != nil || h.Age != forgotten || h.Queued != oldest.Time {
		return err
	}
	l.ledger.Unknown = max(l.ledger.Unknown, oldest.Time+1)
	return l.events.Store.Put(kv.Plain, oldest.ID, nil)
}
