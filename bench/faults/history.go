//go:build unix

package main

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/levada-streams/levada/internal/model/record"
)

// A history is all that went into the job and came out. Each partition's events are in order.
type history struct {
	transfers []event[transfer]
	orders    []event[order]
	customers []event[int64]

	balances []event[balance]
	counts   []event[int64]
	bills    []event[bill]

	answers []answer
}

type event[V any] struct {
	key       string
	value     *V // nil for a deletion
	time      int64
	partition int32
}

func byKey[V any](events []event[V]) map[string][]event[V] {
	keys := map[string][]event[V]{}
	for _, e := range events {
		keys[e.key] = append(keys[e.key], e)
	}
	return keys
}

func (h history) String() string {
	stale := 0
	for _, a := range h.answers {
		if a.stale {
			stale++
		}
	}
	return fmt.Sprintf("Checked %d transfers, %d balances, %d windows, %d changes of orders and customers, %d bills, %d current answers and %d stale ones",
		len(h.transfers), len(h.balances), len(h.counts), len(h.orders)+len(h.customers), len(h.bills), len(h.answers)-stale, stale)
}

// readTopics reads what is committed in the inputs and outputs, with a client that shares no code with Levada's.
func (r *rig) readTopics(ctx context.Context) (logs, error) {
	topics := slices.Concat(inputTopics, outputTopics)
	unread, err := r.client.Spans(ctx, partitionsOf(topics...)...)
	if err != nil {
		return nil, err
	}
	for p, span := range unread {
		if span.End == 0 {
			delete(unread, p)
		}
	}
	// A partition's last offset may be a transaction's marker.
	consumer, err := kgo.NewClient(kgo.SeedBrokers(r.brokers...), kgo.ConsumeTopics(topics...),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return nil, err
	}
	defer consumer.Close()
	l := logs{}
	for len(unread) > 0 {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, fmt.Errorf("reading to the ends of %v: %w", unread, err)
		}
		for got := range fetches.RecordsAll() {
			p := record.Partition{Topic: got.Topic, Index: got.Partition}
			if !got.Attrs.IsControl() {
				l[p] = append(l[p], record.Record{Key: got.Key, Value: got.Value, Time: got.Timestamp.UnixMilli()})
			}
			if got.Offset+1 >= unread[p].End {
				delete(unread, p)
			}
		}
	}
	return l, nil
}

func decodeHistory(l logs) (h history, err error) {
	err = errors.Join(
		decode(l, transfersTopic, &h.transfers), decode(l, ordersTopic, &h.orders), decode(l, customersTopic, &h.customers),
		decode(l, balancesTopic, &h.balances), decode(l, countsTopic, &h.counts), decode(l, billsTopic, &h.bills))
	return h, err
}

func decode[V any](l logs, topic string, into *[]event[V]) (err error) {
	for _, p := range partitionsOf(topic) {
		for _, r := range l[p] {
			e := event[V]{key: string(r.Key), time: r.Time, partition: p.Index}
			if r.Value != nil {
				e.value = new(V)
				if number, ok := any(e.value).(*int64); ok {
					_, err = binary.Decode(r.Value, binary.BigEndian, number)
				} else {
					err = json.Unmarshal(r.Value, e.value)
				}
			}
			if err != nil {
				return fmt.Errorf("%v has %q under key %q: %w", p, r.Value, r.Key, err)
			}
			*into = append(*into, e)
		}
	}
	return nil
}
