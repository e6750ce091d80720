package cut

import (
	"errors"
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/move"
	"github.com/levada-streams/levada/internal/model/record"
)

// moveStore fills a store's new changelog, if it has one, with its live rows alone.
func (c *Cut) moveStore(s *graph.Store, was, is *graph.Stage, topic string, write Write) error {
	if topic == c.Plan.Changelog(s) {
		return nil
	}
	var r record.Record
	m := &move.Move{From: was.Tasks, To: is.Tasks, Write: func(task int32, segment int64, key, value []byte) error {
		r.Time, r.Key, r.Value = c.Now, kv.AppendLogKey(r.Key[:0], segment, key), value
		return write(record.Partition{Topic: topic, Index: task}, &r)
	}}
	rule := s.Move(c.Plan.Layouts[s])
	if was.Tasks == is.Tasks {
		rule = func(m *move.Move, segment int64, key, value []byte) error {
			return m.Write(m.Task, segment, key, value)
		}
	}
	var err error
	for ; int(m.Task) < was.Tasks && err == nil; m.Task++ {
		err = c.moveTask(s, m, rule)
	}
	if err == nil {
		err = m.Finish()
	}
	switch {
	case errors.Is(err, move.ErrUnfinished):
		return fmt.Errorf("store %q: %w; first run the job to the end (--until-end, UntilEnd) with the tasks that it has", s.Name, err)
	case errors.Is(err, move.ErrMisplaced) && s.Scattered:
		return fmt.Errorf("store %q: %w, so its keys are not those of its processor's records, and nothing says where a row "+
			"is needed; rebuild it instead (--rebuild %[1]s)", s.Name, err)
	case err != nil:
		return fmt.Errorf("store %q: %w", s.Name, err)
	case s.Scattered && m.Doubtful() && !slices.Contains(c.Plan.Graph.Kept, s.Name):
		return fmt.Errorf("store %q is a processor's, and has too few keys or tasks to show that it keeps each row under the key of "+
			"the record that needs it; if it does, say so with --keep %[1]s or Topology.Keep, and otherwise rebuild it (--rebuild %[1]s)", s.Name)
	}
	return nil
}

func (c *Cut) moveTask(s *graph.Store, m *move.Move, rule move.Rule) error {
	old, err := c.Room.Open()
	if err != nil {
		return err
	}
	defer old.Close()
	log := record.Partition{Topic: c.Plan.Changelog(s), Index: m.Task}
	if err := old.replay(func(visit func(*record.Record) error) error { return c.Read(log, -1, visit) }); err != nil {
		return err
	}
	m.Old = old
	for _, segment := range append(slices.Clone(old.Segments()), kv.Metadata) {
		if err := old.Each(segment, func(key, value []byte) error { return rule(m, segment, key, value) }); err != nil {
			return err
		}
	}
	return nil
}

// CopyStore writes a store's live rows to the changelog that it has in another plan with as many tasks.
func (c *Cut) CopyStore(s *graph.Store, to *graph.Plan, write Write) error {
	_, stage := to.StageOf(s.Name)
	return c.moveStore(s, stage, stage, to.Changelog(s), write)
}
