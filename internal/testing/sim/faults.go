package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/sim/coordinators"
)

const (
	maxNodes = 4
	// longRetention is the least for which the core notices, while it runs, that it may have missed deletions.
	longRetention = 60_000
)

// settings are what differs from one run to the next, beside the job. Times are in milliseconds.
type settings struct {
	// storm is for how long input arrives and faults begin.
	storm int64
	// One message in slowOneIn takes some instants, and during the storm one request in lossOneIn goes unanswered.
	slowOneIn, lossOneIn int
	transactionTimeout   int64
	// retention is how long changelogs keep tombstones.
	retention int64

	memory         int64
	commitInterval time.Duration
	// eager purges with every commit, which a run is too short to see otherwise.
	eager     bool
	keepMoved time.Duration

	// These allow the faults that lie in wait for a task that opens.
	deposedLeaders, lateFences, cutsHistory bool
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func chooseSettings(r *rand.Rand) settings {
	s := settings{
		storm: 3000 + r.Int64N(5000), slowOneIn: pick(r, 2, 5, 20), lossOneIn: pick(r, 25, 100, 1000),
		transactionTimeout: pick[int64](r, 1000, 30_000), retention: pick[int64](r, 300, 2000, 3600_000),
		memory: pick[int64](r, 4<<10, 16<<10, 1<<20), commitInterval: pick(r, 0, 0, 20*time.Millisecond, 400*time.Millisecond),
		eager: r.IntN(3) == 0, keepMoved: pick(r, time.Second, time.Hour, time.Hour),
		deposedLeaders: r.IntN(8) == 0, lateFences: r.IntN(8) == 0, cutsHistory: r.IntN(20) == 0,
	}
	if r.IntN(25) == 0 {
		s.retention = longRetention
	}
	return s
}

// faults is the state of a run's bad luck.
type faults struct {
	// fuse is how many more effects pass before the next fault, or 0.
	fuse int
	// until is when the last fault ends.
	until int64
}

func (w *world) stormy() bool { return w.Now < w.storm }

func (w *world) planFaults() {
	w.faults.until = w.storm
	for range 2 + w.IntN(10) {
		w.After(instant+w.Int64N(w.storm), func() { w.faults.fuse = 1 + w.IntN(20) })
	}
	w.After(instant, w.clean)
	if w.cutsHistory {
		w.After(instant+w.Int64N(w.storm), w.cutHistory)
	}
}

// effect comes before and after each thing that a node does to Kafka or to its disk, so a fault can fall between any two.
func (w *world) effect(n *node) {
	if w.faults.fuse == 0 || !w.stormy() {
		return
	}
	if w.faults.fuse--; w.faults.fuse > 0 {
		return
	}
	if w.oneIn(4) {
		n = pick(w.Rand, w.nodes...)
	}
	if !n.Ended {
		w.strike(n)
	}
}

func (w *world) strike(n *node) {
	switch w.IntN(11) {
	case 0, 1:
		w.crash(n)
	case 2, 3:
		for _, t := range n.tasks {
			if !n.Frozen {
				t.poll()
			}
		}
		w.lasting(n, "freeze", func(on bool) { n.Frozen = on })
	case 4:
		w.lasting(n, "cut off from Kafka", func(on bool) { n.Offline, n.offline = on, on })
	case 5: // heartbeats have connections of their own, so the tasks carry on as zombies
		w.lasting(n, "cut off from the control topic and gossip", func(on bool) { n.Offline, n.Cut = on, on })
	case 6:
		nodes := slices.Clone(w.nodes)
		w.lasting(n, "gossip split", func(on bool) {
			for _, other := range nodes {
				if other.Side = 0; on && (other == n || w.oneIn(3)) {
					other.Side = 1
				}
			}
		})
	case 7:
		w.count(n, "leave")
		n.leave()
	case 8:
		if len(n.tasks) > 0 && !n.Frozen {
			t := pick(w.Rand, n.tasks...)
			t.soon(func() {
				w.count(t, "task fails")
				t.fail(errUnanswered)
			})
		}
	default:
		w.join()
	}
}

// lasting begins a fault that ends by itself.
func (w *world) lasting(n *node, what string, set func(on bool)) {
	length := w.Int64N(pick[int64](w.Rand, 500, 5000, 5000))
	if w.retention == longRetention && w.oneIn(2) {
		length += longRetention + 10_000
	} else if w.oneIn(30) { // long enough to be replaced whatever gossip says
		length += 10_000
	}
	w.count(n, what)
	set(true)
	w.faults.until = max(w.faults.until, w.Now+length+instant)
	w.After(length, func() {
		w.tracef("%v: end of %s", n, what)
		set(false)
	})
}

func (w *world) crash(n *node) {
	n.Crash()
	if w.oneIn(3) {
		w.count(n, "crash, disk lost")
		n.machine = nil
	} else {
		w.count(n, "crash, disk kept")
	}
	if wait := w.Int64N(pick[int64](w.Rand, 100, 4000)); !w.oneIn(4) {
		w.faults.until = max(w.faults.until, w.Now+wait+2*instant)
		w.After(wait+instant, w.join)
	}
}

// retreat moves all tasks to one node, old or new, so that its standbys and its files are put to the test too.
func (w *world) retreat() {
	if len(w.idle) > 0 {
		w.join()
	}
	stays := pick(w.Rand, w.nodes...)
	for _, n := range w.nodes {
		if n != stays {
			w.count(n, "leave")
			n.leave()
		}
	}
	w.faults.until = w.Now
}

// join starts a node, if it can on a machine that has run one before.
func (w *world) join() {
	if len(w.nodes) == maxNodes {
		return
	}
	if len(w.idle) == 0 {
		w.machines++
		w.idle = append(w.idle, &machine{Machine: coordinators.Machine{Folder: fmt.Sprint("m", w.machines)}, files: map[string]*file{}})
	}
	i := w.IntN(len(w.idle))
	m := w.idle[i]
	w.idle = slices.Delete(w.idle, i, i+1)
	w.Start(&m.Machine)
	n := w.nodes[len(w.nodes)-1]
	n.machine = m
	w.count(n, "join")
}

// reap frees the machines of the nodes that have ended.
func (w *world) reap() {
	w.nodes = slices.DeleteFunc(w.nodes, func(n *node) bool {
		if n.Ended && n.machine != nil {
			w.idle = append(w.idle, n.machine)
		}
		if n.Err != nil {
			w.fail(fmt.Errorf("%w: %w", ErrEnded, n.Err))
		}
		return n.Ended
	})
}

// clean is the log cleaner.
func (w *world) clean() {
	w.After(200+w.Int64N(1500), w.clean)
	if w.layout.Plan == nil {
		return
	}
	for _, t := range w.layout.Topics {
		if !strings.Contains(t.Config["cleanup.policy"], "compact") {
			continue
		}
		for i, log := range w.kafka.Topic(t.Name) {
			deletable := w.deletable(record.Partition{Topic: t.Name, Index: int32(i)})
			log.Compact(log.Span().End-w.Int64N(4), deletable, w.Now, w.retention)
		}
	}
}

// deletable returns the offset below which a changelog's tombstones may expire. A short retention stands for a day,
// which no running task falls behind by, so it catches only the copies that lie on disk.
func (w *world) deletable(p record.Partition) int64 {
	offset := record.EndOfTime
	for _, n := range w.nodes {
		for _, t := range n.tasks {
			if t.Task.Partition != p.Index || w.retention == longRetention {
				continue
			}
			for _, store := range t.Stage.Stores {
				if n.layout.Changelog(store) == p.Topic {
					offset = min(offset, t.stores.Store(store.Name).Checkpoint().Next[p.Index])
				}
			}
		}
	}
	return offset
}
