package partitions

import (
	"maps"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// purgeEvery is in milliseconds.
const purgeEvery = 30_000

type commits struct {
	inFlight *commit
	marking  bool  // a WriteMarks is under way
	closed   bool  // the last WriteMarks was a closing one
	last     int64 // when the last one began
	room     int   // the most bytes that one should hold, or 0
	// number counts them. awaited is the turn last asked for, and turn the one that has come for the next, or nil.
	number  int
	awaited step.AwaitTurn
	turn    *step.Turn
	units   int // that had ended when the last was sealed
	// inLane says that the last did not leave the node's lane.
	inLane bool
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
	at     int64
}

// commit seals the open interval: outputs, changelogs and offsets go in one transaction.
func (t *Task) commit(urgent bool) error {
	if err := t.flushOperators(); err != nil {
		return err
	}
	t.counters[graph.Written] = t.outbox.records
	c := &commit{logs: map[*graph.Store]int{}, sealed: true}
	c.Outputs, c.Offsets = t.outbox.seal(), map[record.Partition]record.Offset{}
	if err := t.sealStores(c); err != nil {
		return err
	}
	times := t.times()
	t.commits.busy = t.operators.timeMoved
	for _, in := range t.inputs {
		metadata := in.metadata(t)
		if metadata.Busy = t.commits.busy; in.feed.Twin == nil {
			metadata.Times = times
		}
		if in == t.inputs[0] {
			metadata.Logs = t.reaches(c)
		}
		in.committed, in.committedEdge, in.committedRun = record.Offset{Next: in.resumeAt(), Metadata: metadata.Encode()}, in.edge, metadata.Run
		c.Offsets[in.partition] = in.committed
	}
	t.measure()
	t.send(c, urgent, t.stopping)
	return nil
}

func (t *Task) send(sealed *commit, urgent, last bool) {
	c := &t.commits
	if sealed.at, c.last = t.now, t.now; c.turn != nil && !urgent {
		c.last = min(c.turn.At, t.now)
	}
	t.do(step.Commit{Transaction: sealed.Transaction, Number: c.number, Taken: t.units - c.units, Urgent: urgent, Last: last})
	c.inFlight, c.number, c.units, c.turn, c.worked, c.inLane = sealed, c.number+1, t.units, nil, false, t.setup.Turns && !last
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
func (t *Task) committed(e step.Committed) error {
	c := t.commits.inFlight
	t.commits.inFlight, t.commits.room = nil, e.Room
	if !c.sealed {
		t.enrolled(c, e.Written)
		return nil
	}
	if err := t.checkWritten(c, e.Written); err != nil {
		return err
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
	return nil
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
		return first, kv.Checkpoint{Topic: r.topic, Next: maps.Clone(r.next), Current: time.UnixMilli(c.at)}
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
