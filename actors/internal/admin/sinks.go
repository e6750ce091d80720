package admin

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/cut"
)

// A sink is brought to the new truth by comparing it with what the filling job has written in its place. Only the difference is
// written, so doing it again after a crash writes nothing twice.

// sink is what the graph says of the records in one of the user's topics.
type sink struct {
	topic string
	// keyed says that they are made from a table, so that the last of each key has to be right, and a key may be gone.
	keyed bool
	// rows says that nothing but the last of each key and window matters. Otherwise each record that is missing is added.
	rows bool
	// windowed says that they are the results of windows, and window may find a record's.
	windowed bool
	window   func(*record.Record) (start, end int64, ok bool)
}

func (r *rebuilding) sinkOf(topic string) sink {
	s := sink{topic: topic, keyed: true, rows: true}
	for _, n := range r.Graph.Nodes {
		if n.Output == nil || !slices.Contains(n.Output.Topics, topic) {
			continue
		}
		table := n.TableAbove()
		s.keyed, s.rows, s.windowed = s.keyed && (table != nil || n.Output.Rows), s.rows && n.Output.Rows, s.windowed || table != nil && table.Segmented
		if n.Output.Window != nil {
			s.window = n.Output.Window
		}
	}
	return s
}

func (s sink) gets() string {
	if s.keyed {
		return "each row that differs, and a tombstone for each that is gone"
	}
	return "each record that it lacks; those that it has cannot be taken back"
}

func (r *rebuilding) correctSinks(ctx context.Context) error {
	for _, topic := range r.supply.Sinks {
		room, err := r.scratchRoom()
		if err != nil {
			return err
		}
		c := &correction{sink: r.sinkOf(topic), earliest: record.EndOfTime}
		if c.known, err = room.Open(); err != nil {
			return err
		}
		err = r.fill(ctx, func(write cut.Write) error { return r.correct(ctx, c, write) })
		if c.known.Close(); err != nil {
			return fmt.Errorf("correcting topic %q: %w", topic, err)
		}
		r.say("%s: %d records written, and %d tombstones for rows that are gone", topic, c.written, c.deleted)
	}
	return nil
}

func (r *rebuilding) correct(ctx context.Context, c *correction, write cut.Write) error {
	diverted := graph.Diverted(r.fillerID(), c.topic)
	spans, err := spansOf(ctx, r.Client, diverted, c.topic)
	if err != nil {
		return err
	}
	each := func(topic string, visit func(partition int32, r *record.Record) error) error {
		for _, p := range slices.SortedFunc(maps.Keys(spans), record.Partition.Compare) {
			if p.Topic != topic {
				continue
			}
			if err := r.read(ctx, p, spans[p].Start, spans[p].End, func(r *record.Record) error { return visit(p.Index, r) }); err != nil {
				return err
			}
		}
		return nil
	}
	if err := each(diverted, c.noteNew); err != nil {
		return err
	}
	if c.since = record.NoTime; !r.state().Request.Since.IsZero() {
		c.since = min(c.earliest, r.state().Request.Since.UnixMilli())
	}
	c.write, c.expired = write, map[int32]int64{}
	for p, span := range spans {
		if p.Topic == c.topic && span.Start > 0 {
			c.expired[p.Index] = record.NoTime
		}
	}
	if err := each(c.topic, c.noteOld); err != nil {
		return err
	}
	if err := c.known.Each(oldRows, c.deleteIfGone); err != nil {
		return err
	}
	return each(diverted, c.writeIfNeeded)
}

// The segments of what a correction knows. A key is the hash of a record's key, of that and its window, or of that and its value.
const (
	// newRows has the partition and offset of each row's last record among the new ones.
	newRows = iota
	// oldRows has the last record of each row in the sink: a lastRecord, and its key.
	oldRows
	// oldCopies counts the sink's records, less those that a new one has matched.
	oldCopies
)

type correction struct {
	sink
	known *cut.Scratch
	write cut.Write
	// earliest is the time of the first new record. The sink's from before since are outside the rebuild, unless they are a table's rows.
	earliest, since int64
	// expired has, for each partition whose start Kafka has deleted, the time of its first record. Earlier ones are not written again.
	expired          map[int32]int64
	written, deleted int64
}

type lastRecord struct {
	Sum                      [16]byte // of its window and value
	Partition                int32
	Time, Start, End         int64
	Deleted, InWindow, IsRow bool
}

func hashOf(kind byte, key, more []byte) []byte {
	sum := sha256.Sum256(layout.Waiting{Key: key, Value: more}.Append([]byte{kind}))
	return sum[:16]
}

