package partitions

import (
	"math"
	"slices"

	"github.com/levada-streams/levada/internal/graph"
	"github.com/levada-streams/levada/internal/record"
	"github.com/levada-streams/levada/internal/step"
)

// A leap is a record far ahead of its partition: the first after a real gap, or one from a wrong clock.
// It is processed like any other, but must not make the records after it late.
//
// So a source partition has two times. Its agreed time decides what is late, and depends only on the records so far:
// it follows a leap once enough records in a row have. Its watermark decides when results are emitted and in what order
// records are taken, which a later record can put right: it follows a leap at once, unless the records that have
// already been fetched contradict that.

// How many leaps in a row move the agreed time.
const (
	fewLeaps       = 3
	doubtedLeaps   = 32  // soon after a leap was contradicted, as with a few fast devices among many
	leapsOfOneKey  = 256 // a device may send many readings at once
	doubtedRecords = 1024
)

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
	if p.Agreed == record.NoTime {
		p.Agreed, p.Count = p.before(at, wallClock), 0
	}
	if p.leaps(at, p.Agreed, wallClock) {
		if p.lengthen(at, p.key != last); p.Count < p.needed() {
			return
		}
		if p.Agreed, p.Count = p.Least, 0; p.leaps(at, p.Agreed, wallClock) {
			p.lengthen(at, false)
			return
		}
	} else if p.Count > 0 && at >= p.Agreed-p.reach { // one from long ago says nothing either way
		p.Count, p.Doubt = 0, doubtedRecords
	}
	p.Agreed = max(p.Agreed, at)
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
	case !in.time.leaps(at, now, t.wallClock()):
		return max(at, now), true
	case at > t.wallClock():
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
	if p := &in.time; p.Count > 0 && p.Latest <= t.wallClock() && p.Latest > in.edge.time {
		in.edge.time, t.operators.timeMoved = p.Latest, true
	}
}
