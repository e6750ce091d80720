package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/internal/model/record"
)

// HoldsRecords reports whether any record, committed or not, lies in a range of offsets. The others are the broker's own markers.
func (c *Client) HoldsRecords(ctx context.Context, p record.Partition, from, to int64) (holds bool, err error) {
	for from < to && !holds && err == nil {
		err = c.retry(ctx, fmt.Sprintf("read %s at offset %d", p, from), func() error {
			found, err := c.describe(ctx, p.Topic)
			if err != nil {
				return err
			}
			l, err := found.topics[p.Topic].leader(p.Index)
			if err != nil {
				return err
			}
			ft := newFetch(poll{addr: l.addr, kind: joining})
			ft.request.Isolation = sarama.ReadUncommitted
			ft.request.AddBlock(p.Topic, p.Index, from, minPartitionBytes, l.epoch)
			r, err := c.fetch(ctx, ft)
			if err != nil {
				return err
			}
			defer r.frame.Release()
			block := r.blocks[p]
			if block == nil {
				return errIncomplete
			}
			b, _, err := nextBatch(block.RecordBatches)
			if err = cmp.Or(Refusal(sarama.KError(block.ErrorCode)), err); err != nil || b == nil {
				return cmp.Or(err, errIncomplete)
			}
			holds, from = b.FirstOffset < to && b.Attributes&control == 0 && b.NumRecords > 0, b.FirstOffset+int64(b.LastOffsetDelta)+1
			return nil
		})
	}
	return holds, err
}

// OpenTransaction says whose open transaction begins at an offset, as well as the brokers let it be known, or returns "".
func (c *Client) OpenTransaction(ctx context.Context, p record.Partition, offset int64) (whose string) {
	producer := int64(-1)
	_ = c.onLeaders(ctx, forAdmin, []record.Partition{p}, func(conn *connection, _ []record.Partition) error {
		response, err := conn.broker.DescribeProducers(&sarama.DescribeProducersRequest{
			Topics: []sarama.DescribeProducersRequestTopic{{Name: p.Topic, PartitionIndexes: []int32{p.Index}}},
		})
		if err != nil || len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
			return err
		}
		for _, active := range response.Topics[0].Partitions[0].ActiveProducers {
			if active.CurrentTxnStartOffset == offset {
				producer, whose = active.ProducerID, fmt.Sprint("producer ", active.ProducerID)
			}
		}
		return nil
	})
	c.routes.mu.Lock()
	brokers := slices.Clone(c.routes.brokers)
	c.routes.mu.Unlock()
	for i := 0; i < len(brokers) && producer >= 0; i++ {
		_ = c.call(ctx, brokers[i], forAdmin, func(b *sarama.Broker) error {
			response, err := b.ListTransactions(&sarama.ListTransactionsRequest{ProducerIDFilters: []int64{producer}, DurationFilter: -1})
			if err == nil && len(response.TransactionStates) == 1 {
				whose = fmt.Sprintf("the transactional id %.200q", response.TransactionStates[0].TransactionalID)
			}
			return err
		})
	}
	return whose
}
