package plan

import "github.com/levada-streams/levada/streams"

// Latest makes a table of each key's latest value in a stream. Null deletes.
type Latest struct{}

func (Latest) String() string { return "latest" }

func (Latest) derive(n *Node) Rows {
	in := n.in().Lineage
	in.describePlaces(n.Store.meaning, "")
	in.describeValues(n.Store.meaning, "value")
	return n.in().stored(IsTable, n.Store, in.storedAs(n.Name))
}

func (Latest) lower(_ *lowering, n *Node, in []*flow) flow {
	if in[0].changes != nil {
		return flow{table: streams.FromChanges(*in[0].changes, n.Name)}
	}
	return flow{table: streams.FromChanges(streams.MapValues(in[0].stream, nullAsAbsent), n.Name)}
}
