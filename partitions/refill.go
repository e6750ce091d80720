package partitions

import (
	"cmp"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
)

// seededKey says how far a seed has been emitted: a flag, then the next key.
var seededKey = []byte("seeded")

const seeding, seeded = 0, 1

// wiring returns the function that builds an operator, which in a rebuild may be left out, or stand for its table's rows.
func (t *Task) wiring(n *graph.Node) func(graph.Runtime, func(port int) []any) []any {
	refill := t.setup.Plan.Refill
	if refill.Runs(n) && refill.Seed(n) == nil {
		return n.Wire
	}
	return func(rt graph.Runtime, next func(int) []any) []any {
		if s := refill.Seed(n); s != nil {
			emit := s.Emit(rt, next(0))
			rt.Clock(n).Advance = func() (bool, error) { return sow(rt, rt.Store(s), emit) }
		}
		return make([]any, max(len(n.Parents), 1))
	}
}

// sow emits a table's rows until the task is full, each as a unit of its own.
func sow(rt graph.Runtime, table kv.Store, emit func(key, row []byte) error) (done bool, bad error) {
	progress, err := table.Get(kv.Metadata, seededKey)
	if err != nil || layout.TagOf(progress) == seeded {
		return err == nil, err
	}
	from := layout.Whole(progress[min(len(progress), 1):])
	progress = []byte{seeded}
	err = table.Scan(kv.Range{Segment: kv.Plain, From: from}, func(key, row []byte) bool {
		if bad = rt.Attempt(func() error { return emit(key, row) }); bad == nil && rt.Full() {
			progress = append([]byte{seeding}, layout.Successor(key)...)
		}
		return bad == nil && progress[0] == seeded
	})
	if err := cmp.Or(err, bad); err != nil {
		return false, err
	}
	return progress[0] == seeded, table.Put(kv.Metadata, seededKey, progress)
}
