package plan

// A stream has no deletions. So once a windowed table is taken as the stream of its results, only an aggregate hears that one is gone.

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
