package plan

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// describeRows tells the graph which of its sinks hold the rows of a table, which they are written as a stream of changes to.
func (p *Plan) describeRows(g *graph.Graph) {
	for _, sink := range g.Nodes {
		if sink.Output == nil || len(sink.Output.Topics) != 1 {
			continue
		}
		var shapes []Shape
		namesWindows := false
		for _, n := range p.Nodes {
			if w, ok := n.Op.(Write); ok && w.Topic == sink.Output.Topics[0] {
				shapes, namesWindows = append(shapes, n.in().Shape), namesWindows || n.in().Shape != IsStream
			} else if to, ok := n.Op.(Publish); ok && to.Topic == sink.Output.Topics[0] {
				shapes = append(shapes, to.shapeOfRecords(n.in().Shape))
			}
		}
		sink.Output.Rows, sink.Output.Windowed = len(shapes) > 0 && !slices.Contains(shapes, IsStream), slices.Contains(shapes, IsWindowed)
		if namesWindows {
			sink.Output.Window = windowIn(sink.Output.Topics[0])
		}
	}
}

// shapeOfRecords is IsTable if a record's key alone says which row it is.
func (p Publish) shapeOfRecords(in Shape) Shape {
	if in == IsTable || in == IsWindowed && p.Key != nil {
		return IsTable
	}
	return IsStream
}

// windowIn undoes namingWindows.
func windowIn(topic string) func(*record.Record) (start, end int64, ok bool) {
	return func(r *record.Record) (start, end int64, ok bool) {
		if start, end, ok = record.WindowOf(r.Headers, topic); ok {
			return start, end, true
		}
		from, to := gjson.GetBytes(r.Value, "window_start"), gjson.GetBytes(r.Value, "window_end")
		return from.Int(), to.Int(), from.Type == gjson.Number && to.Type == gjson.Number
	}
}
