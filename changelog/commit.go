package changelog

import (
	"fmt"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// Commit is the exchange that makes a transaction durable. Its result says where each of the outputs landed.
func Commit(t record.Transaction) *step.Exchange[[]record.Written] {
	return step.NewExchange(func(ask step.Ask) ([]record.Written, error) {
		if len(t.Outputs) == 0 && len(t.Offsets) == 0 {
			return nil, nil
		}
		written, err := writeOutputs(ask, t)
		if err == nil {
			err = writeOffsets(ask, t)
		}
		if err == nil {
			err = ask(&step.EndTransaction{})
		}
		return written, err
	})
}

func writeOutputs(ask step.Ask, t record.Transaction) ([]record.Written, error) {
	if len(t.Outputs) == 0 {
		return nil, nil
	}
	if err := ask(&step.AddPartitions{Outputs: t.Outputs}); err != nil {
		return nil, err
	}
	produce := &step.Produce{Outputs: t.Outputs}
	if err := ask(produce); err != nil {
		return nil, err
	}
	return produce.Written, checkReplayed(ask, t, produce.Written)
}

func writeOffsets(ask step.Ask, t record.Transaction) error {
	if len(t.Offsets) == 0 {
		return nil
	}
	if err := ask(&step.AddGroup{}); err != nil {
		return err
	}
	return ask(&step.AddOffsets{Offsets: t.Offsets})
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
