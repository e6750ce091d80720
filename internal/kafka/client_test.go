package kafka_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
)

func wantPermanent(t *testing.T, err error, mention string) {
	t.Helper()
	if !kafka.Permanent(err) || !strings.Contains(err.Error(), mention) {
		t.Fatalf("got %v, want a permanent error that mentions %q", err, mention)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func TestBadConfigurationIsRefused(t *testing.T) {
	brokers := kafkatest.Brokers(t)
	for mention, config := range map[string]kafka.Config{
		"no brokers":  {},
		"host:port":   {Brokers: []string{"localhost"}},
		"2.8":         {Brokers: brokers, Sarama: func(c *sarama.Config) { c.Version = sarama.V2_1_0_0 }},
		"DialTimeout": {Brokers: brokers, Sarama: func(c *sarama.Config) { c.Net.DialTimeout = 0 }},
	} {
		_, err := kafka.New(config)
		wantPermanent(t, err, mention)
	}
}

func TestTopicFromCreationToDeletion(t *testing.T) {
	t.Parallel()
	c, name := rig.New(t, kafkatest.Brokers(t)), kafkatest.Name(t)
	topics := func() map[string]kafka.TopicInfo {
		infos, err := c.Topics(c.Ctx, name, name+"-missing")
		rig.Must(t, err)
		return infos
	}
	create := func() bool {
		created, err := c.CreateTopic(c.Ctx, name, 2, map[string]string{"cleanup.policy": "compact"})
		rig.Must(t, err)
		return created
	}
	rig.Equal(t, topics(), map[string]kafka.TopicInfo{})
	rig.Equal(t, []bool{create(), create()}, []bool{true, false})
	id := topics()[name].ID

	settings, err := c.TopicConfig(c.Ctx, name)
	rig.Must(t, err)
	rig.Equal(t, settings["cleanup.policy"], "compact")

	rig.Must(t, c.AddPartitions(c.Ctx, name, 5))
	rig.Must(t, c.AddPartitions(c.Ctx, name, 5))
	rig.Equal(t, topics(), map[string]kafka.TopicInfo{name: {ID: id, Partitions: 5}})
	rig.Equal(t, c.Put(record.Partition{Topic: name, Index: 4}, "a"), record.Written{First: 0, Next: 1})

	rig.Must(t, c.DeleteTopics(c.Ctx, name, name+"-missing"))
	rig.Equal(t, topics(), map[string]kafka.TopicInfo{})
	if !create() || topics()[name].ID == id {
		t.Error("the new topic cannot be told from the old one")
	}
	_, err = c.CreateTopic(c.Ctx, name, 0, nil)
	wantPermanent(t, err, "0 partitions")
}

func TestMissingTopicIsNotWaitedForForEver(t *testing.T) {
	t.Parallel()
	c := rig.New(t, kafkatest.Brokers(t))
	missing := record.Partition{Topic: kafkatest.Name(t)}
	feed := follow(t, c, missing, 0, 1)
	_, err := c.Spans(c.Ctx, missing)
	wantError(t, err, kafka.ErrTopicGone)
	wantError(t, feed.failure(), kafka.ErrTopicGone)
}

func TestOffsetsByTimeAndPurge(t *testing.T) {
	t.Parallel()
	c := rig.New(t, kafkatest.Brokers(t))
	ps := c.Topic(2)
	for _, ms := range []int64{100, 200, 300} {
		_, err := c.Append(c.Ctx, output(ps[0], record.Record{Time: ms}))
		rig.Must(t, err)
	}
	for ms, want := range map[int64]int64{-1: 0, 100: 0, 101: 1, 300: 2, 301: 3} {
		offsets, err := c.OffsetsAt(c.Ctx, ms, ps...)
		rig.Must(t, err)
		rig.Equal(t, offsets, map[record.Partition]int64{ps[0]: want, ps[1]: 0})
	}
	rig.Must(t, c.Purge(c.Ctx, map[record.Partition]int64{ps[0]: 2, ps[1]: 0}))
	spans, err := c.Spans(c.Ctx, ps...)
	rig.Must(t, err)
	rig.Equal(t, spans, map[record.Partition]record.Span{ps[0]: {Start: 2, Stable: 3, End: 3}, ps[1]: {}})

	wantError(t, c.Purge(c.Ctx, map[record.Partition]int64{ps[0]: 9}), kafka.ErrOutOfRange)
	wantError(t, follow(t, c, ps[0], 1, 1).failure(), kafka.ErrOutOfRange)
	wantError(t, follow(t, c, ps[0], 9, 1).failure(), kafka.ErrOutOfRange)
}

func TestRefusedAccessIsPermanent(t *testing.T) {
	t.Parallel()
	cluster := rig.Fake(t, 1)
	c := rig.New(t, cluster.ListenAddrs())
	p := c.Topic(1)[0]
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch, kmsg.Produce}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	_, err := c.Append(c.Ctx, rig.Output(p, "a"))
	wantPermanent(t, err, p.String())
	wantPermanent(t, follow(t, c, p, 0, 1).failure(), p.String())
}

func TestPasswordIsUsedOnEveryConnection(t *testing.T) {
	t.Parallel()
	cluster := rig.Fake(t, 1, kfake.EnableSASL(), kfake.Superuser("PLAIN", "ann", "right"))
	c := rig.New(t, cluster.ListenAddrs(), func(c *sarama.Config) {
		c.Net.SASL.Enable, c.Net.SASL.User, c.Net.SASL.Password = true, "ann", "right"
	})
	p := c.Topic(1)[0]
	c.Put(p, "a")
	rig.Equal(t, c.Values(p), []string{"a"})
}

func TestCallsEndWhileTheBrokerSaysNothing(t *testing.T) {
	t.Parallel()
	cluster := rig.Fake(t, 1)
	asked := make(chan struct{})
	cluster.ControlKey(int16(kmsg.Metadata), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		asked <- struct{}{}
		return nil, nil, true // no answer
	})
	c := rig.New(t, cluster.ListenAddrs(), func(c *sarama.Config) { c.Net.ReadTimeout *= 1000 })
	ctx, cancel := context.WithCancel(c.Ctx)
	defer cancel()
	for _, step := range []struct {
		ctx  context.Context
		end  func()
		want error
	}{{ctx, cancel, context.Canceled}, {c.Ctx, c.Close, kafka.ErrClosed}} {
		var ending sync.WaitGroup
		ending.Go(func() { <-asked; step.end() })
		_, err := c.Topics(step.ctx, "any")
		ending.Wait()
		wantError(t, err, step.want)
	}
}
