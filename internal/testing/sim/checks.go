package sim

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/partitions"
)

// current reports whether a task may answer a query that allows no stale answer.
func (t *task) current() bool {
	return t.standing.Running && t.node.View.Holds(t.Task, t.Claim, t.world.Now)
}

// rows returns the task's committed part of a store, or nil if its stage does not have that.
func (t *task) rows(name string) map[string]string {
	store, stage := t.node.layout.StageOf(name)
	if stage != t.Stage {
		return nil
	}
	found, err := t.node.layout.Answerer(store)(t.stores.Store(name).Committed(), query.Everything())
	t.world.fail(err)
	rows := make(map[string]string, len(found))
	for _, row := range found {
		rows[string(row.Key)] = string(row.Value)
	}
	return rows
}

func decodeCount(value string) uint64 {
	if value == "" {
		return 0
	}
	return binary.BigEndian.Uint64([]byte(value))
}

// answerQueries reads the counts that the node may answer for. None may be less than any node has answered before.
func (n *node) answerQueries() {
	w := n.world
	for _, t := range n.tasks {
		if !t.current() {
			continue
		}
		rows := t.rows(seen)
		for _, key := range keys {
			if rows == nil || record.Place([]byte(key), t.Stage.Tasks) != t.Task.Partition {
				continue
			}
			count := decodeCount(rows[key])
			if count < w.answered[key] {
				w.fail(fmt.Errorf("%w: %v counts %d for key %s, after an answer of %d", ErrPast, t, count, key, w.answered[key]))
			}
			w.answered[key] = count
		}
	}
}

// owners returns the tasks that may answer now, on the nodes that stay.
func (w *world) owners() (tasks []*task) {
	for _, n := range w.nodes {
		for _, t := range n.tasks {
			if t.current() && n.layout == w.layout && !n.leaving {
				tasks = append(tasks, t)
			}
		}
	}
	return tasks
}

// finished reports whether all input has been committed with nothing more to come of it, and every task has an owner
// that has got that far itself: one that a zombie has fenced finds out only when it commits.
func (w *world) finished() bool {
	if w.layout.Plan == nil || w.outgrown(w.layout) || !w.kafka.Settled() {
		return false
	}
	ends := map[record.Partition]int64{}
	for _, stage := range w.layout.Stages {
		for _, f := range stage.Feeds {
			for i, log := range w.kafka.Topic(f.Topic) {
				ends[record.Partition{Topic: f.Topic, Index: int32(i)}] = log.Span().End
			}
		}
	}
	offsets, err := w.kafka.Committed(slices.Collect(maps.Keys(ends)))
	if err != nil || !partitions.Reached(w.layout.Plan, new(step.Run), offsets, ends) {
		return false
	}
	owners := w.owners()
	return len(owners) == len(w.Tasks()) && !slices.ContainsFunc(owners, func(t *task) bool {
		for _, f := range t.feeds {
			if t.committed[f.Partition].Next < ends[f.Partition] {
				return true
			}
		}
		return false
	})
}

// verify holds the committed output and the owners' state to the job's plain computation.
func (w *world) verify() error {
	output := map[string][]string{}
	for _, log := range w.kafka.Topic(out.Name) {
		fetched, err := log.Fetch(0, math.MaxInt)
		if err != nil {
			return err
		}
		for r := range fetched.Batch.All() {
			output[string(r.Key)] = append(output[string(r.Key)], string(r.Value))
		}
	}
	want, err := w.job.check(w.job.input, output)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrWrong, err)
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		got := map[string]string{}
		for _, t := range w.owners() {
			for key, value := range t.rows(name) {
				if got[key] = value; name == seen {
					got[key] = fmt.Sprint(decodeCount(value))
				}
			}
		}
		if !maps.Equal(got, want[name]) {
			return fmt.Errorf("%w: store %s holds %v, and should hold %v", ErrWrong, name, got, want[name])
		}
	}
	return nil
}

// describe says what each node is doing.
func (w *world) describe() string {
	var b strings.Builder
	for _, n := range w.nodes {
		fmt.Fprintf(&b, "\n%v: duties %v", n, n.View.Duties)
		for _, t := range n.tasks {
			status := t.core.Status()
			fmt.Fprintf(&b, "\n\t%v: %s, lag %d, at %v. %s", t.Task, status.Phase, status.Lag, t.committed, status.Waiting)
		}
	}
	return b.String()
}
