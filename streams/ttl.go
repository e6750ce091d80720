package streams

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// A store with one layout.Row for each key has them in kv.Plain, and what it knows about them in these segments.
const (
	expirySegment int64 = iota + 1
	markerSegment
	markerQueueSegment
	groupSegment
	memberSegment
	sweepSegment
	lapsedSegment
	lapsedQueueSegment
	pastSegment
	pastQueueSegment
	resultSegment
	resultQueueSegment
	behindSegment
	collectionSegment
	discardedSegment
)

// indexKey says how far the rows that were stored without a TTL have been queued: a flag, then the next key.
var indexKey = []byte("ttl")

const indexing, indexed = 0, 1

// allowTTL lets a store of plain rows have a TTL, by the time of n, which must call openExpiry.
func (t *Topology) allowTTL(s *graph.Store, n *graph.Node) {
	s.Expirer = n
	t.apply(s)
}

// insteadOfTTL says, for each kind of store that cannot have a TTL, what decides how long it keeps things.
var insteadOfTTL = map[string]string{
	"windows":        "its windows last for their retention, which Windows.Retain sets",
	"joined windows": "its windows last as long as those of its sides, which Windows.Retain sets",
	"window store":   "its windows last for the retention given to NewWindowStore",
	"session store":  "its sessions last for the retention given to NewSessionStore",
	"dedupe":         "it remembers ids for its Retain",
	"suppress":       "it holds updates for the wait given to Suppress",
	"subscriptions":  "it follows the rows of the join's left table, so set the TTL of the table",
	"stream join":    "it keeps records for its Retain",
	"ranking":        "it follows the rows of its input, so set the TTL of that",
	timelineKind:     "it forgets a key by itself, and keeps records for its Retain",
	"timers":         "a timer lasts until it fires or is cancelled",
	graceKind:        "a Join keeps no rows, so set the TTL of the table",
}

// checkTTLs refuses each TTL that would have no effect.
func (t *Topology) checkTTLs() (errs []error) {
	kinds := map[string]string{}
	for _, n := range t.graph.Nodes {
		if n.Op == "Join" {
			kinds[n.Name] = graceKind
		}
	}
	for _, s := range t.graph.Stores {
		if s.Expirer == nil && s.Source == nil {
			kinds[s.Name] = s.Kind
		}
	}
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		if o := t.configured[name]; o.TTL > 0 {
			instead := cmp.Or(insteadOfTTL[kinds[name]], "nothing writes rows to it")
			errs = append(errs, fmt.Errorf("%s: %q cannot have a TTL; %s", o.where, name, instead))
		}
	}
	return errs
}

// expiry deletes the rows of one task's store once the operator's time reaches theirs plus the TTL.
// A nil one, for a store with no TTL, does nothing.
//
// Each row has an entry in a queue, at its time or before. An update leaves the entry where it is, and
// it is moved when it falls due, so a hot key costs the queue one write for each TTL.
type expiry struct {
	at      scope
	ttl     int64
	store   kv.Store
	queue   *layout.Queue
	clock   *graph.Clock
	gone    expired
	indexed bool
	past    *layout.Past
	// lapsed lists the rows that have been deleted, but are set aside for a straggler to add to. It is nil if none are.
	lapsed *layout.Queue
	// behind lists the rows that the watermark had passed before they were written. They go by the safe time, or when it moves again.
	behind *layout.Queue
	// dated says that each row has in its From the time at which it began.
	dated bool
	// removing, if set, deletes what else the store has for an expired key.
	removing func(key []byte) error
}

// expired is told, within a unit, of a row that has been deleted. s is the stamp of the deletion.
type expired func(key []byte, row layout.Row, s stamp) error

// openExpiry starts expiry on the store's Expirer, at. It adds to the clock's Advance, so set that first. gone may be nil.
func openExpiry(at scope, s *graph.Store, gone expired) *expiry {
	store := at.Store(s)
	// Rows go unqueued while there is no TTL, and when they are restored from their topic. A TTL has to find them.
	if s.TTL == 0 || s.Logging == graph.LogSource {
		at.OnStart(func() error {
			if stored, err := store.Get(kv.Metadata, indexKey); stored == nil {
				return err
			}
			return store.Put(kv.Metadata, indexKey, nil)
		})
	}
	if s.TTL == 0 {
		return nil
	}
	e := &expiry{
		at: at, ttl: s.TTL, store: store, queue: layout.NewQueue(store, expirySegment, nil), clock: at.Clock(s.Expirer), gone: gone,
		past: openPast(at, s), behind: layout.NewQueue(store, behindSegment, nil),
	}
	alsoAdvance(e.clock, e.advance)
	return e
}

