// Package lower turns relational algebra into nodes of a plan.
//
// Rows that are only ever added stay a stream, and take the same operators as a pipeline file's would. Others become changes.
// A projection adds no node of its own: it is computed by the operator before it or after it.
package lower

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// MaxStores is how many operators with state one query may have. Each costs topics.
const MaxStores = 200

type (
	rel  = algebra.Rel
	expr = scalar.Expr
)

// Lowering lowers one query.
type Lowering struct {
	Plan *plan.Plan
	IDs  *algebra.IDs
	// Name is the view's, and Where its place in the user's file.
	Name, Where string
	// EmitOnClose has windows give their results only when they close.
	EmitOnClose bool
	// ForSink leaves the results of windows as they are, so that nothing need keep them: a stream if they are final, and else a windowed table.
	ForSink bool
	// Reads is set by Lower to the columns that are used of each relation.
	Reads map[*algebra.Relation][]int

	shared map[*algebra.Shared]rows
	// sharedNeeds has the columns that are read of each.
	sharedNeeds map[*algebra.Shared]algebra.Set
	ends        map[*rel]Ends
	stores      int
	// last is the step above which there are only filters and projections.
	last *rel
	// updates says that some rows may be replaced after they have been given.
	updates bool
	mistake *syntax.Error
}

// Lower adds the nodes for r, and returns the one that gives objects of the columns, with the place of each.
func (l *Lowering) Lower(r *rel, columns []algebra.Column) (*plan.Node, scalar.Layout, error) {
	l.Reads, l.shared, l.sharedNeeds = map[*algebra.Relation][]int{}, map[*algebra.Shared]rows{}, needsOfShared(r)
	l.last, l.ends = lastStep(r), map[*rel]Ends{}
	result := l.lower(r, algebra.SetOf(columns...))
	result.columns = columns
	if result.node != nil && result.node.Shape == plan.IsWindowed && !l.ForSink {
		result = l.asChanges(result)
	}
	if result = l.built(result); l.EmitOnClose && l.updates {
		l.refuse(-1, "EMIT ON WINDOW CLOSE gives each row once, but the rows of this query can change: "+
			"its last step must be a GROUP BY the windows of a column that has a WATERMARK")
	}
	if l.mistake != nil {
		return nil, nil, l.mistake
	}
	return result.node, result.at, nil
}

func lastStep(r *rel) *rel {
	switch r.Op.(type) {
	case algebra.Project, algebra.Filter:
		return lastStep(r.In())
	}
	return r
}

func (l *Lowering) refuse(pos int32, format string, args ...any) {
	if l.mistake == nil {
		l.mistake = syntax.Errorf(pos, format, args...)
	}
}

// lower returns the rows of r, with those of the needed columns that it has.
func (l *Lowering) lower(r *rel, needed algebra.Set) (out rows) {
	below := needed.Union(algebra.Reads(algebra.Exprs(r.Op)...))
	input := func(in *rel) rows { return l.lower(in, below) }
	switch op := r.Op.(type) {
	case algebra.Read:
		out = l.project(l.read(op.Shared), op.Defs, needed)
	case algebra.Scan:
		out = l.scan(op, needed)
	case algebra.Values:
		out = l.values(op, needed)
	case algebra.Project:
		out = l.project(input(r.In()), op.Defs, needed)
	case algebra.Filter:
		out = l.filter(input(r.In()), op.Keep)
	case algebra.Unnest:
		out = l.unnest(op, input(r.In()), needed)
	case algebra.Union:
		out = l.union(op, algebra.Map(r.Inputs, input))
	case algebra.Join:
		out = l.join(op, r, needed, below)
	case algebra.Group:
		if out = l.group(op, r, input(r.In())); op.Windows != nil && l.EmitOnClose && l.ForSink && r == l.last {
			out.node = l.add(plan.Results{}, out.node)
		}
	case algebra.Top:
		out = l.top(op, r, input(r.In()))
	case algebra.Over:
		out = l.over(op, r, input(r.In()))
	case algebra.Windows:
		l.refuse(op.Pos, "SESSION must be grouped by its window_start or window_end in the same SELECT, which cannot use them before that")
		out = l.project(input(r.In()), algebra.Map(r.Columns, nullFor), needed)
	}
	out.columns = needed.Pick(r.Columns)
	return out
}

func nullFor(c algebra.Column) algebra.Def { return algebra.Def{Column: c, Expr: scalar.Null(c.Type)} }

func needsOfShared(r *rel) map[*algebra.Shared]algebra.Set {
	needs := map[*algebra.Shared]algebra.Set{}
	note := func(part *rel) {
		if read, ok := part.Op.(algebra.Read); ok {
			needs[read.Shared] = needs[read.Shared].Union(algebra.Reads(algebra.Exprs(algebra.Project{Defs: read.Defs})...))
		}
	}
	r.Visit(note)
	for _, s := range r.Shared() {
		s.Rel.Visit(note)
	}
	return needs
}

func (l *Lowering) read(s *algebra.Shared) rows {
	if _, ok := l.shared[s]; !ok {
		l.shared[s] = l.emitted(l.lower(s.Rel, l.sharedNeeds[s]))
	}
	return l.shared[s]
}

// add adds a node that keeps no state.
func (l *Lowering) add(op plan.Op, inputs ...*plan.Node) *plan.Node {
	return l.Plan.Add(plan.Node{Op: op, Inputs: inputs, Label: l.Name, Where: l.Where})
}

// addStore adds a node that keeps state under a name from storeName.
func (l *Lowering) addStore(name string, op plan.Op, inputs ...*plan.Node) *plan.Node {
	if l.stores++; l.stores > MaxStores {
		l.refuse(-1, "the query needs more than %d joins, groups and other steps that keep state, which is the limit: split it into several views", MaxStores)
	}
	n := l.Plan.Add(plan.Node{Op: op, Inputs: inputs, Name: name, Label: l.Name, Where: l.Where, Store: plan.NewStore(name, l.Where), Exact: true})
	l.updates = l.updates || n.Shape != plan.IsStream && n.Shape != plan.IsWindowed
	return n
}

// storeName returns a name that is still free, after the view and a role in it.
func (l *Lowering) storeName(role string) string {
	name := l.Name + "-" + role
	for n := 2; slices.ContainsFunc(l.Plan.Nodes, func(other *plan.Node) bool { return other.Name == name }); n++ {
		name = fmt.Sprintf("%s-%s-%d", l.Name, role, n)
	}
	return name
}

var fitsTopic = regexp.MustCompile(`^[a-zA-Z0-9_]+$`)

// subject returns a hyphen and the name of the first relation that r reads, if that can be part of a topic's.
func subject(r *rel) string {
	for len(r.Inputs) > 0 {
		r = r.In()
	}
	name := ""
	switch op := r.Op.(type) {
	case algebra.Scan:
		name = op.Relation.Name
	case algebra.Read:
		name = op.Shared.Name
	}
	if !fitsTopic.MatchString(name) {
		return ""
	}
	return "-" + name
}
