package streams

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
)

// order says which of two updates of a key is the later.
type order int

const (
	// byPartition is for a sequence of changes. Those from one partition keep their order, and between partitions the times decide.
	byPartition order = iota
	// byTime is for results. Of two with one time, the last to come is the later.
	byTime
	// byOrigin is for events. Of two with one time, the later is the one that is so by topic, partition and offset.
	byOrigin
)

// orderOf returns the order of the updates that come from n to the operator op.
func orderOf(n *graph.Node, op string) order {
	if n == nil || op != "Latest" && op != "FromChanges" {
		return byPartition
	}
	return orderAfter(n)
}

func orderAfter(n *graph.Node) order {
	switch {
	case n.Retractions == graph.Makes || n.Op == "JoinStreams" || n.Op == "Join" && n.Timed:
		return byTime
	case n.Op == "Updates" || n.Op == "Changes" || n.Op == "Process" || n.Op == "ProcessValues":
		return byPartition
	case n.Input != nil && n.Input.Shuffle != nil:
		return orderAfter(n.Input.Shuffle.Writer)
	}
	least := byOrigin
	for _, p := range n.Parents {
		least = min(least, orderAfter(p.Node))
	}
	return least
}

// outranks reports whether a row is later than an update. A dead letter has lost its place in its partition.
func (o order) outranks(row, update layout.Row, s *stamp) bool {
	if update.Time == row.Time {
		return o == byOrigin && update.From < row.From
	}
	return update.Time < row.Time && (o != byPartition || graph.Rivals(row.From, update.From) || s.PartitionTime == graph.Redriven)
}

// markers remembers a table's deletions, so that an older update does not bring a row back. A marker is a layout.Row
// with no value. A nil one does nothing.
type markers struct {
	store kv.Store
	queue *layout.Queue
	clock *graph.Clock
	// keep is how long after the safe time one is needed. Where times alone decide, an update may be behind its own partition.
	keep int64
	buf  []byte
}

func openMarkers(at scope, store kv.Store, o order) *markers {
	m := &markers{store: store, queue: layout.NewQueue(store, markerQueueSegment, nil), clock: at.Clock(at.node)}
	if o != byPartition {
		m.keep = mostKept
	}
	full, forget := at.Full, m.forget
	alsoAdvance(m.clock, func() (bool, error) { return m.queue.Drain(m.clock.Safe-m.keep-1, full, forget) })
	return m
}

// note is told of each update that is applied, and whether its key has a marker.
func (m *markers) note(key []byte, update layout.Row, marked bool) error {
	switch {
	case m == nil:
	case update.Value == nil && update.Time >= m.clock.Safe-m.keep:
		m.buf = layout.AppendRowHead(m.buf[:0], update.Time, update.From)
		return cmp.Or(m.store.Put(markerSegment, key, m.buf), m.queue.Put(update.Time, key, nil))
	case update.Value == nil && m.keep > 0:
		return m.drop(key, update.Time)
	case marked:
		return m.store.Put(markerSegment, key, nil)
	}
	return nil
}

// forgottenPrefix and a hash have the time of the latest deletion that has no marker any more, among the keys with that hash.
// So the state is bounded, and yet few keys are taken for one that was deleted.
var forgottenPrefix = []byte("forgotten")

func (m *markers) forgottenKey(key []byte) []byte {
	m.buf = binary.BigEndian.AppendUint16(append(m.buf[:0], forgottenPrefix...), uint16(crc32.ChecksumIEEE(key)))
	return m.buf
}

// drop forgets a deletion.
func (m *markers) drop(key []byte, time int64) error {
	if err := m.store.Put(markerSegment, key, nil); err != nil || m.keep == 0 {
		return err
	}
	if noted, err := m.forgotSince(key, time); noted || err != nil {
		return err
	}
	return m.store.Put(kv.Metadata, m.forgottenKey(key), layout.AppendTime(nil, time))
}

// forgotSince reports whether a deletion of a key, at a time or later, may have been forgotten.
func (m *markers) forgotSince(key []byte, time int64) (bool, error) {
	if m.keep == 0 {
		return false, nil
	}
	stored, err := m.store.Get(kv.Metadata, m.forgottenKey(key))
	if stored == nil {
		return false, err
	}
	forgotten, _, err := layout.CutTime(stored)
	return forgotten >= time, err
}

func (m *markers) forget(due layout.Entry) error {
	stored, err := m.store.Get(markerSegment, due.ID)
	if stored == nil {
		return err
	}
	if marker, err := layout.ParseRow(stored); err != nil || marker.Time > due.Time { // a later deletion has its own entry
		return err
	}
	return m.drop(due.ID, due.Time)
}
