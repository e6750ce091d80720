package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/partitions"
)

// inspect refuses a layout that what Kafka holds does not allow. It writes nothing.
func (j *Job) inspect(ctx context.Context, l *Layout, current control.Edition) error {
	old := current.Manifest
	strange := errors.Join(j.refuseStrangeTopics(ctx, l, old), j.refuseStrangeOffsets(ctx, l, current))
	if strange != nil {
		// Another node may have written them meanwhile. This layout then loses to that node's, and is made again.
		if err := j.Control.Sync(ctx); err != nil {
			return err
		}
		if latest, err := j.Edition(); err != nil || latest.Number != current.Number {
			return err
		}
		return strange
	}
	var errs []error
	if j.Control.Exists() {
		errs = append(errs, j.refuseSettings(ctx, graph.Topic{Name: control.TopicOf(j.ID), Config: control.Settings()}))
	}
	for _, t := range l.Topics {
		if n := l.topics[t.Name].Partitions; t.Internal && n > 0 {
			errs = append(errs, checkPartitions(t, n), j.refuseSettings(ctx, t))
		}
	}
	for _, topic := range l.Manifest.DroppedQueues(old) {
		errs = append(errs, j.refuseUnread(ctx, topic))
	}
	return errors.Join(errs...)
}

func checkPartitions(t graph.Topic, n int) error {
	if n == 0 || t.Internal && !t.Grows && n != t.Partitions {
		return fmt.Errorf("topic %q has %d partitions, but the job needs it to have %d; if it is empty, delete it; or else %s",
			t.Name, n, t.Partitions, graph.StartOver)
	}
	return nil
}

// refuseStrangeTopics refuses to adopt a topic that bears one of the job's own names and holds records.
func (j *Job) refuseStrangeTopics(ctx context.Context, l *Layout, old graph.Manifest) error {
	for _, t := range l.Topics {
		if info := l.topics[t.Name]; !t.Internal || info.Partitions == 0 || old.Vouches(t.Name, info.ID) {
			continue
		}
		if other := j.ownerOf(ctx, t.Name, l.topics[t.Name].ID); other != "" {
			return fmt.Errorf("topic %q is one of the job %q's own; choose another name for this job, or for its step", t.Name, other)
		}
		if unused, err := j.unused(ctx, t.Name, l.topics[t.Name].Partitions); err != nil {
			return err
		} else if !unused {
			why := "another program wrote them, or the job's control topic was deleted"
			if _, retired := old.Retired[t.Name]; retired {
				why = "it was retired, and has missed what came since"
			}
			return fmt.Errorf("topic %q holds records that this job has no memory of: %s; "+
				"choose another name for the step or for the job", t.Name, why)
		}
	}
	return nil
}

// unused reports whether a topic has never held data. A changelog has a record from each start of its tasks all the same.
func (j *Job) unused(ctx context.Context, topic string, n int) (bool, error) {
	spans, err := j.Client.Spans(ctx, kafka.PartitionsOf(topic, n)...)
	var written, purged bool
	for _, span := range spans {
		written, purged = written || span.End > 0, purged || span.Start > 0
	}
	if err != nil || !written || purged || !strings.HasSuffix(topic, "-changelog") {
		return !written, err
	}
	return j.hasNoRows(ctx, topic)
}

// refuseStrangeOffsets refuses another program's offsets on a new source, and the job's own if it has no manifest.
func (j *Job) refuseStrangeOffsets(ctx context.Context, l *Layout, current control.Edition) error {
	if len(l.Manifest.Added(current.Manifest)) == 0 {
		return nil
	}
	offsets, err := j.Client.GroupOffsets(ctx, j.ID)
	if err != nil {
		return err
	}
	for p, offset := range offsets {
		_, known := current.Manifest.Sources[p.Topic]
		_, read := l.Manifest.Sources[p.Topic]
		switch ours := IsOurs(offset); {
		case ours && current.Number == 0:
			return fmt.Errorf("the job has read %v before, but topic %q no longer has its manifest, so that topic was deleted; %s",
				p, control.TopicOf(j.ID), graph.StartOver)
		case !ours && read && !known && (offset.Metadata != "" || current.Number == 0): // or it may have been moved by hand
			return fmt.Errorf("group %q has an offset on %v that another program committed; "+
				"choose an application id of its own for this job", j.ID, p)
		}
	}
	return nil
}

// IsOurs reports whether some version of Levada committed an offset.
func IsOurs(o record.Offset) bool {
	_, err := step.ParseMetadata(o.Metadata)
	return !errors.Is(err, step.ErrForeign)
}

// refuseSettings refuses an internal topic whose records the broker would drop or alter, unless the job asks for that.
func (j *Job) refuseSettings(ctx context.Context, t graph.Topic) error {
	is, err := j.Client.TopicConfig(ctx, t.Name)
	if err != nil {
		return err
	}
	var errs []error
	refuse := func(harmful bool, key, harm string) {
		if harmful && is[key] != t.Config[key] {
			errs = append(errs, fmt.Errorf("topic %q has %s=%s, so Kafka would %s; set it to %s", t.Name, key, is[key], harm, t.Config[key]))
		}
	}
	policy := is["cleanup.policy"]
	for _, key := range []string{"retention.ms", "retention.bytes"} {
		finite := is[key] != "" && !strings.HasPrefix(is[key], "-")
		refuse(finite && strings.Contains(policy, "delete"), key, "delete records that the job needs")
	}
	refuse(strings.Contains(policy, "compact") && t.Config["cleanup.policy"] == "delete", "cleanup.policy", "drop unread records")
	refuse(is["message.timestamp.type"] == "LogAppendTime", "message.timestamp.type", "overwrite the times of records")
	return errors.Join(errs...)
}

var errUnread = errors.New("has unread records")

// refuseUnread refuses to leave a topic between two stages behind while it holds data.
func (j *Job) refuseUnread(ctx context.Context, topic string) error {
	topics, err := j.Client.Topics(ctx, topic)
	if err != nil || topics[topic].Partitions == 0 {
		return err
	}
	all := kafka.PartitionsOf(topic, topics[topic].Partitions)
	offsets, err := j.Client.Committed(ctx, j.ID, all...)
	if err != nil {
		return err
	}
	spans, err := j.Client.Spans(ctx, all...)
	if err != nil {
		return err
	}
	// Reading up to the high watermark waits out a dead writer's transaction, which may yet commit.
	for _, p := range slices.DeleteFunc(all, func(p record.Partition) bool { return offsets[p].Next >= spans[p].End }) {
		err := j.Client.Read(ctx, p, max(offsets[p].Next, spans[p].Start), spans[p].End, func(unread *record.Record) error {
			if partitions.TimeOnly(unread) {
				return nil
			}
			return fmt.Errorf("%v would no longer be read, but %w from offset %d; "+
				"first run the last version to the end (UntilEnd, --until-end)", p, errUnread, unread.Offset)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
