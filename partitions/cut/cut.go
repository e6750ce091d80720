// Package cut reads all that a stopped job has stored, and writes it out for another plan of the same job: one with
// other numbers of tasks, or only with other topics. It runs none of the job's operators.
//
// Records that wait in a repartition are moved as they are. To process them first would take them out of their order
// with the input that is still unread.
//
// This package is for Levada's own use, and may change.
package cut

import (
	"fmt"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// Cut is a job in which no task can commit any more.
type Cut struct {
	Plan    *graph.Plan
	Offsets Offsets
	// Read visits a partition's committed records from an offset, or if that is negative from its start, to its end.
	Read func(p record.Partition, from int64, visit func(*record.Record) error) error
	Room Room
	// Now is the time that changelog records get.
	Now int64
}

// Offset is where a job goes on in one of its inputs.
type Offset struct {
	Next int64 `json:"next"`
	step.Metadata
}

// Offsets has those of some inputs.
type Offsets map[record.Partition]Offset

// Encoded returns them as Kafka stores them.
func (all Offsets) Encoded() map[record.Partition]record.Offset {
	encoded := map[record.Partition]record.Offset{}
	for p, o := range all {
		encoded[p] = record.Offset{Next: o.Next, Metadata: o.Encode()}
	}
	return encoded
}

// ParseOffsets undoes Encoded. An offset that was set by hand has no metadata.
func ParseOffsets(encoded map[record.Partition]record.Offset) (Offsets, error) {
	all := Offsets{}
	for p, o := range encoded {
		metadata, err := step.ParseMetadata(o.Metadata)
		if err != nil && o.Metadata != "" {
			return nil, fmt.Errorf("the offset on %v: %w", p, err)
		}
		all[p] = Offset{o.Next, metadata}
	}
	return all, nil
}

// Write adds a record to a partition. It only borrows the record.
type Write func(to record.Partition, r *record.Record) error

// MoveTo fills those of next's changelogs and repartitions that are other topics than the cut's. It returns the offsets with
// which next goes on.
func (c *Cut) MoveTo(next *graph.Plan, write Write) (Offsets, error) {
	latest := map[string]step.Position{}
	for _, is := range next.Stages {
		was := c.Plan.Stage(is.Name)
		if was == nil { // it forwards a source that was read directly
			continue
		}
		for _, s := range is.Stores {
			if err := c.moveStore(s, was, is, next.Changelog(s), write); err != nil {
				return nil, err
			}
		}
		for _, to := range is.Feeds {
			from := was.FeedOf(to.Node)
			if to.Channel == nil || from.Channel == nil || to.Topic == from.Topic {
				continue
			}
			var err error
			if latest[to.Channel.Name], err = c.moveQueue(from.Channel, to.Channel, write); err != nil {
				return nil, err
			}
		}
	}
	return c.offsetsFor(next, latest), nil
}
