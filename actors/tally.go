package actors

import (
	"maps"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/step"
)

// tally is what a stage's tasks have done on this node. Its counts outlive tasks and layouts, and so never go back.
type tally struct {
	counters [graph.Counters]int64
	restarts int64
	memory   int64 // that its stores hold now
}

func (t tally) byName() map[string]int64 {
	counts := map[string]int64{}
	for c := range graph.Counters {
		counts[c.String()] = t.counters[c]
	}
	return counts
}

// tallies returns the tally of each stage that the node has known.
func (b *board) tallies() map[string]tally {
	b.mu.RLock()
	defer b.mu.RUnlock()
	tallies := maps.Clone(b.retired)
	for id, p := range b.posts {
		t := tallies[id.Stage]
		for c, n := range p.Counters {
			t.counters[c] += n
		}
		t.memory += p.memory
		tallies[id.Stage] = t
	}
	return tallies
}

// retire keeps what a task counted. One that panicked while closing has no last status, but what it posted stands. b.mu is held.
func (b *board) retire(p *post, last step.Status, failed bool) {
	t := b.retired[p.stage.Name]
	for c, n := range last.Counters {
		t.counters[c] += max(n, p.Counters[c])
		p.before[c] += max(n, p.Counters[c])
	}
	if failed {
		t.restarts++
	}
	b.retired[p.stage.Name] = t
}

// keepsUp reports whether a task has made progress since its post, or has none to make. In an outage it cannot know that. b.mu is held.
func (b *board) keepsUp(p *post, now step.Status) bool {
	moved := now.Phase != p.Phase || now.Lag < p.Lag || now.Counters[graph.Processed] != p.Counters[graph.Processed]
	return moved || now.Lag == 0 && b.trouble() == ""
}

// stalls returns the seconds since each running task last kept up. A task hears from Kafka about once a second, so this
// also finds one that hangs in user code with no lag that it knows of. In a run to the end, one that is done hears no more.
func (b *board) stalls(untilEnd bool) map[string]float64 {
	b.mu.RLock()
	defer b.mu.RUnlock()
	stalls := map[string]float64{}
	for id, p := range b.posts {
		if isRunning(p) && (p.Lag > 0 || !untilEnd) {
			stalls[id.String()] = time.Since(p.keptUp).Seconds()
		}
	}
	return stalls
}

func (b *board) liveNodes() int {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if b.member == nil || b.ended != nil {
		return 0
	}
	return len(b.member.View().Peers)
}
