package partitions

import (
	"maps"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// Paces, in milliseconds.
const (
	standardInterval = 40
	// relaxedInterval is for a task that is far behind, or has only positions and time to commit.
	relaxedInterval = 1000
	// recommitEvery keeps Kafka from expiring a quiet partition's offset, which a broker may do after one minute.
	// A stage whose tasks would so make more than one commit in recommitGap spreads them out, up to an hour.
	recommitEvery, recommitGap = 40_000, 50
	purgeEvery                 = 30_000
)

// farBehind is the lag, in offsets, past which nobody is waiting for a task's next result.
const farBehind = 50_000

type commits struct {
	inFlight *commit
	marking  bool  // a WriteMarks is under way
	closed   bool  // the last WriteMarks was a closing one
	last     int64 // when the last one began
	pace     int64 // what the node's budget allows
	room     int   // the most bytes that one should hold, or 0
	// worked says that a unit has run in the open interval.
	worked bool
	// busy says that the task had output to come, even with no more input, when it last sealed.
	busy bool

	purged    int64
	purgeable map[record.Partition]int64
}

// commit is a sealed interval.
type commit struct {
	record.Transaction
	// logs holds, for each store that wrote to its changelog, the index of that in Outputs.
	logs   map[*graph.Store]int
	sealed bool
}

// commitDeadline returns when the next commit is due.
func (t *Task) commitDeadline() int64 {
	c := &t.commits
	if c.inFlight != nil {
		return record.EndOfTime
	}
	wrote := c.worked || t.outbox.size > 0 || t.flushes.usage.Uncommitted > 0
	if !wrote && !t.moved() {
		if t.stopping {
			return record.EndOfTime
		}
		return c.last + min(max(recommitEvery, recommitGap*int64(t.setup.Stage.Tasks)), 3600_000)
	}
	interval := max(standardInterval, c.pace)
	switch {
	case t.stopping || t.intervalFull() || t.drained() || t.setup.Eager && t.setup.CommitInterval == 0:
		return t.now
	case t.setup.CommitInterval > 0:
		interval = millis(t.setup.CommitInterval)
	case !wrote && !t.setup.Eager && !t.awaitedDownstream() || t.lag() > farBehind && t.counters[graph.Commits] > 0:
		interval = max(relaxedInterval, c.pace)
	}
	return c.last + interval
}

// awaitedDownstream reports whether other tasks may be holding records until this one has committed its offsets.
func (t *Task) awaitedDownstream() bool {
	return slices.ContainsFunc(t.outbox.channels, func(c *channel) bool { return c.plan.Ordered }) &&
		(t.commits.busy || slices.ContainsFunc(t.merged, func(in *input) bool { return in.resumeAt() != in.committed.Next }))
}

// moved reports whether an offset or a time differs from the one committed.
func (t *Task) moved() bool {
	for _, in := range t.inputs {
		if in.resumeAt() != in.committed.Next || in.edge.time > in.committedEdge.time || in.ended && in.committedRun != t.runID {
			return true
		}
		if in.edge.idle != in.committedEdge.idle && (len(t.clocks) > 0 || in.ended) {
			return true
		}
	}
	for _, c := range t.clocks {
		if c.stored() && c.committed != [2]int64{c.Time, c.Safe} {
			return true
		}
		if c.Flush != nil && !t.operators.timeMoved && c.out != c.toPassOn() { // only a commit lets time, or idleness, past it
			return true
		}
	}
	return t.commits.busy != t.operators.timeMoved ||
		slices.ContainsFunc(t.outbox.channels, func(c *channel) bool { return c.outlet() != c.committed })
}

// commit seals the open interval: outputs, changelogs and offsets go in one transaction.
func (t *Task) commit() error {
	if err := t.flushOperators(); err != nil {
		return err
	}
	t.counters[graph.Written] = t.outbox.records
	c := &commit{logs: map[*graph.Store]int{}, sealed: true}
	c.Outputs, c.Offsets = t.outbox.seal(), map[record.Partition]record.Offset{}
	if err := t.sealStores(c); err != nil {
		return err
	}
	clocks, safe := t.clockTimes()
	outlets := t.outlets()
	t.commits.busy = t.operators.timeMoved
	for _, in := range t.inputs {
		metadata := in.metadata(t)
		if metadata.Busy = t.commits.busy; in.feed.Twin == nil {
			metadata.Clocks, metadata.Safe, metadata.Outlets = clocks, safe, outlets
		}
		in.committed, in.committedEdge, in.committedRun = record.Offset{Next: in.resumeAt(), Metadata: metadata.Encode()}, in.edge, metadata.Run
		c.Offsets[in.partition] = in.committed
	}
	t.commits.inFlight, t.commits.last, t.commits.worked = c, t.now, false
	t.measure()
	t.do(step.Commit{Transaction: c.Transaction})
	return nil
}

func (t *Task) sealStores(c *commit) error {
	for _, s := range t.setup.Stage.Stores {
		var log *record.Batch
		if s.Logging == graph.LogLast || s.Logging == graph.LogEvery {
			log = record.NewBatch(t.flushes.logSize[s] * 33 / 32)
		}
		err := guard(func() error { return t.setup.Stores.Store(s.Name).Seal(log, t.now) })
		// Whatever user code did with a failed read, nothing that followed it may be committed.
		if failure := t.stateFailure(); failure != nil {
			return failure
		} else if err != nil {
			return t.fatal(err)
		}
		t.flushes.logSize[s] = log.Size()
		if log.Len() > 0 {
			c.logs[s] = len(c.Outputs)
			c.Outputs = append(c.Outputs, record.Output{Partition: t.logOf(s), Batch: log})
		} else if log != nil {
			log.Release()
		}
	}
	return t.stateFailure()
}

func (t *Task) logOf(s *graph.Store) record.Partition {
	return record.Partition{Topic: t.setup.Plan.Changelog(s), Index: t.setup.Partition}
}

// committed lets local state take in what Kafka now has. Until here it held nothing of the interval.
func (t *Task) committed(e step.Committed) {
	c := t.commits.inFlight
	t.commits.inFlight, t.commits.pace, t.commits.room = nil, millis(e.Pace), e.Room
	if !c.sealed {
		t.enrolled(c, e.Written)
		return
	}
	t.counters[graph.Commits]++
	t.setup.Refusals.Committed(t)
	for _, s := range t.setup.Stage.Stores {
		first, checkpoint := t.checkpointAfter(c, s, e.Written)
		if before := t.setup.Stores.Store(s.Name).Commit(first, checkpoint); before > 0 && first >= 0 {
			t.commits.purgeable[t.logOf(s)] = before
		}
	}
	for _, in := range t.inputs {
		if next := c.Offsets[in.partition].Next; in.senders != nil || in.feed.Twin != nil && next > in.span.Start {
			t.commits.purgeable[in.partition] = next
		}
	}
	for _, o := range c.Outputs {
		o.Batch.Release()
	}
	t.flushes.fellBehind(t.now)
	if t.setup.Eager || t.now >= t.commits.purged+purgeEvery {
		t.purge()
	}
}

// checkpointAfter returns a store's checkpoint once c is committed, and the offset of its first changelog record in c, or -1.
func (t *Task) checkpointAfter(c *commit, s *graph.Store, written []record.Written) (int64, kv.Checkpoint) {
	first := int64(-1)
	for _, r := range t.replays {
		if r.store != s {
			continue
		}
		if i, logged := c.logs[s]; logged {
			first, r.next[t.setup.Partition] = written[i].First, written[i].Next
		} else if r.capped {
			r.next[t.setup.Partition] = c.Offsets[t.logOf(s)].Next
		}
		// It is dated by the seal: the answer may have waited for a frozen node while another took the task over.
		return first, kv.Checkpoint{Topic: r.topic, Next: maps.Clone(r.next), Current: time.UnixMilli(t.commits.last)}
	}
	return first, kv.Checkpoint{}
}

// purge deletes the repartition and redrive records that have been consumed, and the changelog records that have expired.
func (t *Task) purge() {
	if t.commits.purged = t.now; len(t.commits.purgeable) > 0 {
		t.do(step.Purge{Before: t.commits.purgeable})
		t.commits.purgeable = map[record.Partition]int64{}
	}
}

func (t *Task) purgeDeadline() int64 {
	if len(t.commits.purgeable) == 0 {
		return record.EndOfTime
	}
	return t.commits.purged + purgeEvery
}
