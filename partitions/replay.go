package partitions

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// replay brings one store up to date from its log: a changelog, or a table's own topic.
type replay struct {
	store      *graph.Store
	backed     kv.Backed
	partitions []record.Partition // one, but for a global table

	topic  record.TopicID
	spans  map[int32]record.Span
	next   map[int32]int64
	target map[int32]int64
	read   int64 // how many offsets it has got past
	// tombstones is how long the log keeps deletions, in milliseconds, or 0.
	tombstones int64
	milestone  milestone
	feed       int // the last that it started
	// asOf is when the last answer about the log was asked for. By the time that it is handled, it may be old.
	asOf int64
	// resumedAt is when the local copy that the replay began with was last up to date, or EndOfTime if it began with none.
	resumedAt int64
	// capped says that the store must not pass its target: beyond it lies input that is yet to be processed.
	capped  bool
	loaded  bool     // it has reached its first target
	blocked blockage // of an owner's log
	loader  graph.Loader
	expiry  sourceExpiry
	// reach is what the offsets say of a changelog, under logName.
	reach   step.Reach
	logName string
	// owed is the credit that each feed gets back once there is memory for it.
	owed map[int]int
}

func (t *Task) newReplays() []*replay {
	var replays []*replay
	for _, s := range t.setup.Stage.Stores {
		topic, global := t.setup.Plan.Changelog(s), s == t.setup.Stage.Global
		if topic == "" {
			continue
		}
		r := &replay{store: s, backed: t.setup.Stores.Store(s.Name), owed: map[int]int{}}
		r.capped = s.Logging == graph.LogSource && !global
		for i := range int32(t.setup.Plan.Partitions[topic]) {
			if global || i == t.setup.Partition {
				r.partitions = append(r.partitions, record.Partition{Topic: topic, Index: i})
			}
		}
		replays = append(replays, r)
	}
	return replays
}

// aim sets how far to replay, and returns the reason why the local copy cannot be used, if there is one.
func (r *replay) aim(t *Task, l step.Located) (reason string) {
	log, c := l.Logs[r.partitions[0].Topic], r.backed.Checkpoint()
	r.topic, r.spans, r.target = r.origin(log.ID), map[int32]record.Span{}, map[int32]int64{}
	r.tombstones, r.asOf, r.resumedAt = millis(log.Tombstones), t.opening.askedAt, t.opening.askedAt
	for _, p := range r.partitions {
		span := l.Spans[p]
		// The high watermark, not the stable offset: committed records may lie behind a dead writer's open transaction.
		r.spans[p.Index], r.target[p.Index] = span, span.End
		if r.capped {
			r.target[p.Index] = max(l.Offsets[p].Next, t.opening.enrol[p].Next)
		} else if t.isStandby() {
			r.target[p.Index] = span.Stable // a live owner nearly always has a transaction open
		}
		next, known := c.Next[p.Index]
		switch {
		case !known:
		case c.Topic != r.topic && r.store.Logging == graph.LogSource:
			reason = fmt.Sprintf("the local copy was made with another TTL, key or type, or from another topic than %q is now", p.Topic)
		case c.Topic == log.ID && r.reach.Losses > 0:
			reason = fmt.Sprintf("%v has lost its end since the local copy was made", p)
		case c.Topic != r.topic:
			reason = fmt.Sprintf("%q is another topic than the one that the local copy was made from", p.Topic)
		case next < span.Start || next > span.End || r.capped && t.owner && next > r.target[p.Index]:
			reason = fmt.Sprintf("its checkpoint at offset %d is outside what %v holds", next, p)
		case next+1 >= span.End: // one offset behind is the marker of its own last commit
		case r.tombstones > 0 && r.age(t) >= r.tombstones:
			reason = "it is so old that compaction may have removed deletions which it has not seen"
		default:
			r.resumedAt = c.Current.UnixMilli()
		}
	}
	return reason
}

// age returns how long ago the store was last known to be up to date.
func (r *replay) age(t *Task) int64 { return t.now - r.backed.Checkpoint().Current.UnixMilli() }

func (t *Task) startReplay() {
	if t.phase = replaying; t.copies.transfer != nil { // a standby has been promoted in the middle of it
		t.phase = copying
	}
	t.standby.heardAt, t.standby.askedAt = t.now, t.now
	for _, r := range t.replays {
		if r.next = map[int32]int64{}; len(r.backed.Checkpoint().Next) == 0 {
			r.resumedAt = record.EndOfTime
		}
		if r.store.Logging == graph.LogSource {
			r.loader, r.expiry = r.store.Source.Input.Decoder(), newSourceExpiry(t, r.store)
		}
		for _, p := range r.partitions {
			from := max(r.backed.Checkpoint().Next[p.Index], r.spans[p.Index].Start)
			r.next[p.Index] = from
			if t.phase == replaying && (from < r.target[p.Index] || !t.owner && !r.capped) {
				r.follow(t, p)
			}
		}
		r.loaded = r.lag() == 0
	}
}

func (r *replay) follow(t *Task, p record.Partition) {
	var feed int
	feed = t.follow(step.Follow{Partition: p, From: r.next[p.Index]}, len(t.replays)*len(r.partitions), func(f record.Fetched) error {
		switch {
		case !r.stalled(t):
		case t.setup.Stage.Global != nil: // other tasks are reading it, so it cannot start again in place
			return fmt.Errorf("%w: %v has been out of reach for as long as it keeps deletions", kv.ErrClosed, p)
		default:
			t.locate()
			return nil
		}
		r.asOf = cmp.Or(f.Asked, t.now)
		if size := f.Batch.Size(); size > 0 {
			r.owed[feed] += size
		}
		if t.isStandby() {
			return r.keepUp(t, f)
		} else if t.owner {
			r.blocked.watch(t, f)
		}
		if !t.owner && r.loaded {
			r.target[p.Index] = f.Span.Stable
		}
		return r.apply(t, f)
	})
	r.feed = feed
}

