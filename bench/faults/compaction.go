//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/record"
)

// A compaction looks for proof that the log cleaner has worked on each of the job's compacted
// topics: a record that was there is gone, though the log still starts at or before it.
type compaction struct {
	client *kafka.Client
	// unproven has the offsets that the first partition of each such topic had at the last look.
	unproven map[string][]int64
}

func newCompaction(client *kafka.Client) *compaction {
	c := &compaction{client, map[string][]int64{}}
	for _, topic := range compactedTopics {
		c.unproven[topic] = nil
	}
	return c
}

func (c *compaction) look(ctx context.Context) error {
	for topic, before := range c.unproven {
		p := record.Partition{Topic: topic}
		spans, err := c.client.Spans(ctx, p)
		if err != nil {
			return err
		}
		var now []int64
		err = c.client.Read(ctx, p, spans[p].Start, spans[p].Stable, func(r *record.Record) error {
			now = append(now, r.Offset)
			return nil
		})
		if errors.Is(err, kafka.ErrOutOfRange) { // Expired windows were purged meanwhile.
			continue
		} else if err != nil {
			return err
		}
		c.unproven[topic] = now
		if slices.ContainsFunc(before, func(offset int64) bool {
			_, kept := slices.BinarySearch(now, offset)
			return !kept && offset >= spans[p].Start && offset < spans[p].Stable
		}) {
			delete(c.unproven, topic)
		}
	}
	return nil
}

func (c *compaction) proven(ctx context.Context) error {
	if err := c.look(ctx); err != nil {
		return err
	}
	for topic := range c.unproven {
		return fmt.Errorf("no record of %s has been removed", topic)
	}
	return nil
}
