package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/internal/model/record"
)

// Spans returns the range of offsets that each partition holds.
func (c *Client) Spans(ctx context.Context, ps ...record.Partition) (map[record.Partition]record.Span, error) {
	return gather(ctx, c, "list offsets", ps, func(b *sarama.Broker, led []record.Partition) (map[record.Partition]record.Span, error) {
		// All three only grow, so asking in this order keeps them in order.
		start, err := listOffsets(b, led, sarama.OffsetOldest, sarama.ReadUncommitted)
		if err != nil {
			return nil, err
		}
		stable, err := listOffsets(b, led, sarama.OffsetNewest, sarama.ReadCommitted)
		if err != nil {
			return nil, err
		}
		end, err := listOffsets(b, led, sarama.OffsetNewest, sarama.ReadUncommitted)
		if err != nil {
			return nil, err
		}
		spans := make(map[record.Partition]record.Span, len(led))
		for _, p := range led {
			spans[p] = record.Span{Start: start[p], Stable: stable[p], End: end[p]}
		}
		return spans, nil
	})
}

// Ends returns where each partition ends: at its last stable offset if stable says so, and else at its high watermark.
func (c *Client) Ends(ctx context.Context, ps []record.Partition, stable func(record.Partition) bool) (map[record.Partition]int64, error) {
	return gather(ctx, c, "list offsets", ps, func(b *sarama.Broker, led []record.Partition) (map[record.Partition]int64, error) {
		ends := map[record.Partition]int64{}
		for _, level := range []sarama.IsolationLevel{sarama.ReadCommitted, sarama.ReadUncommitted} {
			some := slices.DeleteFunc(slices.Clone(led), func(p record.Partition) bool { return stable(p) != (level == sarama.ReadCommitted) })
			if len(some) == 0 {
				continue
			}
			found, err := listOffsets(b, some, sarama.OffsetNewest, level)
			if err != nil {
				return nil, err
			}
			maps.Copy(ends, found)
		}
		return ends, nil
	})
}

// OffsetsAt returns each partition's first offset with a time at or after ms, or else its end.
func (c *Client) OffsetsAt(ctx context.Context, ms int64, ps ...record.Partition) (map[record.Partition]int64, error) {
	return gather(ctx, c, "find offsets by time", ps, func(b *sarama.Broker, led []record.Partition) (map[record.Partition]int64, error) {
		// The end comes first, or a record written between the two requests would be passed over.
		offsets, err := listOffsets(b, led, sarama.OffsetNewest, sarama.ReadUncommitted)
		if err != nil {
			return nil, err
		}
		found, err := listOffsets(b, led, max(ms, 0), sarama.ReadUncommitted) // negative times are codes
		for p, offset := range found {
			if offset >= 0 {
				offsets[p] = offset
			}
		}
		return offsets, err
	})
}

func listOffsets(b *sarama.Broker, ps []record.Partition, at int64, level sarama.IsolationLevel) (map[record.Partition]int64, error) {
	request := &sarama.OffsetRequest{Version: 5, IsolationLevel: level}
	for _, p := range ps {
		request.AddBlock(p.Topic, p.Index, at, 1)
	}
	response, err := b.GetAvailableOffsets(request)
	if err != nil {
		return nil, err
	}
	offsets := make(map[record.Partition]int64, len(ps))
	for _, p := range ps {
		block := response.GetBlock(p.Topic, p.Index)
		if block == nil {
			return nil, errIncomplete
		}
		if block.Err != sarama.ErrNoError {
			return nil, fmt.Errorf("%s: %w", p, Needs(block.Err, "Describe", OnTopic, p.Topic))
		}
		offsets[p] = block.Offset
	}
	return offsets, nil
}

