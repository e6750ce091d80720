package partitions

import (
	"encoding/binary"
	"fmt"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// Kafka may lose the end of a changelog, as in an unclean leader election, and keep the offsets of the input that it was made from.
// So those offsets say how far each changelog reaches at least, and no owner writes to one that is shorter. Once it had grown
// again, nothing would show the loss. They also count the losses that the user has accepted. That count is part of what a file
// says it was made from, so each file from before a loss is discarded, on whichever node and however much later it turns up.

// A deposed leader also gives an old end. So an owner asks again every shortPoll for shortPatience, in milliseconds, before it ends the job.
const shortPoll, shortPatience = 1000, 30_000

func (r *replay) hasChangelog() bool {
	return r.store.Logging == graph.LogLast || r.store.Logging == graph.LogEvery
}

// recallReach takes in what the committed offsets say of the changelog.
func (r *replay) recallReach(l step.Located, committed []step.Metadata) {
	p := r.partitions[0]
	r.logName = step.LogName(p, l.Logs[p.Topic].ID)
	for _, metadata := range committed {
		if noted := metadata.Logs[r.logName]; noted.After(r.reach) {
			r.reach = noted
		}
	}
}

// afterLosses returns what a file says that it was made from, given the id of its changelog.
func (r *replay) afterLosses(id record.TopicID) record.TopicID {
	binary.BigEndian.PutUint64(id[:], binary.BigEndian.Uint64(id[:])^uint64(r.reach.Losses))
	return id
}

// recallReaches comes before anything asks what the files were made from.
func (t *Task) recallReaches(l step.Located) {
	if t.phase != locating || l.ID != t.opening.request {
		return
	}
	var committed []step.Metadata
	for _, in := range t.inputs {
		offset, known := l.Offsets[in.partition]
		if closed := l.Marks[in.partition].Closed; !known && closed != nil {
			offset = *closed
		}
		metadata, _ := step.ParseMetadata(offset.Metadata) // an owner reports any fault
		committed = append(committed, metadata)
	}
	for _, r := range t.replays {
		if r.hasChangelog() {
			r.recallReach(l, committed)
		}
	}
}

// checkEnds reports whether the task can go on with its changelogs as they are. If not, it will ask again.
func (t *Task) checkEnds(l step.Located) (whole bool, err error) {
	for _, r := range t.replays {
		if !r.hasChangelog() {
			continue
		}
		p, c := r.partitions[0], r.backed.Checkpoint()
		end, had := l.Spans[p].End, r.reach.End
		// A file holds only what Kafka had committed. To replace it would destroy what may be the only evidence.
		onDisk := c.Topic == r.origin(l.Logs[p.Topic].ID) && c.Next[p.Index] > end
		if onDisk {
			had = max(had, c.Next[p.Index])
		}
		switch {
		case !onDisk && (had <= end || !t.owner):
		case t.setup.SkipLost && t.owner:
			t.setup.Logger.Warn("going on without the end of a changelog, which Kafka has lost", "partition", p, "from", end)
			r.reach = step.Reach{End: end, Losses: r.reach.Losses + 1}
		case t.setup.SkipLost:
		case onDisk || t.shortSince != 0 && t.now >= t.shortSince+shortPatience:
			return false, fatalf("Kafka has lost offsets %d to %d of %v, which the job's state was made from; "+
				"to go on with what is left, run once with SkipLostHistory (--skip-lost-history), or %s", end, had-1, p, graph.StartOver)
		default:
			if t.opening.retryAt = t.now + shortPoll; t.shortSince == 0 {
				t.shortSince = t.now
				t.setup.Logger.Warn("a changelog ends before what was committed to it; asking again", "partition", p, "end", end, "committed", had)
			}
			return false, nil
		}
	}
	t.shortSince = 0
	return true, nil
}

// reaches returns what to note of the changelogs with the offsets of a commit, which may be nil.
func (t *Task) reaches(c *commit) (all map[string]step.Reach) {
	for _, r := range t.replays {
		if !r.hasChangelog() {
			continue
		}
		if c != nil {
			r.reach.End = max(r.reach.End, r.next[t.setup.Partition])
			if i, logged := c.logs[r.store]; logged { // the marker of the last commit comes first
				r.reach.End = r.next[t.setup.Partition] + 1 + int64(c.Outputs[i].Batch.Len())
			}
		}
		if r.reach == (step.Reach{}) {
			continue
		} else if all == nil {
			all = map[string]step.Reach{}
		}
		all[r.logName] = r.reach
	}
	return all
}

// checkWritten fails if a changelog has lost its end under its owner. The next owner finds the loss by the offsets of that commit.
func (t *Task) checkWritten(c *commit, written []record.Written) error {
	for _, r := range t.replays {
		if i, logged := c.logs[r.store]; logged && written[i].First < r.next[t.setup.Partition] {
			return fmt.Errorf("%v has gone back from offset %d to %d", r.partitions[0], r.next[t.setup.Partition], written[i].First)
		}
	}
	return nil
}
