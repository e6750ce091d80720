package lower

import (
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// history is how long a table keeps its earlier rows, beyond the delay of a stream that is joined with them.
const history = 24 * time.Hour

// lookUp lowers a join FOR SYSTEM_TIME AS OF.
func (l *Lowering) lookUp(j algebra.Join, r *rel, needed algebra.Set) rows {
	table := r.Inputs[1].Op.(algebra.Scan)
	// A source has all its columns in its value, so a table's rows are read as they are stored. So are records that need not travel.
	left, right := l.lower(r.In(), needed), l.relation(table, needed)
	if right.node.Shape != plan.IsGlobal || !left.areValues() {
		left = l.built(left)
	}
	parts, rest := keyParts(j.On, table, r)
	out := bothSides(left, right)
	out.node = left.node // if it is refused
	if left.node.Shape != plan.IsStream {
		l.refuse(j.AsOf.Pos, "FOR SYSTEM_TIME AS OF joins records that are only ever added, but the rows of the other side can change: leave it out")
		return out
	} else if slices.Contains(parts, nil) {
		l.refuse(j.AsOf.Pos, "FOR SYSTEM_TIME AS OF needs an equality in ON for each column of the PRIMARY KEY of %q", table.Relation.Name)
		return out
	} else if right.node.Shape == plan.IsGlobal && j.AsOf.EventTime {
		l.refuse(j.AsOf.Pos, "%q is a global table, which has only the rows that it has now: write FOR SYSTEM_TIME AS OF PROCTIME()", table.Relation.Name)
		return out
	}

	// A PRIMARY KEY need not be the records' own key. If a task found that out only as it read them, the others would have
	// joined without those rows by then.
	if scan, ok := table.Relation.Node.Op.(*plan.Scan); ok && scan.As == plan.IsTable && scan.Keyed {
		scan.Read.Forward = true
	}
	op := plan.LookUp{Join: plan.Join{Kind: "inner", On: left.key(parts)}}
	if j.Kind == plan.LeftJoin {
		op.Kind = "left"
	}
	if t := table.Relation.Time; j.AsOf.EventTime && t != nil && right.node.Shape == plan.IsTable {
		op.Grace = roundUp(t.Delay)
		options := &right.node.Table.Options
		options.History = max(options.History, history+op.Grace+roundUp(r.In().Delay))
	}
	out.node, out.finish = nil, func(value plan.Expr) *plan.Node {
		op.Name, op.Value = l.storeName("join"+subject(r.Inputs[1])), value
		if op.Grace > 0 {
			return l.addStore(op.Name, op, left.node, right.node)
		}
		return l.Plan.Add(plan.Node{Op: op, Inputs: []*plan.Node{left.node, right.node}, Name: op.Name, Label: l.Name, Where: l.Where})
	}
	switch {
	case rest == nil:
	case j.Kind == plan.InnerJoin:
		return l.filter(out, scalar.And(rest...))
	default:
		found := scalar.And(scalar.Not(scalar.IsNull(table.Key()[0])), scalar.And(rest...))
		out.defs = algebra.Substitution{}
		for _, c := range right.columns {
			out.defs[c.Column] = scalar.Case(found, c, scalar.Null(c.Type))
		}
	}
	return out
}

// keyParts returns what the left side equates with each column of the table's key, or nil, and the rest of the condition.
func keyParts(on *expr, table algebra.Scan, join *rel) (parts, rest []*expr) {
	key := table.Key()
	if on.Equal(scalar.False) { // which has swallowed the equalities
		return algebra.Map(key, func(c *expr) *expr { return scalar.Null(c.Type) }), nil
	}
	parts = make([]*expr, len(key))
	_, rest = algebra.Split(on.Conjuncts(), func(c *expr) bool {
		a, b, _, ok := c.Equality()
		if ok && join.Inputs[1].Has.ReadBy(a) {
			a, b = b, a
		}
		if !ok || join.Inputs[1].Has.ReadBy(a) {
			return false
		}
		i := slices.IndexFunc(key, withoutWidening(b).Equal)
		if i < 0 || parts[i] != nil {
			return false
		}
		parts[i] = a
		return true
	})
	return parts, rest
}

// withoutWidening takes off a cast that leaves the key form as it is.
func withoutWidening(e *expr) *expr {
	if e.Kind != scalar.IsCall || e.Name != "cast" || e.CanFail() {
		return e
	}
	from := e.Args[0].Type.Base()
	if (from.IsInteger() || from == scalar.Numeric) && (e.Type.IsInteger() || e.Type == scalar.Numeric) || from == scalar.Varchar && e.Type == scalar.Text {
		return e.Args[0]
	}
	return e
}