// Purge deletes each partition's records before the given offset.
func (c *Client) Purge(ctx context.Context, before map[record.Partition]int64) error {
	ps := slices.Collect(maps.Keys(before))
	_, err := gather(ctx, c, "purge records", ps, func(b *sarama.Broker, led []record.Partition) (map[record.Partition]bool, error) {
		topics := map[string]*sarama.DeleteRecordsRequestTopic{}
		for _, p := range led {
			if topics[p.Topic] == nil {
				topics[p.Topic] = &sarama.DeleteRecordsRequestTopic{PartitionOffsets: map[int32]int64{}}
			}
			topics[p.Topic].PartitionOffsets[p.Index] = max(before[p], 0) // -1 would mean everything
		}
		response, err := b.DeleteRecords(&sarama.DeleteRecordsRequest{Version: 1, Timeout: brokerTimeout, Topics: topics})
		if err != nil {
			return nil, err
		}
		done := map[record.Partition]bool{}
		for _, p := range led {
			t := response.Topics[p.Topic]
			if t == nil || t.Partitions[p.Index] == nil {
				return nil, errIncomplete
			}
			if code := t.Partitions[p.Index].Err; code == sarama.ErrOffsetOutOfRange {
				return nil, fmt.Errorf("%s at offset %d: %w", p, before[p], ErrOutOfRange)
			} else if code != sarama.ErrNoError {
				return nil, fmt.Errorf("%s: %w", p, Needs(code, "Delete", OnTopic, p.Topic))
			}
			done[p] = true
		}
		return done, nil
	})
	return err
}

// gather asks the leaders of ps until it has an answer for every partition.
func gather[V any](ctx context.Context, c *Client, what string, ps []record.Partition,
	ask func(*sarama.Broker, []record.Partition) (map[record.Partition]V, error),
) (map[record.Partition]V, error) {
	var mu sync.Mutex
	all := make(map[record.Partition]V, len(ps))
	pending := slices.Clone(ps)
	err := c.retry(ctx, what, func() error {
		pending = slices.DeleteFunc(pending, func(p record.Partition) bool { _, done := all[p]; return done })
		return c.onLeaders(ctx, forAdmin, pending, func(conn *connection, led []record.Partition) error {
			some, err := ask(conn.broker, led)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				maps.Copy(all, some)
			}
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// Committed returns the group's offsets, each once no open transaction could still change it.
// A partition that has none is left out.
func (c *Client) Committed(ctx context.Context, group string, ps ...record.Partition) (map[record.Partition]record.Offset, error) {
	return c.committed(ctx, group, ps, true)
}

// LastCommitted is Committed for a caller that does not mind if an open transaction is about to change an offset.
func (c *Client) LastCommitted(ctx context.Context, group string, ps ...record.Partition) (map[record.Partition]record.Offset, error) {
	return c.committed(ctx, group, ps, false)
}

func (c *Client) committed(ctx context.Context, group string, ps []record.Partition, stable bool) (map[record.Partition]record.Offset, error) {
	offsets := map[record.Partition]record.Offset{}
	if len(ps) == 0 {
		return offsets, nil
	}
	to := Coordinator{sarama.CoordinatorGroup, group}
	err := c.Coordinate(ctx, fmt.Sprintf("read the offsets of group %q", group), to, Repeatable, func(b *sarama.Broker) error {
		// Only the unstable are asked for again: many busy tasks are seldom all between commits at once.
		unstable, err := fetchOffsets(b, &sarama.OffsetFetchRequest{Version: 7, ConsumerGroup: group, RequireStable: stable}, ps, offsets)
		if err != nil || len(unstable) == 0 {
			return err
		}
		ps = unstable
		return fmt.Errorf("%s: %w", ps[0], sarama.ErrUnstableOffsetCommit)
	})
	if err != nil {
		return nil, err
	}
	return offsets, nil
}

func fetchOffsets(
	b *sarama.Broker, request *sarama.OffsetFetchRequest, ps []record.Partition, into map[record.Partition]record.Offset,
) (unstable []record.Partition, err error) {
	for _, p := range ps {
		request.AddPartition(p.Topic, p.Index)
	}
	response, err := b.FetchOffset(request)
	if err != nil {
		return nil, err
	}
	if response.Err == sarama.ErrGroupIDNotFound { // the embedded broker's answer for a new group
		return nil, nil
	}
	if response.Err != sarama.ErrNoError {
		return nil, Needs(response.Err, "Describe", OnGroup, request.ConsumerGroup)
	}
	for _, p := range ps {
		switch block := response.GetBlock(p.Topic, p.Index); {
		case block == nil:
			return nil, errIncomplete
		case block.Err == sarama.ErrUnstableOffsetCommit:
			unstable = append(unstable, p)
		case block.Err != sarama.ErrNoError:
			return nil, fmt.Errorf("%s: %w", p, Needs(block.Err, "Describe", OnTopic, p.Topic))
		case block.Offset >= 0:
			into[p] = record.Offset{Next: block.Offset, Metadata: block.Metadata}
		}
	}
	return unstable, nil
}
