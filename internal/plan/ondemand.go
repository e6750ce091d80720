package plan

// OnDemand gives its first input as changes, but lets the errors in it stand only while the second has a row that Asks is true for.
// So a subquery fails only if its result is needed. It needs a Store.
type OnDemand struct{ Asks Expr }

func (d OnDemand) String() string { return d.text(Expr.String) }

func (d OnDemand) text(show func(Expr) string) string {
	return "hold errors back until there is a row" + shown(show, "where", d.Asks)
}

func (d OnDemand) derive(n *Node) Rows {
	n.Store.bound = "each error until its row is taken back"
	return n.keepsChanges(d.text).made(n.in().Lineage)
}

func (d OnDemand) lower(l *lowering, n *Node, in []*flow) flow {
	b := l.builder(n)
	return flow{delta: b.OnDemand(n.Store.Name, in[0].asChanges(b, nil), in[1].asChanges(b, nil), onRow(d.Asks))}
}

// isOnDemand reports whether n is part of a subquery whose failures may not count. Its rows must then be there all the same.
func (p *Plan) isOnDemand(n *Node) (found bool) {
	for _, asker := range p.Nodes {
		if _, ok := asker.Op.(OnDemand); ok && asker.Label == n.Label {
			asker.Inputs[0].climb(map[*Node]bool{}, func(part *Node) []*Node {
				found = found || part == n
				return part.Inputs
			})
		}
	}
	return found
}
