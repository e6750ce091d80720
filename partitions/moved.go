package partitions

import (
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// Moved is an unread record of a repartition, on its way to a topic of another generation.
type Moved struct {
	// Value replaces the record's own. It is nil if the record has been processed, or holds no data.
	Value    []byte
	Position step.Position
	Sender   int32
}

// Move prepares a record for that. done is what its reader has committed, and was and is are the stage that writes it, before and after.
//
// The record loses its sender's watermark, which the task that now has that number may not have reached.
func Move(r *record.Record, done []step.Taken, was, is *graph.Stage) (Moved, error) {
	var e envelope
	value, err := e.parse(r.Value, r.Time)
	if err != nil || e.flags&timeOnly != 0 || taken(done).has(e.position, r.Offset) {
		return Moved{}, err
	}
	if e.flags, e.senderTime = e.flags&hasPosition, record.NoTime; was.Era != is.Era {
		e.sender = int32(is.Tasks) + e.sender%int32(was.Tasks)
	}
	return Moved{e.appendTo(nil, r.Time, value), e.position, e.sender}, nil
}
