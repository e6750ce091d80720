package control

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// Membership is the cluster's records in a control topic, in order. One goroutine reads it.
type Membership struct {
	log *Log
	// Since is where the topic ended when this was opened.
	Since int64
	queue []Entry // guarded by log.mu; a nil body is a deletion
}

// Membership begins with the cluster's records that the log holds now. It is called once.
func (l *Log) Membership() *Membership {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.records = &Membership{log: l, Since: l.next, queue: l.list(aboutMembership)}
	return l.records
}

func aboutMembership(key string) bool {
	return strings.HasPrefix(key, membership.BeatKeys) || strings.HasPrefix(key, membership.ClaimKeys) || strings.HasPrefix(key, membership.AssignmentKeys)
}

// Read returns the records that have come since the last call, and a channel that is closed when there may be more.
func (r *Membership) Read() ([]membership.Record, <-chan struct{}, error) {
	l := r.log
	l.mu.Lock()
	entries, advanced, err := r.queue, l.advanced, l.err
	r.queue = nil
	l.mu.Unlock()
	records := make([]membership.Record, len(entries))
	for i := 0; i < len(entries) && err == nil; i++ {
		records[i], err = decodeRecord(entries[i])
	}
	return records, advanced, err
}

// Write appends records in order, and waits until Read can return them. The events that have been noted go with them.
func (r *Membership) Write(ctx context.Context, records []membership.Record) error {
	changes := make([]change, len(records))
	for i, rec := range records {
		changes[i].key = rec.Key
		switch {
		case rec.Beat != nil:
			changes[i].body = rec.Beat
		case rec.Claim != nil:
			c := rec.Claim
			changes[i].body = claim{c.Task.Stage, c.Task.Partition, c.Number, c.By, c.Release}
		case rec.Assignment != nil:
			changes[i].body = encodeAssignment(rec.Assignment)
		}
	}
	return r.log.write(ctx, slices.Concat(changes, r.log.takeNoted(), r.log.snapshotIfDue()))
}

func decodeRecord(e Entry) (r membership.Record, err error) {
	r.Key, r.Offset = e.Key, e.Offset
	switch {
	case e.Body == nil:
	case strings.HasPrefix(e.Key, membership.BeatKeys):
		r.Beat = &membership.Beat{}
		err = e.Decode(r.Beat)
	case strings.HasPrefix(e.Key, membership.ClaimKeys):
		var c claim
		err = e.Decode(&c)
		r.Claim = &membership.Claim{Task: graph.TaskID{Stage: c.Stage, Partition: c.Partition}, Number: c.Number, By: c.By, Release: c.Release}
	default:
		var a assignment
		if err = e.Decode(&a); err == nil {
			r.Assignment, err = a.decode()
		}
	}
	return r, err
}

type claim struct {
	Stage     string `json:"stage"`
	Partition int32  `json:"partition"`
	Number    int64  `json:"number"`
	By        string `json:"by"`
	Release   bool   `json:"release,omitempty"`
}

// assignment is compact, since it has to fit in one record.
type assignment struct {
	Number int64             `json:"number"`
	By     string            `json:"by"`
	Seats  []membership.Seat `json:"seats"`
	// Stages lists for each task its owner, its heir and then its standbys. They are seats, counted from 1; 0 is none.
	Stages map[string][][]int `json:"stages"`
	Run    *run               `json:"run,omitempty"`
}

type run struct {
	// Ends lists the end of each partition of each source.
	Ends    map[string][]int64 `json:"ends"`
	EndTime bool               `json:"end_time,omitempty"`
	Idle    bool               `json:"idle,omitempty"`
}

// grown returns list with an element at index.
func grown[T any](list []T, index int32) []T {
	return append(list, make([]T, max(int(index)+1-len(list), 0))...)
}

func encodeAssignment(from *membership.Assignment) assignment {
	a := assignment{Number: from.Number, By: from.By, Seats: from.Seats, Stages: map[string][][]int{}}
	seats := map[string]int{}
	for i, seat := range from.Seats {
		seats[seat.Node] = i + 1
	}
	for task, place := range from.Places {
		nodes := []int{seats[place.Owner], seats[place.Heir]}
		for _, node := range place.Standbys {
			nodes = append(nodes, seats[node])
		}
		a.Stages[task.Stage] = grown(a.Stages[task.Stage], task.Partition)
		a.Stages[task.Stage][task.Partition] = nodes
	}
	if from.Run != nil {
		a.Run = &run{Ends: map[string][]int64{}, EndTime: from.Run.EndTime, Idle: from.Run.Idle}
		for p, end := range from.Run.Ends {
			a.Run.Ends[p.Topic] = grown(a.Run.Ends[p.Topic], p.Index)
			a.Run.Ends[p.Topic][p.Index] = end
		}
	}
	return a
}

func (a assignment) decode() (*membership.Assignment, error) {
	to := &membership.Assignment{Number: a.Number, By: a.By, Seats: a.Seats, Places: membership.Places{}}
	names := []string{""}
	for _, seat := range a.Seats {
		names = append(names, seat.Node)
	}
	for stage, tasks := range a.Stages {
		for i, seats := range tasks {
			if len(seats) < 2 || slices.Min(seats) < 0 || slices.Max(seats) >= len(names) {
				return nil, fmt.Errorf("assignment %d in the control topic is malformed: task %s-%d has the seats %v", a.Number, stage, i, seats)
			}
			place := membership.Place{Owner: names[seats[0]], Heir: names[seats[1]]}
			for _, seat := range seats[2:] {
				place.Standbys = append(place.Standbys, names[seat])
			}
			to.Places[graph.TaskID{Stage: stage, Partition: int32(i)}] = place
		}
	}
	if a.Run != nil {
		to.Run = &step.Run{Ends: map[record.Partition]int64{}, EndTime: a.Run.EndTime, Idle: a.Run.Idle}
		for topic, ends := range a.Run.Ends {
			for i, end := range ends {
				to.Run.Ends[record.Partition{Topic: topic, Index: int32(i)}] = end
			}
		}
	}
	return to, nil
}
