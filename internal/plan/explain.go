package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/levada-streams/levada/internal/lang/jsontype"
)

// Explain gives each node a numbered line, and below it what the node gives and keeps.
func (p *Plan) Explain() string {
	var b strings.Builder
	for i, n := range p.Nodes {
		fmt.Fprintf(&b, "%d. ", i+1)
		if n.Name != "" {
			b.WriteString(n.Name + ": ")
		}
		b.WriteString(n.Op.String() + "\n   ")
		var inputs []string
		for _, in := range n.Inputs {
			inputs = append(inputs, strconv.Itoa(slices.Index(p.Nodes, in)+1))
		}
		if inputs != nil {
			fmt.Fprintf(&b, "from %s, ", strings.Join(inputs, " and "))
		}
		fmt.Fprintf(&b, "gives a %v", n.Shape)
		if n.Store != nil {
			b.WriteString(", keeps " + n.Store.lifetime())
		}
		if b.WriteByte('\n'); n.Types.Value.Kinds() != jsontype.All && p.SQL == nil { // whose own types say more
			fmt.Fprintf(&b, "   key %v, value %v\n", n.Types.Key, n.Types.Value)
		}
	}
	return b.String()
}

// clause returns a word and an expression for Op.String, or nothing if that is absent.
func clause(word string, e Expr) string {
	if e == nil {
		return ""
	}
	return " " + word + " " + e.String()
}
