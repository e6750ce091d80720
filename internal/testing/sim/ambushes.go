package sim

import (
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/internal/testing/sim/broker"
)

// The faults here strike at one step of a task's opening. Left to chance, they would hardly ever meet it.

// lostHistory is in the error with which a job ends when a changelog has been cut.
const lostHistory = "the job's state is restored from them"

// meetDeposedLeaders now and then has an owner replay its changelogs from leaders that lack the latest records.
// They have all that the task's own files were made from, or it would take them for lost.
func (t *task) meetDeposedLeaders(partitions []record.Partition) {
	w := t.world
	if t.stale = nil; t.Claim == 0 || !w.stormy() || !w.deposedLeaders || !w.oneIn(3) {
		return
	}
	w.count(t, "deposed leader")
	t.stale = map[*broker.Log]int64{}
	for _, store := range t.Stage.Stores {
		if p := (record.Partition{Topic: t.layout.Changelog(store), Index: t.Task.Partition}); slices.Contains(partitions, p) && t.layout.Internal(p.Topic) {
			log := w.kafka.Log(p)
			t.stale[log] = max(log.Span().End-w.Int64N(10), log.Span().Start, t.stores.Store(store.Name).Checkpoint().Next[p.Index])
		}
	}
}

// meetDeposedCoordinator now and then has an owner read its offsets as they were one commit earlier.
// They are still within the inputs, or it would take those for lost.
func (t *task) meetDeposedCoordinator(l step.Locate) {
	w := t.world
	if t.staleOffsets = nil; !l.Owner || !w.stormy() || !w.deposedLeaders || !w.oneIn(3) {
		return
	}
	stale := map[record.Partition]record.Offset{}
	for _, in := range l.Inputs {
		offset, ok := w.kafka.Former(in.Partition)
		if !ok || t.layout.Internal(in.Partition.Topic) && w.eager || offset.Next < w.kafka.Log(in.Partition).Span().Start {
			return
		}
		stale[in.Partition] = offset
	}
	w.count(t, "deposed coordinator")
	t.staleOffsets = stale
}

// view returns a log as the task's reads find it. A deposed leader learns of its successor by the end of the storm.
func (t *task) view(log *broker.Log) *broker.Log {
	if end, stale := t.stale[log]; stale && t.world.stormy() {
		return log.UpTo(end)
	}
	return log
}

// lateFence is a fence that is held back while its node is cut off, so that it makes a zombie the task's last owner.
type lateFence struct {
	task *task
	send func()
}

// delayFence reports whether it has held a task's fence back. Meanwhile another node takes the task over, or, if the
// node is the only one, perhaps another version of the job starts.
func (w *world) delayFence(t *task, send func()) bool {
	n := t.node
	if !w.stormy() || !w.lateFences || n.Offline || !w.oneIn(4) {
		return false
	}
	w.count(t, "late fence")
	fence, length := &lateFence{t, send}, 4000+w.Int64N(4000)
	n.Offline, n.Cut, w.delayed = true, true, append(w.delayed, fence)
	w.faults.until = max(w.faults.until, w.Now+length+instant)
	w.After(length, func() {
		n.Offline, n.Cut = false, false
		w.release(func(f *lateFence) bool { return f == fence })
	})
	if w.job.upgraded != nil && w.oneIn(2) {
		w.upgrade(n)
	}
	w.After(instant, w.join)
	return true
}

// releaseFences lets late fences go once a rival has read its offsets, and returns how long that one's next request is held up.
func (w *world) releaseFences(rival *task) (millis int64) {
	if rival.Claim != 0 && w.release(func(f *lateFence) bool { return f.task.Task == rival.Task || f.task.layout != rival.layout }) {
		return w.Int64N(1000)
	}
	return 0
}

func (w *world) release(due func(*lateFence) bool) (some bool) {
	w.delayed = slices.DeleteFunc(w.delayed, func(f *lateFence) bool {
		if !due(f) {
			return false
		}
		some = true
		f.task.soon(f.send)
		return true
	})
	return some
}

// failInFlight now and then ends a task whose commit its lane has just taken, and returns how long that is then held up.
func (w *world) failInFlight(t *task) (millis int64) {
	if !w.stormy() || !w.lateFences || !w.oneIn(10) {
		return 0
	}
	t.soon(func() { t.fail(errUnanswered) })
	return w.Int64N(500)
}

// upgrade replaces the job with a version whose stages differ. That is allowed once no node of the old one seems to be
// alive, so all are stopped but for one that is cut off.
func (w *world) upgrade(spared *node) {
	w.count(spared, "upgrade")
	next, err := graph.Of(w.job.upgraded)
	w.fail(err)
	w.job.graph, w.job.upgraded = next, nil
	for _, n := range w.nodes {
		if w.oldNodes = append(w.oldNodes, n.Name); n != spared && !n.Ended {
			w.crash(n)
		}
	}
}

// cutHistory deletes the start of a changelog, as someone might by hand. The job must then end, or else still be right.
func (w *world) cutHistory() {
	if w.layout.Plan == nil {
		return
	}
	topic := w.layout.Changelog(pick(w.Rand, w.job.graph.Stores...))
	p := record.Partition{Topic: topic, Index: w.Int32N(int32(len(w.kafka.Topic(topic))))}
	// What a table's own topic lost before the job began was never part of it.
	if _, source := w.layout.Manifest.Sources[topic]; !source || w.started[p].by != nil {
		w.count(p, "changelog cut")
		w.kafka.Log(p).Purge(w.Int64N(w.kafka.Log(p).Span().Stable + 1))
	}
}
