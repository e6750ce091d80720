package partitions

import (
	"fmt"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// longOpen is how long, in milliseconds, a transaction in an input or a changelog stays open before it is named.
const longOpen = 3000

// blockage is an open transaction, before which a partition's reader has to stop.
type blockage struct {
	offset, since int64
	noticed       bool
	whose         string
}

func (b *blockage) watch(t *Task, f record.Fetched) {
	switch {
	case f.Next < f.Span.Stable || f.Span.Stable >= f.Span.End:
		*b = blockage{}
	case b.since == 0 || b.offset != f.Span.Stable:
		*b = blockage{offset: f.Span.Stable, since: t.now}
	case !b.noticed && t.now-b.since >= longOpen:
		b.noticed = true
		t.do(step.Inquire{Partition: f.Partition, Offset: b.offset})
	}
}

// blockages yields those that have been noticed: in the task's inputs, and in the logs that it has yet to replay.
func (t *Task) blockages(yield func(record.Partition, *blockage) bool) {
	for _, in := range t.inputs {
		if in.blocked.noticed && !yield(in.partition, &in.blocked) {
			return
		}
	}
	for _, r := range t.replays {
		if r.blocked.noticed && !r.loaded && !yield(r.partitions[0], &r.blocked) {
			return
		}
	}
}

func (t *Task) inquired(e step.Inquired) {
	for p, b := range t.blockages {
		if p == e.Partition && b.offset == e.Offset {
			b.whose = e.Whose
			t.setup.Logger.Warn("waiting: " + b.describe(p))
		}
	}
}

func (b blockage) describe(p record.Partition) string {
	text := fmt.Sprintf("%v has an open transaction at offset %d", p, b.offset)
	if b.whose != "" {
		text += ", of " + b.whose
	}
	return text
}
