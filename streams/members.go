package streams

import (
	"bytes"
	"cmp"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// eagerMembers is the most members from which an aggregate is worked out again at once. One with more waits for the commit.
const eagerMembers = 64

// members keeps, in one task, the results that aggregates have taken in and that may yet be corrected. Any fold can then
// replace one, by starting again from the aggregate's base. A count, and a pipeline's aggregates, can mostly do without.
type members struct {
	sums         *aggregates
	keys, values slot
	// apply stores an aggregate's new row, or deletes it, and passes the change on.
	apply func(g group, now *row, s stamp) error
	// ends lists the members by when their results can no longer change. It is nil where they go with their window.
	ends *layout.Queue
	// stale has the aggregates that wait for the commit, and perhaps some whose change was undone. staleEnd is their least end.
	stale    []group
	listed   map[string]bool
	staleEnd int64

	key, buf []byte
}

// group is one aggregate: a key's, or a key's in one window.
type group struct {
	segment, membersIn int64
	stored             []byte
	key                ref
	bytes              []byte // of the key
	window             layout.Window
}

func openMembers(sums *aggregates, keys, values *codec, apply func(group, *row, stamp) error) *members {
	m := &members{sums: sums, keys: keys.slot(), values: values.slot(), apply: apply, listed: map[string]bool{}}
	sums.at.Clock(sums.at.node).Flush = m.refresh
	return m
}

// take deals with a record, and reports whether it is new, and still has to be folded into the aggregate as usual.
func (m *members) take(g group, value ref, s stamp) (asUsual bool, err error) {
	m.sums.at.enter()
	base, err := m.base(g)
	if err != nil {
		return false, err
	}
	var old []byte
	switch e := s.Extra(); {
	case (e == nil || e.Result == nil) && base.Members == 0:
		return true, nil
	case e == nil || e.Result == nil:
		err = m.addToBase(g, &base, value, s.Time)
	default:
		var changed bool
		if old, changed, err = m.enrol(g, &base, value, s); !changed {
			return false, err
		}
	}
	switch {
	case err != nil:
		return false, err
	case old == nil && !base.Stale:
		return true, m.putBase(g, base)
	}
	if err := m.recollect(g, old, value, s); err != nil {
		return false, err
	}
	if !base.Stale {
		if now, ok, err := m.replaced(g, base, old, value, s); err != nil {
			return false, err
		} else if ok {
			return false, cmp.Or(m.putBase(g, base), m.apply(g, now, s))
		}
	}
	if base.Members <= eagerMembers {
		return false, m.refold(g, base, s)
	}
	m.postpone(g)
	base.Stale = true
	return false, m.putBase(g, base)
}

// recollect changes an aggregate's collection at once, even if its row has to wait.
func (m *members) recollect(g group, stored []byte, value ref, s stamp) error {
	if m.sums.collections == nil {
		return nil
	}
	old, err := m.values.maybe(stored)
	if err != nil {
		return err
	}
	if s.Extra().Retraction() {
		value = nil
	}
	return m.sums.collections.change(g.segment, g.stored, old, value)
}

// enrol stores or deletes a member, and returns a copy of the value that it had.
func (m *members) enrol(g group, base *layout.Base, value ref, s stamp) (old []byte, changed bool, err error) {
	e := s.Extra()
	m.key = layout.AppendMemberKey(m.key[:0], g.stored, e.Result)
	stored, err := m.sums.Get(g.membersIn, m.key)
	var was layout.Member
	if stored != nil {
		was, err = layout.ParseMember(stored)
		old = append([]byte{}, was.Value...)
	}
	switch {
	case err != nil || e.Retracts && (stored == nil || was.Turn == e.Turn): // the new version has taken its place
		return nil, false, err
	case e.Retracts:
		base.Members--
		return old, true, m.sums.Put(g.membersIn, m.key, nil)
	case stored == nil:
		if base.Members++; base.Members == 1 {
			row, failed := m.sums.Get(g.segment, g.stored)
			base.Row, err = bytes.Clone(row), failed
		}
		if m.ends != nil && err == nil {
			err = m.ends.Put(e.End, m.key, nil)
		}
	}
	if err == nil {
		m.buf, err = m.values.append(layout.Member{Time: s.Time, Turn: e.Turn}.AppendHead(m.buf[:0]), value)
	}
	if err != nil {
		return nil, false, err
	}
	return old, true, m.sums.Put(g.membersIn, m.key, m.buf)
}

// replaced returns the aggregate with one member replaced or taken out, if its type of value knows how.
func (m *members) replaced(g group, base layout.Base, stored []byte, value ref, s stamp) (now *row, ok bool, err error) {
	if m.sums.replace == nil || base.Members == 0 {
		return nil, false, nil
	}
	old, err := m.values.parse(stored)
	if err == nil {
		now, err = m.sums.get(g.segment, g.stored)
	}
	if now == nil || err != nil {
		return nil, false, err
	}
	if s.Extra().Retracts {
		value = nil
	}
	now.time = max(now.time, s.Time)
	return now, m.sums.replace(now.value, old, value), nil
}

// refold works an aggregate out again, from its base and its members in order of time.
func (m *members) refold(g group, base layout.Base, s stamp) error {
	now, err := m.baseRow(base)
	if err != nil {
		return err
	}
	err = m.each(g, func(_ []byte, member layout.Member) error {
		value, err := m.values.parse(bytes.Clone(member.Value))
		if err == nil {
			now, err = m.sums.folded(g.key, now, value, member.Time)
		}
		return err
	})
	if base.Stale = false; err == nil {
		err = m.putBase(g, base)
	}
	if err != nil {
		return err
	}
	return m.apply(g, now, s)
}

func (m *members) each(g group, visit func(key []byte, member layout.Member) error) (bad error) {
	prefix := layout.AppendMemberKey(nil, g.stored, nil)
	err := m.sums.Scan(kv.Range{Segment: g.membersIn, From: prefix, To: layout.PrefixEnd(prefix)}, func(key, stored []byte) bool {
		var member layout.Member
		if member, bad = layout.ParseMember(stored); bad == nil {
			bad = visit(key, member)
		}
		return bad == nil
	})
	return cmp.Or(err, bad)
}

func (m *members) postpone(g group) {
	if m.listed[string(g.stored)] {
		return
	}
	if len(m.stale) == 0 || g.window.End < m.staleEnd {
		m.staleEnd = g.window.End
	}
	g.key, g.stored, g.bytes = m.keys.clone(g.key), bytes.Clone(g.stored), bytes.Clone(g.bytes)
	m.listed[string(g.stored)], m.stale = true, append(m.stale, g)
}

// staleUpTo reports whether a window that ends at a time or before waits to be worked out again.
func (m *members) staleUpTo(end int64) bool { return len(m.stale) > 0 && m.staleEnd <= end }

// refresh works the stale aggregates out again. Call it outside any unit.
func (m *members) refresh() error {
	at, stale := m.sums.at, m.stale
	m.stale = nil
	clear(m.listed)
	for _, g := range stale {
		err := at.Attempt(func() error {
			at.enter()
			base, err := m.base(g)
			if !base.Stale {
				return err
			}
			return m.refold(g, base, stamp{PartitionTime: record.NoTime, From: at.Sender()})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// settleIn has the members of a table's aggregates folded into their bases once their results can no longer change.
func (m *members) settleIn() {
	at := m.sums.at
	m.ends = layout.NewQueue(m.sums.Store, resultQueueSegment, nil)
	clock, full := at.Clock(at.node), at.Full
	settle := func(due layout.Entry) error { return at.Attempt(func() error { return m.settle(due.ID) }) }
	alsoAdvance(clock, func() (bool, error) {
		if clock.Safe == record.EndOfTime { // nothing more can come, so it would be wasted work
			return true, nil
		}
		return m.ends.Drain(clock.Safe-1, full, settle)
	})
}

func (m *members) settle(key []byte) (err error) {
	m.sums.at.enter()
	stored, err := m.sums.Get(resultSegment, key)
	if stored == nil {
		return err
	}
	member, err := layout.ParseMember(bytes.Clone(stored))
	if err != nil {
		return err
	}
	g := group{segment: kv.Plain, membersIn: resultSegment}
	if g.stored, err = layout.AggregateOf(key); err != nil {
		return err
	}
	base, err := m.base(g)
	if err != nil {
		return err
	}
	if base.Members--; base.Members > 0 || base.Stale { // or else the aggregate itself is all that is needed
		var value ref
		if g.key, err = m.keys.decode(g.stored); err == nil {
			value, err = m.values.parse(member.Value)
		}
		if err == nil {
			err = m.addToBase(g, &base, value, member.Time)
		}
	}
	if err == nil {
		err = m.sums.Put(resultSegment, key, nil)
	}
	if g.bytes = g.stored; err != nil {
		return err
	} else if base.Stale && base.Members == 0 {
		return m.refold(g, base, stamp{PartitionTime: record.NoTime, From: m.sums.at.Sender()})
	}
	return m.putBase(g, base)
}

// forget deletes all that is kept for an aggregate of a table, which has expired.
func (m *members) forget(key []byte) error {
	g := group{membersIn: resultSegment, stored: key}
	err := m.each(g, func(member []byte, _ layout.Member) error { return m.sums.Put(resultSegment, member, nil) })
	return cmp.Or(err, m.putBase(g, layout.Base{}))
}

func (m *members) addToBase(g group, base *layout.Base, value ref, time int64) error {
	r, err := m.baseRow(*base)
	if err == nil {
		r, err = m.sums.folded(g.key, r, value, time)
	}
	if err == nil {
		r.values = m.sums.values
		base.Row, err = r.Encode(nil)
	}
	return err
}

func (m *members) baseRow(base layout.Base) (*row, error) {
	if len(base.Row) == 0 {
		return nil, nil
	}
	return parseRow(m.sums.values, base.Row)
}

func (m *members) base(g group) (layout.Base, error) {
	m.key = layout.AppendBaseKey(m.key[:0], g.stored)
	stored, err := m.sums.Get(g.membersIn, m.key)
	if err != nil {
		return layout.Base{}, err
	}
	return layout.ParseBase(stored)
}

func (m *members) putBase(g group, base layout.Base) error {
	if m.key = layout.AppendBaseKey(m.key[:0], g.stored); base.Members == 0 {
		return m.sums.Put(g.membersIn, m.key, nil)
	}
	m.buf = base.Append(m.buf[:0])
	return m.sums.Put(g.membersIn, m.key, m.buf)
}
