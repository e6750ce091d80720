package plan

import (
	"strings"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/plan/delta"
)

// Values gives constant rows, as changes. It has no input, and needs a Store.
type Values struct{ Rows []Expr }

func (v Values) String() string { return v.text(Expr.String) }

func (v Values) text(show func(Expr) string) string {
	var rows []string
	for _, e := range v.Rows {
		rows = append(rows, show(e))
	}
	return "values " + strings.Join(rows, ", ")
}

func (v Values) derive(n *Node) Rows {
	n.Store.bound = "only that it has given them"
	return n.keepsChanges(v.text)
}

func (v Values) lower(l *lowering, n *Node, _ []*flow) flow {
	return flow{delta: l.builder(n).Values(n.Store.Name, len(v.Rows), func(i int64) (delta.Row, error) { return v.Rows[i].Eval(expression.Scope{}) })}
}
