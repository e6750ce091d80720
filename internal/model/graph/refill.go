package graph

import (
	"cmp"
	"slices"
)

// A rebuild runs the graph twice, each time to the same end of the input.
//
// The first run fills the extent. It is a job of its own, whose topics are the new generation. Where the rows of a table above
// are all that the extent needs, that job is given a copy of the table as a seed. Anything else above is worked out again from
// the input, into state that is then thrown away. Its sinks are diverted.
//
// The second run is the job's own, after the switch. It brings the state that was kept to the same end, and mutes the edges
// on which the extent has had its records already.

// Supply says where an extent gets its records from.
type Supply struct {
	*Extent
	// Seeds are the kept tables whose rows are emitted again, by the operator that has them.
	Seeds map[*Node]*Store
	// replayed are the kept operators that are run on the input again, and seeded those that seeds pass through.
	replayed, seeded map[*Node]bool
}

// Supply takes the sources that no longer reach back. A stream is joined to the rows that a kept table has now if its history is in those.
func (e *Extent) Supply(short []string) *Supply {
	s := &Supply{Extent: e, replayed: map[*Node]bool{}}
	for settled := -1; settled != len(s.replayed); {
		settled, s.Seeds, s.seeded = len(s.replayed), map[*Node]*Store{}, map[*Node]bool{}
		for _, n := range e.graph.Nodes {
			if e.Has(n) || s.replayed[n] {
				s.supply(n, short)
			}
		}
	}
	return s
}

func (s *Supply) supply(n *Node, short []string) {
	needsAll := func(n *Node) bool {
		return s.graph.NeedsEveryUpdate(n) || n.Output != nil && n.Output.Shuffle == nil && !n.Output.Rows
	}
	for _, p := range n.Parents {
		s.need(p, s.Has(n) && !needsAll(n) && !n.Downstream(needsAll))
	}
	for _, table := range n.Lookups {
		s.need(table, slices.ContainsFunc(table.Node.Origins(), func(from *Node) bool { return slices.Contains(short, from.Input.Topic) }))
	}
	if n.Input != nil && n.Input.Shuffle != nil {
		s.need(Outlet{Node: n.Input.Shuffle.Writer}, false)
	}
	for _, other := range s.graph.Nodes {
		if slices.ContainsFunc(n.Stores, func(store *Store) bool { return slices.Contains(other.Stores, store) }) {
			s.need(Outlet{Node: other}, false)
		}
	}
}

func (s *Supply) need(from Outlet, rowsSuffice bool) {
	if s.Has(from.Node) {
		return
	}
	path, found := s.pathToSeeds(from)
	if !found || !rowsSuffice {
		s.replayed[from.Node] = true
		return
	}
	for _, n := range path {
		if s.seeded[n] = true; n.keepsState() {
			s.Seeds[n] = n.table()
		}
	}
}

// pathToSeeds stays within the stage. Updates that still wait in a repartition would reach the extent after the rows that they made.
func (s *Supply) pathToSeeds(from Outlet) (path []*Node, found bool) {
	n := from.Node
	switch {
	case s.replayed[n] || from.Port != 0 || n.Input != nil || len(n.Lookups) > 0:
		return nil, false
	case n.keepsState():
		return []*Node{n}, n.table() != nil
	}
	for _, p := range n.Parents {
		more, found := s.pathToSeeds(p)
		if path = append(path, more...); !found {
			return nil, false
		}
	}
	return append(path, n), true
}

// table returns the store whose rows are the outcome of all that n has emitted, or nil.
func (n *Node) table() *Store {
	if s := n.Stores[0]; len(n.Stores) == 1 && s.Emit != nil && !s.Scattered && s.Logging.backing() == LogLast.backing() {
		return s
	}
	return nil
}

// Replays reports whether an operator outside the extent is run on the input again.
func (s *Supply) Replays(n *Node) bool { return s.replayed[n] }

// ReplaysTime reports whether one of those emits by time, so that both runs have to end at the same.
func (s *Supply) ReplaysTime() bool {
	return slices.ContainsFunc(s.graph.Nodes, func(n *Node) bool { return s.replayed[n] && n.Timed && n.keepsState() && len(n.Children) > 0 })
}

