package observe

import (
	"math"
	"sync"
	"time"

	"github.com/levada-streams/levada/actors/internal/registry"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/step"
)

const (
	// keptSamples is ten minutes' worth.
	keptSamples = 300
	// judgedRecords is how many of a stage's latest records, at least, show whether most of them fail.
	judgedRecords = 20
)

// leftOut are the counters of records that reach no result.
var leftOut = []graph.Counter{graph.Late, graph.Missed, graph.Skipped, graph.DeadLetter, graph.NullKey, graph.NullValue}

// sample has a node's rates, in records a second, and its lag.
type sample struct {
	At        int64   `json:"at"` // in epoch milliseconds
	Processed float64 `json:"processed"`
	Written   float64 `json:"written"`
	LeftOut   float64 `json:"left_out"`
	Lag       int64   `json:"lag"`
}

// outcome counts some of a stage's records. Failed are those that were skipped or became dead letters.
type outcome struct {
	At     int64 `json:"at"` // of the sample with the last of them
	All    int64 `json:"all"`
	Failed int64 `json:"failed"`
}

func sumOf(outcomes []outcome) (sum outcome) {
	for _, o := range outcomes {
		sum = outcome{o.At, sum.All + o.All, sum.Failed + o.Failed}
	}
	return sum
}

// history is what a node remembers of its samples.
type history struct {
	mu       sync.Mutex
	at       time.Time
	tallies  map[string]registry.Tally
	samples  []sample
	outcomes map[string][]outcome // by stage, of the last samples that had records
	backlogs map[graph.TaskID]backlog
}

func (h *history) add(at time.Time, tallies map[string]registry.Tally, backlogs map[graph.TaskID]backlog) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s, outcomes := sample{At: at.UnixMilli()}, map[string][]outcome{}
	for id, b := range backlogs {
		s.Lag += b.Lag
		outcomes[id.Stage] = h.outcomes[id.Stage] // those of a stage that has moved away are forgotten
	}
	for stage, tally := range tallies {
		gain := func(counters ...graph.Counter) (n int64) {
			for _, c := range counters {
				n += tally.Counters[c] - h.tallies[stage].Counters[c]
			}
			return n
		}
		s.Processed += float64(gain(graph.Processed))
		s.Written += float64(gain(graph.Written))
		s.LeftOut += float64(gain(leftOut...))
		failed := gain(graph.Skipped, graph.DeadLetter)
		if recent, runs := outcomes[stage]; runs && failed+gain(graph.Processed) > 0 {
			recent = append(recent, outcome{s.At, failed + gain(graph.Processed), failed})
			for sumOf(recent[1:]).All >= judgedRecords {
				recent = recent[1:]
			}
			outcomes[stage] = recent
		}
	}
	if !h.at.IsZero() {
		rate := func(n float64) float64 { return math.Round(100*n/max(at.Sub(h.at).Seconds(), 0.001)) / 100 }
		s.Processed, s.Written, s.LeftOut = rate(s.Processed), rate(s.Written), rate(s.LeftOut)
		h.samples = append(latest(h.samples, keptSamples-1), s)
	}
	h.at, h.tallies, h.outcomes, h.backlogs = at, tallies, outcomes, backlogs
}

// fill adds the history to a node's activity.
func (h *history) fill(a *activity) {
	h.mu.Lock()
	defer h.mu.Unlock()
	a.History, a.Latest, a.Backlogs = append([]sample{}, h.samples...), map[string]outcome{}, map[string]backlog{}
	for stage, recent := range h.outcomes {
		if len(recent) > 0 {
			a.Latest[stage] = sumOf(recent)
		}
	}
	for id, b := range h.backlogs {
		a.Backlogs[id.String()] = b
	}
}

// tasks returns the node's, each with the lag that Kafka has last shown if that is more than it knows of.
func (n *Node) tasks() []registry.TaskStatus {
	tasks := n.Registry.Tasks()
	n.history.mu.Lock()
	defer n.history.mu.Unlock()
	for i, t := range tasks {
		if step.Phase(t.Phase) == step.Running && t.Lag >= 0 {
			tasks[i].Lag = max(t.Lag, n.history.backlogs[idOf(t)].Lag)
		}
	}
	return tasks
}
