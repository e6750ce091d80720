package lower

import (
	"slices"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// relation returns the rows of a Scan in the shape that they have.
func (l *Lowering) relation(s algebra.Scan, needed algebra.Set) rows {
	out, used := rows{columns: needed.Pick(s.Columns), at: scalar.Layout{}, node: s.Relation.Node}, l.Reads[s.Relation]
	for i, c := range s.Columns {
		if out.at[c.Column] = s.Relation.Columns[i].Place; needed.Holds(c) && !slices.Contains(used, i) {
			used = append(used, i)
		}
	}
	l.Reads[s.Relation] = used
	return out
}

func (l *Lowering) scan(s algebra.Scan, needed algebra.Set) rows {
	out := l.relation(s, needed)
	if out.node.Shape == plan.IsGlobal {
		l.refuse(-1, "%q is a global table, which can only be joined FOR SYSTEM_TIME AS OF PROCTIME(): to use it here, take that option out", s.Relation.Name)
	}
	if l.updates = l.updates || out.node.Shape != plan.IsStream; s.AsChanges && out.node.Shape == plan.IsStream {
		return l.asChanges(out)
	} else if !out.isTable() {
		return out
	}
	// Even reading a column can fail, so a table becomes changes at once.
	if out.reads(expression.Key) {
		return l.asChanges(out)
	}
	out.node = l.add(plan.ToChanges{}, out.node)
	return out
}

func (l *Lowering) values(v algebra.Values, needed algebra.Set) rows {
	var op plan.Values
	for _, row := range v.Rows {
		var defs []algebra.Def
		for i, c := range v.Columns {
			if needed.Holds(c) {
				defs = append(defs, algebra.Def{Column: c, Expr: row[i]})
			}
		}
		op.Rows = append(op.Rows, rows{}.object(scalar.Stored, defs))
	}
	return objectsOf(l.addStore(l.storeName("values"), op), needed.Pick(v.Columns))
}

func (l *Lowering) union(u algebra.Union, arms []rows) rows {
	var nodes []*plan.Node
	for i, arm := range arms {
		if arm.isTable() {
			arm = l.asChanges(arm)
		}
		nodes = append(nodes, l.built(l.project(arm, u.Arm(i), algebra.SetOf(u.Columns...))).node)
	}
	return objectsOf(l.add(plan.Union{}, nodes...), u.Columns)
}
