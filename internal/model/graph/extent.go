package graph

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/suggest"
)

// Request is what a user asks to have rebuilt.
type Request struct {
	// Names are those of steps, stores, views or sinks.
	Names []string  `json:"names"`
	Since time.Time `json:"since,omitzero"`
	// Sum has a hash of what can be seen of the job, a dash, and one of the request's words. A plus and the Graph's Program may follow.
	Sum string `json:"sum"`
}

// Request makes one. A name may end with @ and any label, which only changes the Sum.
func (g *Graph) Request(names []string, since time.Time) Request {
	r := Request{Since: since}
	for _, labelled := range names {
		name, _, _ := strings.Cut(labelled, "@")
		r.Names = append(r.Names, name)
	}
	words := sha256.Sum256(fmt.Append(nil, slices.Sorted(slices.Values(names)), since.UnixMilli()))
	r.Sum = fmt.Sprintf("%s-%x%s", g.outward(), words[:8], g.inProgram())
	return r
}

// Done reports whether a request was the last to be carried out for each of its names.
func (m Manifest) Done(r Request) bool {
	return !slices.ContainsFunc(r.Names, func(name string) bool { return m.Rebuilt[name] != r.Sum })
}

// RefuseReused refuses a request that another program has carried out. Its functions may or may not be the same as this one's.
func (m Manifest) RefuseReused(r Request) error {
	asked, _, _ := strings.Cut(r.Sum, "+")
	for _, name := range r.Names {
		if done, _, _ := strings.Cut(m.Rebuilt[name], "+"); done == asked && m.Rebuilt[name] != r.Sum {
			return fmt.Errorf("another build of this program has already rebuilt %q under that label; if a function has changed since, "+
				"use a new label, as in --rebuild %[1]s@LABEL (Config.Rebuild); if not, leave the rebuild out", name)
		}
	}
	return nil
}

// WithDone returns a copy of m in which a request is Done, and none that was made for another version.
func (m Manifest) WithDone(r Request) Manifest {
	if m = m.Clone(); m.Rebuilt == nil {
		m.Rebuilt = map[string]string{}
	}
	version, _, _ := strings.Cut(r.Sum, "-")
	maps.DeleteFunc(m.Rebuilt, func(_, sum string) bool { return !strings.HasPrefix(sum, version) })
	for _, name := range r.Names {
		m.Rebuilt[name] = r.Sum
	}
	return m
}

// Extent is the part of a graph that a rebuild fills anew: some steps, all that follows them, and what serves those alone.
type Extent struct {
	// Names are what it was made from. Stores and Sinks are in it, in the order of the graph.
	Names, Stores, Sinks []string

	graph *Graph
	nodes map[*Node]bool
	// steps are those that were named, whose state of an earlier version may have other names.
	steps []string
}

// Has reports whether an operator is in the extent, which may be nil. No source of a user's topic is.
func (e *Extent) Has(n *Node) bool { return e != nil && e.nodes[n] }

// Owns is Has, but also holds for a source that feeds nothing else.
func (e *Extent) Owns(n *Node) bool {
	return e.Has(n) || len(n.next()) > 0 && !slices.ContainsFunc(n.next(), func(child *Node) bool { return !e.Has(child) })
}

// ExtentOf returns that of some names. State above them that old lacks is in it too, since that would start empty.
func (g *Graph) ExtentOf(names []string, old Manifest) (*Extent, error) {
	e := &Extent{Names: slices.Clone(names), graph: g, nodes: map[*Node]bool{}}
	for _, name := range names {
		if err := e.addNamed(name); err != nil {
			return nil, err
		}
	}
	for n := range e.above() {
		for _, s := range n.Stores {
			if _, known := old.Stores[s.Name]; !known && !s.Scratch && s.Logging != LogSource && !slices.Contains(names, s.Name) {
				return g.ExtentOf(append(e.Names, s.Name), old)
			}
		}
	}
	e.list()
	for _, n := range g.Nodes {
		sharesSink := n.Output != nil && overlap(n.Output.Topics, e.Sinks) // or else its rows would be taken for those that are gone
		// A table that is restored from its topic is right as it is.
		isInput := n.isSource() || slices.ContainsFunc(n.Stores, func(s *Store) bool { return s.Logging == LogSource })
		e.nodes[n] = (e.nodes[n] || sharesSink) && !isInput
	}
	for _, n := range slices.Backward(g.Nodes) {
		e.nodes[n] = e.nodes[n] || !n.isSource() && !n.keepsState() && e.Owns(n)
	}
	return e, nil
}

func (n *Node) isSource() bool { return n.Input != nil && n.Input.Shuffle == nil }

