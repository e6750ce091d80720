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
}

// Call is one attempt. It may run on any goroutine.
type Call func(context.Context) (any, error)

// Async returns the call that the feed's records wait for, or nil.
func (f *Feed) Async() *Async {
	if s := f.Node.Input.Shuffle; s != nil {
		return s.Async
	}
	return nil
}
