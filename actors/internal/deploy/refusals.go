package deploy

import (
	"context"
	"errors"

	"github.com/levada-streams/levada/internal/model/record"
)

// CommitFailed remembers the records that made a commit fail, if any did, for the task's successor to put to the error policy.
func (j *Job) CommitFailed(ctx context.Context, err error) {
	j.lateTopic.Store(false) // someone may have read and deleted it
	refused, ok := errors.AsType[*record.RefusedError](err)
	if !ok {
		return
	}
	j.Refusals.Add(refused.Records)
	read := map[string]bool{}
	for _, one := range refused.Records {
		if !read[one.Topic] {
			read[one.Topic] = true
			j.readLimits(ctx, one.Topic)
		}
	}
}

// readLimits does nothing without the right to read the topic's settings. Each refused record then costs a failure.
func (j *Job) readLimits(ctx context.Context, topic string) {
	if settings, err := j.Client.TopicConfig(ctx, topic); err == nil {
		j.Refusals.Limit(topic, record.LimitsOf(settings, j.Client.Compresses()))
	}
}
