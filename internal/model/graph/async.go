package graph

import (
	"context"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
)

// Async is a slow call that is made for each record of a shuffle. The reading task makes the calls ahead, and processes
// a record only once its call has ended. So offsets, time, order and dead letters are as for any other record.
type Async struct {
	// Prepare decodes a record, of which it keeps no bytes, and returns its call.
	Prepare func(r *record.Record) (Call, error)
	// InFlight is how many calls of one task may be running or waiting for a retry.
	InFlight int
	// Retries is how often a failed call is made again; negative means for ever.
	Retries          int
	Timeout, Backoff time.Duration
	// Serial starts a key's call only when its last has ended.
	Serial bool
	// Delivers says that the calls hand their records over, and get a Delivery with their context.
	Delivers bool
	// Open, if set, takes the place of Prepare: each call is then for a Batch of records.
	Open func() Receiver
}

// Place is where a record of a shuffle is, or was.
type Place struct {
	// Log tells the topic from all others, also from those that have had its name.
	Log       string `json:"log"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// Delivery is the place to which a record was first written.
type Delivery struct {
	Place
	// Done is an offset there below which every call has ended.
	Done int64
}

// DeliveryKey is the key of the Delivery in a context.
type DeliveryKey struct{}

// Call is one attempt. It may run on any goroutine.
type Call func(context.Context) (any, error)

// Async returns the call that the feed's records wait for, or nil.
func (f *Feed) Async() *Async {
	if s := f.Node.Input.Shuffle; s != nil {
		return s.Async
	}
	return nil
}
