package partitions

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// handOverPoll is how often a forwarding task looks whether its partition has been handed over, in milliseconds.
const handOverPoll = 50

// opening is what a task knows between its fence and its first record.
type opening struct {
	request int   // the Locate whose answer is awaited
	askedAt int64 // when that was sent
	retryAt int64 // when to ask again, or 0
	wipe    []string
	// enrol holds the offsets to commit before any record is processed, and resumed those that they replace.
	enrol, resumed map[record.Partition]record.Offset
	// times are as last committed.
	times step.Times
	began bool
	// loss ends the job once the offset that shows it has been confirmed.
	loss error
}

// own fences first. Offsets and changelog ends that were read before the fence could still move.
func (t *Task) own() {
	if t.owner || t.stopping {
		return
	}
	t.unfollowAll()
	t.owner, t.phase, t.opening = true, fencing, opening{}
	t.do(step.Fence{})
}

func (t *Task) locate() {
	t.unfollowAll()
	t.lastID++
	t.phase, t.opening, t.standby = locating, opening{request: t.lastID, askedAt: t.now}, standby{}
	t.replays, t.inputs, t.merged = t.newReplays(), nil, nil
	request := step.Locate{ID: t.lastID, Owner: t.owner}
	for _, r := range t.replays {
		request.Logs = append(request.Logs, r.partitions...)
	}
	for _, f := range slices.Concat(t.setup.Stage.Feeds, t.setup.Stage.Redrives) {
		if t.setup.Stage.Global != nil || int(t.setup.Partition) >= t.setup.Plan.Partitions[f.Topic] {
			continue
		}
		in := t.newInput(f)
		if t.inputs = append(t.inputs, in); f.Twin == nil {
			t.merged = t.inputs
		}
		var start graph.Start
		if int(t.setup.Partition) < f.Original {
			start = f.Node.Input.Start
		}
		direct, wasDirect := t.readDirectly(f)
		if in.feed.Channel == nil {
			request.Inputs = append(request.Inputs, step.Input{Partition: in.partition, Start: start, ChangesHands: wasDirect})
			continue
		}
		request.Inputs = append(request.Inputs, step.Input{Partition: in.partition})
		if wasDirect {
			request.Inputs = append(request.Inputs, step.Input{Partition: direct, Start: start, ChangesHands: true})
		}
	}
	t.do(request)
}

// readDirectly returns the partition of a forwarded topic that this task's stage read itself before the switch.
func (t *Task) readDirectly(f *graph.Feed) (record.Partition, bool) {
	return record.Partition{Topic: f.Node.Input.Topic, Index: t.setup.Partition}, int(t.setup.Partition) < f.Direct
}

func (t *Task) located(l step.Located) error {
	if t.standing() && l.ID == t.standby.request {
		return t.retarget(l)
	}
	if t.phase != locating || l.ID != t.opening.request {
		return nil // the answer to a standby's question, from before the fence
	}
	if whole, err := t.checkEnds(l); !whole {
		return err
	}
	if t.owner {
		if ready, err := t.resume(l); !ready || err != nil {
			return err
		}
	}
	for _, r := range t.replays {
		if reason := r.aim(t, l); reason != "" {
			log := t.setup.Logger.Warn
			if r.backed.Checkpoint().Topic != r.topic { // as after a rebuild, a rescale or a loss that has been accepted
				log = t.setup.Logger.Info
			}
			log("rebuilding a store from its changelog", "store", r.store.Name, "reason", reason)
			t.opening.wipe = append(t.opening.wipe, r.store.Name)
		}
	}
	for _, s := range t.setup.Stage.Stores {
		// With no log to check it against, what an earlier task left on disk could be stale.
		if s.Logging == graph.LogNothing && len(t.setup.Stores.Store(s.Name).Segments()) > 0 {
			t.opening.wipe = append(t.opening.wipe, s.Name)
		}
	}
	if t.phase = wiping; len(t.opening.wipe) == 0 {
		t.startReplay()
	}
	return nil
}

