package streams_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

// onKafka is a job's surroundings on a broker: an input and an output of one partition each.
type onKafka struct {
	t        *testing.T
	config   actors.Config
	in, out  streams.Topic[string, string]
	client   sarama.Client
	admin    sarama.ClusterAdmin
	producer sarama.SyncProducer
}

func newOnKafka(t *testing.T) *onKafka {
	name := kafkatest.Name(t)
	k := &onKafka{t: t, in: routingTopic(name + "-in"), out: routingTopic(name + "-out")}
	k.config = actors.Config{ID: name, Brokers: kafkatest.Brokers(t), Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}
	config := sarama.NewConfig()
	config.Producer.Return.Successes, config.Consumer.IsolationLevel, config.Consumer.MaxWaitTime = true, sarama.ReadCommitted, 20*time.Millisecond
	config.Metadata.Retry.Max, config.Producer.Retry.Max = 40, 40
	var err error
	k.client, err = sarama.NewClient(k.config.Brokers, config)
	k.must(err)
	t.Cleanup(func() { k.must(k.client.Close()) })
	k.admin, err = sarama.NewClusterAdminFromClient(k.client)
	k.must(err)
	for _, topic := range []string{k.in.Name, k.out.Name} {
		k.must(k.admin.CreateTopic(topic, &sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: 1}, false))
	}
	k.producer, err = sarama.NewSyncProducerFromClient(k.client)
	k.must(err)
	t.Cleanup(func() { k.must(k.producer.Close()) })
	return k
}

func (k *onKafka) must(err error) {
	k.t.Helper()
	if err != nil {
		k.t.Fatal(err)
	}
}

func (k *onKafka) send(value string, at time.Time) {
	_, _, err := k.producer.SendMessage(&sarama.ProducerMessage{Topic: k.in.Name, Value: sarama.StringEncoder(value), Timestamp: at})
	k.must(err)
}

// start runs a job until stop is called.
func (k *onKafka) start(topology *streams.Topology) (stop func()) {
	app, err := actors.New(topology, k.config)
	k.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- app.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		k.must(<-ended)
	})
	k.t.Cleanup(stop)
	k.must(app.WaitReady(ctx))
	return stop
}

// readUntil returns the committed values of the output, from its start until they are enough.
func (k *onKafka) readUntil(enough func(values []string, last *sarama.ConsumerMessage) bool) (values []string) {
	consumer, err := sarama.NewConsumerFromClient(k.client)
	k.must(err)
	var partition sarama.PartitionConsumer
	kafkatest.Wait(k.t, "the output's leader", func() bool {
		partition, err = consumer.ConsumePartition(k.out.Name, 0, sarama.OffsetOldest)
		return err == nil
	})
	defer func() { k.must(errors.Join(partition.Close(), consumer.Close())) }()
	kafkatest.Wait(k.t, "the output", func() bool {
		for len(partition.Messages()) > 0 {
			m := <-partition.Messages()
			if values = append(values, string(m.Value)); enough(values, m) {
				return true
			}
		}
		return false
	})
	return values
}

func TestWallClockTimerCommitsOnKafkaWithNoInput(t *testing.T) {
	t.Parallel()
	k := newOnKafka(t)
	topology := procTicks(k.in, k.out, 50*time.Millisecond)
	topology.Configure("ticks", streams.StoreOptions{TopicSettings: map[string]string{"segment.bytes": "2000000"}})
	stop := k.start(topology)
	k.readUntil(func(values []string, _ *sarama.ConsumerMessage) bool { return len(values) == 3 })
	stop()

	end, err := k.client.GetOffset(k.out.Name, 0, sarama.OffsetNewest)
	k.must(err)
	k.config.Dir = t.TempDir()
	k.start(topology)
	for i, value := range k.readUntil(func(_ []string, last *sarama.ConsumerMessage) bool { return last.Offset >= end }) {
		procSame(t, value, fmt.Sprint(i+1))
	}

	client := rig.New(t, k.config.Brokers)
	settings, err := client.TopicConfig(client.Ctx, k.config.ID+"-ticks-changelog")
	k.must(err)
	procSame(t, []string{settings["segment.bytes"], settings["cleanup.policy"]}, []string{"2000000", "compact"})
}

