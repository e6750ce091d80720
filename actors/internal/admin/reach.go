package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/cut"
	"github.com/levada-streams/levada/partitions/supervisor"
)

// reach is how much of one source a rebuild can read.
type reach struct {
	source       *graph.Node
	starts, ends []int64
	// lack says what the job has read and the topic no longer has, or is empty.
	lack      string
	compacted bool
}

// plan finds the supply of a request, and the offsets between which its sources are read.
func (r *rebuilding) plan(ctx context.Context, request graph.Request) (*graph.Change, error) {
	extent, err := r.Graph.ExtentOf(request.Names, r.current.Manifest)
	if err := cmp.Or(err, r.current.Manifest.RefuseReused(request)); err != nil {
		return nil, err
	}
	if _, err := r.Sources(ctx); err != nil {
		return nil, err
	}
	if err := r.skipTakenGenerations(ctx, graph.Rebuild); err != nil {
		return nil, err
	}
	offsets, err := offsetsOf(ctx, r.Job, slices.Collect(maps.Keys(r.current.Manifest.Sources))...)
	if err != nil {
		return nil, err
	}
	state := &graph.Change{
		Kind: graph.Rebuild, Generation: r.nextGeneration(), Request: &request, Parts: extent.Names, Starts: map[string][]int64{}, Ends: map[string][]int64{},
	}
	// Time that has been ended stays so for the state that is kept, which can take no more input.
	sources := slices.DeleteFunc(slices.Clone(r.Graph.Nodes), func(n *graph.Node) bool { return !isSource(n) })
	ended := slices.ContainsFunc(slices.Collect(maps.Values(offsets)), func(o cut.Offset) bool { return o.Time != nil && *o.Time == record.EndOfTime })
	stays := ended && slices.ContainsFunc(sources, func(n *graph.Node) bool { return !extent.Owns(n) })
	state.EndTime = stays || ended && r.CloseWindows

	var reaches []reach
	var short []string
	for _, n := range sources {
		one, err := r.reachOf(ctx, n, offsets, stays)
		if err != nil {
			return nil, err
		}
		if reaches = append(reaches, one); one.lack != "" && !request.Since.IsZero() {
			short = append(short, n.Input.Topic)
		}
	}
	r.supply, state.Short = extent.Supply(short), short
	skips := map[string]string{}
	for _, one := range reaches {
		topic, began := one.source.Input.Topic, slices.Clone(one.starts)
		if state.Ends[topic] = one.ends; !r.supply.Replays(one.source) {
			continue
		}
		if err := r.replay(ctx, one, state); err != nil {
			return nil, err
		}
		if slices.Contains(state.Cut, topic) || !slices.Equal(began, state.Starts[topic]) {
			skips[topic] = fmt.Sprint(topic, state.Starts[topic])
		}
	}
	state.Partial = r.supply.PartialStores(skips)
	return state, r.supply.CheckPartial(request, r.current.Manifest, skips)
}

func (r *rebuilding) reachOf(ctx context.Context, n *graph.Node, offsets cut.Offsets, noFurther bool) (reach, error) {
	topic, one := n.Input.Topic, reach{source: n}
	spans, err := spansOf(ctx, r.Client, topic)
	if err != nil {
		return one, err
	}
	settings, err := r.Client.TopicConfig(ctx, topic)
	one.compacted = strings.Contains(settings["cleanup.policy"], "compact")
	for i := int32(0); int(i) < len(spans) && err == nil; i++ {
		p := record.Partition{Topic: topic, Index: i}
		offset, begun := offsets[p]
		span, start, end := spans[p], int64(0), spans[p].End
		switch {
		case !begun:
			start, err = r.firstStart(ctx, n, p, span)
		case offset.Began != nil:
			start = *offset.Began
		case n.Input.Start != graph.Start{} && int(i) < r.current.Manifest.Sources[topic].Original:
			start = -1
		}
		if start < 0 {
			one.lack = fmt.Sprintf("the job has no record of where it began to read %v", p)
		} else if start < span.Start {
			one.lack = fmt.Sprintf("offsets %d to %d of %v have been deleted", start, span.Start-1, p)
		}
		if noFurther && begun {
			end = max(offset.Next, span.Start)
		}
		one.starts, one.ends = append(one.starts, max(start, span.Start)), append(one.ends, end)
	}
	return one, err
}

// firstStart is where a run would begin in a partition that the job has never read.
func (r *rebuilding) firstStart(ctx context.Context, n *graph.Node, p record.Partition, span record.Span) (int64, error) {
	if e, known := r.current.Manifest.Sources[p.Topic]; known && int(p.Index) >= e.Original {
		return span.Start, nil
	}
	return supervisor.StartOf(p, n.Input.Start, span).Run(r.Server(ctx, nil))
}

// replay notes where a source is read again from. A table is read whole, since any of its rows may be old.
func (r *rebuilding) replay(ctx context.Context, one reach, state *graph.Change) error {
	topic, since, table := one.source.Input.Topic, state.Request.Since, r.supply.AsTable(one.source)
	if _, known := r.current.Manifest.Sources[topic]; one.lack == "" && one.compacted && !table && known {
		one.lack = fmt.Sprintf("topic %q is compacted, and may have dropped any record", topic)
	}
	if one.lack != "" {
		if state.Cut = append(state.Cut, topic); since.IsZero() {
			return fmt.Errorf("the input no longer reaches back far enough to rebuild %s: %s; nothing has been changed; "+
				"to accept results that count only the records from some time on, add --since TIME (Config.RebuildSince)",
				strings.Join(state.Request.Names, ", "), one.lack)
		}
	}
	if state.Starts[topic] = one.starts; since.IsZero() || table {
		return nil
	}
	return r.skipTo(ctx, topic, one, since)
}

func (r *rebuilding) skipTo(ctx context.Context, topic string, one reach, since time.Time) error {
	found, err := r.Client.OffsetsAt(ctx, since.UnixMilli(), kafka.PartitionsOf(topic, len(one.starts))...)
	for p, offset := range found {
		one.starts[p.Index] = min(max(one.starts[p.Index], offset), one.ends[p.Index])
	}
	return err
}