// resume finds where each input goes on. It is not ready while a partition is changing hands.
func (t *Task) resume(l step.Located) (ready bool, err error) {
	o := &t.opening
	o.enrol, o.resumed, o.times = map[record.Partition]record.Offset{}, map[record.Partition]record.Offset{}, step.Times{}
	maps.Copy(o.resumed, l.Offsets)
	forwarding := t.setup.Stage.Forward != nil
	for _, in := range t.inputs {
		offset, metadata, err := t.recall(l, in.partition)
		if err != nil {
			return false, err
		}
		old, wasDirect := t.readDirectly(in.feed)
		switch {
		case forwarding && wasDirect && !metadata.HandedOver:
			t.opening.retryAt = t.now + handOverPoll
			return false, nil
		case !forwarding && metadata.HandedOver:
			t.opening.request = 0
			t.do(step.Replan{Topic: in.partition.Topic, Reason: "another node has switched it"})
			return false, nil
		case !forwarding && wasDirect:
			if err := t.handOver(l, old); err != nil {
				return false, err
			}
		}
		if _, committed := l.Offsets[in.partition]; !committed {
			// The clocks move to the new offset at once: a forwarding task overwrites the one that was handed over.
			metadata.Times = o.times
			metadata.Busy = slices.ContainsFunc(t.setup.Stage.Nodes, func(n *graph.Node) bool { return n.Unprompted || t.setup.Plan.Refill.Seed(n) != nil })
			if _, started := l.Marks[in.partition]; !started && in.senders == nil && (offset.Next > 0 || in.feed.Node.Input.Start != graph.Start{}) {
				metadata.Began = &offset.Next
			}
		}
		if in == t.inputs[0] {
			metadata.Logs = t.reaches(nil)
		}
		o.enrol[in.partition] = record.Offset{Next: offset.Next, Metadata: metadata.Encode()}
		if err := in.resume(t, offset.Next, metadata, l.Spans[in.partition]); err != nil {
			return false, t.confirmLoss(in.partition, err)
		}
	}
	return true, nil
}

// confirmLoss puts off ending the job, say for lost input, until the offset has been committed again, and so checked. It may have come
// from a deposed coordinator, or a zombie whose fence came late may have read on and purged since.
func (t *Task) confirmLoss(p record.Partition, loss error) error {
	offset, committed := t.opening.resumed[p]
	if !committed {
		return loss
	}
	c := new(commit)
	c.Offsets, c.Resumed = map[record.Partition]record.Offset{p: offset}, t.opening.resumed
	t.phase, t.opening.loss = enrolling, loss
	t.send(c, true, true)
	return nil
}

// handOver gives up a partition to its forwarding task. Only this task can: it holds the fence of the old reader.
//
// An input switches to forwarding in three steps, so that no record is lost or read twice. The tasks commit and close, and the
// manifest records the switch. Each opens again, and commits HandedOver with its offset. The forwarding task of that
// partition waits to see that, and goes on from the same offset.
func (t *Task) handOver(l step.Located, p record.Partition) error {
	offset, metadata, err := t.recall(l, p)
	if err == nil && !metadata.HandedOver {
		metadata.HandedOver = true
		t.opening.enrol[p] = record.Offset{Next: offset.Next, Metadata: metadata.Encode()}
	}
	return err
}

// recall returns the offset at which a partition goes on, and takes in the clocks noted with it.
func (t *Task) recall(l step.Located, p record.Partition) (record.Offset, step.Metadata, error) {
	offset, committed := l.Offsets[p]
	mark, started := l.Marks[p]
	switch {
	case committed && started && offset.Metadata == "": // moved by hand, with Kafka's own tool
		return offset, step.Metadata{}, nil
	case committed:
	case mark.Closed != nil:
		offset = *mark.Closed
	case started:
		return offset, step.Metadata{}, fatalf("the job has read %v before, but Kafka no longer has its offset there and it did not close "+
			"cleanly; starting again would count records twice, so set the offset of group %q with Kafka's consumer-group tool, or %s",
			p, t.setup.Plan.App, graph.StartOver)
	default:
		offset = record.Offset{Next: max(l.Spans[p].Start, l.Starts[p]), Metadata: step.Metadata{}.Encode()}
	}
	metadata, err := step.ParseMetadata(offset.Metadata)
	if errors.Is(err, step.ErrForeign) {
		return offset, metadata, fatalf("group %q has an offset on %v that another program committed; "+
			"choose an application id of its own for this job", t.setup.Plan.App, p)
	} else if err != nil {
		return offset, metadata, fatalf("the offset on %v: %w", p, err)
	}
	t.opening.times.Merge(metadata.Times)
	return offset, metadata, nil
}