func TestStartingPointsOnKafka(t *testing.T) {
	t.Parallel()
	first := time.Now().Add(-time.Hour).Truncate(time.Second)
	for name, c := range map[string]struct {
		read streams.ReadOptions
		want []string
	}{
		"earliest":         {want: []string{"0", "1", "2"}},
		"end":              {read: streams.ReadOptions{StartAtEnd: true}},
		"time":             {streams.ReadOptions{StartAt: first.Add(time.Second)}, []string{"1", "2"}},
		"time after all":   {read: streams.ReadOptions{StartAt: first.Add(time.Minute)}},
		"where a group is": {streams.ReadOptions{StartFromGroup: "set below"}, []string{"2"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k := newOnKafka(t)
			for i := range 3 {
				k.send(fmt.Sprint(i), first.Add(time.Duration(i)*time.Second))
			}
			if k.in.Read = c.read; c.read.StartFromGroup != "" {
				k.in.Read.StartFromGroup = k.config.ID + "-before"
				k.commit(k.in.Read.StartFromGroup, 2)
			}
			topology := streams.NewTopology()
			streams.ReadStream(topology, k.in).To(k.out)

			k.start(topology)()
			k.send("while stopped", first) // only the first run chooses where to start
			k.start(topology)
			got := k.readUntil(func(values []string, _ *sarama.ConsumerMessage) bool { return slices.Contains(values, "while stopped") })
			procSame(t, got, append(c.want, "while stopped"))
		})
	}
}

// commit sets another group's offset on the input.
func (k *onKafka) commit(group string, offset int64) {
	request := &sarama.OffsetCommitRequest{Version: 2, ConsumerGroup: group, ConsumerGroupGeneration: -1, RetentionTime: -1}
	request.AddBlock(k.in.Name, 0, offset, 0, "")
	kafkatest.Wait(k.t, "the group's offset to be committed", func() bool {
		coordinator, err := k.client.Coordinator(group)
		if err != nil {
			return false
		}
		response, err := coordinator.CommitOffset(request)
		return err == nil && errors.Is(response.Errors[k.in.Name][0], sarama.ErrNoError)
	})
}

func TestAGlobalTableWithATTLAndCoalesceOnKafka(t *testing.T) {
	t.Parallel()
	k, names := newOnKafka(t), routingTopic(kafkatest.Name(t)+"-names")
	k.must(k.admin.CreateTopic(names.Name, &sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: 1}, false))
	now := time.Now()
	for name, age := range map[string]time.Duration{"old": 2 * time.Hour, "new": 0} {
		key := sarama.StringEncoder(name)
		_, _, err := k.producer.SendMessage(&sarama.ProducerMessage{Topic: names.Name, Key: key, Value: key, Timestamp: now.Add(-age)})
		k.must(err)
	}
	for _, run := range []struct {
		ttl  time.Duration
		want []string
	}{{time.Hour, []string{"old+-"}}, {3 * time.Hour, []string{"old+-", "old+old"}}} {
		top := streams.NewTopology()
		byValue := func(_, v string) (string, bool) { return v, true }
		joined := streams.JoinGlobal(streams.ReadStream(top, k.in), streams.ReadGlobalTable(top, "names", names), byValue, tablesLeftJoin)
		streams.KeyBy(joined, func(_, _ string) string { return "k" }).Latest("last").Coalesce().To(k.out)
		top.Configure("names", streams.StoreOptions{TTL: run.ttl})
		top.Configure("last", streams.StoreOptions{Changelog: streams.LogEveryChange})
		stop := k.start(top)
		k.send("old", now)
		procSame(t, k.readUntil(func(values []string, _ *sarama.ConsumerMessage) bool { return len(values) == len(run.want) }), run.want)
		stop()
	}
}
