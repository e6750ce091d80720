package kafka_test

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
)

const plenty = 1 << 30

// follower keeps everything that a feed delivers.
type follower struct {
	*kafka.Feed
	t *testing.T

	mu   sync.Mutex
	seen seen
}

type seen struct {
	values            []string
	deliveries, bytes int
	next              int64
	span              record.Span
	err               error
}

func follow(t *testing.T, c *rig.Rig, p record.Partition, from int64, credit int) *follower {
	f := &follower{t: t}
	f.Feed = c.Follow(p, from, credit, func(fetched record.Fetched, err error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		s := &f.seen
		if s.err != nil {
			t.Errorf("a delivery came after the error %v", s.err)
		}
		s.deliveries, s.bytes = s.deliveries+1, s.bytes+fetched.Batch.Size()
		s.next, s.span, s.err = fetched.Next, fetched.Span, err
		for r := range fetched.Batch.All() {
			s.values = append(s.values, string(r.Value))
		}
	})
	return f
}

func (f *follower) now() seen {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.seen
}

func (f *follower) until(what string, cond func(seen) bool) seen {
	f.t.Helper()
	kafkatest.Wait(f.t, what, func() bool { s := f.now(); return s.err != nil || cond(s) })
	s := f.now()
	rig.Must(f.t, s.err)
	return s
}

func (f *follower) reach(next int64) seen {
	f.t.Helper()
	return f.until("the feed to move on", func(s seen) bool { return s.deliveries > 0 && s.next >= next })
}

func (f *follower) failure() error {
	f.t.Helper()
	kafkatest.Wait(f.t, "the feed to fail", func() bool { return f.now().err != nil })
	return f.now().err
}

func TestFeedDeliversOnlyWithCredit(t *testing.T) {
	t.Parallel()
	c := rig.New(t, kafkatest.Brokers(t))
	p := c.Topic(1)[0]
	var want []string
	for _, letter := range "abcde" {
		want = append(want, strings.Repeat(string(letter), 50_000))
		c.Put(p, want[len(want)-1])
	}
	without, f := follow(t, c, p, 0, 0), follow(t, c, p, 0, 1)
	for n := 1; n < len(want); n++ {
		before := f.reach(int64(n))
		rig.Equal(t, c.Values(p), want) // a feed that ignored its credit would go along with these fetches
		rig.Equal(t, f.now().values, want[:n])
		f.Credit(before.bytes / n)
	}
	rig.Equal(t, f.reach(5).values, want)
	rig.Equal(t, without.now().deliveries, 0)

	f.Stop()
	f.Credit(plenty)
	c.Put(p, "after")
	rig.Equal(t, len(c.Values(p)), 6)
	rig.Equal(t, f.now().values, want)
}

func TestFeedsWithLittleCreditAllGetPastLargeBatches(t *testing.T) {
	t.Parallel()
	c := rig.New(t, kafkatest.Brokers(t))
	ps := c.Topic(8)
	want := []string{strings.Repeat("v", 900_000)}
	var feeds []*follower
	for _, p := range ps {
		c.Put(p, want...)
	}
	for _, p := range ps {
		feeds = append(feeds, follow(t, c, p, 0, 1))
	}
	for _, f := range feeds {
		rig.Equal(t, f.reach(1).values, want)
	}
}

func TestAFetchNamesFewMorePartitionsThanItsResponseHolds(t *testing.T) {
	t.Parallel()
	cluster := rig.Fake(t, 1)
	c := rig.New(t, cluster.ListenAddrs())
	value := strings.Repeat("v", 400_000)
	var feeds []*follower
	for _, p := range c.Topic(24) {
		c.Put(p, value)
		c.Put(p, value)
		feeds = append(feeds, follow(t, c, p, 0, 1))
	}
	for _, f := range feeds {
		f.reach(1)
	}
	var named atomic.Int64
	credited := make(chan struct{})
	cluster.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		<-credited
		named.Add(int64(len(request.(*kmsg.FetchRequest).Topics[0].Partitions)))
		return nil, nil, false
	})
	for _, f := range feeds {
		f.Credit(f.now().bytes)
	}
	close(credited)
	for _, f := range feeds {
		f.reach(2)
	}
	if n := int(named.Load()); n > 3*len(feeds)/2 {
		t.Errorf("the fetches named %d partitions to get %d batches", n, len(feeds))
	}
}

func TestIdleFeedsShareALongPollAndStillReport(t *testing.T) {
	t.Parallel()
	cluster := rig.Fake(t, 1)
	c := rig.New(t, cluster.ListenAddrs())
	ps := c.Topic(200)
	var feeds []*follower
	for _, p := range ps {
		feeds = append(feeds, follow(t, c, p, 0, plenty))
	}
	reported := func(times int) {
		for _, f := range feeds {
			f.until("a report", func(s seen) bool { return s.deliveries >= times })
		}
	}
	reported(2)
	var requests atomic.Int64
	cluster.ControlKey(int16(kmsg.Fetch), func(kmsg.Request) (kmsg.Response, error, bool) {
		requests.Add(1)
		return nil, nil, false
	})
	reported(3)
	if n := requests.Load(); n > 6 {
		t.Errorf("%d fetches for one report from each idle feed", n)
	}
	c.Put(ps[7], "a")
	rig.Equal(t, feeds[7].reach(1).values, []string{"a"})
}

