package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/internal/model/record"
)

// TopicInfo describes a topic.
type TopicInfo struct {
	ID         record.TopicID
	Partitions int
}

// PartitionsOf lists a topic's first n partitions.
func PartitionsOf(topic string, n int) []record.Partition {
	partitions := make([]record.Partition, n)
	for i := range partitions {
		partitions[i] = record.Partition{Topic: topic, Index: int32(i)}
	}
	return partitions
}

// Topics asks a broker about the named topics. Those that do not exist are left out, and not created.
func (c *Client) Topics(ctx context.Context, names ...string) (map[string]TopicInfo, error) {
	var infos map[string]TopicInfo
	err := c.retry(ctx, "look up topics", func() (err error) {
		infos, err = c.lookUp(ctx, names...)
		return err
	})
	return infos, err
}

func (c *Client) lookUp(ctx context.Context, names ...string) (map[string]TopicInfo, error) {
	found, err := c.describe(ctx, distinct(names)...)
	if err != nil {
		return nil, err
	}
	infos := map[string]TopicInfo{}
	for name, t := range found.topics {
		if t.err == nil {
			infos[name] = TopicInfo{ID: t.id, Partitions: len(t.leaders)}
		} else if !errors.Is(t.err, sarama.ErrUnknownTopicOrPartition) {
			return nil, fmt.Errorf("topic %q: %w", name, t.err)
		}
	}
	return infos, nil
}

// CreateTopic creates a topic with the client's replication, and returns once every
// partition has a leader that serves it. A topic that exists is left as it is. The settings named as optional are left out if the brokers refuse them.
func (c *Client) CreateTopic(ctx context.Context, name string, partitions int, configs map[string]string, optional ...string) (created bool, err error) {
	what := fmt.Sprintf("create topic %q", name)
	if err := checkPartitions(what, partitions); err != nil {
		return false, err
	}
	detail := &sarama.TopicDetail{NumPartitions: int32(partitions), ReplicationFactor: c.replication, ConfigEntries: map[string]*string{}}
	for key, value := range configs {
		detail.ConfigEntries[key] = &value
	}
	for {
		err = c.onController(ctx, what, func(b *sarama.Broker) error {
			chosen, err := c.replicated(b, name, detail)
			if err != nil {
				return err
			}
			response, err := b.CreateTopics(&sarama.CreateTopicsRequest{
				Version: 4, Timeout: brokerTimeout, TopicDetails: map[string]*sarama.TopicDetail{name: chosen},
			})
			if err != nil {
				return err
			}
			switch result := response.TopicErrors[name]; {
			case result == nil:
				return errIncomplete
			case result.Err == sarama.ErrNoError:
				created = true
			case result.Err != sarama.ErrTopicAlreadyExists:
				return Needs(result, "Create", OnTopic, name)
			}
			return nil
		})
		if refusesSettings(err) && dropOptional(detail.ConfigEntries, optional, err.Error()) {
			continue
		}
		// Kafka refuses before it looks, and a topic that was made for the job takes no right to create it.
		if is[deniedError](err) {
			if found, _ := c.Topics(ctx, name); found[name].Partitions > 0 {
				err = nil
			}
		}
		if err != nil {
			return false, err
		}
		// A topic that was being deleted seems to exist, and then does not.
		if err = c.awaitUsable(ctx, what, name, 1); !errors.Is(err, ErrTopicGone) {
			return created, err
		}
	}
}

