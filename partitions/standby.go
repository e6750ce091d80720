package partitions

import (
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

const (
	// pollEvery is how often a standby asks how far the owner has read a table's own topic, in milliseconds.
	pollEvery = 1000
	// renewals is how often a checkpoint that has not moved is dated anew, in the time that its log keeps deletions.
	renewals = 16
	// leastPatience keeps a standby from rebuilding for ever when a topic keeps deletions for next to no time.
	leastPatience = 60_000
)

// standby is what a task needs to stay close behind an owner.
type standby struct {
	request int   // the Locate whose answer is awaited, or 0
	askedAt int64 // when the last was sent
	heardAt int64 // when Kafka last said where a log ends
}

// milestone is where a log ended at some time. A copy that has got that far was up to date then,
// even if it never quite catches up with a busy owner.
type milestone struct{ offset, at int64 }

func (t *Task) isStandby() bool { return !t.owner && t.setup.Stage.Global == nil }

// standing reports whether the task is a standby that has begun to follow its logs.
func (t *Task) standing() bool { return t.phase == replaying && t.isStandby() }

// outOfTouch reports whether a standby has heard nothing for so long that its lag is not known.
func (t *Task) outOfTouch() bool { return t.now >= t.outOfTouchAt() }

func (t *Task) outOfTouchAt() int64 {
	if t.setup.FetchGap == 0 || len(t.replays) == 0 {
		return record.EndOfTime
	}
	return t.standby.heardAt + millis(t.setup.FetchGap)
}

func (t *Task) pollAt() int64 {
	if t.standby.request != 0 || !slices.ContainsFunc(t.replays, func(r *replay) bool { return r.capped }) {
		return record.EndOfTime
	}
	return t.standby.askedAt + pollEvery
}

func (t *Task) standbyDeadline() int64 {
	if t.outOfTouch() {
		return t.pollAt()
	}
	return min(t.pollAt(), t.outOfTouchAt())
}

// poll asks for the owner's committed offsets, past which a table that is restored from its own topic must not go.
func (t *Task) poll() {
	if t.now < t.pollAt() {
		return
	}
	t.lastID++
	t.standby.request, t.standby.askedAt = t.lastID, t.now
	request := step.Locate{ID: t.lastID}
	for _, r := range t.replays {
		if r.capped {
			request.Inputs = append(request.Inputs, step.Input{Partition: r.partitions[0]})
		}
	}
	t.do(request)
}

// retarget takes in the answer to poll.
func (t *Task) retarget(l step.Located) error {
	t.standby.request, t.standby.heardAt = 0, t.now
	for _, r := range t.replays {
		if !r.capped {
			continue
		}
		p := r.partitions[0]
		span, next := l.Spans[p], r.next[p.Index]
		if next < span.Start || next > span.End || r.lapsed(t, span) {
			t.locate()
			return nil
		}
		if r.target[p.Index] = l.Offsets[p].Next; t.feeds[r.feed] == nil {
			r.asOf = t.standby.askedAt
		}
		r.expiry.followOwner(r.store, l.Offsets[p])
		if r.lag() > 0 && t.feeds[r.feed] == nil {
			r.follow(t, p)
		}
		if err := r.renew(t); err != nil {
			return err
		}
	}
	return nil
}

// keepUp takes in a standby's fetch.
func (r *replay) keepUp(t *Task, f record.Fetched) error {
	if r.lapsed(t, f.Span) {
		t.locate()
		return nil
	}
	if !r.capped {
		t.standby.heardAt, r.target[f.Partition.Index] = t.now, f.Span.Stable
	}
	if err := r.apply(t, f); err != nil {
		return err
	}
	if r.capped && r.lag() == 0 {
		t.unfollow(r.feed) // it has read past the target, and will have to read that again
	}
	return r.renew(t)
}

// lapsed reports whether a standby has fallen so far behind, say in a long freeze, that it may miss deletions.
func (r *replay) lapsed(t *Task, span record.Span) bool {
	return r.loaded && r.tombstones > 0 && len(r.backed.Checkpoint().Next) > 0 &&
		r.age(t) >= max(r.tombstones, leastPatience) && r.next[t.setup.Partition]+1 < span.End
}

// renew dates the checkpoint by the last milestone that it has passed.
func (r *replay) renew(t *Task) error {
	index, passed := t.setup.Partition, r.milestone
	if r.lag() == 0 {
		passed = milestone{r.next[index], r.asOf}
	} else if r.next[index] < passed.offset {
		return nil
	}
	r.milestone = milestone{r.target[index], r.asOf}
	c := r.backed.Checkpoint()
	if r.tombstones == 0 || len(c.Next) == 0 || passed.at-c.Current.UnixMilli() < r.tombstones/renewals {
		return nil
	}
	c.Current = time.UnixMilli(passed.at)
	t.flushes.fellBehind(t.now)
	none := record.NewBatch(0)
	defer none.Release()
	return r.backed.Replay(none, c)
}
