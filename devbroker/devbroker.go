// Package devbroker runs a broker that speaks Kafka's protocol inside your
// process, for trying and testing. It starts in milliseconds and needs no JVM.
//
// [Send] and [Read] stand in for the programs around a job, so a first one needs no Kafka client.
//
// It keeps nothing: records are spooled to a temporary folder that Close
// removes. It never compacts a topic or deletes a record for its age, and it
// has no authentication or encryption. Use Apache Kafka for data that matters.
package devbroker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/kafka/embedded"
)

// Options says where to listen. The zero value is one broker on a free port of
// the loopback interface.
type Options struct {
	// Listen is a host and port. No host means 127.0.0.1, and port 0 a free one.
	// On 0.0.0.0, clients are told to connect to this machine's host name.
	Listen string
	// Brokers is how many brokers clients see, at most 100; zero means one.
	// They take consecutive ports if Listen names one.
	Brokers int
}

// A Broker is a running cluster of one or more brokers.
type Broker struct {
	cluster *embedded.Cluster
	client  *kafka.Client // connects when it is first used
}

// Start returns a broker that is ready for clients. The caller must Close it.
func Start(o Options) (*Broker, error) {
	cluster, err := embedded.Start(o.Listen, o.Brokers)
	if err != nil {
		return nil, fmt.Errorf("devbroker: %w", err)
	}
	client, err := kafka.New(kafka.Config{Brokers: cluster.Addrs(), ClientID: "devbroker", Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, fmt.Errorf("devbroker: %w", errors.Join(err, cluster.Close()))
	}
	return &Broker{cluster, client}, nil
}

// Addrs returns the host and port of each broker.
func (b *Broker) Addrs() []string { return b.cluster.Addrs() }

// CreateTopic creates a topic. One that exists already must have that many partitions.
func (b *Broker) CreateTopic(ctx context.Context, name string, partitions int) error {
	if partitions < 1 {
		return fmt.Errorf("devbroker: topic %q cannot have %d partitions", name, partitions)
	}
	has, err := b.ensure(ctx, name, partitions)
	if err != nil {
		return fmt.Errorf("devbroker: %w", err)
	}
	if has != partitions {
		return fmt.Errorf("devbroker: topic %q exists, and its number of partitions is %d", name, has)
	}
	return nil
}

// ensure creates a topic if it is missing, and returns how many partitions it has.
func (b *Broker) ensure(ctx context.Context, name string, partitions int) (int, error) {
	if created, err := b.client.CreateTopic(ctx, name, partitions, nil); created || err != nil {
		return partitions, err
	}
	topics, err := b.client.Topics(ctx, name)
	if err == nil && topics[name].Partitions == 0 {
		err = fmt.Errorf("topic %q: %w", name, kafka.ErrTopicGone)
	}
	return topics[name].Partitions, err
}

// Close disconnects all clients and deletes all records. It may be called again.
func (b *Broker) Close() error {
	b.client.Close()
	if err := b.cluster.Close(); err != nil {
		return fmt.Errorf("devbroker: %w", err)
	}
	return nil
}
