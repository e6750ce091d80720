package partitions

import (
	"fmt"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

const (
	// leastGain is the fewest offsets that are worth a copy. A standby that lacks fewer counts as warm.
	leastGain = 10_000
	// rowsPerOffset is the most rows that are copied to spare the replay one offset.
	rowsPerOffset = 2
	// maxCopies is how many nodes a task tries for one store.
	maxCopies = 3
	// A long replay asks again after a time that doubles between these bounds, in milliseconds.
	firstSeek, lastSeek = 1000, 16_000
	// reportEvery is how often a copy's progress is logged, in milliseconds.
	reportEvery = 10_000
)

// copies is how a task takes files from its peers. It replays while it asks, so a peer that does not answer costs it nothing.
type copies struct {
	searches map[string]*search // by store
	transfer *transfer          // nil unless there is one
}

// search is what a task remembers of asking for one store's file.
type search struct {
	asking   bool
	at, wait int64    // when to ask next, and how long it last waited
	tried    []string // nodes
}

// transfer is a copy, from its start until its file is adopted or given up.
type transfer struct {
	step.Copy
	step.Copying
	began, reported int64
	ended           bool
	file            kv.Copy
	// request is the first Locate after its end. Only that can tell whether Kafka has all that the file holds.
	request int
}

// mayCopy reports whether a replay is far enough from its end for a peer's file to help.
func (t *Task) mayCopy(r *replay) bool {
	return t.phase == replaying && !r.loaded && t.flushes.failure == nil && r.lag() >= leastGain &&
		slices.Contains(t.setup.Copyable, r.store.Name)
}

func (t *Task) searchOf(r *replay) *search {
	if t.copies.searches[r.store.Name] == nil {
		t.copies.searches[r.store.Name] = new(search)
	}
	return t.copies.searches[r.store.Name]
}

func (t *Task) replayOf(store string) *replay {
	return t.replays[slices.IndexFunc(t.replays, func(r *replay) bool { return r.store.Name == store })]
}

func (t *Task) seekAt(r *replay) int64 {
	if !t.mayCopy(r) {
		return record.EndOfTime
	}
	if s := t.searchOf(r); !s.asking && len(s.tried) < maxCopies {
		return s.at
	}
	return record.EndOfTime
}

func (t *Task) seekDeadline() int64 {
	at := record.EndOfTime
	for _, r := range t.replays {
		at = min(at, t.seekAt(r))
	}
	return at
}

// copyOn asks for files when that is due, and locates the task afresh after a transfer.
func (t *Task) copyOn() {
	if c := t.copies.transfer; t.phase == copying && c.ended && !t.flushes.underWay {
		t.locate()
		c.request = t.opening.request
	}
	for _, r := range t.replays {
		if t.now >= t.seekAt(r) {
			s := t.searchOf(r)
			s.asking = true
			t.do(step.Seek{Store: r.store.Name, Except: slices.Clone(s.tried), Gain: r.need(t).gain})
		}
	}
}

func (t *Task) offered(e step.Offered) {
	r := t.replayOf(e.Store)
	s := t.searchOf(r)
	s.asking = false
	switch {
	case !t.mayCopy(r): // it asks again as soon as it may
	case e.Node == "" || r.need(t).gain(e.Offer) == 0:
		s.putOff(t.now)
	default:
		t.setup.Logger.Info("copying a store from another node", "store", e.Store, "node", e.Node, "rows", e.Rows)
		w := step.Copy{Store: e.Store, Node: e.Node, Filters: t.budget.state / 3}
		t.unfollowAll()
		t.phase, t.copies.transfer = copying, &transfer{Copy: w, Copying: step.Copying{Of: e.Rows}, began: t.now, reported: t.now}
		t.do(w)
	}
}

func (s *search) putOff(now int64) {
	s.wait = min(max(2*s.wait, firstSeek), lastSeek)
	s.at = now + s.wait
}

func (t *Task) copyMoved(e step.Copying) {
	c := t.copies.transfer
	if c.Copying = e; t.now >= c.reported+reportEvery {
		c.reported = t.now
		t.setup.Logger.Info("still copying a store", "store", c.Store, "node", c.Node, "rows", e.Rows, "of", e.Of)
	}
}

func (t *Task) copied(e step.Copied) {
	c := t.copies.transfer
	s := t.copies.searches[c.Store]
	if c.ended, c.file = true, e.File; e.Busy {
		t.setup.Logger.Info("a node is too busy to send a store; replaying meanwhile", "store", c.Store, "node", c.Node)
		s.putOff(t.now)
		return
	}
	if s.tried = append(s.tried, c.Node); e.Err != nil {
		t.giveUp(c, e.Err)
	}
}

func (t *Task) giveUp(c *transfer, why error) {
	t.setup.Logger.Warn("cannot copy a store from another node; replaying its changelog", "store", c.Store, "node", c.Node, "reason", why)
}

// adopt makes a copy the store's own file, if the log bears it out. The task's usual checks follow, as for any local file.
// They would end the job for a file that is ahead of its log, so such a copy must never get that far, even across a crash.
func (t *Task) adopt(l step.Located) error {
	c := t.copies.transfer
	if c == nil || c.request != l.ID || t.phase != locating || l.ID != t.opening.request || t.flushes.underWay {
		return nil
	}
	if t.copies.transfer = nil; c.file == nil {
		return nil
	}
	offer := c.file.Offer()
	err := t.flushes.failure
	if err == nil {
		err = t.replayOf(c.Store).needAt(t, l).check(offer.Checkpoint)
	}
	if err == nil {
		err = t.setup.Stores.Adopt(c.Store, c.file)
	}
	if err != nil {
		c.file.Discard()
		t.giveUp(c, err)
		return t.setup.Stores.Err()
	}
	t.setup.Logger.Info("copied a store from another node", "store", c.Store, "node", c.Node, "rows", offer.Rows,
		"took", time.Duration(t.now-c.began)*time.Millisecond)
	return nil
}

func (c *transfer) describe() string {
	if c.Rows == 0 {
		return fmt.Sprintf("store %q is about to be copied from node %s", c.Store, c.Node)
	}
	return fmt.Sprintf("store %q is being copied from node %s: %d of %d rows", c.Store, c.Node, c.Rows, c.Of)
}
