package changelog

import (
	"sync"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
)

const (
	// A commit that takes longer than slowCommit, as under a quota, makes the next ones smaller, down to leastCommit bytes.
	slowCommit  = 10 * time.Second
	leastCommit = 32 << 10
	// A partition that takes no writes holds up the tasks that do not write to it for leastPatience, and at most slowCommit.
	leastPatience = 2 * time.Second
)

// Pace fits a node's commits to how long they take.
type Pace struct {
	mu sync.Mutex
	// slowest is the longest that a commit has taken lately, as of slowAt, and bytes the most that one should hold, or 0.
	slowest time.Duration
	slowAt  time.Time
	bytes   int
}

// Took notes how long a commit has taken, whether or not it succeeded.
func (p *Pace) Took(d time.Duration, outputs []record.Output) {
	size := record.SizeOf(outputs)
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

// Patience returns how long a shared transaction may take to be filled, before its tasks try alone.
func (p *Pace) Patience() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return min(max(leastPatience, 2*p.slowest), slowCommit)
}