// AsTable reports whether all that is needed of a source is to keep the latest row of each key.
func (s *Supply) AsTable(n *Node) bool {
	if n.keepsState() || len(n.next()) == 0 {
		return slices.Contains([]string{"ReadTable", "ReadMergedTable", "Latest", "FromChanges"}, n.Op)
	}
	return !slices.ContainsFunc(n.next(), func(child *Node) bool { return (s.Has(child) || s.replayed[child]) && !s.AsTable(child) })
}

// Renew returns a copy of a manifest in which the extent has the topics of a generation. So have the ways back of the
// dead letters whose records are read again.
func (s *Supply) Renew(m Manifest, generation int) Manifest {
	m = m.Clone()
	for _, name := range s.Stores {
		m.renew(name+changelogRole, generation)
	}
	for _, name := range s.shuffles(m) {
		m.renew(name+repartitionRole, generation)
		m.renew(name+shuffleRedriveRole, generation)
	}
	for _, n := range s.graph.Nodes {
		if n.Input == nil || !s.replayed[n] {
			continue
		}
		if !n.isSource() {
			m.renew(n.Name+shuffleRedriveRole, generation)
		} else if m.renew(n.Input.Topic+sourceRedriveRole, generation); s.Owns(n) {
			m.renew(ForwardRole(n.Input.Topic), generation)
			if e, known := m.Sources[n.Input.Topic]; known { // nobody goes on from its offsets, so there is nothing to hand over
				e.Partitions, e.Direct = 0, 0
				m.Sources[n.Input.Topic] = e
			}
		}
	}
	return m
}

// Refill makes a plan that of one of a rebuild's runs. Its methods take a nil one, which changes nothing.
type Refill struct {
	*Supply
	// Job is set in the run that fills the extent, to the name of the job that is being rebuilt.
	Job string
	// Sinks has the number of partitions of those that exist.
	Sinks map[string]int
}

// Fills reports whether it is the first run.
func (r *Refill) Fills() bool { return r != nil && r.Job != "" }

// Runs reports whether an operator is to be wired.
func (r *Refill) Runs(n *Node) bool { return !r.Fills() || r.Has(n) || r.replayed[n] || r.seeded[n] }

// Seed returns the store whose rows n is to emit in place of doing its work, or nil.
func (r *Refill) Seed(n *Node) *Store {
	if !r.Fills() {
		return nil
	}
	return r.Seeds[n]
}

// Mutes reports whether an edge is to carry no records.
func (r *Refill) Mutes(to Inlet) bool {
	if r.Fills() {
		return !r.Runs(to.Node) || r.Seed(to.Node) != nil
	}
	return r != nil && r.Has(to.Node) && r.replayed[to.Node.Parents[to.Parent].Node]
}

// Job returns the name by which users know the job.
func (p *Plan) Job() string {
	if p.Refill == nil {
		return p.App
	}
	return cmp.Or(p.Refill.Job, p.App)
}

// Sink returns the topic that gets the records for one of the user's.
func (p *Plan) Sink(topic string) string {
	if p.Refill.Fills() && slices.Contains(p.Refill.Extent.Sinks, topic) {
		return Diverted(p.App, topic)
	}
	return topic
}

// Diverted names the topic in which the run that fills an extent collects a sink's records.
func Diverted(filler, sink string) string { return filler + "-" + sink + "-sink" }

// TableAbove returns the table whose updates the records that reach n are made from, or nil if they are events.
func (n *Node) TableAbove() *Store {
	if n.Input != nil && n.Input.Shuffle != nil {
		return n.Input.Shuffle.Writer.TableAbove()
	}
	var table *Store
	for _, p := range n.Parents {
		switch above := p.Node; {
		case p.Port != 0:
			table = nil
		case above.keepsState() && above.Op != "Suppress":
			if table = above.Stores[0]; table.Answer == nil || table.Scattered {
				table = nil
			}
		default:
			table = above.TableAbove()
		}
		if table == nil {
			break
		}
	}
	return table
}
