package streams

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// One record may have a great many partners or windows. Once its unit has written heavyUnit bytes, the rest of its work is
// stored, and goes on in further units, between which the task can commit and flush. The operator's later records wait behind it.
const (
	heavyUnit = 512 << 10
	// weighEvery is how many partners or windows are done between two looks at the weight.
	weighEvery = 8
)

var unfinishedPrefix = []byte("unfinished")

// unfinished holds, in one task, the records that an operator has yet to finish, in order.
type unfinished struct {
	at    scope
	store kv.Store
	queue *layout.Queue
	// resuming is the place in the queue of the record that is being worked on, if it came from there.
	resuming []byte
	// steps counts the partners or windows of the current unit, and weight is the task's after the first few.
	unit, steps, weight int
}

// rest is what is left to do for a record.
type rest struct {
	layout.Waiting
	stamp stamp
	// progress is the operator's own account of how far it has got.
	progress []byte
}

// openUnfinished puts the finishing of records before the rest of the operator's Advance, which must have been set.
func openUnfinished(at scope, s *graph.Store, resume func(rest) error) *unfinished {
	u := &unfinished{at: at, store: at.Store(s), queue: layout.NewQueue(at.Store(s), kv.Metadata, unfinishedPrefix)}
	clock := at.Clock(at.node)
	advance, full := clock.Advance, at.Full
	visit := func(e layout.Entry) error {
		u.resuming, u.steps = e.ID, 0
		defer func() { u.resuming = nil }()
		return at.Attempt(func() error {
			at.enter()
			r, err := parseRest(e.Value)
			if err != nil {
				return err
			}
			return resume(r)
		})
	}
	clock.Advance = func() (bool, error) {
		if done, err := u.queue.Drain(record.EndOfTime, full, visit); !done || err != nil {
			return false, err
		}
		return advance()
	}
	return u
}

// busy is called as a record arrives, and reports whether that has to wait its turn.
func (u *unfinished) busy() bool {
	if unit := u.at.Unit(); unit != u.unit { // a step above may make many records in one
		u.unit, u.steps = unit, 0
	}
	return u.queue.Earliest() != math.MaxInt64
}

// heavy is called before each partner or window, and reports whether to leave it and the others for another unit.
func (u *unfinished) heavy() bool {
	if u.steps++; u.steps%weighEvery != 0 {
		return false
	}
	if u.steps == weighEvery {
		u.weight = u.at.Weight()
	}
	return u.at.Weight()-u.weight > heavyUnit
}

// resumed reports whether some of the record's results may have been committed. Each further one is then a unit of its own,
// so that a failure costs only that one.
func (u *unfinished) resumed() bool { return u.resuming != nil }

// leave stores what is left of a record.
func (u *unfinished) leave(key, value []byte, s stamp, progress []byte) (err error) {
	place := u.resuming
	if place == nil {
		if place, err = layout.NextArrival(u.store); err != nil {
			return err
		}
		u.at.Recall(u.at.node)
	}
	var extra []byte
	if s.Extra() != nil {
		extra = s.Extra().Append(nil)
	}
	stored := binary.AppendVarint(binary.AppendVarint(nil, s.Time), s.PartitionTime)
	for _, field := range [][]byte{progress, extra} {
		stored = append(binary.AppendVarint(stored, int64(len(field))), field...)
	}
	return u.queue.Put(0, place, layout.Waiting{Key: key, Value: value, From: s.From, Headers: s.Headers()}.Append(stored))
}

func parseRest(stored []byte) (r rest, err error) {
	var parts [4]struct {
		number int64
		bytes  []byte
	}
	for i := range parts {
		n, size := binary.Varint(stored)
		if size <= 0 || i >= 2 && (n < 0 || n > int64(len(stored)-size)) {
			return r, fmt.Errorf("an unfinished record is cut short: %w", kv.ErrDamaged)
		}
		if parts[i].number, stored = n, stored[size:]; i >= 2 {
			parts[i].bytes, stored = stored[:n], stored[n:]
		}
	}
	if r.Waiting, err = layout.ParseWaiting(stored); err != nil {
		return r, err
	}
	r.progress, r.stamp = parts[2].bytes, stamp{Time: parts[0].number, PartitionTime: parts[1].number, From: r.From}
	extra, err := graph.ParseExtra(parts[3].bytes)
	r.stamp = r.stamp.With(r.Headers, extra, false)
	return r, err
}
