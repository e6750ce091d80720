package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"iter"
	"math/rand/v2"
	"strconv"

	"github.com/levada-streams/levada/internal/model/record"
)

// crowdCount is the keyed count of very many users. Each clicks once, in no order, and from then on all are equally likely.
func crowdCount(users int) workload {
	w := keyedCount
	w.memoryHeap = rocksHeap + users*heapPerKey>>20
	w.generate = func(n int) iter.Seq2[string, *record.Record] {
		first := rand.New(rand.NewPCG(5, 6)).Perm(users)
		return clicksBy(n, func(i int, random *rand.Rand) int {
			if i < users {
				return first[i]
			}
			return random.IntN(users)
		})
	}
	w.verify = func(ctx context.Context, r *rig, j job, n int) error {
		want, got := newCensus(users), newCensus(users)
		for _, click := range j.generate(n) {
			want.add(record.Place(click.Key, j.partitions), click)
		}
		var wrong error
		err := r.readOutput(ctx, j, func(partition int32, update *record.Record) {
			if wrong == nil {
				wrong = got.addUpdate(partition, update)
			}
		})
		if err == nil && wrong == nil {
			wrong = got.compare(want)
		}
		return errors.Join(err, wrong)
	}
	return w
}

// heapPerKey is the bytes of a count in Kafka Streams' memory store, about 130, with room for the collector to work.
const heapPerKey = 400

// A census checks what histories do in four bytes a user, where they would take gigabytes.
type census struct {
	counts  []uint32
	records int
	digest  uint64 // the sum of a hash of each update
}

func newCensus(users int) *census { return &census{counts: make([]uint32, users)} }

// add returns the user's new count, or 0 for a key that is no user's.
func (c *census) add(partition int32, r *record.Record) uint32 {
	user, err := strconv.Atoi(string(bytes.TrimPrefix(r.Key, []byte(userPrefix))))
	if err != nil || user < 0 || user >= len(c.counts) {
		return 0
	}
	c.counts[user]++
	c.records++
	c.digest += maphash.Comparable(hashSeed, [...]uint64{
		maphash.Bytes(hashSeed, r.Key), uint64(c.counts[user]), uint64(r.Time), uint64(partition),
	})
	return c.counts[user]
}

// addUpdate requires each user's updates to count up from 1.
func (c *census) addUpdate(partition int32, r *record.Record) error {
	if n := c.add(partition, r); n == 0 || len(r.Value) != 8 || binary.BigEndian.Uint64(r.Value) != uint64(n) {
		return fmt.Errorf("wrong output: update %d of key %q is %#x", n, r.Key, r.Value)
	}
	return nil
}

func (c *census) compare(want *census) error {
	if c.digest != want.digest {
		return fmt.Errorf("wrong output: keys, times or partitions differ; it has %d records and should have %d", c.records, want.records)
	}
	return nil
}
