package graph

import (
	"context"

	"github.com/levada-streams/levada/internal/model/record"
)

// A Receiver keeps the records of one partition of a shuffle in another system, together with how far it has come.
// Its task commits no offset that the receiver has not reached, so one that is behind its task's offset has lost records.
type Receiver interface {
	// Receive takes those records that it has not had before. One call runs at a time, on any goroutine. After an
	// error it is called again with the same batch, unless that is a step.FatalError.
	Receive(ctx context.Context, b *Batch) (Receipt, error)
	// Close ends a call that is running.
	Close()
}

// Batch is the committed records between two offsets of a partition. It may have none.
type Batch struct {
	Job string
	// Log is the id of the topic, which has that many Partitions.
	Log        string
	Partition  int32
	Partitions int
	// Redriven says that the records are dead letters, and the topic the one through which those come back.
	Redriven bool
	// Follows is set in the first batch of a topic that goes on from others.
	Follows []Stretch

	From, To int64
	Records  []Parcel
	// Committed is an offset below which no task will ever read again.
	Committed int64
	// Skips says whether the job may go on after a record that is refused.
	Skips bool
}

// Parcel is a record of a Batch.
type Parcel struct {
	Offset int64
	Value  []byte
	// Former has the places that it was moved from, oldest first. It may have been received from any of them.
	Former []Place
}

// Stretch is what was left of a partition when a rescale or a backup moved its records.
type Stretch struct {
	// Its task had committed the Offset, and it had no record from End on.
	Place
	End int64 `json:"end"`
}

// Receipt says what has become of a Batch.
type Receipt struct {
	// Next is the offset below which all is settled. The rest comes again.
	Next int64
	// Refused has causes by offset, for the error policy. A batch that does not skip is settled up to the first.
	Refused map[int64]string
}

// Batched is a sink that is made of Receivers.
type Batched struct {
	// Where is the line of the user's call, unless the topology has a label. Mistake, if set, is reported there.
	Op, Name, Where string
	Mistake         error
	// Encode sets the key and the value of an update's record, whose room it may use again. Those with one key stay in order.
	Encode func(r *record.Record, u Update) error
	Open   func() Receiver
}

// Update is a record of a stream, or a change of a table.
type Update struct {
	// Key and Value are pointers, lent for the call. Key is nil for Kafka's null, and Value for a deletion.
	Key, Value any
	// Start and End are the bounds of a Windowed key, in milliseconds. Key is then what that has besides.
	Windowed   bool
	Start, End int64
}

// SendBatches adds a sink to a streams.Stream or a streams.Table. Package streams sets it.
var SendBatches func(streamOrTable any, to Batched)