// open takes the steps towards running that wait for a condition rather than for an answer.
func (t *Task) open() error {
	o := &t.opening
	switch {
	case t.phase == locating && o.retryAt != 0 && t.now >= o.retryAt:
		t.locate()
	case t.phase == wiping && o.wipe != nil && !t.flushes.underWay:
		t.do(step.Wipe{Stores: o.wipe})
		o.wipe = nil
	case t.standing():
		t.poll()
	case t.phase == replaying && t.owner && t.replayed():
		t.unfollowAll()
		return t.enrol()
	}
	return nil
}

// enrol commits what has to come before the first record. The starting offsets come before the mark, so that a marked
// input without one can only have lost it. Each changelog gets a record that changes nothing, and has to land where the
// replay ended: until then the stores may lack what a deposed leader did not have, and must not be used or queried.
// The offsets are written again for the same reason.
func (t *Task) enrol() error {
	c := &commit{logs: map[*graph.Store]int{}}
	c.Offsets, c.Resumed, c.Replayed = t.opening.enrol, t.opening.resumed, map[record.Partition]int64{}
	for _, r := range t.replays {
		if s := r.store; r.hasChangelog() {
			probe := record.NewBatch(0)
			if err := r.backed.Seal(probe, t.now); err != nil {
				return err
			}
			r.backed.Probe(probe, t.now)
			c.logs[s], c.Replayed[t.logOf(s)] = len(c.Outputs), r.next[t.setup.Partition]
			c.Outputs = append(c.Outputs, record.Output{Partition: t.logOf(s), Batch: probe})
		}
	}
	if t.phase = enrolling; len(c.Offsets)+len(c.Outputs) == 0 {
		t.writeMarks(false)
		return nil
	}
	t.send(c, true, len(c.Offsets) > len(t.inputs)) // an offset that is handed over must name no lane
	return nil
}

func (t *Task) enrolled(c *commit, written []record.Written) {
	for _, r := range t.replays {
		if i, probed := c.logs[r.store]; probed {
			r.backed.Commit(t.checkpointAfter(c, r.store, written))
			c.Outputs[i].Batch.Release()
		}
	}
	if t.phase == enrolling && t.opening.loss != nil {
		t.finish(t.opening.loss)
	} else if t.phase == enrolling {
		t.writeMarks(false)
	}
}

// writeMarks marks the inputs as started, which withdraws the last owner's closing mark, or as closed.
func (t *Task) writeMarks(closed bool) {
	marks := map[record.Partition]step.Mark{}
	for _, in := range t.inputs {
		var mark step.Mark
		if closed {
			mark.Closed = &in.committed
		}
		marks[in.partition] = mark
	}
	t.commits.marking, t.commits.closed = true, closed
	t.do(step.WriteMarks{Marks: marks})
}

func (t *Task) marked() error {
	t.commits.marking = false
	if t.phase == closing && !t.commits.closed { // it was stopped just as it withdrew the last closing mark
		t.writeMarks(true)
	}
	if t.phase != enrolling {
		return nil
	}
	t.phase, t.opening.began = running, true
	t.commits.last, t.commits.purged = t.now, t.now
	if err := t.wire(); err != nil {
		return err
	}
	for _, in := range t.inputs {
		in.start(t)
	}
	t.prepareSurveys()
	return nil
}

func millis(d time.Duration) int64 { return d.Milliseconds() }
