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
	// Heard rises with what the record tells its reader of the sender's time.
	Heard int64
}

// Move prepares a record for that. done is what its reader has committed, and was and is are the stage that writes it, before and after.
//
// If that has been rescaled, the record comes from a sender that is gone, whose time says nothing of the tasks that there are now.
func Move(r *record.Record, done []step.Taken, was, is *graph.Stage) (Moved, error) {
	var e envelope
	value, err := e.parse(r.Value, r.Time)
	if err != nil || e.flags&timeOnly != 0 || taken(done).has(e.position, r.Offset) {
		return Moved{}, err
	}
	if e.flags &= hasPosition | safe; was.Era != is.Era {
		e.sender, e.senderTime, e.flags = int32(is.Tasks)+e.sender%int32(was.Tasks), record.NoTime, e.flags&hasPosition
	}
	return Moved{e.appendTo(nil, r.Time, value), e.position, e.sender, 2*e.senderTime + int64(e.flags&safe)}, nil
}
