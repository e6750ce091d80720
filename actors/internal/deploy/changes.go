package deploy

import (
	"context"
	"errors"
	"slices"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/record"
)

// changed lists the refusals for a change of meaning that err holds.
func changed(err error) (all []*graph.ChangedError) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			all = append(all, changed(err)...)
		}
	} else if one, ok := errors.AsType[*graph.ChangedError](err); ok {
		all = append(all, one)
	}
	return all
}

// findEmpty tells which of the changed stores and repartitions hold nothing, as when a job has failed at its first record.
// While another node is alive, any may be about to.
func (j *Job) findEmpty(ctx context.Context, old graph.Manifest, changes []*graph.ChangedError) (map[string]bool, error) {
	if len(changes) == 0 {
		return nil, nil
	}
	nodes, err := j.Control.Alive(ctx)
	if err != nil || slices.ContainsFunc(nodes, func(b membership.Beat) bool { return j.Member == nil || b.Node != j.Member.Node() }) {
		return nil, err
	}
	empty, read, drained := map[string]bool{}, map[string]bool{}, true
	for _, topic := range old.Queues() {
		err := j.refuseUnread(ctx, topic)
		if err != nil && !errors.Is(err, errUnread) {
			return nil, err
		}
		read[topic], drained = err == nil, drained && err == nil
	}
	for _, c := range changes {
		topic := old.Topic(j.ID, c.Key())
		if empty[c.Key()] = read[topic]; c.Queue || !drained || old.Stores[c.Name].Log != "changelog" {
			continue
		}
		if empty[c.Key()], err = j.hasNoRows(ctx, topic); err != nil {
			return nil, err
		}
	}
	return empty, nil
}

func (j *Job) hasNoRows(ctx context.Context, changelog string) (bool, error) {
	topics, err := j.Client.Topics(ctx, changelog)
	if err != nil || topics[changelog].Partitions == 0 {
		return false, err
	}
	spans, err := j.Client.Spans(ctx, kafka.PartitionsOf(changelog, topics[changelog].Partitions)...)
	found := errors.New("a row")
	for p, span := range spans {
		if err == nil && span.End > span.Start {
			err = j.Client.Read(ctx, p, span.Start, span.End, func(logged *record.Record) error {
				if kv.LogsRow(logged.Key) {
					return found
				}
				return nil
			})
		}
	}
	if errors.Is(err, found) {
		return false, nil
	}
	return err == nil, err
}

// ownerOf returns the other job that has a topic among its own, or "". The job "shop" with the store "eu-totals" and the job
// "shop-eu" with the store "totals" would both call it "shop-eu-totals-changelog". One that may not be read is passed over.
func (j *Job) ownerOf(ctx context.Context, topic string, id record.TopicID) string {
	for i := range len(topic) {
		if app := topic[:i]; topic[i] == '-' && app != j.ID {
			log, err := control.Find(ctx, j.Client, app)
			if err != nil {
				continue
			}
			theirs, err := log.Manifest()
			if log.Close(); err == nil && theirs.Manifest.Owned()[topic] == graph.IDText(id) {
				return app
			}
		}
	}
	return ""
}
