package state

import (
	"strconv"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

func (s *store) Replay(log *record.Batch, c kv.Checkpoint) error {
	return s.restore(log, c, (*changeRecord).parse)
}

func (s *store) Load(rows *record.Batch, c kv.Checkpoint) error {
	return s.restore(rows, c, (*changeRecord).parsePlain)
}

// restore applies a batch as committed data: all of it or, if a record is refused, none.
func (s *store) restore(batch *record.Batch, c kv.Checkpoint, parse func(into *changeRecord, key, value []byte) error) error {
	var r record.Record
	change := new(changeRecord)
	for cursor := batch.Cursor(); cursor.Next(&r); {
		if err := parse(change, r.Key, r.Value); err != nil {
			return s.wrap("restore the record at offset "+strconv.FormatInt(r.Offset, 10), err)
		}
	}
	defer s.set.tidy()
	s.mu.Lock()
	defer s.mu.Unlock()
	var g *segment
	for cursor := batch.Cursor(); cursor.Next(&r); {
		_ = parse(change, r.Key, r.Value) // which has passed above
		if change.drop {
			if change.segment > s.progress.floor {
				s.DropBefore(change.segment)
				s.commitDrop(change.segment)
			}
			continue
		}
		if below(change.segment, s.progress.floor) {
			continue
		}
		if g == nil || g.id != change.segment {
			if g = s.segments[change.segment]; g == nil {
				g = s.addSegment(change.segment)
			}
			s.wroteAt(g.id, r.Offset)
		}
		if s.pouring {
			g.pour(change.key, change.value)
		} else {
			g.restoreRow(change.key, change.value)
		}
	}
	s.advance(c, batch.Len() > 0)
	return nil
}

func (g *segment) restoreRow(key, value []byte) {
	c, ok := g.find(key)
	if !ok {
		c = g.add(key)
	}
	g.current.update(c.id, c.live(), value != nil)
	g.arena.set(&c.value, value)
	c.setDecoded(nil)
	c.publish(&c.value)
}
