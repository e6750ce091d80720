package plan

import (
	"cmp"
	"fmt"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/streams"
)

// A stream has no deletions. So once a windowed table is taken as the stream of its results, a step has to ask to hear that one is gone.

// StreamedRanks returns a Top whose rows n gives as a stream, or nil. Even from final windows, a correction may push one out.
func (n *Node) StreamedRanks() *Node {
	return n.streamed(func(from *Node) bool {
		_, isTop := from.Op.(Top)
		return isTop
	})
}

// withDeletions returns the input of a sink, with a null for each result that a correction takes away.
func (l *lowering) withDeletions(sink *Node, topic string, in stream) (out stream) {
	from := cmp.Or(sink.Inputs[0].StreamedRanks(), sink.Inputs[0].streamed(func(from *Node) bool { return from.Table.final }))
	if !sink.Inputs[0].resultsOf(keepsRows) && l.canWithdraw(sink.Inputs[0], in) {
		ownKey := func(key Key, _ jsonval.Value) (Key, error) { return key, nil }
		return streams.MapValues(l.withdrawals(in, sink.resultsOf(correctsRecords), ownKey), nullIfDeleted)
	} else if from == nil {
		return in
	}
	name := fmt.Sprintf("%.50s-to-%.60s", from.Table.Name, topic)
	if l.standing[name]++; l.standing[name] > 1 {
		name += fmt.Sprint("-", l.standing[name])
	}
	graph.BuilderOf(l.Topology).Standing(&out, in, name, topic, new(jsonval.Null))
	return out
}

func nullIfDeleted(_ Key, u update) (jsonval.Value, error) {
	if u.deleted {
		return jsonval.Null, nil
	}
	return u.row, nil
}

// StaleRanks returns the Top whose rows n gives as a stream although they leave as a matter of course, or nil.
// byWindow says that it ranks each window apart, so that final windows would mend it.
func (n *Node) StaleRanks() (top *Node, byWindow bool) {
	top = n.streamed(func(from *Node) bool {
		_, isTop := from.Op.(Top)
		return isTop && (!from.Table.final || !from.Table.shared)
	})
	return top, top != nil && top.Table.shared
}

// StaleSessions returns a step whose sessions reach a sink as a stream although later ones replace them, or nil.
func (p *Plan) StaleSessions() *Node {
	replaces := func(from *Node) bool {
		a, _ := from.Op.(Aggregate)
		return a.Window != nil && a.Window.Session && !a.Window.Final
	}
	for _, n := range p.Nodes {
		if _, writes := n.Op.(Write); writes {
			if found := n.streamed(replaces); found != nil {
				return found
			}
		}
	}
	return nil
}

// streamed returns a windowed table that passes a test and whose results n gives as a stream, or nil.
func (n *Node) streamed(test func(*Node) bool) *Node {
	seen := map[*Node]bool{}
	var find func(n *Node, shape Shape) *Node
	find = func(n *Node, shape Shape) *Node {
		if n.Shape != shape || seen[n] {
			return nil
		}
		if seen[n] = true; shape == IsWindowed && test(n) {
			return n
		}
		if _, ok := n.Op.(Results); ok {
			shape = IsWindowed
		}
		for _, in := range n.Inputs {
			if found := find(in, shape); found != nil {
				return found
			}
		}
		return nil
	}
	return find(n, IsStream)
}
