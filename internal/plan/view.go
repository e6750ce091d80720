package plan

import "cmp"

// View makes a table of its input's rows. It needs a Store.
type View struct {
	// Key, if set, gives a key that no two rows share once the input is consumed, and that is not null.
	// Without it each row, and each duplicate of it, gets a key that is made of its hash.
	Key Expr
}

// Errors makes a table of the errors that stand in a View, which is its input. It needs a Store.
// A row is {"error": the message, "step": the failed node's Label, "rows": how many have it}.
type Errors struct{}

func (v View) String() string { return v.text(Expr.String) }

func (v View) text(show func(Expr) string) string {
	return "view" + cmp.Or(shown(show, "by", v.Key), " by the hash of each row")
}

func (v View) derive(n *Node) Rows {
	n.keepsChanges(v.text)
	n.Store.grows = "every row"
	return Rows{Shape: IsTable, JSONKey: compound(v.Key), Table: n.Store, Lineage: n.in().Lineage.storedAs(n.Store.Name)}
}

func (v View) lower(l *lowering, n *Node, in []*flow) flow {
	b := l.builder(n)
	placed := b.Place(n.Store.Name, in[0].asChanges(b, nil), keyOfRow(v.Key))
	return flow{table: b.View(n.Store.Name, placed), placed: placed}
}

func (Errors) String() string { return "errors that stand" }

func (Errors) derive(n *Node) Rows {
	n.Store.bound = "each until its row is taken back"
	return Rows{Shape: IsTable, Table: n.Store, Lineage: objectOf(n.Store.Name, "error", "step", "rows")}
}

func (Errors) lower(l *lowering, n *Node, in []*flow) flow {
	return flow{table: l.builder(n).Errors(n.Store.Name, in[0].placed)}
}
