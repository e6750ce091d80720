package devbroker

import (
	"context"
	"fmt"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/streams"
)

// lookAgain is how often Read looks at a topic that has too few records.
const lookAgain = 10 * time.Millisecond

// Send writes a record to a topic, with the present time, in the partition that a job's sink would choose.
// A missing topic is created with one partition.
//
// A topic without serdes gets the default ones here and in Read, whatever a topology has been given by streams.Register.
func Send[K, V any](ctx context.Context, b *Broker, to streams.Topic[K, V], key K, value V) error {
	return SendRecord(ctx, b, to, streams.Record[K, V]{Key: key, Value: value})
}

// SendRecord is Send for a record with its own time or headers.
func SendRecord[K, V any](ctx context.Context, b *Broker, to streams.Topic[K, V], r streams.Record[K, V]) error {
	return send(ctx, b, to, r, true)
}

// Delete is Send for a tombstone.
func Delete[K, V any](ctx context.Context, b *Broker, to streams.Topic[K, V], key K) error {
	return send(ctx, b, to, streams.Record[K, V]{Key: key}, false)
}

func send[K, V any](ctx context.Context, b *Broker, to streams.Topic[K, V], r streams.Record[K, V], present bool) (err error) {
	out := record.Record{Time: time.Now().UnixMilli(), Headers: r.Headers}
	if !r.Time.IsZero() {
		out.Time = r.Time.UnixMilli()
	}
	var value any
	if present {
		value = r.Value
	}
	var choose func(int) int
	if to.Partition != nil {
		choose = func(n int) int { return to.Partition(r.Key, streams.Maybe[V]{Value: r.Value, OK: present}, n) }
	}
	if out.Key, out.Value, err = graph.CodecOf(streams.NewTopology(), to).Encode(r.Key, value); err == nil {
		err = b.write(ctx, to.Name, &out, choose)
	}
	if err != nil {
		return fmt.Errorf("devbroker: sending to topic %q: %w", to.Name, err)
	}
	return nil
}

// write places the record by its key if choose is nil.
func (b *Broker) write(ctx context.Context, topic string, r *record.Record, choose func(partitions int) int) error {
	if r.Time < 0 {
		return fmt.Errorf("the time %v is before 1970", time.UnixMilli(r.Time).UTC())
	}
	n, err := b.ensure(ctx, topic, 1)
	if err != nil {
		return err
	}
	index := int(record.Place(r.Key, n))
	if choose != nil {
		if index = choose(n); index < 0 || index >= n {
			return fmt.Errorf("its Partition chose %d, of %d partitions", index, n)
		}
	}
	batch := record.NewBatch(r.Size())
	defer batch.Release()
	batch.Append(r)
	_, err = b.client.Append(ctx, record.Output{Partition: record.Partition{Topic: topic, Index: int32(index)}, Batch: batch})
	return err
}

// Read waits until a topic has at least n committed records, and returns all that it has, from its start, partition
// after partition. It leaves out tombstones, unless V is a streams.Maybe. A missing topic has no records.
// If ctx ends first, the error says how many there were.
func Read[K, V any](ctx context.Context, b *Broker, from streams.Topic[K, V], n int) ([]streams.Record[K, V], error) {
	codec := graph.CodecOf(streams.NewTopology(), from)
	for had := 0; ; {
		var records []streams.Record[K, V]
		err := b.visit(ctx, from.Name, func(r *record.Record) error {
			key, value, err := codec.Decode(r.Key, r.Value)
			if typed, ok := value.(V); ok && err == nil {
				typedKey, _ := key.(K)
				records = append(records, streams.Record[K, V]{Key: typedKey, Value: typed, Time: time.UnixMilli(r.Time).UTC(), Headers: r.Headers})
			}
			return err
		})
		if had = max(had, len(records)); err == nil && len(records) >= n {
			return records, nil
		}
		if err == nil {
			err = pause(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("devbroker: reading topic %q, after %d of %d records: %w", from.Name, had, n, err)
		}
	}
}

// visit goes through the records that a topic has committed by now. Their keys and values last for the call only.
func (b *Broker) visit(ctx context.Context, topic string, see func(*record.Record) error) error {
	topics, err := b.client.Topics(ctx, topic)
	if err != nil {
		return err
	}
	for i := range int32(topics[topic].Partitions) {
		p := record.Partition{Topic: topic, Index: i}
		spans, err := b.client.Spans(ctx, p)
		if err == nil {
			err = b.client.Read(ctx, p, spans[p].Start, spans[p].Stable, see)
		}
		if err != nil {
			return fmt.Errorf("partition %d: %w", i, err)
		}
	}
	return nil
}

func pause(ctx context.Context) error {
	select {
	case <-time.After(lookAgain):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
