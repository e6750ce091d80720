package registry

import (
	"maps"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/step"
)

// Tally is what a stage's tasks have done on this node. Its counts outlive tasks and layouts, and so never go back.
type Tally struct {
	Counters [graph.Counters]int64
	Restarts int64
	Memory   int64 // that its stores hold now
}

func (t Tally) ByName() map[string]int64 {
	counts := map[string]int64{}
	for c := range graph.Counters {
		counts[c.String()] = t.Counters[c]
	}
	return counts
}

// Tallies returns the tally of each stage that the node has known.
func (r *Registry) Tallies() map[string]Tally {
	r.mu.RLock()
	defer r.mu.RUnlock()
	tallies := maps.Clone(r.retired)
	for id, p := range r.entries {
		t := tallies[id.Stage]
		for c, n := range p.Counters {
			t.Counters[c] += n
		}
		t.Memory += p.memory
		tallies[id.Stage] = t
	}
	return tallies
}

// retire keeps what a task counted. One that panicked while closing has no last status, but what it published stands. r.mu is held.
func (r *Registry) retire(p *entry, last step.Status, failed bool) {
	t := r.retired[p.stage.Name]
	for c, n := range last.Counters {
		t.Counters[c] += max(n, p.Counters[c])
		p.before[c] += max(n, p.Counters[c])
	}
	if failed {
		t.Restarts++
	}
	r.retired[p.stage.Name] = t
}

// keepsUp reports whether a task has made progress since its entry, or has none to make. In an outage it cannot know that. r.mu is held.
func (r *Registry) keepsUp(p *entry, now step.Status) bool {
	moved := now.Phase != p.Phase || now.Lag < p.Lag || now.Counters[graph.Processed] != p.Counters[graph.Processed]
	return moved || now.Lag == 0 && r.trouble() == ""
}

// Stalls returns the seconds since each running task last kept up. A task hears from Kafka about once a second, so this
// also finds one that hangs in user code with no lag that it knows of. In a run to the end, one that is done hears no more.
func (r *Registry) Stalls(untilEnd bool) map[string]float64 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	stalls := map[string]float64{}
	for id, p := range r.entries {
		if isRunning(p) && (p.Lag > 0 || !untilEnd) {
			stalls[id.String()] = time.Since(p.keptUp).Seconds()
		}
	}
	return stalls
}

func (r *Registry) LiveNodes() int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.member == nil || r.ended != nil {
		return 0
	}
	return len(r.member.View().Peers)
}
