package changelog

import (
	"fmt"
	"maps"
	"slices"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// Commit is the exchange that makes a transaction durable. Its result says where each of the outputs landed.
func Commit(group string, t record.Transaction) *step.Exchange[[]record.Written] {
	return step.NewExchange(func(ask step.Ask) ([]record.Written, error) { return commit(ask, group, t) })
}

// CommitTask is Commit for a task, which shares a transaction with its node's other tasks when it can.
//
// joined is the lane that the task's committed offsets name, and the only one that may carry its commits: whoever fences
// the task reads that name, and fences the lane too. So the task joins a lane by a commit under its own id.
func CommitTask(group string, c step.Commit, joined *string) *step.Exchange[[]record.Written] {
	return step.NewExchange(func(ask step.Ask) (written []record.Written, err error) {
		share := &step.Share{Commit: c, Joined: *joined}
		if err := ask(share); err != nil {
			return nil, err
		}
		if written = share.Written; !share.Done {
			written, err = commit(ask, group, naming(share))
		}
		*joined = share.Lane
		return written, err
	})
}

// naming returns a share's transaction with its lane in the offsets.
func naming(s *step.Share) record.Transaction {
	t := s.Transaction
	t.Offsets = maps.Clone(t.Offsets)
	for p, offset := range t.Offsets {
		t.Offsets[p] = record.Offset{Next: offset.Next, Metadata: step.WithLane(offset.Metadata, s.Lane)}
	}
	return t
}

func commit(ask step.Ask, group string, t record.Transaction) ([]record.Written, error) {
	if len(t.Outputs) == 0 && len(t.Offsets) == 0 {
		return nil, nil
	}
	produce := &step.Produce{Outputs: t.Outputs}
	for _, r := range writes(t, produce) {
		if err := ask(r); err != nil {
			return nil, err
		}
	}
	if err := checkReplayed(ask, t, produce.Written); err != nil {
		return nil, err
	}
	if err := checkResumed(ask, group, t); err != nil {
		return nil, err
	}
	return produce.Written, ask(&step.EndTransaction{})
}

// writes returns the requests that fill a transaction.
func writes(t record.Transaction, produce *step.Produce) []step.Request {
	add, group, offsets := &step.AddPartitions{Outputs: t.Outputs}, &step.AddGroup{}, &step.AddOffsets{Offsets: t.Offsets}
	switch {
	case len(t.Outputs) == 0:
		return []step.Request{group, offsets}
	case len(t.Offsets) == 0:
		return []step.Request{add, produce}
	}
	// A broker checks both records and offsets with the coordinator, and refuses one of two such checks that overlap.
	return []step.Request{add, &step.Both{A: produce, B: group}, offsets}
}

// checkReplayed refuses results that were made from part of a changelog. A leader that has been deposed, and does not
// know it, gives readers an old end; only a write is sure to reach the true one.
func checkReplayed(ask step.Ask, t record.Transaction, written []record.Written) error {
	for i, o := range t.Outputs {
		end, first := t.Replayed[o.Partition]
		if !first || written[i].First == end {
			continue
		}
		// Redpanda puts a marker of its own before a producer's first write, so a gap alone proves nothing.
		gap := &step.FindRecords{Partition: o.Partition, From: end, To: written[i].First}
		if err := ask(gap); err != nil {
			return err
		}
		if gap.Found || gap.To < end {
			return fmt.Errorf("%v was replayed up to offset %d, but it ends at %d", o.Partition, end, gap.To)
		}
	}
	return nil
}

// checkResumed does the same for the offsets, which a deposed coordinator gives as they once were.
// It reads them again from the one that has just taken this transaction's.
func checkResumed(ask step.Ask, group string, t record.Transaction) error {
	if t.Resumed == nil {
		return nil
	}
	read := &step.ReadOffsets{Group: group, Partitions: slices.SortedFunc(maps.Keys(t.Offsets), record.Partition.Compare), Unsettled: true}
	if err := ask(read); err != nil {
		return err
	}
	for _, p := range read.Partitions {
		if now, ok := read.Offsets[p]; ok && now != t.Resumed[p] { // one that is gone has only expired
			return fmt.Errorf("%v was resumed at offset %d, but a later commit has it at %d", p, t.Resumed[p].Next, now.Next)
		}
	}
	return nil
}
