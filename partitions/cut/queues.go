package cut

import (
	"encoding/binary"
	"fmt"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/partitions"
)

// moveQueue moves the unread records of a repartition, and returns the latest of their positions. A reader needs each sender's
// records in order of position and of time, and may get them from several old partitions, so all are sorted.
func (c *Cut) moveQueue(from, to *graph.Channel, write Write) (latest step.Position, err error) {
	sorted, err := c.Room.Open()
	if err != nil {
		return latest, err
	}
	defer sorted.Close()
	var count uint64
	trail := partitions.NewTrail(c.Plan, from)
	for task := range int32(from.To.Tasks) {
		p := record.Partition{Topic: from.Topic, Index: task}
		done, begun := c.Offsets[p]
		if !begun {
			done.Next = -1
		}
		trail.Begin(task, max(done.Next, 0))
		heard := map[int32]int64{} // a sender that has restarted may say less than before
		err := c.Read(p, done.Next, func(r *record.Record) error {
			headers := trail.Pass(r)
			moved, err := partitions.Move(r, done.Taken, from.From, to.From)
			if err != nil {
				return fmt.Errorf("%v, offset %d: %w", p, r.Offset, err)
			} else if moved.Value == nil {
				return nil
			}
			if count++; moved.Position.Compare(latest) > 0 {
				latest = moved.Position
			}
			heard[moved.Sender] = max(heard[moved.Sender], moved.Heard)
			place := layout.AppendTime(layout.AppendTime(layout.AppendTime(nil, moved.Position.Time), moved.Position.Origin), heard[moved.Sender])
			waiting := layout.Waiting{Key: r.Key, Value: moved.Value, From: moved.Sender, Headers: headers}
			return sorted.Set(kv.Plain, binary.BigEndian.AppendUint64(place, count), waiting.Append(layout.AppendTime(nil, r.Time)))
		})
		if err != nil {
			return latest, err
		}
	}
	if opening := trail.Opening(c.Now); opening != nil {
		for task := range int32(to.To.Tasks) {
			if err := write(record.Partition{Topic: to.Topic, Index: task}, opening); err != nil {
				return latest, err
			}
		}
	}
	return latest, sorted.Each(kv.Plain, func(_, stored []byte) error {
		time, stored, _ := layout.CutTime(stored) // or else the rest is cut short too
		w, err := layout.ParseWaiting(stored)
		if err != nil {
			return err
		}
		task := w.From % int32(to.To.Tasks)
		if w.Key != nil {
			task = record.Place(w.Key, to.To.Tasks)
		}
		return write(record.Partition{Topic: to.Topic, Index: task}, &record.Record{Time: time, Key: w.Key, Value: w.Value, Headers: w.Headers})
	})
}