func (n *Node) keepsState() bool {
	return slices.ContainsFunc(n.Stores, func(s *Store) bool { return !s.Scratch })
}

// names lists those by which a user may ask for n.
func (n *Node) names() []string {
	names := []string{n.Name, n.Step}
	for _, s := range n.Stores {
		names = append(names, s.Name)
	}
	if n.Output != nil {
		names = append(names, n.Output.Topics...)
	}
	return names
}

func (e *Extent) addNamed(name string) error {
	var known []string
	found := false
	for _, n := range e.graph.Nodes {
		if known = append(known, n.names()...); name == "" || !slices.Contains(n.names(), name) {
			continue
		}
		found, e.steps = true, append(e.steps, name, n.Step)
		// One call may make several stores, as a join on a foreign key does.
		n.walkUp(map[*Node]bool{}, true, func(part *Node) {
			if part == n || part.Where == n.Where && strings.HasPrefix(part.Name, name+"-") {
				e.add(part)
			}
		})
	}
	if !found {
		return fmt.Errorf("there is no step, store, view or sink named %q to rebuild%s", name, suggest.Hint(name, known))
	}
	return nil
}

// add takes in an operator and all whose results depend on it.
func (e *Extent) add(n *Node) {
	if e.nodes[n] {
		return
	}
	e.nodes[n] = true
	for _, other := range e.graph.Nodes {
		looksUp := slices.ContainsFunc(other.Lookups, func(table Outlet) bool { return table.Node == n })
		shares := slices.ContainsFunc(n.Stores, func(s *Store) bool { return other.Consults == s || slices.Contains(other.Stores, s) })
		if looksUp || shares || slices.Contains(n.next(), other) {
			e.add(other)
		}
	}
}

// above yields, in the order of the graph, the operators outside the extent on which it depends.
func (e *Extent) above() iter.Seq[*Node] {
	seen := map[*Node]bool{}
	var walk func(*Node)
	walk = func(n *Node) {
		n.walkUp(seen, true, func(m *Node) {
			for _, table := range m.Lookups {
				walk(table.Node)
			}
		})
	}
	for n := range e.nodes {
		walk(n)
	}
	return slices.Values(slices.DeleteFunc(slices.Clone(e.graph.Nodes), func(n *Node) bool { return !seen[n] || e.nodes[n] }))
}

func (e *Extent) list() {
	for _, n := range e.graph.Nodes {
		if !e.nodes[n] {
			continue
		}
		for _, s := range n.Stores {
			if !s.Scratch && n.Input == nil && !slices.Contains(e.Stores, s.Name) {
				e.Stores = append(e.Stores, s.Name)
			}
		}
		if n.Output != nil {
			e.Sinks = append(e.Sinks, slices.DeleteFunc(slices.Clone(n.Output.Topics), func(t string) bool { return slices.Contains(e.Sinks, t) })...)
		}
	}
}

// outdates reports whether a name in a manifest is that of state which a named step had, whether or not it still has that.
func (e *Extent) outdates(name string) bool {
	return !slices.ContainsFunc(e.graph.Nodes, func(n *Node) bool { return !e.Has(n) && slices.Contains(n.names(), name) }) &&
		slices.ContainsFunc(e.steps, func(step string) bool { return name == step || strings.HasPrefix(name, step+"-") })
}

// shuffles lists the repartitions that are in the extent, or that old had for it.
func (e *Extent) shuffles(old Manifest) (names []string) {
	read := map[string]bool{}
	for _, n := range e.graph.Nodes {
		if n.Input != nil && n.Input.Shuffle != nil {
			if read[n.Name] = true; e.Has(n) {
				names = append(names, n.Name)
			}
		}
	}
	for name := range old.Shuffles {
		if !read[name] && (e.outdates(name) || slices.Contains(e.Stores, name)) {
			names = append(names, name)
		}
	}
	return names
}

// forget returns a manifest without what it knows of the extent, which may be nil.
func (e *Extent) forget(m Manifest) Manifest {
	if e == nil {
		return m
	}
	m = m.Clone()
	for _, name := range e.shuffles(m) {
		delete(m.Shuffles, name)
	}
	ofSink := func(part string, _ Fields) bool {
		return slices.ContainsFunc(e.Sinks, func(sink string) bool { return strings.HasSuffix(part, "rows in "+sink) })
	}
	for name, entry := range m.Stores {
		entry.Meaning, entry.Former = maps.Clone(entry.Meaning), maps.Clone(entry.Former)
		maps.DeleteFunc(entry.Meaning, ofSink)
		maps.DeleteFunc(entry.Former, ofSink)
		if m.Stores[name] = entry; slices.Contains(e.Stores, name) || e.outdates(name) {
			delete(m.Stores, name)
		}
	}
	return m
}
