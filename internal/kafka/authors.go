package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/internal/model/record"
)

// Authors visits in order the batches of committed records between two offsets of a partition, and says who wrote each.
func (c *Client) Authors(ctx context.Context, p record.Partition, from, to int64, visit func(record.Authored)) error {
	if from >= to {
		return nil
	}
	follow := func(p record.Partition, from int64, credit int, deliver func(record.Fetched, error)) *Feed {
		return c.follow(&Feed{partition: p, deliver: deliver, position: from, wantsAuthors: true}, credit)
	}
	return c.tail(ctx, follow, map[record.Partition]int64{p: from}, maxResponseBytes, func(fetched record.Fetched, _ bool) (bool, error) {
		for _, batch := range fetched.Authors {
			visit(batch)
		}
		return fetched.Next < to, nil
	})
}

// authorsIn lists the batches that decode has taken records from, on its way from one offset to the next.
func authorsIn(block *kmsg.FetchResponseTopicPartition, from, next int64) (all []record.Authored) {
	aborted := newAbortFilter(block.AbortedTransactions)
	for b, rest, _ := nextBatch(block.RecordBatches); b != nil && b.FirstOffset < next; b, rest, _ = nextBatch(rest) {
		if end := b.FirstOffset + int64(b.LastOffsetDelta) + 1; aborted.admits(b) && end > from {
			all = append(all, record.Authored{Producer: b.ProducerID, From: max(b.FirstOffset, from), To: min(end, next)})
		}
	}
	return all
}
