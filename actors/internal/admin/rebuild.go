package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/levada-streams/levada/actors/internal/deploy"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// A Runner runs a job to an end on this node alone: the job that fills a rebuild, or the one that is rebuilt.
type Runner func(ctx context.Context, j *deploy.Job) error

// rebuilding is a change that package graph describes at its Supply.
type rebuilding struct {
	*change
	supply *graph.Supply
	run    Runner
}

// rebuild goes on with an interrupted attempt at the same request, or else begins anew.
func (c *change) rebuild(ctx context.Context, request graph.Request, run Runner) (err error) {
	r, state := &rebuilding{change: c, run: run}, c.state()
	if state == nil || state.Request == nil || state.Request.Sum != request.Sum {
		if state, err = r.plan(ctx, request); err != nil {
			return err
		}
	} else if err := r.resume(); err != nil {
		return err
	}
	next, err := r.next(ctx, state, nil)
	if err != nil {
		return err
	}
	if r.sayPlan(state); c.DryRun {
		return nil
	}
	if state != c.state() {
		if err := c.begin(ctx, r.withTopics(*state, next)); err != nil {
			return err
		}
	}
	filler := c.Sibling(r.fillerID(), filepath.Join(c.Dir, deploy.RebuildFolder, r.fillerID()))
	if filler.Control, err = control.Open(ctx, c.Client, filler.ID, c.TopicSettings); err != nil {
		return err
	}
	defer filler.Control.Close()
	if err = r.refill(ctx, filler, next); err == nil {
		err = r.askAboutStrangers(ctx)
	}
	if err != nil {
		return fmt.Errorf("the rebuild has stopped before its switch, and the old state is whole: %w", err)
	}
	if err := r.switchOver(ctx, filler); err != nil {
		return err
	}
	return c.finishRebuild(ctx, run)
}

// resume finds the supply of the change in the manifest.
func (r *rebuilding) resume() error {
	extent, err := r.Graph.ExtentOf(r.state().Parts, r.current.Manifest)
	if err == nil {
		r.supply = extent.Supply(r.state().Short)
	}
	return err
}

func (r *rebuilding) fillerID() string { return graph.GenerationID(r.ID, r.state().Generation) }

// next returns the job's layout after the switch. filled is the manifest of the job that has filled it, once there is one.
func (r *rebuilding) next(ctx context.Context, state *graph.Change, filled *graph.Manifest) (*deploy.Layout, error) {
	base := r.supply.Renew(r.current.Manifest, state.Generation)
	if state == r.state() { // its topics may hold records by now
		made, err := r.Client.Topics(ctx, state.Topics...)
		if err != nil {
			return nil, err
		}
		for topic, info := range made {
			if slices.Contains(base.TopicsOf(r.ID, state.Generation), topic) {
				base.IDs[topic] = graph.IDText(info.ID)
			}
		}
	}
	for _, n := range r.Graph.Nodes {
		if filled != nil && isSource(n) && r.supply.Owns(n) {
			base.Sources[n.Input.Topic] = filled.Sources[n.Input.Topic]
		}
	}
	return r.Prepare(ctx, r.current, base, r.supply.Extent)
}

func isSource(n *graph.Node) bool {
	return n.Input != nil && n.Input.Shuffle == nil && n.Input.Global == nil
}

// withTopics lists all that the filling job may make.
func (r *rebuilding) withTopics(state graph.Change, next *deploy.Layout) graph.Change {
	filler := graph.GenerationID(r.ID, state.Generation)
	state.Topics = slices.Concat(next.Manifest.TopicsOf(r.ID, state.Generation), next.Manifest.Renewed(state.Generation).TopicsOf(r.ID, state.Generation))
	for _, sink := range r.supply.Sinks {
		state.Topics = append(state.Topics, graph.Diverted(filler, sink))
	}
	slices.Sort(state.Topics)
	state.Topics, state.Groups = append(slices.Compact(state.Topics), control.TopicOf(filler)), []string{filler}
	return state
}