func TestNoFeedWaitsBehindALongPoll(t *testing.T) {
	t.Parallel()
	cluster := rig.Fake(t, 1)
	var stuck atomic.Bool
	cluster.ControlKey(int16(kmsg.Fetch), func(r kmsg.Request) (kmsg.Response, error, bool) {
		fetch, _ := r.(*kmsg.FetchRequest)
		return nil, nil, fetch.MaxWaitMillis > 100 && !stuck.Swap(true) // never answered
	})
	c := rig.New(t, cluster.ListenAddrs(), func(c *sarama.Config) { c.Net.ReadTimeout *= 1000 })
	ps := c.Topic(2)
	follow(t, c, ps[0], 0, plenty)
	kafkatest.Wait(t, "a long poll", stuck.Load)

	c.Put(ps[1], "a")
	f := follow(t, c, ps[1], 0, 1)
	f.reach(1)
	c.Put(ps[1], "b")
	f.Credit(plenty)
	f.reach(2)
	c.Put(ps[1], "c")
	rig.Equal(t, f.reach(3).values, []string{"a", "b", "c"})
}

func TestFeedEndsWhenItsTopicIsReplaced(t *testing.T) {
	t.Parallel()
	c := rig.New(t, kafkatest.Brokers(t))
	p := c.Topic(1)[0]
	c.Put(p, "old")
	reading, paused := follow(t, c, p, 0, plenty), follow(t, c, p, 0, 1)
	reading.reach(1)
	paused.reach(1)

	rig.Must(t, c.DeleteTopics(c.Ctx, p.Topic))
	_, err := c.CreateTopic(c.Ctx, p.Topic, 1, nil)
	rig.Must(t, err)
	wantError(t, reading.failure(), kafka.ErrTopicGone) // and not just out of range
	c.Put(p, "new", "and longer")
	wantError(t, paused.failure(), kafka.ErrTopicGone)
	rig.Equal(t, c.Values(p), []string{"new", "and longer"})
}

func TestFeedsFollowTheirLeaders(t *testing.T) {
	t.Parallel()
	cluster := rig.Fake(t, 3)
	c := rig.New(t, cluster.ListenAddrs()[:1])
	ps := c.Topic(6)
	var feeds []*follower
	for _, p := range ps {
		feeds = append(feeds, follow(t, c, p, 0, plenty))
	}
	want := rig.Numbers(0, 200)
	for values := range slices.Chunk(want, 10) {
		cluster.ShufflePartitionLeaders()
		var outputs []record.Output
		for _, p := range ps {
			outputs = append(outputs, rig.Output(p, values...))
		}
		_, err := c.Append(c.Ctx, outputs...)
		rig.Must(t, err)
	}
	for _, f := range feeds {
		rig.Equal(t, f.reach(200).values, want)
	}
}

func TestOutageIsWaitedOut(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Cluster(t, 1)
	c := rig.New(t, cluster.Addrs())
	p := c.Topic(1)[0]
	c.Put(p, "before")
	f := follow(t, c, p, 0, plenty)
	f.reach(1)
	rig.Equal(t, c.Trouble(), "")

	cluster.Stop(0)
	appended := make(chan error, 1)
	go func() {
		_, err := c.Append(c.Ctx, rig.Output(p, "during"))
		appended <- err
	}()
	kafkatest.Wait(t, "the trouble to name the broker", func() bool { return strings.Contains(c.Trouble(), cluster.Addrs()[0]) })
	cluster.Start(0)
	rig.Must(t, <-appended)
	rig.Equal(t, f.reach(2).values, []string{"before", "during"})
	kafkatest.Wait(t, "the trouble to end", func() bool { return c.Trouble() == "" })
}

// Kafka 3.6 and 3.7 give a read of tiered storage only as long as the fetch is willing to wait.
func TestRecordsThatTakeAWhileToFetchAreWaitedFor(t *testing.T) {
	t.Parallel()
	cluster := rig.Fake(t, 1)
	c := rig.New(t, cluster.ListenAddrs())
	p := c.Topic(1)[0]
	c.Put(p, "a", "b")
	cluster.ControlKey(kmsg.Fetch.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		request := r.(*kmsg.FetchRequest)
		nothing := kmsg.FetchResponseTopicPartition{HighWatermark: 2, LastStableOffset: 2, RecordBatches: []byte{}}
		topic := kmsg.FetchResponseTopic{Topic: p.Topic, Partitions: []kmsg.FetchResponseTopicPartition{nothing}}
		if request.MaxWaitMillis >= 2000 {
			return nil, nil, false
		}
		return &kmsg.FetchResponse{Version: request.Version, Topics: []kmsg.FetchResponseTopic{topic}}, nil, true
	})
	rig.Equal(t, c.Values(p), []string{"a", "b"})
}
