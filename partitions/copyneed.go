package partitions

import (
	"errors"
	"fmt"
	"time"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// need is what a peer's file must be like to serve a replay.
type need struct {
	topic  record.TopicID
	bounds map[int32]bounds // by partition
	// reached is the sum of the offsets that the store has got to by itself.
	reached int64
	// Unless the file is at the log's end, it must have been up to date after this time.
	since time.Time
}

// bounds are the least and the greatest offset that a checkpoint may have, and where the log ends.
type bounds struct{ least, most, end int64 }

// need goes by what the replay has learnt so far.
func (r *replay) need(t *Task) need {
	n := need{topic: r.topic, bounds: map[int32]bounds{}, since: freshSince(t.now, r.tombstones)}
	for index, span := range r.spans {
		n.bounds[index] = r.boundsOf(span.Start, r.target[index], max(span.End, r.target[index]))
		n.reached += r.next[index]
	}
	return n
}

// needAt goes by an answer that the replay has yet to take in.
func (r *replay) needAt(t *Task, l step.Located) need {
	log, own := l.Logs[r.partitions[0].Topic], r.backed.Checkpoint()
	n := need{topic: r.origin(log.ID), bounds: map[int32]bounds{}, since: freshSince(t.now, millis(log.Tombstones))}
	for _, p := range r.partitions {
		least, end := l.Spans[p].Start, l.Spans[p].End
		if own.Topic == n.topic && own.Next[p.Index] > end { // the local file must stay, as evidence of lost history
			least = own.Next[p.Index]
		}
		n.bounds[p.Index] = r.boundsOf(least, l.Offsets[p].Next, end)
	}
	return n
}

// boundsOf keeps a table that is restored from its own topic to the input that has been processed.
func (r *replay) boundsOf(least, processed, end int64) bounds {
	if r.capped {
		return bounds{least, min(processed, end), end}
	}
	return bounds{least, end, end}
}

// freshSince allows a peer's file half the age of a local one, since another clock has dated it.
func freshSince(now, tombstones int64) time.Time {
	if tombstones <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(now - tombstones/2)
}

// check returns why a file with that checkpoint cannot be used.
func (n need) check(c kv.Checkpoint) error {
	if c.Topic != n.topic || len(c.Next) != len(n.bounds) {
		return errors.New("the file was made from another topic")
	}
	for index, b := range n.bounds {
		switch next, known := c.Next[index]; {
		case !known:
			return errors.New("the file was made from another partition")
		case next > b.most:
			return fmt.Errorf("the file is at offset %d, and Kafka has committed only up to %d", next, b.most)
		case next < b.least:
			return fmt.Errorf("the file is at offset %d, and the replay starts at %d", next, b.least)
		case next+1 < b.end && c.Current.Before(n.since):
			return errors.New("the file is so old that compaction may have removed deletions which it has not seen")
		}
	}
	return nil
}

// gain is that of step.Seek.
func (n need) gain(o kv.Offer) int64 {
	offsets := -n.reached
	for _, next := range o.Checkpoint.Next {
		offsets += next
	}
	if offsets < max(leastGain, o.Rows/rowsPerOffset) || n.check(o.Checkpoint) != nil {
		return 0
	}
	return offsets
}
