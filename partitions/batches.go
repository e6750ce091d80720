package partitions

import (
	"context"
	"errors"
	"strings"

	"github.com/levada-streams/levada/internal/model/graph"
)

// mostInBatch bounds a batch in records. The budget for input bounds it in bytes.
const mostInBatch = 5000

// batches hands a line's records to a graph.Receiver, all that are waiting in one call.
type batches struct {
	receiver graph.Receiver
	// settled is the offset that the receiver has reached. The task commits none beyond it.
	settled int64
	// committed is the last offset that Kafka is known to have.
	committed int64
	follows   []graph.Stretch
	begun     bool
	call      *call // nil between two batches
}

func (in *input) openBatches(t *Task) (*batches, error) {
	b := &batches{receiver: nowhere{}, settled: in.next}
	// Topics without ids are a test's, in memory. A rebuild has tasks even for the sinks that it leaves alone.
	if len(t.setup.Plan.IDs) == 0 || !t.setup.Plan.Refill.Runs(in.feed.Node) {
		return b, nil
	}
	if strings.Trim(t.setup.Plan.IDs[in.partition.Topic], "0") == "" {
		return nil, fatalf("step %q tells its records apart by the id of topic %q, but the brokers give that none",
			in.line.caller.step, in.partition.Topic)
	}
	b.receiver = in.line.caller.Open()
	t.operators.closers = append(t.operators.closers, b.receiver.Close)
	return b, nil
}

// nowhere is a receiver that keeps nothing.
type nowhere struct{}

func (nowhere) Close() {}

func (nowhere) Receive(_ context.Context, b *graph.Batch) (graph.Receipt, error) {
	return graph.Receipt{Next: b.To}, nil
}

// settle ends the wait of the records that the last batch's receipt speaks of.
func (b *batches) settle(t *Task, in *input) error {
	if t.commits.inFlight == nil {
		b.committed = in.committed.Next
	}
	if b.call == nil || !b.call.ended {
		return nil
	} else if b.call.err != nil {
		return b.call.err
	}
	receipt, _ := b.call.result.(graph.Receipt)
	b.settled, b.call, b.follows = receipt.Next, nil, nil
	for _, w := range in.line.waiting {
		cause, refused := receipt.Refused[w.call.offset]
		if w.call.offset >= receipt.Next && (!refused || t.setup.Plan.Graph.Skips) {
			break
		}
		if w.call.ended = true; refused {
			w.call.err = errors.New(cause)
		}
	}
	return nil
}

// send begins the next batch, once the records of the last have been processed. One with no records lets the receiver
// check itself at the start, and later takes it past the offsets of transaction markers.
func (b *batches) send(t *Task, in *input) {
	l := in.line
	switch {
	case b.call != nil:
		return
	case len(l.waiting) > 0:
		if l.waiting[0].call.ended {
			return
		}
	case in.next == b.settled && (b.begun || in.feed.Twin != nil || in.fetched < in.span.End):
		return
	}
	batch := &graph.Batch{
		Job: t.setup.Plan.Job(), Log: l.log, Partition: in.partition.Index, Partitions: t.setup.Plan.Partitions[in.partition.Topic],
		Redriven: in.feed.Twin != nil, Follows: b.follows, From: b.settled, To: in.next, Committed: b.committed, Skips: t.setup.Plan.Graph.Skips,
		Records: make([]graph.Parcel, 0, len(l.waiting)),
	}
	for _, w := range l.waiting {
		if len(w.parcel.Value) > 0 {
			batch.Records = append(batch.Records, w.parcel)
		}
	}
	receiver := b.receiver
	b.begun, b.call = true, &call{by: l.caller, offset: batch.From, run: func(ctx context.Context) (any, error) { return receiver.Receive(ctx, batch) }}
	l.caller.enqueue(b.call, nil)
}