func (r *rebuilding) sayPlan(state *graph.Change) {
	var from []string
	for _, s := range r.supply.Seeds {
		from = append(from, "the rows of "+s.Name)
	}
	slices.Sort(from)
	for _, topic := range slices.Sorted(maps.Keys(state.Starts)) {
		var count int64
		for i, start := range state.Starts[topic] {
			count += state.Ends[topic][i] - start
		}
		from = append(from, fmt.Sprintf("%d offsets of %s", count, topic))
	}
	r.say("to rebuild: %s, from %s", listOr(r.supply.Stores, "no store"), listOr(from, "no input"))
	kept := slices.DeleteFunc(slices.Sorted(maps.Keys(r.current.Manifest.Stores)), func(name string) bool { return slices.Contains(r.supply.Stores, name) })
	if len(kept) > 0 {
		r.say("to leave alone: %s", strings.Join(kept, ", "))
	}
	if len(state.Cut) > 0 {
		r.say("to go without: what is no longer in %s", strings.Join(state.Cut, ", "))
	}
	for _, topic := range r.supply.Sinks {
		r.say("to write to %s: %s", topic, r.sinkOf(topic).gets())
	}
}

// finishRebuild does all that follows the switch.
func (c *change) finishRebuild(ctx context.Context, run Runner) error {
	r := &rebuilding{change: c, run: run}
	l, err := c.Prepare(ctx, c.current, c.current.Manifest, nil)
	if err == nil {
		err = r.resume()
	}
	if err != nil {
		return fmt.Errorf("a rebuild of this job has switched, and only the version that it was made for can finish it: %w", err)
	}
	if err := errors.Join(c.Control.RecordRun(ctx, c.Graph.Version(), c.current.Number), c.settle(ctx)); err != nil {
		return err
	}
	if state := *c.state(); !state.Published {
		if err := r.correctSinks(ctx); err != nil {
			return err
		}
		state.Published = true // the next run may write newer rows
		if err := c.amend(ctx, c.current.Manifest, &state); err != nil {
			return err
		}
	}
	r.adoptFiles()
	if err := r.catchUp(ctx, l); err != nil {
		return err
	}
	if c.current, err = c.Control.Manifest(); err != nil || c.state() == nil { // that run may have amended it
		return err
	}
	if err := c.finish(ctx); err != nil {
		return err
	}
	c.say("rebuilt")
	return nil
}

// adoptFiles spares this node the replay of what it has just filled. A file that is left behind is replayed.
func (r *rebuilding) adoptFiles() {
	folder := filepath.Join(r.Dir, deploy.RebuildFolder)
	paths, _ := deploy.StateFiles(filepath.Join(folder, r.fillerID()), func(store string) bool { return slices.Contains(r.supply.Stores, store) })
	for _, path := range paths {
		_ = os.Rename(path, filepath.Join(r.Dir, filepath.Base(path)))
	}
	_ = os.RemoveAll(folder)
}

// catchUp brings what was kept to the end at which the extent is, unless it is there or shares no input with that.
func (r *rebuilding) catchUp(ctx context.Context, l *deploy.Layout) error {
	if !slices.ContainsFunc(r.Graph.Nodes, func(n *graph.Node) bool { return isSource(n) && r.supply.Replays(n) && !r.supply.Owns(n) }) {
		return nil
	}
	if drained, err := r.Drained(ctx, inputsOf(l)...); err != nil || drained && !r.supply.ReplaysTime() {
		return err
	}
	own := r.Sibling(r.ID, r.Dir)
	own.Control, own.Generation, own.Refill = r.Control, r.state().Generation, &graph.Refill{Supply: r.supply}
	if err := r.runToEnd(ctx, own, "catching up", r.ends(r.supply.ReplaysTime())); err != nil {
		return err
	}
	return r.Control.Sync(ctx)
}

// ends returns where both runs stop.
func (r *rebuilding) ends(idle bool) *step.Run {
	run := &step.Run{Ends: map[record.Partition]int64{}, EndTime: r.state().EndTime, Idle: idle}
	for topic, ends := range r.state().Ends {
		for i, end := range ends {
			run.Ends[record.Partition{Topic: topic, Index: int32(i)}] = end
		}
	}
	return run
}
