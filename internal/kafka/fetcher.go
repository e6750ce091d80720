package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/internal/model/record"
)

const (
	maxResponseBytes  = 2 << 20
	maxPartitionBytes = 2 << 20
	minPartitionBytes = 4 << 10

	// reportEvery is how often a feed with no records says so, at most.
	reportEvery = time.Second
	// withheldAfter is how long a feed may get none of its records, while others get theirs, before it is asked for with patience.
	withheldAfter = time.Second
	// stallPause keeps a broker that has records but sends none from being asked in a tight loop.
	stallPause = 20 * time.Millisecond
)

// fetch is one request, for all the feeds of one poll.
type fetch struct {
	poll
	request  *sarama.FetchRequest
	asks     []ask
	needed   int // bytes, for one batch of each feed
	answered bool
}

type ask struct {
	feed  *Feed
	from  int64
	epoch int32
	bytes int
}

// fetcher fetches for all of a client's feeds.
type fetcher struct {
	client            *Client
	running           sync.WaitGroup
	schedule, reroute chan struct{}

	mu       sync.Mutex
	feeds    []*Feed
	inFlight map[poll]bool
}

func startFetcher(c *Client) *fetcher {
	fr := &fetcher{
		client: c, inFlight: map[poll]bool{},
		schedule: make(chan struct{}, 1), reroute: make(chan struct{}, 1),
	}
	fr.running.Go(fr.keepRouting)
	fr.running.Go(func() {
		for {
			select {
			case <-fr.schedule:
				fr.dispatch()
			case <-c.life.Done():
				return
			}
		}
	})
	return fr
}

func (fr *fetcher) add(f *Feed) {
	fr.mu.Lock()
	defer fr.mu.Unlock()
	fr.feeds = append(fr.feeds, f)
	signal(fr.reroute)
}

func newFetch(key poll) *fetch {
	return &fetch{poll: key, request: &sarama.FetchRequest{
		Version: fetchVersion, Isolation: sarama.ReadCommitted, SessionEpoch: -1, // no session
		MaxWaitTime: int32(maxWait[key.kind].Milliseconds()), MinBytes: 1, MaxBytes: maxResponseBytes,
	}}
}

// include adds a feed to the request. sarama writes the partitions in random order,
// so none is always last in line for the response's bytes.
func (ft *fetch) include(f *Feed, now time.Time) {
	if ft.kind == idle {
		ft.request.MaxWaitTime = min(ft.request.MaxWaitTime, int32(f.patience(now).Milliseconds()))
	}
	bytes := max(int(min(f.credit.Load(), maxPartitionBytes))/f.expansion, minPartitionBytes, f.atLeast)
	ft.request.MaxBytes = min(ft.request.MaxBytes, int32(max(maxResponseBytes/f.expansion, maxResponseBytes/8)))
	ft.request.AddBlock(f.partition.Topic, f.partition.Index, f.position, int32(bytes), f.leader.epoch)
	ft.asks = append(ft.asks, ask{f, f.position, f.leader.epoch, bytes})
	ft.needed += f.atLeast
	f.fetch = ft
}

func (c *Client) fetch(ctx context.Context, ft *fetch) (r *response, err error) {
	err = c.borrow(ctx, ft.addr, forFetch, func(conn *connection) (err error) {
		r, err = conn.fetch(ft.request)
		return err
	})
	return r, err
}

func (fr *fetcher) run(ft *fetch) {
	c := fr.client
	began := time.Now()
	response, err := c.fetch(c.life, ft)
	trip := time.Since(began)
	if c.life.Err() != nil {
		return
	}

	fr.mu.Lock()
	ft.answered = true
	ft.asks = slices.DeleteFunc(ft.asks, func(a ask) bool { return a.feed.fetch != ft })
	fr.mu.Unlock()

	stalled := ft.kind == behind || ft.kind == withheld
	for _, a := range ft.asks {
		if err != nil {
			fr.setBack(a.feed, err)
		} else if fr.receive(a, response.blocks[a.feed.partition], response.empty, began) {
			stalled = false
		}
	}
	if err == nil {
		few := !response.empty && response.frame.Size() < fewBytes
		if response.frame.Release(); stalled {
			c.sleep(c.life, stallPause)
		} else if ft.paced && few && fr.caughtUp(ft) {
			c.AwaitCommit(c.life, min(trip, promptTrip))
		}
	}

	fr.mu.Lock()
	defer fr.mu.Unlock()
	for _, a := range ft.asks {
		a.feed.fetch = nil
	}
	delete(fr.inFlight, ft.poll)
	signal(fr.schedule)
}

