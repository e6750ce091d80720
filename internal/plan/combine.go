package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/streams"
)

// inputsOf returns what the Aggregate of n takes in: a single for each record or, where nobody can tell, for several.
func inputsOf[In inTotal | inWindow](l *lowering, n *Node, in *flow, folded aggregate.Fields) (singles streams.Stream[Key, single[In]]) {
	a := n.Op.(Aggregate)
	w := cmp.Or(a.Window, new(Window))
	if !l.mayCombine(n) || a.Window != nil && w.Pane == 0 {
		return singlesOf[In](l, in, a.Fields, folded, w.LateTo != nil)
	}
	l.combiners++
	b := graph.BuilderOf(l.Topology)
	node := &graph.Node{Op: "Combine", Parents: []graph.Outlet{b.Tap(in.stream)}, Timed: true, AnyOrder: true}
	node.Wire = func(rt graph.Runtime, children func(int) []any) []any {
		c := &combiner[In]{
			rt: rt, node: node, clock: rt.Clock(node), next: children(0)[0].(graph.Replacer), in: in, sharers: l.combiners,
			fields: a.Fields, folded: folded, pane: w.Pane.Milliseconds(), grace: w.Delay.Milliseconds(), index: map[groupID]int{},
		}
		c.one.state, c.clock.Release, c.clock.ReleaseAt = folded.Empty(), c.release, never
		return []any{graph.Replacer(c.take)}
	}
	b.Add(node)
	b.Stream(&singles, graph.Outlet{Node: node})
	return singles
}

// mayCombine reports whether the Aggregate of n would end with the same rows, and show the same on the way, if some of its records were one.
// A job that skips records could not skip just one of those.
func (p *Plan) mayCombine(n *Node) bool {
	a := n.Op.(Aggregate)
	return a.Commutes && p.DeadLetters == "" && !p.Skip && n.Inputs[0].appendOnly() &&
		(a.Window != nil && a.Window.Final || p.hidesUpdates(n))
}

// hidesUpdates reports whether all that reads a table sees only what it holds at commits, as queries and changes do.
func (p *Plan) hidesUpdates(table *Node) bool {
	below := map[*Node]bool{table: true}
	for _, n := range p.Nodes {
		if !slices.ContainsFunc(n.Inputs, func(in *Node) bool { return below[in] }) {
			continue
		}
		below[n] = true
		switch n.Op.(type) {
		case Named, Filter, Project, ToChanges, Unnest, Union, View, Errors, GroupChanges, JoinChanges, TopChanges, OverChanges, OnDemand:
		case Publish, PublishPostgres:
			if !n.followsView(table) {
				return false
			}
		default:
			return false
		}
	}
	return true
}

// followsView reports whether a View lies between a table and n, which has one input.
func (n *Node) followsView(table *Node) bool {
	for ; n != table && len(n.Inputs) > 0; n = n.Inputs[0] {
		if _, ok := n.Op.(View); ok {
			return true
		}
	}
	return false
}

// letAbsorb lets final sessions store a key's records together. They cannot be combined before the repartition: whether
// a record that is behind is late depends on the sessions that there are when it comes.
func (a Aggregate) letAbsorb(l *lowering, n *Node, folded aggregate.Fields) {
	if !a.Window.Final || !l.mayCombine(n) {
		return
	}
	graph.BuilderOf(l.Topology).Keeper(n.Name).Absorb = func(into, more any) (err error) {
		sum := into.(*single[inWindow])
		sum.state, err = folded.Merge(sum.state, more.(*single[inWindow]).state)
		return err
	}
}

// never is later than even the end of time.
const never = record.EndOfTime + 1

// groupID is a key in one pane of time. All the records of a pane are in the same windows.
type groupID struct {
	key  string
	pane int64
}

type group struct {
	key   Key
	state aggregate.State
	stamp graph.Stamp
}

// A combiner merges the records of each group in one task, and sends them on as one: before a commit, before
// time can close a window of theirs, or when it has no more room.
type combiner[In inTotal | inWindow] struct {
	rt      graph.Runtime
	node    *graph.Node
	clock   *graph.Clock
	next    graph.Replacer
	in      *flow
	sharers int // of the task's spare memory, at most

	fields Fields
	folded aggregate.Fields
	// pane is 0 if there are no windows.
	pane, grace int64

	one    single[In] // the current record
	groups []group    // in the order in which they began
	index  map[groupID]int
	size   int
}

func (c *combiner[In]) take(key, _, value any, s graph.Stamp) (err error) {
	c.rt.Current().Node = c.node.ID
	scope := c.in.scopeOf(key, value, &s)
	if err = c.fields.start(c.folded, c.folded.Clear(c.one.state), &scope); err != nil {
		return err
	}
	id, closes := groupID{key: scope.Key}, never
	if c.pane > 0 {
		id.pane = s.Time / c.pane
		closes = (id.pane+1)*c.pane + c.grace
	}
	// A record that may be parked or skipped goes as it came. A program can set a policy that the plan knows nothing of.
	if !scope.HasKey || s.NullKey() || c.mayBeLate(&s, closes) || c.rt.Skips() {
		c.one.input = scope.Value
		return c.next(key, nil, &c.one, s)
	}
	c.rt.Irreversible()
	if i, found := c.index[id]; found {
		g := &c.groups[i]
		g.stamp.Time, g.stamp.PartitionTime = max(g.stamp.Time, s.Time), min(g.stamp.PartitionTime, s.PartitionTime)
		c.size -= g.state.Size()
		_, err = c.folded.Merge(g.state, c.one.state)
		c.size += g.state.Size()
	} else {
		err = c.begin(id, &s)
	}
	if c.clock.ReleaseAt = min(c.clock.ReleaseAt, closes); c.size > c.rt.Spare()/c.sharers {
		c.clock.ReleaseAt = record.NoTime
		c.rt.Recall(c.node)
	}
	return err
}

// mayBeLate is given the earliest time at which a window of the record closes.
func (c *combiner[In]) mayBeLate(s *graph.Stamp, closes int64) bool {
	return c.pane > 0 && (s.PartitionTime <= graph.Redriven || closes <= max(s.PartitionTime, c.clock.Time) || c.rt.Current().Overslept)
}

func (c *combiner[In]) begin(id groupID, s *graph.Stamp) error {
	const overhead = 160
	state, err := c.folded.Merge(c.folded.Empty(), c.one.state)
	if err != nil {
		return err
	}
	id.key = strings.Clone(id.key)
	c.index[id], c.size = len(c.groups), c.size+overhead+len(id.key)+c.one.state.Size()
	c.groups = append(c.groups, group{
		key: Key{Value: id.key, OK: true}, state: state,
		stamp: graph.Stamp{Time: s.Time, PartitionTime: s.PartitionTime, From: s.From},
	})
	return nil
}

func (c *combiner[In]) release() error {
	var sum single[In]
	for i := range c.groups {
		g := &c.groups[i]
		sum.state = g.state
		if err := c.next(&g.key, nil, &sum, g.stamp); err != nil {
			return err
		}
	}
	clear(c.groups)
	clear(c.index)
	c.groups, c.size, c.clock.ReleaseAt = c.groups[:0], 0, never
	return nil
}
