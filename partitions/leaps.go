package partitions

import (
	"math"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// A leap is a record far ahead of its partition: the first after a real gap, or one from a wrong clock.
// It is processed like any other, but must not make the records after it late.
//
// So a source partition has two times. Its agreed time decides what is late, and depends only on the records so far:
// it follows a leap once enough records in a row have. Its watermark decides when results are emitted and in what order
// records are taken, which a later record can put right: it follows a leap at once, unless the records that have
// already been fetched contradict that.
//
// A few records in a row may all be from one wrong clock. So the agreed time goes back if more of the next ones contradict it
// than agree, and until that is settled no state is dropped by it.

// How many leaps in a row move the agreed time.
const (
	fewLeaps       = 3
	doubtedLeaps   = 32  // soon after a leap was contradicted, as with a few fast devices among many
	leapsOfOneKey  = 256 // a device may send many readings at once
	doubtedRecords = 1024
)

// How many records settle a leap, and the time at which a partition begins.
const settlingLeap, settlingStart = 64, 8

// A leap is compared with up to mostFollowers of the records after it. If Kafka has them, it waits for leastFollowers.
const leastFollowers, mostFollowers = 2, 16

// partitionTime is a source partition's agreed time.
type partitionTime struct {
	step.Leaps
	key int32 // a hash of the last record's
	// reach is how far ahead of the partition a record must be to leap, or 0 if nothing downstream could be harmed.
	reach int64
}

// leaps reports whether a record is far ahead of a time, or ahead of both it and the wall clock.
func (p *partitionTime) leaps(at, of, wallClock int64) bool {
	return p.reach > 0 && (at > of+p.reach || at > of+graph.LeastLeap && at > wallClock && of <= wallClock)
}

// before returns the time by which a record is judged.
func (p *partitionTime) before(at, wallClock int64) int64 {
	if p.Agreed == record.NoTime && p.Count > 0 && !p.leaps(p.Least, at, wallClock) {
		return p.Least // the first record has nothing to leap from, so the second is enough to bear it out
	}
	return p.Agreed
}

// take moves the time on after a record.
func (p *partitionTime) take(at int64, key []byte, wallClock int64) {
	if p.reach == 0 {
		p.Agreed = max(p.Agreed, at)
		return
	}
	last := p.key
	p.key, p.Doubt = record.Place(key, math.MaxInt32), max(p.Doubt-1, 0)
	if p.weigh(at); p.outvoted() {
		p.goBack()
	}
	if p.Agreed == record.NoTime {
		if first := p.before(at, wallClock); first != record.NoTime {
			p.leapTo(first, 2)
		}
		p.Count = 0
	}
	if p.leaps(at, p.Agreed, wallClock) {
		if p.lengthen(at, p.key != last); p.Count < p.needed() {
			return
		}
		if p.leapTo(p.Least, p.Count); p.leaps(at, p.Agreed, wallClock) {
			p.lengthen(at, false)
			return
		}
	} else if p.Count > 0 && at >= p.Agreed-p.reach { // one from long ago says nothing either way
		p.Count, p.Doubt = 0, doubtedRecords
	}
	p.Agreed = max(p.Agreed, at)
}

func (p *partitionTime) leapTo(at int64, witnesses int) {
	if p.For == 0 && witnesses < settlingLeap {
		p.Former, p.For = p.Agreed, witnesses
	}
	p.Agreed, p.Count = at, 0
}

// contradicts reports whether a record belongs with those before an unsettled leap.
func (p *partitionTime) contradicts(at int64) bool {
	return p.For > 0 && at < p.Agreed-p.reach && (p.Former == record.NoTime || at >= p.Former-p.reach && at-p.Former < p.Agreed-at)
}

// weigh counts a record for or against an unsettled leap.
func (p *partitionTime) weigh(at int64) {
	if p.contradicts(at) {
		p.Against++
	} else if p.For > 0 && at >= p.Agreed-p.reach {
		if p.For++; p.For >= settlingLeap || p.For >= settlingStart && p.Former == record.NoTime {
			p.Former, p.For, p.Against = 0, 0, 0
		}
	}
}

func (p *partitionTime) outvoted() bool { return p.Against > p.For }

func (p *partitionTime) goBack() { p.Leaps = step.Leaps{Agreed: p.Former, Doubt: doubtedRecords} }

// settled returns the time that the agreed one will never be before.
func (p *partitionTime) settled() int64 {
	if p.For > 0 {
		return p.Former
	}
	return p.Agreed
}

// lengthen adds a leap to the run of them.
func (p *partitionTime) lengthen(at int64, otherKey bool) {
	if p.Count++; p.Count == 1 {
		p.Least, p.Latest, p.Alone = at, at, otherKey
	} else {
		p.Least, p.Latest, p.Alone = min(p.Least, at), max(p.Latest, at), p.Alone && !otherKey
	}
}

func (p *partitionTime) needed() int {
	switch {
	case p.Alone:
		return leapsOfOneKey
	case p.Doubt > 0:
		return doubtedLeaps
	}
	return fewLeaps
}

// wallClock returns the latest time that a record from a clock which is about right can have.
func (t *Task) wallClock() int64 {
	if t.setup.Plan.Graph.Time.MaxFuture == 0 { // the job expects times in the future
		return record.EndOfTime
	}
	return t.now + graph.LeastLeap
}

// followers reads the times of the records after an input's head. It remembers them, since in sparse input every record leaps.
type followers struct {
	decoder graph.Source
	known   []follower
}

type follower struct{ offset, time int64 }

// watermarkAfter returns the input's watermark once its head is taken, unless more has to be fetched to tell.
func (in *input) watermarkAfter(t *Task) (watermark int64, known bool) {
	at, now := in.head.time, in.edge.time
	switch {
	case in.time.contradicts(at):
		return now, in.foreseeVote(t)
	case !in.time.leaps(at, now, t.wallClock()):
		return max(at, now), true
	case at > t.wallClock() || in.wild(at):
		return now, true
	}
	next := in.peek()
	if len(next) < leastFollowers && in.unread() {
		t.widen(in.id, in.queuedBytes())
		return now, false
	}
	behind, between := 0, at-in.time.reach
	if now != record.NoTime {
		between = now + (at-now)/2
	}
	for _, f := range next {
		if f.time != record.NoTime && f.time < between {
			behind++
		}
	}
	if len(next) > 0 && (behind >= min(len(next), leastFollowers) || in.time.Doubt > 0) {
		return now, true
	}
	return at, true
}

// wild reports whether following a time at once would expire every row by a wide margin. It then has to be agreed first.
func (in *input) wild(at int64) bool {
	return in.feed.Wild > 0 && in.edge.time != record.NoTime && at > in.edge.time+in.feed.Wild
}

// foreseeVote takes a leap back now if the head and the records after it are going to, so that those are not late.
// It reports false if more has to be fetched to tell.
func (in *input) foreseeVote(t *Task) bool {
	next, trial := in.peek(), in.time
	trial.weigh(in.head.time)
	for i := 0; i < len(next) && !trial.outvoted(); i++ {
		trial.weigh(next[i].time)
	}
	if trial.outvoted() {
		in.time.goBack()
	} else if len(next) < mostFollowers && in.unread() {
		t.widen(in.id, in.queuedBytes())
		return false
	}
	return true
}

// peek returns the fetched records that follow the head.
func (in *input) peek() []follower {
	f := &in.followers
	if f.decoder == nil {
		f.decoder = in.feed.Node.Input.Decoder()
	}
	f.known = slices.DeleteFunc(f.known, func(r follower) bool { return r.offset <= in.head.raw.Offset })
	var r record.Record
	for i, cursor := 0, in.cursor; len(f.known) < mostFollowers; {
		if !cursor.Next(&r) {
			if i++; i == len(in.queue) {
				break
			}
			cursor = in.queue[i].Batch.Cursor()
		} else if r.Offset >= in.limit {
			break
		} else if n := len(f.known); n == 0 || r.Offset > f.known[n-1].offset {
			f.known = append(f.known, follower{r.Offset, f.timeOf(&r)})
		}
	}
	return f.known
}

func (f *followers) timeOf(r *record.Record) (at int64) {
	if guard(func() (err error) { _, at, err = f.decoder.Decode(r, false); return err }) != nil {
		return record.NoTime // it fails in its turn
	}
	return at
}

// catchUpWithLeap lets the watermark follow a partition's last records once the wall clock has reached them.
func (in *input) catchUpWithLeap(t *Task) {
	if p := &in.time; p.Count > 0 && p.Latest <= t.wallClock() && p.Latest > in.edge.time && !in.wild(p.Latest) {
		in.edge.time, t.operators.timeMoved = p.Latest, true
	}
}
