// Package rig sets up the tests of the Kafka client and of the transactional producer.
package rig

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
)

// Rig is a client whose methods fail the test on any error.
type Rig struct {
	*kafka.Client
	Ctx context.Context // turns a hang into a failure
	t   testing.TB
}

// New returns a client that lasts as long as the test.
func New(t testing.TB, brokers []string, hooks ...func(*sarama.Config)) *Rig {
	t.Helper()
	client, err := kafka.New(kafka.Config{
		Brokers: brokers,
		Logger:  slog.New(slog.NewTextHandler(t.Output(), nil)),
		Sarama: func(c *sarama.Config) {
			for _, hook := range hooks {
				hook(c)
			}
		},
	})
	Must(t, err)
	t.Cleanup(client.Close)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return &Rig{Client: client, Ctx: ctx, t: t}
}

// Fake starts embedded brokers into which the test can inject faults.
func Fake(t testing.TB, brokers int, options ...kfake.Opt) *kfake.Cluster {
	t.Helper()
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(brokers))...)
	Must(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

// Topic creates a topic that keeps old records, and returns its partitions. settings are names and values in turn.
func (r *Rig) Topic(partitions int, settings ...string) []record.Partition {
	r.t.Helper()
	name, configs := kafkatest.Name(r.t), map[string]string{"retention.ms": "-1"}
	for i := 0; i+1 < len(settings); i += 2 {
		configs[settings[i]] = settings[i+1]
	}
	_, err := r.CreateTopic(r.Ctx, name, partitions, configs)
	Must(r.t, err)
	return kafka.PartitionsOf(name, partitions)
}

// Put appends the values as one batch.
func (r *Rig) Put(p record.Partition, values ...string) record.Written {
	r.t.Helper()
	written, err := r.Append(r.Ctx, Output(p, values...))
	Must(r.t, err)
	return written[0]
}

// Span returns the partition's span.
func (r *Rig) Span(p record.Partition) record.Span {
	r.t.Helper()
	spans, err := r.Spans(r.Ctx, p)
	Must(r.t, err)
	return spans[p]
}

// Values returns the committed values up to the partition's present end.
func (r *Rig) Values(p record.Partition) []string {
	r.t.Helper()
	span := r.Span(p)
	var values []string
	Must(r.t, r.Read(r.Ctx, p, span.Start, span.End, func(r *record.Record) error {
		values = append(values, string(r.Value))
		return nil
	}))
	return values
}

// Output packs values under one key.
func Output(p record.Partition, values ...string) record.Output {
	batch := record.NewBatch(0)
	for _, v := range values {
		batch.Append(&record.Record{Time: 1000, Key: []byte("k"), Value: []byte(v)})
	}
	return record.Output{Partition: p, Batch: batch}
}

// Numbers returns the numbers in [from, to) as text.
func Numbers(from, to int) []string {
	var numbers []string
	for n := from; n < to; n++ {
		numbers = append(numbers, strconv.Itoa(n))
	}
	return numbers
}

// Must stops the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal stops the test unless got is want.
func Equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if fmt.Sprintf("%#v", got) == fmt.Sprintf("%#v", want) { // far quicker than cmp on long lists
		return
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%.2000s", diff)
	}
}
