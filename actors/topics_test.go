package actors_test

import (
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/testing/rig"
)

func TestTopicsAreCreatedAsConfigured(t *testing.T) {
	t.Parallel()
	j := newJobOn(t, rig.Fake(t, 3).ListenAddrs(), 1)
	j.config.Replication, j.config.TopicSettings = 2, map[string]string{"max.message.bytes": "2000000", "segment.bytes": "9000000", "min.insync.replicas": "2"}
	top, _ := j.counting()
	j.finish(top)

	metadata, err := sarama.NewClient(j.config.Brokers, nil)
	rig.Must(t, err)
	defer metadata.Close()
	for topic, want := range map[string]struct{ largest, segment bool }{
		j.changelog(0).Topic: {true, true}, j.config.ID + "-control": {true, false}, j.out.Name: {false, false},
	} {
		replicas, err := metadata.Replicas(topic, 0)
		rig.Must(t, err)
		is, err := j.TopicConfig(j.Ctx, topic)
		rig.Must(t, err)
		if len(replicas) != 2 || is["min.insync.replicas"] != "2" || is["max.message.bytes"] == "2000000" != want.largest || is["segment.bytes"] == "9000000" != want.segment {
			t.Errorf("%s has replicas %v and settings %v", topic, replicas, is)
		}
	}
}

func TestTopicsAreReplicatedWhereTheBrokersWouldKeepOneCopy(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		brokers, byDefault, chosen, want int
		inSync                           string
	}{{4, 1, 0, 3, "2"}, {2, 1, 0, 2, "1"}, {3, 2, 0, 2, "1"}, {3, 1, 1, 1, "1"}} {
		fake := rig.Fake(t, c.brokers)
		fake.ControlKey(int16(kmsg.CreateTopics), func(request kmsg.Request) (kmsg.Response, error, bool) {
			fake.KeepControl()
			for i, topic := range request.(*kmsg.CreateTopicsRequest).Topics {
				if topic.ReplicationFactor < 0 {
					request.(*kmsg.CreateTopicsRequest).Topics[i].ReplicationFactor = int16(c.byDefault)
				}
			}
			return nil, nil, false
		})
		j := newJobOn(t, fake.ListenAddrs(), 1)
		j.config.Replication = c.chosen
		top, _ := j.counting()
		j.finish(top)

		metadata, err := sarama.NewClient(j.config.Brokers, nil)
		rig.Must(t, err)
		for _, topic := range []string{j.changelog(0).Topic, j.config.ID + "-control", j.out.Name} {
			replicas, err := metadata.Replicas(topic, 0)
			rig.Must(t, err)
			is, err := j.TopicConfig(j.Ctx, topic)
			rig.Must(t, err)
			if len(replicas) != c.want || is["min.insync.replicas"] != c.inSync {
				t.Errorf("%+v: %s has replicas %v, of which %q must be in sync", c, topic, replicas, is["min.insync.replicas"])
			}
		}
		rig.Must(t, metadata.Close())
	}
}

func TestTopicSettingsThatLoseDataAreRefused(t *testing.T) {
	top, _ := (&job{}).counting()
	for _, setting := range []string{
		"cleanup.policy=delete", "retention.ms=86400000", "retention.bytes=1000", "message.timestamp.type=LogAppendTime",
		"unclean.leader.election.enable=TRUE", "delete.retention.ms=0", "min.insync.replicas=3",
	} {
		key, value, _ := strings.Cut(setting, "=")
		_, err := actors.New(top, actors.Config{Replication: 2, TopicSettings: map[string]string{key: value}})
		wantError(t, err, "internal topics cannot have "+setting)
	}
}
