package plan

import (
	"slices"

	"github.com/levada-streams/levada/internal/lang/expression"
)

// fieldUse has the fields of some values that a job reads. all says that it may need any, as when it writes a value whole.
type fieldUse struct {
	all   bool
	names []string
}

func (u *fieldUse) has(name string) bool { return u.all || slices.Contains(u.names, name) }

// read adds what some expressions take from a variable. Any may be nil.
func (u *fieldUse) read(v expression.Variable, all ...Expr) {
	for _, e := range all {
		if e == nil || !e.Reads(v) {
			continue
		}
		known, ok := e.(*expression.Expression)
		if !ok {
			u.all = true
			return
		}
		for _, p := range known.Paths() {
			if p.Root == v && len(p.Fields) == 0 {
				u.all = true
			} else if p.Root == v {
				u.names = append(u.names, p.Fields[0].Name)
			}
		}
	}
}

// usedFields follows the values of a scan down to the steps that make others from them.
func usedFields(scan *Node, s *Source) *fieldUse {
	u, carries := new(fieldUse), map[*Node]bool{scan: true}
	u.read(expression.Value, s.Key, s.Time)
	for _, n := range scan.plan.Nodes {
		for side, in := range n.Inputs {
			if carries[in] && u.note(n.Op, side) {
				carries[n] = true
			}
		}
	}
	return u
}

// note adds what op reads of one of its inputs, and reports whether it passes those values on.
func (u *fieldUse) note(op Op, side int) (passes bool) {
	switch op := op.(type) {
	case Union, Named, Latest:
		return true
	case Filter:
		u.read(expression.Value, op.Keep)
		return true
	case KeyBy:
		u.read(expression.Value, op.Key)
		return true
	case Project:
		u.read(expression.Value, op.Value)
	case Unnest:
		u.read(expression.Value, op.List)
	case Aggregate:
		u.aggregated(op.Fields)
	case Group:
		u.read(expression.Value, op.By)
		u.aggregated(op.Fields)
	case LookUp:
		u.joined(op.Join, side)
	case JoinTables:
		u.joined(op.Join, side)
	default:
		u.all = true
	}
	return false
}

func (u *fieldUse) aggregated(fields Fields) {
	for _, f := range fields {
		u.read(expression.Value, f.Of, f.By, f.Where)
	}
}

func (u *fieldUse) joined(j Join, side int) {
	if u.all = u.all || j.Value == nil; side == 0 {
		u.read(expression.Value, j.On)
		u.read(expression.Left, j.Value)
	} else {
		u.read(expression.Right, j.Value)
	}
}
