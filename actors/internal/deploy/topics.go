package deploy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// CheckSettings refuses settings under which Kafka would drop or alter the job's records, or take none.
func CheckSettings(settings map[string]string, replication int) error {
	var errs []error
	if replication < 0 || replication > math.MaxInt16 {
		errs = append(errs, fmt.Errorf("a topic cannot have %d replicas", replication))
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		value := settings[key]
		if harm := harmOf(key, strings.TrimSpace(value), replication); harm != "" {
			errs = append(errs, fmt.Errorf("internal topics cannot have %s=%s: %s", key, value, harm))
		}
	}
	return errors.Join(errs...)
}

func harmOf(key, value string, replication int) string {
	n, _ := strconv.ParseInt(value, 10, 64)
	switch {
	case key == "cleanup.policy":
		return "each kind of topic needs its own policy, or Kafka would drop records that the job needs"
	case (key == "retention.ms" || key == "retention.bytes") && n != -1:
		return "Kafka would delete records that the job needs; the job purges what it has finished with"
	case key == "message.timestamp.type" && value != "CreateTime":
		return "Kafka would overwrite the times of records"
	case key == "unclean.leader.election.enable" && !strings.EqualFold(value, "false"):
		return "a replica that lacks committed records could become the leader"
	case key == "delete.retention.ms" && n < time.Hour.Milliseconds():
		return "a restore could miss deletions; give an hour (3600000) or more"
	case key == "min.insync.replicas" && replication > 0 && n > int64(replication):
		return fmt.Sprintf("that is more than their %d replicas", replication)
	}
	return ""
}

// create makes a topic of the layout. A store's own settings outrank the job's.
func (j *Job) create(ctx context.Context, l *Layout, t graph.Topic) error {
	if !t.Internal {
		_, err := j.Client.CreateTopic(ctx, t.Name, t.Partitions, j.asDurable(t.Config))
		return err
	}
	chosen, settings := map[string]string{}, maps.Clone(t.Config)
	maps.Copy(chosen, j.TopicSettings)
	for _, s := range j.Graph.Stores {
		if l.Changelog(s) == t.Name {
			maps.Copy(chosen, s.TopicConfig)
		}
	}
	maps.Copy(settings, chosen)
	if _, err := j.Client.CreateTopic(ctx, t.Name, t.Partitions, settings, graph.OptionalSettings(chosen)...); err != nil {
		return err
	}
	return j.refuseSettings(ctx, t) // the brokers' defaults stand in for any that they have refused
}

// asDurable adds to the settings of a topic for users the job's own that keep committed records. Otherwise a result could
// be lost while the state that has counted it survives.
func (j *Job) asDurable(settings map[string]string) map[string]string {
	all := map[string]string{}
	for _, key := range []string{"min.insync.replicas", "unclean.leader.election.enable"} {
		if value, set := j.TopicSettings[key]; set {
			all[key] = value
		}
	}
	maps.Copy(all, settings)
	return all
}

// PrepareLateTopic creates the topic for parked records before the first is written. A job that has none never needs it.
func (j *Job) PrepareLateTopic(ctx context.Context, l *Layout, outputs []record.Output) error {
	if j.lateTopic.Load() || !slices.ContainsFunc(outputs, func(o record.Output) bool { return o.Partition.Topic == l.Late }) {
		return nil
	}
	topics, err := j.Client.Topics(ctx, l.Late)
	if err == nil && topics[l.Late].Partitions == 0 {
		_, err = j.Client.CreateTopic(ctx, l.Late, 1, j.asDurable(map[string]string{"retention.ms": "-1"}))
	}
	j.lateTopic.Store(err == nil)
	return err
}
