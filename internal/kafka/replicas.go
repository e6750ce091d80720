package kafka

import (
	"maps"

	"github.com/IBM/sarama"
)

// safeReplicas, of which all but one must take a write, survive the loss of a broker with neither a loss nor a pause.
const safeReplicas = 3

// replicated returns how to create a topic. Kafka's own default is one replica however many brokers there are, and one lost disk
// would then take a job's state. So where the brokers would give it that, and the user has not chosen, it gets more.
func (c *Client) replicated(b *sarama.Broker, name string, asked *sarama.TopicDetail) (*sarama.TopicDetail, error) {
	c.routes.mu.Lock()
	replicas := int16(min(len(c.routes.brokers), safeReplicas))
	c.routes.mu.Unlock()
	if asked.ReplicationFactor > 0 || replicas < 2 {
		return asked, nil
	}
	trial, err := b.CreateTopics(&sarama.CreateTopicsRequest{
		Version: 5, ValidateOnly: true, Timeout: brokerTimeout, TopicDetails: map[string]*sarama.TopicDetail{name: asked},
	})
	if err != nil {
		return nil, err
	}
	if would := trial.TopicResults[name]; would == nil || would.ReplicationFactor != 1 { // the real request meets any refusal again
		return asked, nil
	}
	safer := &sarama.TopicDetail{NumPartitions: asked.NumPartitions, ReplicationFactor: replicas, ConfigEntries: map[string]*string{}}
	if replicas == safeReplicas {
		safer.ConfigEntries["min.insync.replicas"] = new("2")
	}
	maps.Copy(safer.ConfigEntries, asked.ConfigEntries)
	return safer, nil
}