func (fr *fetcher) caughtUp(ft *fetch) bool {
	fr.mu.Lock()
	defer fr.mu.Unlock()
	return !slices.ContainsFunc(ft.asks, func(a ask) bool { return !a.feed.caughtUp })
}

// receive hands a feed its part of a response, and reports whether that got it anywhere. noRecords is of the whole response.
func (fr *fetcher) receive(a ask, block *kmsg.FetchResponseTopicPartition, noRecords bool, asked time.Time) bool {
	f := a.feed
	if block == nil { // a broker that throttles answers with nothing
		return false
	}
	var d decoded
	err := Needs(Refusal(sarama.KError(block.ErrorCode)), "Read", OnTopic, f.partition.Topic)
	if err == nil {
		d, err = decode(block, a.from, int(max(f.credit.Load(), 1)), fr.spare)
	}
	if err != nil {
		fr.setBack(f, err)
		return true
	}

	span := record.Span{Start: block.LogStartOffset, Stable: block.LastStableOffset, End: block.HighWatermark}
	credit := f.credit.Add(-int64(d.size()))
	moved, now := d.next > a.from, time.Now()

	fr.mu.Lock()
	f.setback.over()
	report := moved || span != f.span || now.Sub(f.reported) >= max(reportEvery, f.patience(now))*9/10 ||
		f.reported.Before(f.silentAt()) && !now.Before(f.silentAt())
	f.position, f.span, f.caughtUp = d.next, span, d.next >= span.Stable && credit > 0
	f.withheld = d.next < span.Stable && (f.withheld || noRecords || now.Sub(f.moved) > withheldAfter && !moved)
	if moved {
		f.busy, f.moved = now.Sub(f.moved) < quietAfter, now
	}
	if report {
		f.reported = now
	}
	askMore := f.resize(a, d)
	fr.mu.Unlock()

	for _, piece := range d.earlier {
		piece.Partition, piece.Span, piece.Asked = f.partition, span, asked.UnixMilli()
		f.send(piece)
	}
	if report {
		last := record.Fetched{Partition: f.partition, Batch: d.batch, Next: d.next, Span: span, Asked: asked.UnixMilli()}
		if f.wantsAuthors {
			last.Authors = authorsIn(block, a.from, d.next)
		}
		f.send(last)
	}
	return moved || askMore || d.next >= span.Stable
}

// resize learns from a response how much to ask for, and reports whether it must be more.
func (f *Feed) resize(a ask, d decoded) bool {
	if d.next > a.from {
		f.atLeast -= f.atLeast / 8
		f.expansion = 1
		if d.compressed {
			f.expansion = max(1, d.size()/d.wire)
		} else if d.sets > 0 {
			// Kafka sends nothing, and no sign, of a partition whose next batch is larger than what was asked for.
			usual := d.wire / d.sets
			f.atLeast = min(max(f.atLeast, usual+usual/16), maxPartitionBytes)
		}
		return false
	}
	// Only the first partition in a response gets a whole batch whatever its size.
	if d.truncated && a.bytes < maxPartitionBytes {
		f.atLeast = min(4*a.bytes, maxPartitionBytes)
		return true
	}
	return false
}

// setBack sends a feed back for a new route, or ends it if no route would help.
func (fr *fetcher) setBack(f *Feed, cause error) {
	fr.mu.Lock()
	var pause time.Duration
	var err error
	if errors.Is(cause, sarama.ErrOffsetOutOfRange) {
		f.outOfRange = true
	} else if !f.stopped.Load() {
		pause, err = f.setback.after(f.explain(cause))
	}
	f.leader, f.caughtUp, f.retryAt = leader{}, false, time.Now().Add(pause)
	fr.mu.Unlock()
	if err != nil {
		f.fail(err)
	}
	signal(fr.reroute)
}

func (f *Feed) explain(err error) error {
	return fmt.Errorf("read %s at offset %d: %w", f.partition, f.position, err)
}
