package partitions

import (
	"cmp"
	"encoding/binary"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

const (
	// sweepsPerTTL is how often at most a global table is swept while its time moves by one TTL,
	// and so how often a row is read for that after its last write.
	sweepsPerTTL = 8
	// sweepPage is how many rows a sweep reads between two looks at the task's memory.
	sweepPage = 1024
)

// sourceExpiry applies a TTL to a table that is loaded from its own topic. The zero value applies none.
//
// An ordinary table's operator expires its rows, so here those are only kept from coming back.
// A global table has no operator and holds nothing but rows: its time is that of its latest record, and it is swept.
// So is a standby, by its owner's time.
type sourceExpiry struct {
	ttl    int64
	global bool
	sweeps bool
	time   int64
	oldest int64  // no row is older, but for those that the sweep under way has yet to reach
	swept  int64  // the time at which the last sweep began
	from   []byte // where the sweep under way goes on, or nil
}

func newSourceExpiry(t *Task, s *graph.Store) sourceExpiry {
	if s.TTL == 0 {
		return sourceExpiry{}
	}
	if s == t.setup.Stage.Global { // the first sweep finds out the time of the local copy
		return sourceExpiry{ttl: s.TTL, global: true, sweeps: true, oldest: record.EndOfTime, from: []byte{}}
	}
	if t.isStandby() {
		return sourceExpiry{ttl: s.TTL, sweeps: true}
	}
	if time := t.opening.times.Clocks[s.Expirer.Name]; time != record.EndOfTime {
		return sourceExpiry{ttl: s.TTL, time: time}
	}
	return sourceExpiry{}
}

// followOwner takes the time of a standby from what its owner has committed. The end of time expires nothing.
func (e *sourceExpiry) followOwner(s *graph.Store, committed record.Offset) {
	if metadata, err := step.ParseMetadata(committed.Metadata); err == nil && e.ttl > 0 && metadata.Clocks[s.Expirer.Name] != record.EndOfTime {
		e.time = max(e.time, metadata.Clocks[s.Expirer.Name])
	}
}

// admit notes the time of a record or row, and reports whether a row with that time is still to be kept.
func (e *sourceExpiry) admit(time int64) bool {
	if e.ttl == 0 || time == record.NoTime {
		return true
	}
	if e.global {
		e.time = max(e.time, time)
	}
	if time+e.ttl <= e.time {
		return false
	}
	e.oldest = min(e.oldest, time)
	return true
}

// origin is what a checkpoint says that the local copy was made from. The TTL and the meaning are part of that for
// a table that has no changelog, so that every copy is rebuilt alike when those change.
func (r *replay) origin(id record.TopicID) record.TopicID {
	if r.store.Logging == graph.LogSource {
		binary.BigEndian.PutUint64(id[:], binary.BigEndian.Uint64(id[:])^uint64(r.store.TTL)^r.store.Meaning.Sum())
	}
	return r.afterLosses(id)
}

// sweep deletes the expired rows of a global table or a standby, if that is due. It stops short when the task has to wait for a flush.
func (r *replay) sweep(t *Task) (done bool, err error) {
	for e := &r.expiry; e.sweeps; t.measure() {
		if e.from == nil {
			if e.oldest > e.time-e.ttl || e.time < e.swept+max(e.ttl/sweepsPerTTL, 1) {
				break
			}
			e.from, e.oldest, e.swept = []byte{}, record.EndOfTime, e.time
		}
		if t.diskBehind() {
			return false, nil
		}
		if err := r.sweepOn(t); err != nil {
			return false, err
		}
	}
	return true, nil
}

func (r *replay) sweepOn(t *Task) error {
	e, deletions := &r.expiry, record.NewBatch(0)
	defer deletions.Release()
	page := kv.Range{Segment: kv.Plain, From: e.from}
	e.from = nil
	var read int
	var bad error
	err := r.backed.Scan(page, func(key, stored []byte) bool {
		var row layout.Row
		if row, bad = layout.ParseRow(stored); bad == nil && !e.admit(row.Time) {
			deletions.Append(&record.Record{Key: append([]byte{}, key...)})
		}
		if read++; read == sweepPage {
			e.from = layout.Successor(key)
		}
		return bad == nil && e.from == nil
	})
	if err = cmp.Or(err, bad); err != nil || deletions.Len() == 0 {
		return err
	}
	t.flushes.fellBehind(t.now)
	return r.backed.Load(deletions, r.backed.Checkpoint())
}