// AddPartitions grows a topic to at least total partitions, and returns once they are usable.
func (c *Client) AddPartitions(ctx context.Context, name string, total int) error {
	what := fmt.Sprintf("grow topic %q to %d partitions", name, total)
	if err := checkPartitions(what, total); err != nil {
		return err
	}
	err := c.onController(ctx, what, func(b *sarama.Broker) error {
		response, err := b.CreatePartitions(&sarama.CreatePartitionsRequest{
			Version: 1, Timeout: brokerTimeout, TopicPartitions: map[string]*sarama.TopicPartition{name: {Count: int32(total)}},
		})
		if err != nil {
			return err
		}
		switch result := response.TopicPartitionErrors[name]; {
		case result == nil:
			return errIncomplete
		case result.Err == sarama.ErrNoError, result.Err == sarama.ErrInvalidPartitions: // it has that many already
			return nil
		default:
			return Needs(result, "Alter", OnTopic, name)
		}
	})
	if err != nil {
		return err
	}
	return c.awaitUsable(ctx, what, name, total)
}

func checkPartitions(what string, n int) error {
	if n < 1 || n > math.MaxInt32 {
		return permanent(fmt.Errorf("%s: a topic cannot have %d partitions", what, n))
	}
	return nil
}

func (c *Client) awaitUsable(ctx context.Context, what, name string, atLeast int) error {
	return c.retry(ctx, what, func() error {
		infos, err := c.lookUp(ctx, name)
		if err != nil {
			return err
		}
		ps := PartitionsOf(name, max(infos[name].Partitions, atLeast))
		return c.onLeaders(ctx, forAdmin, ps, func(conn *connection, led []record.Partition) error {
			_, err := listOffsets(conn.broker, led, sarama.OffsetNewest, sarama.ReadUncommitted)
			return err
		})
	})
}

// DeleteTopics deletes those of the topics that exist, and returns once they are gone.
func (c *Client) DeleteTopics(ctx context.Context, names ...string) error {
	if len(names) == 0 {
		return nil
	}
	what := "delete " + strings.Join(names, ", ")
	before, err := c.Topics(ctx, names...)
	if err != nil {
		return err
	}
	err = c.onController(ctx, what, func(b *sarama.Broker) error {
		response, err := b.DeleteTopics(&sarama.DeleteTopicsRequest{Version: 3, Timeout: brokerTimeout, Topics: distinct(names)})
		if err != nil {
			return err
		}
		for name, code := range response.TopicErrorCodes {
			if code != sarama.ErrNoError && code != sarama.ErrUnknownTopicOrPartition {
				err = Worse(err, fmt.Errorf("topic %q: %w", name, Needs(code, "Delete", OnTopic, name)))
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.retry(ctx, what, func() error {
		after, err := c.lookUp(ctx, names...)
		for name, info := range after {
			if info.ID == before[name].ID {
				return fmt.Errorf("topic %q is still listed: %w", name, sarama.ErrRequestTimedOut)
			}
		}
		return err
	})
}

// TopicConfig returns a topic's settings, with those that it inherits from the broker.
func (c *Client) TopicConfig(ctx context.Context, name string) (map[string]string, error) {
	var settings map[string]string
	err := c.retry(ctx, fmt.Sprintf("read the settings of topic %q", name), func() error {
		return c.onAnyBroker(ctx, func(b *sarama.Broker) error {
			response, err := b.DescribeConfigs(&sarama.DescribeConfigsRequest{
				Version: 2, Resources: []*sarama.ConfigResource{{Type: sarama.TopicResource, Name: name}},
			})
			if err != nil {
				return err
			}
			if len(response.Resources) != 1 {
				return errIncomplete
			}
			if err := Refusal(sarama.KError(response.Resources[0].ErrorCode)); err != nil {
				return Needs(err, "DescribeConfigs", OnTopic, name)
			}
			settings = map[string]string{}
			for _, entry := range response.Resources[0].Configs {
				settings[entry.Name] = entry.Value
			}
			return nil
		})
	})
	return settings, err
}

func (c *Client) onController(ctx context.Context, what string, exchange func(*sarama.Broker) error) error {
	return c.retry(ctx, what, func() error {
		found, err := c.describe(ctx)
		if err != nil {
			return err
		}
		if found.controller == "" {
			return sarama.ErrNotController
		}
		return c.call(ctx, found.controller, forAdmin, exchange)
	})
}
