package partitions

import (
	"fmt"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// longOpen is how long, in milliseconds, a transaction in an input stays open before it is named.
const longOpen = 3000

// blockage is an open transaction, before which a partition's reader has to stop.
type blockage struct {
	offset, since int64
	noticed       bool
	whose         string
}

func (in *input) watchOpenTransaction(t *Task, f record.Fetched) {
	switch b := &in.blocked; {
	case f.Next < f.Span.Stable || f.Span.Stable >= f.Span.End:
		*b = blockage{}
	case b.since == 0 || b.offset != f.Span.Stable:
		*b = blockage{offset: f.Span.Stable, since: t.now}
	case !b.noticed && t.now-b.since >= longOpen:
		b.noticed = true
		t.do(step.Inquire{Partition: in.partition, Offset: b.offset})
	}
}

func (t *Task) inquired(e step.Inquired) {
	for _, in := range t.inputs {
		if b := &in.blocked; in.partition == e.Partition && b.noticed && b.offset == e.Offset {
			b.whose = e.Whose
			t.setup.Logger.Warn("waiting: " + b.describe(in.partition))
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