// slackOfTTL returns, for placedWithInput, how far behind a record may be for the aggregate of that name.
func (t *Topology) slackOfTTL(name string) func() int64 {
	return func() int64 { return t.configured[name].TTL.Milliseconds() - 1 }
}

// lingering is for a store whose rows are built on. A row that the watermark expires is then set aside for another TTL
// of safe time, since until then a record that is not late may still belong to it.
func (e *expiry) lingering() *expiry {
	if e != nil {
		e.lapsed = layout.NewQueue(e.store, lapsedQueueSegment, nil)
	}
	return e
}

// keepHistory is for a versioned store, in which an expired row stays as a past version.
func (e *expiry) keepHistory(versions *layout.Versions) {
	if e != nil {
		e.queue = layout.NewQueue(e.store, layout.VersionTTLQueue, nil)
		e.removing = func(key []byte) error { return versions.Lapse(key, e.ttl) }
	}
}

// alsoAdvance adds to what a clock's Advance does.
func alsoAdvance(c *graph.Clock, more func() (bool, error)) {
	first := c.Advance
	if c.Advance = more; first != nil {
		c.Advance = func() (bool, error) {
			if done, err := first(); !done || err != nil {
				return false, err
			}
			return more()
		}
	}
}

// writing must be called before a row with that time is stored under key. A deletion needs no call.
func (e *expiry) writing(key []byte, time int64) error {
	if e == nil {
		return nil
	}
	row, found, err := e.row(key)
	if err != nil || found && row.Time <= time {
		return err
	}
	if time+e.ttl > e.clock.Time || e.clock.Time == record.EndOfTime {
		return e.queue.Put(time, key, nil)
	}
	if e.at.Recall(e.at.node); time+e.ttl <= e.clock.Safe {
		return e.queue.Put(time, key, nil)
	}
	return cmp.Or(e.behind.Put(time, key, nil), e.queue.Put(e.clock.Time-e.ttl+1, key, nil))
}

// renewal is what renew has found.
type renewal int

const (
	// revived says that the row had been deleted, and is back.
	revived renewal = iota + 1
	// tooLate says that, even with the record, the row would have expired by the time of the record's own partition.
	tooLate
)

// renew must be called before a record is folded into its key's row. Whether it goes on from that row or starts a new one
// depends on the two times alone, and not on how far the watermark has come.
func (e *expiry) renew(key []byte, s *stamp) (renewal, error) {
	row, live, err := e.row(key)
	var aside bool
	if !live && err == nil {
		row, aside, err = e.rowIn(lapsedSegment, key)
	}
	if err != nil {
		return 0, err
	}
	if now := timeFor(s, e.clock); max(row.Time, s.Time)+e.ttl <= now && now != record.EndOfTime {
		return tooLate, nil
	}
	switch over := s.Time >= row.Time+e.ttl; {
	case e.dated && (live || aside) && s.Time+e.ttl <= row.From: // it belongs to a row before this one
		return tooLate, nil
	case live && !over:
		return 0, nil
	case aside && !over:
		return revived, e.revive(key, row, max(row.Time, s.Time))
	case aside:
		err = e.bury(key)
	case live:
		if row, err = e.remove(key, row, false); err == nil && e.gone != nil {
			err = e.gone(key, row, e.stamp(row))
			e.at.enter()
		}
	}
	if err != nil {
		return 0, err
	}
	return 0, e.writing(key, s.Time)
}

// revive brings back a row that was set aside, and that is about to get the given time.
func (e *expiry) revive(key []byte, row layout.Row, time int64) error {
	stored := append(layout.AppendRowHead(nil, row.Time, row.From), row.Value...)
	return cmp.Or(e.writing(key, time), e.store.Put(kv.Plain, key, stored), e.store.Put(lapsedSegment, key, nil))
}

// bury forgets the row that is set aside for a key, if there is one.
func (e *expiry) bury(key []byte) error {
	if e == nil {
		return nil
	}
	if stored, err := e.store.Get(lapsedSegment, key); stored == nil {
		return err
	}
	if e.removing != nil {
		if err := e.removing(key); err != nil {
			return err
		}
	}
	return e.store.Put(lapsedSegment, key, nil)
}

func (e *expiry) row(key []byte) (row layout.Row, found bool, err error) {
	return e.rowIn(kv.Plain, key)
}