// identify returns what a record is the last of: its key, and then its row if that is one of the key's windows.
// A compacted topic keeps only the key's last, so that has to be right too.
func (c *correction) identify(partition int32, r *record.Record) (ids [][]byte, last lastRecord) {
	if !c.keyed || r.Key == nil {
		return nil, last
	}
	ids, last = [][]byte{hashOf('k', r.Key, nil)}, lastRecord{Partition: partition, Time: r.Time, Deleted: r.Value == nil}
	var bounds []byte
	if c.window != nil {
		if last.Start, last.End, last.InWindow = c.window(r); last.InWindow {
			bounds = layout.AppendWindow(nil, layout.Window{Start: last.Start, End: last.End})
			ids = append(ids, hashOf('w', r.Key, bounds))
		}
	}
	last.Sum = [16]byte(hashOf('v', bounds, r.Value))
	return ids, last
}

func placeOf(partition int32, r *record.Record) []byte {
	return binary.AppendVarint(binary.AppendVarint(nil, int64(partition)), r.Offset)
}

func (c *correction) noteNew(partition int32, r *record.Record) error {
	c.earliest = min(c.earliest, r.Time)
	ids, _ := c.identify(partition, r)
	for _, id := range ids {
		if err := c.known.Set(newRows, id, placeOf(partition, r)); err != nil {
			return err
		}
	}
	return nil
}

func (c *correction) oldRow(id []byte) (last lastRecord, found bool, err error) {
	stored, err := c.known.Get(oldRows, id)
	if found = stored != nil; found {
		_, err = binary.Decode(stored, binary.BigEndian, &last)
	}
	return last, found, err
}

func (c *correction) counts(r *record.Record) bool { return !c.rows || r.Key == nil }

func (c *correction) noteOld(partition int32, r *record.Record) error {
	if c.expired[partition] == record.NoTime {
		c.expired[partition] = r.Time
	}
	if c.counts(r) && r.Time >= c.since {
		if _, err := c.addCopies(r, 1); err != nil {
			return err
		}
	}
	return c.noteLast(partition, r, false)
}

// noteLast takes in a record of the sink. Unless it has just been written, it yields to a later one in another partition.
func (c *correction) noteLast(partition int32, r *record.Record, fresh bool) error {
	ids, last := c.identify(partition, r)
	for i, id := range ids {
		other, found, err := c.oldRow(id)
		if last.IsRow = i == len(ids)-1; err == nil && (fresh || !found || other.Partition == partition || other.Time <= r.Time) {
			stored, _ := binary.Append(nil, binary.BigEndian, last) // its size is fixed
			err = c.known.Set(oldRows, id, append(stored, r.Key...))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addCopies returns how many copies there were. It stops at none.
func (c *correction) addCopies(r *record.Record, more int64) (int64, error) {
	id := hashOf('c', r.Key, r.Value)
	stored, err := c.known.Get(oldCopies, id)
	copies, _ := binary.Varint(stored)
	if err != nil || copies+more < 0 {
		return copies, err
	}
	return copies, c.known.Set(oldCopies, id, binary.AppendVarint(nil, copies+more))
}

func (c *correction) deleteIfGone(id, stored []byte) error {
	var last lastRecord
	size, err := binary.Decode(stored, binary.BigEndian, &last)
	if err != nil || !last.IsRow || last.Deleted || c.windowed && last.Time < c.since {
		return err
	}
	if stays, err := c.known.Get(newRows, id); stays != nil || err != nil {
		return err
	}
	tombstone := &record.Record{Time: last.Time, Key: stored[size:]}
	if last.InWindow {
		tombstone.Headers = record.WithWindow(nil, last.Start, last.End, c.topic)
	}
	c.deleted++
	return c.put(last.Partition, tombstone)
}

func (c *correction) writeIfNeeded(partition int32, r *record.Record) error {
	needed := false
	if c.counts(r) {
		copies, err := c.addCopies(r, -1)
		if err != nil {
			return err
		}
		first, cut := c.expired[partition]
		needed = copies == 0 && (!cut || first != record.NoTime && r.Time >= first)
	}
	ids, now := c.identify(partition, r)
	for _, id := range ids {
		place, err := c.known.Get(newRows, id)
		isLast := bytes.Equal(place, placeOf(partition, r))
		old, found, failed := c.oldRow(id)
		if err := cmp.Or(err, failed); err != nil {
			return err
		}
		needed = needed || isLast && old.Sum != now.Sum && (found || !now.Deleted)
	}
	if !needed {
		return nil
	}
	c.written++
	return c.put(partition, r)
}

func (c *correction) put(partition int32, r *record.Record) error {
	if err := c.write(record.Partition{Topic: c.topic, Index: partition}, r); err != nil {
		return err
	}
	return c.noteLast(partition, r, true)
}