// stalled reports whether, for as long as the log keeps deletions, the feed has been silent or an old copy has not caught up.
// What follows may then lack deletions, so the task must ask afresh whether its copy will do.
func (r *replay) stalled(t *Task) bool {
	since := r.asOf
	if !r.loaded {
		since = min(since, r.resumedAt)
	}
	return r.tombstones > 0 && t.now-since >= max(r.tombstones, leastPatience)
}

// apply takes in a fetch. The end is judged by fetch position: the last offsets may hold no record at all.
func (r *replay) apply(t *Task, f record.Fetched) error {
	index := f.Partition.Index
	if r.capped {
		f.Next = min(f.Next, r.target[index])
	}
	if f.Next <= r.next[index] {
		return nil
	}
	r.read, r.next[index] = r.read+f.Next-r.next[index], f.Next
	c := kv.Checkpoint{Topic: r.topic, Next: maps.Clone(r.next), Current: r.backed.Checkpoint().Current}
	if r.lag() == 0 || len(r.backed.Checkpoint().Next) == 0 { // an empty store has missed no deletion
		c.Current = time.UnixMilli(r.asOf)
	}
	r.backed.Pour(r.pours(t))
	r.loaded = r.loaded || r.lag() == 0
	t.flushes.fellBehind(t.now)
	if f.Batch == nil {
		f.Batch = record.NewBatch(0)
	}
	defer f.Batch.Release()
	if r.loader != nil {
		return r.load(t, f, c)
	}
	t.counters[graph.Restored] += int64(f.Batch.Len())
	err := r.backed.Replay(f.Batch, c)
	if err != nil && t.setup.Stores.Err() == nil {
		return fatalf("replaying %v before offset %d: %w", f.Partition, f.Next, err)
	}
	return err
}

// pours reports whether rows are to go straight to disk. That pays once the replay has outgrown memory,
// and is possible while nothing reads the store: a standby answers queries, and a sweep reads it too.
func (r *replay) pours(t *Task) bool {
	return t.flushes.outgrown && !r.loaded && !t.isStandby() && !r.expiry.sweeps
}

// load decodes a table's own topic into rows, under the error policy, so that a restore gives what processing gave.
func (r *replay) load(t *Task, f record.Fetched, c kv.Checkpoint) error {
	rows := record.NewBatch(f.Batch.Size())
	defer rows.Release()
	var row record.Record
	var buf []byte
	for in := range f.Batch.All() {
		if in.Offset >= f.Next {
			break
		}
		t.counters[graph.Restored]++
		t.operators.current = graph.Current{Node: r.store.Source.ID, Input: &f.Partition, Offset: in.Offset}
		err := guard(func() (err error) {
			if row.Key, row.Time, err = r.loader.Decode(in, false); err != nil || row.Key == nil {
				return err
			}
			if row.Time == record.NoTime {
				row.Value = nil // a deletion, whose time is not known
				return r.checkSize(&row)
			}
			if err := t.checkTime(row.Time); err != nil {
				return err
			}
			if row.Value, err = r.loader.Row(buf[:0], graph.Stamp{Time: row.Time, From: f.Partition.Index}); row.Value != nil {
				buf = row.Value
			}
			return cmp.Or(err, r.checkSize(&row))
		})
		switch {
		case err != nil:
			if err := t.decide(err); err != nil {
				return err
			}
		case row.Key == nil:
			t.counters[graph.NullKey]++
		default:
			if !r.expiry.admit(row.Time) {
				row.Value = nil
			}
			rows.Append(&row)
		}
	}
	err := r.backed.Load(rows, c)
	if errors.Is(err, kv.ErrTooLarge) {
		return fatalf("loading %v before offset %d: %w", f.Partition, f.Next, err)
	}
	return err
}

// checkSize refuses the rows that a table's operator refuses.
func (r *replay) checkSize(row *record.Record) error {
	limit := kv.MaxKey
	if r.capped && r.store.TTL > 0 && row.Value != nil {
		limit -= layout.QueueKeyRoom
	}
	if len(row.Key) > limit {
		return fmt.Errorf("a key of %d bytes is %w; the limit is %d", len(row.Key), kv.ErrTooLarge, limit)
	}
	if size := 1 + len(row.Key) + len(row.Value); r.capped && size > graph.MaxRecord { // a store counts a byte for the segment
		return fmt.Errorf("a row of %d bytes is %w; the limit is %d", size, kv.ErrTooLarge, graph.MaxRecord)
	}
	return nil
}

func (r *replay) lag() int64 {
	var lag int64
	for index, target := range r.target {
		lag += max(target-r.next[index], 0)
	}
	return lag
}

// replayed reports whether every store has reached its first target, and can be read.
func (t *Task) replayed() bool { return t.loaded() && !t.poured() }

func (t *Task) loaded() bool {
	return !slices.ContainsFunc(t.replays, func(r *replay) bool { return !r.loaded })
}

func (t *Task) poured() bool {
	return slices.ContainsFunc(t.replays, func(r *replay) bool { return r.backed.Poured() })
}

// creditReplays lets the replays read on, once they have removed what has expired.
func (t *Task) creditReplays() {
	for _, r := range t.replays {
		if done, err := r.sweep(t); err != nil {
			t.finish(err)
			return
		} else if !done {
			if t.flushes.failure == nil { // the end of a flush, or of its retry, brings the task back here
				t.flush()
			}
			return
		}
		for _, feed := range slices.Sorted(maps.Keys(r.owed)) {
			t.credit(feed, r.owed[feed])
		}
		clear(r.owed)
	}
}
