package streams

import (
	"encoding/binary"
	"slices"

	"github.com/levada-streams/levada/internal/model/layout"
)

// Lagged is a record's value with those of earlier records.
type Lagged[V any] struct {
	Value V
	// Earlier has a value for each number given to RowsBack. It is absent if the key has not had that many records.
	Earlier []Maybe[V]
	// Withdrawn is as in [Framed].
	Withdrawn bool
}

// Lag gives one result for each record, in order of event time, with the earlier records of its key that a frame of [RowsBack] picks.
// With a [StoreOptions.TTL], a key starts afresh after a longer gap.
func Lag[K, V any](s Stream[K, V], name string, frame Frame) Stream[K, Lagged[V]] {
	fill := func(into, value ref, earlier []ref, withdrawn bool) {
		out := Lagged[V]{*value.(*V), make([]Maybe[V], len(earlier)), withdrawn}
		for i, e := range earlier {
			out.Earlier[i] = maybeOf[V](e)
		}
		*into.(*Lagged[V]) = out
	}
	return Stream[K, Lagged[V]]{flow: lag(s.erased(), name, frame, unchosen[Lagged[V]](), fill)}
}

func lag(s *flow, name string, frame Frame, results *codec, fill func(into, value ref, earlier []ref, withdrawn bool)) *flow {
	frame.check(s.topology(), "Lag", name, rowsBack)
	asked := frame.rows
	frame.rows = slices.Compact(slices.Sorted(slices.Values(asked)))
	return ordering{op: "Lag", name: name, frame: frame, results: results, open: func(l *timeline) orderedStep {
		return &lagging{l: l, asked: asked, fill: fill, room: results.new(), earlier: make([]ref, len(asked))}
	}}.inOrder(s)
}

// lagging is Lag in one task. An event's result has the places of its earlier records, the nearest first, as far as there are any.
// Its state counts the records before it, up to the greatest distance.
type lagging struct {
	l       *timeline
	asked   []int
	fill    func(into, value ref, earlier []ref, withdrawn bool)
	room    ref
	earlier []ref
}

func (g *lagging) outcome(_ ref, prev, e *event, _ []byte) (layout.Outcome, []byte, error) {
	if prev == nil {
		return layout.Outcome{Needs: e.Place, Result: layout.AppendPlaces(nil)}, nil, nil
	}
	distances := g.l.frame.rows
	before, _ := binary.Varint(prev.State)
	before = min(before+1, int64(distances[len(distances)-1]))
	places, _, err := layout.CutPlaces(prev.Result)
	for i := 0; i < len(places) && err == nil; i++ {
		next := prev
		if distances[i] > 1 {
			next, err = g.l.events.After(places[i])
		}
		if next != nil {
			places[i] = next.Place
		}
	}
	if len(places) < len(distances) && int64(distances[len(places)]) == before {
		places = append(places, prev.Needs) // which has been the key's first record so far
	}
	out := layout.Outcome{Needs: prev.Needs, State: binary.AppendVarint(nil, before), Result: layout.AppendPlaces(nil, places...)}
	if len(places) == len(distances) {
		out.Needs = places[len(places)-1]
	}
	return out, nil, err
}

func (g *lagging) result(e *event, of edition) (ref, error) {
	places, _, err := layout.CutPlaces(of.result)
	if err != nil {
		return nil, err
	}
	clear(g.earlier)
	for i, distance := range g.asked {
		if at := slices.Index(g.l.frame.rows, distance); at < len(places) {
			if g.earlier[i], err = g.l.valueAt(places[at]); err != nil {
				return nil, err
			}
		}
	}
	value, err := g.l.values.parse(e.Value)
	if err != nil {
		return nil, err
	}
	g.fill(g.room, value, g.earlier, of.withdrawn)
	return g.room, nil
}
