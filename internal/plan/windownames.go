package plan

import (
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/streams"
)

// namingWindows has the records of s name their windows in a header, for a reader of topic, which sees only their plain keys.
// It spares those whose values say enough, if that is not nil.
func namingWindows[V any](s streams.Stream[WindowKey, V], topic string, saysEnough func(V) bool) streams.Stream[WindowKey, V] {
	graph.SetHeaders(s, func(key, value any, headers []record.Header) []record.Header {
		if v, _ := value.(*V); saysEnough != nil && saysEnough(*v) {
			return withoutWindow(headers)
		}
		w, _ := key.(*WindowKey)
		return record.WithWindow(headers, w.Start.UnixMilli(), w.End.UnixMilli(), topic)
	})
	return s
}

// withoutWindow drops the header that an earlier step's window has left, which a reader would take for the record's own.
func withoutWindow(headers []record.Header) []record.Header {
	names := func(h record.Header) bool { return h.Key == record.WindowHeader }
	if !slices.ContainsFunc(headers, names) {
		return headers
	}
	return slices.DeleteFunc(slices.Clone(headers), names)
}

// MirrorsTable says whether a topic has one row for each key, even if its values name windows.
func (p *Plan) MirrorsTable(topic string) bool {
	var shapes []Shape
	for _, n := range p.Nodes {
		if w, ok := n.Op.(Write); ok && w.Topic == topic {
			shapes = append(shapes, n.in().Shape)
		} else if to, ok := n.Op.(Publish); ok && to.Topic == topic && (to.Key != nil || n.in().Shape != IsStream) {
			shapes = append(shapes, IsTable) // the key has any window
		}
	}
	return slices.Equal(slices.Compact(shapes), []Shape{IsTable})
}
