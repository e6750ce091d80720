package registry

import (
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
)

// Progress is how far a running task is, by its own account.
type Progress struct {
	Lag int64
	// Taken counts the records that it has finished with since it opened, good and bad.
	Taken int64
}

// Progress returns that of each running task.
func (r *Registry) Progress() map[graph.TaskID]Progress {
	r.mu.RLock()
	defer r.mu.RUnlock()
	running := map[graph.TaskID]Progress{}
	for id, p := range r.entries {
		if isRunning(p) {
			running[id] = Progress{max(p.Lag, 0), p.Counters[graph.Processed] + p.Counters[graph.Skipped] + p.Counters[graph.DeadLetter]}
		}
	}
	return running
}

// OldestWindows returns, by store and partition, a time before which no window ends that a running task still has.
func (r *Registry) OldestWindows() map[string]map[int32]int64 {
	type part struct {
		store     string
		partition int32
		width     int64
		reader    kv.Reader
	}
	var parts []part
	r.mu.RLock()
	for id, p := range r.entries {
		for i := 0; isRunning(p) && p.readable != nil && i < len(p.readable.stores); i++ {
			if s := p.readable.stores[i]; s.spec.Answer != nil && r.plan.Layouts[s.spec].Segments > 0 {
				parts = append(parts, part{s.spec.Name, id.Partition, r.plan.Layouts[s.spec].Segments, s.reader})
			}
		}
	}
	r.mu.RUnlock() // a store has a lock of its own

	oldest := map[string]map[int32]int64{}
	for _, p := range parts {
		segments := p.reader.Segments()
		if first, _ := slices.BinarySearch(segments, 0); first < len(segments) {
			if oldest[p.store] == nil {
				oldest[p.store] = map[int32]int64{}
			}
			oldest[p.store][p.partition] = segments[first] * p.width
		}
	}
	return oldest
}
