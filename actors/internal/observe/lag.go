package observe

import (
	"cmp"
	"context"
	"slices"

	"github.com/levada-streams/levada/actors/internal/registry"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// A task knows its lag only as of the last fetch that it has got round to. One with a slow step falls behind without
// knowing, as fetched batches wait in its mailbox. So while a node has work, it asks Kafka where its tasks' inputs end.

const (
	// quietAfter is after how many samples with no sign of work a node stops asking.
	quietAfter = 3
	// hangsAfter is after how many seconds with no news a task may be inside a slow step.
	hangsAfter = 4

	// A trend is looked for in the last recentSamples, and else in up to lagSamples.
	recentSamples, lagSamples = 9, 150
	// A lag has to change by leastChange offsets, and by what the task processes between two samples, to have a trend.
	leastChange = 100
)

// inputs is where a task's input partitions end, and where it has committed, each added up.
type inputs struct{ end, committed int64 }

// lagMeter follows the lag of a node's running tasks. One goroutine uses it.
type lagMeter struct {
	tasks map[graph.TaskID]*taskLag
	quiet int // samples since the last sign of work
}

type taskLag struct {
	samples []registry.Progress
	// end is that of its inputs when Kafka last told, and atEnd was its progress then. asked says that they are recent.
	asked bool
	end   int64
	atEnd registry.Progress
}

func (t *taskLag) lag() int64 { return t.samples[len(t.samples)-1].Lag }

// backlog is what the page is told of a task's lag.
type backlog struct {
	Lag int64 `json:"lag"`
	// Trend is in offsets a second. It is 0 unless the lag keeps growing, or keeps shrinking.
	Trend float64 `json:"trend"`
}

// inputEnds returns nil if there is no need to ask Kafka, and leaves out the tasks of which that tells nothing.
func (n *Node) inputEnds(ctx context.Context, c *connection, m *lagMeter, running map[graph.TaskID]registry.Progress) map[graph.TaskID]inputs {
	plan, _ := n.Registry.Plan()
	if n.UntilEnd || !m.busy(running, n.Registry.Stalls(false)) {
		return nil
	}
	readers, all := map[record.Partition][]graph.TaskID{}, []record.Partition{}
	for _, stage := range plan.Stages {
		for id := range running {
			for _, f := range stage.Feeds {
				if p := (record.Partition{Topic: f.Topic, Index: id.Partition}); id.Stage == stage.Name && stage.Global == nil && int(p.Index) < plan.Partitions[p.Topic] {
					if readers[p] = append(readers[p], id); len(readers[p]) == 1 {
						all = append(all, p)
					}
				}
			}
		}
	}
	found := map[graph.TaskID]inputs{}
	if len(all) == 0 {
		return found
	}
	offsets, err := c.client.LastCommitted(ctx, n.ID, all...)
	if err != nil {
		return found
	}
	ends, err := c.client.Ends(ctx, all, func(record.Partition) bool { return true })
	if err != nil {
		return found
	}
	for p, offset := range offsets {
		for _, id := range readers[p] {
			found[id] = inputs{found[id].end + ends[p], found[id].committed + offset.Next}
		}
	}
	return found
}

// busy reports whether any task has had work lately.
func (m *lagMeter) busy(running map[graph.TaskID]registry.Progress, stalls map[string]float64) bool {
	m.quiet++
	for id, now := range running {
		var before int64
		if t := m.tasks[id]; t != nil {
			before = t.samples[len(t.samples)-1].Taken
		}
		if now.Lag > 0 || now.Taken != before || stalls[id.String()] > hangsAfter {
			m.quiet = 0
		}
	}
	return len(running) > 0 && m.quiet < quietAfter
}

// measure takes a sample of each running task, given the result of inputEnds.
func (m *lagMeter) measure(running map[graph.TaskID]registry.Progress, ends map[graph.TaskID]inputs) {
	tasks := make(map[graph.TaskID]*taskLag, len(running))
	for id, now := range running {
		t := m.tasks[id]
		if t == nil || now.Taken < t.samples[len(t.samples)-1].Taken { // it has been replaced
			t = &taskLag{}
		}
		switch in, told := ends[id]; {
		case told:
			// Both of these are too high: the first by what is done but not committed, and the second by transactions' markers.
			lag := in.end - in.committed
			if t.asked {
				lag = min(lag, t.atEnd.Lag+in.end-t.end-(now.Taken-t.atEnd.Taken))
			}
			now.Lag = max(now.Lag, lag)
			t.asked, t.end, t.atEnd = true, in.end, now
		case ends == nil:
			t.asked = false
		case t.asked: // Kafka has not answered in time
			now.Lag = max(now.Lag, t.lag())
		}
		t.samples, tasks[id] = append(latest(t.samples, lagSamples-1), now), t
	}
	m.tasks = tasks
}

func (m *lagMeter) report() map[graph.TaskID]backlog {
	backlogs := make(map[graph.TaskID]backlog, len(m.tasks))
	for id, t := range m.tasks {
		b := backlog{Lag: t.lag(), Trend: trend(latest(t.samples, recentSamples), 3)}
		if b.Trend == 0 {
			b.Trend = trend(t.samples, 6)
		}
		backlogs[id] = b
	}
	return backlogs
}

// trend divides the samples into parts, and returns how fast the lag changes if its least value moves the same way from each
// part to the next. Neither one burst nor the ups and downs of a steady flow do that.
func trend(samples []registry.Progress, parts int) (perSecond float64) {
	size := len(samples) / parts
	if size < recentSamples/3 {
		return 0
	}
	samples = latest(samples, size*parts)
	work := (samples[len(samples)-1].Taken - samples[0].Taken) / int64(len(samples)-1)
	least := max(work, leastChange) / int64(parts-1)
	var floors []int64
	for part := range slices.Chunk(samples, size) {
		floors = append(floors, slices.MinFunc(part, func(a, b registry.Progress) int { return cmp.Compare(a.Lag, b.Lag) }).Lag)
	}
	grows, shrinks := true, true
	for i := 1; i < parts; i++ {
		grows, shrinks = grows && floors[i]-floors[i-1] > least, shrinks && floors[i-1]-floors[i] > least
	}
	if !grows && !shrinks {
		return 0
	}
	return float64(floors[parts-1]-floors[0]) / (float64(size*(parts-1)) * sampleEvery.Seconds())
}

// latest returns the last n of a list, or all of a shorter one.
func latest[T any](list []T, n int) []T { return list[max(len(list)-n, 0):] }
