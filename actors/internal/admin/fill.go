package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/levada-streams/levada/actors/internal/deploy"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/partitions/cut"
)

// refill runs the job that fills the extent. That job keeps its own progress, so an interrupted attempt goes on where it was.
func (r *rebuilding) refill(ctx context.Context, filler *deploy.Job, next *deploy.Layout) error {
	filler.Refill = &graph.Refill{Supply: r.supply, Job: r.ID, Sinks: map[string]int{}}
	sinks, err := partitionsOf(ctx, r.Client, r.supply.Sinks...)
	for _, p := range sinks {
		filler.Refill.Sinks[p.Topic]++
	}
	own, unread := filler.Control.Manifest()
	if err := cmp.Or(err, unread); err != nil {
		return err
	}
	if own.Number == 0 {
		if err := r.setUp(ctx, filler, next); err != nil {
			return err
		}
	}
	if err := r.runToEnd(ctx, filler, "rebuilding", r.ends(false)); err != nil {
		return err
	}
	if again, err := r.level(ctx, filler); !again || err != nil {
		return err
	}
	return r.runToEnd(ctx, filler, "rebuilding", r.ends(true))
}

// setUp gives the filling job the stages that the job will have, its seeds and its first offsets. Its manifest comes last.
func (r *rebuilding) setUp(ctx context.Context, filler *deploy.Job, next *deploy.Layout) error {
	m := next.Manifest.Renewed(0)
	m.Generations, m.Rebuilt, m.IDs = nil, nil, map[string]string{}
	for topic, e := range m.Sources {
		e.Direct = 0
		m.Sources[topic] = e
	}
	made, err := r.Client.Topics(ctx, r.state().Topics...) // by an attempt that was interrupted
	if err != nil {
		return err
	}
	for topic, info := range made {
		if strings.HasSuffix(topic, "-changelog") {
			m.IDs[topic] = graph.IDText(info.ID)
		}
	}
	l, err := filler.Prepare(ctx, control.Edition{}, m, nil)
	if err == nil {
		err = filler.Create(ctx, l)
	}
	if err != nil {
		return err
	}
	kept, err := r.cutOf(ctx, next)
	if err != nil {
		return err
	}
	w, err := r.newWriter(ctx, filler)
	for _, seed := range r.supply.Seeds {
		if err == nil {
			err = w.fill(ctx, func(write cut.Write) error { return kept.CopyStore(seed, l.Plan, write) })
		}
	}
	if err == nil {
		err = w.setOffsets(ctx, r.firstOffsets(kept.Offsets).Encoded())
	}
	if err != nil {
		return err
	}
	_, err = filler.Control.Amend(ctx, control.Edition{}, l.Manifest)
	return err
}

// firstOffsets puts a source that is not read again at its end.
func (r *rebuilding) firstOffsets(kept cut.Offsets) cut.Offsets {
	offsets := cut.Offsets{}
	for p, end := range r.ends(false).Ends {
		old, begun := kept[p]
		first := cut.Offset{Next: end, Metadata: step.Metadata{Began: old.Began, Shift: old.Shift, Busy: true}}
		if starts := r.state().Starts[p.Topic]; starts != nil {
			first.Next = starts[p.Index]
		}
		if !begun {
			first.Began = new(first.Next)
		}
		offsets[p] = first
	}
	return offsets
}

// runToEnd reports progress meanwhile.
func (r *rebuilding) runToEnd(ctx context.Context, j *deploy.Job, doing string, ends *step.Run) error {
	sources := slices.Collect(maps.Keys(ends.Ends))
	left := func(ctx context.Context) (sum int64, _ error) {
		offsets, err := r.Client.LastCommitted(ctx, j.ID, sources...)
		for p, offset := range offsets {
			sum += max(ends.Ends[p]-offset.Next, 0)
		}
		return sum, err
	}
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for tick := time.Tick(progressEvery); watching.Err() == nil; {
			select {
			case <-watching.Done():
			case <-tick:
				if offsets, err := left(watching); err == nil {
					r.say("%s: %d offsets of input are left", doing, offsets)
				}
			}
		}
	})
	defer watcher.Wait()
	defer stop()
	j.Ends = ends
	if err := r.run(ctx, j); err != nil {
		return err
	}
	return j.Control.Sync(ctx)
}

// level reports whether the filling job has to run once more, and let all its partitions fall idle. It has if the job itself may have
// emitted more by time than it has: the extent would lack that, or a sink would lose it for a while. A kept operator gets the job's own time.
func (r *rebuilding) level(ctx context.Context, filler *deploy.Job) (again bool, err error) {
	_, filled, err := progressOf(ctx, filler)
	if err != nil {
		return false, err
	}
	own, err := r.ownOffsets(ctx)
	if err != nil {
		return false, err
	}
	reached := map[int32]*step.Times{}
	for p, offset := range own {
		if reached[p.Index] == nil {
			reached[p.Index] = new(step.Times)
		}
		reached[p.Index].Merge(offset.Times)
	}
	for p, offset := range filled {
		for _, n := range r.Graph.Nodes {
			time, safe := offset.Clock(n.Name)
			ahead, _ := cmp.Or(reached[p.Index], new(step.Times)).Clock(n.Name)
			if time == record.NoTime || ahead <= time || ahead == record.EndOfTime || !n.Timed {
				continue
			}
			if again = again || r.supply.Has(n); r.supply.Replays(n) {
				offset.SetClock(n.Name, ahead, safe)
			}
		}
		offset.Busy = true
		filled[p] = offset
	}
	if !again && !r.supply.ReplaysTime() {
		return false, nil
	}
	w, err := r.newWriter(ctx, filler)
	if err != nil {
		return false, err
	}
	return true, w.setOffsets(ctx, filled.Encoded())
}

// progressOf returns the layout of a job that has run, and its offsets.
func progressOf(ctx context.Context, j *deploy.Job) (*deploy.Layout, cut.Offsets, error) {
	current, err := j.Edition()
	if err != nil {
		return nil, nil, err
	}
	l, _, err := j.Stored(ctx, current)
	if err != nil {
		return nil, nil, err
	}
	offsets, err := offsetsOf(ctx, j, inputsOf(l)...)
	return l, offsets, err
}
