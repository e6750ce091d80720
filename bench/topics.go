package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/internal/model/record"
)

// loadBatch is the bytes that go to a partition at once, as from a producer tuned for throughput.
const loadBatch = 256 << 10

// globalInput names the input that a workload reads as a global table, for which no offsets are committed.
const globalInput = "side"

// load writes the workload's records numbered from up to to. It returns the
// offset after the last in each partition, except for a global table's.
func (r *rig) load(ctx context.Context, j job, from, to int) (map[record.Partition]int64, error) {
	ends := map[record.Partition]int64{}
	batches := map[record.Partition]*record.Batch{}
	flush := func() error {
		var outputs []record.Output
		for p, batch := range batches {
			outputs = append(outputs, record.Output{Partition: record.Partition{Topic: j.ID + "-" + p.Topic, Index: p.Index}, Batch: batch})
		}
		clear(batches)
		written, err := r.client.Append(ctx, outputs...)
		if err != nil {
			return fmt.Errorf("loading the input: %w", err)
		}
		for i, o := range outputs {
			if o.Partition.Topic != j.ID+"-"+globalInput {
				ends[o.Partition] = written[i].Next
			}
			o.Batch.Release()
		}
		return nil
	}
	n := 0
	for input, rec := range j.generate(to) {
		if n++; n <= from {
			continue
		}
		p := record.Partition{Topic: input, Index: record.Place(rec.Key, j.partitions)}
		if j.place != nil {
			p.Index = j.place(n-1, rec.Key)
		}
		if batches[p] == nil {
			batches[p] = record.NewBatch(loadBatch)
		}
		batches[p].Append(rec)
		if batches[p].Size() >= loadBatch || n == to {
			if err := flush(); err != nil {
				return nil, err
			}
		}
	}
	return ends, nil
}

// A gate is an open transaction on the inputs. Read-committed consumers see
// nothing that is written after it until it ends, and then all of it at once,
// so an engine meets a backlog and is not paced by the loader.
type gate struct {
	producer sarama.SyncProducer
	inputs   []record.Partition
}

func (r *rig) shutGate(id string, inputs []record.Partition) (gate, error) {
	config := sarama.NewConfig()
	config.Version = sarama.V3_0_0_0
	config.Net.MaxOpenRequests = 1
	config.Producer.Idempotent = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Return.Successes = true
	config.Producer.Partitioner = sarama.NewManualPartitioner
	config.Producer.Transaction.ID = "gate-" + id
	config.Producer.Transaction.Timeout = 15 * time.Minute
	producer, err := sarama.NewSyncProducer(r.broker.Addrs(), config)
	if err != nil {
		return gate{}, fmt.Errorf("holding the input back: %w", err)
	}
	g := gate{producer, inputs}
	if err := g.shut(); err != nil {
		return gate{}, errors.Join(fmt.Errorf("holding the input back: %w", err), producer.Close())
	}
	return g, nil
}

func (g gate) shut() error {
	var messages []*sarama.ProducerMessage
	for _, p := range g.inputs {
		messages = append(messages, &sarama.ProducerMessage{Topic: p.Topic, Partition: p.Index})
	}
	if err := g.producer.BeginTxn(); err != nil {
		return err
	}
	return g.producer.SendMessages(messages)
}

// open aborts the transaction, so the gate's own records are never seen.
func (g gate) open() error { return g.producer.AbortTxn() }

func (g gate) close() { _ = g.producer.Close() }
