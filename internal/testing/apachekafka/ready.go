package apachekafka

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/IBM/sarama"
)

// startLimit is generous, for three JVMs on two busy cores.
const startLimit = 3 * time.Minute

// awaitReady waits until each running broker serves and the coordinators have loaded.
func (c *Cluster) awaitReady(ctx context.Context) error { return c.await(ctx, probe) }

// AwaitReplicas waits until each running broker says that every replica of every partition is in sync.
func (c *Cluster) AwaitReplicas(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.await(ctx, func(nodes []*node) (err error) {
		for _, n := range nodes {
			err = errors.Join(err, probeReplicas(n))
		}
		return err
	})
}

func (c *Cluster) await(ctx context.Context, probe func([]*node) error) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	nodes := c.running()
	for {
		err := probe(nodes)
		if err == nil {
			return nil
		}
		for _, n := range nodes {
			select {
			case <-n.process.Done():
				return fmt.Errorf("broker %d ended; its log ends:\n%s", n.id, n.logTail())
			default:
			}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w while waiting on: %w; broker %d's log ends:\n%s", ctx.Err(), err, nodes[0].id, nodes[0].logTail())
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (n *node) logTail() string {
	log, err := os.ReadFile(n.log())
	if err != nil {
		return err.Error()
	}
	return string(log[max(0, len(log)-4000):])
}

func probeConfig() *sarama.Config {
	config := sarama.NewConfig()
	config.Version = sarama.V3_0_0_0
	config.Net.ReadTimeout = 5 * time.Second
	return config
}

func probeReplicas(n *node) error {
	config, b := probeConfig(), sarama.NewBroker(n.addr)
	if err := b.Open(config); err != nil {
		return err
	}
	defer b.Close()
	metadata, err := b.GetMetadata(sarama.NewMetadataRequest(config.Version, nil))
	if err != nil {
		return fmt.Errorf("broker %d: %w", n.id, err)
	}
	for _, topic := range metadata.Topics {
		for _, p := range topic.Partitions {
			if len(p.Isr) < len(p.Replicas) {
				return fmt.Errorf("broker %d says that only %v are in sync for %s/%d", n.id, p.Isr, topic.Name, p.ID)
			}
		}
	}
	return nil
}

func probe(nodes []*node) error {
	config := probeConfig()
	brokers := map[string]*sarama.Broker{}
	for _, n := range nodes {
		b := sarama.NewBroker(n.addr)
		if err := b.Open(config); err != nil {
			return err
		}
		defer b.Close()
		brokers[n.addr] = b
		metadata, err := b.GetMetadata(sarama.NewMetadataRequest(config.Version, nil))
		if err != nil {
			return fmt.Errorf("broker %d: %w", n.id, err)
		}
		for _, peer := range nodes {
			if !slices.ContainsFunc(metadata.Brokers, func(b *sarama.Broker) bool { return b.Addr() == peer.addr }) {
				return fmt.Errorf("broker %d does not list broker %d", n.id, peer.id)
			}
		}
	}
	// Java hashes names that differ by one in the last letter to consecutive
	// partitions, so these reach every coordinator. Asking creates their topics.
	var errs []error
	for i := range internalPartitions {
		name := fmt.Sprintf("levada-probe-%d", i)
		errs = append(errs, probeGroup(brokers, name), probeTransactions(brokers, name))
	}
	return errors.Join(errs...)
}

// coordinator returns the one of brokers that they all take to be in charge of name.
func coordinator(brokers map[string]*sarama.Broker, kind sarama.CoordinatorType, name string) (*sarama.Broker, error) {
	var found *sarama.Broker
	for _, b := range brokers {
		r, err := b.FindCoordinator(&sarama.FindCoordinatorRequest{Version: 1, CoordinatorKey: name, CoordinatorType: kind})
		if err == nil {
			err = refusal(r.Err)
		}
		if err != nil {
			return nil, fmt.Errorf("finding a coordinator: %w", err)
		}
		named := brokers[r.Coordinator.Addr()]
		if named == nil || found != nil && named != found {
			return nil, errors.New("a coordinator is moving")
		}
		found = named
	}
	return found, nil
}

func probeGroup(brokers map[string]*sarama.Broker, name string) error {
	b, err := coordinator(brokers, sarama.CoordinatorGroup, name)
	if err != nil {
		return err
	}
	r, err := b.FetchOffset(&sarama.OffsetFetchRequest{Version: 3, ConsumerGroup: name})
	if err != nil {
		return err
	}
	return refusal(r.Err)
}

func probeTransactions(brokers map[string]*sarama.Broker, name string) error {
	b, err := coordinator(brokers, sarama.CoordinatorTransaction, name)
	if err != nil {
		return err
	}
	r, err := b.InitProducerID(&sarama.InitProducerIDRequest{Version: 1, TransactionalID: &name, TransactionTimeout: time.Minute})
	if err != nil {
		return err
	}
	return refusal(r.Err)
}

func refusal(code sarama.KError) error {
	if code == sarama.ErrNoError {
		return nil
	}
	return code
}