func (e *expiry) rowIn(segment int64, key []byte) (row layout.Row, found bool, err error) {
	stored, err := e.store.Get(segment, key)
	if stored == nil {
		return row, false, err
	}
	row, err = layout.ParseRow(stored)
	return row, err == nil, err
}

// remove deletes a row, or sets it aside, and returns a copy that outlives it.
func (e *expiry) remove(key []byte, row layout.Row, aside bool) (_ layout.Row, err error) {
	if row.Value = bytes.Clone(row.Value); aside {
		stored := append(layout.AppendRowHead(nil, row.Time, row.From), row.Value...)
		err = cmp.Or(e.store.Put(lapsedSegment, key, stored), e.lapsed.Put(row.Time, key, nil))
	} else if e.removing != nil {
		err = e.removing(key)
	}
	return row, cmp.Or(err, replacing(e.past, key, row.Time+e.ttl), e.store.Put(kv.Plain, key, nil))
}

func (e *expiry) stamp(row layout.Row) stamp {
	return stamp{Time: row.Time + e.ttl, PartitionTime: record.NoTime, From: e.at.Sender()}
}

func (e *expiry) advance() (done bool, err error) {
	if !e.indexed {
		if e.indexed, err = e.index(); !e.indexed || err != nil {
			return false, err
		}
	}
	// The end of time closes windows. It does not empty a table, which would wipe a batch run's result.
	if e.clock.Time == record.NoTime || e.clock.Time == record.EndOfTime {
		return true, nil
	}
	byPartitions := func(due layout.Entry) error { return e.expire(e.behind, due) }
	if done, err := e.behind.Drain(e.clock.Safe-e.ttl, e.at.Full, byPartitions); !done {
		return false, err
	}
	byWatermark := func(due layout.Entry) error { return e.expire(e.queue, due) }
	if done, err := e.queue.Drain(e.clock.Time-e.ttl, e.at.Full, byWatermark); !done || e.lapsed == nil {
		return done, err
	}
	return e.lapsed.Drain(e.clock.Safe-2*e.ttl, e.at.Full, func(due layout.Entry) error {
		if row, found, err := e.rowIn(lapsedSegment, due.ID); !found || row.Time > due.Time {
			return err
		}
		return e.bury(due.ID)
	})
}

// expire deletes the row before the unit that tells of it, so that a failure downstream cannot keep it for ever.
func (e *expiry) expire(from *layout.Queue, due layout.Entry) error {
	row, found, err := e.row(due.ID)
	if !found {
		return err
	}
	if row.Time > due.Time {
		return from.Put(row.Time, due.ID, nil)
	}
	if row, err = e.remove(due.ID, row, e.lapsed != nil && row.Time+2*e.ttl > e.clock.Safe); err != nil || e.gone == nil {
		return err
	}
	return e.at.Attempt(func() error {
		e.at.enter()
		return e.gone(due.ID, row, e.stamp(row))
	})
}

// index queues the rows that were stored while there was no TTL.
func (e *expiry) index() (done bool, err error) {
	progress, err := e.store.Get(kv.Metadata, indexKey)
	if err != nil || len(progress) > 0 && progress[0] == indexed {
		return err == nil, err
	}
	var from []byte
	if len(progress) > 0 {
		from = bytes.Clone(progress[1:])
	}
	progress = []byte{indexed}
	var bad error
	err = e.store.Scan(kv.Range{Segment: kv.Plain, From: from}, func(key, stored []byte) bool {
		var row layout.Row
		if row, bad = layout.ParseRow(stored); bad == nil {
			bad = e.queue.Put(row.Time, key, nil)
		}
		if bad == nil && e.at.Full() {
			progress = append([]byte{indexing}, layout.Successor(key)...)
		}
		return bad == nil && progress[0] == indexed
	})
	if err != nil {
		return false, err
	}
	if bad != nil {
		return false, bad
	}
	return progress[0] == indexed, e.store.Put(kv.Metadata, indexKey, progress)
}

// emitDeletion passes a table's expired rows on as deletions.
func emitDeletion(keys, values *codec, needOld bool, next emitChange) expired {
	keySlot, valueSlot := keys.slot(), values.slot()
	return func(stored []byte, row layout.Row, s stamp) error {
		key, err := keySlot.decode(stored)
		var c change
		if needOld && err == nil {
			c.was, err = valueSlot.parse(row.Value)
		}
		if err != nil {
			return err
		}
		return next(key, c, s)
	}
}
