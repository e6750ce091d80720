package kafka

import (
	"context"
	"fmt"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/internal/model/record"
)

// GroupOffsets returns every offset that a group has. It does not wait for open transactions.
func (c *Client) GroupOffsets(ctx context.Context, group string) (map[record.Partition]record.Offset, error) {
	offsets := map[record.Partition]record.Offset{}
	to := Coordinator{sarama.CoordinatorGroup, group}
	err := c.Coordinate(ctx, fmt.Sprintf("list the offsets of group %q", group), to, Repeatable, func(b *sarama.Broker) error {
		response, err := b.FetchOffset(&sarama.OffsetFetchRequest{Version: 7, ConsumerGroup: group})
		if err != nil || response.Err == sarama.ErrGroupIDNotFound {
			return err
		}
		for topic, blocks := range response.Blocks {
			for index, block := range blocks {
				if err = Worse(err, Refusal(block.Err)); block.Offset >= 0 {
					offsets[record.Partition{Topic: topic, Index: index}] = record.Offset{Next: block.Offset, Metadata: block.Metadata}
				}
			}
		}
		return Worse(err, Needs(Refusal(response.Err), "Describe", OnGroup, group))
	})
	return offsets, err
}

// DeleteOffsets deletes a group's offsets on these partitions, and leaves its others.
func (c *Client) DeleteOffsets(ctx context.Context, group string, ps ...record.Partition) error {
	if len(ps) == 0 {
		return nil
	}
	request := &sarama.DeleteOffsetsRequest{Group: group}
	for _, p := range ps {
		request.AddPartition(p.Topic, p.Index)
	}
	to := Coordinator{sarama.CoordinatorGroup, group}
	return c.Coordinate(ctx, fmt.Sprintf("delete the offsets of group %q", group), to, Repeatable, func(b *sarama.Broker) error {
		response, err := b.DeleteOffsets(request)
		if err != nil || response.ErrorCode == sarama.ErrGroupIDNotFound {
			return err
		}
		for topic, codes := range response.Errors {
			for _, code := range codes {
				if code != sarama.ErrUnknownTopicOrPartition { // a topic takes its offsets with it
					err = Worse(err, Needs(Refusal(code), "Read", OnTopic, topic))
				}
			}
		}
		return Worse(err, Needs(Refusal(response.ErrorCode), "Delete", OnGroup, group))
	})
}
