package admin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/levada-streams/levada/internal/files/sorted"
	"github.com/levada-streams/levada/internal/model/graph"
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
	// mixed says that only some are.
	mixed bool
	// rows says that nothing but the last of each key and window matters. Otherwise each record that is missing is added.
	rows bool
	// windowed says that they are the results of windows, and window may find a record's.
	windowed bool
	window   func(*record.Record) (start, end int64, ok bool)
}

func (r *rebuilding) sinkOf(topic string) sink {
	s, events := sink{topic: topic, rows: true}, false
	for _, n := range r.Graph.Nodes {
		if n.Output == nil || !slices.Contains(n.Output.Topics, topic) {
			continue
		}
		table := n.TableAbove()
		keyed := table != nil || n.Output.Rows
		s.keyed, events, s.rows = s.keyed || keyed, events || !keyed, s.rows && n.Output.Rows
		if s.windowed = s.windowed || n.Output.Windowed || table != nil && table.Segmented; n.Output.Window != nil {
			s.window = n.Output.Window
		}
	}
	s.mixed = s.keyed && events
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
		c, err := r.correctSink(ctx, topic, false)
		if err != nil {
			return err
		}
		r.say("%s: %d records written, and %d tombstones for rows that are gone", topic, c.written, c.deleted)
		if c.spared > 0 {
			r.say("%s: %d rows left alone, which another program may have written", topic, c.spared)
		}
	}
	return nil
}

// correctSink returns what it has done. A trial only counts the strangers' rows, and writes nothing.
func (r *rebuilding) correctSink(ctx context.Context, topic string, trial bool) (*correction, error) {
	room, err := r.scratchRoom()
	if err != nil {
		return nil, err
	}
	c := &correction{sink: r.sinkOf(topic), earliest: record.EndOfTime}
	c.notes, c.needed = sorted.Items{Dir: room.Dir, Limit: int(room.Memory / 8)}, sorted.Items{Dir: room.Dir, Limit: int(room.Memory / 16)}
	defer c.notes.Close()
	defer c.needed.Close()
	spans, err := spansOf(ctx, r.Client, graph.Diverted(r.fillerID(), topic), topic)
	if err == nil && c.keyed && !r.state().SoleWriter {
		c.strangers, err = r.findStrangers(ctx, topic, spans)
	}
	switch {
	case err != nil:
	case !trial:
		err = r.fill(ctx, func(write cut.Write) error { return r.correct(ctx, c, spans, write) })
	case len(c.strangers) > 0:
		err = r.correct(ctx, c, spans, func(record.Partition, *record.Record) error { return nil })
	}
	if err != nil {
		return nil, fmt.Errorf("correcting topic %q: %w", topic, err)
	}
	return c, nil
}

func (r *rebuilding) correct(ctx context.Context, c *correction, spans map[record.Partition]record.Span, write cut.Write) error {
	diverted := graph.Diverted(r.fillerID(), c.topic)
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
	if err := r.compareAll(ctx, c); err != nil || c.needed.Len() == 0 {
		return err
	}
	return c.writeNeeded(func(visit func(int32, *record.Record) error) error { return each(diverted, visit) })
}

// compareAll writes the tombstones, and finds the records that are needed.
func (r *rebuilding) compareAll(ctx context.Context, c *correction) error {
	var done int64
	err := c.notes.Drain(func(id, data []byte) error {
		if done++; done%1024 == 0 {
			r.report("comparing %s: %d%%", c.topic, 100*done/c.notes.Len())
		}
		return cmp.Or(ctx.Err(), c.compare(id, data))
	})
	if err != nil {
		return err
	}
	return c.compare(nil, nil)
}

// writeNeeded takes a function that visits the new records in order of partition and offset.
func (c *correction) writeNeeded(eachNew func(visit func(partition int32, r *record.Record) error) error) error {
	var unread error
	next, stop := iter.Pull(func(yield func([]byte) bool) {
		unread = c.needed.Drain(func(place, _ []byte) error {
			if !yield(place) {
				return context.Canceled
			}
			return nil
		})
	})
	defer stop()
	wanted, more := next()
	err := eachNew(func(partition int32, r *record.Record) error {
		place := appendPlace(nil, partition, r.Offset)
		if !bytes.Equal(place, wanted) {
			return unread
		}
		for bytes.Equal(place, wanted) { // it may be needed for several reasons
			wanted, more = next()
		}
		if r.Value == nil {
			c.deleted++
		} else {
			c.written++
		}
		return c.write(record.Partition{Topic: c.topic, Index: partition}, r)
	})
	if err == nil && more {
		return errors.New("a record of the rebuild has been deleted meanwhile")
	}
	return cmp.Or(err, unread)
}
