package partitions

import "github.com/levada-streams/levada/internal/model/graph"

// leadsToTimers reports whether a feed is a source whose time reaches an operator with timers on event time, in any stage.
func leadsToTimers(f *graph.Feed) bool {
	return f.Channel == nil && f.Twin == nil && f.Node.Downstream(func(n *graph.Node) bool { return n.Timers })
}

// approach moves time to just before the record that is to be taken next, and reports whether it has moved. The timers that are
// earlier than the record then fire before it, so it cannot cancel one whose deadline it has missed.
//
// Every source partition with a record at hand moves, since none of those records is earlier. Safe time waits for the records.
func (t *Task) approach(next *head) (moved bool) {
	for _, in := range t.merged {
		if h := in.first; in.leadsToTimers && h != nil && h.err == nil && !h.timeless {
			if before := min(h.watermark, next.envelope.position.Time) - 1; before > in.edge.time && before >= 0 {
				in.edge.time, t.operators.timeMoved, moved = before, true, true
			}
		}
	}
	return moved
}
