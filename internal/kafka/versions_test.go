package kafka_test

import (
	"context"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
)

const need = "Kafka 2.8 or later"

func TestTheOldestProtocolIsThatOfKafka28(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Fake(t, 1, kfake.MaxVersions(kversion.V2_8_0())).ListenAddrs())
	p := c.Topic(1)[0]
	c.Put(p, "a")
	rig.Equal(t, c.Values(p), []string{"a"})

	c = rig.New(t, rig.Fake(t, 1, kfake.MaxVersions(kversion.V2_7_0())).ListenAddrs())
	_, err := c.Topics(c.Ctx, "any")
	wantPermanent(t, err, need)
}

func TestABrokerWithoutARequestIsToldWhatIsNeeded(t *testing.T) {
	t.Parallel()
	versions := kversion.V2_8_0()
	versions.SetMaxKeyVersion(kmsg.InitProducerID.Int16(), -1)
	c := rig.New(t, rig.Fake(t, 1, kfake.MaxVersions(versions)).ListenAddrs())
	_, err := c.Append(c.Ctx, rig.Output(c.Topic(1)[0], "a"))
	wantPermanent(t, err, need)
}

func TestATopicWithoutAnIDIsRefused(t *testing.T) {
	t.Parallel()
	cluster := rig.Fake(t, 1)
	cluster.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.MetadataResponse)
		response.Brokers = []kmsg.MetadataResponseBroker{{Host: "127.0.0.1"}}
		response.Topics = []kmsg.MetadataResponseTopic{{Topic: kmsg.StringPtr("old")}}
		return response, nil, true
	})
	c := rig.New(t, cluster.ListenAddrs())
	_, err := c.Topics(c.Ctx, "old")
	wantPermanent(t, err, "inter.broker.protocol.version")
}

func TestTheLimitOnFutureTimesIsLiftedOnlyWhereThereIsOne(t *testing.T) {
	t.Parallel()
	const limit, none = "message.timestamp.after.max.ms", "9223372036854775807"
	old := rig.Fake(t, 1)
	old.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Err: kerr.InvalidConfig, Count: -1, When: func(r kmsg.Request) bool {
		return len(r.(*kmsg.CreateTopicsRequest).Topics[0].Configs) > 1 // it knows only retention.ms
	}})
	for _, brokers := range [][]string{old.ListenAddrs(), kafkatest.Brokers(t)} {
		c := rig.New(t, brokers)
		settings, err := c.TopicConfig(c.Ctx, c.Topic(1, limit, none)[0].Topic)
		rig.Must(t, err)
		if settings["retention.ms"] != "-1" || settings[limit] != "" && settings[limit] != none {
			t.Errorf("the topic has the settings %v", settings)
		}
	}
	c := rig.New(t, old.ListenAddrs())
	_, err := c.CreateTopic(c.Ctx, "limited", 1, map[string]string{"retention.ms": "-1", limit: "1000"})
	wantError(t, err, sarama.ErrInvalidConfig)
}

func TestAMissingCoordinatorIsShownWithItsUsualCause(t *testing.T) {
	t.Parallel()
	cluster := rig.Fake(t, 1)
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.FindCoordinator}, Err: kerr.CoordinatorNotAvailable, Count: -1})
	c := rig.New(t, cluster.ListenAddrs())
	ctx, cancel := context.WithCancel(c.Ctx)
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		to := kafka.Coordinator{Type: sarama.CoordinatorTransaction, Key: "id"}
		ended <- c.Coordinate(ctx, "fence", to, kafka.Repeatable, func(*sarama.Broker) error { return nil })
	}()
	kafkatest.Wait(t, "trouble", func() bool { return c.Trouble() != "" })
	if why := c.Trouble(); !strings.Contains(why, "transaction.state.log.replication.factor") {
		t.Errorf("the trouble is %q", why)
	}
	cancel()
	wantError(t, <-ended, context.Canceled)
}

// A sarama that encodes its requests in another way must not have its answers misread.
func TestAFetchInAnotherVersionIsRefused(t *testing.T) {
	t.Parallel()
	versions := kversion.V2_8_0()
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), 9)
	c := rig.New(t, rig.Fake(t, 1, kfake.MaxVersions(versions)).ListenAddrs())
	p := c.Topic(1)[0]
	c.Put(p, "a")
	wantPermanent(t, c.Read(c.Ctx, p, 0, 1, func(*record.Record) error { return nil }), need)
}
