package changelog

import (
	"sync"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

const (
	// commitsPerSecond is a node's budget. A commit costs the broker about 2 ms of CPU whatever it holds.
	commitsPerSecond = 200
	// partitionsPerCommit is how many more partitions make a commit cost as much again.
	partitionsPerCommit = 16
	// A commit that takes longer than slowCommit, as under a quota, makes the next ones smaller, down to leastCommit bytes.
	slowCommit  = 10 * time.Second
	leastCommit = 32 << 10
)

// Pace shares the node's budget of commits equally among the tasks that are committing.
type Pace struct {
	mu       sync.Mutex
	recent   map[graph.TaskID]spending
	cost     float64 // of one commit of each recent task
	sweptAt  time.Time
	interval time.Duration
	// slowest is the longest that a commit has taken lately, as of slowAt, and bytes the most that one should hold, or 0.
	slowest time.Duration
	slowAt  time.Time
	bytes   int
}

type spending struct {
	cost float64
	at   time.Time
}

// Spend notes a task's commit, and returns the interval at which all busy tasks together stay within the budget.
func (p *Pace) Spend(task graph.TaskID, partitions int, now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.recent == nil {
		p.recent = map[graph.TaskID]spending{}
	}
	cost := 1 + float64(max(partitions-2, 0))/partitionsPerCommit
	p.cost += cost - p.recent[task].cost
	p.recent[task] = spending{cost, now}
	if memory := 2*p.interval + time.Second; now.Sub(p.sweptAt) > time.Second {
		p.sweptAt = now
		for id, s := range p.recent {
			if now.Sub(s.at) > memory {
				p.cost -= s.cost
				delete(p.recent, id)
			}
		}
	}
	p.interval = time.Duration(p.cost / commitsPerSecond * float64(time.Second))
	return p.interval
}

// Took notes how long a commit has taken, whether or not it succeeded.
func (p *Pace) Took(d time.Duration, outputs []record.Output) {
	size := 0
	for _, o := range outputs {
		size += o.Batch.Size()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if d > p.slowest || time.Since(p.slowAt) > 10*p.slowest {
		p.slowest, p.slowAt = d, time.Now()
	}
	switch {
	case d > slowCommit:
		p.bytes = max(int(float64(size)*float64(slowCommit/2)/float64(d)), leastCommit)
	case d < slowCommit/4 && p.bytes > 0 && size > p.bytes/4:
		p.bytes = max(p.bytes, 2*size)
	}
}

// Room returns how many bytes a commit should hold at most, or 0 for any number.
func (p *Pace) Room() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bytes
}

// Timeout returns one for a new producer's transactions, which is well over what they have been seen to take.
func (p *Pace) Timeout() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return min(max(UsualTimeout, 4*p.slowest), 15*time.Minute) // which is Kafka's usual limit
}
