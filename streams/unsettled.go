package streams

import (
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

var unsettledPrefix = []byte("unsettled")

// unsettled lists, by their ends, the sessions or sliding windows in a ranking that may yet change. The ranking is told of each
// that has expired, and so need not keep them all. A nil one does nothing.
type unsettled struct {
	keys    slot
	windows *windowTable
	queue   *layout.Queue // each id is the escaped group and the row's key
	id      []byte
}

func openUnsettled(o *ranker, store kv.Store, windows *windowTable) *unsettled {
	u := &unsettled{keys: o.keys.slot(), windows: windows, queue: layout.NewQueue(store, kv.Metadata, unsettledPrefix)}
	clock, full := o.at.Clock(o.at.node), o.at.Full
	settle := func(e layout.Entry) error {
		group, key, err := layout.CutKey(nil, e.ID)
		if err != nil {
			return err
		}
		return o.rankings.Settle(kv.Plain, group, key)
	}
	clock.Advance = func() (bool, error) {
		if clock.Safe == record.EndOfTime { // the last windows are kept, and a redriven record may change them
			return true, nil
		}
		return u.queue.Drain(clock.Safe-windows.keepAfter-1, full, settle)
	}
	return u
}

// note is told of each row that comes to a group, or leaves it.
func (u *unsettled) note(group []byte, row *layout.Reference) error {
	if u == nil {
		return nil
	}
	key, err := u.keys.decode(row.Key)
	if err != nil {
		return err
	}
	_, _, end := u.windows.outer.windowed(key)
	if u.id = append(layout.AppendKey(u.id[:0], group), row.Key...); row.Value == nil {
		return u.queue.Remove(end.UnixMilli(), u.id)
	}
	return u.queue.Put(end.UnixMilli(), u.id, nil)
}
