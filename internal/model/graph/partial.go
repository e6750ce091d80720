package graph

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// State is partial if it has been filled from less than the job has read, or under another meaning. A table takes back what it has emitted
// when a row changes. So a step below one that is kept has to be filled from the same input as that, or it would subtract what it never added.

// partialAfter returns old's partial stores, and those that g adds in the middle of their input, keeps under another meaning or gives a field.
func (g *Graph) partialAfter(old Manifest, facts Facts) map[string]string {
	all := maps.Clone(old.Partial)
	for _, n := range g.Nodes {
		begun := slices.ContainsFunc(n.Origins(), func(from *Node) bool { return old.Sources[from.Input.Topic].Stage != "" })
		for _, s := range n.Stores {
			e, known := old.Stores[s.Name]
			changed := g.keeps(s.Name) && e.change(s.Meaning) != "" || len(e.gains(s.Meaning)) > 0
			if s.Scratch || facts.Anew.Has(n) || !begun || known && !changed {
				continue
			}
			if all == nil {
				all = map[string]string{}
			}
			all[s.Name] = "changed"
		}
	}
	return all
}

// PartialStores returns the stores of the extent that will be partial, each with a text that says how.
// skips has such a text for each source that is not read again from where the job began.
func (s *Supply) PartialStores(skips map[string]string) map[string]string {
	partial := map[string]string{}
	for _, n := range s.graph.Nodes {
		if how := skipsAbove(n, skips); how != "" && s.Has(n) {
			for _, store := range n.Stores {
				partial[store.Name] = how
			}
		}
	}
	return partial
}

func skipsAbove(n *Node, skips map[string]string) string {
	var all []string
	for _, source := range n.Origins() {
		if how := skips[source.Input.Topic]; how != "" {
			all = append(all, how)
		}
	}
	return strings.Join(slices.Sorted(slices.Values(all)), " ")
}

// CheckPartial refuses to work a kept table out again from other input than it has had, if the extent depends on its rows.
func (s *Supply) CheckPartial(request Request, m Manifest, skips map[string]string) error {
	partial := s.graph.partialAfter(m, Facts{Anew: s.Extent})
	for _, n := range s.graph.Nodes {
		if !s.replayed[n] || !n.keepsState() || !s.feedsRows(n) {
			continue
		}
		store := n.Stores[0]
		isTable := n.Op == OnChanges || store.Answer != nil && !store.Scattered
		if isTable && !store.Segmented && store.Logging != LogSource && partial[store.Name] != skipsAbove(n, skips) {
			names := strings.Join(request.Names, ",")
			return fmt.Errorf("%s: %s would be filled from other input than %q has had, and would be wrong once that takes a row back; "+
				"nothing has been changed; if that was rebuilt, use the same time; or rebuild that too: --rebuild %[2]s,%[3]s", n.Where, names, n.Step)
		}
	}
	return nil
}

// feedsRows reports whether some of the first state of the extent below n follows a table's rows, and not a stream of its updates.
func (s *Supply) feedsRows(n *Node) bool {
	return slices.ContainsFunc(n.next(), func(child *Node) bool {
		switch {
		case child.ID < n.ID: // the way back of a loop
			return false
		case s.Has(child) && child.keepsState():
			return child.Op == "AggregateTable" || !s.graph.NeedsEveryUpdate(child)
		case s.Has(child) && child.Output != nil && child.Output.Rows:
			return true
		}
		return s.feedsRows(child)
	})
}

// WithPartial returns a copy of m in which, of some stores, only those in partial are.
func (m Manifest) WithPartial(stores []string, partial map[string]string) Manifest {
	all := map[string]string{}
	maps.Copy(all, m.Partial)
	for _, name := range stores {
		if delete(all, name); partial[name] != "" {
			all[name] = partial[name]
		}
	}
	m.Partial = all
	return m
}
