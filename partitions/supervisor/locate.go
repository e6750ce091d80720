package supervisor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// Locate is the exchange that tells a task where things stand in Kafka, after its fence.
//
// It reads the marks, then the committed offsets, then the ends of the logs. That is the reverse of the order in
// which a rival writes them, so a mark never seems to lack its offset, nor an offset its changelog records.
func Locate(l *step.Layout, task *step.Setup, w step.Locate) *step.Exchange[step.Located] {
	return step.NewExchange(func(ask step.Ask) (step.Located, error) {
		o := &locating{ask: ask, layout: l, task: task, Locate: w, found: step.Located{ID: w.ID, Logs: l.Logs}}
		for _, in := range w.Inputs {
			o.inputs = append(o.inputs, in.Partition)
		}
		for _, next := range []func() error{o.readMarks, o.readOffsets, o.readSpans, o.checkHistory, o.findStarts} {
			if err := next(); err != nil {
				return step.Located{}, err
			}
		}
		return o.found, nil
	})
}

type locating struct {
	step.Locate
	ask    step.Ask
	layout *step.Layout
	task   *step.Setup
	inputs []record.Partition
	lanes  []string // on record
	found  step.Located
}

func (o *locating) readMarks() error {
	control := &step.ReadControl{Inputs: o.inputs}
	if err := o.ask(control); err != nil {
		return err
	}
	o.found.Marks, o.lanes = control.Marks, control.Lanes
	return o.refuseOvertaken(control)
}

// refuseOvertaken stops a task whose stage has been dissolved by another version of the job. If its own fence came after that,
// nobody will fence it, and it would process its input beside the new stage.
func (o *locating) refuseOvertaken(current *step.ReadControl) error {
	if current.Edition == o.layout.Edition {
		return nil
	}
	if clashes := current.Manifest.Clashes(o.layout.Manifest); len(clashes) > 0 {
		return errors.New("the manifest has changed: " + strings.Join(clashes, ", "))
	}
	return nil
}

// readOffsets first stops the lane in which the task's last owner commits, and which may have left the offsets pending.
// It goes on until the settled ones name no other, since an earlier answer may have come from a deposed coordinator.
func (o *locating) readOffsets() (err error) {
	if len(o.inputs) == 0 {
		return nil
	}
	read := &step.ReadOffsets{Group: o.layout.App, Partitions: o.inputs, Unsettled: true}
	err = o.ask(read)
	o.found.Offsets = read.Offsets
	var fenced []string
	for settled := false; o.Owner && err == nil; {
		lanes := o.lanesToFence()
		switch i := slices.IndexFunc(lanes, func(lane string) bool { return !slices.Contains(fenced, lane) }); {
		case i >= 0:
			fenced, settled, err = append(fenced, lanes[i]), false, o.ask(&step.FenceLane{Name: lanes[i]})
		case settled:
			return nil
		default:
			settled = true
			o.found.Offsets, err = o.committed(o.layout.App, o.inputs...)
		}
	}
	return err
}

// lanesToFence lists those that the offsets name. The last owner named its lane under the task's own id, which is now fenced,
// so it can name no other. Where someone has set an offset by hand, it could be any.
func (o *locating) lanesToFence() (lanes []string) {
	for _, in := range o.Inputs {
		offset, committed := o.found.Offsets[in.Partition]
		metadata, _ := step.ParseMetadata(offset.Metadata) // the task reports any fault
		switch lane := step.LaneIn(offset.Metadata); {
		case committed && offset.Metadata == "":
			lanes = append(lanes, o.lanes...)
		case lane != "" && (!in.ChangesHands || metadata.HandedOver == (o.task.Stage.Forward != nil)):
			lanes = append(lanes, lane)
		}
	}
	return lanes
}

// committed waits for open transactions only for an owner. A standby's owner may nearly always have one.
func (o *locating) committed(group string, partitions ...record.Partition) (map[record.Partition]record.Offset, error) {
	read := &step.ReadOffsets{Group: group, Partitions: partitions, Unsettled: !o.Owner}
	err := o.ask(read)
	return read.Offsets, err
}

func (o *locating) readSpans() error {
	read := &step.ReadSpans{Partitions: distinct(o.inputs, o.Logs)}
	err := o.ask(read)
	o.found.Spans = read.Spans
	return err
}

func distinct(lists ...[]record.Partition) []record.Partition {
	all := slices.Concat(lists...)
	slices.SortFunc(all, record.Partition.Compare)
	return slices.Compact(all)
}

// findStarts finds where the job begins in each partition that it has never read.
func (o *locating) findStarts() (err error) {
	o.found.Starts = map[record.Partition]int64{}
	for _, in := range o.Inputs {
		if _, read := o.found.Offsets[in.Partition]; !read && err == nil {
			o.found.Starts[in.Partition], err = startOf(o.ask, in, o.found.Spans[in.Partition], !o.Owner)
		}
	}
	return err
}

// StartOf is the exchange that finds where a job begins in a partition that it has never read.
func StartOf(p record.Partition, start graph.Start, span record.Span) *step.Exchange[int64] {
	return step.NewExchange(func(ask step.Ask) (int64, error) {
		return startOf(ask, step.Input{Partition: p, Start: start}, span, false)
	})
}

func startOf(ask step.Ask, in step.Input, span record.Span, unsettled bool) (int64, error) {
	switch start, p := in.Start, in.Partition; {
	case start.Latest:
		return span.Stable, nil
	case !start.At.IsZero():
		find := &step.FindTime{Partition: p, At: start.At}
		err := ask(find)
		return min(find.Offset, span.End), err
	case start.Group != "":
		read := &step.ReadOffsets{Group: start.Group, Partitions: []record.Partition{p}, Unsettled: unsettled}
		err := ask(read)
		if _, ok := read.Offsets[p]; !ok && err == nil && span.End > span.Start {
			err = step.FatalError{Err: fmt.Errorf("group %q has no offset on %v to start from", start.Group, p)}
		}
		return read.Offsets[p].Next, err
	}
	return span.Start, nil
}
