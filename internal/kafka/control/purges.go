package control

import (
	"context"
	"fmt"

	"github.com/levada-streams/levada/internal/model/record"
)

// purgeKeys has the topic's id in it, since a later topic of that name starts again at 0.
func purgeKeys(id record.TopicID, partition int32) string {
	return fmt.Sprintf("purged/%x/%d/", id[:], partition)
}

// Purge says that the job needs nothing of a log's partition before an offset.
type Purge struct {
	Topic     record.TopicID
	Partition int32
	Before    int64
}

// RecordPurges records purges, which has to come before they are made.
func (l *Log) RecordPurges(ctx context.Context, purges ...Purge) error {
	var changes []change
	for _, p := range purges {
		// Each has a key of its own, so that a replaced owner's late record cannot take back a higher one.
		keys := purgeKeys(p.Topic, p.Partition)
		changes = append(changes, change{fmt.Sprint(keys, p.Before), p.Before})
		for _, entry := range l.List(keys) {
			var before int64
			if entry.Decode(&before) == nil && before < p.Before {
				changes = append(changes, change{key: entry.Key})
			}
		}
	}
	return l.write(ctx, changes)
}

// Purged returns the offset before which the job needs nothing of a log's partition.
func (l *Log) Purged(id record.TopicID, partition int32) (int64, error) {
	var highest int64
	for _, entry := range l.List(purgeKeys(id, partition)) {
		var before int64
		if err := entry.Decode(&before); err != nil {
			return 0, err
		}
		highest = max(highest, before)
	}
	return highest, nil
}
