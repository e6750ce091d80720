package graph

import (
	"errors"
	"slices"
)

// component is a set of operators that must run in one task.
type component struct {
	nodes  []*Node
	inputs []*Node
	stores []*Store
}

// components splits the graph where it shuffles. A global table is a component of its own.
func (g *Graph) components() []*component {
	leader := make([]int, len(g.Nodes))
	find := func(id int) int {
		for leader[id] != id {
			id = leader[id]
		}
		return id
	}
	users := map[*Store]*Node{}
	for _, n := range g.Nodes {
		leader[n.ID] = n.ID
	}
	for _, n := range g.Nodes {
		for _, p := range slices.Concat(n.Parents, n.Lookups) {
			leader[find(n.ID)] = find(p.Node.ID)
		}
		for _, s := range n.Stores {
			if other := users[s]; other != nil {
				leader[find(n.ID)] = find(other.ID)
			}
			users[s] = n
		}
	}

	var all []*component
	byLeader := map[int]*component{}
	for _, n := range g.Nodes {
		c := byLeader[find(n.ID)]
		if c == nil {
			c = &component{}
			byLeader[find(n.ID)] = c
			all = append(all, c)
		}
		c.add(n)
	}
	return all
}

func (c *component) add(n *Node) {
	c.nodes = append(c.nodes, n)
	if n.Input != nil {
		c.inputs = append(c.inputs, n)
	}
	for _, s := range n.Stores {
		if !slices.Contains(c.stores, s) {
			c.stores = append(c.stores, s)
		}
	}
}

func (c *component) global() bool { return c.inputs[0].Input.Global != nil }

// fixed reports whether keys belong to particular tasks, so that their number cannot change.
func (c *component) fixed() bool {
	shuffled := func(n *Node) bool { return n.Input.Shuffle != nil }
	return !c.global() && (len(c.stores) > 0 || slices.ContainsFunc(c.inputs, shuffled))
}

// name is what a new stage is called: after the first of its inputs by name, never by position.
func (c *component) name() string {
	if c.global() {
		return c.inputs[0].Input.Global.Name + ":global"
	}
	names := make([]string, len(c.inputs))
	for i, n := range c.inputs {
		names[i] = n.Input.Topic
		if s := n.Input.Shuffle; s != nil {
			names[i] = s.Name + ":shuffled"
		}
	}
	return slices.Min(names)
}

// askedTasks returns the number of tasks that the user asked for, or 0.
func (c *component) askedTasks() (int, error) {
	var tasks int
	var by string
	var errs []error
	ask := func(n int, name, where string) {
		if n != 0 && tasks != 0 && n != tasks {
			at := Node{Where: where}
			errs = append(errs, at.Mistake(
				"%q asks for %d tasks and %q for %d, but they run in the same tasks; ask for one number", name, n, by, tasks))
		} else if n != 0 {
			tasks, by = n, name
		}
	}
	for _, s := range c.stores {
		ask(s.Tasks, s.Name, s.Where)
	}
	for _, n := range c.inputs {
		if s := n.Input.Shuffle; s != nil {
			ask(s.Partitions, s.Name, n.Where)
		}
	}
	return tasks, errors.Join(errs...)
}

// Check returns the mistakes that only the whole graph shows.
func (g *Graph) Check() []error {
	if len(g.Nodes) == 0 {
		return []error{errors.New("the topology reads no topic; start it with ReadStream or ReadTable")}
	}
	var errs []error
	readers := map[string]*Node{}
	for _, n := range g.Nodes {
		if n.Input == nil || n.Input.Shuffle != nil || n.Input.Global != nil {
			continue
		}
		if first := readers[n.Input.Topic]; first != nil {
			errs = append(errs, n.Mistake(
				"topic %q is already read at %s; read it once and use the result in both places", n.Input.Topic, first.Where))
		}
		readers[n.Input.Topic] = n
	}
	for _, c := range g.components() {
		if _, err := c.askedTasks(); err != nil {
			errs = append(errs, err)
		}
		errs = append(errs, c.checkClocks())
	}
	return errs
}

// maxClockBytes is the room that operators' times have in the 4,096 bytes of an offset's metadata.
const maxClockBytes = 3800

func (c *component) checkClocks() error {
	size := 0
	for _, n := range c.nodes {
		if n.Timed || n.TimedIfShuffled || n.Output != nil && n.Output.Shuffle != nil {
			size += len(n.Name) + len(`">":2305843009213693951,`)
		}
		if size > maxClockBytes {
			return n.Mistake("too many operators that follow time run in one stage: their names and times take over %d bytes "+
				"of its offset metadata; shorten the names, or split the stage with a Repartition", maxClockBytes)
		}
	}
	return nil
}

// Sources lists the user's topics that the job reads.
func (g *Graph) Sources() []string {
	var topics []string
	for _, n := range g.Nodes {
		if n.Input != nil && n.Input.Shuffle == nil {
			topics = append(topics, n.Input.Topic)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}
