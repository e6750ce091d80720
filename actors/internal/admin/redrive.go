package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/levada-streams/levada/actors/internal/deploy"
	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/deadletter"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// redriveBytes is how much a redrive reads for one transaction.
const redriveBytes = 4 << 20

// Redriven counts the dead letters that a call of Redrive has dealt with.
type Redriven struct {
	// Fed have gone back to their stages.
	Fed int64
	// Left cannot go back. Each is logged with its position and the reason, and no later call counts it again.
	Left int64
}

// Redrive is actors.App.Redrive.
func Redrive(ctx context.Context, j *deploy.Job) (_ Redriven, err error) {
	r := &redrive{Job: j, ledger: record.Partition{Topic: graph.RedriveLedger(j.ID)}}
	if err = r.feed(ctx); errors.Is(err, changelog.ErrFenced) {
		err = fmt.Errorf("another redrive may have taken over; to be sure of the rest, redrive again: %w", err)
	}
	return r.done, err
}

// redrive is what one call of Redrive holds.
type redrive struct {
	*deploy.Job
	producer *changelog.Producer
	// ledger has the positions reached. The group has them too, for tools that show lag, but Kafka expires those.
	ledger  record.Partition
	topics  map[string]kafka.TopicInfo
	readers map[string]int

	// The open transaction's dead letters and counts.
	outputs       []record.Output
	pending, done Redriven
}

func (r *redrive) feed(ctx context.Context) (err error) {
	deadLetters := r.Graph.DeadLetters
	names := []string{deadLetters, r.ledger.Topic}
	if r.topics, err = r.Client.Topics(ctx, names...); err != nil {
		return err
	}
	for _, name := range names {
		if r.topics[name].Partitions == 0 {
			return fmt.Errorf("topic %q does not exist: the job has not run on these brokers with dead letters in %q", name, deadLetters)
		}
	}
	// The ends are fixed first, so that a dead letter which fails again is left for the next call.
	partitions := kafka.PartitionsOf(deadLetters, r.topics[deadLetters].Partitions)
	spans, err := r.Client.Spans(ctx, partitions...)
	if err != nil {
		return err
	}
	if err := r.findWaysBack(ctx); err != nil {
		return err
	}
	group := graph.RedriveGroup(r.ID)
	if r.producer, err = changelog.Fence(ctx, r.Client, group, group); err != nil {
		return err
	}
	reached, err := r.readLedger(ctx)
	for i := 0; i < len(partitions) && err == nil; i++ {
		p := partitions[i]
		err = r.copy(ctx, p, reached[r.ledgerKey(p)], spans[p])
	}
	return err
}

// findWaysBack looks up the topics through which dead letters return. A dead letter that has none is passed over for good, so they
// are those of the version in force, which need not be the caller's. Only while that has dead letters off do the caller's count.
func (r *redrive) findWaysBack(ctx context.Context) error {
	if err := r.Control.Sync(ctx); err != nil {
		return err
	}
	current, err := r.Edition()
	if err != nil {
		return err
	}
	names := current.Manifest.RedriveTopics()
	r.readers = current.Manifest.RedriveTasks(r.ID)
	if _, on := current.Manifest.IDs[r.ledger.Topic]; !on {
		for _, n := range r.Graph.Nodes {
			if topic := r.Graph.RedriveTopic(r.ID, current.Manifest, n); topic != "" {
				names = append(names, topic)
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	found, err := r.Client.Topics(ctx, names...)
	maps.Copy(r.topics, found)
	return err
}

func (r *redrive) topicID(name string) string { return graph.IDText(r.topics[name].ID) }

// ledgerKey has the topic's id, so that a dead-letter topic which is made again is read from its start.
func (r *redrive) ledgerKey(p record.Partition) string { return p.String() + "/" + r.topicID(p.Topic) }

// readLedger follows the fence, which has settled the last call's transaction.
func (r *redrive) readLedger(ctx context.Context) (map[string]int64, error) {
	spans, err := r.Client.Spans(ctx, r.ledger)
	if err != nil {
		return nil, err
	}
	reached := map[string]int64{}
	err = r.Client.Read(ctx, r.ledger, spans[r.ledger].Start, spans[r.ledger].End, func(entry *record.Record) (err error) {
		if reached[string(entry.Key)], err = deadletter.ParsePosition(entry.Value); err != nil {
			return fmt.Errorf("%v, offset %d: %w", r.ledger, entry.Offset, err)
		}
		return nil
	})
	return reached, err
}

// copy feeds back one partition's dead letters, from an offset to the end of the span.
func (r *redrive) copy(ctx context.Context, p record.Partition, from int64, span record.Span) error {
	if from >= span.End {
		return nil
	}
	if from < span.Start {
		r.Logger.Warn("Kafka has deleted dead letters that were not redriven", "partition", p, "from", from, "to", span.Start-1)
		from = span.Start
	}
	size := 0
	err := r.Client.Read(ctx, p, from, span.End, func(rec *record.Record) error {
		if err := r.add(p, rec); err != nil {
			return fmt.Errorf("%v, offset %d: %w", p, rec.Offset, err)
		}
		if size += rec.Size(); size < redriveBytes {
			return nil
		}
		size = 0
		return r.commit(ctx, p, rec.Offset+1)
	})
	if err != nil {
		return err
	}
	return r.commit(ctx, p, span.End)
}

// add puts a record of the dead-letter topic in the open transaction, if it is this job's and can go back.
func (r *redrive) add(p record.Partition, rec *record.Record) error {
	l, err := deadletter.Parse(rec)
	switch topic := r.topics[l.Redrive]; {
	case l.App != r.ID:
		return nil
	case errors.Is(err, kv.ErrNewerFormat):
		return err
	case err != nil:
		l.Final = err.Error()
	case l.Final != "":
	case topic.Partitions == 0:
		l.Final = "the job no longer reads its input, or has read the record again in a rebuild"
	case l.RedriveID != r.topicID(l.Redrive):
		l.Final = "the job has been reset since, and may have read the record again"
	default:
		r.batchFor(l.Route(min(topic.Partitions, cmp.Or(r.readers[l.Redrive], topic.Partitions)))).Append(rec)
		r.pending.Fed++
		return nil
	}
	r.Logger.Warn("a dead letter cannot be redriven", "partition", p, "offset", rec.Offset, "reason", l.Final)
	r.pending.Left++
	return nil
}

func (r *redrive) batchFor(p record.Partition) *record.Batch {
	i := slices.IndexFunc(r.outputs, func(o record.Output) bool { return o.Partition == p })
	if i < 0 {
		i, r.outputs = len(r.outputs), append(r.outputs, record.Output{Partition: p, Batch: new(record.Batch)})
	}
	return r.outputs[i].Batch
}

func (r *redrive) commit(ctx context.Context, p record.Partition, next int64) error {
	r.batchFor(r.ledger).Append(&record.Record{Time: time.Now().UnixMilli(), Key: []byte(r.ledgerKey(p)), Value: deadletter.Position(next)})
	offsets := map[record.Partition]record.Offset{p: {Next: next, Metadata: step.Metadata{}.Encode()}}
	if _, err := r.producer.Commit(ctx, record.Transaction{Outputs: r.outputs, Offsets: offsets}); err != nil {
		return err
	}
	r.done = Redriven{r.done.Fed + r.pending.Fed, r.done.Left + r.pending.Left}
	r.outputs, r.pending = nil, Redriven{}
	return nil
}
