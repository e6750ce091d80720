package actors_test

import (
	"strings"
	"testing"

	"github.com/IBM/sarama"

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
