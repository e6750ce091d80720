package changelog

import (
	"context"
	"fmt"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// answer sends one request of a transaction. Those to a coordinator go kafka.Once, as package step requires.
func (p *Producer) answer(ctx context.Context, request step.Request) (err error) {
	switch r := request.(type) {
	case *step.AddPartitions:
		return p.addPartitions(ctx, r.Outputs)
	case *step.Produce:
		r.Written, err = p.writer.Write(ctx, r.Outputs)
	case *step.FindRecords:
		r.Found, err = p.client.HoldsRecords(ctx, r.Partition, r.From, r.To)
	case *step.AddGroup:
		return p.addGroup(ctx)
	case *step.AddOffsets:
		return p.commitOffsets(ctx, r.Offsets)
	case *step.ReadOffsets:
		r.Offsets, err = p.client.LastCommitted(ctx, r.Group, r.Partitions...)
	case *step.Both:
		other := make(chan error)
		go func() { other <- p.answer(ctx, r.B) }()
		err = p.answer(ctx, r.A)
		return kafka.Worse(err, <-other)
	case *step.EndTransaction:
		return p.end(ctx)
	default:
		return fmt.Errorf("%T is no part of a transaction", r)
	}
	return err
}

func (p *Producer) addPartitions(ctx context.Context, outputs []record.Output) error {
	partitions := map[string][]int32{}
	for _, o := range outputs {
		partitions[o.Partition.Topic] = append(partitions[o.Partition.Topic], o.Partition.Index)
	}
	return p.client.Coordinate(ctx, "add partitions", p.coordinator, kafka.Once, func(b *sarama.Broker) error {
		response, err := b.AddPartitionsToTxn(&sarama.AddPartitionsToTxnRequest{
			Version: 2, TransactionalID: p.coordinator.Key, ProducerID: p.identity.ID, ProducerEpoch: p.identity.Epoch,
			TopicPartitions: partitions,
		})
		if err != nil {
			return err
		}
		return worstRefusal(response.Errors, "Write")
	})
}

func (p *Producer) addGroup(ctx context.Context) error {
	return p.client.Coordinate(ctx, "add group "+p.group, p.coordinator, kafka.Once, func(b *sarama.Broker) error {
		response, err := b.AddOffsetsToTxn(&sarama.AddOffsetsToTxnRequest{
			Version: 2, TransactionalID: p.coordinator.Key, ProducerID: p.identity.ID, ProducerEpoch: p.identity.Epoch,
			GroupID: p.group,
		})
		if err != nil {
			return err
		}
		return kafka.Refusal(response.Err)
	})
}

func (p *Producer) commitOffsets(ctx context.Context, offsets map[record.Partition]record.Offset) error {
	topics := map[string][]*sarama.PartitionOffsetMetadata{}
	for partition, offset := range offsets {
		topics[partition.Topic] = append(topics[partition.Topic], &sarama.PartitionOffsetMetadata{
			Partition: partition.Index, Offset: offset.Next, LeaderEpoch: -1, Metadata: &offset.Metadata,
		})
	}
	group := kafka.Coordinator{Type: sarama.CoordinatorGroup, Key: p.group}
	return p.client.Coordinate(ctx, "add offsets", group, kafka.Once, func(b *sarama.Broker) error {
		response, err := b.TxnOffsetCommit(&sarama.TxnOffsetCommitRequest{
			Version: 3, TransactionalID: p.coordinator.Key, ProducerID: p.identity.ID, ProducerEpoch: p.identity.Epoch,
			GroupID: p.group, GenerationID: -1, Topics: topics, // the group has no members
		})
		if err != nil {
			return err
		}
		return worstRefusal(response.Topics, "Read")
	})
}

func (p *Producer) end(ctx context.Context) error {
	return p.client.Coordinate(ctx, "end the transaction", p.coordinator, kafka.Once, func(b *sarama.Broker) error {
		response, err := b.EndTxn(&sarama.EndTxnRequest{
			Version: 2, TransactionalID: p.coordinator.Key, ProducerID: p.identity.ID, ProducerEpoch: p.identity.Epoch,
			TransactionResult: true,
		})
		if err != nil {
			return err
		}
		return kafka.Refusal(response.Err)
	})
}

// worstRefusal takes the operation that the request must be allowed on its topics.
func worstRefusal(topics map[string][]*sarama.PartitionError, operation string) (worst error) {
	for topic, results := range topics {
		for _, result := range results {
			if result.Err != sarama.ErrNoError {
				err := kafka.Needs(result.Err, operation, kafka.OnTopic, topic)
				worst = kafka.Worse(worst, fmt.Errorf("%s: %w", record.Partition{Topic: topic, Index: result.Partition}, err))
			}
		}
	}
	return worst
}
