package actors

import (
	"context"
	"errors"

	"github.com/levada-streams/levada/internal/model/record"
)

// learnFrom notes the records that made a commit fail, if any did, for the task's successor to put to the error policy.
func (r *run) learnFrom(ctx context.Context, err error) {
	refused, ok := errors.AsType[*record.RefusedError](err)
	if !ok {
		return
	}
	r.refusals.Add(refused.Records)
	read := map[string]bool{}
	for _, one := range refused.Records {
		if !read[one.Topic] {
			read[one.Topic] = true
			r.readLimits(ctx, one.Topic)
		}
	}
}

// readLimits does nothing without the right to read the topic's settings. Each refused record then costs a failure.
func (r *run) readLimits(ctx context.Context, topic string) {
	if settings, err := r.client.TopicConfig(ctx, topic); err == nil {
		r.refusals.Limit(topic, record.LimitsOf(settings, r.client.Compresses()))
	}
}
