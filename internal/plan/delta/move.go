package delta

import (
	"bytes"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/move"
)

// These rules say where each row of a store goes when the number of its tasks changes.

// The kinds of store.
const (
	groupKind  = "groups of changes"
	joinKind   = "join of changes"
	overKind   = "ordered changes"
	copiesKind = "copies"
	valuesKind = "values"
)

var (
	choresPrefix = []byte("chores")
	tagged       = layout.After(1, layout.Escaped)
)

// owners has for each kind the Owner of each segment, and under kv.Metadata that of a chore's id.
var owners = map[string]map[int64]layout.Owner{
	groupKind: {
		sumSegment: layout.Whole, shownSegment: layout.Whole, collectionSegment: tagged, distinctSegment: layout.Escaped,
		lossSegment: layout.Whole, kv.Metadata: layout.Whole,
	},
	joinKind:   {kv.Plain: tagged},
	overKind:   {kv.Plain: tagged, peersSegment: tagged, kv.Metadata: tagged},
	copiesKind: {kv.Plain: layout.Whole},
}

func moveRule(kind string) func(graph.Layout) move.Rule {
	rule := func(m *move.Move, segment int64, key, value []byte) error {
		switch owner := owners[kind][segment%segmentsPerSpan]; {
		case kind == valuesKind:
			return m.Write(0, segment, key, value)
		case segment != kv.Metadata:
			return owner.Move(m, segment, key, value)
		case owner == nil: // a join's, which no other change may overtake
			return move.ErrUnfinished
		default:
			return layout.After(len(choresPrefix)+layout.TimeSize, owner).Move(m, segment, key, value)
		}
	}
	return func(graph.Layout) move.Rule { return rule }
}

// withRivals adds rivalSegment to the rule of a table.
func withRivals(table func(graph.Layout) move.Rule) func(graph.Layout) move.Rule {
	others := table(graph.Layout{})
	rule := func(m *move.Move, segment int64, key, value []byte) error {
		switch {
		case segment != rivalSegment:
			return others(m, segment, key, value)
		case bytes.HasPrefix(tagged(key), []byte{hashedKey}): // which does not say whose it is
			return move.ErrUnfinished
		}
		return tagged.Move(m, segment, key, value)
	}
	return func(graph.Layout) move.Rule { return rule }
}
