package kafka

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
)

// Feed is one reader's place in one partition.
type Feed struct {
	fetcher   *fetcher
	partition record.Partition
	deliver   func(record.Fetched, error)
	// wantsAuthors has each delivery say who wrote its records.
	wantsAuthors bool

	credit, silence atomic.Int64
	stopped, paced  atomic.Bool
	delivering      sync.Mutex // an error can be found while a fetch is being delivered

	// The rest is guarded by the fetcher's lock.
	position  int64
	span      record.Span
	caughtUp  bool      // the last fetch reached the stable offset, with credit to spare
	withheld  bool      // the broker has had records for it, and sent none
	moved     time.Time // when the position last did
	busy      bool      // it had done so shortly before, too
	reported  time.Time // when deliver was last called
	atLeast   int       // bytes to ask for so that a batch fits, however little the credit
	expansion int       // by how much its compressed records grow
	fetch     *fetch    // the request in flight for it

	topicID    *record.TopicID // nil until first routed
	leader     leader          // no address while it needs a route
	retryAt    time.Time       // when to look for a route
	outOfRange bool            // to be reported, unless the topic turns out to be another one
	setback    setback
}

// Follow reads a partition's committed records from an offset on, while the feed has credit.
// Each delivery takes its Batch.Size from the credit, which may go below zero.
//
// deliver is called, one call at a time, for the first fetch, for each that moves the position or
// the span, and otherwise every second or two. It must not block, and it owns the batch.
// An error is the last delivery: ErrOutOfRange, ErrTopicGone or a Permanent one.
func (c *Client) Follow(p record.Partition, from int64, credit int, deliver func(record.Fetched, error)) *Feed {
	return c.follow(&Feed{partition: p, deliver: deliver, position: from}, credit)
}

func (c *Client) follow(f *Feed, credit int) *Feed {
	f.fetcher, f.expansion, f.moved = c.fetcher, 1, time.Now()
	f.setback.trouble = &c.trouble
	f.credit.Store(int64(credit))
	c.fetcher.add(f)
	return f
}

// Credit lets the feed deliver that many more bytes.
func (f *Feed) Credit(bytes int) {
	if now := f.credit.Add(int64(bytes)); now > 0 && now <= int64(bytes) {
		signal(f.fetcher.schedule)
	}
}

// Pace says that the feed's records are of no use before the next commit, so that a steady input takes one fetch for each.
func (f *Feed) Pace() { f.paced.Store(true) }

// WatchSilence asks for a delivery as soon as the partition has had no record for so long.
func (f *Feed) WatchSilence(d time.Duration) { f.silence.Store(int64(d)) }

// Stop ends the feed. A delivery that has already begun may still arrive.
func (f *Feed) Stop() {
	f.stopped.Store(true)
	signal(f.fetcher.schedule)
}

func (f *Feed) send(fetched record.Fetched) {
	f.delivering.Lock()
	defer f.delivering.Unlock()
	if !f.stopped.Load() {
		f.deliver(fetched, nil)
	} else if fetched.Batch != nil {
		fetched.Batch.Release()
	}
}

func (f *Feed) fail(err error) {
	f.delivering.Lock()
	defer f.delivering.Unlock()
	if !f.stopped.Swap(true) {
		f.deliver(record.Fetched{Partition: f.partition}, err)
	}
	signal(f.fetcher.schedule)
}

// Read visits a partition's committed records from one offset up to another, and returns when the
// fetch position has reached that. If to is negative it goes on until ctx ends.
// A record's bytes are valid only during the visit.
func (c *Client) Read(ctx context.Context, p record.Partition, from, to int64, visit func(*record.Record) error) error {
	if to >= 0 && from >= to {
		return nil
	}
	return c.Tail(ctx, map[record.Partition]int64{p: from}, maxResponseBytes, func(fetched record.Fetched, _ bool) (bool, error) {
		for r := range fetched.Batch.All() {
			if to >= 0 && r.Offset >= to {
				break
			}
			if err := visit(r); err != nil {
				return false, err
			}
		}
		return to < 0 || fetched.Next < to, nil
	})
}

// Tail follows some partitions, each from an offset and with so many bytes fetched ahead, until visit says that it wants no more.
// visit only borrows the batch, and is told when no other is at hand.
func (c *Client) Tail(ctx context.Context, from map[record.Partition]int64, ahead int, visit func(f record.Fetched, last bool) (more bool, _ error)) error {
	return c.tail(ctx, c.Follow, from, ahead, visit)
}

// follower is the type of Follow.
type follower func(p record.Partition, from int64, credit int, deliver func(record.Fetched, error)) *Feed

func (c *Client) tail(ctx context.Context, follow follower, from map[record.Partition]int64, ahead int, visit func(record.Fetched, bool) (bool, error)) error {
	in, feeds := inbox{filled: make(chan struct{}, 1)}, map[record.Partition]*Feed{}
	var first record.Partition
	for p, offset := range from {
		feeds[p], first = follow(p, offset, ahead, in.put), p
		defer feeds[p].Stop()
	}
	for {
		select {
		case <-in.filled:
		case <-ctx.Done():
		case <-c.life.Done():
		}
		if err := c.ended(ctx); err != nil {
			return fmt.Errorf("read %s: %w", first, err)
		}
		arrived, failure := in.take()
		for i, fetched := range arrived {
			more, err := visit(fetched, i == len(arrived)-1)
			if fetched.Batch != nil {
				feeds[fetched.Partition].Credit(fetched.Batch.Size())
				fetched.Batch.Release()
			}
			if !more || err != nil {
				return err
			}
		}
		if failure != nil {
			return failure
		}
	}
}

// inbox takes a feed's deliveries without blocking.
type inbox struct {
	filled chan struct{}

	mu      sync.Mutex
	fetched []record.Fetched
	err     error
}

func (in *inbox) put(fetched record.Fetched, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.err = cmp.Or(in.err, err); err == nil {
		in.fetched = append(in.fetched, fetched)
	}
	signal(in.filled)
}

func (in *inbox) take() ([]record.Fetched, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	fetched := in.fetched
	in.fetched = nil
	return fetched, in.err
}

// signal wakes the reader of a channel with room for one.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
