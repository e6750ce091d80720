package graph

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
)

// Fingerprints cannot see inside a Go function, and most new builds of a program change none. But a rebuild says that something
// has changed, so a version of the job that ran before it must not come back to what it has filled.

// outward returns a hash of all that can be seen of the job.
func (g *Graph) outward() string {
	hash := sha256.New()
	fmt.Fprintln(hash, g.steps(), g.sinks())
	for _, s := range g.Stores {
		fmt.Fprintln(hash, s.Kind, s.Window, s.Formats, s.Terms, s.Meaning.Sum(), s.TTL, s.Layout)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

// Version tells the job from any that may compute something else: by what can be seen of it, and by the program that has its functions.
func (g *Graph) Version() string { return g.outward() + g.inProgram() }

// inProgram is the end of a Version, and of the Sum of a Request.
func (g *Graph) inProgram() string {
	if g.Program == nil {
		return ""
	}
	return "+" + g.Program()
}

// Filling says which Version of the job last rebuilt a store or a sink, and in which generation.
type Filling struct {
	Version    string `json:"version"`
	Generation int    `json:"generation"`
}

// filled names the stores and the sinks that an operator writes.
func (n *Node) filled() (names []string) {
	for _, s := range n.Stores {
		names = append(names, s.Name)
	}
	return append(names, n.sinkNames()...)
}

// Filled returns a copy of m in which the extent has been rebuilt in a generation.
func (e *Extent) Filled(m Manifest, generation int) Manifest {
	all, by := map[string]Filling{}, Filling{e.graph.Version(), generation}
	maps.Copy(all, m.Fillings)
	for _, n := range e.graph.Nodes {
		for _, name := range n.filled() {
			if e.Has(n) {
				all[name] = by
			}
		}
	}
	m.Fillings = all
	return m
}

// RefuseOutdated refuses a job that last ran by an edition, if another version has since rebuilt something that it writes.
// anew is what it is about to rebuild itself, or nil. A job with no Go functions is left to its fingerprints.
func (g *Graph) RefuseOutdated(app string, m Manifest, edition int, anew *Extent) error {
	if g.Program == nil || slices.Contains(g.Kept, app) {
		return nil
	}
	for _, n := range g.Nodes {
		for _, name := range n.filled() {
			if f := m.Fillings[name]; f.Generation > edition && f.Version != g.Version() && !anew.Has(n) {
				return fmt.Errorf("another version of the job has rebuilt %q since this one last ran, and the results of the two would be mixed; "+
					"start that version; or to go back to this one, add --rebuild %[1]s@LABEL with a new label (Config.Rebuild); "+
					"if the two compute the same, say so with --keep %s or Topology.Keep", g.viewOf(name), app)
			}
		}
	}
	return nil
}
