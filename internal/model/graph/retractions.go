package graph

import "slices"

// Retractions is what an operator does with a record that takes an earlier one back. Such records follow a result that has
// changed, along the way that its old value went, to the aggregates that have taken that in. No other operator sees them.
type Retractions int

// The zero value ignores them.
const (
	// Makes is for the operator that turns results into a stream.
	Makes Retractions = iota + 1
	// Passes is for one that keeps nothing and has no effect but its output.
	Passes
	// Drops is for one that passes each new version on as such, but must not see the old again.
	Drops
	// Applies is for an aggregate.
	Applies
)

// Wanted reports whether an aggregate after n would apply the retractions that n emits.
func (n *Node) Wanted() bool { return slices.ContainsFunc(n.next(), (*Node).wants) }

func (n *Node) wants() bool { return n.Retractions == Applies || n.Retractions == Passes && n.Wanted() }

// Results returns the operators whose results reach n, or are n's, and may be corrected later.
func (n *Node) Results() (makers []*Node) {
	switch {
	case n.Retractions == Makes:
		return []*Node{n}
	case n.Retractions != Passes && n.Retractions != Drops:
		return nil
	case n.Input != nil:
		return n.Input.Shuffle.Writer.Results()
	}
	for _, p := range n.Parents {
		makers = append(makers, p.Node.Results()...)
	}
	return makers
}

// ShuffledResults reports whether any of n's Results come through a repartition.
func (n *Node) ShuffledResults() bool {
	if n.Retractions == Makes || len(n.Results()) == 0 {
		return false
	}
	return n.Input != nil || slices.ContainsFunc(n.Parents, func(p Outlet) bool { return p.Node.ShuffledResults() })
}

// retracts reports whether n may emit retractions.
func (n *Node) retracts() bool {
	if n.Retractions != Passes {
		return n.Retractions == Makes && n.Wanted()
	}
	if n.Input != nil {
		return n.Input.Shuffle.Writer.retracts()
	}
	return n.Wanted() && slices.ContainsFunc(n.Parents, func(p Outlet) bool { return p.Node.retracts() })
}

// Shieldable is a typed handler that can make one which drops retractions.
type Shieldable interface{ Shielded() any }

// Shield returns a child's handler as its parent is to call it.
func Shield(parent, child *Node, handler any) any {
	// A repartition may hold retractions for an aggregate that an upgrade has removed.
	mayGet := parent.retracts() || parent.Input != nil && len(parent.Results()) > 0
	if h, ok := handler.(Shieldable); ok && mayGet && !child.wants() {
		return h.Shielded()
	}
	return handler
}
