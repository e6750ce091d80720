package kafka

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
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

	// reportEvery is a little under a second, so that every second long poll reports.
	reportEvery = 900 * time.Millisecond
	// quietAfter is how long a feed goes without records before it counts as idle.
	quietAfter = 250 * time.Millisecond
	// withheldAfter is how long a feed may get none of its records, while others get theirs, before it is asked for with patience.
	withheldAfter = time.Second
	// stallPause keeps a broker that has records but sends none from being asked in a tight loop.
	stallPause = 20 * time.Millisecond
)

// A feed cannot join a request that is in flight. So each broker has four lanes, with one request
// each, and a feed waits only behind others that are in as much of a hurry.
type lane int

const (
	behind lane = iota // new, just given credit, or with records waiting: the broker answers at once
	active             // caught up, and had records a moment ago
	idle               // caught up and quiet: a long poll, which busy feeds do not keep waking
	// withheld is for records that did not come at once. Kafka 3.6 and 3.7 give a read of tiered storage only the fetch's own wait.
	withheld
)

var maxWait = [...]time.Duration{behind: 0, active: 50 * time.Millisecond, idle: 500 * time.Millisecond, withheld: 5 * time.Second}

type brokerLane struct {
	addr string
	lane lane
}

// fetch is one request, for all the feeds of one lane.
type fetch struct {
	brokerLane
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
	inFlight map[brokerLane]bool
}

func startFetcher(c *Client) *fetcher {
	fr := &fetcher{
		client: c, inFlight: map[brokerLane]bool{},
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

// dispatch starts a request in each free lane that has feeds waiting.
func (fr *fetcher) dispatch() {
	fr.mu.Lock()
	defer fr.mu.Unlock()
	fr.feeds = slices.DeleteFunc(fr.feeds, func(f *Feed) bool {
		stopped := f.stopped.Load()
		if stopped {
			f.setback.over()
		}
		return stopped
	})

	now := time.Now()
	fetches := map[brokerLane]*fetch{}
	rand.Shuffle(len(fr.feeds), reflect.Swapper(fr.feeds)) // so that none is always left out
	for _, f := range fr.feeds {
		key, ready := fr.laneFor(f, now)
		if !ready {
			continue
		}
		if fetches[key] == nil {
			fetches[key] = newFetch(key)
		}
		// A broker looks into every partition that is asked for, even once its response is full.
		if ft := fetches[key]; f.caughtUp || ft.needed < maxResponseBytes {
			ft.include(f)
		}
	}
	for key, ft := range fetches {
		fr.inFlight[key] = true
		fr.running.Go(func() { fr.run(ft) })
	}
}

// laneFor returns the lane in which the feed can leave now, if there is one.
func (fr *fetcher) laneFor(f *Feed, now time.Time) (brokerLane, bool) {
	key := brokerLane{f.leader.addr, behind}
	if key.addr == "" || f.credit.Load() <= 0 {
		return key, false
	}
	if f.withheld {
		key.lane = withheld
	} else if f.caughtUp {
		key.lane = idle
		if now.Sub(f.moved) < quietAfter || fr.inFlight[key] {
			key.lane = active
		}
	}
	// A quiet feed is nearly always in a short poll when the long one leaves, so that one takes it over.
	free := f.fetch == nil || key.lane == idle && f.fetch.lane == active && !f.fetch.answered
	return key, free && !fr.inFlight[key]
}

func newFetch(key brokerLane) *fetch {
	return &fetch{brokerLane: key, request: &sarama.FetchRequest{
		Version: fetchVersion, Isolation: sarama.ReadCommitted, SessionEpoch: -1, // no session
		MaxWaitTime: int32(maxWait[key.lane].Milliseconds()), MinBytes: 1, MaxBytes: maxResponseBytes,
	}}
}

// include adds a feed to the request. sarama writes the partitions in random order,
// so none is always last in line for the response's bytes.
func (ft *fetch) include(f *Feed) {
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
	response, err := c.fetch(c.life, ft)
	if c.life.Err() != nil {
		return
	}

	fr.mu.Lock()
	ft.answered = true
	ft.asks = slices.DeleteFunc(ft.asks, func(a ask) bool { return a.feed.fetch != ft })
	fr.mu.Unlock()

	stalled := ft.lane == behind || ft.lane == withheld
	for _, a := range ft.asks {
		if err != nil {
			fr.setBack(a.feed, err)
		} else if fr.receive(a, response.blocks[a.feed.partition], response.empty) {
			stalled = false
		}
	}
	if err == nil {
		if response.frame.Release(); stalled {
			c.sleep(c.life, stallPause)
		}
	}

	fr.mu.Lock()
	defer fr.mu.Unlock()
	for _, a := range ft.asks {
		a.feed.fetch = nil
	}
	delete(fr.inFlight, ft.brokerLane)
	signal(fr.schedule)
}

// receive hands a feed its part of a response, and reports whether that got it anywhere. noRecords is of the whole response.
func (fr *fetcher) receive(a ask, block *kmsg.FetchResponseTopicPartition, noRecords bool) bool {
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
	report := moved || span != f.span || now.Sub(f.reported) >= reportEvery
	f.position, f.span, f.caughtUp = d.next, span, d.next >= span.Stable && credit > 0
	f.withheld = d.next < span.Stable && (f.withheld || noRecords || now.Sub(f.moved) > withheldAfter && !moved)
	if moved {
		f.moved = now
	}
	if report {
		f.reported = now
	}
	askMore := f.resize(a, d)
	fr.mu.Unlock()

	for _, piece := range d.earlier {
		piece.Partition, piece.Span = f.partition, span
		f.send(piece)
	}
	if report {
		f.send(record.Fetched{Partition: f.partition, Batch: d.batch, Next: d.next, Span: span})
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
