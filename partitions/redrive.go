package partitions

import (
	"encoding/hex"
	"math"
	"slices"

	"github.com/levada-streams/levada/internal/model/deadletter"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// redriveSharers keeps a redrive topic's part of the budget for input small: it is nearly always empty.
const redriveSharers = 8

// redrives returns the inputs that bring dead letters back. They take no part in the merge or in time.
func (t *Task) redrives() []*input { return t.inputs[len(t.merged):] }

// redriveNext processes a dead letter that has come back, and reports whether there was one.
func (t *Task) redriveNext() (bool, error) {
	for _, in := range t.redrives() {
		if in.line != nil {
			if err := in.lineUp(t); err != nil {
				return false, err
			}
		} else if in.first = nil; in.advance(t, &in.head) {
			in.first = &in.head
		}
		if in.first == nil || in.line != nil && t.awaitsCall(in) {
			continue
		}
		if err := t.redrive(in); err != nil {
			return false, err
		}
		if in.line != nil {
			in.line.pop()
		} else {
			in.next++
		}
		t.measure()
		return true, nil
	}
	return false, nil
}

// awaitsRedrive reports whether dead letters that were waiting when the task opened have yet to be fetched.
// They go before new input, which could close their windows.
func (t *Task) awaitsRedrive() bool {
	return slices.ContainsFunc(t.redrives(), func(in *input) bool { return in.resumeAt() < in.backlog })
}

// redrive processes the dead letter at an input's head as one unit, as if its record had just been read where it first was.
// One that had waited in an operator goes straight to that.
func (t *Task) redrive(in *input) error {
	l, err := deadletter.Parse(&in.first.raw)
	if err != nil {
		t.operators.intact = true
		return in.unreadable(in.first, err)
	}
	twin := t.merged[slices.IndexFunc(t.merged, func(m *input) bool { return m.feed == in.feed.Twin })]
	defer twin.decodeAgain(t)

	t.operators.redriving = in
	t.operators.current = graph.Current{Node: in.feed.Node.ID, Input: &l.At, Offset: l.Input.Offset}
	if t.operators.current.Origin = math.MaxInt64; l.Sender < 0 { // or else it is not known, and the record counts as the last
		t.operators.current.Origin = twin.feed.Origin(l.At.Index, l.Input.Offset+twin.shift)
	}
	owner := t.setup.Partition
	err = guard(func() (err error) {
		if l.WaitedIn != "" {
			owner, err = t.handBack(&l, twin.feed)
			return err
		}
		key, at, err := twin.source.Decode(&l.Input, l.Sender >= 0)
		if err != nil {
			return err
		}
		if owner = t.ownerOf(key, twin.feed); owner != t.setup.Partition {
			return nil
		}
		stamp := graph.Stamp{Time: at, PartitionTime: graph.Redriven, From: l.At.Index}.With(l.Input.Headers, nil, key == nil)
		if l.Sender >= 0 {
			stored, _ := hex.DecodeString(l.Extra)
			extra, err := graph.ParseExtra(stored)
			if err != nil {
				return err
			}
			stamp.From = int32(l.Sender)
			stamp = stamp.WithExtra(extra)
		} else if at == record.NoTime {
			stamp.Time = l.Clock // what the deletion would have borrowed then
		} else if err := t.checkTime(at); err != nil {
			return err
		}
		return twin.source.Emit(stamp)
	})
	if err != nil {
		return t.undo(err, in)
	}
	if t.keep(); owner == t.setup.Partition {
		t.counters[graph.Processed]++
		return nil
	}
	t.topic(in.partition.Topic).pass(owner, new(in.first.reread()))
	t.outbox.keep()
	return nil
}

// ownerOf returns the task in which a feed's record with this key belongs. key may be nil.
func (t *Task) ownerOf(key []byte, f *graph.Feed) int32 {
	if key != nil && (f.Placed || f.Channel != nil) {
		return record.Place(key, t.setup.Stage.Tasks)
	}
	return t.setup.Partition
}

// decodeAgain gives a source partition's decoder its head back, after a dead letter has been through it.
func (in *input) decodeAgain(t *Task) {
	if h := &in.head; in.senders == nil && h.ready && h.err == nil {
		h.err = in.decode(t, h)
	}
}
